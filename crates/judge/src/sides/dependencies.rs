//! Packages that a patch adds for its tests.
//!
//! A test that imports one would fail on the base only because the package is missing, which shows nothing about
//! the code. So the base gets these packages before the agent's tests run on it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{FileEdit, paths};

/// Where JSON and TOML manifests list what only development needs. `*` stands for any key.
#[rustfmt::skip]
const DEVELOPMENT_TABLES: &[&str] = &[
    "devDependencies", "require-dev", "dev-dependencies", "target/*/dev-dependencies", "dependency-groups/*",
    "project/optional-dependencies/test", "project/optional-dependencies/tests", "project/optional-dependencies/dev",
    "project/optional-dependencies/testing", "tool/poetry/group/*/dependencies", "tool/poetry/dev-dependencies",
    "tool/pdm/dev-dependencies/*", "tool/uv/dev-dependencies", "tool/hatch/envs/*/dependencies", "dev-packages",
];

/// Whether the edit adds a package that the base's code cannot need.
pub fn adds_test_dependency(edit: &FileEdit) -> bool {
    let Some((old, new)) = edit.texts() else { return false };
    let [old, new] = [old, new].map(|text| names(&edit.path, text.trim_start_matches('\u{feff}')));
    !new.is_subset(&old)
}

/// Whether the file pins what a manifest asks for. Installers refuse the two when they disagree.
pub fn is_lock_file(path: &str) -> bool {
    let name = paths::name(path);
    matches!(paths::extension(name), "lock" | "lockb")
        || matches!(name, "package-lock.json" | "npm-shrinkwrap.json" | "pnpm-lock.yaml" | "go.sum")
}

pub(super) fn may_list_packages(path: &str) -> bool {
    matches!(paths::name(path), "go.mod" | "Pipfile") || is_list_for_tests(path)
}

fn is_list_for_tests(path: &str) -> bool {
    paths::extension(path) == "txt" && path.contains("requirements") && regex!("dev|test").is_match(path)
}

fn names(path: &str, text: &str) -> BTreeSet<String> {
    let document: Option<Value> = match paths::name(path) {
        "package.json" | "composer.json" => serde_json::from_str(text).ok(),
        "Cargo.toml" | "pyproject.toml" | "Pipfile" => toml::from_str(text).ok(),
        // Go has one list for everything, but code that built without a module does not import it.
        "go.mod" => {
            let required = regex!(r"(?m)^\s*(?:require\s+)?(\S+)\s+v\d").captures_iter(text);
            return required.map(|found| found[1].to_owned()).collect();
        }
        _ if is_list_for_tests(path) => return text.lines().filter_map(requirement_name).collect(),
        _ => None,
    };
    let mut names = BTreeSet::new();
    for table in DEVELOPMENT_TABLES {
        for list in table.split('/').fold(document.iter().collect(), children) {
            names.extend(list.as_object().into_iter().flat_map(|table| table.keys().cloned()));
            let requirements = list.as_array().into_iter().flatten().filter_map(Value::as_str);
            names.extend(requirements.filter_map(requirement_name));
        }
    }
    names
}

fn children<'a>(parents: Vec<&'a Value>, name: &str) -> Vec<&'a Value> {
    let entries = parents.into_iter().filter_map(Value::as_object).flatten();
    entries.filter(|(key, _)| name == "*" || *key == name).map(|(_, value)| value).collect()
}

/// The package that a requirement such as `pytest-mock>=3` names.
fn requirement_name(requirement: &str) -> Option<String> {
    Some(regex!(r"^\w[\w.-]*").find(requirement.trim())?.as_str().to_lowercase())
}
