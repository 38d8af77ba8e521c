//! Keeping a lease, and hearing that the work is to stop. No agent has a part in this.

use std::time::Duration;

use callboard_core::Outcome;
use tokio::time::{Instant, sleep, timeout};

use super::{Desk, Halt};
use crate::Error;
use crate::board::MAX_WAIT;

/// Before listening for `cancel`, which a quick task then never pays for, and again after a failure.
const PAUSE: Duration = Duration::from_millis(200);

/// Runs until it is dropped. `contested` says that others would take the task if the lease ran out.
pub(super) async fn hold(desk: &Desk<'_>, halt: &Halt, contested: bool) {
    let interrupted = async {
        desk.watch.stop.cancelled().await;
        halt.raise(Outcome::Cancelled, "interrupted");
    };
    let overrun = async { halt.raise(Outcome::CostExceeded, desk.watch.overrun().await) };
    tokio::join!(interrupted, overrun, listen(desk, halt), renew(desk, halt, contested));
}

async fn listen(desk: &Desk<'_>, halt: &Halt) {
    loop {
        sleep(PAUSE).await;
        match desk.board.cancel_requested(&desk.lease, MAX_WAIT).await {
            Ok(true) => return halt.raise(Outcome::Cancelled, "cancelled on request"),
            Err(error @ (Error::LeaseLost(_) | Error::Unauthorized(_))) => {
                return halt.raise(Outcome::LeaseLost, error.to_string());
            }
            Ok(false) | Err(_) => {}
        }
    }
}

/// Only the board's clock says when a lease ends. This one measures just how long the board has been silent.
async fn renew(desk: &Desk<'_>, halt: &Halt, contested: bool) {
    let span = desk.engine.runs().lease;
    let period = (span.duration() / 3).max(Duration::from_millis(10));
    let mut renewed = Instant::now();
    loop {
        sleep(period.saturating_sub(renewed.elapsed()).max(period / 4)).await;
        let asked = Instant::now();
        match timeout(2 * period, desk.board.renew(&desk.lease, span)).await {
            Ok(Ok(())) => renewed = asked,
            Ok(Err(error @ (Error::LeaseLost(_) | Error::Unauthorized(_)))) => {
                return halt.raise(Outcome::LeaseLost, error.to_string());
            }
            _ if contested && renewed.elapsed() > span.duration() => {
                halt.raise(Outcome::LeaseLost, "the board was out of reach for longer than the lease");
            }
            _ => {}
        }
    }
}
