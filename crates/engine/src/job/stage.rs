//! Checkouts that are ready for work, and what the checks say of the base before anything is spent.

use std::future::{pending, ready};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use callboard_core::task::Base;
use callboard_core::text::{excerpt, headline};
use callboard_core::{CheckResult, Event, Outcome, Problem, TaskId, TaskSpec};
use callboard_runners::checks;
use callboard_runners::process::{Cell, Program, Spawner};
use callboard_runners::workspace::{Seed, Supplies, Tree, files};

use super::{Desk, Halt, Job};
use crate::project::from_top;
use crate::tenure::Tenure;
use crate::{Engine, Error, Watch};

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

/// Fails if `spec`'s set-up or checks cannot start on its base. Nothing is recorded.
pub(crate) async fn rehearse(
    engine: &Engine,
    task: &TaskId,
    spec: &TaskSpec,
    watch: &Watch,
) -> Result<(), Error> {
    let spawner = &engine.confinement().await?.spawner;
    let (tenure, halt) = (Tenure::acquire(engine, task.clone(), None).await?, Halt::default());
    let site = Site { engine, task, folder: &tenure.folder, watch, desk: None };
    let stopping = async {
        watch.stop.cancelled().await;
        halt.raise(Outcome::Cancelled, "it was interrupted");
        pending().await
    };
    let set = tokio::select! {
        set = Stage::set(site, spawner, spec, &halt) => set.map(drop),
        never = stopping => never,
    };
    tenure.release().await?;
    watch.unless_stopped(ready(set)).await
}

pub(super) struct Stage {
    supplies: Supplies,
    seed: Seed,
    /// The base's checkout, which only the user's own code has run in. The first verification takes it over.
    spare: Mutex<Option<Cell>>,
    /// Whether every check passed on the base, with an empty answer.
    pub base_is_green: bool,
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.seed.give_back();
    }
}

impl Stage {
    /// Runs set-up and the checks on the base, which also warms the caches.
    pub async fn set(site: Site<'_>, spawner: &Spawner, spec: &TaskSpec, halt: &Halt) -> Result<Self, Error> {
        let (project, dir) = (&site.engine.project, &spec.base.dir);
        let warm = project.warm(dir);
        let mut stage = Self {
            supplies: project.repo.supplies(&from_top(dir, &project.config.workspace.copy), &warm).await?,
            seed: Seed::take(project.work.join("warm"), site.folder.join("seed"), warm),
            spare: Mutex::default(),
            base_is_green: false,
        };
        if spec.setup.is_none() && spec.checks.is_empty() {
            return Ok(stage);
        }

        let Some(trusted) = &spec.base.trusted else {
            stage.base_is_green = stage.warm_up(site, spawner, spec, halt).await?;
            return Ok(stage);
        };

        // This base holds agents' code. It gets only a copy of the seed, and its checkout is not used again.
        if spec.setup.is_some() {
            let base = Base { checkout: trusted.clone(), trusted: None, ..spec.base.clone() };
            let own = TaskSpec { base, checks: Vec::new(), ..spec.clone() };
            // Set-up may well fail on the user's own code, if it takes the earlier work to mend or supply it.
            if let Err(error) = stage.warm_up(site, spawner, &own, halt).await
                && !matches!(error, Error::Invalid(_))
            {
                return Err(error);
            }
        }
        let cell = stage.check_out(site, spec, "built-on").await?;
        stage.seed.copy_into(&cell).await?;
        stage.base_is_green = try_base(site, spawner, spec, &cell, halt).await?;
        files::remove_tree(cell.root).await?;
        Ok(stage)
    }

    /// Tries a base that is the user's own code, which alone may write to the seed.
    async fn warm_up(
        &mut self,
        site: Site<'_>,
        spawner: &Spawner,
        spec: &TaskSpec,
        halt: &Halt,
    ) -> Result<bool, Error> {
        let cell = self.check_out(site, spec, "base").await?;
        let tracked = self.seed.tracked_in(&cell);
        self.seed.lend(&cell)?;
        let green = try_base(site, spawner, spec, &cell, halt).await;
        self.seed.reclaim(&cell, &tracked)?;
        self.spare = Mutex::new(Some(cell));
        green
    }

    async fn check_out(&self, site: Site<'_>, spec: &TaskSpec, folder: &str) -> Result<Cell, Error> {
        let mut cell = Cell::create(site.task.clone(), site.folder.join(folder), &spec.base.dir)?;
        cell.env = spec.variables();
        site.engine.project.repo.check_out(&mut cell, &spec.base, None, &self.supplies).await?;
        Ok(cell)
    }
}

async fn try_base(
    site: Site<'_>,
    spawner: &Spawner,
    spec: &TaskSpec,
    cell: &Cell,
    halt: &Halt,
) -> Result<bool, Error> {
    let unstarted = |what: String, result: &CheckResult, hint: &str| {
        let message = format!("{what}, so no agent was started\n{}", excerpt(result.output.trim(), 2000));
        let sandbox = if spawner.sandbox.is_some() {
            "; if it needs files in your home folder, list them in `sandbox.read`"
        } else {
            ""
        };
        Err(Problem::new(message.trim_end()).hint(format!("{hint}{sandbox}")).into())
    };
    if let Some(setup) = &spec.setup {
        site.record(Event::Preparing { text: format!("setting up: {}", headline(setup, 80)) }).await?;
        // The user's own code may fetch what attempts will later find in the cache.
        let program = Program { needs_network: spec.base.trusted.is_none(), ..Program::shell(setup) };
        let result = set_up(site, spawner, cell, program, halt).await?;
        if !result.passed && halt.reason().is_none() {
            let how = if result.timed_out { "timed out" } else { "failed" };
            return unstarted(
                format!("the set-up command `{setup}` {how} on the project as it is"),
                &result,
                "mend it, or give another with --setup",
            );
        }
    }
    let mut green = !spec.checks.is_empty();
    for check in spec.checks.iter().take_while(|_| halt.reason().is_none()) {
        site.record(Event::Preparing { text: format!("checking the base: {}", headline(&check.name, 80)) })
            .await?;
        let top = site.engine.project.repo.top().to_string_lossy();
        if check.command().is_some_and(|command| command.contains(&format!("{top}/"))) {
            let text =
                format!("a check names a path under {top}, which is your own copy and not the agent's work");
            site.record(Event::Warning { text }).await?;
        }
        let result = checks::run(spawner, cell, check, None, &halt.token).await?;
        if checks::could_not_start(check, &result) {
            let hint = "install what it runs, or supply what git ignores with `copy` or `setup`; if the task is to create that, write the check as `test -x FILE && FILE`";
            return unstarted(format!("the check `{}` cannot start", check.name), &result, hint);
        }
        green &= result.passed;
    }
    Ok(green)
}

async fn set_up(
    site: Site<'_>,
    spawner: &Spawner,
    cell: &Cell,
    program: Program,
    halt: &Halt,
) -> Result<CheckResult, Error> {
    let timeout = site.engine.project.config.workspace.setup_timeout;
    let result = checks::run_program(spawner, cell, "set-up", program, timeout, &halt.token).await?;
    if !result.passed {
        site.engine.project.check_space()?;
    }
    Ok(result)
}

impl Job<'_> {
    /// A cell under `root` with the base, or with `tree`, and warm caches. Set-up has not run.
    pub(super) async fn furnish(&self, root: PathBuf, tree: Option<&Tree>) -> Result<Cell, Error> {
        let spare = tree.and_then(|_| self.stage.spare.lock().unwrap_or_else(PoisonError::into_inner).take());
        let mut cell = spare
            .map_or_else(|| Cell::create(self.desk.lease.task.clone(), root, &self.spec.base.dir), Ok)?;
        cell.env = self.spec.variables();
        self.engine().project.repo.check_out(&mut cell, &self.spec.base, tree, &self.stage.supplies).await?;
        self.stage.seed.copy_into(&cell).await?;
        Ok(cell)
    }

    /// Runs the set-up command in a cell, and gives its result if it failed.
    pub(super) async fn set_up(&self, cell: &Cell, halt: &Halt) -> Result<Option<CheckResult>, Error> {
        let Some(setup) = &self.spec.setup else { return Ok(None) };
        let result = set_up(Site::of(self.desk), self.spawner, cell, Program::shell(setup), halt).await?;
        Ok((!result.passed).then_some(result))
    }
}
