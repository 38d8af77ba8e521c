//! Doing a task's subtasks beside it, one at a time, so that an agent which waits for one needs no other worker.

use std::time::Duration;

use callboard_board::{Board, Filter, MAX_WAIT};
use callboard_core::board::{Offer, Stance, StanceKind, Target};
use callboard_core::log::OrLog;
use callboard_core::{Error, Event, Task, Usage};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::{RETRY_AFTER, Report, Shift, Worker};
use crate::round::Round;

/// The wait before listening for subtasks, which spares a quick task the request.
const PAUSE: Duration = Duration::from_millis(200);

/// The subtasks of a task that this process holds.
pub(crate) struct Subtasks<'a> {
    round: &'a Round<'a>,
    /// The worker that claimed the task, with its offer. `None`: the task is a run.
    worker: Option<(&'a Worker<'a>, &'a Offer)>,
}

impl<'a> Subtasks<'a> {
    pub fn of_run(round: &'a Round<'a>) -> Self {
        Self { round, worker: None }
    }

    pub(super) fn of_claim(round: &'a Round<'a>, worker: &'a Worker<'a>, offer: &'a Offer) -> Self {
        Self { round, worker: Some((worker, offer)) }
    }

    /// Does the subtasks that are posted while the round is `finishing`, and gives the task as it ended.
    ///
    /// Boxed because this future is recursive: a subtask may have subtasks of its own.
    pub fn done_during(
        self,
        finishing: impl Future<Output = Result<Task, Error>> + Send + 'a,
    ) -> BoxFuture<'a, Result<Task, Error>> {
        let finishing = finishing.boxed();
        Box::pin(async move {
            // A worker gets to the subtasks that are left in its own time. After a run there may be nobody to do them.
            let is_run = self.worker.is_none_or(|(worker, _)| worker.base.is_some());
            let ended = CancellationToken::new();
            let working = async {
                let task = finishing.await;
                ended.cancel();
                let has_result = task.as_ref().is_ok_and(|task| task.status.has_result());
                if is_run && !has_result {
                    self.warn_of(self.cancel_subtasks().await);
                }
                (task, has_result)
            };
            let ((task, has_result), ()) = tokio::join!(working, self.attend(&ended));
            if is_run && has_result {
                self.warn_of(self.finish_subtasks().await);
            }
            if let Ok(task) = &task {
                self.tell_total(task).await.or_log("add up what the task has used");
            }
            task
        })
    }

    /// A task's own usage leaves out that of its subtasks, which its budget also has to cover.
    async fn tell_total(&self, task: &Task) -> Result<(), Error> {
        let account = &self.round.account;
        account.refresh_if_due().await?;
        let Usage { tokens, cost_usd, .. } = account.spent();
        let total = match (cost_usd.filter(|cost| *cost > task.usage.cost_usd.unwrap_or_default()), tokens) {
            (Some(cost), _) => cost.to_string(),
            (None, Some(tokens)) if tokens > task.usage.tokens.unwrap_or(0) => format!("{tokens} tokens"),
            _ => return Ok(()),
        };
        let text = format!("with its subtasks, the task has used {total}");
        let event = match account.exhausted() {
            Some(spent) => Event::Warning { text: format!("{text}, and {spent}") },
            None => Event::Notice { text },
        };
        self.round.writer.watch.tell(&task.id, &event);
        Ok(())
    }

    /// Takes subtasks as they are posted, until the task has `ended`.
    async fn attend(&self, ended: &CancellationToken) {
        let mut passed = Vec::new();
        loop {
            let listening = async {
                tokio::time::sleep(PAUSE).await;
                self.board().await?.open_subtasks(&self.round.task.id, &passed, MAX_WAIT).await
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
                Some(Err(error)) => {
                    tracing::warn!("cannot list the open subtasks: {error}");
                    ended.run_until_cancelled(tokio::time::sleep(RETRY_AFTER)).await;
                }
            }
        }
    }

    /// Does the subtasks that nobody waited for, and leaves none open that nobody would take.
    async fn finish_subtasks(&self) -> Result<(), Error> {
        let open = self.board().await?.open_subtasks(&self.round.task.id, &[], Duration::ZERO).await?;
        for subtask in &open {
            self.warn_of(self.take(subtask).await);
        }
        let is_alone = !open.is_empty()
            && !self.round.services.connection.is_shared()
            && self.board().await?.offers().await?.is_empty();
        if is_alone || self.round.writer.watch.stop.is_cancelled() {
            self.cancel_subtasks().await
        } else {
            Ok(())
        }
    }

    async fn cancel_subtasks(&self) -> Result<(), Error> {
        let subtasks = self
            .board()
            .await?
            .tasks(&Filter { parent: Some(self.round.task.id.clone()), ..Filter::default() })
            .await?;
        for subtask in subtasks.iter().filter(|subtask| !subtask.status.is_finished()) {
            self.board().await?.cancel(&subtask.id).await?;
            let why = subtask.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
            let text = format!("subtask {} is cancelled, as its run has ended{why}", subtask.id);
            self.round.writer.watch.tell(&self.round.task.id, &Event::Warning { text });
        }
        Ok(())
    }

    async fn take(&self, subtask: &Task) -> Result<(), Error> {
        if self.round.writer.watch.stop.is_cancelled() {
            return Ok(());
        }
        if let Some((worker, offer)) = self.worker {
            return self.take_as(worker, offer, subtask).await;
        }
        let report = |report| {
            if let Report::Warning(text) = report {
                self.round.writer.watch.tell(&self.round.task.id, &Event::Warning { text });
            }
        };
        let shift = Shift::SINGLE;
        let worker = Worker::new(self.round.services, &shift, self.round.writer.watch, &report).await?;
        let worker = Worker { base: Some(self.round.spec().base.clone()), ..worker };
        self.take_as(&worker, &worker.offering().await?.offer, subtask).await
    }

    async fn take_as(&self, worker: &Worker<'_>, offer: &Offer, subtask: &Task) -> Result<(), Error> {
        if !worker.is_for_me(subtask, offer).await? {
            return Ok(());
        }
        let Some(claim) = worker.board.claim(&subtask.id, offer).await? else { return Ok(()) };
        // Whoever follows a run follows one task, and hears of the others as notices.
        let (parent, is_run) = (self.round.task.id.clone(), self.worker.is_none());
        let watch = self.round.writer.watch.through(move |outer, task, event| {
            let news = match event {
                _ if !is_run => return outer.tell(task, event),
                Event::AttemptStarted { attempt } => format!("{} is at work", attempt.entrant),
                Event::Ended { ending } => ending.status().to_string(),
                _ => return,
            };
            outer.tell(&parent, &Event::Notice { text: format!("subtask {task}: {news}") });
        });
        Box::pin(worker.carry_out(claim, None, offer, Some(&self.round.account), &watch)).await
    }

    /// Nothing is lost by giving up on a board that does not answer, so this is not the patient one.
    async fn board(&self) -> Result<&dyn Board, Error> {
        self.round.services.connection.board().await
    }

    /// A subtask's trouble is no reason to fail its parent.
    fn warn_of(&self, result: Result<(), Error>) {
        if let Err(error) = result {
            self.round.writer.watch.tell(
                &self.round.task.id,
                &Event::Warning { text: format!("a subtask was left as it is: {error}") },
            );
        }
    }
}

impl Worker<'_> {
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
            let why =
                self.services.agents.named(agent.as_str(), None).err().map(|problem| problem.with_hint());
            let reason = why.unwrap_or_else(|| format!("no agent named exactly `{agent}` can start now"));
            let stance = Stance { kind: StanceKind::GaveUp, why: Some(reason) };
            self.board.take_stance(&subtask.id, &offer.config_digest, &stance).await?;
        }
        Ok(false)
    }
}
