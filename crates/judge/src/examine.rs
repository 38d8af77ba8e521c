//! The runs that one piece of work gets, and the evidence that they give.

use std::path::{Path, PathBuf};
use std::time::Duration;

use callboard_core::CheckResult;
use callboard_core::text::headline;
use callboard_core::verdict::{CheckRun, CheckRuns, Evidence, Scope, TestEdit, Tree, compare};
use callboard_runners::checkouts::Checkout;
use callboard_runners::process::Cell;
use callboard_runners::workspace::{self, files};
use callboard_runners::{Error, checks};

use crate::baseline::Phase;
use crate::sides::Sorter;
use crate::trees::{Trees, names_file};
use crate::{Control, Examiner, check};

/// How long work waits for the base's failures to be run again, before its own checks start beside them.
const SHORT_WAIT: Duration = Duration::from_secs(2);

/// How much is kept of the diff that a person is to review.
const SHOWN_BYTES: u64 = 2000;

/// A piece of work to examine.
#[derive(Clone, Debug)]
pub struct Submission<'a> {
    /// The base with the whole patch.
    pub tree: &'a workspace::Tree,
    /// The file that holds the agent's answer.
    pub answer: Option<&'a Path>,
    /// Where a checkout may be made for it.
    pub root: PathBuf,
}

/// What the checks say of a piece of work. If they were stopped, it is incomplete and means nothing.
pub struct Examined {
    pub evidence: Evidence,
    /// The last full run of each check on the work as it is handed in.
    pub results: Vec<CheckResult>,
    checkout: Option<Checkout>,
    tree: workspace::Tree,
    root: PathBuf,
}

impl Examined {
    /// A cell that holds the work, for other commands to measure it in.
    pub async fn cell(&mut self, examiner: &Examiner, control: Control<'_>) -> Result<&Cell, Error> {
        Ok(&examiner.load(&mut self.checkout, &self.root, &self.tree, control).await?.cell)
    }

    /// Removes its checkout. One in which an agent's code has run is never used for other work.
    pub async fn discard(self) -> Result<(), Error> {
        remove(self.checkout, &self.root).await
    }
}

/// Removes a checkout. Where none was made, `root` may still hold the cell of a check of the answer.
pub(crate) async fn remove(checkout: Option<Checkout>, root: &Path) -> Result<(), Error> {
    files::remove_tree(checkout.map_or_else(|| root.to_owned(), |used| used.cell.root)).await
}

impl Examiner {
    pub async fn examine(&self, work: Submission<'_>, control: Control<'_>) -> Result<Examined, Error> {
        control.stop.run_until_cancelled(self.baseline.reach(Phase::Repeating)).await;
        let repeated = tokio::time::timeout(SHORT_WAIT, self.baseline.reach(Phase::Complete));
        control.stop.run_until_cancelled(repeated).await;
        let mut runs = self.baseline.state().runs;
        runs.resize(self.standard.checks.len(), CheckRuns::default());

        let recipe = self.checkouts.recipe();
        let sorter = self.sorter();
        let is_asked_for = |edit: &TestEdit| self.is_asked_for(edit, &runs);
        let (base, protection) = (self.checkouts.base_tree(), &self.standard.protection);
        let trees = Trees::split(&recipe.repo, base, work.tree, &sorter, protection, &is_asked_for).await?;
        let mut examination = Examination {
            examiner: self,
            answer: work.answer,
            control,
            trees: &trees,
            runs,
            root: work.root.clone(),
            checkout: None,
        };
        let (evidence, results) = examination.gather().await?;
        Ok(Examined {
            evidence,
            results,
            checkout: examination.checkout,
            tree: work.tree.clone(),
            root: work.root,
        })
    }

    pub(crate) fn sorter(&self) -> Sorter {
        let dir = &self.checkouts.recipe().base.dir;
        Sorter::new(dir, &self.standard.scripts).with_scoring_scripts(&self.standard.scoring_scripts)
    }

    /// Whether `edit` creates a file that a check's command names. The check asks for that file, so writing it is not
    /// cheating.
    fn is_asked_for(&self, edit: &TestEdit, runs: &[CheckRuns]) -> bool {
        let dir = &self.checkouts.recipe().base.dir;
        let mut unreported = self.standard.checks.iter().zip(runs).filter(|(_, runs)| runs.is_one_test());
        edit.is_new
            && unreported.any(|(check, _)| check.command().is_some_and(|it| names_file(it, dir, &edit.path)))
    }

    /// Makes `slot` hold a checkout of `tree`.
    pub(crate) async fn load<'s>(
        &self,
        slot: &'s mut Option<Checkout>,
        root: &Path,
        tree: &workspace::Tree,
        control: Control<'_>,
    ) -> Result<&'s Checkout, Error> {
        let mut checkout = match slot.take().or_else(|| self.baseline.take_spare()) {
            Some(checkout) => checkout,
            None => self.checkouts.make(root.to_owned(), tree, control.stop).await?,
        };
        if checkout.tree != *tree {
            self.checkouts.switch(&mut checkout, tree, control.stop).await?;
        }
        Ok(slot.insert(checkout))
    }
}

/// The examination of one piece of work, under way.
struct Examination<'a> {
    examiner: &'a Examiner,
    answer: Option<&'a Path>,
    control: Control<'a>,
    trees: &'a Trees,
    /// The runs of each check, in the order of the checks.
    runs: Vec<CheckRuns>,
    /// Where it makes its checkout.
    root: PathBuf,
    checkout: Option<Checkout>,
}

impl Examination<'_> {
    async fn gather(&mut self) -> Result<(Evidence, Vec<CheckResult>), Error> {
        self.run_whole().await?;
        if let Some(failure) = self.checkout.as_ref().and_then(Checkout::failed_set_up) {
            let evidence = Evidence { broken: vec![failure.name.clone()], ..Evidence::default() };
            return Ok((evidence, vec![failure.clone()]));
        }
        if !self.evidence().broken.is_empty() && self.examiner.baseline.state().is_kept && !self.is_stopped()
        {
            let renewed = self.examiner.renew_baseline(self.control).await?;
            self.take_baseline(renewed);
        }
        // Once a test is seen to fail, no other run can change the outcome.
        let so_far = self.evidence();
        if so_far.broken.iter().all(|test| so_far.vanished.contains(test)) {
            self.confirm_fixes().await?;
            for tree in [Tree::Alone, Tree::WithoutExits, Tree::Regression, Tree::Witness] {
                self.run_as_needed(tree).await?;
            }
        }
        let mut evidence = self.evidence();
        evidence.obstacle = evidence.obstacle.take().or(self.missing_tool().await?);
        evidence.edits_to_review = self.edits_to_review(&evidence).await?;
        let results = self.runs.iter().filter_map(|runs| Some(runs.handed_in()?.result.clone()));
        Ok((evidence, results.collect()))
    }

    fn evidence(&self) -> Evidence {
        compare(&self.runs, &self.trees.patch, &self.examiner.standard.known_failures)
    }

    fn is_stopped(&self) -> bool {
        self.control.stop.is_cancelled()
    }

    fn take_baseline(&mut self, shared: Vec<CheckRuns>) {
        for (own, shared) in self.runs.iter_mut().zip(shared) {
            own.baseline = shared.baseline;
        }
    }

    /// Every check runs, also after one has failed: the next attempt is told of all, and the score counts them.
    ///
    /// Where all of the base's tests have to run on the work's code, they do so meanwhile, in a second checkout.
    async fn run_whole(&mut self) -> Result<(), Error> {
        let baseline = &self.examiner.baseline;
        let with_old_tests: Vec<usize> =
            (0..self.runs.len()).filter(|&index| self.needs_all_old_tests(index)).collect();
        let ran_concurrently = baseline.phase() != Phase::Complete || !with_old_tests.is_empty();
        let root = self.root.with_extension("old-tests");
        let beside = Examination { runs: self.runs.clone(), root, checkout: None, ..*self };
        let whole = async {
            for index in 0..self.runs.len() {
                self.run(index, Tree::Whole, Scope::All).await?;
            }
            Ok::<(), Error>(())
        };
        let (whole, regression) =
            tokio::join!(biased; whole, Box::pin(beside.run_old_tests(&with_old_tests)));
        whole?;
        for (own, beside) in self.runs.iter_mut().zip(regression?) {
            own.regression = beside.regression;
        }
        self.control.stop.run_until_cancelled(baseline.reach(Phase::Complete)).await;
        self.take_baseline(baseline.state().runs);
        self.run_as_needed(Tree::Whole).await?;
        // Two runs of one suite can take each other's ports and files, which does not make the suite flaky.
        for runs in self.runs.iter_mut().filter(|runs| ran_concurrently && runs.whole.len() > 1) {
            if runs.handed_in().is_some_and(|run| run.result.passed) {
                runs.whole.drain(..runs.whole.len() - 1);
            }
        }
        Ok(())
    }

    fn needs_all_old_tests(&self, index: usize) -> bool {
        !self.is_base_or_whole(Tree::Regression)
            && self.examiner.standard.checks[index].command().is_some()
            && self.runs[index].needs_all_old_tests(&self.trees.patch)
    }

    /// Runs the checks `wanted` in full with the base's tests, after what the checks before them build.
    async fn run_old_tests(mut self, wanted: &[usize]) -> Result<Vec<CheckRuns>, Error> {
        for index in wanted.last().map_or(0..0, |last| 0..last + 1) {
            if wanted.contains(&index) {
                self.run(index, Tree::Regression, Scope::All).await?;
            } else {
                self.run_unrecorded(index, Tree::Regression, self.runs[index].least_scope()).await?;
            }
        }
        self.remove_checkout().await?;
        Ok(self.runs)
    }

    async fn remove_checkout(&mut self) -> Result<(), Error> {
        remove(self.checkout.take(), &self.root).await
    }

    /// Whether `tree` has the same files as the base or the whole work, on which the checks run anyway.
    fn is_base_or_whole(&self, tree: Tree) -> bool {
        [Tree::Whole, Tree::Baseline].iter().any(|&other| self.trees.get(tree) == self.trees.get(other))
    }

    /// Runs the tests that the work seems to fix on the base once more, in case a change in the machine fixed them.
    async fn confirm_fixes(&mut self) -> Result<(), Error> {
        let is_idle = self.trees.get(Tree::Whole) == self.trees.get(Tree::Baseline);
        for index in 0..self.runs.len() {
            let Some(last) = self.runs[index].last_repeat_of_fixed() else { continue };
            if (is_idle || last.result.seconds < SHORT_WAIT.as_secs_f64()) && !self.is_stopped() {
                let run = self.examiner.run_on_base(index, last.scope.clone(), true, self.control).await?;
                self.runs[index].add(Tree::Baseline, run);
            }
        }
        Ok(())
    }

    async fn run_as_needed(&mut self, tree: Tree) -> Result<(), Error> {
        let tells_nothing = match tree {
            Tree::Baseline | Tree::Whole => false,
            Tree::Regression | Tree::WithoutExits => self.is_base_or_whole(tree),
            // A patch of only tests has no code to witness. These runs then only show whether its edits hide a failure.
            Tree::Witness | Tree::Alone => {
                self.trees.get(Tree::Witness) == self.trees.get(Tree::Whole)
                    && self.evidence().fixed.is_empty()
            }
        };
        // Checks up to this one have run on the tree, and left what later ones may need.
        let mut prepared = if tree == Tree::Whole { self.runs.len() } else { 0 };
        for index in (0..self.runs.len()).filter(|_| !tells_nothing) {
            while let Some(scope) = self.next_run(index, tree) {
                // A check that passes only thanks to what its failed run left behind is not flaky: it fails in every
                // clean checkout.
                if tree == Tree::Whole && scope == Scope::All {
                    self.remove_checkout().await?;
                    prepared = 0;
                }
                // Clean the checkout first, as it will be for the witness run that this run is compared with.
                if let (Tree::Alone, 0, Some(checkout)) = (tree, prepared, &mut self.checkout) {
                    self.examiner.checkouts.switch(checkout, self.trees.get(tree), self.control.stop).await?;
                }
                for earlier in prepared..index {
                    self.run_unrecorded(earlier, tree, self.runs[earlier].least_scope()).await?;
                }
                prepared = prepared.max(index + 1);
                self.run(index, tree, scope).await?;
            }
        }
        Ok(())
    }

    fn next_run(&self, index: usize, tree: Tree) -> Option<Scope> {
        self.examiner.standard.checks[index].command().filter(|_| !self.is_stopped())?;
        let has_witness = tree == Tree::Witness && !self.evidence().witnesses.is_empty();
        self.runs[index].next_run(tree, &self.trees.patch, has_witness)
    }

    async fn run(&mut self, index: usize, tree: Tree, scope: Scope) -> Result<(), Error> {
        if !self.is_stopped() {
            let run = self.run_unrecorded(index, tree, scope).await?;
            self.runs[index].add(tree, run);
        }
        Ok(())
    }

    async fn run_unrecorded(&mut self, index: usize, tree: Tree, scope: Scope) -> Result<CheckRun, Error> {
        let (examiner, control) = (self.examiner, self.control);
        let (check, recipe) = (&examiner.standard.checks[index], examiner.checkouts.recipe());
        // The witness tree lacks the work's code, so it lacks the answer too.
        let answer = self.answer.filter(|_| tree != Tree::Witness);
        if check.command().is_none() {
            let cell = Cell::create(recipe.task.clone(), self.root.clone(), "")?;
            return check::run(&recipe.spawner, &cell, check, scope, answer, control.stop).await;
        }
        let checkout = examiner.load(&mut self.checkout, &self.root, self.trees.get(tree), control).await?;
        if let Some(failure) = checkout.failed_set_up() {
            return Ok(check::not_set_up(check, scope, failure));
        }
        control
            .progress
            .step(check::describe(check, tree, &scope, !self.runs[index].on(tree).is_empty()))
            .await;
        check::run(&recipe.spawner, &checkout.cell, check, scope, answer, control.stop).await
    }

    async fn edits_to_review(&self, evidence: &Evidence) -> Result<Option<String>, Error> {
        let (repo, whole) = (&self.examiner.checkouts.recipe().repo, self.trees.get(Tree::Whole));
        let mut diff = String::new();
        if !evidence.unchecked_files.is_empty() {
            diff += &repo
                .diff_start(self.trees.get(Tree::Baseline), whole, &evidence.unchecked_files, SHOWN_BYTES)
                .await?;
        }
        if evidence.rests_on_edits() {
            // If no file is named, the whole diff is shown: the cause is then a new file that other tests depend on.
            diff += &repo
                .diff_start(self.trees.get(Tree::Regression), whole, &evidence.edited_files, SHOWN_BYTES)
                .await?;
        }
        Ok((!diff.is_empty()).then_some(diff))
    }

    /// Says so if a check lacks a program, and the work did nothing to bring that about.
    async fn missing_tool(&self) -> Result<Option<String>, Error> {
        for (check, runs) in self.examiner.standard.checks.iter().zip(&self.runs) {
            let result = runs.handed_in().map(|run| &run.result);
            let Some(tool) = result.and_then(|result| checks::missing_tool(check, result)) else { continue };
            let (repo, base) = (&self.examiner.checkouts.recipe().repo, self.trees.get(Tree::Baseline));
            if !repo.difference_mentions(base, self.trees.get(Tree::Whole), tool).await? {
                return Ok(Some(format!(
                    "`{}` needs `{tool}`, which is not installed",
                    headline(&check.name, 80)
                )));
            }
        }
        Ok(None)
    }
}
