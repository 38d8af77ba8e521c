//! Another round of a plan, in which only what has not passed, or has changed, is done.

use std::time::Duration;

use callboard_core::part::{Part, WorkId};
use callboard_core::plan::{Footing, Plan, PlanRun};
use callboard_core::task::Base;
use callboard_core::{Event, Outcome, Problem, Task, TaskId, TaskSpec, Usage};

use super::conduct::assembly;
use super::{PlanHooks, Round, label};
use crate::board::Filter;
use crate::job::{self, Desk, Halt, Lapse};
use crate::tenure::Tenure;
use crate::{Engine, Error, Watch, glob_for};

const RECOVERY: Duration = Duration::from_secs(5);

impl Engine {
    /// Goes on with `run` as `plan` says, on the project as it is now. What was spent before still counts.
    pub async fn resume_plan(&self, run: &PlanRun, plan: Plan, watch: &Watch) -> Result<PlanRun, Error> {
        self.resume_plan_with(run, plan, &(), watch).await
    }

    pub(crate) async fn resume_plan_with(
        &self,
        run: &PlanRun,
        plan: Plan,
        hooks: &dyn PlanHooks,
        watch: &Watch,
    ) -> Result<PlanRun, Error> {
        let run = &self.settled(run).await?;
        let (board, task) = (self.board().await?, &run.task);
        self.check_own(task).await?;
        self.check_runnable(&plan)?;
        if !self.project.repo.has_base(&run.footing.base).await {
            let message =
                format!("the state of the project that plan {} started from is not stored here", task.id);
            return Err(Error::Refused(Problem::new(message).hint("run it as a new plan")));
        }
        let earlier = self.tasks_of(task).await?;
        let is_settled = earlier.iter().all(|step| step.updated_at <= task.updated_at);
        if task.status.has_result()
            && plan == run.plan
            && is_settled
            && run.steps.values().all(|step| step.status.has_result())
        {
            watch.tell(
                &task.id,
                &Event::Notice { text: "every step has its result, so there is nothing to resume".into() },
            );
            return Ok(run.clone());
        }

        let tenure = Tenure::acquire(self, task.id.clone(), None).await?;
        let mut notes = Vec::new();
        let restarted = async {
            let (base, footing) = Box::pin(self.catch_up(run, &plan, &mut notes)).await?;
            let spec = self.plan_spec(&plan, &footing, TaskSpec { base, ..task.spec.clone() }).await?;
            let lease = board.restart(&task.id, &spec, &self.runs()).await?;
            self.project.repo.keep(&task.id, &spec.base).await?;
            if let Some(superseded) = &task.branch {
                self.project.repo.withdraw(superseded).await?;
            }
            Ok::<_, Error>((lease, footing, spec))
        };
        match restarted.await {
            Ok((lease, footing, spec)) => {
                self.conduct(
                    tenure,
                    lease,
                    Round { plan: &plan, footing, spec, earlier, notes, hooks },
                    watch,
                )
                .await
            }
            Err(error) => tenure.fail(error).await,
        }
    }

    /// After a crash, another command may be the one that is recovering the plan, and be nearly done.
    async fn settled(&self, run: &PlanRun) -> Result<PlanRun, Error> {
        if run.task.status.is_finished() {
            return Ok(run.clone());
        }
        let _ = tokio::time::timeout(RECOVERY, self.wait(&run.task.id, &Watch::default())).await;
        self.plan(run.task.id.as_str()).await
    }

    /// Anyone can use a plan's label, so the poster has to match too.
    pub(crate) fn tasks_filter(&self, plan: &Task) -> Filter {
        let poster = self.is_shared().then(|| plan.poster.clone());
        Filter { label: Some(label(&plan.id)), poster, limit: u32::MAX, ..Filter::default() }
    }

    /// The tasks that a plan has made, newest first.
    pub(crate) async fn tasks_of(&self, plan: &Task) -> Result<Vec<Task>, Error> {
        let mut tasks = self.patient_board().await?.tasks(&self.tasks_filter(plan)).await?;
        tasks.retain(|task| task.spec.part_of.as_ref().is_some_and(|part| part.whole == plan.id));
        Ok(tasks)
    }

    /// The base to deliver on, and a footing that has whatever the user has changed since the last round.
    async fn catch_up(
        &self,
        run: &PlanRun,
        plan: &Plan,
        notes: &mut Vec<Event>,
    ) -> Result<(Base, Footing), Error> {
        let (repo, before) = (&self.project.repo, &run.task.spec.base);
        // A part of larger work keeps the base that it was given.
        if run.task.spec.part_of.is_some() {
            return Ok((before.clone(), run.footing.clone()));
        }
        let now = self.base_for(self.shared_as(plan), &run.task.id, notes).await?;
        let mut footing = run.footing.clone();
        if repo.tree_at(&now).await? != repo.tree_at(before).await? {
            footing.changes = Some(self.store_changes(run, &now).await?);
            notes.push(Event::Notice {
                text: "the steps that still run get your changes since the last round".into(),
            });
        }
        Ok((now, footing))
    }

    /// Stores the user's changes as a task's work, which steps then build on as on any other.
    async fn store_changes(&self, run: &PlanRun, now: &Base) -> Result<WorkId, Error> {
        let (repo, before, watch) = (&self.project.repo, &run.task.spec.base, Watch::default());
        let id = TaskId::random(&mut rand::rng());
        let tenure = Tenure::acquire(self, id, None).await?;
        // The plan's own task is about to let go of it.
        repo.keep(&tenure.task, &run.footing.base).await?;
        let tree = repo.tree_at(now).await?;
        let spec = TaskSpec {
            text: format!("Your changes to the project since plan {} last ran", run.task.id),
            labels: vec![label(&run.task.id)],
            part_of: Some(Part {
                whole: run.task.id.clone(),
                name: "your changes".into(),
                key: String::new(),
            }),
            builds_on: Vec::from_iter(run.footing.changes.clone()),
            allow_edit: repo.changed_paths(before, &tree).await?.iter().map(|path| glob_for(path)).collect(),
            base: before.clone(),
            ..TaskSpec::default()
        };
        let lease = self.board().await?.start(&tenure.task, &spec, &self.runs()).await?;
        let (desk, halt) = (Desk::new(self, &tenure, lease, &watch).await?, Halt::default());
        let storing = async {
            let mut attempt = assembly(1, 1, "you", "made by hand", self);
            attempt.usage = Usage::FREE;
            // A patch stays on the board for good, and uncommitted files are to stay here and go with their task.
            if [before, now].iter().all(|base| base.head.as_ref() == Some(&base.commit)) {
                desk.hand_in(&mut attempt, before, &tree).await?;
            } else {
                attempt.changes = repo.keep_changes(&desk.lease.task, before, now).await?;
            }
            attempt.end(Outcome::Unverified, "it is your own work");
            desk.record(Event::AttemptEnded { attempt: attempt.into() }).await?;
            Ok(Lapse::Final(String::new()))
        };
        let task = job::hold(&desk, &halt, tenure, None, Box::pin(storing)).await?;
        task.work().ok_or_else(|| crate::history::no_result(&task, "build on"))
    }
}
