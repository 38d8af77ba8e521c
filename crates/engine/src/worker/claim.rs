//! From a claim to a task that this machine can run: its own checks, its own limits, a commit that it trusts.

use std::num::NonZeroU64;

use callboard_core::board::{Claim, Offer, Target, Ticket};
use callboard_core::limits::LimitOverrides;
use callboard_core::{AgentId, Event, Limits, Problem, Task, TaskSpec};

use super::{Report, Worker};
use crate::job::{Assignment, Engagement};
use crate::tenure::Tenure;
use crate::{Budget, Error, Prepared, Request, Watch};

impl Worker<'_> {
    /// Works on a claimed task, by `volunteer` or else by its assignee. Only a failing board is an error.
    pub(super) async fn carry_out(
        &self,
        claim: Claim,
        volunteer: Option<AgentId>,
        offer: &Offer,
        watch: &Watch,
    ) -> Result<(), Error> {
        let (lease, outfit) = (claim.lease.clone(), &offer.outfit);
        if let Some(holder) = claim.task.holder.clone() {
            watch.tell(&lease.task, &Event::Claimed { holder });
        }
        let watch = &match claim.daily_left {
            Some(left) => watch.within(Budget::allowance(&self.owner, &claim.task, left)),
            None => watch.clone(),
        };
        let preparing = async {
            let prepared = self.prepare(&claim, volunteer).await?;
            self.board.record(&lease, &Event::Specified { spec: prepared.spec.clone().into() }).await?;
            Ok::<_, Error>((
                prepared,
                self.share_in_plan(&claim.task).await?,
                Tenure::acquire(self.engine, lease.task.clone(), Some(lease.epoch)).await?,
            ))
        };
        // A fetch can outlast a lease.
        let renewing = async {
            let span = self.engine.runs().lease;
            loop {
                tokio::time::sleep(span.duration() / 3).await;
                let _ = self.board.renew(&lease, span).await;
            }
        };
        let prepared = tokio::select! { prepared = preparing => prepared, never = renewing => never };

        let result = match prepared {
            Ok((Prepared { spec, notes, lineup }, share, tenure)) => {
                let (assignment, posted) = (Assignment::Attempt(lineup), Some(outfit.clone()));
                let engagement = Engagement { tenure, lease: lease.clone(), spec, assignment, notes, posted };
                match share {
                    Some(share) => {
                        let watch = watch.within(share.budget.clone());
                        tokio::select! {
                            result = self.work_with_subtasks(engagement, offer, &watch) => result,
                            never = self.keep_up_with(&share) => match never {},
                        }
                    }
                    None => self.work_with_subtasks(engagement, offer, watch).await,
                }
            }
            Err(error @ (Error::LeaseLost(_) | Error::Unavailable(_) | Error::Store(_))) => Err(error),
            Err(error) => self.board.release(&lease, &error.to_string(), Some(outfit)).await.and(Err(error)),
        };
        match result {
            Ok(task) => (self.report)(Report::Left(task.into())),
            Err(error @ (Error::Unauthorized(_) | Error::Unavailable(_) | Error::Store(_))) => {
                return Err(error);
            }
            Err(Error::LeaseLost(task)) => (self.report)(Report::Warning(format!(
                "this worker lost its lease on task {task}, so it has stopped and dropped the work that was not yet stored"
            ))),
            Err(error) => (self.report)(Report::Warning(format!("gave up task {}: {error}", lease.task))),
        }
        Ok(())
    }

    /// Uses only what the task's poster said. Its stored spec may hold another worker's commands.
    async fn prepare(&self, claim: &Claim, volunteer: Option<AgentId>) -> Result<Prepared, Error> {
        let (engine, task) = (self.engine, &claim.task);
        let ticket = task.ticket.as_ref().ok_or_else(|| Problem::new("the task was not posted"))?;
        let guest = self.watch.guest.as_ref().map(|guest| guest.lineup());
        // With neither, it is a run's subtask that the board had no offer to route to.
        let agent = volunteer.or_else(|| ticket.assignee.clone()).filter(|_| guest.is_none());
        let checks =
            ticket.checks.iter().map(|name| engine.named_check(name)).collect::<Result<Vec<_>, _>>()?;
        let request = Request {
            agent: agent.as_ref().map(AgentId::to_string),
            position: task.spec.position.clone(),
            labels: task.spec.labels.clone(),
            topic: task.spec.topic.clone(),
            written_by: task.spec.written_by,
            checks: (!checks.is_empty()).then_some(checks),
            allow_edit: ticket.allow_edit.clone(),
            limits: self.limits(task, ticket),
            bounty: task.spec.bounty,
            purpose: task.spec.purpose,
            part_of: task.spec.part_of.clone(),
            briefing: task.spec.briefing.clone(),
            ..Request::new(&task.spec.text)
        };
        let Prepared { mut spec, mut notes, mut lineup } = engine.prepare_for(request, guest).await?;
        // Even the name `project` means here what it meant to the board.
        spec.topic = task.spec.topic.clone().or(spec.topic);
        if let Some(left) = claim.tokens_left {
            let allowed = NonZeroU64::new(
                left.saturating_add(task.attempts.iter().filter_map(|attempt| attempt.usage.tokens).sum()),
            );
            spec.limits.max_total_tokens =
                spec.limits.max_total_tokens.min(allowed.unwrap_or(NonZeroU64::MIN));
        }

        let why = match ticket.to {
            Target::Agent(_) => "named",
            Target::Goal => "volunteered",
            Target::Any => "the best fit on offer",
        };
        lineup.0.iter_mut().filter(|_| agent.is_some()).for_each(|contender| contender.why = why.into());
        if let Some(agent) = agent.filter(|_| ticket.to == Target::Any && self.shift.agents.is_empty()) {
            // After a failure it passes to the others here that fit, if there are any, as in a run.
            let others = engine.lineup(&TaskSpec { agent: None, ..spec.clone() }, &mut Vec::new()).await;
            let best = others
                .iter()
                .flat_map(|others| &others.0)
                .map(|contender| contender.fit)
                .fold(f64::MIN_POSITIVE, f64::max);
            lineup.0.iter_mut().for_each(|contender| contender.fit = best);
            lineup.0.extend(
                others.into_iter().flat_map(|others| others.0).filter(|other| other.entrant.agent != agent),
            );
        }

        let (project, dir) = (&engine.project, spec.base.dir.clone());
        project.create_state()?;
        spec.base = match (&self.base, &ticket.commit, project.repo.head().await) {
            (Some(base), ..) => base.clone(),
            (None, Some(commit), _) => {
                project.repo.base_at(&task.id, &dir, commit, task.poster == self.owner).await?
            }
            (None, None, Some(head)) => project.repo.base_at(&task.id, &dir, &head, true).await?,
            (None, None, None) => project.repo.snapshot(&task.id, &dir, &project.warm(&dir)).await?,
        };
        // A parent's base has that work already.
        if !task.spec.builds_on.is_empty() && self.base.is_none() {
            spec.builds_on = task.spec.builds_on.clone();
            spec.base = engine.lay_over(&spec, task.poster == self.owner).await?;
        }
        // What was chosen for want of config is the same for every task, and no news to the poster.
        notes.retain(|note| matches!(note, Event::Warning { .. }));
        Ok(Prepared { spec, notes, lineup })
    }

    /// The poster's limits. Another member's can only lower the owner's.
    fn limits(&self, task: &Task, ticket: &Ticket) -> LimitOverrides {
        let asked = ticket.limits;
        if task.poster == self.owner && ticket.parent.is_none() {
            return asked;
        }
        let config = &self.engine.project.config;
        let own = Limits {
            attempts: self.engine.usual_attempts(config.learning.effort, false),
            ..Limits::default().with(config.limits)
        };
        LimitOverrides {
            timeout: asked.timeout.map(|limit| limit.min(own.timeout)),
            silence: asked.silence.map(|limit| limit.min(own.silence)),
            attempts: asked.attempts.map(|limit| limit.min(own.attempts)),
            max_tokens: asked.max_tokens.map(|limit| limit.min(own.max_tokens)),
            max_total_tokens: asked.max_total_tokens.map(|limit| limit.min(own.max_total_tokens)),
            max_cost: asked.max_cost.map(|limit| limit.min(own.max_cost)),
        }
    }
}
