//! Baselines that are kept from one task to the next, by tree, checks and environment.
//!
//! A kept baseline is only a head start. Its failures are run again before they count as fixed, and all of it is run
//! again before any work is blamed for breaking a test. So one that has gone stale costs time and never a verdict.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use callboard_core::Check;
use callboard_core::verdict::CheckRun;
use callboard_runners::checkouts::Checkouts;
use callboard_runners::workspace::files;
use sha2::{Digest, Sha256};

const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);

pub(crate) struct KeptBaseline {
    file: PathBuf,
}

impl KeptBaseline {
    pub fn new(folder: PathBuf, checkouts: &Checkouts, checks: &[Check]) -> Self {
        let key = format!("{} {checks:?}", checkouts.digest());
        Self { file: folder.join(hex::encode(Sha256::digest(key))) }
    }

    /// The first run of each check.
    pub fn read(&self) -> Option<Vec<CheckRun>> {
        let json = is_fresh(&self.file).then(|| or_log(fs::read(&self.file), "read"))??;
        or_log(serde_json::from_slice(&json), "parse")
    }

    /// Keeps `runs`, and drops the entries that are too old. A failure to write only costs the next task some time.
    pub fn write(&self, runs: &[CheckRun]) {
        // Timeouts and suites that did not load are not run again, so if one were kept, the work could get credit for
        // fixing it.
        let is_unrepeated = |run: &CheckRun| {
            run.result.timed_out || run.report.as_ref().is_some_and(|report| !report.unloaded.is_empty())
        };
        match serde_json::to_vec(runs) {
            Ok(json) if !runs.iter().any(is_unrepeated) => {
                or_log(files::replace(&self.file, &json), "write");
            }
            _ => self.forget(),
        }
        let entries = self.file.parent().into_iter().flat_map(fs::read_dir).flatten().flatten();
        for old in entries.map(|entry| entry.path()).filter(|file| !is_fresh(file)) {
            or_log(files::remove(&old), "remove");
        }
    }

    pub fn forget(&self) {
        or_log(files::remove(&self.file), "remove");
    }
}

fn or_log<T>(result: Result<T, impl std::fmt::Display>, verb: &str) -> Option<T> {
    result.inspect_err(|error| tracing::debug!(%error, "cannot {verb} a kept baseline")).ok()
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

fn is_fresh(file: &Path) -> bool {
    modified(file).is_some_and(|time| !time.elapsed().is_ok_and(|age| age > KEPT_FOR))
}
