//! What can go wrong for a caller of the engine or of a board. An attempt that fails is an outcome, and not an error.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::team::{Denial, SharedState};
use crate::{Problem, TaskId};

/// The hint for a disk that is full.
pub const FREE_SPACE: &str = "free some space; the next command then saves any work that was cut short";

/// The kind of an error, as the API and `--json` name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Code {
    Invalid,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    TooSlow,
    Conflict,
    LeaseLost,
    TooLarge,
    RateLimited,
    Unavailable,
    Disabled,
    // A client reads a later version's code as this one, and so keeps its message.
    #[serde(other)]
    Refused,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request, the config or the project needs putting right.
    #[error(transparent)]
    Invalid(#[from] Problem),
    #[error(transparent)]
    NotFound(Problem),
    /// The token is missing or no longer good.
    #[error(transparent)]
    Unauthorized(Problem),
    /// The caller is known, and may not do this.
    #[error(transparent)]
    Forbidden(Problem),
    /// The request is sound, and cannot be met as things stand.
    #[error(transparent)]
    Refused(Problem),
    /// A team's shared state was written since the caller read it. This is how it stands.
    #[error("the shared state has changed, and is now at version {}", .0.version)]
    Conflict(Box<SharedState>),
    #[error("task {0} has passed to another worker")]
    LeaseLost(TaskId),
    /// The server cannot be reached or has failed, or a disk is full. Trying later may work.
    #[error(transparent)]
    Unavailable(Problem),
    /// What was asked for is turned off in the config.
    #[error(transparent)]
    Disabled(Problem),
    /// The board's database has failed.
    #[doc(hidden)]
    #[error(transparent)]
    Store(Problem),
    /// A file could not be read or written, or git has failed.
    #[doc(hidden)]
    #[error(transparent)]
    Machine(Problem),
}

impl Error {
    /// Turns an error of the file system into one that says `cannot {verb} {path}: …`.
    #[doc(hidden)]
    pub fn io(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self + use<> {
        let action = format!("{verb} {}", path.display());
        move |cause| {
            let problem = Problem::new(format!("cannot {action}: {cause}"));
            match cause.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                    Self::Unavailable(problem.hint(FREE_SPACE))
                }
                _ => Self::Machine(problem),
            }
        }
    }

    /// Whether the board or the disk is failing, so that any other task would meet the same error.
    #[doc(hidden)]
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::Store(_))
    }

    pub fn code(&self) -> Code {
        match self {
            Self::Invalid(_) => Code::Invalid,
            Self::NotFound(_) => Code::NotFound,
            Self::Unauthorized(_) => Code::Unauthorized,
            Self::Forbidden(_) => Code::Forbidden,
            Self::Refused(_) => Code::Refused,
            Self::Conflict(_) => Code::Conflict,
            Self::LeaseLost(_) => Code::LeaseLost,
            Self::Disabled(_) => Code::Disabled,
            Self::Unavailable(_) | Self::Store(_) | Self::Machine(_) => Code::Unavailable,
        }
    }

    /// The error as a message, with its place and a hint where it has them.
    pub fn problem(&self) -> Problem {
        match self {
            Self::Invalid(problem)
            | Self::NotFound(problem)
            | Self::Unauthorized(problem)
            | Self::Forbidden(problem)
            | Self::Refused(problem)
            | Self::Disabled(problem)
            | Self::Unavailable(problem)
            | Self::Store(problem)
            | Self::Machine(problem) => problem.clone(),
            other => Problem::new(other.to_string()),
        }
    }
}

impl From<Denial> for Error {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::Invalid(problem) => Self::Invalid(problem),
            Denial::NotFound(problem) => Self::NotFound(problem),
            Denial::Refused(problem) => Self::Refused(problem),
            Denial::Stale(current) => Self::Conflict(current),
        }
    }
}
