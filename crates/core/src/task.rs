//! What is wanted, and how far it has come.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{AgentId, Attempt, Check, Limits, TaskId, Usage};

/// The longest task text, in bytes.
pub const MAX_TASK_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Open,
    Running,
    Done,
    /// There is a result, and no check could tell whether it is right.
    Unverified,
    Failed,
    Cancelled,
    /// The user turned the result down.
    Rejected,
}

impl Status {
    pub const ALL: [Self; 7] = [
        Self::Open,
        Self::Running,
        Self::Done,
        Self::Unverified,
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
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Rejected => "rejected",
        }
    }

    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Open | Self::Running)
    }

    pub fn has_result(self) -> bool {
        matches!(self, Self::Done | Self::Unverified)
    }

    /// The state machine. The store refuses every other change.
    pub fn can_become(self, next: Self) -> bool {
        match self {
            Self::Open => matches!(next, Self::Running | Self::Cancelled),
            Self::Running => !matches!(next, Self::Running | Self::Rejected),
            Self::Done | Self::Unverified => matches!(next, Self::Open | Self::Rejected),
            Self::Failed | Self::Cancelled | Self::Rejected => next == Self::Open,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A task as it was asked for, with every default filled in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskSpec {
    #[serde(rename = "task")]
    pub text: String,
    /// Only this agent may take it.
    pub agent: Option<AgentId>,
    pub position: Option<String>,
    pub labels: Vec<String>,
    /// All must pass.
    pub checks: Vec<Check>,
    /// A shell command that prepares each checkout.
    pub setup: Option<String>,
    /// Globs of protected files that may be edited after all.
    pub allow_edit: Vec<String>,
    pub limits: Limits,
    pub base: Base,
}

/// The state of the project that every attempt starts from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Base {
    /// The user's `HEAD`, if there was one.
    pub head: Option<String>,
    /// The parent of the delivered commit: `head`, or a snapshot of uncommitted work on top of it.
    pub commit: String,
    /// What is checked out: `commit`, with the files of submodules in place of their links.
    pub checkout: String,
    pub submodules: Vec<String>,
    /// Where agents and checks run, from the top of the checkout.
    pub dir: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub status: Status,
    /// The agent whose work is the result.
    pub winner: Option<AgentId>,
    pub winning_attempt: Option<u32>,
    pub branch: Option<String>,
    /// Why it has no result.
    pub reason: Option<String>,
    /// From 1. Sending a finished task back for more work starts a new round.
    pub round: u32,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// The sum of what is known of its attempts' usage.
    pub usage: Usage,
    #[serde(flatten)]
    pub spec: TaskSpec,
    pub attempts: Vec<Attempt>,
}

impl Task {
    pub fn attempt(&self, number: u32) -> Option<&Attempt> {
        self.attempts.iter().find(|attempt| attempt.number == number)
    }

    pub fn result(&self) -> Option<&Attempt> {
        self.attempt(self.winning_attempt?)
    }
}

/// How a round of work on a task ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Ending {
    Done { attempt: u32, branch: Option<String> },
    Unverified { attempt: u32, branch: Option<String> },
    Failed { reason: String },
    Cancelled { reason: String },
}

impl Ending {
    pub fn status(&self) -> Status {
        match self {
            Self::Done { .. } => Status::Done,
            Self::Unverified { .. } => Status::Unverified,
            Self::Failed { .. } => Status::Failed,
            Self::Cancelled { .. } => Status::Cancelled,
        }
    }
}

/// The right to write to a running task. Each claim has a new epoch, which fences out the last holder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    pub task: TaskId,
    pub epoch: i64,
}
