//! Calling a runner under the limits, while its progress and log are recorded.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use callboard_core::attempt::Artifact;
use callboard_core::text::headline;
use callboard_core::{Attempt, Event, Outcome, Span, Usage, Usd};
use callboard_runners::adapters::{self, Call, Reply, Update};
use callboard_runners::awake::Stopwatch;
use callboard_runners::output::Ends;
use callboard_runners::process::Cell;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{Desk, Halt, Job};
use crate::Error;

/// How often progress and the log are stored, which bounds what a crash can lose of them.
const FLUSH: Duration = Duration::from_millis(500);

const LOG_HEAD: usize = 4 << 20;
const LOG_TAIL: usize = 1 << 20;

/// An attempt's log. Its start is stored as it comes, and its end when the attempt is over.
pub(super) struct Log {
    attempt: u32,
    ends: Ends,
    stored: u64,
}

impl Log {
    pub fn new(attempt: u32) -> Self {
        Self { attempt, ends: Ends::new(LOG_HEAD, LOG_TAIL), stored: 0 }
    }

    /// Takes what can be stored now, with its offset.
    fn take(&mut self) -> (u64, Vec<u8>) {
        let (offset, bytes) = (self.stored, self.ends.take_head());
        self.stored += bytes.len() as u64;
        (offset, bytes)
    }

    pub async fn close(self, desk: &Desk<'_>) -> Result<(), Error> {
        append_log(desk, self.attempt, self.stored, &self.ends.into_bytes()).await
    }
}

async fn append_log(desk: &Desk<'_>, attempt: u32, offset: u64, bytes: &[u8]) -> Result<(), Error> {
    if !bytes.is_empty() {
        desk.board.write_artifact(&desk.lease, attempt, Artifact::Log, offset, bytes).await?;
    }
    Ok(())
}

struct Meter<'a> {
    log: &'a mut Log,
    /// When the agent last gave a sign of life, by the call's stopwatch.
    last_sign: Duration,
    step: String,
    usage: Usage,
    unrecorded: bool,
}

impl Job<'_> {
    pub(super) fn budget_left(&self) -> Usd {
        let own = self.spec.limits.max_cost.saturating_sub(self.spent().cost_usd.unwrap_or_default());
        self.desk.watch.left((own, u64::MAX)).0
    }

    /// Makes a call on `attempt`'s account, and raises `halt` when it passes a limit.
    /// Gives the reply and the seconds it took, once every process of the call is gone.
    pub(super) async fn metered(
        &self,
        attempt: &Attempt,
        cell: &Cell,
        call: Call<'_>,
        timeout: Span,
        halt: &Halt,
        log: &mut Log,
    ) -> Result<(Reply, f64), Error> {
        let (stopwatch, is_work, limits) =
            (Stopwatch::start(), call.purpose == self.spec.purpose, &self.spec.limits);
        let step = if is_work { "working" } else { "being reviewed" }.to_owned();
        let meter = Mutex::new(Meter {
            log,
            last_sign: Duration::ZERO,
            step,
            usage: attempt.usage,
            unrecorded: true,
        });
        let meter = || meter.lock().unwrap_or_else(PoisonError::into_inner);
        let progress = |meter: &Meter<'_>| Event::Progress {
            attempt: attempt.number,
            text: meter.step.clone(),
            seconds: if is_work { stopwatch.elapsed().as_secs_f64() } else { attempt.seconds },
            usage: meter.usage,
        };
        let charge = |used: Usage| {
            self.update(attempt.number, |kept| kept.usage = attempt.usage + used);
            if let Some(overrun) = limits.attempt_overrun(used) {
                halt.raise(Outcome::CostExceeded, overrun);
            }
            let shared = self.desk.watch.charge(&self.desk.lease.task, self.used());
            if let Some(overrun) = limits.task_overrun(self.spent()).or(shared) {
                halt.raise(Outcome::CostExceeded, &overrun);
                self.halt.raise(Outcome::CostExceeded, overrun);
            }
        };
        let mut on_update = |update: Update| {
            let mut meter = meter();
            meter.last_sign = stopwatch.elapsed();
            match update {
                Update::Alive => {}
                Update::Log(bytes) => meter.log.ends.push(&bytes),
                Update::Step(step) => (meter.step, meter.unrecorded) = (headline(&step, 120), true),
                Update::Usage(used) => {
                    (meter.usage, meter.unrecorded) = (attempt.usage + used, true);
                    charge(used);
                }
            }
        };

        let ended = CancellationToken::new();
        let calling = async {
            let _ended = ended.drop_guard_ref();
            let reply = adapters::call(self.spawner, cell, call, &halt.token, &mut on_update).await;
            (reply, stopwatch.elapsed().as_secs_f64())
        };
        // The clocks have a future of their own, so that a slow database cannot delay a kill.
        let timing = ended.run_until_cancelled(async {
            let silent_at = || meter().last_sign + limits.silence.duration();
            while stopwatch.elapsed() < timeout.duration() {
                if silent_at() <= stopwatch.elapsed() {
                    return halt
                        .raise(Outcome::Timeout, format!("showed no sign of life for {}", limits.silence));
                }
                stopwatch.reach(silent_at().min(timeout.duration())).await;
            }
            halt.raise(Outcome::Timeout, format!("ran for its limit of {timeout}"))
        });
        let flush = || {
            let mut meter = meter();
            let (event, (offset, bytes)) =
                (std::mem::take(&mut meter.unrecorded).then(|| progress(&meter)), meter.log.take());
            async move {
                append_log(self.desk, attempt.number, offset, &bytes).await?;
                match event {
                    Some(event) => self.desk.record(event).await,
                    None => Ok(()),
                }
            }
        };
        let recording = async {
            while ended.run_until_cancelled(sleep(FLUSH)).await.is_some() {
                if cell.has_vanished() {
                    halt.raise(Outcome::LeaseLost, "its workspace has vanished");
                }
                // Spending that cannot be recorded has to stop.
                flush().await.inspect_err(|error| self.halt.raise(Outcome::LeaseLost, error.to_string()))?;
            }
            Ok::<(), Error>(())
        };
        self.desk.watch.tell(&self.desk.lease.task, &progress(&meter()));
        let ((reply, seconds), _, recorded) = tokio::join!(calling, timing, recording);
        let reply = recorded.and(reply.map_err(Error::from))?;
        charge(reply.usage);
        Ok((reply, seconds))
    }
}
