//! Preparing a round: the base is checked out and set up before anything is spent, and then its checks are run.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use callboard_core::learning::{Baseline, Checks};
use callboard_core::runner::Purpose;
use callboard_core::text::headline;
use callboard_core::verdict::Evidence;
use callboard_core::{Attempt, CheckResult, Error, Event, TaskId, TaskSpec};
use callboard_judge::{Control, Examiner, Progress, Standard, Submission};
use callboard_runners::checkouts::{Checkout, Checkouts, Recipe, SetUp};
use callboard_runners::process::Spawner;
use callboard_runners::project::Surroundings;
use callboard_runners::protect::{Protection, checking_scripts, scoring_scripts};
use callboard_runners::secrets::hide_by_shape;
use callboard_runners::workspace::{Objects, Seed, Tree};
use futures_util::future::{BoxFuture, try_join_all};

use super::attempt::Job;
use super::{Round, Services};
use crate::launcher::TaskTraits;
use crate::stop::{Stop, StopReason};
use crate::task_lock::TaskLock;
use crate::watch::Watch;

/// How long agents wait for the checks on the base. A check that cannot start shows that by then, at no cost.
const HEAD_START: Duration = Duration::from_secs(1);

/// What it means if set-up or a check cannot start on the base.
#[derive(Clone, Copy, PartialEq, Eq)]
enum IfBroken {
    StopTheTask,
    /// The work is finished already, and may supply what they lack.
    GoOn,
}

/// Where a base is prepared, and who hears of it.
#[derive(Clone, Copy)]
struct BaseContext<'a> {
    services: Services<'a>,
    lock: &'a TaskLock,
    progress: &'a dyn Progress,
    stop: &'a Stop,
    /// A guest or the user will work in a checkout, outside the sandbox.
    is_worked_in_unconfined: bool,
    /// The earlier work that workspaces hold.
    start: Option<&'a Tree>,
    traits: TaskTraits,
    /// Another member has chosen the commit.
    is_anothers_commit: bool,
}

/// The checkouts of a round, and the examiner of its work.
pub(super) struct PreparedBase {
    pub examiner: Examiner,
    if_broken: IfBroken,
    has_checks: bool,
    start: Option<Tree>,
    /// The workspaces of the first attempts, by their folders.
    made_ahead: Mutex<HashMap<PathBuf, Checkout>>,
}

impl PreparedBase {
    /// Checks the base out and sets it up. The checks have yet to run on it.
    async fn new(context: BaseContext<'_>, spec: &TaskSpec, if_broken: IfBroken) -> Result<Self, Error> {
        let BaseContext {
            services: Services { project, launcher, .. },
            lock,
            progress,
            stop,
            is_worked_in_unconfined,
            start,
            traits,
            is_anothers_commit,
        } = context;
        let (config, repo, dir) = (&project.config, &project.repo, &spec.base.dir);
        let (warm, copy) = (project.warm(dir), project.copy_globs(dir));
        let mut spawner = launcher.spawner_for(traits).await?;
        let objects = if traits.is_anothers { Objects::OfBase } else { Objects::All };
        let (mut supplies, surroundings) = tokio::try_join!(
            Box::pin(repo.supplies(&spec.base, &copy, &warm, objects)),
            Box::pin(Surroundings::find(repo, dir, &mut spawner)),
        )?;
        let forges = &spawner.forges;
        for path in
            supplies.withhold_copies(|path| forges.is_strict && forges.is_in_file(&repo.top().join(path)))
        {
            progress.step(format!("leaving out {}, which has a token for your forge", path.display())).await;
        }
        spawner.secrets = repo.secrets_in(supplies.copies(), &spec.base).await?;
        spawner.reach_stores_in(supplies.copies().iter().map(|path| repo.top().join(path)));
        // Another member can push any code, so theirs counts as the user's own only once the user has it checked out.
        let instead =
            if is_anothers_commit { repo.head_unless_it_has(&spec.base.commit).await } else { None };
        let recipe = Recipe {
            users_own: instead.or_else(|| spec.base.trusted.clone()),
            repo: repo.clone(),
            spawner,
            task: lock.task.clone(),
            base: spec.base.clone(),
            variables: spec.variables(),
            supplies,
            surroundings,
            is_worked_in_unconfined,
            reuses_set_up: start.is_some(),
            set_up: spec
                .setup
                .clone()
                .map(|command| SetUp { command, timeout: config.workspace.setup_timeout }),
        };
        let seed = Seed::take(project.work.join("warm"), lock.folder.join("seed"), warm);
        let mut checkouts = Checkouts::new(recipe, seed).await?;
        if let Some(setup) = spec.setup.as_ref().filter(|_| !checkouts.has_kept_set_up()) {
            progress.step(format!("setting up: {}", headline(&hide_by_shape(setup), 80))).await;
        }
        let needs_template = spec.setup.is_some() || !spec.checks.is_empty();
        let failure =
            if needs_template { checkouts.make_template(&lock.folder, &stop.token).await? } else { None };

        let standard = Standard {
            checks: spec.checks.clone(),
            scripts: checking_scripts(spec),
            scoring_scripts: scoring_scripts(spec),
            known_failures: config.tests.known_failures.clone(),
            protection: Protection::new(spec, &config.protect.paths)?,
        };
        let examiner = Examiner::new(checkouts, standard, lock.folder.to_owned(), project.baselines());
        let failure = failure.filter(|_| if_broken == IfBroken::StopTheTask && stop.reason().is_none());
        if let (Some(result), Some(setup)) = (failure, &spec.setup) {
            project.check_space()?;
            let how = if result.timed_out { "timed out" } else { "failed" };
            let what = format!("the set-up command `{setup}` {how} on the project as it is");
            return Err(examiner
                .cannot_start(what, setup, &result, "mend it, or give another with --setup")
                .await
                .into());
        }
        Ok(Self {
            examiner,
            if_broken,
            has_checks: !spec.checks.is_empty(),
            start: start.cloned(),
            made_ahead: Mutex::default(),
        })
    }

    /// It knows the project's toolchain, registries and secrets.
    pub fn spawner(&self) -> &Spawner {
        &self.examiner.checkouts().recipe().spawner
    }

    /// What the checks have shown of the base by now. It does not wait for them.
    pub fn checks_so_far(&self) -> Checks {
        let results = self.examiner.base_results();
        if !self.has_checks {
            Checks::Absent
        } else if results.is_empty() {
            Checks::Pending
        } else if results.iter().all(|result| result.passed) {
            Checks::Ran(Baseline::Green)
        } else {
            Checks::Ran(Baseline::Red)
        }
    }

    async fn run_checks(&self, progress: &dyn Progress, stop: &Stop) -> Result<(), Error> {
        let control = Control { stop: &stop.token, progress };
        Ok(Box::pin(self.examiner.check_base(self.if_broken == IfBroken::StopTheTask, control)).await?)
    }

    /// Does `work` while the checks run on the base. If one of them cannot start, the round is stopped.
    async fn beside_checks<T>(
        &self,
        round: &Round<'_>,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let stop_checks = round.stop.child();
        let checking = async {
            let checked = self.run_checks(&round.writer, &stop_checks).await;
            checked.inspect_err(|error| {
                let why = headline(&error.to_string(), 200);
                round.stop.raise(if matches!(error, Error::Invalid(_)) {
                    StopReason::BrokenBase(why)
                } else {
                    StopReason::Fault(why)
                });
            })
        };
        let working = async {
            // Once the work is over, nobody needs the rest of the checks on the base.
            let _over = stop_checks.token.drop_guard_ref();
            // A round that goes on from earlier work has seen its checks start.
            let head_start = if self.start.is_some() { Duration::ZERO } else { HEAD_START };
            let head_start = tokio::time::timeout(head_start, self.examiner.base_checked());
            round.stop.token.run_until_cancelled(head_start).await;
            round.stop.token.run_until_cancelled(self.examiner.base_diagnosed()).await;
            Box::pin(work).await
        };
        let (checked, worked) = tokio::join!(checking, working);
        checked.and(worked)
    }

    /// Makes the workspaces in these folders now, since none can be made while the checks run on the base.
    pub async fn make_workspaces_ahead(&self, mut folders: Vec<PathBuf>, stop: &Stop) -> Result<(), Error> {
        let checkouts = self.examiner.checkouts();
        let make =
            async |folder: PathBuf| Ok::<_, Error>((folder.clone(), self.workspace(folder, stop).await?));
        // With no template to measure, the first workspace shows how large the others will be.
        let sample = if checkouts.has_template() { None } else { folders.pop() };
        let mut made = try_join_all(sample.map(make)).await?;
        // Each agent's checkout gives way to one for its checks, and one of those is made ahead.
        let needed = folders.len() as u64 + u64::from(self.has_checks);
        checkouts.check_room(needed, made.first().map(|(_, checkout)| checkout)).await?;
        made.extend(try_join_all(folders.into_iter().map(make)).await?);
        self.made_ahead.lock().unwrap_or_else(PoisonError::into_inner).extend(made);
        Ok(())
    }

    /// A checkout of the base or of the earlier work, in `folder`, for an agent to work in.
    pub async fn workspace(&self, folder: PathBuf, stop: &Stop) -> Result<Checkout, Error> {
        if let Some(checkout) = self.made_ahead.lock().unwrap_or_else(PoisonError::into_inner).remove(&folder)
        {
            return Ok(checkout);
        }
        let checkouts = self.examiner.checkouts();
        Ok(Box::pin(checkouts.make(
            folder,
            self.start.as_ref().unwrap_or(checkouts.base_tree()),
            &stop.token,
        ))
        .await?)
    }
}

impl Round<'_> {
    /// The round's base, which is prepared when it is first needed.
    pub(super) async fn base(&self) -> Result<Arc<PreparedBase>, Error> {
        let mut base = self.base.lock().await;
        if let Some(base) = &*base {
            return Ok(base.clone());
        }
        if self.spec().is_a_strangers() {
            self.services.launcher.check_can_hold_strangers().await?;
        }
        let confinement = self.services.launcher.confinement().await?;
        if confinement.spawner.sandbox.is_none() {
            let note = match &confinement.lack {
                Some(lack) => Event::Warning {
                    text: format!(
                        "there is no sandbox, so agents and checks can write wherever you can: {lack}"
                    ),
                },
                None => Event::Notice { text: "there is no sandbox, as the config turns it off".into() },
            };
            self.writer.record(note).await?;
        }
        let prepared =
            Box::pin(PreparedBase::new(self.context(), self.spec(), IfBroken::StopTheTask)).await?;
        Ok(base.insert(Arc::new(prepared)).clone())
    }

    fn context(&self) -> BaseContext<'_> {
        BaseContext {
            services: self.services,
            lock: &self.lock,
            progress: &self.writer,
            stop: &self.stop,
            is_worked_in_unconfined: self.claimant.is_some_and(|claimant| claimant.is_guest),
            start: self.start.as_ref().map(|work| &work.tree),
            is_anothers_commit: self.is_anothers(),
            traits: TaskTraits {
                is_anothers: self.is_anothers() || self.spec().is_a_strangers(),
                is_waited_for: self.task.parent().is_some() || self.spec().purpose != Purpose::Work,
            },
        }
    }

    /// Prepares the base, and does `work` while the checks run on it.
    pub async fn beside_baseline<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        self.base().await?.beside_checks(self, work).await
    }
}

impl Job<'_> {
    /// What the checks of another `spec` show of assembled work. It means nothing if the round is stopped meanwhile.
    pub async fn examine_by(
        &self,
        spec: &TaskSpec,
        attempt: &Attempt,
        tree: &Tree,
    ) -> Result<(Evidence, Vec<CheckResult>), Error> {
        let base = Box::pin(PreparedBase::new(self.round.context(), spec, IfBroken::GoOn)).await?;
        let examined = base.beside_checks(self.round, self.examine(&base, attempt, "verify", tree)).await?;
        let found = (examined.evidence.clone(), examined.results.clone());
        examined.discard().await?;
        Ok(found)
    }
}

/// Tells a watch of the steps of a preparation, and stores nothing.
struct Unrecorded<'a>(&'a TaskId, &'a Watch);

impl Progress for Unrecorded<'_> {
    fn step(&self, text: String) -> BoxFuture<'_, ()> {
        self.1.tell(self.0, &Event::Preparing { text });
        Box::pin(async {})
    }
}

/// Sets a base up and runs its checks, with no agent. It fails if they cannot start, or lack something in a checkout.
///
/// `specify` gives the spec while `task` is locked. No task is stored or changed.
pub(crate) async fn rehearse(
    services: Services<'_>,
    task: &TaskId,
    specify: impl Future<Output = Result<TaskSpec, Error>>,
    watch: &Watch,
) -> Result<Vec<CheckResult>, Error> {
    let lock = &TaskLock::acquire(services.connection, task.clone(), None).await?;
    let context = BaseContext {
        services,
        lock,
        progress: &Unrecorded(task, watch),
        stop: &Stop::under(&watch.stop),
        is_worked_in_unconfined: false,
        start: None,
        traits: TaskTraits::default(),
        is_anothers_commit: false,
    };
    let trying = async {
        let base = PreparedBase::new(context, &specify.await?, IfBroken::StopTheTask).await?;
        base.examiner.forget_kept_baseline();
        base.run_checks(context.progress, context.stop).await.map(|()| base.examiner.base_results())
    };
    let tried = Box::pin(trying).await;
    lock.release().await?;
    watch.unless_stopped(std::future::ready(tried)).await
}

/// What the checks of `spec` show of `tree`, which is its base with some work. No task is changed.
pub(crate) async fn examine_apart(
    services: Services<'_>,
    lock: &TaskLock,
    spec: &TaskSpec,
    work: Submission<'_>,
    traits: TaskTraits,
    watch: &Watch,
) -> Result<(Evidence, Vec<CheckResult>), Error> {
    let examining = async |examiner: &Examiner, control: Control<'_>| {
        Box::pin(examiner.check_base(false, control)).await?;
        let examined = Box::pin(examiner.examine(work, control)).await?;
        let found = (examined.evidence.clone(), examined.results.clone());
        examined.discard().await?;
        Ok(found)
    };
    with_examiner(services, lock, spec, traits, watch, examining).await
}

/// Sets the base of `spec` up, and lends its examiner to `work`. What that finds is an error if `watch` was stopped meanwhile.
pub(crate) async fn with_examiner<T>(
    services: Services<'_>,
    lock: &TaskLock,
    spec: &TaskSpec,
    traits: TaskTraits,
    watch: &Watch,
    work: impl AsyncFnOnce(&Examiner, Control<'_>) -> Result<T, Error>,
) -> Result<T, Error> {
    let (stop, progress) = (&Stop::under(&watch.stop), &Unrecorded(&lock.task, watch));
    let context = BaseContext {
        services,
        lock,
        progress,
        stop,
        is_worked_in_unconfined: false,
        start: None,
        traits,
        is_anothers_commit: false,
    };
    let base = Box::pin(PreparedBase::new(context, spec, IfBroken::GoOn)).await?;
    let found = work(&base.examiner, Control { stop: &stop.token, progress }).await;
    // A stop may well have been raised by the time the checks have returned, and then they mean nothing.
    if watch.stop.is_cancelled() { watch.unless_stopped(std::future::pending()).await } else { found }
}

/// Makes a checkout of `tree` under `root`, and sets it up for the user to work in. No task is changed.
pub(crate) async fn check_out_for_user(
    services: Services<'_>,
    lock: &TaskLock,
    spec: &TaskSpec,
    tree: &Tree,
    root: PathBuf,
    watch: &Watch,
) -> Result<Checkout, Error> {
    let stop = &Stop::under(&watch.stop);
    let context = BaseContext {
        services,
        lock,
        progress: &Unrecorded(&lock.task, watch),
        stop,
        is_worked_in_unconfined: true,
        start: Some(tree),
        traits: TaskTraits { is_anothers: spec.is_a_strangers(), ..TaskTraits::default() },
        is_anothers_commit: false,
    };
    let checkout = PreparedBase::new(context, spec, IfBroken::GoOn).await?.workspace(root, stop).await?;
    services.project.repo.mark_prepared(&checkout.cell).await?;
    watch.unless_stopped(std::future::ready(Ok(checkout))).await
}
