//! Sorts the edit to a source file, which may have tests inside.

use callboard_core::verdict::{EditKind, Reach};

use super::graft::graft;
use super::inventory::Inventory;
use super::language::Language;
use super::outline::{is_only_for_tests, outline};
use super::source::Source;
use super::{FileEdit, Side, changes, test_file};

pub fn sort(edit: &FileEdit) -> Side {
    let language = Language::of(&edit.path, "");
    let texts = [edit.old.readable().unwrap_or_default(), edit.new.readable().unwrap_or_default()];
    if !texts.iter().any(|text| may_hold_tests(language, text)) {
        return Side::Code;
    }
    let [old, new] = texts.map(|text| Source::new(language, text));
    let old_file = outline(&old);
    let new_file = outline(&new);
    if (edit.is_new() || is_only_for_tests(&old, &old_file))
        && (edit.is_removal() || is_only_for_tests(&new, &new_file))
    {
        return Side::Test(test_file::tests(edit));
    }

    let before = Inventory::new(&old, &old_file, false);
    if edit.texts().is_none() {
        // Tests that become unreadable cannot be told from the code around them.
        let unreadable = Side::Test(edit.as_test_edit(EditKind::Tests, Reach::Suite, false));
        return if before.is_empty() { Side::Code } else { unreadable };
    }
    let code_only = graft(&new, &new_file, &old, (!edit.is_new()).then_some(&old_file));
    let tests_only = graft(&old, &old_file, &new, (!edit.is_removal()).then_some(&new_file));
    if code_only.is_none() && tests_only.is_none() {
        return Side::Code;
    }
    let code_only = code_only.unwrap_or_else(|| new.text.to_owned());
    let tests_only = tests_only.unwrap_or_else(|| old.text.to_owned());

    let mut changes = changes::compare(edit, &before, &Inventory::new(&new, &new_file, false));
    changes.is_new = before.is_empty();
    let is_same_code = |text: &str, as_in: &Source| {
        Source::new(language, text).without_blank_lines() == as_in.without_blank_lines()
    };
    if is_same_code(&code_only, &old) && is_same_code(&tests_only, &new) {
        return Side::Test(changes);
    }
    for test in &mut changes.tests {
        test.is_in_new_code |= edit.is_new();
    }
    Side::Both {
        edit: changes,
        code_only: (!edit.is_removal()).then_some(code_only),
        tests_only: (!edit.is_new()).then_some(tests_only),
    }
}

/// A quick test that saves outlining most files.
fn may_hold_tests(language: Language, text: &str) -> bool {
    let signs: &[&str] = match language {
        Language::Rust => &["test", "quickcheck", "```", "~~~", "assert"],
        Language::Python => &[">>>", "test"],
        Language::JavaScript => &["import.meta.vitest"],
        _ => &[],
    };
    signs.iter().any(|sign| text.contains(sign))
}
