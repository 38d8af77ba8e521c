//! Which files of a checkout a command reads, told from their access times.
//!
//! The times are first set far back, since most systems update one only if it is older than the file's last change.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_OMIT, utimensat};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::error::IoContext;

const LONG_AGO: i64 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Reads {
    /// The file system keeps no access times, so anything may have been read.
    is_blind: bool,
    files: BTreeSet<PathBuf>,
    /// Every tracked folder, and whether it was listed.
    folders: BTreeMap<PathBuf, bool>,
}

pub(super) struct Watch {
    top: PathBuf,
    files: Vec<PathBuf>,
    folders: BTreeSet<PathBuf>,
    is_blind: bool,
    history: Vec<(PathBuf, Option<SystemTime>)>,
}

impl Reads {
    /// Starts to watch the `files` under `top`, and the folders that hold them.
    pub fn watch(top: &Path, files: Vec<PathBuf>) -> Result<Watch, Error> {
        let folders: BTreeSet<PathBuf> =
            files.iter().flat_map(|file| file.ancestors().skip(1)).map(Path::to_owned).collect();
        let (trial_folder, trial_file) = (top.join(".git"), top.join(".git/HEAD"));
        let trials = [&trial_folder, &trial_file];
        let are_set = trials.iter().all(|path| set_back(path));
        fs::read_dir(&trial_folder).cannot("read", &trial_folder)?.for_each(drop);
        fs::read(&trial_file).cannot("read", &trial_file)?;
        let is_blind = !are_set || !trials.iter().all(|path| was_read(path));
        for path in files.iter().chain(&folders) {
            // A time that cannot be set makes its file count as read.
            set_back(&top.join(path));
        }
        Ok(Watch { top: top.to_owned(), files, folders, is_blind, history: history(top) })
    }

    pub fn has_read(&self, file: &Path) -> bool {
        self.is_blind || self.files.contains(file)
    }

    /// Whether the command would have seen `path` come or go, because it listed the nearest folder above it.
    pub fn has_listed_around(&self, path: &Path) -> bool {
        path.ancestors().skip(1).find_map(|folder| self.folders.get(folder)).is_none_or(|listed| *listed)
    }
}

impl Watch {
    /// Whether the command has fetched, committed or tagged. Each checkout's `.git` is made anew, and would lack that.
    pub fn has_changed_history(&self) -> bool {
        history(&self.top) != self.history
    }

    pub fn finish(self) -> Reads {
        let Self { top, files, folders, is_blind, .. } = self;
        let listed = |folder: PathBuf| {
            let is_listed = was_read(&top.join(&folder));
            (folder, is_listed)
        };
        let files = files.into_iter().filter(|file| was_read(&top.join(file))).collect();
        Reads { is_blind, files, folders: folders.into_iter().map(listed).collect() }
    }
}

fn history(top: &Path) -> Vec<(PathBuf, Option<SystemTime>)> {
    let places = ["refs", "packed-refs", "FETCH_HEAD", "modules"].map(|name| top.join(".git").join(name));
    let entries =
        places.into_iter().flat_map(|place| walkdir::WalkDir::new(place).max_depth(3).sort_by_file_name());
    let changed = |entry: &walkdir::DirEntry| entry.metadata().ok()?.modified().ok();
    entries.flatten().map(|entry| (entry.path().to_owned(), changed(&entry))).collect()
}

fn set_back(path: &Path) -> bool {
    let times = Timestamps {
        last_access: Timespec { tv_sec: LONG_AGO, tv_nsec: 0 },
        last_modification: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
    };
    utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW).is_ok()
}

fn was_read(path: &Path) -> bool {
    !path.symlink_metadata().is_ok_and(|file| file.atime() == LONG_AGO)
}
