//! Filling a cell with a state of the project.

use std::fs;
use std::path::{Path, PathBuf};

use callboard_core::task::Base;

use super::git::{self, Git, fields};
use super::{Repo, Tree, files};
use crate::Error;
use crate::error::IoContext;
use crate::process::Cell;

/// What every checkout of one task gets besides the files that git knows.
#[derive(Clone, Debug, Default)]
pub struct Supplies {
    /// Ignored files of the user's, from the top of the project.
    copies: Vec<PathBuf>,
    /// What is never captured, in the form of a `.gitignore`.
    ignore: Vec<u8>,
    /// The user's tags, from which many builds take their version, in the form of `packed-refs`.
    tags: Vec<u8>,
}

impl Supplies {
    /// The ignored files that each checkout gets, from the top of the project.
    pub fn copies(&self) -> &[PathBuf] {
        &self.copies
    }
}

impl Repo {
    /// Finds the files that the `copy` globs name. They and the `warm` folders are given from the top.
    pub async fn supplies(&self, copy: &[String], warm: &[String]) -> Result<Supplies, Error> {
        self.prepare().await?;
        let mut supplies =
            Supplies { ignore: self.ignore_rules(&[copy, warm].concat()).await, ..Supplies::default() };
        if self.user.is_some() {
            supplies.tags = self
                .project_git()
                .run(&["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"])
                .await?;
        }
        if !copy.is_empty() {
            let pathspecs: Vec<String> = copy.iter().map(|glob| format!(":(glob){glob}")).collect();
            let mut args = vec!["ls-files", "-z", "--others", "--exclude=.callboard", "--"];
            args.extend(pathspecs.iter().map(String::as_str));
            supplies.copies =
                fields(&self.project_git().run(&args).await?).map(|path| git::path(path).into()).collect();
        }
        Ok(supplies)
    }

    /// Makes the cell's checkout a private clone at the base, or at a commit of `tree` on top of it.
    ///
    /// In a cell that already holds a checkout, only the files that differ are written.
    pub async fn check_out(
        &self,
        cell: &mut Cell,
        base: &Base,
        tree: Option<&Tree>,
        supplies: &Supplies,
    ) -> Result<(), Error> {
        let commit = match tree {
            Some(tree) => self.commit(tree, Some(&base.checkout), "Work to verify\n").await?,
            None => base.checkout.clone(),
        };
        let ignore = cell.root.join("ignore");
        fs::write(&ignore, &supplies.ignore).cannot("write", ignore)?;
        let git = self.cell_git(cell);
        git.run(&["read-tree", "--reset", "-u", &commit]).await?;
        self.make_clone(cell, &commit, supplies)?;
        for folder in base.submodules.iter().chain([&base.dir]) {
            // If the work made a file of it, starting a program there will say so.
            let _ = fs::create_dir_all(cell.checkout().join(folder));
        }
        for path in &supplies.copies {
            let (from, to) = (self.top.join(path), cell.checkout().join(path));
            if from.is_file() && is_vacant(&cell.checkout(), path) {
                files::create_parent(&to)?;
                fs::copy(&from, &to).cannot("copy", from)?;
            }
        }
        let unseen: Vec<PathBuf> =
            self.object_folders().into_iter().filter(|it| !cell.read.contains(it)).collect();
        cell.read.extend(unseen);
        cell.copy_of = Some(self.top.clone());
        Ok(())
    }

    /// The cell's files, through Callboard's repository and index rather than the agent's.
    pub(super) fn cell_git(&self, cell: &Cell) -> Git {
        let git = self.own_git().work_tree(&cell.checkout()).index(&index_of(cell));
        git.set("core.excludesFile", cell.root.join("ignore"))
    }

    /// Writes the `.git` that the agent sees: its own refs, index and objects, over borrowed history.
    fn make_clone(&self, cell: &Cell, commit: &str, supplies: &Supplies) -> Result<(), Error> {
        let dir = cell.checkout().join(".git");
        files::remove(&dir)?;
        let format = match self.object_format() {
            "sha1" => "repositoryformatversion = 0".to_owned(),
            other => format!("repositoryformatversion = 1\n[extensions]\nobjectformat = {other}"),
        };
        let config = format!(
            "[core]\n{format}\n[user]\nname = Callboard\nemail = callboard@localhost\n\
             [commit]\ngpgSign = false\n[gc]\nauto = 0\n"
        );
        let lender = self.own.join("objects");
        let shallow = fs::read(self.own.join("shallow")).ok();
        let contents: [(&str, &[u8]); 6] = [
            ("HEAD", b"ref: refs/heads/work\n"),
            ("refs/heads/work", commit.as_bytes()),
            ("config", config.as_bytes()),
            ("info/exclude", &supplies.ignore),
            ("packed-refs", &supplies.tags),
            ("objects/info/alternates", lender.as_os_str().as_encoded_bytes()),
        ];
        for (name, bytes) in contents.into_iter().chain(shallow.as_deref().map(|bytes| ("shallow", bytes))) {
            let file = dir.join(name);
            files::create_parent(&file)?;
            fs::write(&file, bytes).cannot("write", file)?;
        }
        files::copy_index(&index_of(cell), &dir.join("index"))
    }
}

pub(super) fn index_of(cell: &Cell) -> PathBuf {
    cell.root.join("index")
}

/// Whether something can be put at `path` in `checkout` without replacing anything or following a link,
/// which an agent's work could have aimed anywhere.
pub(super) fn is_vacant(checkout: &Path, path: &Path) -> bool {
    checkout.join(path).symlink_metadata().is_err() && files::has_real_parents(checkout, path)
}
