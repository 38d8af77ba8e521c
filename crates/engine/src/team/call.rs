//! Asking someone on the team for a plan, a review or a reply: a read-only task, here or for its owner's worker.

use std::num::{NonZeroU32, NonZeroU64};

use callboard_core::attempt::Artifact;
use callboard_core::board::{Posting, Target};
use callboard_core::limits::LimitOverrides;
use callboard_core::notes::Author;
use callboard_core::part::{Brief, Part, WorkId};
use callboard_core::runner::Purpose;
use callboard_core::team::{Call, MAX_MESSAGE_BYTES, Seat, State, Team};
use callboard_core::{Event, Task, TaskId};

use super::Crew;
use crate::{Error, Request, Watch};

/// The second is for another runner, if the first fails.
const ATTEMPTS: NonZeroU32 = NonZeroU32::new(2).unwrap();

pub(super) struct Ask<'s> {
    pub seat: &'s Seat,
    pub purpose: Purpose,
    pub text: String,
    pub briefing: Vec<Brief>,
    /// The work that its copy of the project has.
    pub on: Option<WorkId>,
}

/// `None` if no agent was started.
pub(super) fn receipt(team: &Team, task: &Task) -> Option<Call> {
    let last = task.attempts.last()?;
    Some(Call {
        task: task.id.clone(),
        who: team
            .charter
            .seat_for(task, &team.owner)
            .map_or_else(|| last.entrant.agent.to_string(), |seat| seat.name.clone()),
        purpose: task.spec.purpose,
        usage: task.usage,
        seconds: task.attempts.iter().map(|attempt| attempt.seconds).sum(),
        ended_at: task.updated_at,
    })
}

/// Why a task has no result.
pub(super) fn mishap(task: &Task) -> String {
    let detail = task.attempts.last().and_then(|attempt| attempt.detail.as_ref());
    detail.or(task.reason.as_ref()).cloned().unwrap_or_default()
}

impl Crew<'_> {
    /// The team's limits, as those of each of its tasks. Its budget binds them together.
    pub(super) fn limits(&self) -> LimitOverrides {
        let limits = &self.spec.limits;
        LimitOverrides {
            timeout: Some(limits.timeout),
            silence: Some(limits.silence),
            attempts: None,
            max_tokens: Some(limits.max_tokens),
            max_total_tokens: Some(limits.max_total_tokens),
            max_cost: Some(limits.max_cost),
        }
    }

    pub(super) fn part(&self, name: &str) -> Option<Part> {
        Some(Part { whole: self.task.clone(), name: name.into(), key: String::new() })
    }

    /// Asks one of the owner's own agents.
    pub(super) async fn call(&self, id: TaskId, ask: Ask<'_>) -> Result<Task, Error> {
        let request = Request {
            agent: Some(ask.seat.agent.to_string()),
            runner: self.spec.runner.clone(),
            topic: self.spec.topic.clone(),
            written_by: Author::Agent,
            purpose: ask.purpose,
            labels: vec![self.id.label()],
            limits: LimitOverrides { attempts: Some(ATTEMPTS), ..self.limits() },
            base: Some(self.spec.base.clone()),
            part_of: self.part(ask.purpose.as_str()),
            briefing: ask.briefing,
            ..Request::new(ask.text)
        };
        let mut prepared = Box::pin(self.engine.prepare(request)).await?;
        prepared.notes.clear();
        if let Some(work) = ask.on {
            prepared.spec.builds_on = vec![work];
            prepared.spec.base = self.engine.lay_over(&prepared.spec, true).await?;
        }
        Box::pin(self.engine.start(id, prepared, &self.watch_for(ask.seat, ask.purpose))).await
    }

    /// Posts it for another owner's agent, which runs only with their consent and on no more than the team has left.
    pub(super) async fn post(&self, ask: Ask<'_>) -> Result<Task, Error> {
        let (dollars, tokens) = self.budget.left();
        let posting = Posting {
            task: ask.text,
            to: Target::Agent(ask.seat.agent.clone()),
            member: ask.seat.member.clone(),
            topic: self.spec.topic.clone(),
            purpose: ask.purpose,
            labels: vec![self.id.label()],
            limits: LimitOverrides {
                attempts: Some(ATTEMPTS),
                max_cost: Some(dollars),
                max_total_tokens: NonZeroU64::new(tokens),
                ..self.limits()
            },
            part_of: self.part(ask.purpose.as_str()),
            briefing: ask.briefing,
            builds_on: Vec::from_iter(ask.on),
            ..Posting::default()
        };
        let place = self.engine.place_at(&self.spec.base).await?;
        Ok(self.engine.post_at(posting, &place, None).await?.task)
    }

    /// A call is one line of progress. That no check has verified it is no news.
    pub(super) fn watch_for(&self, seat: &Seat, purpose: Purpose) -> Watch {
        let step = format!("{} is writing a {}", seat.name, purpose.as_str());
        self.watch.retelling(move |event| match event {
            Event::AttemptStarted { .. } => Some(Event::Preparing { text: step.clone() }),
            Event::Warning { .. } | Event::Ended { .. } => Some(event.clone()),
            _ => None,
        })
    }

    /// The answer of a task that has a result.
    pub(super) async fn answer(&self, task: &Task) -> Result<Option<String>, Error> {
        let Some(work) = task.work() else { return Ok(None) };
        let answer = self.engine.read(&work.task, work.attempt, Artifact::Answer).await?;
        // Less than a message holds, so that the note of what was cut fits too.
        answer.excerpt(MAX_MESSAGE_BYTES - 100).await.map(Some)
    }

    /// The merged work of the latest plan that has ended.
    pub(super) async fn work_so_far(&self, team: &Team) -> Result<Option<WorkId>, Error> {
        let Some(plan) = team.plans.last() else { return Ok(None) };
        let run = self.board.plan(plan.as_str()).await?;
        Ok(if team.state == State::Executing { run.footing.after } else { run.work() })
    }
}
