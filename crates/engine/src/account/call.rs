//! The one function that makes a paid call: for work, a review, a question to a volunteer, or the usher.

use std::time::Duration;

use async_trait::async_trait;
use callboard_core::attempt::Receipt;
use callboard_core::budget::Cap;
use callboard_core::log::OrLog;
use callboard_core::{Entrant, Error, Span, Usage, Usd};
use callboard_runners::adapters::{self, Call, Failure, Reply, Update};
use callboard_runners::awake::Stopwatch;
use callboard_runners::process::{Cell, Spawner};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Account;
use crate::connection::Connection;
use crate::launcher::Launcher;
use crate::stop::{Stop, StopReason};

/// How often a call's log is stored, which bounds what a crash can lose of it.
const STORE_EVERY: Duration = Duration::from_millis(500);
/// The shortest time between two writes, for a runner that reports its usage very often.
const STORE_AT_MOST_EVERY: Duration = Duration::from_millis(50);

/// The limits of one call, besides those of its account.
#[derive(Clone, Copy)]
pub(crate) struct CallLimits {
    pub timeout: Span,
    /// How long the runner may show no sign of life.
    pub silence: Option<Span>,
    pub cap: Cap,
}

/// Keeps the record of a call while it runs. `&()` keeps none.
#[async_trait]
pub(crate) trait Recorder: Sync {
    fn note(&self, _update: Update) {}

    /// Stores what has been noted, and what the call has used so far.
    async fn store(&self, _used: Usage, _seconds: f64) -> Result<(), Error> {
        Ok(())
    }
}

impl Recorder for () {}

pub(crate) struct Meter<'a> {
    pub launcher: &'a Launcher,
    pub connection: &'a Connection,
    pub account: &'a Account,
    pub limits: CallLimits,
    /// It ends the call, and is raised when the call passes a limit.
    pub stop: &'a Stop,
    pub recorder: &'a dyn Recorder,
}

/// What a running call has reported so far.
#[derive(Clone, Copy, Default)]
struct Reported {
    usage: Usage,
    /// When it last gave a sign of life, from its start.
    last_sign: Duration,
}

impl Meter<'_> {
    /// Returns once every process of the call is gone. If its runner is rate-limited, that runner is put on hold.
    pub async fn call(
        &self,
        entrant: &Entrant,
        spawner: &Spawner,
        cell: &Cell,
        mut call: Call<'_>,
    ) -> Result<(Receipt, Option<Failure>), Error> {
        call.max_cost = call.max_cost.min(self.account.left().max_cost);
        let stopwatch = Stopwatch::start();
        let reported = tokio::sync::watch::Sender::new(Reported::default());
        let mut on_update = |update: Update| {
            // Only new usage wakes the recording.
            reported.send_if_modified(|reported| {
                reported.last_sign = stopwatch.elapsed();
                let Update::Usage(usage) = update else { return false };
                self.charge(std::mem::replace(&mut reported.usage, usage), usage);
                true
            });
            self.recorder.note(update);
        };

        let ended = CancellationToken::new();
        let calling = async {
            let _ended = ended.drop_guard_ref();
            let reply = adapters::call(spawner, cell, call, &self.stop.token, &mut on_update).await;
            (reply, stopwatch.elapsed().as_secs_f64())
        };
        // The limits are watched apart from the recording, so that a slow database cannot delay a kill.
        let guarding = ended.run_until_cancelled(async {
            self.stop.raise(tokio::select! {
                why = self.wait_for_timeout(&stopwatch, &reported) => StopReason::TimedOut(why),
                why = self.account.wait_for_overrun() => StopReason::OthersOverspent(why),
            });
        });
        let recording = async {
            let recorded = self.record(cell, &stopwatch, reported.subscribe(), &ended).await;
            // Spending that cannot be recorded has to stop.
            recorded.inspect_err(|error| self.stop.raise(StopReason::Fault(error.to_string())))
        };
        let ((reply, seconds), _, recorded) = tokio::join!(calling, guarding, recording);
        let Reply { usage, failure } = recorded.and(reply.map_err(Error::from))?;

        let counted = reported.borrow().usage;
        self.charge(counted, usage);
        self.recorder.store(usage, seconds).await?;
        tracing::info!(%entrant, seconds, tokens = usage.tokens, dollars = usage.cost_usd.map(Usd::dollars), "the call has ended");
        if let Some(Failure::RateLimited { reset, message }) = &failure {
            self.connection.hold(&entrant.runner, *reset, message).await?;
        }
        Ok((Receipt { entrant: entrant.clone(), seconds, usage }, failure))
    }

    fn charge(&self, before: Usage, after: Usage) {
        let was_overrun = self.account.overrun().is_some();
        self.account.charge(before, after);
        match (self.limits.cap.passed_by(after), self.account.overrun()) {
            (Some(how), _) => self.stop.raise(StopReason::OverBudget(how)),
            (None, Some(why)) if was_overrun => self.stop.raise(StopReason::OthersOverspent(why)),
            (None, Some(why)) => self.stop.raise(StopReason::OverBudget(why)),
            (None, None) => {}
        }
    }

    async fn wait_for_timeout(
        &self,
        stopwatch: &Stopwatch,
        reported: &tokio::sync::watch::Sender<Reported>,
    ) -> String {
        let timeout = self.limits.timeout;
        let silence = self.limits.silence.unwrap_or(timeout);
        while stopwatch.elapsed() < timeout.duration() {
            let silent_at = reported.borrow().last_sign + silence.duration();
            if silent_at <= stopwatch.elapsed() {
                return format!("showed no sign of life for {silence}");
            }
            stopwatch.reach(silent_at.min(timeout.duration())).await;
        }
        format!("ran for its limit of {timeout}")
    }

    /// Stores the call's progress until it has `ended`. After each report of usage it also reads what others have spent.
    async fn record(
        &self,
        cell: &Cell,
        stopwatch: &Stopwatch,
        mut reported: tokio::sync::watch::Receiver<Reported>,
        ended: &CancellationToken,
    ) -> Result<(), Error> {
        while let Some(waited) = ended.run_until_cancelled(timeout(STORE_EVERY, reported.changed())).await {
            if cell.has_vanished() {
                self.stop.raise(StopReason::Fault("its workspace has vanished".into()));
            }
            let usage = reported.borrow_and_update().usage;
            self.recorder.store(usage, stopwatch.elapsed().as_secs_f64()).await?;
            if waited.is_ok() {
                let refreshing = async {
                    self.account.refresh().await.or_log("read the budgets");
                    sleep(STORE_AT_MOST_EVERY).await;
                };
                ended.run_until_cancelled(refreshing).await;
            }
        }
        Ok(())
    }
}
