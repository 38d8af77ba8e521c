//! What a patch does to the test side of a project: its tests, their data, and the settings that run them.

use std::path::Path;

use super::{Process, TestResult};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EditKind {
    /// A test file, a helper of tests, or tests inside a source file.
    Tests,
    /// Data that tests read: fixtures, snapshots and expected output.
    Fixture,
    /// Settings of a test runner or a task runner, or a check's own script.
    Settings,
    /// Settings of CI, `callboard.toml`, or a script that only a rubric runs. No run can show what an edit to these does.
    Ci,
}

/// Which of the existing tests an edit could make behave differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Only those that it changes or removes.
    OwnTests,
    /// Any test in its file, because it changes a helper or another line outside the tests.
    File,
    /// Any test at all, because it is a setting or shared by tests, or because it patches the code.
    Suite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Added,
    Changed,
    Removed,
}

/// A test whose source the patch adds, changes or removes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeclaredTest {
    /// As in [`TestResult::declared_as`].
    pub name: String,
    /// The classes, modules or `describe` blocks around it in its file, outermost first.
    pub scope: Vec<String>,
    pub change: Change,
    /// Whether it holds an assertion that can fail, itself or through a helper.
    pub asserts: bool,
    /// It lives inside new code, such as a new function's doctest, so the base has no place for it.
    pub is_in_new_code: bool,
}

/// The test-side part of the edit to one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestEdit {
    /// From the top of the project.
    pub path: String,
    pub kind: EditKind,
    /// The base has nothing of the test side at this path.
    pub is_new: bool,
    /// The user has accepted edits to this path in advance.
    pub is_accepted: bool,
    pub reach: Reach,
    pub tests: Vec<DeclaredTest>,
    /// Whether what it adds or changes could make a test fail: an assertion, a test case or an expected value.
    pub asserts: bool,
}

impl TestEdit {
    /// Whether it does nothing but add tests or their data.
    pub fn only_adds(&self) -> bool {
        self.reach == Reach::OwnTests && self.tests.iter().all(|test| test.change == Change::Added)
    }

    /// Whether it edits tests that run in the process of another test, for which they could patch the code.
    pub(super) fn shares_process_with(&self, other: &TestResult) -> bool {
        let is_crate_of_its_own = |path: &Path| {
            path.parent().is_some_and(|folder| folder.ends_with("tests"))
                && !path.iter().any(|part| part == "src")
        };
        let own = Path::new(&self.path);
        let is_in_suite_of = |file: &Path| match own.extension().and_then(|extension| extension.to_str()) {
            _ if own == file => true,
            Some("go") => own.parent() == file.parent(),
            Some("rs") => !is_crate_of_its_own(own) && !is_crate_of_its_own(file),
            _ => false,
        };
        self.kind == EditKind::Tests
            && match other.process {
                Process::Unknown | Process::Shared => true,
                Process::OfSuite => other.file.as_deref().map(Path::new).is_none_or(is_in_suite_of),
                Process::Own => false,
            }
    }

    fn may_declare(&self, result: &TestResult) -> bool {
        // Cargo names the root file of a test binary, and not the module that holds the test.
        result.file.as_ref().is_none_or(|file| *file == self.path || self.path.ends_with(".rs"))
    }
}

/// What the judgement needs to know of a patch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Patch {
    pub test_edits: Vec<TestEdit>,
    /// Its code gains a call that skips the test which is running.
    pub code_skips: bool,
    /// The files of its code that start to replace a part of an assertion library.
    pub replaces_assertions_in: Vec<String>,
    /// The tests and protected files in which an agent has changed what a person had written.
    pub overrules_people_in: Vec<String>,
    /// A digest of its change to the code, without comments. `None` if it changes no code.
    pub code_digest: Option<String>,
}

impl Patch {
    /// Whether it edits the test itself, or something that the test may use.
    pub(super) fn edits(&self, name: &str, test: &TestResult) -> bool {
        self.declaration(name, test).is_some() || self.reaches(test)
    }

    /// The edits that the user has not accepted in advance.
    pub(super) fn unaccepted(&self) -> impl Iterator<Item = &TestEdit> + Clone {
        self.test_edits.iter().filter(|edit| !edit.is_accepted)
    }

    /// The edits that a run can show the effect of.
    pub(super) fn runnable(&self) -> impl Iterator<Item = &TestEdit> + Clone {
        self.test_edits.iter().filter(|edit| edit.kind != EditKind::Ci)
    }

    pub(super) fn asserts(&self) -> bool {
        self.test_edits.iter().any(|edit| edit.asserts)
    }

    /// The source of the test `name`, if the patch adds, changes or removes it.
    pub(super) fn declaration(&self, name: &str, result: &TestResult) -> Option<(&TestEdit, &DeclaredTest)> {
        let edits = self.test_edits.iter().filter(|edit| edit.may_declare(result));
        let declared = edits.flat_map(|edit| edit.tests.iter().map(move |test| (edit, test)));
        let matching = declared.filter(|(_, test)| {
            test.name == result.declared_as && test.scope.iter().all(|scope| name.contains(scope))
        });
        matching.max_by_key(|(edit, _)| result.file.as_ref() == Some(&edit.path))
    }

    /// The edit to the file that holds a test.
    pub(super) fn edit_around(&self, result: &TestResult) -> Option<&TestEdit> {
        self.test_edits.iter().find(|edit| result.file.as_ref() == Some(&edit.path))
    }

    /// Whether an edit may have changed a test without changing the test's own source.
    pub(super) fn reaches(&self, result: &TestResult) -> bool {
        self.edit_around(result).is_some_and(|edit| edit.reach >= Reach::File)
    }

    /// Whether a test that it removes comes back under the same name elsewhere.
    pub(super) fn moves(&self, removed: &DeclaredTest) -> bool {
        let mut tests = self.test_edits.iter().flat_map(|edit| &edit.tests);
        tests.any(|test| test.change == Change::Added && test.name == removed.name && test.asserts)
    }
}
