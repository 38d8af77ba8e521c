use std::io;
use std::path::Path;

use callboard_core::Problem;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request, the config or the project needs putting right.
    #[error(transparent)]
    Invalid(#[from] Problem),
    /// The request is sound, and cannot be met as things stand.
    #[error(transparent)]
    Refused(Problem),
    #[error(transparent)]
    Store(callboard_store::Error),
    #[error(transparent)]
    Machine(callboard_runners::Error),
}

impl Error {
    pub(crate) fn io(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        let action = format!("{verb} {}", path.display());
        |source| Self::Machine(callboard_runners::Error::Io { action, source })
    }

    /// The error as a message, with its place and a hint where it has them.
    pub fn problem(&self) -> Problem {
        match self {
            Self::Invalid(problem) | Self::Refused(problem) => problem.clone(),
            other => Problem::new(other.to_string()),
        }
    }
}

impl From<callboard_store::Error> for Error {
    fn from(error: callboard_store::Error) -> Self {
        use callboard_store::Error::*;
        let problem = Problem::new(error.to_string());
        match error {
            NoSuchTask(_) | Ambiguous(_) => Self::Invalid(problem.hint("`callboard tasks` lists them")),
            NoSuchAttempt { task, .. } => {
                Self::Invalid(problem.hint(format!("`callboard show {task}` lists them")))
            }
            WrongStatus { .. } => Self::Refused(problem),
            Newer => Self::Invalid(problem.hint("upgrade Callboard")),
            other => Self::Store(other),
        }
    }
}

impl From<callboard_runners::Error> for Error {
    fn from(error: callboard_runners::Error) -> Self {
        match error {
            callboard_runners::Error::Problem(problem) => Self::Invalid(problem),
            other => Self::Machine(other),
        }
    }
}
