//! Getting a task's lease and keeping it, and hearing from the board that the work is to stop.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use callboard_board::MAX_WAIT;
use callboard_core::board::Claim;
use callboard_core::task::Lease;
use callboard_core::{Error, Event, TaskSpec};
use tokio::time::{sleep, timeout};

use super::writer::TaskWriter;
use super::{Round, Start};
use crate::connection::Connection;
use crate::stop::{Stop, StopReason};

/// The wait before listening for `cancel`, which spares a quick task the request. It is also the wait after a failure.
const PAUSE: Duration = Duration::from_millis(200);

/// Runs `specify`, and puts the spec that it gives on the board.
pub(super) async fn obtain<T>(
    connection: &Connection,
    start: Start<'_>,
    specify: impl Future<Output = Result<(TaskSpec, T), Error>>,
) -> Result<(Lease, TaskSpec, T), Error> {
    let obtaining = async {
        let (spec, rest) = specify.await?;
        let (board, holder) = (connection.board().await?, connection.lease_holder());
        let lease = match start {
            Start::New(id) => board.start(id, &spec, &holder).await?,
            Start::Again(id) => board.restart(id, &spec, &holder).await?,
            Start::Claimed(Claim { lease, .. }, _) => {
                let specified = Event::Specified { spec: spec.clone().into() };
                connection.patient_board().await?.record(lease, &specified).await?;
                lease.clone()
            }
        };
        Ok((lease, spec, rest))
    };
    let Start::Claimed(claim, _) = start else { return obtaining.await };
    // Fetching the task's commit can take longer than the claim's lease lasts.
    tokio::select! { obtained = obtaining => obtained, lost = renew(connection, &claim.lease, None) => Err(lost) }
}

/// Renews the round's lease, and stops the round if the lease is lost or the task is cancelled.
pub(super) async fn keep(round: &Round<'_>) -> Infallible {
    let TaskWriter { connection, board, lease, .. } = &round.writer;
    let renewing = async {
        // Only a posted task goes to someone else when its lease runs out.
        let lost = renew(connection, lease, round.claimant.map(|_| &round.stop)).await;
        round.stop.raise(StopReason::LeaseLost(lost.to_string()));
    };
    let listening = async {
        loop {
            sleep(PAUSE).await;
            match board.cancel_requested(lease, MAX_WAIT).await {
                Ok(false) => {}
                Ok(true) => return round.stop.raise(StopReason::CancelRequested),
                Err(lost @ (Error::LeaseLost(_) | Error::Unauthorized(_))) => {
                    return round.stop.raise(StopReason::LeaseLost(lost.to_string()));
                }
                Err(error) => tracing::warn!("cannot ask whether the task is cancelled: {error}"),
            }
        }
    };
    tokio::join!(renewing, listening);
    std::future::pending().await
}

/// Renews `lease` until the board refuses, and gives the refusal.
///
/// Only the board's clock says when a lease ends. But once the board has been silent for as long as a lease lasts, the
/// task may be another worker's, so `when_silent` is raised.
async fn renew(connection: &Connection, lease: &Lease, when_silent: Option<&Stop>) -> Error {
    let span = connection.lease_holder().lease;
    let period = (span.duration() / 3).max(Duration::from_millis(10));
    let mut renewed_at = Instant::now();
    // Part of the lease may be gone already, so the first renewal comes early.
    let mut wait = period / 4;
    loop {
        sleep(wait).await;
        let asked_at = Instant::now();
        let renewing = async { connection.patient_board().await?.renew(lease, span).await };
        match timeout(2 * period, renewing).await {
            Ok(Ok(())) => renewed_at = asked_at,
            Ok(Err(lost @ (Error::LeaseLost(_) | Error::Unauthorized(_)))) => return lost,
            Ok(Err(error)) => tracing::warn!("cannot renew the lease: {error}"),
            Err(_) => tracing::warn!("cannot renew the lease: the board does not answer"),
        }
        wait = period.saturating_sub(renewed_at.elapsed()).max(period / 4);
        if let Some(stop) =
            when_silent.filter(|_| renewed_at < asked_at && renewed_at.elapsed() > span.duration())
        {
            stop.raise(StopReason::LeaseLost("the board was out of reach for longer than the lease".into()));
        }
    }
}
