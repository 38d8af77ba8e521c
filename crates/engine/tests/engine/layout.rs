//! The rules of docs/architecture.md on which part of the engine may use which.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use regex::Regex;

/// Each top-level module of the engine, with the code of all its files and none of their comments.
fn modules() -> Vec<(String, String)> {
    fn code(path: &Path) -> String {
        if path.is_dir() {
            return entries(path).map(|path| code(&path)).collect();
        }
        let text = std::fs::read_to_string(path).unwrap();
        text.lines()
            .filter(|line| !line.trim_start().starts_with("//"))
            .flat_map(|line| [line, "\n"])
            .collect()
    }
    fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
        folder.read_dir().unwrap().map(|entry| entry.unwrap().path())
    }
    let source = entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    let modules = source.filter(|path| path.is_dir() || path.extension().is_some_and(|it| it == "rs"));
    let named = modules.map(|path| (path.file_stem().unwrap().to_str().unwrap().to_owned(), code(&path)));
    named.filter(|(name, _)| name != "lib").collect()
}

/// What `code` names directly under `crate::`.
fn uses(code: &str) -> BTreeSet<&str> {
    let paths = Regex::new(r"(?:\bcrate|super::super)::(?:\{([^;]*)\};|(\w+))").unwrap();
    let lists = paths.captures_iter(code).map(|found| found.get(1).or(found.get(2)).unwrap().as_str());
    lists.flat_map(|list| list.split(',')).map(str::trim).filter(|name| !name.is_empty()).collect()
}

/// The groups of modules that use each other.
fn cycles(modules: &[(String, String)]) -> Vec<BTreeSet<&str>> {
    let mut edges = Vec::new();
    for (from, (name, code)) in modules.iter().enumerate() {
        for used in uses(code) {
            let to = modules.iter().position(|(other, _)| other == used);
            let to = to.unwrap_or_else(|| panic!("`{name}` uses `crate::{used}`, which hides its module"));
            edges.push((from as u32, to as u32));
        }
    }
    let groups =
        kosaraju_scc(&DiGraph::<(), ()>::from_edges(edges)).into_iter().filter(|group| group.len() > 1);
    groups.map(|group| group.iter().map(|node| modules[node.index()].0.as_str()).collect()).collect()
}

#[test]
fn the_modules_form_no_cycle() {
    assert_eq!(cycles(&modules()), []);
    let circle = [("a", "use crate::{b, d};"), ("b", "crate::c::f()"), ("c", "use crate::a::A;"), ("d", "")];
    assert_eq!(cycles(&circle.map(|(name, code)| (name.into(), code.into()))), [["a", "b", "c"].into()]);
}

#[test]
fn no_part_knows_of_the_engine() {
    let engine = Regex::new(r"\bEngine\b").unwrap();
    let knowing: Vec<_> =
        modules().into_iter().filter(|(_, code)| engine.is_match(code)).map(|(name, _)| name).collect();
    assert_eq!(knowing, ["engine"]);
}

#[test]
fn the_round_uses_none_of_those_that_use_it() {
    let modules = modules();
    let uses_of = |wanted: &str| uses(&modules.iter().find(|(name, _)| name == wanted).unwrap().1);
    for user in ["run", "rework", "plan", "team", "worker"] {
        assert!(uses_of(user).contains("round") && !uses_of("round").contains(user), "{user}");
    }
}

#[test]
fn only_the_account_calls_a_runner() {
    let calling = modules().into_iter().map(|(name, code)| (name, code.matches("adapters::call").count()));
    assert_eq!(Vec::from_iter(calling.filter(|(_, calls)| *calls > 0)), [("account".to_owned(), 1)]);
}
