//! The runs of one check, and what they show of each test when they are taken together.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Report, TestResult, TestStatus};
use crate::CheckResult;

/// A mix of the base's and the patch's code and test side, on which a check runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tree {
    /// The base as it is. It tells what already fails, and what is flaky.
    Baseline,
    /// The work as it is handed in.
    Whole,
    /// The patched code with the base's test side. It tells what passes only with edited tests.
    Regression,
    /// The base's code with the patched test side. It tells whether the agent's tests need its code.
    Witness,
    /// The work without the calls that it adds to end the process with success.
    WithoutExits,
    /// The work, with only the tests that could be its witness. It tells whether they need the other tests.
    Alone,
}

/// Which tests a run is to include.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    All,
    Only(BTreeMap<String, TestResult>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckRun {
    pub scope: Scope,
    pub result: CheckResult,
    /// `None` if the check gives nothing finer than its exit code.
    pub report: Option<Report>,
}

/// What one run, or several on the same tree, show of a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Seen {
    Passed,
    Failed,
    /// It could not be imported or built, or the check failed before it got there.
    Unloaded,
    /// It failed in one run and passed in another.
    Flaky,
    /// It was skipped, or is marked as expected to fail.
    Skipped,
    Missing,
    /// No run could tell.
    Unknown,
}

impl Seen {
    pub fn fails(self) -> bool {
        matches!(self, Self::Failed | Self::Unloaded)
    }

    pub fn can_pass(self) -> bool {
        matches!(self, Self::Passed | Self::Flaky)
    }

    pub fn is_absent(self) -> bool {
        matches!(self, Self::Skipped | Self::Missing)
    }

    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unknown, known) | (known, Self::Unknown) => known,
            (Self::Flaky, _) | (_, Self::Flaky) => Self::Flaky,
            (Self::Passed, failure) | (failure, Self::Passed) if failure.fails() => Self::Flaky,
            (Self::Passed, _) | (_, Self::Passed) => Self::Passed,
            (first, _) => first,
        }
    }
}

/// Something that passes or fails.
#[derive(Clone, Copy, Debug)]
pub(super) enum Subject<'a> {
    /// The check apart from its tests: all of a check that gives no results by test, or else its build, lints and so on.
    Check,
    /// A suite that did not load in some run.
    Suite(&'a str),
    Test(&'a str, &'a TestResult),
}

impl CheckRun {
    pub(super) fn tests(&self) -> impl Iterator<Item = (&String, &TestResult)> {
        self.report.iter().flat_map(|report| &report.tests)
    }

    pub(super) fn failed_tests(&self) -> impl Iterator<Item = (&String, &TestResult)> {
        self.tests().filter(|(_, test)| test.status == TestStatus::Failed)
    }

    pub(super) fn unloaded(&self) -> impl Iterator<Item = (&String, &String)> {
        self.report.iter().flat_map(|report| &report.unloaded)
    }

    pub(super) fn fault(&self) -> Option<&str> {
        self.report.as_ref()?.fault.as_deref()
    }

    /// Whether it failed in a way that no failing test accounts for.
    pub(super) fn fails_by_itself(&self) -> bool {
        let is_explained = self.failed_tests().next().is_some() || self.unloaded().next().is_some();
        self.fault().is_some() || self.result.timed_out || !(self.result.passed || is_explained)
    }

    pub(super) fn sees(&self, subject: Subject<'_>) -> Seen {
        match (subject, &self.scope) {
            (Subject::Check | Subject::Suite(_), Scope::Only(_)) => Seen::Unknown,
            (Subject::Test(name, _), Scope::Only(tests)) if !tests.contains_key(name) => Seen::Unknown,
            (Subject::Check, _) if self.fails_by_itself() => Seen::Failed,
            (Subject::Check, _) if self.result.passed => Seen::Passed,
            // Its tests failed, which may have kept it from the rest of its work.
            (Subject::Check, _) => Seen::Unknown,
            (Subject::Suite(suite), _) => {
                let ran = |test: &TestResult| test.suite == suite && test.status != TestStatus::Skipped;
                let has_run = self.tests().any(|(_, test)| ran(test));
                if has_run && !self.lacks(suite) { Seen::Passed } else { self.why_unlisted(suite) }
            }
            (Subject::Test(name, test), _) => match self.test(name).map(|test| test.status) {
                Some(TestStatus::Passed) => Seen::Passed,
                Some(TestStatus::Failed) => Seen::Failed,
                Some(TestStatus::Skipped | TestStatus::KnownFailure) => Seen::Skipped,
                None => self.why_unlisted(&test.suite),
            },
        }
    }

    fn test(&self, name: &str) -> Option<&TestResult> {
        self.report.as_ref()?.tests.get(name)
    }

    fn lacks(&self, suite: &str) -> bool {
        self.report.as_ref().is_some_and(|report| report.unloaded.contains_key(suite))
    }

    fn why_unlisted(&self, suite: &str) -> Seen {
        let stopped_short = !self.result.passed && self.fails_by_itself();
        if self.lacks(suite) || stopped_short { Seen::Unloaded } else { Seen::Missing }
    }

    /// What it printed about the failure of `subject`.
    pub(super) fn failure_output(&self, subject: Subject<'_>) -> &str {
        let of_suite = |suite: &str| self.report.as_ref()?.unloaded.get(suite);
        let own = match subject {
            Subject::Check => None,
            Subject::Suite(suite) => of_suite(suite),
            Subject::Test(name, test) => self.test(name).map(|test| &test.output).or(of_suite(&test.suite)),
        };
        own.unwrap_or(&self.result.output)
    }
}

/// Every run of one check for one attempt, by tree and in the order made.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CheckRuns {
    pub baseline: Vec<CheckRun>,
    pub whole: Vec<CheckRun>,
    pub regression: Vec<CheckRun>,
    pub witness: Vec<CheckRun>,
    pub without_exits: Vec<CheckRun>,
    pub alone: Vec<CheckRun>,
}

impl CheckRuns {
    pub fn on(&self, tree: Tree) -> &[CheckRun] {
        match tree {
            Tree::Baseline => &self.baseline,
            Tree::Whole => &self.whole,
            Tree::Regression => &self.regression,
            Tree::Witness => &self.witness,
            Tree::WithoutExits => &self.without_exits,
            Tree::Alone => &self.alone,
        }
    }

    pub fn add(&mut self, tree: Tree, run: CheckRun) {
        match tree {
            Tree::Baseline => self.baseline.push(run),
            Tree::Whole => self.whole.push(run),
            Tree::Regression => self.regression.push(run),
            Tree::Witness => self.witness.push(run),
            Tree::WithoutExits => self.without_exits.push(run),
            Tree::Alone => self.alone.push(run),
        }
    }

    /// The last run of all tests on the work as it is handed in.
    pub fn handed_in(&self) -> Option<&CheckRun> {
        self.whole.iter().rfind(|run| run.scope == Scope::All)
    }

    pub(super) fn seen(&self, tree: Tree, subject: Subject<'_>) -> Seen {
        // A test that passes alone may still fail among the others, so only a full run can clear the work. One that
        // cannot pass alone fails in a narrowed run whatever the code.
        let needs_full_run =
            tree == Tree::Whole || (tree == Tree::Witness && self.seen(Tree::Alone, subject).fails());
        let counted = self.on(tree).iter().filter(|run| !needs_full_run || run.scope == Scope::All);
        counted.map(|run| run.sees(subject)).fold(Seen::Unknown, Seen::and)
    }

    /// Whether the check gives nothing finer than its exit code, on the base and on the work.
    pub fn is_one_test(&self) -> bool {
        self.baseline.iter().chain(&self.whole).all(|run| run.report.is_none())
    }

    /// The tests of the base and of the work.
    pub(super) fn tests(&self) -> BTreeMap<&str, &TestResult> {
        let full_runs = self.baseline.iter().chain(&self.whole).filter(|run| run.scope == Scope::All);
        full_runs.flat_map(CheckRun::tests).map(|(name, test)| (name.as_str(), test)).collect()
    }

    /// The suites that did not load, on the base or on the work.
    pub(super) fn unloaded_suites(&self) -> BTreeSet<&str> {
        let full_runs = self.baseline.iter().chain(&self.whole).filter(|run| run.scope == Scope::All);
        full_runs.flat_map(CheckRun::unloaded).map(|(suite, _)| suite.as_str()).collect()
    }
}
