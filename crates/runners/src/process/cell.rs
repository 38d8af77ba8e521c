//! The folders that one agent or one verification has to itself.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use callboard_core::TaskId;

use super::temporary;
use crate::Error;
use crate::error::IoContext;
use crate::log::OrLog;
use crate::workspace::{files, overlay};

/// The folders that one agent or one verification has to itself.
#[derive(Clone, Debug)]
pub struct Cell {
    pub task: TaskId,
    /// Holds the folders below. It is not visible from the sandbox.
    pub root: PathBuf,
    /// Where programs start: the checkout, or a folder in it.
    pub dir: PathBuf,
    /// What the checkout needs to read elsewhere, such as borrowed git objects.
    pub read: Vec<PathBuf>,
    /// Variables for every program that runs in it.
    pub env: BTreeMap<String, String>,
    /// The user's own folder, of which the checkout is a copy.
    pub copy_of: Option<PathBuf>,
    /// Shared build output that the sandbox shows in the checkout, from the bottom up.
    pub layers: Vec<PathBuf>,
    /// The user's folders that the project's manifests point to, each after the path by which the checkout reaches it.
    pub siblings: Vec<(PathBuf, PathBuf)>,
}

impl Cell {
    /// Makes the folders of a cell under `root`. Programs start in `dir` of its checkout.
    pub fn create(task: TaskId, root: PathBuf, dir: &str) -> Result<Self, Error> {
        let dir = root.join("work").join(dir).components().collect();
        let cell = Self {
            task,
            root,
            dir,
            read: Vec::new(),
            env: BTreeMap::new(),
            copy_of: None,
            layers: Vec::new(),
            siblings: Vec::new(),
        };
        for folder in [cell.checkout(), cell.scratch(), cell.home(), cell.tmp()] {
            std::fs::create_dir_all(&folder).cannot("create", folder)?;
        }
        Ok(cell)
    }

    pub fn checkout(&self) -> PathBuf {
        self.root.join("work")
    }

    /// The file that programs see at `path` in the checkout, which may be in a lower layer.
    pub(crate) fn find(&self, path: &Path) -> Option<PathBuf> {
        overlay::find(&[self.layers.as_slice(), &[self.checkout()]].concat(), path)
    }

    /// Whether something has removed it, as clearing the cache folder does.
    pub fn has_vanished(&self) -> bool {
        !self.scratch().exists() || !self.checkout().exists()
    }

    /// Frees what programs have left in their private folders. No program can start in the cell afterwards.
    pub async fn free_private_folders(&self) -> Result<(), Error> {
        files::remove_tree(self.tmp()).await?;
        files::remove_tree(self.caches()).await
    }

    /// For files that Callboard hands to a program. It is read-only in the sandbox.
    pub fn scratch(&self) -> PathBuf {
        self.root.join("scratch")
    }

    /// The package caches of sandboxed programs.
    pub fn caches(&self) -> PathBuf {
        self.root.join("caches")
    }

    /// What sandboxed programs see as the home folder.
    pub fn home(&self) -> PathBuf {
        self.caches().join("home")
    }

    pub(crate) fn tmp(&self) -> PathBuf {
        self.root.join("tmp")
    }
}

/// Frees the private temporary folders of all the cells under a task's `folder`, whose programs have ended.
pub fn free_temporary_folders(folder: &Path) -> Result<(), Error> {
    let is_cell = |root: &PathBuf| root.join("work").is_dir() && root.join("scratch").is_dir();
    let near = walkdir::WalkDir::new(folder).max_depth(2).into_iter().flatten();
    let folders = near.filter(|entry| entry.file_type().is_dir()).map(walkdir::DirEntry::into_path);
    let cells: Vec<PathBuf> = folders.filter(is_cell).collect();
    let outermost =
        cells.iter().filter(|root| !cells.iter().any(|other| other != *root && root.starts_with(other)));
    outermost.into_iter().try_for_each(|root| {
        temporary::remove(root).or_log("remove a check's temporary folder");
        files::remove(&root.join("tmp"))
    })
}
