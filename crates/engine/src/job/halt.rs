//! Stopping work, with the reason why.

use std::sync::{Arc, OnceLock};

use callboard_core::Outcome;
use tokio_util::sync::CancellationToken;

/// A signal to stop. The first reason given is the one that holds.
#[derive(Clone, Debug, Default)]
pub(crate) struct Halt {
    pub token: CancellationToken,
    reason: Arc<OnceLock<(Outcome, String)>>,
    parent: Option<Box<Halt>>,
}

impl Halt {
    /// A halt for one part of the work, which is also raised when this one is.
    pub fn child(&self) -> Self {
        Self { token: self.token.child_token(), reason: Arc::default(), parent: Some(Box::new(self.clone())) }
    }

    pub fn raise(&self, outcome: Outcome, detail: impl Into<String>) {
        self.raise_first(outcome, detail);
    }

    /// Raises it, and says whether this call was the first to.
    pub fn raise_first(&self, outcome: Outcome, detail: impl Into<String>) -> bool {
        let first = self.reason().is_none() && self.reason.set((outcome, detail.into())).is_ok();
        self.token.cancel();
        first
    }

    /// Whether it was raised for this part, and not only for the whole.
    pub fn is_own(&self) -> bool {
        self.reason.get().is_some()
    }

    pub fn reason(&self) -> Option<(Outcome, String)> {
        self.reason.get().cloned().or_else(|| self.parent.as_ref()?.reason())
    }
}
