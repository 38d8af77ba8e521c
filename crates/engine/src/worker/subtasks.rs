//! Doing a task's subtasks beside it, one at a time, so that an agent which waits for one needs no other worker.

use std::time::Duration;

use callboard_core::board::{Offer, Stance, StanceKind, Target};
use callboard_core::task::Base;
use callboard_core::{Event, Task, TaskId, Usd};
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::{Report, Shift, Worker};
use crate::board::{Board, Filter, MAX_WAIT};
use crate::job::{self, Engagement};
use crate::{Budget, Engine, Error, Watch};

/// Before listening for subtasks, which a quick task then never pays for, and again after a failure.
const PAUSE: Duration = Duration::from_millis(200);

/// A task that this process holds, as its subtasks see it.
struct Parent<'a> {
    engine: &'a Engine,
    board: &'a dyn Board,
    id: TaskId,
    base: Base,
    max_cost: Usd,
    watch: Watch,
    /// The worker that claimed it. `None`: it is a run.
    worker: Option<(&'a Worker<'a>, &'a Offer)>,
}

impl Engine {
    /// Works on a task that this process has started, and on its subtasks.
    pub(crate) async fn work_on_own(&self, engagement: Engagement, watch: &Watch) -> Result<Task, Error> {
        work(self, engagement, watch, None).await
    }
}

impl Worker<'_> {
    pub(super) async fn work_with_subtasks(
        &self,
        engagement: Engagement,
        offer: &Offer,
        watch: &Watch,
    ) -> Result<Task, Error> {
        work(self.engine, engagement, watch, Some((self, offer))).await
    }

    /// Whether the subtask is for this worker. A run also routes those that the board could not.
    async fn is_for_me(&self, subtask: &Task, offer: &Offer) -> Result<bool, Error> {
        let Some(ticket) = subtask.ticket.as_ref().filter(|ticket| ticket.to != Target::Goal) else {
            return Ok(false);
        };
        let Some(agent) = &ticket.assignee else { return Ok(self.base.is_some()) };
        if offer.agents.iter().any(|offered| offered.id == *agent) {
            return Ok(true);
        }
        if let (Some(_), Target::Agent(_)) = (&self.base, &ticket.to) {
            let why = self.engine.named(agent.as_str(), None).err().map(|problem| problem.with_hint());
            let reason = why.unwrap_or_else(|| format!("no agent named exactly `{agent}` can start now"));
            let stance = Stance { kind: StanceKind::GaveUp, why: Some(reason) };
            self.board.take_stance(&subtask.id, &offer.outfit, &stance).await?;
        }
        Ok(false)
    }
}

/// Boxed, since a subtask comes through here again.
fn work<'a>(
    engine: &'a Engine,
    engagement: Engagement,
    watch: &'a Watch,
    worker: Option<(&'a Worker<'a>, &'a Offer)>,
) -> BoxFuture<'a, Result<Task, Error>> {
    Box::pin(async move {
        let (limits, whose) = (engagement.spec.limits, format!("task {}", engagement.lease.task));
        let delegated = Some(Budget::new(&whose, limits.max_cost, limits.max_total_tokens));
        let parent = Parent {
            engine,
            board: engine.board().await?,
            id: engagement.lease.task.clone(),
            base: engagement.spec.base.clone(),
            max_cost: limits.max_cost,
            watch: Watch { delegated, ..watch.clone() },
            worker,
        };
        // A worker gets to what is left in its own time. After a run there may be nobody.
        let is_run = worker.is_none_or(|(worker, _)| worker.base.is_some());
        let ended = CancellationToken::new();
        let working = async {
            let task = Box::pin(job::work(engine, engagement, &parent.watch)).await;
            ended.cancel();
            let is_wanted = task.as_ref().is_ok_and(|task| task.status.has_result());
            if is_run && !is_wanted {
                parent.warn_of(parent.cancel_subtasks().await);
            }
            (task, is_wanted)
        };
        let ((task, is_wanted), ()) = tokio::join!(working, parent.attend(&ended));
        if is_run && is_wanted {
            parent.warn_of(parent.finish_subtasks().await);
        }
        task
    })
}

impl Parent<'_> {
    /// Takes subtasks as they are posted, until the task has `ended`.
    async fn attend(&self, ended: &CancellationToken) {
        let mut passed = Vec::new();
        while self.watch.guest.is_none() {
            let listening = async {
                tokio::time::sleep(PAUSE).await;
                self.board.open_subtasks(&self.id, &passed, MAX_WAIT).await
            };
            match ended
                .run_until_cancelled(listening)
                .await
                .map(|open| open.map(|open| open.into_iter().next()))
            {
                None => return,
                Some(Ok(Some(subtask))) => {
                    passed.push(subtask.id.clone());
                    self.warn_of(self.take(&subtask).await);
                }
                // Those passed over may have been approved or let go since.
                Some(Ok(None)) => passed.clear(),
                Some(Err(_)) => drop(ended.run_until_cancelled(tokio::time::sleep(super::SETBACK)).await),
            }
        }
    }

    /// Does the subtasks that nobody waited for, and leaves none open that nobody would take.
    async fn finish_subtasks(&self) -> Result<(), Error> {
        let open = self.board.open_subtasks(&self.id, &[], Duration::ZERO).await?;
        for subtask in &open {
            self.warn_of(self.take(subtask).await);
        }
        let is_alone = !open.is_empty() && !self.engine.is_shared() && self.board.offers().await?.is_empty();
        if is_alone || self.watch.stop.is_cancelled() { self.cancel_subtasks().await } else { Ok(()) }
    }

    async fn cancel_subtasks(&self) -> Result<(), Error> {
        let subtasks =
            self.board.tasks(&Filter { parent: Some(self.id.clone()), ..Filter::default() }).await?;
        for subtask in subtasks.iter().filter(|subtask| !subtask.status.is_finished()) {
            self.board.cancel(&subtask.id).await?;
            let why = subtask.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
            let text = format!("subtask {} is cancelled, as its run has ended{why}", subtask.id);
            self.watch.tell(&self.id, &Event::Warning { text });
        }
        Ok(())
    }

    async fn take(&self, subtask: &Task) -> Result<(), Error> {
        if self.watch.stop.is_cancelled() {
            return Ok(());
        }
        if let Some((worker, offer)) = self.worker {
            return self.take_as(worker, offer, subtask).await;
        }
        let report = |report| {
            if let Report::Warning(text) = report {
                self.watch.tell(&self.id, &Event::Warning { text });
            }
        };
        let shift = Shift::SINGLE;
        let worker = Worker::new(self.engine, &shift, &self.watch, &report).await?;
        let worker = Worker { base: Some(self.base.clone()), ..worker };
        self.take_as(&worker, &worker.outfit().await?.offer, subtask).await
    }

    async fn take_as(&self, worker: &Worker<'_>, offer: &Offer, subtask: &Task) -> Result<(), Error> {
        if !worker.is_for_me(subtask, offer).await? {
            return Ok(());
        }
        let spent = self.board.task(self.id.as_str()).await?.usage + self.watch.spent_on_subtasks();
        let left = self.max_cost.saturating_sub(spent.cost_usd.unwrap_or_default());
        let Some(mut claim) = worker.board.claim(&subtask.id, offer).await? else { return Ok(()) };
        if let Some(limits) = claim.task.ticket.as_mut().map(|ticket| &mut ticket.limits) {
            limits.max_cost = Some(limits.max_cost.map_or(left, |asked| asked.min(left)));
        }
        Box::pin(worker.carry_out(claim, None, offer, &self.watch_for_subtask())).await
    }

    /// It counts what subtasks use. Whoever follows a run follows one task, and hears of the others as notices.
    fn watch_for_subtask(&self) -> Watch {
        let (outer, parent, is_run) = (self.watch.clone(), self.id.clone(), self.worker.is_none());
        let watch = Watch::new(move |task, event| {
            let news = match event {
                _ if !is_run => return outer.tell(task, event),
                Event::AttemptStarted { attempt } => format!("{} is at work", attempt.entrant),
                Event::Ended { ending } => ending.status().to_string(),
                _ => return,
            };
            outer.tell(&parent, &Event::Notice { text: format!("subtask {task}: {news}") });
        });
        let budgets = self.watch.budgets.iter().chain(&self.watch.delegated).cloned().collect();
        Watch { stop: self.watch.stop.clone(), budgets, ..watch }
    }

    /// A subtask's trouble is no reason to fail its parent.
    fn warn_of(&self, result: Result<(), Error>) {
        if let Err(error) = result {
            self.watch
                .tell(&self.id, &Event::Warning { text: format!("a subtask was left as it is: {error}") });
        }
    }
}
