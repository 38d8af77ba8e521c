use std::io;
use std::path::{Path, PathBuf};

use callboard_core::Problem;
use callboard_core::error::FREE_SPACE;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Something the user can put right.
    #[error(transparent)]
    Problem(#[from] Problem),
    /// The request is sound, and cannot be met as things stand.
    #[error(transparent)]
    Refused(Problem),
    /// Something other than the work has removed a checkout, so its results mean nothing.
    #[error("the workspace {} has vanished", .0.display())]
    Vanished(PathBuf),
    #[error("cannot {action}: {source}")]
    Io { action: String, source: io::Error },
    #[error("`git {command}` failed: {stderr}")]
    Git { command: String, stderr: String },
}

/// How the system says that a disk is full, which git and `cp` pass on.
pub(crate) const NO_SPACE: &str = "No space left on device";

impl Error {
    pub fn is_disk_full(&self) -> bool {
        let text = self.to_string();
        !matches!(self, Self::Problem(_) | Self::Refused(_))
            && [NO_SPACE, "quota exceeded", "Out of diskspace"].iter().any(|said| text.contains(said))
    }
}

impl From<Error> for callboard_core::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Problem(problem) => Self::Invalid(problem),
            Error::Refused(problem) => Self::Refused(problem),
            full if full.is_disk_full() => Self::Unavailable(Problem::new(full.to_string()).hint(FREE_SPACE)),
            other => Self::Machine(Problem::new(other.to_string())),
        }
    }
}

pub(crate) trait IoContext<T> {
    /// Names what could not be done: `cannot {verb} {path}: …`.
    fn cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T, Error>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T, Error> {
        self.map_err(|source| Error::Io { action: format!("{verb} {}", path.as_ref().display()), source })
    }
}
