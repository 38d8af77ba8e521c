//! The recipe for tests in a justfile, a Taskfile or a Makefile.

use serde_json::Value;

use super::Site;

const JUSTFILES: &[&str] = &["justfile", "Justfile", ".justfile"];
const TASKFILES: &[&str] =
    &["Taskfile.yml", "Taskfile.yaml", "taskfile.yml", "Taskfile.dist.yml", "Taskfile.dist.yaml"];
const MAKEFILES: &[&str] = &["GNUmakefile", "makefile", "Makefile"];

/// Those that mark the folder of a project.
pub(super) const FILES: &[&str] = &["justfile", "Justfile", "Taskfile.yml", "Taskfile.yaml", "Makefile"];

const RECIPES: [&str; 3] = ["test", "tests", "check"];

pub(super) fn check(site: Site) -> Option<String> {
    let read = |names: &[&str]| names.iter().find_map(|name| site.read(name)).unwrap_or_default();
    let tasks: Value = serde_saphyr::from_str(&read(TASKFILES)).unwrap_or_default();
    let (justfile, makefile) = (read(JUSTFILES), read(MAKEFILES));
    // In a justfile, the words after a recipe's name are its parameters.
    let of_just = heads(&justfile).filter_map(|head| head.trim_start_matches('@').split_whitespace().next());
    let found: [(&str, Vec<&str>); 3] = [
        ("just", of_just.collect()),
        ("task", tasks["tasks"].as_object().into_iter().flatten().map(|(name, _)| name.as_str()).collect()),
        ("make", heads(&makefile).flat_map(str::split_whitespace).collect()),
    ];
    let mut commands = Vec::from_iter(found.iter().filter_map(|(tool, names)| {
        Some((*tool, RECIPES.into_iter().find(|recipe| names.contains(recipe))?))
    }));
    commands.sort_by_key(|(tool, _)| !site.is_installed(tool));
    commands.first().map(|(tool, recipe)| format!("{tool} {recipe}"))
}

/// What stands before the colon of each rule.
fn heads(rules: &str) -> impl Iterator<Item = &str> {
    let lines = rules.lines().filter(|line| !line.starts_with(['\t', ' ', '#']));
    lines
        .filter_map(|line| line.split_once(':').filter(|(_, rest)| !rest.starts_with('=')))
        .map(|(head, _)| head)
}
