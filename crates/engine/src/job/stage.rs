//! The checkouts of a round and the examiner of its work, made ready before anything is spent.

use std::collections::HashMap;
use std::future::{pending, ready};
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use callboard_core::text::headline;
use callboard_core::{Event, Outcome, TaskId, TaskSpec};
use callboard_judge::{Control, Examiner, Progress, Standard};
use callboard_runners::checkouts::{Checkout, Checkouts, Recipe, SetUp};
use callboard_runners::protect::{Protection, checking_scripts, scoring_scripts};
use callboard_runners::workspace::Seed;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, try_join_all};

use super::{Desk, Halt, Job};
use crate::project::from_top;
use crate::tenure::Tenure;
use crate::{Engine, Error, Watch};

/// How long agents wait for the checks on the base. One that cannot start shows that by then, at no cost.
const HEAD_START: Duration = Duration::from_secs(1);

/// What it means if set-up or a check does not get going on the base.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BrokenBase {
    StopsTheTask,
    /// The work is finished already, and may supply what they lack.
    Fails,
}

/// Where a stage is set, and who is told of it.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    engine: &'a Engine,
    task: &'a TaskId,
    folder: &'a Path,
    watch: &'a Watch,
    /// `None` in a rehearsal, which leaves the task as it is.
    desk: Option<&'a Desk<'a>>,
}

impl<'a> Site<'a> {
    pub fn of(desk: &'a Desk<'a>) -> Self {
        Self {
            engine: desk.engine,
            task: &desk.lease.task,
            folder: &desk.folder,
            watch: desk.watch,
            desk: Some(desk),
        }
    }

    async fn record(self, event: Event) -> Result<(), Error> {
        match self.desk {
            Some(desk) => desk.record(event).await,
            None => {
                self.watch.tell(self.task, &event);
                Ok(())
            }
        }
    }
}

impl Progress for Site<'_> {
    fn step(&self, text: String) -> BoxFuture<'_, ()> {
        // If the board cannot be told, the next write that matters will say so.
        self.record(Event::Preparing { text }).map(drop).boxed()
    }
}

/// Fails if `spec`'s set-up or checks cannot start on its base. Nothing is recorded.
pub(crate) async fn rehearse(
    engine: &Engine,
    task: &TaskId,
    spec: &TaskSpec,
    watch: &Watch,
) -> Result<(), Error> {
    let (tenure, halt) = (Tenure::acquire(engine, task.clone(), None).await?, Halt::default());
    let site = Site { engine, task, folder: &tenure.folder, watch, desk: None };
    let stopping = async {
        watch.stop.cancelled().await;
        halt.raise(Outcome::Cancelled, "it was interrupted");
        pending().await
    };
    let trying = async {
        let stage = Stage::set(site, spec, &halt, BrokenBase::StopsTheTask).await?;
        stage.check_base(site, &halt).await
    };
    let set = tokio::select! {
        set = Box::pin(trying) => set,
        never = stopping => never,
    };
    tenure.release().await?;
    watch.unless_stopped(ready(set)).await
}

pub(super) struct Stage {
    pub examiner: Examiner,
    broken_base: BrokenBase,
    /// The workspaces of the first attempts, by their numbers.
    made_ahead: Mutex<HashMap<u32, Checkout>>,
}

impl Stage {
    /// Checks the base out and sets it up. The checks have yet to run on it.
    pub async fn set(
        site: Site<'_>,
        spec: &TaskSpec,
        halt: &Halt,
        broken_base: BrokenBase,
    ) -> Result<Self, Error> {
        let (project, config) = (&site.engine.project, &site.engine.project.config);
        let (warm, copy) = (project.warm(&spec.base.dir), from_top(&spec.base.dir, &config.workspace.copy));
        let recipe = Recipe {
            repo: project.repo.clone(),
            spawner: site.engine.confinement().await?.spawner.clone(),
            task: site.task.clone(),
            base: spec.base.clone(),
            variables: spec.variables(),
            supplies: Box::pin(project.repo.supplies(&spec.base, &copy, &warm)).await?,
            is_worked_in_unconfined: site.watch.guest.is_some(),
            set_up: spec
                .setup
                .clone()
                .map(|command| SetUp { command, timeout: config.workspace.setup_timeout }),
        };
        let seed = Seed::take(project.work.join("warm"), site.folder.join("seed"), warm);
        let mut checkouts = Checkouts::new(recipe, seed).await?;
        if let Some(setup) = &spec.setup {
            site.record(Event::Preparing { text: format!("setting up: {}", headline(setup, 80)) }).await?;
        }
        let needs_template = spec.setup.is_some() || !spec.checks.is_empty();
        let failure =
            if needs_template { checkouts.make_template(site.folder, &halt.token).await? } else { None };

        let standard = Standard {
            checks: spec.checks.clone(),
            scripts: checking_scripts(spec),
            scoring_scripts: scoring_scripts(spec),
            known_failures: config.tests.known_failures.clone(),
            protection: Protection::new(spec, &config.protect.paths)?,
        };
        let examiner = Examiner::new(checkouts, standard, site.folder.to_owned(), project.baselines());
        let failure = failure.filter(|_| broken_base == BrokenBase::StopsTheTask && halt.reason().is_none());
        if let (Some(result), Some(setup)) = (failure, &spec.setup) {
            project.check_space()?;
            let how = if result.timed_out { "timed out" } else { "failed" };
            let what = format!("the set-up command `{setup}` {how} on the project as it is");
            return Err(examiner.cannot_start(what, &result, "mend it, or give another with --setup").into());
        }
        Ok(Self { examiner, broken_base, made_ahead: Mutex::default() })
    }

    async fn check_base(&self, site: Site<'_>, halt: &Halt) -> Result<(), Error> {
        let control = Control { stop: &halt.token, progress: &site };
        Ok(self.examiner.check_base(self.broken_base == BrokenBase::StopsTheTask, control).await?)
    }
}

impl Job<'_> {
    /// Does `work` while the checks run on the base. If one of them cannot start, `work` is stopped.
    pub(super) async fn beside_baseline<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let baseline_halt = self.halt.child();
        let baseline = async {
            let checked = Box::pin(self.stage.check_base(Site::of(self.desk), &baseline_halt)).await;
            checked
                .inspect_err(|error| self.halt.raise(Outcome::Cancelled, headline(&error.to_string(), 200)))
        };
        let working = async {
            // Once the work is over, nobody needs the rest of the baseline.
            let _over = baseline_halt.token.drop_guard_ref();
            let head_start = tokio::time::timeout(HEAD_START, self.stage.examiner.base_checked());
            self.halt.token.run_until_cancelled(head_start).await;
            Box::pin(work).await
        };
        let (baseline, worked) = tokio::join!(baseline, working);
        baseline.and(worked)
    }

    /// Makes the workspaces of these attempts now, since none can be made while the checks run on the base.
    pub(super) async fn make_workspaces_ahead(&self, mut numbers: Range<u32>) -> Result<(), Error> {
        let checkouts = self.stage.examiner.checkouts();
        let make = async |number| Ok::<_, Error>((number, self.new_workspace(number, self.halt).await?));
        // With no template to measure, the first workspace shows how large the others will be.
        let sample = if checkouts.has_template() { None } else { numbers.next() };
        let mut made = try_join_all(sample.map(make)).await?;
        // Each agent's checkout gives way to one for its checks, and one of those is made ahead.
        let needed = numbers.len() as u64 + u64::from(!self.spec.checks.is_empty());
        checkouts.check_room(needed, made.first().map(|(_, checkout)| checkout)).await?;
        made.extend(try_join_all(numbers.map(make)).await?);
        self.stage.made_ahead.lock().unwrap_or_else(PoisonError::into_inner).extend(made);
        Ok(())
    }

    /// The checkout of the base in which the agent of an attempt works.
    pub(super) async fn workspace(&self, number: u32, halt: &Halt) -> Result<Checkout, Error> {
        let made = self.stage.made_ahead.lock().unwrap_or_else(PoisonError::into_inner).remove(&number);
        match made {
            Some(checkout) => Ok(checkout),
            None => self.new_workspace(number, halt).await,
        }
    }

    async fn new_workspace(&self, number: u32, halt: &Halt) -> Result<Checkout, Error> {
        let checkouts = self.stage.examiner.checkouts();
        Ok(Box::pin(checkouts.make(self.desk.files(number).cell(), checkouts.base_tree(), &halt.token))
            .await?)
    }
}
