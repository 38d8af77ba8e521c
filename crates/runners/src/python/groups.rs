//! Which of a project's extras and dependency groups its tests need.

use serde_json::Value;

use super::project::Project;

/// Sets with these names hold what the tests import, even where another holds pytest.
const TEST_NAMES: &[&str] = &["test", "tests", "testing"];

const EXTRAS: &[&str] = &["/project/optional-dependencies", "/tool/poetry/extras"];
const GROUPS: &[&str] = &["/dependency-groups", "/tool/pdm/dev-dependencies", "/tool/poetry/group"];

/// Lists that every install includes.
const ALWAYS: &[&str] = &[
    "/project/dependencies",
    "/tool/uv/dev-dependencies",
    "/tool/poetry/dependencies",
    "/tool/poetry/dev-dependencies",
];

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Needed {
    pub extras: Vec<String>,
    pub groups: Vec<String>,
}

/// The sets that are named for tests, and one that holds pytest if none of those does.
/// No more are taken, because a project's other sets may conflict with each other.
pub(super) fn for_tests(project: &Project) -> Needed {
    let extras = sets(project, EXTRAS).map(|(name, set)| (true, name, set));
    let mut all: Vec<_> = sets(project, GROUPS).map(|(name, set)| (false, name, set)).chain(extras).collect();
    all.sort_by_key(|(_, name, _)| *name != "dev");
    let (mut chosen, others): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|(_, name, _)| TEST_NAMES.contains(name));
    if !chosen.iter().any(|(_, _, set)| lists(set, "pytest")) {
        chosen.extend(others.into_iter().find(|(_, _, set)| lists(set, "pytest")));
    }
    let mut needed = Needed::default();
    for (is_extra, name, _) in chosen {
        if is_extra { &mut needed.extras } else { &mut needed.groups }.push(name.to_owned());
    }
    needed
}

/// Whether any of the project's lists of dependencies names `package`.
pub(super) fn requires(project: &Project, package: &str) -> bool {
    let always = ALWAYS.iter().filter_map(|key| project.pyproject.pointer(key));
    let optional = sets(project, EXTRAS).chain(sets(project, GROUPS)).map(|(_, set)| set);
    let pipfile = super::project::read_toml(&project.root.join("Pipfile"));
    always
        .chain(optional)
        .chain([&pipfile["packages"], &pipfile["dev-packages"]])
        .any(|set| lists(set, package))
}

fn sets<'a>(project: &'a Project, keys: &'a [&str]) -> impl Iterator<Item = (&'a str, &'a Value)> {
    let tables = keys.iter().filter_map(|key| project.pyproject.pointer(key)?.as_object());
    tables.flatten().map(|(name, set)| (name.as_str(), set.get("dependencies").unwrap_or(set)))
}

/// Whether `set`, a list of requirements or a table by package, has `package`. A plugin such as `pytest-cov` counts as
/// pytest.
fn lists(set: &Value, package: &str) -> bool {
    let is_it = |requirement: &str| {
        let lower = requirement.trim().to_lowercase();
        lower.strip_prefix(package).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
    };
    match set {
        Value::Array(requirements) => requirements.iter().filter_map(Value::as_str).any(is_it),
        Value::Object(table) => table.keys().any(|name| is_it(name)),
        _ => false,
    }
}
