//! Giving a clone the history of its base, and no other object.
//!
//! An ordinary clone borrows all of the user's objects, among which are their stashes and their other branches. A clone
//! that must not see those borrows a pack of one commit's history instead, and gets a copy of what lies between that
//! commit and its base. So tasks share a pack until the project has moved far from it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use super::{Repo, Supplies, files};
use crate::Error;
use crate::error::IoContext;

/// How many commits a clone gets a copy of, before a new pack is made.
const MAX_COMMITS_COPIED: usize = 500;

/// A folder of objects that holds the history of `commit`.
#[derive(Clone, Debug)]
pub(super) struct PackedHistory {
    pub commit: String,
    pub objects: PathBuf,
}

impl Repo {
    /// A pack of the history of `commit`, or of a recent ancestor's.
    pub(super) async fn packed_history(
        &self,
        commit: &str,
        supplies: &Supplies,
    ) -> Result<PackedHistory, Error> {
        let _held = self.hold_objects().await?;
        // A pack that was made before a shallow clone was deepened lacks commits.
        let boundary = Sha256::digest(fs::read(self.own.join("shallow")).unwrap_or_default());
        let packs = self.packed_histories().join(hex::encode(&boundary[..8]));
        let of = |commit: &str| PackedHistory {
            commit: commit.to_owned(),
            objects: packs.join(commit).join("objects"),
        };
        for entry in fs::read_dir(&packs).into_iter().flatten().flatten() {
            let packed = entry.file_name().to_string_lossy().into_owned();
            if self.is_recent_ancestor(&packed, commit).await? {
                // `gc` goes by the time of its last use.
                let touched = File::open(entry.path()).and_then(|it| it.set_modified(SystemTime::now()));
                return touched.cannot("write", entry.path()).map(|()| of(&packed));
            }
        }

        // A pack of a side branch would serve no other.
        let commit = match supplies.refs.default_branch() {
            Some(trunk) if self.is_recent_ancestor(trunk, commit).await? => trunk,
            _ => commit,
        };
        let (draft, folder) = (self.temp()?, packs.join(commit));
        self.write_pack(&draft.path().join("objects/pack"), &format!("{commit}\n"), &[], supplies).await?;
        files::create_parent(&folder)?;
        // Of several that start at once, one rename wins.
        fs::rename(&draft, &folder)
            .or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })
            .cannot("create", &folder)?;
        Ok(of(commit))
    }

    async fn is_recent_ancestor(&self, ancestor: &str, commit: &str) -> Result<bool, Error> {
        if !self.is_in_history_of(commit, ancestor).await? {
            return Ok(false);
        }
        let since = self.own_git().line(&["rev-list", &format!("{ancestor}..{commit}")]).await?;
        Ok(since.lines().count() <= MAX_COMMITS_COPIED)
    }

    /// Writes a pack of `revisions` into `folder`. It leaves out what a partial clone lacks.
    pub(super) async fn write_pack(
        &self,
        folder: &Path,
        revisions: &str,
        options: &[&str],
        supplies: &Supplies,
    ) -> Result<(), Error> {
        let (start, args) =
            (folder.join("pack"), [&["pack-objects", "--quiet", "--non-empty"], options].concat());
        files::create_parent(&start)?;
        let packer = self.own_git().set("pack.compression", "1");
        if !supplies.is_partial {
            let args = [&args[..], &["--revs", "--missing=allow-any"]].concat();
            return packer.then(start).feed(&args, revisions.as_bytes()).await.map(drop);
        }
        // Only this command can pass over a missing tree.
        let list = ["rev-list", "--objects", "--missing=allow-any", "--stdin"];
        let objects = self.own_git().feed(&list, revisions.as_bytes()).await?;
        for name in String::from_utf8_lossy(&packer.then(start).feed(&args, &objects).await?).lines() {
            // This tells git that the objects which the pack refers to and lacks can be fetched.
            files::replace(&folder.join(format!("pack-{name}.promisor")), b"")?;
        }
        Ok(())
    }

    /// Removes the packs that no clone has been given since `time`.
    pub async fn forget_histories_unused_since(&self, time: SystemTime) -> Result<(), Error> {
        let entries =
            |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
        let packs = Vec::from_iter(entries(self.packed_histories()).flat_map(entries));
        for pack in packs.into_iter().filter(|pack| !files::has_changed_since(pack, time)) {
            files::remove_tree(pack).await?;
        }
        Ok(())
    }

    fn packed_histories(&self) -> PathBuf {
        self.own.join("histories")
    }
}
