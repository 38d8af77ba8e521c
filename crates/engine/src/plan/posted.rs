//! Steps that go on the board, for a worker to take under its owner's consent.

use std::sync::atomic::{AtomicBool, Ordering};

use callboard_core::board::{Posting, Target};
use callboard_core::log::OrLog;
use callboard_core::part::WorkId;
use callboard_core::plan::{Step, StepState, StepStatus};
use callboard_core::{Error, Event, Limits, Status, Task};
use tokio::time::sleep;

use super::schedule::PlanMaker;
use crate::posting::{Posted, place_at, post_at};
use crate::recovery;
use crate::request::Request;
use crate::round::Services;
use crate::stop::StopReason;

impl PlanMaker<'_> {
    /// Posts a step. It can spend no more than the plan has left, even if this process dies.
    pub(super) async fn post(
        &self,
        request: Request,
        to: &Target,
        step: &Step,
        builds_on: Vec<WorkId>,
    ) -> Result<Task, Error> {
        let Services { project, connection, chooser, .. } = self.services;
        let own = Limits::default().with(project.config.limits).with(request.limits);
        let posting = request.into_posting(self.round.account.left().min(own.cap()), builds_on);
        let posting = Posting { to: to.clone(), member: step.member.clone(), ..posting };
        let base =
            self.posting_base.get_or_try_init(|| place_at(connection, &self.starting_point.base)).await?;
        let Posted { task, warnings } = post_at(chooser, posting, base, None).await?;
        for text in warnings {
            self.round.writer.watch.tell(&self.round.task.id, &Event::Warning { text });
        }
        Ok(task)
    }

    /// Follows a posted step to its end.
    pub(super) async fn follow_posted(
        &self,
        place: usize,
        task: &Task,
        state: &mut StepState,
    ) -> Result<Option<WorkId>, Error> {
        *state = state.clone().following(task);
        self.report(place, state).await?;
        let (id, is_open) = (&task.id, AtomicBool::new(task.status == Status::Open));
        let following = self.services.connection.follow(id, &self.watch, |task| {
            is_open.store(task.status == Status::Open, Ordering::Relaxed);
        });
        let neglected = async {
            let Some(wait) = self.plan.steps[place].wait else { return std::future::pending().await };
            sleep(wait.duration()).await;
            while !is_open.load(Ordering::Relaxed) {
                sleep(wait.duration()).await;
            }
            let why = self
                .round
                .writer
                .board
                .task(id.as_str())
                .await
                .or_log("read a posted step")
                .and_then(|task| task.reason);
            format!("no worker took it in {wait}{}", why.map(|why| format!(": {why}")).unwrap_or_default())
        };
        let (ended, cause) = tokio::select! {
            task = following => match task? {
                task if task.status.is_finished() => (Some(task), None),
                // Unless the plan was stopped, it was declined.
                task => (None, task.reason.filter(|_| !self.watch.stop.is_cancelled())),
            },
            cause = self.round.account.wait_for_overrun() => (None, Some(cause)),
            cause = neglected => (None, Some(cause)),
        };
        let task = match ended {
            Some(task) => task,
            // It is the plan that is in trouble, and its next round can take the step up again.
            None if matches!(
                self.round.stop.reason(),
                Some(StopReason::LeaseLost(_) | StopReason::Fault(_))
            ) =>
            {
                return Ok(None);
            }
            None => self.cancel_task(task).await?,
        };
        self.round.account.refresh().await.or_log("read the budgets");
        *state = state.clone().following(&task);
        if let (Some(cause), None) = (cause, task.work()) {
            (state.status, state.reason) = (StepStatus::Failed, Some(cause));
        }
        Ok(task.work())
    }

    /// Cancels a task of the plan's, and gives it as it then is.
    pub(super) async fn cancel_task(&self, task: &Task) -> Result<Task, Error> {
        recovery::cancel_if_active(self.services.connection, task).await?;
        self.round.writer.board.task(task.id.as_str()).await
    }
}
