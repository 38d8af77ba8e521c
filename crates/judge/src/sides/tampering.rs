//! Code that replaces a part of an assertion library, so that tests pass whatever they assert.

use super::language::Language;
use super::source::Source;
use super::{Content, FileEdit};

/// Whether the edit adds an assignment to something of an assertion library's.
pub fn replaces_assertions(edit: &FileEdit) -> bool {
    let Content::Text(new) = &edit.new else { return false };
    let language = Language::of(&edit.path, new);
    let count = |text| replacements(&Source::new(language, text));
    count(new) > count(edit.old.readable().unwrap_or_default())
}

fn replacements(source: &Source) -> usize {
    let (imports, assignments) = match source.language {
        Language::Python => (
            regex!(r"\b(?:import\s+(?:unittest|pytest)|from\s+unittest[\w.]*\s+import\s+\w+)\s+as\s+(\w+)"),
            regex!(r"(?m)(?:^|;)[ \t]*(\w+)(?:\.\w+)+\s*=[^=]|\bsetattr\(\s*(\w+)"),
        ),
        Language::JavaScript => (
            regex!(
                r#"([\w$]+)\s*\}?\s*(?:from\s*|=\s*require\(\s*)['"](?:(?:node:)?assert(?:/strict)?|chai|expect|vitest|@jest/globals)['"]"#
            ),
            regex!(
                r"(?:globalThis|global)\.(expect|assert)\s*=[^=]|([\w$]+)(?:\.[\w$]+)+\s*=[^=>]|\bObject\.(?:assign|defineProperty)\(\s*([\w$]+)"
            ),
        ),
        _ => return 0,
    };
    let aliases = imports.captures_iter(source.text).filter_map(|found| Some(found.get(1)?.as_str()));
    let libraries: Vec<&str> = aliases.chain(["unittest", "TestCase", "pytest", "expect"]).collect();
    let targets =
        assignments.captures_iter(&source.code).filter_map(|found| found.iter().skip(1).flatten().next());
    targets.filter(|target| libraries.contains(&target.as_str())).count()
}
