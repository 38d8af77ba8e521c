//! A project's usual set-up and test commands, told from its files.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::log::OrLog;
use crate::{Env, python};

/// Files that mark the folder of a project or of one package in it.
const MANIFESTS: &[&str] =
    &["Cargo.toml", "package.json", "pyproject.toml", "setup.py", "pytest.ini", "go.mod", "Makefile"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usual {
    pub setup: Option<String>,
    pub check: Option<String>,
    /// Folders of build output.
    pub warm: Vec<String>,
}

/// Whether package managers look for a file of this name.
pub(crate) fn is_packaging_file(name: &str) -> bool {
    MANIFESTS.contains(&name) || ["lock", "requirements", "workspace"].iter().any(|word| name.contains(word))
}

pub fn has_manifest(dir: &Path) -> bool {
    MANIFESTS.iter().any(|name| dir.join(name).is_file())
}

/// Where a folder is several kinds of project, the first with a test command gives it.
/// `top` is the top of the user's folder, above which nothing is looked for.
pub fn detect(dir: &Path, top: &Path, env: &Env) -> Usual {
    let kinds = [cargo(dir), npm(dir), python::usual(dir, top, env), go(dir), make(dir)];
    kinds.into_iter().flatten().fold(Usual::default(), |found, next| Usual {
        setup: found
            .setup
            .into_iter()
            .chain(next.setup)
            .reduce(|first, second| format!("{first} && {second}")),
        check: found.check.or(next.check),
        warm: [found.warm, next.warm].concat(),
    })
}

/// The folders of build output, which [`detect`] gives too.
pub fn warm(dir: &Path) -> Vec<String> {
    [cargo(dir), npm(dir)].into_iter().flatten().flat_map(|usual| usual.warm).collect()
}

pub(crate) fn read(dir: &Path, name: impl AsRef<Path>) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(dir.join(name)).ok()?).trim_start_matches('\u{feff}').to_owned())
}

fn cargo(dir: &Path) -> Option<Usual> {
    let has_members = toml::from_str::<Value>(&read(dir, "Cargo.toml")?)
        .is_ok_and(|file| file.pointer("/workspace/members").is_some());
    let check = if has_members { "cargo test --workspace" } else { "cargo test" };
    Some(Usual { setup: None, check: Some(check.into()), warm: vec!["target".into()] })
}

fn npm(dir: &Path) -> Option<Usual> {
    let package: Value = serde_json::from_str(&read(dir, "package.json")?).or_log("parse package.json")?;
    let (tool, install) = if dir.join("pnpm-lock.yaml").exists() {
        ("pnpm", "pnpm install")
    } else if dir.join("yarn.lock").exists() {
        ("yarn", "yarn install")
    } else {
        // `npm ci` would throw the warm folder away, and refuse an agent's new dependency.
        ("npm", "npm install --no-audit --no-fund")
    };
    let needs_packages =
        ["dependencies", "devDependencies", "workspaces"].iter().any(|key| package.get(key).is_some());
    let script = package.pointer("/scripts/test").and_then(Value::as_str);
    // Where another version of pnpm made the folder, pnpm asks whether to replace it, and with nobody to answer it can
    // exit with 0 and leave the old packages. Its store is kept, from which a new folder is quickly made.
    let warm = if tool == "pnpm" { Vec::new() } else { vec!["node_modules".into()] };
    Some(Usual {
        setup: needs_packages.then(|| install.into()),
        check: script.filter(|script| !script.contains("no test specified")).map(|_| format!("{tool} test")),
        warm,
    })
}

fn go(dir: &Path) -> Option<Usual> {
    let setup = read(dir, "go.mod")?.contains("require").then(|| "go mod download".into());
    Some(Usual { setup, check: Some("go test ./...".into()), warm: Vec::new() })
}

fn make(dir: &Path) -> Option<Usual> {
    let rules = ["GNUmakefile", "makefile", "Makefile"].into_iter().find_map(|name| read(dir, name))?;
    let targets: Vec<&str> = (rules.lines().filter(|line| !line.starts_with(['\t', '#'])))
        .filter_map(|line| line.split_once(':').filter(|(_, rest)| !rest.starts_with('=')))
        .flat_map(|(targets, _)| targets.split_whitespace())
        .collect();
    let target = ["test", "check"].into_iter().find(|target| targets.contains(target))?;
    Some(Usual { check: Some(format!("make {target}")), ..Usual::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usual(files: &[(&str, &str)]) -> Usual {
        let dir = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
        detect(dir.path(), dir.path(), &Env::default())
    }

    #[test]
    fn each_kind_of_project_has_its_test_command() {
        for (file, text, check) in [
            ("Cargo.toml", "[package]", "cargo test"),
            ("Cargo.toml", "[workspace]\nmembers = ['a']", "cargo test --workspace"),
            ("package.json", "\u{feff}{\"scripts\": {\"test\": \"jest\"}}", "npm test"),
            ("test_a.py", "", "PYTHONPATH=. pytest"),
            ("go.mod", "module a", "go test ./..."),
            ("Makefile", "all check: a.o\r\n\techo test: no\r\n", "make check"),
        ] {
            assert_eq!(usual(&[(file, text)]).check.as_deref(), Some(check));
        }
    }

    #[test]
    fn packages_that_pnpm_installed_are_not_kept_for_the_next_task() {
        assert_eq!(usual(&[("package.json", "{}")]).warm, ["node_modules"]);
        assert!(usual(&[("package.json", "{}"), ("pnpm-lock.yaml", "")]).warm.is_empty());
    }

    #[test]
    fn a_placeholder_is_not_a_test_command() {
        let package =
            r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}, "dependencies": {}}"#;
        let found = usual(&[("package.json", package), ("Makefile", "test := 1\nbuild:\n")]);
        assert_eq!(found.check, None);
        assert_eq!(found.setup.unwrap(), "npm install --no-audit --no-fund");
    }
}
