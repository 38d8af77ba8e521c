//! Putting a patch into the user's files, whole or not at all.

use std::collections::BTreeSet;
use std::path::Path;

use super::git::{self, fields};
use super::{Repo, Tree, files};
use crate::Error;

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
            let paths = fields(&unmerged).filter_map(|entry| entry.splitn(2, |&byte| byte == b'\t').nth(1));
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
        if let Err(error) = user.read_from(&["apply", "--whitespace=nowarn"], &exact).await {
            self.roll_back(&now, &merged).await?;
            return Err(error);
        }
        Ok(Applied::Written)
    }

    /// Undoes a write that failed halfway, as on a full disk.
    async fn roll_back(&self, before: &Tree, after: &Tree) -> Result<(), Error> {
        let mut restore = Vec::new();
        for edit in self.edits(&before.0, &after.0).await? {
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

fn conflicts(error: Error) -> Result<Applied, Error> {
    let Error::Git { stderr, .. } = &error else { return Err(error) };
    let complaints = stderr.lines().filter_map(|line| line.strip_prefix("error: "));
    let complaints: Vec<String> =
        complaints.filter(|line| !line.starts_with("patch failed")).map(String::from).collect();
    if complaints.is_empty() { Err(error) } else { Ok(Applied::Conflicts(complaints)) }
}
