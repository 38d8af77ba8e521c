//! What one run of a check says about each of its tests.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    Passed,
    Failed,
    Skipped,
    /// It failed, and is declared to: `xfail`, `expectedFailure`, `todo` and their like.
    KnownFailure,
}

/// The process that a test runs in. Tests that share one can change the code for each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Process {
    /// It may be any of the others.
    #[default]
    Unknown,
    /// All tests of the run are in one.
    Shared,
    /// Each suite has one.
    OfSuite,
    /// It has one to itself, and may pass whenever that ends with success.
    Own,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestResult {
    pub status: TestStatus,
    pub process: Process,
    /// What is loaded or built as one, and so can fail as one: a file, a module, a package or a class.
    pub suite: String,
    /// The file that declares it, from the top of the project, if the runner tells.
    pub file: Option<String>,
    /// Its name as its source declares it, with no module, class, parameters or subtest. For a doctest, this is the
    /// name of the item that it documents.
    pub declared_as: String,
    /// What the runner said of its failure. Empty for a test that did not fail.
    pub output: String,
}

/// The results that the test runners of one check gave.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// By a name that is the same in every checkout, and when lines move.
    pub tests: BTreeMap<String, TestResult>,
    /// The suites that could not be imported or built, each with the error.
    pub unloaded: BTreeMap<String, String>,
    /// Set if a runner started and its results are missing, cut short or too large to read. It says which.
    pub fault: Option<String>,
}
