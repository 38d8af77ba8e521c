//! What an attempt says about its entrant.

use crate::attempt::{Cause, Verdict};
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
        let passed = Self::passes(attempt, attempt.verdict.as_ref()).filter(|_| attempt.counts())?;
        Some(Self::new(attempt, passed))
    }

    pub fn new(attempt: &Attempt, passed: bool) -> Self {
        Self {
            entrant: attempt.entrant.clone(),
            passed,
            usage: attempt.own_usage(),
            seconds: attempt.seconds,
        }
    }

    /// Whether work with this attempt's outcome is good, given the user's verdict on it.
    pub(super) fn passes(attempt: &Attempt, verdict: Option<&Verdict>) -> Option<bool> {
        use Outcome::*;
        match attempt.outcome? {
            Asked | RateLimited | Cancelled | CompetitorWon | LeaseLost => None,
            CostExceeded if attempt.cause == Some(Cause::OthersOverspent) => None,
            // The task needed what the agent was not allowed to do.
            CheckFailed | NoChange if attempt.edited_in_vain() => None,
            CheckFailed | NoChange | RunnerError | Timeout | CostExceeded | AttemptsExceeded => Some(false),
            Passed if attempt.cause != Some(Cause::BasePassedToo) => {
                Some(!matches!(verdict, Some(Verdict::Rejected { .. })))
            }
            // Unproven work counts only after the user's verdict, or a cheap edit that breaks nothing would score best.
            Passed | Unverified | NeedsReview | Inconclusive => Some(*verdict? == Verdict::Applied),
        }
    }
}
