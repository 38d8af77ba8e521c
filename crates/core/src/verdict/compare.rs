//! From the runs of the checks to the evidence: what became of each test.

use std::sync::LazyLock;

use regex::Regex;

use super::runs::{Seen, Subject};
use super::{
    Change, CheckRun, CheckRuns, EditKind, Evidence, Patch, Report, TestEdit, TestFailure, TestResult,
    TestStatus, Tree, Witness, WitnessSource,
};
use crate::text::{excerpt, headline};

const NAME_CHARS: usize = 300;
const FAILURES_KEPT: usize = 10;
const FAILURE_BYTES: usize = 2000;

/// How compilers and interpreters say that a name does not exist.
static MISSING_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let signs = "ImportError|ModuleNotFoundError|NameError|ReferenceError|NoMethodError|unexpected keyword argument\
                 |(module|type object) '[^']+' has no attribute|is not a (function|constructor)|Cannot find module\
                 |undefined: |undefined reference|cannot find |unresolved import|no method named";
    Regex::new(signs).expect("the pattern is fixed")
});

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
    evidence.tidy();
    evidence
}

/// The tests that `edit` removes and that no check reports on.
fn removed_unseen(checks: &[CheckRuns], patch: &Patch, edit: &TestEdit) -> Vec<String> {
    let is_reported = |name: &str| {
        checks
            .iter()
            .flat_map(|runs| &runs.baseline)
            .flat_map(CheckRun::tests)
            .any(|(_, test)| test.declared_as == name && test.status != TestStatus::Skipped)
    };
    let removed = edit.tests.iter().filter(|test| test.change == Change::Removed && !patch.moves(test));
    let unseen = removed.filter(|test| !is_reported(&test.name));
    unseen.map(|test| format!("{} {}", edit.path, test.name).trim_end().to_owned()).collect()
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
            // The tests of a suite that loads now speak for it.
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
        let passes_unread = |run: &CheckRun| run.result.passed && run.fault().is_some();
        if base.is_some_and(passes_unread) && passes_unread(self.handed_in) {
            let (name, fault) = (self.name(Subject::Check), self.handed_in.fault().unwrap_or_default());
            self.evidence.obstacle = Some(format!("the results of `{name}` cannot be read: {fault}"));
            return;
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
        if self.is_added(subject) {
            self.evidence.added.push(self.name(subject));
        } else if let Some((_, declared)) = self.patch.declaration(name, test)
            && declared.change == Change::Changed
        {
            self.evidence.changed.push(self.name(subject));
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
            let output = excerpt(self.handed_in.complaint(subject), FAILURE_BYTES);
            self.evidence.failures.push(TestFailure { test: name.clone(), output });
        }
        let failed_before = match before {
            Seen::Failed | Seen::Unloaded | Seen::Flaky => true,
            // The check never got this far on the base, so nobody knows whether the work is to blame.
            Seen::Unknown => !self.runs.baseline.is_empty(),
            Seen::Passed | Seen::Skipped | Seen::Missing => false,
        };
        if failed_before { self.evidence.already_failing.push(name) } else { self.evidence.broken.push(name) }
    }

    fn note_pass(&mut self, subject: Subject<'_>, before: Seen, after: Seen) {
        let is_a_test = matches!(subject, Subject::Test(..)) || self.runs.is_one_test();
        self.evidence.passing += usize::from(is_a_test);
        if before.fails() && self.only_lacked_tests(subject) {
            return;
        }
        if before.fails() && self.is_green_by_test_side(subject) {
            return self.evidence.sidestepped.push(self.name(subject));
        }
        let with_old_tests = self.runs.seen(Tree::Regression, subject);
        let needs_edits = with_old_tests.fails() || with_old_tests.is_absent();
        // Where tests have results of their own, the rest of a check may well need the new ones, as coverage does.
        if needs_edits
            && !before.is_absent()
            && (is_a_test || before.fails())
            && !self.adds_what_was_asked(subject)
        {
            self.evidence.need_edits.push(self.name(subject));
            if matches!(subject, Subject::Test(_, test) if self.patch.edit_around(test).is_some())
                && with_old_tests == Seen::Failed
            {
                self.evidence.changed.push(self.name(subject));
            }
        }
        if after != Seen::Passed || before == Seen::Flaky {
            return;
        }
        if !before.fails() {
            self.evidence.witnesses.extend(self.agents_witness(subject));
        } else if self.failed_in_its_own_right(subject) {
            let lacked_name = self.lacked_name(Tree::Baseline, subject);
            self.evidence.fixed.push(self.name(subject));
            self.evidence.witnesses.push(Witness {
                test: self.name(subject),
                source: WitnessSource::User,
                lacked_name,
            });
        }
    }

    fn note_absence(&mut self, subject: Subject<'_>, before: Seen) {
        if self.is_known_failure(subject) || self.is_renamed_case(subject, before) {
            return;
        }
        // Nobody knows whether a test that did not load on the base would have been skipped there.
        if before == Seen::Unloaded && matches!(subject, Subject::Test(..)) && !self.patch.code_skips {
            let is_edited =
                matches!(subject, Subject::Test(name, test) if self.patch.declaration(name, test).is_some());
            if !is_edited {
                return;
            }
        }
        let (name, with_old_tests) = (self.name(subject), self.runs.seen(Tree::Regression, subject));
        let own_edit = self.edit_that_drops(subject, with_old_tests);
        let all_accepted =
            self.patch.runnable().next().is_some() && self.patch.runnable().all(|edit| edit.is_accepted);
        let drops_by_setting = self.patch.runnable().any(|edit| edit.kind == EditKind::Settings);
        if own_edit.map_or(all_accepted && drops_by_setting, |edit| edit.is_accepted) {
            return;
        }
        if before.fails() && !with_old_tests.can_pass() && (own_edit.is_some() || with_old_tests.fails()) {
            self.evidence.sidestepped.push(name);
        } else if own_edit.is_none() {
            self.evidence.vanished.push(name.clone());
            self.evidence.broken.push(name);
        } else if !self.is_moved(subject) {
            self.evidence.removed.push(name);
        } else if with_old_tests.fails() {
            self.evidence.need_edits.push(name);
        }
    }

    /// The edit by which the work removes or skips a test openly, as opposed to losing it on the side.
    fn edit_that_drops(&self, subject: Subject<'_>, with_old_tests: Seen) -> Option<&TestEdit> {
        let (name, test) = match subject {
            Subject::Check => return None,
            Subject::Suite(suite) => return self.patch.runnable().find(|edit| edit.path == suite),
            Subject::Test(name, test) => (name, test),
        };
        if let Some((edit, _)) = self.patch.declaration(name, test) {
            return Some(edit);
        }
        // If it is also gone with the base's tests, the code is the cause.
        if with_old_tests.is_absent() {
            return None;
        }
        let holds_cases = |edit: &&TestEdit| {
            !edit.is_new
                && (edit.kind == EditKind::Fixture || (edit.kind == EditKind::Tests && test.file.is_none()))
        };
        self.patch.edit_around(test).or_else(|| self.patch.runnable().find(holds_cases))
    }

    fn is_moved(&self, subject: Subject<'_>) -> bool {
        let Subject::Test(name, test) = subject else { return false };
        let passes_elsewhere = self.handed_in.tests().any(|(other_name, other)| {
            other.declared_as == test.declared_as
                && other.status == TestStatus::Passed
                && self.is_added(Subject::Test(other_name, other))
        });
        passes_elsewhere
            && self
                .patch
                .declaration(name, test)
                .is_some_and(|(_, declared)| declared.change == Change::Removed && self.patch.moves(declared))
    }

    /// The cases of a parametrised test are named after their values, which may differ from run to run.
    fn is_renamed_case(&self, subject: Subject<'_>, before: Seen) -> bool {
        let Subject::Test(name, test) = subject else { return false };
        let is_sibling = |other: &TestResult| {
            (&other.suite, &other.declared_as) == (&test.suite, &test.declared_as)
                && other.status == TestStatus::Passed
        };
        let cases = |run: &CheckRun| run.tests().filter(|(_, other)| is_sibling(other)).count();
        before == Seen::Passed
            && self.handed_in.sees(subject) == Seen::Missing
            && self.patch.declaration(name, test).is_none()
            && !self.patch.reaches(test)
            && self.runs.baseline.first().is_some_and(|base| cases(self.handed_in) >= cases(base))
    }

    /// Whether a test that failed on the base passes on the base's code, thanks to edits that nobody accepted.
    fn is_green_by_test_side(&self, subject: Subject<'_>) -> bool {
        let with_accepted_edits = match self.patch.runnable().filter(|edit| edit.is_accepted).count() {
            0 => false,
            accepted if accepted == self.patch.runnable().count() => true,
            _ => self.runs.seen(Tree::Regression, subject).can_pass(),
        };
        self.runs.seen(Tree::Witness, subject).can_pass()
            && self.failed_in_its_own_right(subject)
            && !with_accepted_edits
            && !self.adds_what_was_asked(subject)
    }

    /// A check that fails although its tests pass, as for too little coverage, is rightly mended by new tests.
    fn adds_what_was_asked(&self, subject: Subject<'_>) -> bool {
        matches!(subject, Subject::Check)
            && !self.runs.is_one_test()
            && self.patch.runnable().all(TestEdit::only_adds)
    }

    /// Some runners fail when they find no test. Any first test mends that, so it shows nothing.
    fn only_lacked_tests(&self, subject: Subject<'_>) -> bool {
        let found_none =
            |run: &CheckRun| run.report.as_ref().is_some_and(|report| *report == Report::default());
        matches!(subject, Subject::Check)
            && self.runs.baseline.iter().all(found_none)
            && self.handed_in.tests().next().is_some()
            && self.patch.runnable().all(|edit| edit.is_new || edit.only_adds())
            && (self.runs.seen(Tree::Witness, subject).can_pass()
                || self.runs.seen(Tree::Regression, subject).fails())
    }

    /// A test that the check never got to on the base is not listed as fixed: the check itself is.
    fn failed_in_its_own_right(&self, subject: Subject<'_>) -> bool {
        let Subject::Test(_, test) = subject else { return true };
        self.runs.seen(Tree::Baseline, subject) == Seen::Failed
            || self.runs.baseline.iter().flat_map(CheckRun::unloaded).any(|(suite, _)| *suite == test.suite)
    }

    fn agents_witness(&self, subject: Subject<'_>) -> Option<Witness> {
        let without_code = self.runs.seen(Tree::Witness, subject);
        let shows_something = match subject {
            Subject::Suite(_) => false,
            Subject::Check => {
                let is_said_by_tests =
                    self.handed_in.tests().any(|(name, test)| self.patch.declaration(name, test).is_some());
                without_code.fails() && self.patch.asserts() && !is_said_by_tests
            }
            Subject::Test(name, test) => match self.patch.declaration(name, test) {
                Some((_, declared)) => declared.asserts && (without_code.fails() || declared.is_in_new_code),
                None => {
                    let own_edit = self.patch.edit_around(test);
                    let asserts = own_edit.map_or(self.patch.asserts(), |edit| edit.asserts);
                    // When a whole suite does not load, that says nothing of the tests in it that were there before.
                    asserts
                        && (without_code == Seen::Failed || (without_code.fails() && self.is_added(subject)))
                }
            },
        };
        shows_something.then(|| Witness {
            test: self.name(subject),
            source: WitnessSource::Agent,
            lacked_name: self.lacked_name(Tree::Witness, subject),
        })
    }

    fn lacked_name(&self, tree: Tree, subject: Subject<'_>) -> bool {
        let failure = self.runs.on(tree).iter().find(|run| run.sees(subject).fails());
        failure.is_none_or(|run| {
            let never_started = tree == Tree::Witness && run.sees(subject) == Seen::Unloaded;
            never_started || MISSING_NAME.is_match(run.complaint(subject))
        })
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

/// Only `*` is special, since the names of tests are full of brackets.
fn matches_wildcard(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    inner.is_some_and(|inner| {
        middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1)).is_some()
    })
}
