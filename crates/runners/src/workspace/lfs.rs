//! The large files of Git LFS, which are kept outside git's objects.
//!
//! Callboard has a store of its own, so that a snapshot of an untracked file goes with its task. Git LFS fills that by
//! hard links from the user's store, which it finds beside each folder of objects that a repository borrows from.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use super::git::Git;
use super::settings::Settings;
use super::{Edit, Repo, files};
use crate::Error;
use crate::error::IoContext;

/// Settings for a checkout that an agent writes to. Nothing is downloaded, whatever its `.lfsconfig` says, so a file
/// that the user has not fetched stays a pointer, as it is for them.
pub(super) const OFFLINE_FILTER: [(&str, &str); 4] = [
    ("filter.lfs.process", "git-lfs filter-process"),
    ("filter.lfs.required", "true"),
    ("lfs.url", "file:///dev/null"),
    ("lfs.skipDownloadErrors", "true"),
];

impl Repo {
    fn lfs_store(&self) -> PathBuf {
        self.own.join("lfs")
    }

    /// Whether [`Self::start_using_lfs`] has been called, by any process.
    pub(super) fn uses_lfs(&self) -> bool {
        self.lfs_store().is_dir()
    }

    /// Has `git` keep the large files that it reads in Callboard's store.
    pub(super) fn with_own_lfs_store(&self, git: Git) -> Git {
        git.set("lfs.storage", self.lfs_store())
    }

    pub(super) fn start_using_lfs(&self, settings: &Settings) -> Result<(), Error> {
        fs::create_dir_all(self.lfs_store().join("objects")).cannot("create", self.lfs_store())?;
        if settings.get("lfs.storage").is_none() {
            return Ok(());
        }
        // Git LFS looks for a store beside each borrowed object folder. If the user's store is elsewhere, an empty
        // object folder is borrowed, with a link to that store beside it.
        let (lender, store) = (self.own.join("lfs-lender"), self.users_lfs_store(settings));
        self.borrow_from(&lender.join("objects"))?;
        let link = lender.join("lfs");
        if fs::read_link(&link).is_ok_and(|target| target == store) {
            return Ok(());
        }
        files::remove(&link)?;
        std::os::unix::fs::symlink(store, &link).cannot("create", &link)
    }

    fn users_lfs_store(&self, settings: &Settings) -> PathBuf {
        let git_dir = self.user.as_ref().map_or(&self.own, |user| &user.common_dir);
        git_dir.join(settings.get("lfs.storage").unwrap_or("lfs"))
    }

    /// Marks the large files that `edits` point to as part of a patch, which `gc` never removes.
    pub(super) async fn keep_large_files(&self, edits: &[Edit]) -> Result<(), Error> {
        for place in self.large_files_of(edits).await? {
            files::replace(&self.marks_of_patches().join(place), b"")?;
        }
        self.hand_over_large_files(edits).await
    }

    fn marks_of_patches(&self) -> PathBuf {
        self.own.join("lfs-in-patches")
    }

    async fn large_files_of(&self, edits: &[Edit]) -> Result<HashSet<PathBuf>, Error> {
        let blobs = edits.iter().filter_map(|edit| edit.new.as_deref()).filter(|_| self.uses_lfs());
        self.large_files_among(&Vec::from_iter(blobs)).await
    }

    /// Puts the large files that `edits` point to in the user's store, where their own git looks for them.
    pub(super) async fn hand_over_large_files(&self, edits: &[Edit]) -> Result<(), Error> {
        if !self.uses_lfs() {
            return Ok(());
        }
        let users_store = self.users_lfs_store(&self.settings().await?);
        for place in self.large_files_of(edits).await? {
            let (from, to) = (self.lfs_store().join(&place), users_store.join(&place));
            if from.exists() && !to.exists() {
                files::link_or_copy(&from, &to)?;
            }
        }
        Ok(())
    }

    /// Puts the large files of `commit` that are in Callboard's store into the `store` of a clone.
    pub(super) async fn lend_large_files(&self, commit: &str, store: &Path) -> Result<(), Error> {
        if !self.uses_lfs() {
            return Ok(());
        }
        let listed = self.files_in(commit).await?;
        let blobs =
            Vec::from_iter(listed.values().filter(|entry| entry.is_file()).map(|entry| entry.id.as_str()));
        let places = self.large_files_among(&blobs).await?.into_iter();
        places
            .filter(|place| self.lfs_store().join(place).exists())
            .try_for_each(|place| files::link_or_copy(&self.lfs_store().join(&place), &store.join(&place)))
    }

    /// Removes the large files that neither `revisions` nor a patch points to, unless they were stored after `expiry`.
    pub(super) async fn forget_large_files(&self, revisions: &[u8], expiry: SystemTime) -> Result<(), Error> {
        if !self.uses_lfs() {
            return Ok(());
        }
        let args = ["rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--stdin"];
        let listing = self.own_git().feed(&args, revisions).await?;
        let listing = String::from_utf8_lossy(&listing);
        let needed = self.large_files_among(&Vec::from_iter(listing.lines())).await?;
        let store = self.lfs_store();
        let stored = WalkDir::new(&store).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        let is_needed = |file: &Path| {
            file.strip_prefix(&store)
                .is_ok_and(|place| needed.contains(place) || self.marks_of_patches().join(place).exists())
        };
        stored
            .filter(|entry| !is_needed(entry.path()) && !files::has_changed_since(entry.path(), expiry))
            .try_for_each(|entry| files::remove(entry.path()))
    }

    /// Where the files that any of `objects` point to lie in a store. The format is in Git LFS's `docs/spec.md`.
    async fn large_files_among(&self, objects: &[&str]) -> Result<HashSet<PathBuf>, Error> {
        const MAX_POINTER_BYTES: usize = 1024;
        let texts = self.texts_up_to(objects, MAX_POINTER_BYTES).await?;
        let ids =
            texts.values().flat_map(|text| text.lines()).filter_map(|line| line.strip_prefix("oid sha256:"));
        let ids = ids.filter(|id| id.len() == 64 && super::git::is_id(id));
        Ok(ids.map(|id| PathBuf::from_iter(["objects", &id[..2], &id[2..4], id])).collect())
    }
}
