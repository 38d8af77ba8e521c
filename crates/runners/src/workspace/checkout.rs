//! Filling a cell with a state of the project.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use callboard_core::Problem;
use callboard_core::task::Base;

use super::git::{self, Git, fields};
use super::packed_history::PackedHistory;
use super::partial::{Source, promisor};
use super::users_refs::UsersRefs;
use super::working_form::WorkingForm;
use super::{Repo, Tree, files, lfs};
use crate::Error;
use crate::error::IoContext;
use crate::log::OrLog;
use crate::process::Cell;

/// No ordinary checkout takes git this long. The limit is for an endless file, which an agent can leave behind.
const GIT_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// What every checkout of one task gets besides the files that git knows.
#[derive(Clone, Debug, Default)]
pub struct Supplies {
    /// Ignored files of the user's, from the top of the project.
    copies: Vec<PathBuf>,
    /// What is never captured, in the form of a `.gitignore`.
    pub(super) ignore: Vec<u8>,
    pub(super) refs: UsersRefs,
    pub(super) form: WorkingForm,
    /// The files that checkouts do without, as the user's sparse and partial clone does.
    left_out: Vec<PathBuf>,
    pub(super) is_partial: bool,
    pub(super) source: Option<Source>,
    /// What checkouts borrow, if they may not borrow the user's objects.
    pub(super) history: Option<PackedHistory>,
}

/// Which of the user's git objects a task's checkouts can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Objects {
    All,
    /// Only the history of the task's base: no stash, and no other branch.
    OfBase,
}

impl Supplies {
    /// The ignored files that each checkout gets, from the top of the project.
    pub fn copies(&self) -> &[PathBuf] {
        &self.copies
    }

    /// The folder of objects that checkouts borrow in place of the user's.
    pub(crate) fn packed_history(&self) -> Option<&Path> {
        self.history.as_ref().map(|history| history.objects.as_path())
    }

    /// Takes the files for which `is_withheld` holds out of the copies, and gives them.
    pub fn withhold_copies(&mut self, is_withheld: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
        self.copies.extract_if(.., |path| is_withheld(path)).collect()
    }
}

impl Repo {
    /// Finds the files that the `copy` globs name. They and the `warm` folders are given from the top.
    ///
    /// It fails if `base` cannot be checked out as the user has it, as in a locked repository.
    pub async fn supplies(
        &self,
        base: &Base,
        copy: &[String],
        warm: &[String],
        objects: Objects,
    ) -> Result<Supplies, Error> {
        self.prepare().await?;
        let mut supplies =
            Supplies { ignore: self.ignore_rules(&[copy, warm].concat()).await, ..Supplies::default() };
        if self.user.is_some() {
            let settings = self.settings().await?;
            let present;
            (present, supplies.left_out) = self.files_to_check_out(&base.checkout, &settings).await?;
            supplies.form = self.working_form(base, &present, &settings).await?;
            supplies.is_partial = promisor(&settings).is_some();
            if self.is_sealed {
                supplies.refs = self.refs_as_of(&base.commit).await?;
                supplies.history = Some(self.packed_history(&base.commit, &supplies).await?);
            } else {
                supplies.refs = self.users_refs(&settings).await?;
                supplies.source = self.source_of_missing_objects(&settings).await;
                if objects == Objects::OfBase {
                    // A snapshot is in no later task's history, so its pack could not be shared.
                    let last = self.last_commit_under(base).await?.unwrap_or_else(|| base.commit.clone());
                    supplies.refs = self.refs_up_to(&last, supplies.refs).await?;
                    supplies.history = Some(self.packed_history(&last, &supplies).await?);
                }
            }
        }
        supplies.copies = self.files_to_copy(copy).await?;
        Ok(supplies)
    }

    /// The untracked files that the `copy` globs name, from the top.
    pub async fn files_to_copy(&self, copy: &[String]) -> Result<Vec<PathBuf>, Error> {
        if copy.is_empty() {
            return Ok(Vec::new());
        }
        if let Some(glob) = copy
            .iter()
            .find(|glob| crate::project::normalized(&self.top.join(glob)).strip_prefix(&self.top).is_err())
        {
            let problem = Problem::new(format!("`copy` names `{glob}`, which is outside the repository"));
            return Err(problem
                .hint("write it from the folder of callboard.toml, or list it in `sandbox.read`")
                .into());
        }
        self.list_users_files(&[], copy.iter().map(|glob| format!(":(glob){glob}"))).await
    }

    /// The files in the user's folder that git does not ignore, from the top.
    pub(crate) async fn listed_files(&self) -> Result<Vec<PathBuf>, Error> {
        self.prepare().await?;
        self.list_users_files(
            &["--cached", "--exclude-standard", "--exclude=node_modules", "--exclude=.venv"],
            [],
        )
        .await
    }

    async fn list_users_files(
        &self,
        options: &[&str],
        pathspecs: impl IntoIterator<Item = String>,
    ) -> Result<Vec<PathBuf>, Error> {
        let args = [&["ls-files", "-z", "--others", "--exclude=.callboard"], options, &["--"]].concat();
        let listing = pathspecs.into_iter().fold(self.project_git(), Git::then).run(&args).await?;
        Ok(fields(&listing).map(|path| git::path(path).into()).collect())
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
        let mut commit = match tree {
            Some(tree) => self.commit(tree, Some(&base.checkout), "The work so far\n").await?,
            None => base.checkout.clone(),
        };
        super::capture::note_work(cell, tree)?;
        let ignore = cell.root.join("ignore");
        fs::write(&ignore, &supplies.ignore).cannot("write", ignore)?;
        if let Some(working) = self.working_tree(&supplies.form, base, &commit).await? {
            commit = self.commit(&working, Some(&commit), "Filtered files as you see them\n").await?;
            super::capture::note_start(cell, &working)?;
        }
        let git = self.cell_git(cell);
        if !supplies.left_out.is_empty() && !index_of(cell).exists() {
            let left_out = git::fields_of(&supplies.left_out);
            git.run(&["read-tree", &commit]).await?;
            git.feed(&["update-index", "--skip-worktree", "-z", "--stdin"], &left_out).await?;
            files::replace(&left_out_list(cell), &left_out)?;
        }
        git.run(&["read-tree", "--reset", "-u", &commit]).await?;
        self.make_clone(cell, &commit, supplies).await?;
        for folder in base.submodules.iter().chain([&base.dir]) {
            // If the work put a file in this folder's place, the error comes when a program is started there.
            fs::create_dir_all(cell.checkout().join(folder)).or_log("create a folder in a checkout");
        }
        for path in &supplies.copies {
            let (from, to) = (self.top.join(path), cell.checkout().join(path));
            if from.is_file() && is_vacant(&cell.checkout(), path) {
                files::create_parent(&to)?;
                fs::copy(&from, &to).cannot("copy", from)?;
            }
        }
        self.note_copies(cell, &supplies.copies).await?;
        cell.copy_of = Some(self.top.clone());
        Ok(())
    }

    /// The cell's files, through Callboard's repository and index rather than the agent's.
    pub(super) fn cell_git(&self, cell: &Cell) -> Git {
        let git = self.own_git().work_tree(&cell.checkout()).index(&index_of(cell));
        let git = git.set("core.excludesFile", cell.root.join("ignore")).within(GIT_TIMEOUT);
        let lfs = lfs::OFFLINE_FILTER.into_iter().filter(|_| self.uses_lfs());
        lfs.fold(git, |git, (key, value)| git.set(key, value))
    }
}

pub(super) fn index_of(cell: &Cell) -> PathBuf {
    cell.root.join("index")
}

/// Lists the files that a sparse checkout does without.
pub(super) fn left_out_list(cell: &Cell) -> PathBuf {
    cell.root.join("left-out")
}

/// Whether something can be put at `path` in `checkout` without replacing anything or following a link,
/// which an agent's work could have aimed anywhere.
pub(super) fn is_vacant(checkout: &Path, path: &Path) -> bool {
    checkout.join(path).symlink_metadata().is_err() && files::has_real_parents(checkout, path)
}
