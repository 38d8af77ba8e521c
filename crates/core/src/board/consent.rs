//! Whether a task may run on an owner's agents.

use super::{Consent, StanceKind};

/// All that the decision depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Situation {
    /// The owner posted the task.
    pub is_own_task: bool,
    /// What the owner has set for the task's poster.
    pub consent: Consent,
    /// The poster has used the tokens that the owner allows them today.
    pub is_over_daily_cap: bool,
    /// The worker has a sandbox, or its owner has waived that.
    pub serves_others: bool,
    /// What this worker has said about the task in this round, or else what its owner has.
    pub stance: Option<StanceKind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    Granted,
    NeedsApproval,
    Refused(Refusal),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The owner has declined the task, or the worker has passed on it or given it up.
    TurnedDown,
    ConsentIsOff,
    NoSandbox,
    OverDailyCap,
}

impl Situation {
    /// The one rule of consent. Claims, the inbox, routing and the reason why a task waits all follow it.
    pub fn permission(self) -> Permission {
        use StanceKind::{Approved, Declined, GaveUp, Passed};
        if matches!(self.stance, Some(Declined | Passed | GaveUp)) {
            Permission::Refused(Refusal::TurnedDown)
        } else if self.is_own_task {
            Permission::Granted
        } else if self.consent == Consent::Off {
            Permission::Refused(Refusal::ConsentIsOff)
        } else if !self.serves_others {
            Permission::Refused(Refusal::NoSandbox)
        } else if self.is_over_daily_cap {
            Permission::Refused(Refusal::OverDailyCap)
        } else if self.consent == Consent::Ask && self.stance != Some(Approved) {
            Permission::NeedsApproval
        } else {
            Permission::Granted
        }
    }
}
