//! Putting a patch into the user's files, whole or not at all.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::git::{self, fields};
use super::trees::Edit;
use super::{Repo, Tree, files};
use crate::Error;
use crate::error::IoContext;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Applied {
    Written,
    /// The files hold these changes already.
    AlreadyThere,
    /// Nothing was written. Each entry is a path, or git's words about one.
    Conflicts(Vec<String>),
}

impl Repo {
    /// Merges `patch` into the user's files as they are now. Their index and branch stay as they are.
    pub async fn apply(&self, patch: &Path, warm: &[String]) -> Result<Applied, Error> {
        self.prepare().await?;
        let now = self.view(warm).await?.tree;
        let temp = self.temp()?;

        // The merge happens in an index of Callboard's, so that a conflict leaves no markers in files.
        let merging = self.own_git().index(&temp.path().join("index"));
        merging.run(&["read-tree", &now.0]).await?;
        if let Err(error) =
            merging.read_from(&["apply", "--cached", "--3way", "--whitespace=nowarn"], patch).await
        {
            if merging.read_from(&["apply", "--cached", "--reverse", "--check"], patch).await.is_ok() {
                return Ok(Applied::AlreadyThere);
            }
            let unmerged = merging.run(&["ls-files", "-z", "--unmerged"]).await?;
            let paths = fields(&unmerged).filter_map(git::listed_path);
            let paths: BTreeSet<String> =
                paths.map(|path| String::from_utf8_lossy(path).into_owned()).collect();
            return if paths.is_empty() {
                conflicts(error)
            } else {
                Ok(Applied::Conflicts(Vec::from_iter(paths)))
            };
        }
        let merged = Tree(merging.line(&["write-tree"]).await?);
        if merged == now {
            return Ok(Applied::AlreadyThere);
        }

        let exact = temp.path().join("patch");
        self.write_patch(&now.0, &merged.0, &exact).await?;
        let user = self.project_git();
        if let Err(error) = user.read_from(&["apply", "--check", "--whitespace=nowarn"], &exact).await {
            return conflicts(error);
        }
        let edits = self.edits(&now.0, &merged.0).await?;
        let files = edits.iter().map(|edit| self.top.join(git::path(&edit.path)));
        let modes: Vec<(PathBuf, u32)> =
            files.filter_map(|file| Some((file.clone(), mode_of(&file)?))).collect();
        let written = user.read_from(&["apply", "--whitespace=nowarn"], &exact).await;
        if written.is_err() {
            self.roll_back(&now, edits).await?;
        }
        // Git makes each file anew, which would open a private one to everybody. Only the execute bit is the patch's.
        for (file, old) in modes {
            let Some(new) = mode_of(&file) else { continue };
            let mode = match (old & 0o100 != 0, new & 0o100 != 0) {
                (false, true) => old | (old & 0o444) >> 2,
                (true, false) => old & !0o111,
                _ => old,
            };
            fs::set_permissions(&file, Permissions::from_mode(mode)).cannot("restore the mode of", &file)?;
        }
        written.map(|_| Applied::Written)
    }

    /// Undoes a write that failed halfway, as on a full disk.
    async fn roll_back(&self, before: &Tree, edits: Vec<Edit>) -> Result<(), Error> {
        let mut restore = Vec::new();
        for edit in edits {
            let file = self.top.join(git::path(&edit.path));
            if edit.old.is_some() {
                restore.extend(edit.path.into_iter().chain([0]));
            } else if !file.is_dir() {
                files::remove(&file)?;
            }
        }
        let temp = self.temp()?;
        let git = self.project_git().index(&temp.path().join("index"));
        let git = git.env("GIT_OBJECT_DIRECTORY", self.own.join("objects"));
        git.run(&["read-tree", &before.0]).await?;
        git.feed(&["checkout-index", "--force", "-z", "--stdin"], &restore).await.map(drop)
    }
}

/// `None` for what is not a plain file.
fn mode_of(path: &Path) -> Option<u32> {
    path.symlink_metadata().ok().filter(|file| file.is_file()).map(|file| file.permissions().mode() & 0o777)
}

fn conflicts(error: Error) -> Result<Applied, Error> {
    let Error::Git { stderr, .. } = &error else { return Err(error) };
    let complaints = stderr.lines().filter_map(|line| line.strip_prefix("error: "));
    let complaints =
        complaints.filter(|line| !line.starts_with("patch failed") && !line.starts_with("cannot read"));
    let complaints: Vec<String> =
        complaints.map(|line| line.split_once(": ").map_or(line, |(path, _)| path).to_owned()).collect();
    if complaints.is_empty() { Err(error) } else { Ok(Applied::Conflicts(complaints)) }
}
