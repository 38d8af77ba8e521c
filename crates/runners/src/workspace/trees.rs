//! Comparing and composing git trees, with no files on disk.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use callboard_core::attempt::{Changes, FileChange};

use super::Repo;
use super::git::{self, fields};
use crate::Error;
use crate::error::IoContext;

/// The id of a git tree: a whole state of the project.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tree(pub(super) String);

impl Tree {
    pub fn id(&self) -> &str {
        &self.0
    }
}

/// One path that differs between two trees.
#[derive(Clone, Debug)]
pub struct Edit {
    pub(super) path: Vec<u8>,
    /// The blob before, if the path existed.
    pub old: Option<String>,
    /// The blob after, if the path still exists.
    pub new: Option<String>,
    /// The mode after or, if the path is gone, before.
    mode: String,
}

impl Edit {
    pub fn path(&self) -> &Path {
        git::path(&self.path)
    }

    /// Whether it is a plain file, and not a link.
    pub fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }

    pub(super) fn leaving(&self, blob: Option<String>) -> Self {
        Self { new: blob, ..self.clone() }
    }

    /// The line that makes it, for `update-index --index-info`. Mode 0 removes a path.
    fn entry(&self) -> Vec<u8> {
        let start = match (&self.new, &self.old) {
            (Some(blob), _) => format!("{} {blob}\t", self.mode),
            (None, old) => format!("0 {}\t", old.as_deref().unwrap_or_default()),
        };
        [start.as_bytes(), &self.path, b"\0"].concat()
    }
}

impl Repo {
    pub async fn edits_between(&self, from: &Tree, to: &Tree) -> Result<Vec<Edit>, Error> {
        self.edits(&from.0, &to.0).await
    }

    pub async fn with_edits(&self, tree: &Tree, edits: &[Edit]) -> Result<Tree, Error> {
        if edits.is_empty() { Ok(tree.clone()) } else { self.edited(&tree.0, edits).await }
    }

    pub(super) async fn edits(&self, from: &str, to: &str) -> Result<Vec<Edit>, Error> {
        let output = self.own_git().run(&["diff-tree", "-r", "-z", "--no-renames", from, to]).await?;
        let mut fields = fields(&output);
        let mut edits = Vec::new();
        while let (Some(header), Some(path)) = (fields.next(), fields.next()) {
            if let [old_mode, mode, old, new, status] =
                String::from_utf8_lossy(header).split(' ').collect::<Vec<_>>()[..]
            {
                edits.push(Edit {
                    path: path.to_vec(),
                    old: (status != "A").then(|| old.to_owned()),
                    new: (status != "D").then(|| new.to_owned()),
                    mode: if status == "D" { old_mode.trim_start_matches(':') } else { mode }.to_owned(),
                });
            }
        }
        Ok(edits)
    }

    pub(super) async fn edited(&self, base: &str, edits: &[Edit]) -> Result<Tree, Error> {
        let temp = self.temp()?;
        let git = self.own_git().index(&temp.path().join("index"));
        let made = edits.iter().filter(|edit| edit.old.is_some() || edit.new.is_some());
        let entries: Vec<u8> = made.flat_map(Edit::entry).collect();
        git.run(&["read-tree", base]).await?;
        git.feed(&["update-index", "-z", "--index-info"], &entries).await?;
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

    /// The first whole lines of the diff of `paths`, or of all files if there are none, in about `max_bytes`.
    pub async fn diff_start(
        &self,
        from: &Tree,
        to: &Tree,
        paths: &[String],
        max_bytes: u64,
    ) -> Result<String, Error> {
        let temp = self.temp()?;
        let file = temp.path().join("diff");
        let mut args = vec!["diff-tree", "-r", "--patch", "--unified=2", &from.0, &to.0, "--"];
        args.extend(paths.iter().map(String::as_str));
        let git = self.own_git().set("core.quotePath", "false").env("GIT_LITERAL_PATHSPECS", "1");
        git.write_to(&args, &[], &file).await?;
        let mut start = Vec::new();
        File::open(&file)
            .and_then(|file| file.take(max_bytes).read_to_end(&mut start))
            .cannot("read", &file)?;
        let text = String::from_utf8_lossy(&start);
        let lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let shown: String =
            lines.filter(|line| !line.starts_with("diff --git ") && !line.starts_with("index ")).collect();
        Ok(if start.len() as u64 == max_bytes { shown + "…\n" } else { shown })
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
