//! A project's usual set-up and test commands, told from its files.

use std::path::{Path, PathBuf};

use super::site::{Site, names_in};
use super::{Commands, ECOSYSTEMS, Ecosystem, task_runners};
use crate::{Env, python};

/// How far below the project's folder the parts in other languages are looked for.
const DEPTH: usize = 2;
/// A folder with more parts than this is a collection, and its owner has to say which to test.
const MAX_PARTS: usize = 8;

/// Folders whose projects are not part of the product.
#[rustfmt::skip]
const NOT_PARTS: &[&str] = &[
    "bench", "benches", "benchmark", "benchmarks", "build", "contrib", "demo", "demos", "deps", "dist", "doc", "docs",
    "example", "examples", "external", "fixtures", "fuzz", "node_modules", "sample", "samples", "scripts", "spec", "target",
    "template", "templates", "test", "testdata", "tests", "third_party", "third-party", "tools", "vendor", "website",
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usual {
    pub setup: Option<String>,
    /// One for each language and part.
    pub checks: Vec<String>,
}

/// The commands for work in `dir`. `top` is the top of the user's folder, above which nothing is looked for.
pub fn detect(dir: &Path, top: &Path, env: &Env) -> Usual {
    let site = Site { dir, top, env };
    let (mut setups, mut checks, mut untested) = (Vec::new(), Vec::new(), Vec::new());
    for ecosystem in ECOSYSTEMS {
        let Commands { setup, check } = (ecosystem.commands)(site).unwrap_or_default();
        // The first check is named even if its tool is missing, so that the user is told of that.
        let is_wanted =
            |command: &String| checks.is_empty() || (is_of(ecosystem, dir) && can_run(command, site));
        setups.extend(setup.filter(is_wanted));
        match check.filter(is_wanted) {
            Some(check) => checks.push(check),
            None => untested.push(ecosystem),
        }
    }
    // A recipe for tests covers the whole folder, whatever is below it.
    let recipe = task_runners::check(site).filter(|_| checks.is_empty());
    let parts = if recipe.is_some() { Vec::new() } else { parts(site, &untested) };
    checks.extend(recipe);
    for (ecosystem, folder) in &parts {
        let part = Site { dir: folder, ..site };
        let Commands { setup, check } = (ecosystem.commands)(part).unwrap_or_default();
        if let Some(check) = check.filter(|check| can_run(check, part) && !site.is_ignored(folder)) {
            setups.extend(setup.map(|setup| site.run_in(folder, &setup)));
            checks.push(format!("cd {} && {check}", site.way_to(folder)));
        }
    }
    Usual { setup: (!setups.is_empty()).then(|| setups.join(" && ")), checks }
}

/// The folders of build output for work in `dir`, from the top.
pub fn warm(dir: &Path, top: &Path, env: &Env) -> Vec<String> {
    let site = Site { dir, top, env };
    let own = ECOSYSTEMS.into_iter().filter(|ecosystem| is_of(ecosystem, dir));
    let others = Vec::from_iter(ECOSYSTEMS.into_iter().filter(|ecosystem| !is_of(ecosystem, dir)));
    let all = own.map(|ecosystem| (ecosystem, dir.to_owned())).chain(parts(site, &others));
    let folders = all.flat_map(|(ecosystem, dir)| (ecosystem.warm)(Site { dir: &dir, ..site }));
    let mut folders: Vec<String> =
        folders.filter_map(|folder| Some(folder.strip_prefix(top).ok()?.to_str()?.to_owned())).collect();
    folders.dedup();
    folders
}

fn is_of(ecosystem: &Ecosystem, dir: &Path) -> bool {
    names_in(dir).iter().any(|name| ecosystem.is_manifest(name))
}

fn can_run(command: &str, site: Site) -> bool {
    let program = command.split_whitespace().find(|word| !word.contains('=')).unwrap_or_default();
    // A program with a path may be one that set-up installs.
    program.contains(['/', '(', '{'])
        || site.is_installed(program)
        || python::supplies(program, site.dir, site.top, site.env)
}

/// The outermost folders below `site` that belong to one of `ecosystems`.
fn parts(site: Site, ecosystems: &[&'static Ecosystem]) -> Vec<(&'static Ecosystem, PathBuf)> {
    let mut found: Vec<(&Ecosystem, PathBuf)> = Vec::new();
    let is_part = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_foreign = || [".git", "pyvenv.cfg"].iter().any(|mark| entry.path().join(mark).exists());
        entry.file_type().is_dir() && !name.starts_with('.') && !NOT_PARTS.contains(&&*name) && !is_foreign()
    };
    let walk = walkdir::WalkDir::new(site.dir).min_depth(1).max_depth(DEPTH).sort_by_file_name();
    for folder in walk.into_iter().filter_entry(is_part).flatten().map(walkdir::DirEntry::into_path) {
        let names = names_in(&folder);
        for &ecosystem in ecosystems.iter().filter(|it| names.iter().any(|name| it.is_manifest(name))) {
            let is_within = |(other, above): &(&Ecosystem, PathBuf)| {
                other.manifests == ecosystem.manifests && folder.starts_with(above)
            };
            if !found.iter().any(is_within) {
                found.push((ecosystem, folder.clone()));
            }
        }
    }
    if found.len() > MAX_PARTS { Vec::new() } else { found }
}

#[cfg(test)]
mod tests;
