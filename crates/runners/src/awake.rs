//! Measuring only the time during which Callboard itself is running.
//!
//! A process that is stopped by Ctrl-Z, or on a machine that sleeps, reads none of its programs' output, and they
//! block once their pipes are full. That time must not count towards their limits.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

const TICK: Duration = Duration::from_millis(100);
/// A longer gap between two readings means that this process was not running.
const LONGEST_GAP: Duration = Duration::from_millis(500);

/// It keeps time only while something waits in [`Stopwatch::reach`].
#[derive(Debug)]
pub struct Stopwatch {
    /// The last reading, and when it was taken.
    last: Mutex<(Duration, Instant)>,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { last: Mutex::new((Duration::ZERO, Instant::now())) }
    }

    pub fn elapsed(&self) -> Duration {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        *last = (last.0 + (now - last.1).min(LONGEST_GAP), now);
        last.0
    }

    /// Returns once the stopwatch shows `time`.
    pub async fn reach(&self, time: Duration) {
        while let Some(left) = time.checked_sub(self.elapsed()).filter(|left| !left.is_zero()) {
            tokio::time::sleep(left.min(TICK)).await;
        }
    }
}
