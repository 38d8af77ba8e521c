//! Comparing and composing git trees, with no files on disk.

use std::path::Path;

use callboard_core::attempt::{Changes, FileChange};

use super::Repo;
use super::git::fields;
use crate::Error;

/// The id of a git tree: a whole state of the project.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tree(pub(super) String);

/// One path that differs between two trees.
#[derive(Clone, Debug)]
pub(super) struct Edit {
    pub path: Vec<u8>,
    /// The blob before, if the path existed.
    pub old: Option<String>,
    /// The blob after, if the path still exists.
    pub new: Option<String>,
    /// The mode and id after, as `update-index` takes them.
    entry: String,
}

impl Repo {
    pub(super) async fn edits(&self, from: &str, to: &str) -> Result<Vec<Edit>, Error> {
        let output = self.own_git().run(&["diff-tree", "-r", "-z", "--no-renames", from, to]).await?;
        let mut fields = fields(&output);
        let mut edits = Vec::new();
        while let (Some(header), Some(path)) = (fields.next(), fields.next()) {
            if let [_, mode, old, new, status] =
                String::from_utf8_lossy(header).split(' ').collect::<Vec<_>>()[..]
            {
                edits.push(Edit {
                    path: path.to_vec(),
                    old: (status != "A").then(|| old.to_owned()),
                    new: (status != "D").then(|| new.to_owned()),
                    entry: format!("{mode} {new}"),
                });
            }
        }
        Ok(edits)
    }

    pub(super) async fn edited(&self, base: &str, edits: &[Edit]) -> Result<Tree, Error> {
        let temp = self.temp()?;
        let git = self.own_git().index(&temp.path().join("index"));
        let entries = edits.iter().flat_map(|edit| [edit.entry.as_bytes(), b"\t", &edit.path, b"\0"]);
        git.run(&["read-tree", base]).await?;
        git.feed(&["update-index", "-z", "--index-info"], &entries.collect::<Vec<_>>().concat()).await?;
        git.line(&["write-tree"]).await.map(Tree)
    }

    /// The tree that results from applying `patches` to the commit `base`, in order.
    pub async fn patched(&self, base: &str, patches: &[&Path]) -> Result<Tree, Error> {
        let temp = self.temp()?;
        let git = self.own_git().index(&temp.path().join("index"));
        git.run(&["read-tree", base]).await?;
        for patch in patches.iter().filter(|patch| patch.metadata().is_ok_and(|file| file.len() > 0)) {
            git.read_from(&["apply", "--cached", "--whitespace=nowarn"], patch).await?;
        }
        git.line(&["write-tree"]).await.map(Tree)
    }

    pub(super) async fn commit(
        &self,
        tree: &Tree,
        parent: Option<&str>,
        message: &str,
    ) -> Result<String, Error> {
        let git = self.own_git().set("user.name", "Callboard").set("user.email", "callboard@localhost");
        let mut args = vec!["commit-tree", &tree.0];
        args.extend(parent.into_iter().flat_map(|parent| ["-p", parent]));
        let id = git.feed(&args, message.replace('\0', "").as_bytes()).await?;
        Ok(String::from_utf8_lossy(&id).trim().to_owned())
    }

    pub(super) async fn write_patch(&self, from: &str, to: &str, file: &Path) -> Result<(), Error> {
        let git = self.own_git().set("core.quotePath", "false");
        git.write_to(&["diff-tree", "-r", "--patch", "--binary", "--find-renames", from, to], &[], file).await
    }

    pub(super) async fn summarize(&self, from: &str, to: &str) -> Result<Changes, Error> {
        let output =
            self.own_git().run(&["diff-tree", "-r", "-z", "--numstat", "--find-renames", from, to]).await?;
        let mut fields = fields(&output).map(|field| String::from_utf8_lossy(field).into_owned());
        let mut changes = Changes::default();
        while let Some(line) = fields.next() {
            let [added, removed, path] = line.splitn(3, '\t').collect::<Vec<_>>()[..] else { continue };
            // A rename has no path here: its two paths follow as fields of their own.
            let (renamed_from, path) = if path.is_empty() {
                (fields.next(), fields.next().unwrap_or_default())
            } else {
                (None, path.to_owned())
            };
            let file = FileChange {
                path,
                renamed_from,
                insertions: added.parse().ok(),
                deletions: removed.parse().ok(),
            };
            changes.files += 1;
            changes.insertions += file.insertions.unwrap_or(0);
            changes.deletions += file.deletions.unwrap_or(0);
            if changes.by_file.len() < Changes::LISTED {
                changes.by_file.push(file);
            }
        }
        Ok(changes)
    }
}
