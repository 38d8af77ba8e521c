//! Plans. A run of one is a task like any other, held under a lease by the process that conducts it. Its steps
//! are tasks too, and they alone call agents.

mod assemble;
mod check;
mod conduct;
mod conflict;
mod posted;
mod resume;
mod step;

use async_trait::async_trait;
use callboard_core::part::{Brief, Part, WorkId};
use callboard_core::plan::{Footing, Plan, PlanRun, Step, StepState};
use callboard_core::task::{Base, Lease};
use callboard_core::{Event, Limits, Problem, Task, TaskId, TaskSpec};

use self::conduct::Conductor;
use crate::job::{self, Desk, Halt};
use crate::tenure::Tenure;
use crate::{Engine, Error, Request, Watch};

/// How far back `last` looks for a plan of the caller's own.
const RECENT: u32 = 200;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PlanRequest {
    pub plan: Plan,
    /// `None`: a new one.
    pub(crate) id: Option<TaskId>,
    /// `None`: that of `after`, or else the project as it is.
    pub(crate) base: Option<Base>,
    /// An earlier plan's work to start from. The result holds that too.
    pub(crate) after: Option<WorkId>,
    pub(crate) part_of: Option<Part>,
    /// For its task and those of its steps.
    pub labels: Vec<String>,
}

impl PlanRequest {
    pub fn new(plan: Plan) -> Self {
        Self { plan, ..Self::default() }
    }
}

/// A caller's part in a run. An error stops the plan. `&()` takes none.
#[async_trait]
pub(crate) trait PlanHooks: Send + Sync {
    async fn began(&self, _plan: &TaskId) -> Result<(), Error> {
        Ok(())
    }

    /// More for the agent of a step that is about to start.
    async fn briefing(&self, _name: &str, _step: &Step) -> Result<Vec<Brief>, Error> {
        Ok(Vec::new())
    }

    /// Has the last word on each task that is to run on this machine.
    fn adjust(&self, _request: &mut Request) {}

    /// A step has started, ended or been skipped. What needs a step that has just run waits for this to return.
    async fn changed(&self, _name: &str, _state: &StepState) -> Result<(), Error> {
        Ok(())
    }
}

impl PlanHooks for () {}

/// One round of a plan, ready to begin.
struct Round<'a> {
    plan: &'a Plan,
    footing: Footing,
    /// That of the plan's own task.
    spec: TaskSpec,
    /// The tasks that its earlier rounds made, newest first.
    earlier: Vec<Task>,
    notes: Vec<Event>,
    hooks: &'a dyn PlanHooks,
}

impl Engine {
    /// Takes a plan to a result or to a reason why there is none. Both are `Ok`.
    pub async fn run_plan(&self, request: PlanRequest, watch: &Watch) -> Result<PlanRun, Error> {
        self.run_plan_with(request, &(), watch).await
    }

    pub(crate) async fn run_plan_with(
        &self,
        request: PlanRequest,
        hooks: &dyn PlanHooks,
        watch: &Watch,
    ) -> Result<PlanRun, Error> {
        let PlanRequest { plan, id, base, after, part_of, labels } = request;
        self.check_runnable(&plan)?;
        let (board, mut notes) = (self.board().await?, Vec::new());
        let tenure =
            Tenure::acquire(self, id.unwrap_or_else(|| TaskId::random(&mut rand::rng())), None).await?;
        let started = async {
            let base = match (base, &after) {
                (Some(base), _) => base,
                (None, Some(after)) => board.task(after.task.as_str()).await?.spec.base,
                (None, None) => self.base_for(self.shared_as(&plan), &tenure.task, &mut notes).await?,
            };
            self.project.repo.keep(&tenure.task, &base).await?;
            let footing = Footing { base: base.clone(), after, changes: None };
            let spec = self
                .plan_spec(&plan, &footing, TaskSpec { base, part_of, labels, ..TaskSpec::default() })
                .await?;
            if let Some(spent) = spec.limits.exhausted(Default::default()) {
                let problem = Problem::new(format!("nothing can run: {spent}"));
                return Err(problem.hint("a limit of 0 allows nothing; give a larger one").into());
            }
            Ok::<_, Error>((board.start(&tenure.task, &spec, &self.runs()).await?, footing, spec))
        };
        match started.await {
            Ok((lease, footing, spec)) => {
                let round = Round { plan: &plan, footing, spec, earlier: Vec::new(), notes, hooks };
                self.conduct(tenure, lease, round, watch).await
            }
            Err(error) => tenure.fail(error).await,
        }
    }

    async fn conduct(
        &self,
        tenure: Tenure,
        lease: Lease,
        round: Round<'_>,
        watch: &Watch,
    ) -> Result<PlanRun, Error> {
        let (desk, halt) = (Desk::new(self, &tenure, lease, watch).await?, Halt::default());
        let conducting = async { Conductor::new(&desk, &halt, round).await?.conduct().await };
        let task = job::hold(&desk, &halt, tenure, None, Box::pin(conducting)).await?;
        desk.board.plan(task.id.as_str()).await
    }

    /// The plan whose id is or starts with `id`, or the caller's newest for `last`.
    pub async fn plan(&self, id: &str) -> Result<PlanRun, Error> {
        let none = || {
            Error::NotFound(Problem::new("no plan has been run").hint("`callboard plan run FILE` runs one"))
        };
        let board = self.history().await?.ok_or_else(none)?;
        if id != "last" {
            return board.plan(id).await;
        }
        let me = board.me().await?.name;
        let own =
            board.plans(RECENT).await?.into_iter().filter(|task| task.poster == me || !self.is_shared());
        let newest = own.min_by_key(|task| !self.was_started_here(task));
        board.plan(newest.ok_or_else(none)?.id.as_str()).await
    }

    /// The tasks that are plans, newest first.
    pub async fn plans(&self, limit: u32) -> Result<Vec<Task>, Error> {
        match self.history().await? {
            Some(board) => board.plans(limit).await,
            None => Ok(Vec::new()),
        }
    }

    /// What `plan` is called in messages, if workers elsewhere are to see its base.
    fn shared_as(&self, plan: &Plan) -> Option<&'static str> {
        (self.is_shared() && plan.steps.values().any(|step| step.post.is_some())).then_some("plan")
    }

    /// The project as it is or, for a plan or team that is `shared` with workers elsewhere, as it was last committed.
    pub(crate) async fn base_for(
        &self,
        shared: Option<&str>,
        id: &TaskId,
        notes: &mut Vec<Event>,
    ) -> Result<Base, Error> {
        let (repo, dir) = (&self.project.repo, self.project.subfolder());
        let Some(what) = shared else { return Ok(repo.snapshot(id, &dir, &self.project.warm(&dir)).await?) };
        let head = repo.head().await.ok_or_else(|| {
            Problem::new(format!("a {what} with posted steps starts from a commit, and there is none"))
                .hint("commit and push your work")
        })?;
        notes.extend(self.unshared_work(what).await?.into_iter().map(|text| Event::Warning { text }));
        Ok(repo.base_at(id, &dir, &head, true).await?)
    }

    /// The spec of a plan's own task, over the base, labels and part of `given`.
    async fn plan_spec(&self, plan: &Plan, footing: &Footing, given: TaskSpec) -> Result<TaskSpec, Error> {
        let mut allow_edit: Vec<String> =
            plan.steps.values().flat_map(|step| step.allow_edit.clone()).collect();
        for work in footing.works() {
            allow_edit.extend(self.board().await?.task(work.task.as_str()).await?.spec.allow_edit);
        }
        allow_edit.sort();
        allow_edit.dedup();
        Ok(TaskSpec {
            text: plan.title().to_owned(),
            is_plan: true,
            limits: Limits::default().with(self.project.config.limits).with(plan.limits),
            bounty: plan.bounty,
            allow_edit,
            ..given
        })
    }
}

/// What every task of a plan is labelled with.
fn label(plan: &TaskId) -> String {
    format!("plan:{plan}")
}

/// A server runs plans on threads of its own, so these must not cease to be `Send`.
const _: fn(&Engine, &PlanRun, &Watch) = |engine, run, watch| {
    fn sendable(_: impl Send) {}
    sendable(engine.run_plan(PlanRequest::default(), watch));
    sendable(engine.retry(&run.task, crate::Rework::default(), watch));
    sendable(engine.cancel(&run.task.id));
};
