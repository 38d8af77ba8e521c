//! Stopping work, with the reason why.

use std::fmt;
use std::sync::{Arc, OnceLock};

use callboard_core::Entrant;
use tokio_util::sync::CancellationToken;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum StopReason {
    /// The caller has stopped its watch, as Ctrl-C does.
    Interrupted,
    /// Someone has asked the board to cancel the task.
    CancelRequested,
    /// A check cannot start on the base, so no work could be judged.
    BrokenBase(String),
    /// This call has passed a limit on tokens or dollars.
    OverBudget(String),
    /// Other calls have used up a budget that this one shares.
    OthersOverspent(String),
    TimedOut(String),
    RivalWon(Entrant),
    /// The task may be another worker's by now.
    LeaseLost(String),
    /// This process cannot go on with the task, for a reason that says nothing of the agent.
    Fault(String),
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Interrupted => f.write_str("interrupted"),
            Self::CancelRequested => f.write_str("cancelled on request"),
            Self::RivalWon(rival) => write!(f, "{rival} won"),
            Self::BrokenBase(why)
            | Self::OverBudget(why)
            | Self::OthersOverspent(why)
            | Self::TimedOut(why)
            | Self::LeaseLost(why)
            | Self::Fault(why) => f.write_str(why),
        }
    }
}

/// A signal to stop. It keeps the first reason that it is given.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stop {
    pub token: CancellationToken,
    reason: Arc<OnceLock<StopReason>>,
    parent: Option<Box<Stop>>,
}

impl Stop {
    /// A signal that is also raised, as an interruption, when `token` is cancelled.
    pub fn under(token: &CancellationToken) -> Self {
        Self { token: token.child_token(), ..Self::default() }
    }

    /// A signal for one part of the work, which is also raised when this one is.
    pub fn child(&self) -> Self {
        Self { parent: Some(Box::new(self.clone())), ..Self::under(&self.token) }
    }

    pub fn raise(&self, reason: StopReason) {
        if self.reason().is_none() {
            tracing::debug!("stopping: {reason}");
            self.reason.get_or_init(|| reason);
        }
        self.token.cancel();
    }

    pub fn reason(&self) -> Option<StopReason> {
        let given = self.reason.get().cloned().or_else(|| self.parent.as_ref()?.reason());
        given.or_else(|| self.token.is_cancelled().then_some(StopReason::Interrupted))
    }
}
