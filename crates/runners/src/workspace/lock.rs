//! File locks by which Callboard's processes take turns. A lock goes when its process does.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use callboard_core::Problem;

use crate::Error;
use crate::awake::Stopwatch;
use crate::error::IoContext;

const EXIT_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const PAUSE: Duration = Duration::from_millis(10);

/// [`File::try_lock`] or [`File::try_lock_shared`].
type Take = fn(&File) -> Result<(), TryLockError>;

/// `None` if another holder is in the way.
pub fn try_take(path: &Path, take: Take) -> Result<Option<File>, Error> {
    let file = File::options().read(true).append(true).create(true).open(path).cannot("create", path)?;
    match take(&file) {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error).cannot("lock", path),
    }
}

pub async fn wait_for(path: &Path, take: Take) -> Result<File, Error> {
    let waited = Stopwatch::start();
    while waited.elapsed() < EXIT_TIMEOUT {
        match try_take(path, take)? {
            Some(lock) => return Ok(lock),
            None => tokio::time::sleep(PAUSE).await,
        }
    }
    let problem = Problem::new(format!("another process has held {} for five minutes", path.display()));
    Err(Error::Refused(problem.hint("resume or end a Callboard that was paused with Ctrl-Z")))
}
