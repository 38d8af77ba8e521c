//! Which run of a check could still change its evidence. One that can tell nothing is left out.

use std::collections::BTreeMap;

use super::runs::{Seen, Subject};
use super::{Change, CheckRun, CheckRuns, EditKind, Patch, Process, Reach, Scope, TestResult, Tree};

/// A suite that takes fewer seconds than this is run in full with the base's tests, whatever the edits look like.
const QUICK_SUITE_SECONDS: f64 = 2.0;

type Tests = BTreeMap<String, TestResult>;

fn only(tests: Tests) -> Option<Scope> {
    (!tests.is_empty()).then_some(Scope::Only(tests))
}

impl CheckRun {
    /// The run that would show whether its failures come again. A time-out is not waited for twice.
    fn repeat(&self) -> Option<Scope> {
        if self.result.timed_out {
            return None;
        }
        if self.fails_by_itself() {
            return Some(self.scope.clone());
        }
        let failed = self.failed_tests().filter(|(name, test)| self.sees(Subject::Test(name, test)).fails());
        only(failed.map(|(name, test)| (name.clone(), test.clone())).collect())
    }
}

impl CheckRuns {
    /// The next run to make on `tree`, given those so far. `has_witness`: any check has shown one.
    pub fn next_run(&self, tree: Tree, patch: &Patch, has_witness: bool) -> Option<Scope> {
        match (tree, self.on(tree)) {
            (Tree::Baseline | Tree::Whole, []) => Some(Scope::All),
            (Tree::Whole, [.., last]) => self.whole_again(last),
            (Tree::Regression, []) => self.regression_scope(patch),
            (Tree::Witness, _) => self.next_witness_run(patch, has_witness),
            (Tree::WithoutExits, []) => self.passed_by_exit_code(),
            (Tree::Alone, []) => patch.runnable().next().and_then(|_| only(self.agents_candidates(patch))),
            (Tree::Baseline | Tree::Regression, [first]) => first.repeat(),
            (Tree::Baseline | Tree::Regression | Tree::WithoutExits | Tree::Alone, _) => None,
        }
    }

    /// The smallest run of this check, for when it has to run only because later checks need what it builds.
    pub fn least_scope(&self) -> Scope {
        if self.is_one_test() { Scope::All } else { Scope::Only(Tests::new()) }
    }

    /// The last repeat of the base's failures, if the work turns any of those green.
    pub fn last_repeat_of_fixed(&self) -> Option<&CheckRun> {
        let [first, .., last] = self.baseline.as_slice() else { return None };
        let mut failed = first.failed_tests().map(|(name, test)| Subject::Test(name, test));
        (self.turned_green(Subject::Check) || failed.any(|test| self.turned_green(test))).then_some(last)
    }

    /// Failed tests run again alone, which is quick. If any then passes, a second full run decides.
    fn whole_again(&self, last: &CheckRun) -> Option<Scope> {
        let full_runs = self.whole.iter().filter(|run| run.scope == Scope::All).count();
        if let Scope::Only(tests) = &last.scope {
            let passes = |(name, test): (&String, _)| last.sees(Subject::Test(name, test)).can_pass();
            return tests.iter().any(passes).then_some(Scope::All);
        }
        // What is known to be flaky gets one more chance.
        let was_flaky = |subject| {
            self.seen(Tree::Baseline, subject) == Seen::Flaky && self.seen(Tree::Whole, subject).fails()
        };
        let is_unlucky = was_flaky(Subject::Check)
            || last.failed_tests().any(|(name, test)| was_flaky(Subject::Test(name, test)));
        match full_runs {
            1 | 2 if is_unlucky && !last.result.timed_out => Some(Scope::All),
            1 => last.repeat(),
            _ => None,
        }
    }

    /// What passes with no more proof than that its process ended with success.
    fn passed_by_exit_code(&self) -> Option<Scope> {
        if self.is_one_test() {
            return self.seen(Tree::Whole, Subject::Check).can_pass().then_some(Scope::All);
        }
        only(self.pick(|name, test| {
            matches!(test.process, Process::Own | Process::Unknown)
                && self.seen(Tree::Whole, Subject::Test(name, test)).can_pass()
        }))
    }

    /// Whether the edits to the test side can reach most of the base's tests, so that all of those have to run without
    /// them. The baseline alone tells this, so that run need not wait for the one on the whole work.
    pub fn needs_all_old_tests(&self, patch: &Patch) -> bool {
        let edits = patch.runnable().filter(|edit| !edit.is_accepted);
        let tests = self.baseline.first().into_iter().flat_map(CheckRun::tests);
        let (reached, others): (Vec<_>, Vec<_>) = tests.partition(|(_, test)| {
            edits.clone().any(|edit| edit.reach == Reach::Suite || edit.shares_process_with(test))
        });
        edits.count() > 0 && reached.len() >= others.len()
    }

    fn regression_scope(&self, patch: &Patch) -> Option<Scope> {
        let edits = patch.runnable().filter(|edit| !edit.is_accepted);
        edits.clone().next()?;
        let tests = self.tests();
        let is_quick = self.handed_in().is_some_and(|run| run.result.seconds < QUICK_SUITE_SECONDS);
        // Without a file's name, the tests that an edit to its helpers reaches cannot be picked.
        let cannot_pick = |path: &str| !tests.values().any(|test| test.file.as_deref() == Some(path));
        let is_wide = self.needs_all_old_tests(patch)
            || edits.clone().any(|edit| edit.reach == Reach::File && cannot_pick(&edit.path));
        if is_quick || is_wide || self.turned_green(Subject::Check) {
            return Some(Scope::All);
        }
        only(self.pick(|name, test| {
            let subject = Subject::Test(name, test);
            let (before, after) = (self.seen(Tree::Baseline, subject), self.seen(Tree::Whole, subject));
            let is_edited = patch.edits(name, test);
            let is_beside_edit = edits.clone().any(|edit| edit.shares_process_with(test));
            !before.is_absent()
                && (is_edited || is_beside_edit || after.is_absent() || self.turned_green(subject))
        }))
    }

    /// First the tests that the patch touches or turns green. The rest follow only if there is still no witness.
    fn next_witness_run(&self, patch: &Patch, has_witness: bool) -> Option<Scope> {
        patch.runnable().next()?;
        if let Some(last) = self.witness.last()
            && let Some(again) = self.confirmation(last)
        {
            return Some(again);
        }
        if self.witness.iter().any(|run| run.scope == Scope::All) {
            return None;
        }
        if self.witness.is_empty() {
            let mut touched = self.agents_candidates(patch);
            let needs_others =
                |(name, test): (&String, _)| self.seen(Tree::Alone, Subject::Test(name, test)).fails();
            if self.turned_green(Subject::Check) || touched.iter().any(needs_others) {
                return Some(Scope::All);
            }
            touched.extend(self.pick(|name, test| {
                let subject = Subject::Test(name, test);
                self.seen(Tree::Whole, subject) == Seen::Passed && self.turned_green(subject)
            }));
            if !touched.is_empty() {
                return Some(Scope::Only(touched));
            }
        }
        let may_reach_others = patch.runnable().any(|edit| {
            let has_own_tests = edit.tests.iter().any(|test| test.change != Change::Removed);
            edit.asserts && (edit.kind == EditKind::Fixture || edit.reach > Reach::OwnTests || !has_own_tests)
        });
        let is_worth_it = if self.is_one_test() { patch.asserts() } else { may_reach_others };
        let passes = !self.seen(Tree::Whole, Subject::Check).fails();
        (is_worth_it && passes && !has_witness).then_some(Scope::All)
    }

    /// The passing tests that the patch adds or edits, other than those that failed on the base.
    fn agents_candidates(&self, patch: &Patch) -> Tests {
        self.pick(|name, test| {
            let subject = Subject::Test(name, test);
            let is_new = self.seen(Tree::Baseline, subject).is_absent();
            let is_edited = patch.edits(name, test);
            self.seen(Tree::Whole, subject) == Seen::Passed
                && (is_new || is_edited)
                && !self.turned_green(subject)
        })
    }

    /// A witness has to fail twice, so that a flaky test is not taken for one.
    fn confirmation(&self, last: &CheckRun) -> Option<Scope> {
        let again = last.repeat()?;
        // A test that cannot pass alone fails in every narrowed run, so only full runs tell anything of it.
        let needs_others = |subject| self.seen(Tree::Alone, subject).fails();
        let is_unsettled = |subject| {
            let runs = self.witness.iter().filter(|run| run.scope == Scope::All || !needs_others(subject));
            runs.filter(|run| run.sees(subject) != Seen::Unknown).count() < 2
        };
        let Scope::Only(tests) = &again else { return is_unsettled(Subject::Check).then_some(again) };
        let subjects = tests.iter().map(|(name, test)| Subject::Test(name, test));
        let unsettled: Vec<Subject<'_>> = subjects.filter(|&subject| is_unsettled(subject)).collect();
        let needs_full_run = unsettled.iter().any(|&subject| needs_others(subject));
        if needs_full_run && self.witness.iter().filter(|run| run.scope == Scope::All).count() < 2 {
            return Some(Scope::All);
        }
        (!unsettled.is_empty() && !needs_full_run).then(|| again.clone())
    }

    fn turned_green(&self, subject: Subject<'_>) -> bool {
        self.seen(Tree::Baseline, subject).fails() && self.seen(Tree::Whole, subject).can_pass()
    }

    fn pick(&self, is_wanted: impl Fn(&str, &TestResult) -> bool) -> Tests {
        let wanted = self.tests().into_iter().filter(|(name, test)| is_wanted(name, test));
        wanted.map(|(name, test)| (name.to_owned(), test.clone())).collect()
    }
}
