//! Giving a clone the history of its base, and no other object.
//!
//! An ordinary clone borrows all of the user's objects, among which are their stashes and their other branches. A clone
//! that must not see those borrows a pack of one commit's history instead, and gets a copy of what lies between that
//! commit and its base. So tasks share a pack until the project has moved far from it.

use std::fs;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use super::{Repo, files};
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
    pub(super) async fn packed_history(&self, commit: &str) -> Result<PackedHistory, Error> {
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
                return Ok(of(&packed));
            }
        }

        let (draft, folder) = (self.temp()?, packs.join(commit));
        let pack = draft.path().join("objects/pack/pack");
        files::create_parent(&pack)?;
        let args = ["pack-objects", "--revs", "--quiet", "--missing=allow-any"];
        self.own_git().then(pack).feed(&args, format!("{commit}\n").as_bytes()).await?;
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

    /// Removes the packs that clones have been given. None of those clones may still be in use.
    pub async fn forget_packed_histories(&self) -> Result<(), Error> {
        files::remove_tree(self.packed_histories()).await
    }

    fn packed_histories(&self) -> PathBuf {
        self.own.join("histories")
    }
}
