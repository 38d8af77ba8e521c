//! What a Callboard that was killed leaves behind besides its workspaces: git at work, and temporary folders.

use std::fs::{self, DirEntry};
use std::path::Path;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::{Repo, files};
use crate::error::IoContext;
use crate::{Error, platform};

const MARK_VARIABLE: &str = "CALLBOARD_STARTED_BY";
const TEMP_PREFIX: &str = "tmp-";
/// How long to wait for a dead process's git. A fetch can hang, and a helper that it started may never exit.
const EXIT_TIMEOUT: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(10);
/// No live process has a temporary folder this old.
const STALE: Duration = Duration::from_secs(24 * 60 * 60);

/// The variable by which this process's own git and `cp` can be found after its death.
pub(super) fn mark() -> (&'static str, String) {
    (MARK_VARIABLE, std::process::id().to_string())
}

pub(super) fn temp_in(folder: &Path) -> Result<TempDir, Error> {
    let prefix = format!("{TEMP_PREFIX}{}-", std::process::id());
    tempfile::Builder::new().prefix(&prefix).tempdir_in(folder).cannot("write in", folder)
}

impl Repo {
    /// Waits for the git that the dead `process` had started, and removes its temporary folders.
    ///
    /// Killing that git instead could leave a lock in the user's repository.
    pub async fn clear_after(&self, process: u32) -> Result<(), Error> {
        let (mark, started) = (format!("{MARK_VARIABLE}={process}"), Instant::now());
        while platform::any_has(&mark) && started.elapsed() < EXIT_TIMEOUT {
            tokio::time::sleep(PAUSE).await;
        }
        self.remove_temps(&format!("{TEMP_PREFIX}{process}-"), |_| true)
    }

    /// Removes the temporary folders of commands that were killed while they held no task.
    pub fn remove_stale_temps(&self) -> Result<(), Error> {
        let age = |entry: &DirEntry| entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        self.remove_temps(TEMP_PREFIX, |entry| age(entry) > Some(STALE))
    }

    fn remove_temps(&self, prefix: &str, is_due: impl Fn(&DirEntry) -> bool) -> Result<(), Error> {
        let entries = self.own.ancestors().take(2).flat_map(fs::read_dir).flatten().flatten();
        entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix) && is_due(entry))
            .try_for_each(|entry| files::remove(&entry.path()))
    }
}
