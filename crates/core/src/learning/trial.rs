//! What an attempt says about its entrant.

use crate::attempt::Verdict;
use crate::{Attempt, Entrant, Outcome, Usage};

/// An attempt that is evidence.
#[derive(Clone, Debug, PartialEq)]
pub struct Trial {
    pub entrant: Entrant,
    pub passed: bool,
    pub usage: Usage,
    pub seconds: f64,
}

impl Trial {
    /// What `attempt` counts as, or `None` if it says nothing, or nothing yet, about its entrant.
    pub fn of(attempt: &Attempt) -> Option<Self> {
        Self::given(attempt, attempt.verdict.as_ref())
    }

    pub(super) fn given(attempt: &Attempt, verdict: Option<&Verdict>) -> Option<Self> {
        use Outcome::*;
        let passed = match attempt.outcome.filter(|_| attempt.counts())? {
            RateLimited | Cancelled | CompetitorWon | LeaseLost => return None,
            CheckFailed | NoChange | RunnerError | Timeout | CostExceeded | AttemptsExceeded => false,
            Passed if !attempt.unproven => !matches!(verdict, Some(Verdict::Rejected { .. })),
            // Otherwise the cheapest irrelevant edit would build the best record.
            Passed | Unverified => *verdict? == Verdict::Applied,
        };
        Some(Self {
            entrant: attempt.entrant.clone(),
            passed,
            usage: attempt.usage,
            seconds: attempt.seconds,
        })
    }
}
