//! Sending a finished task back: with feedback, for more attempts, or only to be verified again.

use callboard_core::attempt::Verdict;
use callboard_core::learning::Effort;
use callboard_core::limits::LimitOverrides;
use callboard_core::plan::Plan;
use callboard_core::rubric::Rubric;
use callboard_core::team::{State, Team};
use callboard_core::{Attempt, Check, Event, Problem, Status, Task, TaskSpec};

use crate::history::{no_result, numbered};
use crate::job::{Assignment, Engagement, rehearse};
use crate::tenure::Tenure;
use crate::{Engine, Error, Review, Watch};

/// What changes for the next round. Attempts are counted afresh; tokens and dollars carry over.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Rework {
    /// Gives the task to this agent from now on.
    pub agent: Option<String>,
    /// Replace the task's checks.
    pub checks: Option<Vec<Check>>,
    /// Replaces the task's rubric.
    pub rubric: Option<Rubric>,
    pub review: Option<Review>,
    /// Added to the task's.
    pub allow_edit: Vec<String>,
    pub effort: Option<Effort>,
    pub limits: LimitOverrides,
}

impl Rework {
    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.has_only_limits() && self.limits == LimitOverrides::default()
    }

    fn has_only_limits(&self) -> bool {
        let Self { agent, checks, rubric, review, allow_edit, effort, limits: _ } = self;
        agent.is_none()
            && checks.is_none()
            && rubric.is_none()
            && review.is_none()
            && effort.is_none()
            && allow_edit.is_empty()
    }

    /// The new limits of a posted task or a plan, of which nothing else can change.
    fn only_limits(&self, task: &Task) -> Result<LimitOverrides, Problem> {
        let (what, hint) = match task.ticket {
            Some(_) => ("a posted task", "post it as a new task"),
            None => ("a plan", "change its file, and resume it"),
        };
        if !self.has_only_limits() {
            return Err(Problem::new(format!("nothing but the limits of {what} can be changed")).hint(hint));
        }
        Ok(self.limits)
    }
}

fn check_budget(task: &Task, spec: &TaskSpec) -> Result<(), Error> {
    let Some(spent) = spec.limits.exhausted(task.usage) else { return Ok(()) };
    let problem = Problem::new(format!("no more can be tried: {spent}"));
    Err(Error::Refused(problem.hint("give a higher --max-cost or --max-total-tokens")))
}

impl Engine {
    /// Turns a task's result down, and removes its branch unless the user has built on it. The patch stays.
    pub async fn reject(&self, task: &Task, why: Option<String>) -> Result<Task, Error> {
        let result = self.result_to_reject(task).await?;
        let rejected = self.board().await?.judge(&task.id, result.number, Verdict::Rejected { why }).await?;
        if let Some(branch) = &task.branch {
            self.project.repo.withdraw(branch).await?;
        }
        Ok(rejected)
    }

    /// Rejects a task's result, and has the task done again. If `rework` cannot be used, the result stands.
    pub async fn send_back(
        &self,
        task: &Task,
        why: String,
        rework: Rework,
        watch: &Watch,
    ) -> Result<Task, Error> {
        self.result_to_reject(task).await?;
        if task.ticket.is_some() || task.spec.is_plan {
            rework.only_limits(task)?;
        } else {
            // Routing has to wait for the verdict, which changes what the router has learned.
            let spec = self.revised(task, rework.clone()).await?;
            if let Some(agent) = &spec.agent {
                self.named(agent.as_str(), spec.runner.as_ref())?;
            }
            check_budget(task, &spec)?;
            self.rehearse_new_checks(task, &spec, watch).await?;
        }
        let rejected = self.reject(task, Some(why)).await?;
        Box::pin(self.retry(&rejected, rework, watch)).await
    }

    async fn result_to_reject<'t>(&self, task: &'t Task) -> Result<&'t Attempt, Error> {
        let result = task.result().ok_or_else(|| no_result(task, "reject"))?;
        let in_review = |team: &Team| team.state == State::Review && !team.is_racing();
        if let Some(Team { id, .. }) = self.open_team(result).await?.filter(in_review) {
            let hint =
                format!("send it back with `callboard team rework {id} --why \"…\"`, or `team cancel` it");
            return Err(Error::Refused(
                Problem::new(format!("team {id} waits for your word on this work")).hint(hint),
            ));
        }
        Ok(result)
    }

    /// A mistyped check must not cost a task its result.
    async fn rehearse_new_checks(&self, task: &Task, spec: &TaskSpec, watch: &Watch) -> Result<(), Error> {
        if task.status.has_result() && spec.checks != task.spec.checks {
            Box::pin(rehearse(self, &task.id, spec, watch)).await?;
        }
        Ok(())
    }

    /// A team that is done or cancelled does no more work, so what it made must not be sent back.
    async fn open_team(&self, attempt: &Attempt) -> Result<Option<Team>, Error> {
        let Some(id) = &attempt.team else { return Ok(None) };
        let team = self.board().await?.team(id.as_str()).await?;
        let state = team.state;
        if state.is_closed() {
            let problem = Problem::new(format!("team {id} is {}, and takes no more work", state.as_str()));
            return Err(Error::Refused(problem.hint("start another with `callboard team start`")));
        }
        Ok(Some(team))
    }

    /// Makes more attempts at a task that has no result. They are told of the earlier ones and of any feedback.
    pub async fn retry(&self, task: &Task, rework: Rework, watch: &Watch) -> Result<Task, Error> {
        if let (Some(last), None) = (task.attempts.last(), &task.spec.race) {
            self.open_team(last).await?;
        }
        if task.status.has_result() {
            let problem = Problem::new(format!("task {} already has a result", task.id));
            return Err(Error::Refused(
                problem.hint(format!("send it back with `callboard reject {} --why \"…\"`", task.id)),
            ));
        }
        if task.ticket.is_some() {
            return self.repost(task, rework).await;
        }
        if task.spec.is_plan {
            let (run, limits) = (self.plan(task.id.as_str()).await?, rework.only_limits(task)?);
            let plan = Plan { limits: limits.or(run.plan.limits), ..run.plan.clone() };
            return Ok(Box::pin(self.resume_plan(&run, plan, watch)).await?.task);
        }
        let spec = self.revised(task, rework).await?;
        check_budget(task, &spec)?;
        let mut notes = Vec::new();
        let lineup = watch.unless_stopped(self.lineup(&spec, &mut notes)).await?;
        let task = self.next_round(task, &spec, Assignment::Attempt(lineup), notes, watch).await?;
        Box::pin(self.wind_down(task, watch)).await
    }

    /// Verifies an attempt's stored work again, left-out edits included where they are now allowed. No agent runs.
    ///
    /// By default that is the last attempt that would pass with those edits, or else the last with any work.
    pub async fn verify(
        &self,
        task: &Task,
        number: Option<u32>,
        rework: Rework,
        watch: &Watch,
    ) -> Result<Task, Error> {
        let mut worked = task.attempts.iter().rev().filter(|attempt| {
            !attempt.changes.is_empty() || !attempt.left_out.is_empty() || !attempt.answer.is_empty()
        });
        let attempt = match number {
            Some(number) => numbered(task, number)?,
            None => (task
                .result()
                .or_else(|| worked.clone().find(|attempt| attempt.passes_with_left_out))
                .or_else(|| worked.next()))
            .ok_or_else(|| {
                Error::Refused(Problem::new(format!(
                    "no attempt of task {} left any work to verify",
                    task.id
                )))
            })?,
        };
        let spec = self.revised(task, rework).await?;
        self.rehearse_new_checks(task, &spec, watch).await?;
        let verified =
            self.next_round(task, &spec, Assignment::Verify(attempt.number), Vec::new(), watch).await?;
        if let Some(superseded) = task.branch.as_ref().filter(|_| verified.status != Status::Cancelled) {
            self.project.repo.withdraw(superseded).await?;
        }
        Ok(verified)
    }

    /// Opens a posted task for the workers again. One that is open already is offered anew to those who gave up.
    async fn repost(&self, task: &Task, rework: Rework) -> Result<Task, Error> {
        let limits = rework.only_limits(task)?;
        let board = self.board().await?;
        if task.status == Status::Open {
            board.cancel(&task.id).await?;
        }
        board.reopen(&task.id, &limits).await
    }

    /// Fails unless the task is finished, and the user's own to run again.
    pub(crate) async fn check_own(&self, task: &Task) -> Result<(), Error> {
        // Its spec holds commands from another machine's config, which must never run on this one.
        let board = self.board().await?;
        let anothers = board.me().await?.name != task.poster
            && board.members().await?.iter().any(|member| member.name == task.poster);
        if task.ticket.is_some() || anothers {
            let problem = Problem::new(format!(
                "task {} was not run by you, so its checks are not yours to run",
                task.id
            ));
            return Err(Error::Refused(problem.hint("apply its patch and run your own")));
        }
        if !task.status.is_finished() {
            return Err(callboard_store::Error::WrongStatus {
                task: task.id.clone(),
                status: task.status,
                wanted: Status::Open,
            }
            .into());
        }
        Ok(())
    }

    async fn revised(&self, task: &Task, rework: Rework) -> Result<TaskSpec, Error> {
        self.check_own(task).await?;
        if task.spec.is_plan || task.attempts.iter().any(|attempt| attempt.assembled) {
            let problem = Problem::new(format!(
                "task {} is put together from other work, and has no checks of its own",
                task.id
            ));
            return Err(Error::Refused(problem.hint("verify a step's task, and resume the plan")));
        }
        if !self.project.repo.has_base(&task.spec.base).await {
            let problem = Problem::new(format!(
                "the state of the project that task {} started from is no longer stored",
                task.id
            ));
            return Err(Error::Refused(problem.hint("run it as a new task")));
        }
        let mut spec = task.spec.clone();
        if let Some(agent) = rework.agent {
            (spec.agent, spec.runner, spec.race) = (Some(self.named_agent(&agent)?.id.clone()), None, None);
            spec.teams.clear();
        }
        spec.checks = rework.checks.unwrap_or(spec.checks);
        spec.allow_edit.extend(rework.allow_edit);
        spec.effort = rework.effort.unwrap_or(spec.effort);
        if rework.effort.is_some() && !spec.attempts_given {
            spec.limits.attempts = self.usual_attempts(spec.effort, spec.race.is_some());
        }
        spec.attempts_given |= rework.limits.attempts.is_some();
        spec.limits = spec.limits.with(rework.limits);
        if let Some(rubric) = rework.rubric {
            self.set_rubric(&mut spec, rubric);
        }
        rework.review.map_or(Ok(()), |review| review.add_to(&mut spec))?;
        self.check_judging(&spec)?;
        Ok(spec)
    }

    async fn next_round(
        &self,
        task: &Task,
        spec: &TaskSpec,
        assignment: Assignment,
        notes: Vec<Event>,
        watch: &Watch,
    ) -> Result<Task, Error> {
        let board = self.board().await?;
        let tenure = Tenure::acquire(self, task.id.clone(), None).await?;
        match board.restart(&task.id, spec, &self.runs()).await {
            Ok(lease) => {
                self.work_on_own(
                    Engagement { tenure, lease, spec: spec.clone(), assignment, notes, posted: None },
                    watch,
                )
                .await
            }
            Err(error) => tenure.fail(error).await,
        }
    }
}
