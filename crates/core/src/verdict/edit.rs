//! What a patch does to the test side of a project: its tests, their data, and the settings that run them.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum EditKind {
    /// A test file, a helper of tests, or tests inside a source file.
    Tests,
    /// Data that tests read: fixtures, snapshots and expected output.
    Fixture,
    /// Settings of a test runner or a task runner, or a check's own script.
    Settings,
    /// Settings of CI, or `callboard.toml`. No run can show what an edit to these does.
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
    /// As in [`TestResult::declared_as`](super::TestResult::declared_as).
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
