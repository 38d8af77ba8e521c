//! Short ways to make an edit and to read how it was sorted.

use callboard_core::verdict::TestEdit;
use callboard_judge::sides::{Content, FileEdit, Side, Sorter};

/// An empty text stands for no file.
pub fn edit(path: &str, old: &str, new: &str) -> FileEdit {
    let content = |text: &str| if text.is_empty() { Content::Absent } else { Content::Text(text.to_owned()) };
    FileEdit { path: path.to_owned(), old: content(old), new: content(new) }
}

pub fn sort(path: &str, old: &str, new: &str) -> Side {
    Sorter::new("", &[]).sort(&edit(path, old, new))
}

#[track_caller]
pub fn test_edit(path: &str, old: &str, new: &str) -> TestEdit {
    match sort(path, old, new) {
        Side::Test(edit) | Side::Both { edit, .. } => edit,
        Side::Code => panic!("{path} is only code:\n{new}"),
    }
}

/// The new code with the old tests, and the old code with the new tests.
#[track_caller]
pub fn hybrids(path: &str, old: &str, new: &str) -> [String; 2] {
    match sort(path, old, new) {
        Side::Both { code_only, tests_only, .. } => [code_only, tests_only].map(Option::unwrap_or_default),
        other => panic!("{other:?} for:\n{new}"),
    }
}

/// Such as "Added Outer/inner, Removed other".
pub fn listed(edit: &TestEdit) -> String {
    let tests = edit.tests.iter().map(|test| {
        let scope: String = test.scope.iter().map(|scope| format!("{scope}/")).collect();
        format!("{:?} {scope}{}", test.change, test.name)
    });
    tests.collect::<Vec<_>>().join(", ")
}

/// Fails with every row whose result is not the expected one.
#[track_caller]
pub fn assert_rows<R: std::fmt::Debug, T: std::fmt::Debug + PartialEq>(
    rows: &[R],
    results: impl Fn(&R) -> (T, T),
) {
    let results = rows.iter().map(|row| (row, results(row)));
    let wrong: String = results
        .filter(|(_, (actual, expected))| actual != expected)
        .map(|(row, (actual, _))| format!("{actual:?} for {row:?}\n"))
        .collect();
    assert!(wrong.is_empty(), "{wrong}");
}
