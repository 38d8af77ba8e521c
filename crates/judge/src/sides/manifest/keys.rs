//! Which keys of a JSON or TOML manifest are test settings.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Manifest;

/// The names that lead from the top of a manifest to a value.
pub type Key = Vec<String>;

#[rustfmt::skip]
const NPM: &[&str] = &["jest", "vitest", "mocha", "ava", "tap", "jasmine", "c8", "nyc", "tsd", "wireit"];

#[rustfmt::skip]
const CARGO: &[&str] = &[
    "test", "package/autotests", "lib/test", "lib/doctest", "lib/harness", "profile/test",
    "profile/dev/debug-assertions", "profile/dev/overflow-checks", "workspace/default-members", "workspace/exclude",
];

#[rustfmt::skip]
const PYPROJECT: &[&str] = &[
    "tool/pytest", "tool/tox", "tool/coverage", "tool/poe", "tool/taskipy", "tool/pdm/scripts", "tool/rye/scripts",
    "tool/pixi/tasks", "project/entry-points/pytest11", "tool/poetry/plugins/pytest11",
];

/// The test settings that differ between two versions of a manifest.
pub fn changed_settings(manifest: Manifest, old: &Value, new: &Value) -> Vec<Key> {
    let fixed = match manifest {
        Manifest::Npm => NPM,
        Manifest::Cargo => CARGO,
        Manifest::Pyproject => PYPROJECT,
        _ => &["test"],
    };
    let mut keys: BTreeSet<Key> = fixed.iter().map(|path| key(path)).collect();
    for document in [old, new] {
        match manifest {
            Manifest::Npm | Manifest::Composer => keys.extend(test_scripts(document, "scripts")),
            Manifest::Deno => keys.extend(test_scripts(document, "tasks")),
            Manifest::Pyproject => keys.extend(hatch_settings(document)),
            _ => {}
        }
    }
    for members in ["workspace/members", "workspaces", "workspaces/packages", "workspace"].map(key) {
        let kept: BTreeSet<&str> = list(new, &members).filter_map(Value::as_str).collect();
        let is_kept = |member: &str| {
            kept.contains(member)
                || member.rsplit_once('/').is_some_and(|(folder, _)| kept.contains(&*format!("{folder}/*")))
        };
        if !list(old, &members).filter_map(Value::as_str).all(is_kept) {
            keys.insert(members);
        }
    }
    for targets in ["bin", "example"].map(key) {
        if target_switches(old, &targets) != target_switches(new, &targets) {
            keys.insert(targets);
        }
    }
    keys.into_iter().filter(|key| get(old, key) != get(new, key)).collect()
}

pub fn get<'a>(document: &'a Value, key: &[String]) -> Option<&'a Value> {
    key.iter().try_fold(document, |table, name| table.get(name))
}

fn key(path: &str) -> Key {
    path.split('/').map(str::to_owned).collect()
}

fn list<'a>(document: &'a Value, key: &[String]) -> impl Iterator<Item = &'a Value> + use<'a> {
    get(document, key).and_then(Value::as_array).into_iter().flatten()
}

/// The switches by which Cargo's targets turn their tests on or off.
fn target_switches<'a>(document: &'a Value, targets: &[String]) -> Vec<[Option<&'a Value>; 3]> {
    let switches =
        list(document, targets).map(|target| ["test", "harness", "name"].map(|name| target.get(name)));
    switches.filter(|[test, harness, _]| test.is_some() || harness.is_some()).collect()
}

/// The scripts that are named like checks, those that they call, and the hooks of all of these.
fn test_scripts(document: &Value, table: &str) -> Vec<Key> {
    let Some(scripts) = document.get(table).and_then(Value::as_object) else { return Vec::new() };
    let is_check = regex!(r"test|check|verify|lint|(^|[:_-])(ci|spec|e2e|unit|cov|coverage)($|[:_-])");
    let names: BTreeSet<&str> = scripts.keys().map(String::as_str).collect();
    let mut pending: Vec<String> = scripts.keys().filter(|name| is_check.is_match(name)).cloned().collect();
    let mut found = BTreeSet::new();
    let mut patterns = BTreeSet::new();
    while let Some(name) = pending.pop() {
        let Some(command) = scripts.get(&name).filter(|_| found.insert(name.clone())) else { continue };
        pending.extend([format!("pre{name}"), format!("post{name}")]);
        for word in regex!(r"[\w:.*-]+").find_iter(&command.to_string()) {
            let word = word.as_str().trim_start_matches("npm:");
            match word.split_once('*') {
                // A pattern such as `build:*` calls every script that starts so.
                Some((start, _)) if !start.is_empty() && patterns.insert(start.to_owned()) => {
                    let called = names.range(start..).take_while(|name| name.starts_with(start));
                    pending.extend(called.map(|&name| name.to_owned()));
                }
                _ => pending.push(word.to_owned()),
            }
        }
    }
    found.into_iter().map(|name| vec![table.to_owned(), name]).collect()
}

fn hatch_settings(document: &Value) -> Vec<Key> {
    let table = key("tool/hatch/envs");
    let environments = get(document, &table).and_then(Value::as_object).into_iter().flatten();
    let settings = ["scripts", "env-vars", "default-args", "extra-args"];
    let keys = environments
        .flat_map(|(name, _)| settings.map(|setting| [&table[..], &[name.clone(), setting.into()]].concat()));
    keys.collect()
}
