//! Teams. One is an entrant of an ordinary task, and its attempt is a spell of planning, executing and review.
//!
//! Nothing here calls a runner. The chair's plan and review and each reply are read-only tasks of the one loop,
//! and the steps are a plan's.

mod assignment;
mod call;
mod chair;
mod crew;
mod prompts;
mod seating;
mod steps;
mod turns;
mod unseen;

use callboard_core::limits::LimitOverrides;
use callboard_core::team::{Move, State, Team, TeamId};
use callboard_core::{Attempt, Outcome, Problem, Task};
use tokio_util::sync::CancellationToken;

pub(crate) use self::crew::Crew;
pub use self::seating::TeamRequest;
pub(crate) use self::seating::contender;
use crate::board::Filter;
use crate::{Engine, Error, Rework, Watch};

/// Higher caps for a team. What is not given stays.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Allowance {
    pub replies: Option<u32>,
    pub limits: LimitOverrides,
}

impl Engine {
    /// Newest first.
    pub async fn teams(&self, limit: u32) -> Result<Vec<Team>, Error> {
        match self.history().await? {
            Some(board) => board.teams(limit).await,
            None => Ok(Vec::new()),
        }
    }

    /// The team whose id is or starts with `id`, or the caller's newest for `last`.
    pub async fn team(&self, id: &str) -> Result<Team, Error> {
        let none = || {
            Error::NotFound(
                Problem::new(format!("there is no team `{id}`")).hint("`callboard team start` starts one"),
            )
        };
        self.history().await?.ok_or_else(none)?.team(id).await
    }

    /// Has the replies made that are owed and allowed, unless the team's own process is there to do that.
    pub async fn take_turns(&self, id: &TeamId, watch: &Watch) -> Result<Team, Error> {
        let board = self.board().await?;
        let team = board.team(id.as_str()).await?;
        let task = board.task(team.task.as_str()).await?;
        let is_settled = team.turns.is_empty() && team.unseen.is_empty();
        if is_settled || team.state.is_closed() || !task.status.is_finished() {
            return Ok(team);
        }
        self.check_own(&task).await?;
        let (crew, no_more_work) =
            (Crew::gather(self, &team, &task.spec, watch).await?, CancellationToken::new());
        no_more_work.cancel();
        Box::pin(crew.serve(&no_more_work)).await?;
        crew.team().await
    }

    /// Sees to a finished task's teams: what was said to them during the checks, or left on the board.
    pub(crate) async fn wind_down(&self, task: Task, watch: &Watch) -> Result<Task, Error> {
        for id in task
            .attempts
            .iter()
            .filter(|attempt| attempt.round == task.round)
            .filter_map(|attempt| attempt.team.as_ref())
        {
            let team = self.team(id.as_str()).await?;
            if team.state.is_closed() {
                self.disband(&team).await?;
            } else if team.state == State::Review && !watch.stop.is_cancelled() {
                Box::pin(self.take_turns(id, watch)).await?;
            }
        }
        Ok(task)
    }

    /// Ends a team in review as done, which pays any bounty that its work has earned.
    pub async fn accept_team(&self, team: &Team) -> Result<Team, Error> {
        let team = self.board().await?.steer(&team.id, &Move::Accept).await?;
        self.disband(&team).await?;
        Ok(team)
    }

    /// Stops a team for good. It returns only once every process of it is gone.
    pub async fn cancel_team(&self, team: &Team) -> Result<Team, Error> {
        let board = self.board().await?;
        let team = board.steer(&team.id, &Move::Cancel).await?;
        if !team.is_racing() {
            self.stop_if_active(&board.task(team.task.as_str()).await?).await?;
        }
        self.disband(&team).await?;
        board.team(team.id.as_str()).await
    }

    /// Sends a team in review back to planning. Its next plan starts from the work so far.
    pub async fn rework_team(
        &self,
        team: &Team,
        why: &str,
        allowance: Allowance,
        watch: &Watch,
    ) -> Result<Team, Error> {
        let task = self.task(team.task.as_str()).await?;
        if why.trim().is_empty() {
            return Err(Problem::new("the feedback is empty").hint("say what is to change").into());
        }
        self.check_can_go_on(team, &task, allowance).await?;
        self.board().await?.steer(&team.id, &Move::Rework { why: why.into() }).await?;
        let task = if task.status.has_result() { self.reject(&task, Some(why.into())).await? } else { task };
        self.go_on(team, &task, allowance, watch).await
    }

    /// Carries on where a team was stopped, and has the replies made that wait.
    pub async fn resume_team(&self, team: &Team, allowance: Allowance, watch: &Watch) -> Result<Team, Error> {
        let task = self.task(team.task.as_str()).await?;
        let was_stopped = team.state != State::Review || task.attempts.last().is_some_and(was_cut_short);
        if was_stopped && task.status.is_finished() && !team.is_racing() && !team.state.is_closed() {
            self.check_can_go_on(team, &task, allowance).await?;
            return self.go_on(team, &task, allowance, watch).await;
        }
        if !task.status.is_finished() && allowance.limits != LimitOverrides::default() {
            return Err(Error::Refused(Problem::new(format!(
                "team {} is at work, so its limits cannot change",
                team.id
            ))));
        }
        self.allow(team, allowance).await?;
        self.take_turns(&team.id, watch).await
    }

    async fn check_can_go_on(&self, team: &Team, task: &Task, allowance: Allowance) -> Result<(), Error> {
        let problem = if team.is_racing() {
            Problem::new(format!("team {} is an entrant of a race", team.id))
                .hint(format!("send the race back with `callboard reject {} --why \"…\"`", task.id))
        } else if !task.status.is_finished() {
            Problem::new(format!("team {} is still at work", team.id))
                .hint(format!("tell it with `callboard team say {} \"…\"`", team.id))
        } else if let Some(spent) = team.limits.with(allowance.limits).exhausted(team.usage) {
            Problem::new(format!("no more can be tried: {spent}"))
                .hint("give a higher --max-cost or --max-total-tokens")
        } else {
            return self.check_own(task).await;
        };
        Err(Error::Refused(problem))
    }

    async fn allow(&self, team: &Team, Allowance { replies, limits }: Allowance) -> Result<Team, Error> {
        let (replies, limits) = (replies.unwrap_or(team.charter.rules.replies), team.limits.with(limits));
        self.board().await?.steer(&team.id, &Move::Allow { replies, limits }).await
    }

    async fn go_on(
        &self,
        team: &Team,
        task: &Task,
        allowance: Allowance,
        watch: &Watch,
    ) -> Result<Team, Error> {
        let allowed = self.allow(team, allowance).await?.limits;
        let limits = LimitOverrides {
            max_cost: Some(allowed.max_cost),
            max_total_tokens: Some(allowed.max_total_tokens),
            ..allowance.limits
        };
        Box::pin(self.retry(task, Rework { limits, ..Rework::default() }, watch)).await?;
        self.team(team.id.as_str()).await
    }

    /// Withdraws what a closed team still has on the board.
    async fn disband(&self, team: &Team) -> Result<(), Error> {
        for task in self.tasks_for(team).await? {
            self.stop_if_active(&task).await?;
        }
        Ok(())
    }

    async fn stop_if_active(&self, task: &Task) -> Result<(), Error> {
        if task.status.is_finished() {
            return Ok(());
        }
        match Box::pin(self.stop(&task.id)).await {
            // It has just ended, or its worker has yet to hear.
            Ok(_) | Err(Error::Refused(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// A team's plans, steps and calls, newest first. Anyone can use its label, so the poster has to match too.
    async fn tasks_for(&self, team: &Team) -> Result<Vec<Task>, Error> {
        let poster = self.is_shared().then(|| team.owner.clone());
        self.tasks(&Filter { label: Some(team.id.label()), poster, limit: u32::MAX, ..Filter::default() })
            .await
    }
}

/// Whether an attempt was stopped before its agent was done and its work was judged.
pub(crate) fn was_cut_short(attempt: &Attempt) -> bool {
    use Outcome::*;
    matches!(attempt.outcome, None | Some(LeaseLost | Cancelled | CostExceeded | CompetitorWon | RateLimited))
}
