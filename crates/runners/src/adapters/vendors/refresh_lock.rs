//! Taking turns to refresh a login, among attempts and with the user's own session.
//!
//! The lock is a folder beside the login, as Claude Code makes one. A CLI in the sandbox makes its lock in its private
//! folder, where nobody else sees it, so Callboard carries it over to the user's folder, and anyone else's the other way.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::OFlags;

use crate::log::OrLog;

/// A lock that has not been touched for this long was left by a process that died.
const STALE: Duration = Duration::from_secs(60);

pub(super) struct RefreshLock {
    shared: PathBuf,
    private: PathBuf,
    /// The shared lock is this call's.
    is_held: bool,
    /// The private lock is there only to make the CLI wait for someone else.
    is_planted: bool,
}

/// Who is refreshing.
#[derive(Clone, Copy)]
pub(super) struct Holders {
    pub this_call: bool,
    pub another: bool,
}

impl RefreshLock {
    pub fn new(shared: PathBuf, private: PathBuf) -> Self {
        Self { shared, private, is_held: false, is_planted: false }
    }

    /// Takes the shared lock unless another has it.
    pub fn take(&mut self) -> bool {
        if !self.is_held {
            if self.shared.is_dir() && !is_fresh(&self.shared) {
                fs::remove_dir(&self.shared).or_log("remove a stale lock");
            }
            self.is_held = fs::create_dir(&self.shared).is_ok();
        }
        self.is_held
    }

    pub fn holders(&self) -> Holders {
        Holders {
            this_call: !self.is_planted && is_fresh(&self.private),
            another: !self.is_held && is_fresh(&self.shared),
        }
    }

    /// Makes each lock show the holder of the other. `holders` must be from before the logins were last synced, so that
    /// no lock goes before the token that it guarded has arrived.
    pub fn show(&mut self, holders: Holders) {
        if holders.this_call && self.take() {
            touch(&self.shared);
        } else {
            self.release();
        }
        if holders.another {
            self.is_planted = self.is_planted || fs::create_dir(&self.private).is_ok();
            if self.is_planted {
                touch(&self.private);
            }
        } else if std::mem::take(&mut self.is_planted) {
            fs::remove_dir(&self.private).or_log("remove a lock");
        }
    }

    fn release(&mut self) {
        if std::mem::take(&mut self.is_held) {
            fs::remove_dir(&self.shared).or_log("remove a lock");
        }
    }
}

impl Drop for RefreshLock {
    fn drop(&mut self) {
        self.release();
    }
}

fn is_fresh(lock: &Path) -> bool {
    let touched = lock.symlink_metadata().and_then(|lock| lock.modified());
    touched.is_ok_and(|time| time.elapsed().unwrap_or_default() < STALE)
}

/// It follows no link, since an agent can replace the private lock.
fn touch(lock: &Path) {
    let flags = (OFlags::NOFOLLOW | OFlags::DIRECTORY).bits().cast_signed();
    let folder = File::options().read(true).custom_flags(flags).open(lock);
    folder.and_then(|folder| folder.set_modified(SystemTime::now())).or_log("renew a lock");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_in_one_sandbox_is_seen_by_the_user_and_in_the_other_until_it_goes() {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["users", "first", "second"].map(|name| folder.path().join(name));
        let mut locks = [1, 2].map(|call| RefreshLock::new(paths[0].clone(), paths[call].clone()));
        let mut poll = || {
            locks.iter_mut().for_each(|lock| lock.show(lock.holders()));
            paths.each_ref().map(|path| path.exists())
        };
        for holder in [&paths[1], &paths[0]] {
            fs::create_dir(holder).unwrap();
            assert_eq!([poll(), poll()], [[true; 3]; 2]);
            fs::remove_dir(holder).unwrap();
            assert_eq!(poll(), [false; 3]);
        }
    }
}
