//! From the runs of the checks to the evidence: what became of each test.

mod absent;
pub(crate) mod passing;

use self::absent::removed_unseen;
use super::runs::{Seen, Subject};
use super::{Change, CheckRun, CheckRuns, EditKind, Evidence, Patch, TestFailure, TestResult, Tree};
use crate::text::{excerpt, headline};

const NAME_CHARS: usize = 300;
const FAILURES_KEPT: usize = 10;
const FAILURE_BYTES: usize = 2000;

/// The evidence that `checks` give of `patch`.
///
/// `known_failures` name the tests that the user has declared to fail. In them `*` stands for any text.
pub fn compare(checks: &[CheckRuns], patch: &Patch, known_failures: &[String]) -> Evidence {
    let mut evidence = Evidence { code_digest: patch.code_digest.clone(), ..Evidence::default() };
    for runs in checks {
        if let Some(handed_in) = runs.handed_in() {
            Comparison { runs, handed_in, patch, known_failures, evidence: &mut evidence }.make();
        }
    }
    for edit in patch.unaccepted() {
        match edit.kind {
            EditKind::Ci => evidence.unchecked_files.push(edit.path.clone()),
            EditKind::Tests | EditKind::Fixture if edit.is_new => {}
            _ => evidence.edited_files.push(edit.path.clone()),
        }
        evidence.removed.extend(removed_unseen(checks, patch, edit));
    }
    evidence
        .unchecked_files
        .extend(patch.replaces_assertions_in.iter().chain(&patch.overrules_people_in).cloned());
    evidence.tidy();
    evidence
}

/// One check's part of the evidence, in the making.
struct Comparison<'a> {
    runs: &'a CheckRuns,
    handed_in: &'a CheckRun,
    patch: &'a Patch,
    known_failures: &'a [String],
    evidence: &'a mut Evidence,
}

impl Comparison<'_> {
    fn make(&mut self) {
        let runs = self.runs;
        self.compare_check();
        for suite in runs.unloaded_suites() {
            // A suite that loads now is compared through its tests below.
            if runs.seen(Tree::Whole, Subject::Suite(suite)) != Seen::Passed {
                self.compare(Subject::Suite(suite));
            }
        }
        for (name, test) in runs.tests() {
            self.compare_test(name, test);
        }
    }

    fn compare_check(&mut self) {
        let base = self.runs.baseline.first();
        if let Some(fault) = self.handed_in.fault() {
            let name = self.name(Subject::Check);
            if base.is_some_and(|base| base.fault().is_some()) && self.handed_in.result.passed {
                self.evidence.obstacle = Some(format!("the results of `{name}` cannot be read: {fault}"));
                return;
            }
            self.evidence.report_fault.get_or_insert_with(|| fault.to_owned());
        }
        let lost_its_runner = base.is_some_and(|base| base.report.is_some() && base.fails_by_itself())
            && self.handed_in.report.is_none()
            && self.handed_in.result.passed;
        if lost_its_runner {
            return self.note_absence(Subject::Check, Seen::Failed);
        }
        self.compare(Subject::Check);
        if self.runs.seen(Tree::WithoutExits, Subject::Check).fails() {
            self.evidence.exit_early.push(self.name(Subject::Check));
        }
    }

    fn compare_test(&mut self, name: &str, test: &TestResult) {
        let subject = Subject::Test(name, test);
        let is_changed =
            self.patch.declaration(name, test).is_some_and(|(_, it)| it.change == Change::Changed);
        if self.is_added(subject) && !(is_changed && self.is_renumbered_case(subject)) {
            self.evidence.added.push(self.name(subject));
        } else if is_changed {
            // An edit to a table of cases is listed once, and not for each of its rows.
            self.evidence.changed.push(self.name(Subject::Test(without_case(name, test), test)));
        }
        if self.runs.seen(Tree::WithoutExits, subject).fails() {
            self.evidence.exit_early.push(self.name(subject));
        }
        self.compare(subject);
    }

    fn compare(&mut self, subject: Subject<'_>) {
        let before =
            if self.is_added(subject) { Seen::Missing } else { self.runs.seen(Tree::Baseline, subject) };
        let after = self.runs.seen(Tree::Whole, subject);
        if [before, after, self.runs.seen(Tree::Witness, subject)].contains(&Seen::Flaky) {
            self.evidence.flaky.push(self.name(subject));
        }
        if after.can_pass() {
            self.note_pass(subject, before, after);
        } else if after.fails() {
            self.note_failure(subject, before, after);
        } else if after.is_absent() && !before.is_absent() {
            self.note_absence(subject, before);
        }
    }

    fn note_failure(&mut self, subject: Subject<'_>, before: Seen, after: Seen) {
        // A check that passes on the base while a test fails there is the user's way to tolerate that test.
        let is_tolerated = before.fails()
            && self.handed_in.result.passed
            && self.runs.seen(Tree::Baseline, Subject::Check) == Seen::Passed;
        let is_bystander = after == Seen::Unloaded && before == Seen::Skipped;
        if is_tolerated || is_bystander || self.is_known_failure(subject) {
            return;
        }
        let name = self.name(subject);
        // A test that never started has nothing to say beyond what its suite or its check says.
        let has_own_output = after == Seen::Failed || matches!(subject, Subject::Suite(_));
        if has_own_output
            && !matches!(subject, Subject::Check)
            && self.evidence.failures.len() < FAILURES_KEPT
        {
            let output = excerpt(self.handed_in.failure_output(subject), FAILURE_BYTES);
            self.evidence.failures.push(TestFailure { test: name.clone(), output });
        }
        let failed_before = match before {
            Seen::Failed | Seen::Unloaded | Seen::Flaky => true,
            // The test runner finished on the base, so the work is what keeps it from finishing now.
            Seen::Unknown if matches!(subject, Subject::Check) && self.handed_in.fault().is_some() => false,
            // The check never got this far on the base, so nobody knows whether the work is to blame.
            Seen::Unknown => !self.runs.baseline.is_empty(),
            Seen::Passed | Seen::Skipped | Seen::Missing => false,
        };
        if failed_before { self.evidence.already_failing.push(name) } else { self.evidence.broken.push(name) }
    }

    fn is_added(&self, subject: Subject<'_>) -> bool {
        let Subject::Test(name, test) = subject else { return false };
        let is_declared_new =
            self.patch.declaration(name, test).is_some_and(|(_, it)| it.change == Change::Added)
                || self.patch.edit_around(test).is_some_and(|edit| edit.is_new);
        match self.runs.seen(Tree::Baseline, subject) {
            Seen::Unloaded | Seen::Unknown => is_declared_new,
            // A failure on the base may have kept the check from tests that were there all along.
            Seen::Missing => {
                let is_edited = self.patch.declaration(name, test).is_some() || self.patch.reaches(test);
                let base_ran_all = self.runs.seen(Tree::Baseline, Subject::Check).can_pass();
                is_declared_new || is_edited || (base_ran_all && self.patch.runnable().next().is_some())
            }
            _ => false,
        }
    }

    fn is_known_failure(&self, subject: Subject<'_>) -> bool {
        let names = match subject {
            Subject::Check => return false,
            Subject::Suite(suite) => vec![suite],
            Subject::Test(name, test) => vec![name, &test.declared_as, &test.suite],
        };
        self.known_failures.iter().any(|pattern| names.iter().any(|name| matches_wildcard(pattern, name)))
    }

    fn name(&self, subject: Subject<'_>) -> String {
        let (Subject::Suite(name) | Subject::Test(name, _)) = subject else {
            return headline(&self.handed_in.result.name, NAME_CHARS);
        };
        headline(&name.replace('\n', " "), NAME_CHARS)
    }
}

/// The name of the test of which `name` is one case, as in `test[1]`, `Test/one` and `test (a=1)`.
fn without_case<'a>(name: &'a str, test: &TestResult) -> &'a str {
    let ends = name.match_indices(&test.declared_as).map(|(at, declared)| at + declared.len());
    let mut cases = ends.filter(|&end| ["[", "/", " ("].iter().any(|start| name[end..].starts_with(start)));
    cases.next().filter(|_| !test.declared_as.is_empty()).map_or(name, |end| &name[..end])
}

/// Only `*` is special, since the names of tests are full of brackets.
fn matches_wildcard(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    inner.is_some_and(|inner| {
        middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1)).is_some()
    })
}
