//! Another round of a plan, in which only what has not passed, or has changed, is done.

use std::time::Duration;

use async_trait::async_trait;
use callboard_board::Filter;
use callboard_core::attempt::Origin;
use callboard_core::log::OrLog;
use callboard_core::part::{Part, WorkId};
use callboard_core::plan::{Plan, PlanRun, StartingPoint};
use callboard_core::task::Base;
use callboard_core::{Attempt, Error, Event, Outcome, Problem, Task, TaskSpec, Usage};
use callboard_runners::protect::glob_for;

use super::check::check_runnable;
use super::{PlanRunner, no_agent, plan_spec};
use crate::connection::{Connection, no_result};
use crate::rework::check_own;
use crate::round::{AttemptEnd, Job, Made, Maker, Round, Services, Start};
use crate::watch::Watch;
use crate::{recovery, run};

const RECOVERY: Duration = Duration::from_secs(5);

impl PlanRunner<'_> {
    pub async fn resume(self, run: &PlanRun, plan: Plan) -> Result<PlanRun, Error> {
        let Services { project, connection, .. } = self.services;
        let run = &self.once_recovered(run).await?;
        let task = &run.task;
        check_own(connection, task).await?;
        check_runnable(self.services, &plan)?;
        if !project.repo.has_base(&run.footing.base).await {
            let message =
                format!("the state of the project that plan {} started from is not stored here", task.id);
            return Err(Error::Refused(Problem::new(message).hint("run it as a new plan")));
        }
        let earlier = tasks_of(connection, task).await?;
        let is_settled = earlier.iter().all(|step| step.updated_at <= task.updated_at);
        if task.status.has_result()
            && plan == run.plan
            && is_settled
            && run.steps.values().all(|step| step.status.has_result())
        {
            self.watch.tell(
                &task.id,
                &Event::Notice { text: "every step has its result, so there is nothing to resume".into() },
            );
            return Ok(run.clone());
        }

        let specify = async {
            let mut notes = Vec::new();
            let (base, starting_point) = Box::pin(self.catch_up(run, &plan, &mut notes)).await?;
            let spec =
                plan_spec(connection, &plan, &starting_point, TaskSpec { base, ..task.spec.clone() }).await?;
            Ok((spec, (starting_point, notes)))
        };
        let (round, (starting_point, notes)) =
            Round::open(self.services, Start::Again(&task.id), self.above, self.watch, specify).await?;
        let attempting = async {
            project.repo.keep(&task.id, &round.spec().base).await?;
            if let Some(superseded) = &task.branch {
                project.repo.withdraw(superseded).await?;
            }
            self.attempt(&round, &plan, starting_point, earlier).await
        };
        round.finish(notes, attempting).await?;
        round.writer.board.plan(task.id.as_str()).await
    }

    /// After a crash, another command may be recovering the plan at this moment. This waits a little for that.
    async fn once_recovered(&self, run: &PlanRun) -> Result<PlanRun, Error> {
        let connection = self.services.connection;
        if run.task.status.is_finished() {
            return Ok(run.clone());
        }
        let ended =
            tokio::time::timeout(RECOVERY, connection.follow(&run.task.id, &Watch::default(), |_| {})).await;
        ended.or_log("wait for the plan to end").transpose()?;
        connection.board().await?.plan(run.task.id.as_str()).await
    }

    /// The base to deliver on, and a starting point that has whatever the user has changed since the last round.
    async fn catch_up(
        &self,
        run: &PlanRun,
        plan: &Plan,
        notes: &mut Vec<Event>,
    ) -> Result<(Base, StartingPoint), Error> {
        let (repo, before) = (&self.services.project.repo, &run.task.spec.base);
        // A part of larger work keeps the base that it was given.
        if run.task.spec.part_of.is_some() {
            return Ok((before.clone(), run.footing.clone()));
        }
        let now = self.services.project.base_for(self.shared_as(plan), &run.task.id, notes).await?;
        let mut starting_point = run.footing.clone();
        if repo.tree_at(&now).await? != repo.tree_at(before).await? {
            starting_point.changes = Some(self.store_changes(run, &now).await?);
            notes.push(Event::Notice {
                text: "the steps that still run get your changes since the last round".into(),
            });
        }
        Ok((now, starting_point))
    }

    /// Stores the user's changes as a task's work, which steps then build on as on any other.
    async fn store_changes(&self, run: &PlanRun, now: &Base) -> Result<WorkId, Error> {
        let repo = &self.services.project.repo;
        let before = &run.task.spec.base;
        let id = run::new_id();
        let specify = async {
            // The plan's own task is about to keep the new base in place of this one.
            repo.keep(&id, &run.footing.base).await?;
            let tree = repo.tree_at(now).await?;
            let spec = TaskSpec {
                text: format!("Your changes to the project since plan {} last ran", run.task.id),
                labels: vec![callboard_core::plan::label(&run.task.id)],
                part_of: Some(Part {
                    whole: run.task.id.clone(),
                    name: "your changes".into(),
                    key: String::new(),
                }),
                builds_on: Vec::from_iter(run.footing.changes.clone()),
                allow_edit: repo
                    .changed_paths(before, &tree)
                    .await?
                    .iter()
                    .map(|path| glob_for(path))
                    .collect(),
                base: before.clone(),
                ..TaskSpec::default()
            };
            Ok((spec, ()))
        };
        let watch = Watch::default();
        let (round, ()) = Round::open(self.services, Start::New(&id), None, &watch, specify).await?;
        let maker = UsersChanges { now };
        let task = round
            .finish(
                Vec::new(),
                round.only_attempt(&maker, no_agent("you"), "made by hand".into(), Origin::Assembled),
            )
            .await?;
        task.work().ok_or_else(|| no_result(&task, "build on"))
    }
}

/// Hands in the difference between the task's base and the project as it is `now`.
struct UsersChanges<'a> {
    now: &'a Base,
}

#[async_trait]
impl Maker for UsersChanges<'_> {
    async fn make(&self, job: &Job<'_>, attempt: &mut Attempt) -> Result<Made, Error> {
        let repo = &job.round.services.project.repo;
        let before = &job.round.spec().base;
        let end = AttemptEnd::new(Outcome::Unverified, "it is your own work");
        attempt.usage = Usage::FREE;
        if [before, self.now].iter().all(|base| base.head.as_ref() == Some(&base.commit)) {
            return Ok(Made::Assembled(repo.tree_at(self.now).await?, end));
        }
        // A patch stays on the board for good. Uncommitted work is kept on this machine instead, and goes with its task.
        attempt.changes = repo.keep_changes(&job.round.task.id, before, self.now).await?;
        Ok(Made::Nothing(end))
    }
}

/// The tasks that a plan has made, newest first. Anyone can use its label, so the poster has to match too.
async fn tasks_of(connection: &Connection, plan: &Task) -> Result<Vec<Task>, Error> {
    let poster = connection.is_shared().then(|| plan.poster.clone());
    let filter = Filter {
        label: Some(callboard_core::plan::label(&plan.id)),
        poster,
        limit: u32::MAX,
        ..Filter::default()
    };
    let mut tasks = connection.patient_board().await?.tasks(&filter).await?;
    tasks.retain(|task| task.spec.part_of.as_ref().is_some_and(|part| part.whole == plan.id));
    Ok(tasks)
}

/// Cancels the posted steps that a plan whose process died has left on the board. Says whether there were any.
pub(crate) async fn cancel_steps_left(connection: &Connection, plan: &Task) -> Result<bool, Error> {
    let mut left = tasks_of(connection, plan).await?;
    left.retain(|step| plan.status.is_finished() && !step.status.is_finished());
    for step in &left {
        recovery::cancel(connection, &step.id).await?;
    }
    Ok(!left.is_empty())
}
