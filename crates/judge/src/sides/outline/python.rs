//! The items of Python.

use std::collections::HashSet;
use std::ops::Range;

use super::{Doc, Item, Kind, capture, items};
use crate::sides::imports;
use crate::sides::source::Source;

pub fn item(source: &Source, code: &Range<usize>, depth: usize) -> Item {
    let mut start = code.start;
    while start < code.end && source.byte(start) == b'@' {
        start = source.find(start..code.end, b"\n").map_or(code.end, |end| source.skip_space(end));
    }
    let rest = start..code.end;
    let body = source.find(rest.clone(), b":").map_or(code.end, |colon| colon + 1)..code.end;
    if let Some(name) = capture(source, regex!(r"^(?:async\s+)?def\s+(\w+)"), &rest) {
        let decorators = source.code_in(&(code.start..start));
        let kind = function_kind(name, decorators);
        let mut item = Item { docs: vec![docstring(source, &body)], body, ..Item::new(kind, name, code) };
        // In an ordinary module, a function such as `test_connection` that gives an answer is code.
        item.is_test_side = depth == 0
            && kind == Kind::Test
            && name.starts_with("test_")
            && !regex!(r"\breturn[ \t]+\S").is_match(source.code_in(&item.body));
        item.is_computed = regex!(r"parameterized|@(ddt\.)?data\b").is_match(decorators);
        return item;
    }
    if let Some(name) = capture(source, regex!(r"^class\s+(\w+)"), &rest) {
        let mut item = Item::new(Kind::Scope, name, code);
        item.docs.push(docstring(source, &body));
        item.children = items(source, body.clone(), depth + 1);
        let is_collected = name.starts_with("Test") || source.code_in(&(start..body.start)).contains("Test");
        item.is_test_side = depth == 0 && is_collected && item.has_tests();
        item.is_computed = !is_collected;
        return Item { body, ..item };
    }
    statement(source, code, body, depth)
}

fn function_kind(name: &str, decorators: &str) -> Kind {
    let is_hook = regex!(
        r"(?i)^((async)?(set_?up|tear_?down)_?(class|module|method|function)?|pytest_\w+|load_tests|run)$"
    );
    if decorators.contains("autouse") || is_hook.is_match(name) {
        Kind::Hook
    } else if name.starts_with("test") && !regex!(r"@[\w.]*fixture\b").is_match(decorators) {
        Kind::Test
    } else {
        Kind::Definition
    }
}

fn statement(source: &Source, code: &Range<usize>, body: Range<usize>, depth: usize) -> Item {
    let text = source.code_in(code);
    if regex!(r#"^if\s+__name__\s*==\s*"0*"\s*:"#).is_match(text) {
        let starts_runner =
            regex!(r"\b(unittest\.main|pytest\.main|doctest\.test(mod|file))\b").is_match(text);
        let kind = if starts_runner { Kind::Hook } else { Kind::Statement };
        return Item { key: "__main__".to_owned(), is_test_side: starts_runner, ..Item::new(kind, "", code) };
    }
    if matches!(source.word_at(code.start), "if" | "try" | "with" | "for") {
        let key = source.normal(&(code.start..body.start));
        let children = items(source, body.clone(), depth + 1);
        return Item { key, body, children, is_computed: true, ..Item::new(Kind::Block, "", code) };
    }
    let is_one_statement = !text.contains(';');
    if let Some(name) = capture(source, regex!(r"^(\w+)\s*(?::[^=\n]+)?(?:=[^=]|$)"), code)
        && is_one_statement
        && name != "pass"
    {
        let kind = match name {
            "pytest_plugins" => Kind::Statement,
            "pytestmark" | "__test__" | "__unittest_skip__" => Kind::Hook,
            _ => Kind::Variable,
        };
        return Item::new(kind, name, code);
    }
    let is_inert =
        regex!(r#"^([rRuU]?"0*"|pass|\.\.\.|from\s+__future__\s[^;]*|(else|finally|except[^:]*):)$"#);
    let kind = if is_inert.is_match(text) {
        Kind::Inert
    } else if is_one_statement && matches!(source.word_at(code.start), "import" | "from") {
        Kind::Import
    } else {
        Kind::Statement
    };
    Item::unnamed(kind, source, code)
}

fn docstring(source: &Source, body: &Range<usize>) -> Doc {
    let at = source.skip_space(body.start).min(body.end);
    let found = regex!(r#"^([rRuU]?"0*")[ \t\r]*(?:\n|$)"#).captures(source.code_in(&(at..body.end)));
    Doc { parts: found.iter().map(|found| at..at + found[1].len()).collect(), at }
}

/// Settles what can be known only from the file as a whole.
pub fn finish_file(source: &Source, file: &mut Item) {
    file.docs.push(docstring(source, &file.body));
    let words = |range: &Range<usize>| source.words(range).map(|(_, word)| word);

    // The tests of a base class are reported under the names of the classes that inherit them as well.
    let classes = file.children.iter().filter(|item| item.kind == Kind::Scope);
    let bases = classes.filter_map(|class| source.find(class.code.start..class.body.start, b"("));
    let bases: HashSet<&str> = bases.flat_map(|bracket| words(&source.inside(bracket))).collect();
    for item in &mut file.children {
        item.is_computed |= item.kind == Kind::Scope && bases.contains(item.name.as_str());
    }

    // An import that only the tests use goes with them, or they would not load beside the other version's code.
    let used_by = |is_test_side: bool| -> HashSet<&str> {
        let users = file
            .children
            .iter()
            .filter(|item| item.kind != Kind::Import && item.is_test_side == is_test_side);
        users.flat_map(|item| words(&item.code)).collect()
    };
    let used_by_tests = used_by(true);
    if used_by_tests.is_empty() {
        return;
    }
    let used_by_code = used_by(false);
    for import in file.children.iter_mut().filter(|item| item.kind == Kind::Import) {
        let bindings = imports::bindings(source, import);
        import.is_test_side = bindings
            .iter()
            .all(|binding| used_by_tests.contains(&*binding.name) && !used_by_code.contains(&*binding.name));
    }
}
