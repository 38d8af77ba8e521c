//! Describes the edit to a file that is wholly on the test side.

use std::collections::{HashMap, HashSet};

use callboard_core::verdict::{Change, DeclaredTest, EditKind, Reach, TestEdit};

use super::inventory::Inventory;
use super::language::Language;
use super::outline::outline;
use super::source::Source;
use super::{FileEdit, changes, doctests, paths};

pub fn fixture(edit: &FileEdit) -> TestEdit {
    let reach = if edit.is_new() { Reach::OwnTests } else { Reach::Suite };
    edit.as_test_edit(EditKind::Fixture, reach, true)
}

/// A file of tests, or a helper of tests.
pub fn tests(edit: &FileEdit) -> TestEdit {
    let Some((old, new)) = edit.texts() else {
        let is_program = Language::of(&edit.path, "").is_program();
        return if is_program {
            edit.as_test_edit(EditKind::Tests, Reach::Suite, true)
        } else {
            fixture(edit)
        };
    };
    let language = Language::of(&edit.path, if edit.is_removal() { old } else { new });
    if !language.is_program() {
        return fixture(edit);
    }
    let old = Source::new(language, old);
    let new = Source::new(language, new);
    if !language.has_outline() {
        return without_outline(edit, &old, &new);
    }

    let old_file = outline(&old);
    let new_file = outline(&new);
    let mut changes = changes::compare(
        edit,
        &Inventory::new(&old, &old_file, true),
        &Inventory::new(&new, &new_file, true),
    );
    let is_named_as_test = paths::is_named_as_test(&edit.path);
    let is_shared = if edit.is_new() {
        // Python looks beside the tests first, so a new module there can stand in for one of the code.
        language == Language::Python && !is_named_as_test
    } else {
        !old_file.has_tests()
    };
    let is_misread = !old.is_balanced || !new.is_balanced;
    if (is_shared || is_misread) && old.normal(&old.all()) != new.normal(&new.all()) {
        changes.reach = Reach::Suite;
    }
    changes
}

/// In a language whose tests cannot be found, any added line that does something may be an assertion.
fn without_outline(edit: &FileEdit, old: &Source, new: &Source) -> TestEdit {
    let old = old.without_comments();
    let new = new.without_comments();
    let mut old_lines: HashMap<&str, usize> = HashMap::new();
    for line in old.lines() {
        *old_lines.entry(line.trim()).or_default() += 1;
    }
    let cannot_fail = regex!(
        r#"^(true|:|exit( 0)?|return( 0)?;?|set [-+]\w+( pipefail)?|(echo|printf)\b[^|&;`(]*|[{}();]+|fi|done|(ok|assert)\s*\(?(1|true)\)?;?|@test .*\{|#include.*)$"#
    );
    let asserts = new.lines().map(str::trim).any(|line| match old_lines.get_mut(line) {
        Some(count @ 1..) => {
            *count -= 1;
            false
        }
        _ => !cannot_fail.is_match(line),
    });
    let reach = if old == new {
        Reach::OwnTests
    } else if paths::is_named_as_test(&edit.path) {
        Reach::File
    } else {
        Reach::Suite
    };
    edit.as_test_edit(EditKind::Tests, reach, asserts)
}

/// The edit to a text file's examples, which run as one test. `None` if they are as they were.
pub fn document(edit: &FileEdit) -> Option<TestEdit> {
    let old = doctests::in_document(edit.old.readable().unwrap_or_default());
    let new = doctests::in_document(edit.new.readable().unwrap_or_default());
    if doctests::are_same(&old, &new) {
        return None;
    }
    let known: HashSet<&str> = old.iter().map(|example| example.normal.as_str()).collect();
    let written: Vec<_> = new.iter().filter(|example| !known.contains(example.normal.as_str())).collect();
    let reach =
        if written.iter().any(|example| example.patches_code) { Reach::Suite } else { Reach::OwnTests };
    let change = match (old.is_empty(), new.is_empty()) {
        (true, _) => Change::Added,
        (false, false) => Change::Changed,
        (false, true) => Change::Removed,
    };
    let asserts = new.iter().any(|example| example.asserts);
    let test =
        DeclaredTest { name: String::new(), scope: Vec::new(), change, asserts, is_in_new_code: false };
    Some(TestEdit {
        is_new: old.is_empty(),
        tests: vec![test],
        ..edit.as_test_edit(EditKind::Tests, reach, asserts)
    })
}
