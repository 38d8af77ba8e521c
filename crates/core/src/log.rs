//! Putting errors that are not passed on into the diagnostic log.

use std::fmt::Display;

pub trait OrLog<T> {
    /// The value, for work that can go on without it. An error is logged as `cannot {action}: {error}`.
    fn or_log(self, action: &str) -> Option<T>;
}

impl<T, E: Display> OrLog<T> for Result<T, E> {
    fn or_log(self, action: &str) -> Option<T> {
        self.inspect_err(|error| tracing::warn!("cannot {action}: {error}")).ok()
    }
}
