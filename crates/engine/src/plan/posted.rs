//! Steps that go on the board, for a worker to take under its owner's consent.

use std::num::NonZeroU64;
use std::sync::atomic::{AtomicBool, Ordering};

use callboard_core::board::Posting;
use callboard_core::limits::LimitOverrides;
use callboard_core::part::WorkId;
use callboard_core::plan::{StepState, StepStatus};
use callboard_core::{Event, Limits, Outcome, Status, Task, TaskId};
use tokio::time::sleep;

use super::conduct::Conductor;
use crate::{Error, Request};

impl Conductor<'_> {
    /// Posts a step. It can spend no more than the plan has left, even if this process dies.
    pub(super) async fn post(
        &self,
        posting: Posting,
        request: Request,
        builds_on: Vec<WorkId>,
    ) -> Result<Task, Error> {
        let engine = self.engine();
        let own = Limits::default().with(engine.project.config.limits).with(request.limits);
        let (dollars, tokens) = self.watch.left((own.max_cost, own.max_total_tokens.get()));
        let posting = Posting {
            labels: request.labels,
            part_of: request.part_of,
            briefing: request.briefing,
            limits: LimitOverrides {
                max_cost: Some(dollars),
                max_total_tokens: NonZeroU64::new(tokens),
                ..request.limits
            },
            builds_on,
            ..posting
        };
        let place = self.place.get_or_try_init(|| engine.place_at(&self.footing.base)).await?;
        let crate::Posted { task, warnings } = engine.post_at(posting, place, None).await?;
        for text in warnings {
            self.desk.watch.tell(&self.task.id, &Event::Warning { text });
        }
        Ok(task)
    }

    /// Follows a posted step to its end, and counts what it spends as it goes.
    pub(super) async fn follow_posted(
        &self,
        place: usize,
        task: &Task,
        state: &mut StepState,
    ) -> Result<Option<WorkId>, Error> {
        *state = state.clone().following(task);
        self.report(place, state).await?;
        let (id, is_open) = (&task.id, AtomicBool::new(task.status == Status::Open));
        let following = self.engine().follow(id, &self.watch, |task| {
            is_open.store(task.status == Status::Open, Ordering::Relaxed);
            self.watch.charge(id, task.usage);
        });
        let neglected = async {
            let Some(wait) = self.plan.steps[place].wait else { return std::future::pending().await };
            sleep(wait.duration()).await;
            while !is_open.load(Ordering::Relaxed) {
                sleep(wait.duration()).await;
            }
            let why = self.desk.board.task(id.as_str()).await.ok().and_then(|task| task.reason);
            format!("no worker took it in {wait}{}", why.map(|why| format!(": {why}")).unwrap_or_default())
        };
        let (ended, cause) = tokio::select! {
            task = following => match task? {
                task if task.status.is_finished() => (Some(task), None),
                // Unless the plan was stopped, it was declined.
                task => (None, task.reason.filter(|_| !self.watch.stop.is_cancelled())),
            },
            cause = self.watch.overrun() => (None, Some(cause)),
            cause = neglected => (None, Some(cause)),
        };
        let task = match ended {
            Some(task) => task,
            // It is the plan that is in trouble, and its next round can take the step up again.
            None if matches!(self.halt.reason(), Some((Outcome::LeaseLost, _))) => return Ok(None),
            None => self.dismiss(id).await?,
        };
        *state = state.clone().following(&task);
        if let (Some(cause), None) = (cause, task.work()) {
            (state.status, state.reason) = (StepStatus::Failed, Some(cause));
        }
        Ok(task.work())
    }

    /// Cancels a task of the plan's, and gives it as it then is.
    pub(super) async fn dismiss(&self, id: &TaskId) -> Result<Task, Error> {
        let task = match Box::pin(self.engine().stop(id)).await {
            // It has just ended, or its worker has yet to hear.
            Err(Error::Refused(_)) => self.desk.board.task(id.as_str()).await?,
            stopped => stopped?,
        };
        self.watch.charge(id, task.usage);
        Ok(task)
    }
}
