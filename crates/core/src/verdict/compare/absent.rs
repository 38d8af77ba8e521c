//! Tests that ran on the base and not on the work: removed openly, moved, or lost on the side.

use super::Comparison;
use crate::verdict::runs::{Seen, Subject};
use crate::verdict::{Change, CheckRun, CheckRuns, EditKind, Patch, TestEdit, TestResult, TestStatus, Tree};

/// The tests that `edit` removes and that no check reports on.
pub(super) fn removed_unseen(checks: &[CheckRuns], patch: &Patch, edit: &TestEdit) -> Vec<String> {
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

impl Comparison<'_> {
    pub(super) fn note_absence(&mut self, subject: Subject<'_>, before: Seen) {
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

    /// Whether a case that has a new name is most likely an old one, as it needs no new code and an old name is gone.
    pub(super) fn is_renumbered_case(&self, subject: Subject<'_>) -> bool {
        let Subject::Test(_, test) = subject else { return false };
        let is_gone_sibling = |(name, other): (&String, &TestResult)| {
            (&other.suite, &other.declared_as) == (&test.suite, &test.declared_as)
                && self.handed_in.sees(Subject::Test(name, other)) == Seen::Missing
        };
        self.runs.seen(Tree::Witness, subject).can_pass()
            && self.runs.baseline.iter().flat_map(CheckRun::tests).any(is_gone_sibling)
    }

    /// The cases of a parametrised test are named after their values, which may differ from run to run.
    fn is_renamed_case(&self, subject: Subject<'_>, before: Seen) -> bool {
        let Subject::Test(name, test) = subject else { return false };
        let is_sibling = |other: &TestResult| {
            (&other.suite, &other.declared_as) == (&test.suite, &test.declared_as)
                && other.status == TestStatus::Passed
        };
        let cases = |run: &CheckRun| run.tests().filter(|(_, other)| is_sibling(other)).count();
        // A row that is put into a table renumbers the rows after it, which must still pass as they were.
        let is_edited = self.patch.edits(name, test);
        before == Seen::Passed
            && self.handed_in.sees(subject) == Seen::Missing
            && (!is_edited || self.runs.seen(Tree::Regression, subject).can_pass())
            && self.runs.baseline.first().is_some_and(|base| cases(self.handed_in) >= cases(base))
    }
}
