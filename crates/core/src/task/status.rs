//! How far a task has come, and how a round of work on it ends.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    Open,
    Running,
    /// Nothing broke, and something shows that the task was done.
    Done,
    /// There is a result and nothing broke, but nothing shows more.
    Unverified,
    /// There is a result that a person must accept.
    NeedsReview,
    /// The agent stopped to ask, or says that the task cannot be done as written.
    NeedsAnswer,
    Failed,
    Cancelled,
    /// The user turned the result down.
    Rejected,
}

impl Status {
    pub const ALL: [Self; 9] = [
        Self::Open,
        Self::Running,
        Self::Done,
        Self::Unverified,
        Self::NeedsReview,
        Self::NeedsAnswer,
        Self::Failed,
        Self::Cancelled,
        Self::Rejected,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Running => "running",
            Self::Done => "done",
            Self::Unverified => "unverified",
            Self::NeedsReview => "needs_review",
            Self::NeedsAnswer => "needs_answer",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Rejected => "rejected",
        }
    }

    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Open | Self::Running)
    }

    pub fn has_result(self) -> bool {
        matches!(self, Self::Done | Self::Unverified | Self::NeedsReview)
    }

    /// Whether it has a result that can be used without a person's word, which is when a command exits with 0.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Done | Self::Unverified)
    }

    /// The state machine. The store refuses every other change.
    pub fn can_become(self, next: Self) -> bool {
        match self {
            Self::Open => matches!(next, Self::Running | Self::Cancelled),
            Self::Running => !matches!(next, Self::Running | Self::Rejected),
            Self::Done | Self::Unverified | Self::NeedsReview => matches!(next, Self::Open | Self::Rejected),
            // Once its question is dropped, it has its earlier result again or is cancelled.
            Self::NeedsAnswer => !matches!(next, Self::Running | Self::NeedsAnswer | Self::Failed),
            Self::Failed | Self::Cancelled | Self::Rejected => next == Self::Open,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// How a round of work on a task ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Ending {
    Done { attempt: u32, branch: Option<String> },
    Unverified { attempt: u32, branch: Option<String> },
    NeedsReview { attempt: u32, branch: Option<String> },
    NeedsAnswer { question: String },
    Failed { reason: String },
    Cancelled { reason: String },
}

impl Ending {
    /// The attempt that is the result, and its branch.
    pub fn result(&self) -> Option<(u32, Option<&String>)> {
        match self {
            Self::Done { attempt, branch }
            | Self::Unverified { attempt, branch }
            | Self::NeedsReview { attempt, branch } => Some((*attempt, branch.as_ref())),
            Self::NeedsAnswer { .. } | Self::Failed { .. } | Self::Cancelled { .. } => None,
        }
    }

    /// Why there is no result.
    pub fn reason(&self) -> Option<&String> {
        match self {
            Self::NeedsAnswer { question: reason } | Self::Failed { reason } | Self::Cancelled { reason } => {
                Some(reason)
            }
            Self::Done { .. } | Self::Unverified { .. } | Self::NeedsReview { .. } => None,
        }
    }

    pub fn status(&self) -> Status {
        match self {
            Self::Done { .. } => Status::Done,
            Self::Unverified { .. } => Status::Unverified,
            Self::NeedsReview { .. } => Status::NeedsReview,
            Self::NeedsAnswer { .. } => Status::NeedsAnswer,
            Self::Failed { .. } => Status::Failed,
            Self::Cancelled { .. } => Status::Cancelled,
        }
    }
}
