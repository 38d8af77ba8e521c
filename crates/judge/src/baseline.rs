//! The checks on the base, which run while the first agents work.

use std::sync::{Mutex, PoisonError};

use callboard_core::text::excerpt;
use callboard_core::verdict::{CheckRun, CheckRuns, Patch, Scope, Tree};
use callboard_core::{CheckResult, Problem};
use callboard_runners::checkouts::Checkout;
use callboard_runners::{Error, checks};
use tokio::sync::watch;

use crate::kept_baselines::KeptBaseline;
use crate::{Control, Examiner, check, diagnosis};

/// How far the baseline has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Running,
    /// A check has failed, and may have lacked something that the user's folder has.
    Diagnosing,
    /// Each check has run once. What failed is running again, to tell what is flaky.
    Repeating,
    Complete,
}

#[derive(Clone, Debug)]
pub(crate) struct State {
    pub phase: Phase,
    /// The runs of each check, in the order of the checks.
    pub runs: Vec<CheckRuns>,
    /// The first runs were kept from an earlier task.
    pub is_kept: bool,
}

pub(crate) struct Baseline {
    state: watch::Sender<State>,
    kept: KeptBaseline,
    /// A checkout that is made ahead, for the first work that comes in.
    spare: Mutex<Option<Checkout>>,
}

impl Baseline {
    pub fn new(kept: KeptBaseline) -> Self {
        let state = State { phase: Phase::Running, runs: Vec::new(), is_kept: false };
        Self { state: watch::Sender::new(state), kept, spare: Mutex::default() }
    }

    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    pub fn phase(&self) -> Phase {
        self.state.borrow().phase
    }

    pub async fn reach(&self, phase: Phase) {
        // `self` owns the sender, so the channel cannot close.
        let _ = self.state.subscribe().wait_for(|state| state.phase >= phase).await;
    }

    pub fn take_spare(&self) -> Option<Checkout> {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl Examiner {
    /// Runs the checks on the base. Work that is examined meanwhile waits for this.
    ///
    /// With `must_start`, a check that cannot start is an error. Otherwise it fails, and the work may mend it.
    pub async fn check_base(&self, must_start: bool, control: Control<'_>) -> Result<(), Error> {
        let checked = self.check_base_twice(must_start, control).await;
        if checked.is_ok() {
            self.baseline.state.send_modify(|state| state.phase = Phase::Complete);
        }
        checked
    }

    /// Returns once each check has run on the base.
    pub async fn base_checked(&self) {
        self.baseline.reach(Phase::Repeating).await;
    }

    /// Returns once it is not in doubt whether the checkouts are fit for the checks.
    pub async fn base_diagnosed(&self) {
        // `self` owns the sender, so the channel cannot close.
        let _ = self.baseline.state.subscribe().wait_for(|state| state.phase != Phase::Diagnosing).await;
    }

    /// Has the next look at the base run its checks, whatever an earlier task has found.
    pub fn forget_kept_baseline(&self) {
        self.baseline.kept.forget();
    }

    /// The first run of each check on the base, once all have run.
    pub fn base_results(&self) -> Vec<CheckResult> {
        self.baseline
            .state()
            .runs
            .iter()
            .filter_map(|runs| Some(runs.baseline.first()?.result.clone()))
            .collect()
    }

    /// Whether every check passes on the base, with an empty answer.
    pub async fn is_base_green(&self) -> bool {
        self.baseline.reach(Phase::Complete).await;
        let state = self.baseline.state.borrow();
        state.runs.iter().all(|runs| runs.baseline.first().is_some_and(|run| run.result.passed))
    }

    async fn check_base_twice(&self, must_start: bool, control: Control<'_>) -> Result<(), Error> {
        let kept = self.baseline.kept.read().filter(|runs| runs.len() == self.standard.checks.len());
        let is_kept = kept.is_some();
        let first = match kept {
            Some(runs) => runs,
            None => self.first_runs(must_start, control).await?,
        };
        let mut runs = started_with(first);
        if !control.stop.is_cancelled() && self.standard.checks.iter().any(|check| check.command().is_some())
        {
            let spare =
                self.checkouts.make(self.folder.join("verify"), self.checkouts.base_tree(), control.stop);
            // If set-up has to run in each checkout, a spare one would be set up for the base and then again for the
            // work.
            let spare = if self.checkouts.copies_set_up().await { Some(spare.await?) } else { None };
            *self.baseline.spare.lock().unwrap_or_else(PoisonError::into_inner) = spare;
        }
        self.baseline.state.send_replace(State { phase: Phase::Repeating, runs: runs.clone(), is_kept });

        self.repeat_failures(&mut runs, is_kept, control).await?;
        let has_recovered = |runs: &CheckRuns| runs.baseline.iter().skip(1).any(|run| run.result.passed);
        if runs.iter().any(has_recovered) {
            self.baseline.kept.forget();
        }
        self.baseline.state.send_modify(|state| state.runs = runs);
        Ok(())
    }

    async fn first_runs(&self, must_start: bool, control: Control<'_>) -> Result<Vec<CheckRun>, Error> {
        let (mut runs, mut have_started) = (Vec::new(), true);
        for (index, check) in self.standard.checks.iter().enumerate() {
            let run = self.run_on_base(index, Scope::All, false, control).await?;
            have_started &= !checks::could_not_start(check, &run.result);
            if must_start && !have_started {
                let hint = "install what it runs, or supply what git ignores with `copy` or `setup`; if the task is to create that, write the check as `test -x FILE && FILE`";
                let what = format!("the check `{}` cannot start", check.name);
                return Err(self
                    .cannot_start(what, check.command().unwrap_or_default(), &run.result, hint)
                    .await);
            }
            if must_start && !run.result.passed && !control.stop.is_cancelled() {
                Box::pin(self.rule_out_lacks(index, &run, control)).await?;
            }
            runs.push(run);
        }
        if have_started && !control.stop.is_cancelled() && !runs.is_empty() {
            self.baseline.kept.write(&runs);
        }
        Ok(runs)
    }

    /// Fails if the check number `index` has `failed` on the base for want of something that the user's folder has.
    async fn rule_out_lacks(
        &self,
        index: usize,
        failed: &CheckRun,
        control: Control<'_>,
    ) -> Result<(), Error> {
        let check = &self.standard.checks[index];
        // Code that is not the user's could ask for anything, and must not be given it for a trial.
        let Some(command) = check.command().filter(|_| self.checkouts.recipe().users_own.is_none()) else {
            return Ok(());
        };
        self.baseline.state.send_modify(|state| state.phase = Phase::Diagnosing);
        let mut lacks = self.suspects(command, &diagnosis::output_of(failed)).await;
        if !lacks.is_empty() {
            lacks = self.confirm(index, failed, lacks, control).await?;
        }
        let Some(Problem { message: needs, hint, .. }) = self.explain(&lacks).await else {
            self.baseline.state.send_modify(|state| state.phase = Phase::Running);
            return Ok(());
        };
        let what = format!(
            "the check `{}` fails in Callboard's copy of the project, where it needs {needs}",
            check.name
        );
        Err(Problem { hint, ..with_output(what, &failed.result) }.into())
    }

    /// The error for a set-up or a check whose `command` does not get going on the base.
    pub async fn cannot_start(&self, what: String, command: &str, result: &CheckResult, hint: &str) -> Error {
        let mut suspects = self.suspects(command, &result.output).await;
        suspects.retain(|lack| lack.mentions_in(&result.output) > 0);
        let hint = match (self.explain(&suspects).await, &self.checkouts.recipe().spawner.sandbox) {
            (Some(lacks), _) => format!("it may need {}: {}", lacks.message, lacks.hint.unwrap_or_default()),
            (None, Some(_)) => {
                format!("{hint}; if it needs files in your home folder, list them in `sandbox.read`")
            }
            (None, None) => hint.to_owned(),
        };
        with_output(what, result).hint(hint).into()
    }

    async fn repeat_failures(
        &self,
        runs: &mut [CheckRuns],
        is_kept: bool,
        control: Control<'_>,
    ) -> Result<(), Error> {
        let mut prepared = if is_kept { 0 } else { runs.len() };
        for index in 0..runs.len() {
            let Some(scope) = runs[index].next_run(Tree::Baseline, &Patch::default(), false) else {
                continue;
            };
            // A check may need what an earlier one builds.
            for (earlier, of_earlier) in runs.iter().enumerate().take(index).skip(prepared) {
                self.run_on_base(earlier, of_earlier.least_scope(), true, control).await?;
            }
            prepared = prepared.max(index + 1);
            runs[index].add(Tree::Baseline, self.run_on_base(index, scope, true, control).await?);
        }
        Ok(())
    }

    /// Replaces a kept baseline by one that is run now.
    pub(crate) async fn renew_baseline(&self, control: Control<'_>) -> Result<Vec<CheckRuns>, Error> {
        if self.baseline.state.borrow().is_kept {
            let mut runs = started_with(self.first_runs(false, control).await?);
            self.repeat_failures(&mut runs, false, control).await?;
            if !control.stop.is_cancelled() {
                self.baseline.state.send_replace(State { phase: Phase::Complete, runs, is_kept: false });
            }
        }
        Ok(self.baseline.state().runs)
    }

    pub(crate) async fn run_on_base(
        &self,
        index: usize,
        scope: Scope,
        is_repeat: bool,
        control: Control<'_>,
    ) -> Result<CheckRun, Error> {
        let (check, spawner) = (&self.standard.checks[index], &self.checkouts.recipe().spawner);
        let mut template =
            self.checkouts.template().await.ok_or_else(|| Problem::new("the base is not checked out"))?;
        if let Some(failure) = template.checkout.failed_set_up() {
            return Ok(check::not_set_up(check, scope, failure));
        }
        if check.command().is_some() && !control.stop.is_cancelled() {
            control.progress.step(check::describe(check, Tree::Baseline, &scope, is_repeat)).await;
        }
        let run = check::run(spawner, &template.checkout.cell, check, scope, None, control.stop).await?;
        template.note_changes().await?;
        Ok(run)
    }
}

fn started_with(first: Vec<CheckRun>) -> Vec<CheckRuns> {
    first.into_iter().map(|run| CheckRuns { baseline: vec![run], ..CheckRuns::default() }).collect()
}

fn with_output(what: String, result: &CheckResult) -> Problem {
    Problem::new(format!("{what}\n{}", excerpt(result.output.trim(), 2000)).trim_end())
}
