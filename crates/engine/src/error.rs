use std::io;
use std::path::Path;

use callboard_core::team::{Denial, SharedState};
use callboard_core::{Problem, TaskId};
use callboard_store::Trouble;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) const FREE_SPACE: &str =
    "free some space; the next command then saves any work that was cut short";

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
    #[doc(hidden)]
    #[error(transparent)]
    Store(callboard_store::Error),
    #[doc(hidden)]
    #[error(transparent)]
    Machine(callboard_runners::Error),
}

impl Error {
    pub(crate) fn io(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        let action = format!("{verb} {}", path.display());
        |source| callboard_runners::Error::Io { action, source }.into()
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
            | Self::Unavailable(problem) => problem.clone(),
            Self::Store(callboard_store::Error::File { trouble, .. }) => {
                Problem::new(self.to_string()).hint(match trouble {
                    Trouble::Locked(_) => "close the program that has it open, or resume a Callboard that was paused with Ctrl-Z",
                    Trouble::Full | Trouble::Disk(_) => FREE_SPACE,
                    Trouble::Damaged(_) => "restore a backup with `callboard restore FILE --replace`, or move the database away to start an empty history",
                })
            }
            other => Problem::new(other.to_string()),
        }
    }
}

impl From<callboard_store::Error> for Error {
    fn from(error: callboard_store::Error) -> Self {
        use callboard_store::Error::*;
        let problem = Problem::new(error.to_string());
        match error {
            NoSuchTask(id) if id == "last" => {
                Self::NotFound(problem.hint("`last` is your own newest; `callboard tasks` lists all"))
            }
            NoSuchTask(_) => Self::NotFound(problem.hint("`callboard tasks` lists them")),
            NoSuchNote(_) => Self::NotFound(problem.hint("`callboard note list` lists them")),
            NoSuchSignal(_) => Self::NotFound(problem.hint("`callboard usher signals` lists them")),
            Ambiguous(_) | AmbiguousId(_) => Self::Invalid(problem.hint("give more of the id")),
            NoSuchAttempt { task, .. } => {
                Self::NotFound(problem.hint(format!("`callboard show {task}` lists them")))
            }
            NoSuchMember(_) => Self::NotFound(problem),
            Revoked(name) => {
                Self::Refused(problem.hint(format!("`callboard member add {name}` lets them back in")))
            }
            NotYours(_) => Self::Forbidden(problem),
            WrongStatus { .. }
            | NotTheResult { .. }
            | NotAPlan(_)
            | KeyReused
            | Capped(_)
            | Exists(_)
            | LastAdmin(_)
            | NotEmpty => Self::Refused(problem),
            LeaseLost(task) => Self::LeaseLost(task),
            Team(denial) => denial.into(),
            BadUrl(_) => Self::Invalid(problem),
            Newer => Self::Invalid(problem.hint("upgrade Callboard")),
            other => Self::Store(other),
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

impl From<callboard_runners::Error> for Error {
    fn from(error: callboard_runners::Error) -> Self {
        match error {
            callboard_runners::Error::Problem(problem) => Self::Invalid(problem),
            callboard_runners::Error::Refused(problem) => Self::Refused(problem),
            full if full.is_disk_full() => Self::Unavailable(Problem::new(full.to_string()).hint(FREE_SPACE)),
            other => Self::Machine(other),
        }
    }
}
