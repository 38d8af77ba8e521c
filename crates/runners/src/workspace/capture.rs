//! Turning what an agent left in its checkout into a patch.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use callboard_core::Problem;
use callboard_core::attempt::{Changes, LeftOut, LeftOutReason};
use callboard_core::task::Base;

use super::checkout::{index_of, left_out_list};
use super::filters::written_files;
use super::snapshot::nested_repositories;
use super::trees::{Edit, write_tree};
use super::{Repo, Tree, files, git, strays};
use crate::Error;
use crate::error::IoContext;
use crate::process::Cell;
use crate::protect::Protection;

/// The file in a cell that names the tree which the agent found there, if that was not the base's.
const START: &str = "prepared";
/// The file in a cell that names the earlier work which was checked out there, if there was any.
const WORK: &str = "earlier-work";

/// An attempt's edits, split into those that count and those that do not.
#[derive(Clone, Debug)]
pub struct Work {
    /// The base with the edits that count: what is verified and delivered.
    pub tree: Tree,
    pub changes: Changes,
    pub left_out: Vec<LeftOut>,
    /// `tree` with the edits that `--allow-edit` could let through, if there are any.
    pub lifted: Option<Tree>,
    /// The files in which the agent has put one of the user's secrets.
    pub files_with_secrets: Vec<String>,
    /// From the base to `tree`.
    pub patch: PathBuf,
    /// From `tree` to all that the agent did, if anything was left out.
    pub left_out_patch: Option<PathBuf>,
}

impl Repo {
    /// Notes the checkout's present state, so that what set-up changed is not taken for the agent's work.
    pub async fn mark_prepared(&self, cell: &Cell) -> Result<(), Error> {
        note_start(cell, &self.tree_of(cell).await?)
    }

    /// The base with everything that the agent changed, whether it committed or not.
    pub async fn capture(&self, cell: &Cell, base: &Base) -> Result<Tree, Error> {
        check_not_vanished(cell)?;
        files::remove_special_files(cell.checkout()).await?;
        self.read_work(cell, base).await
    }

    /// As [`Self::capture`], for a checkout in which the user works. Nothing in it is removed.
    pub async fn capture_users_edits(&self, cell: &Cell, base: &Base) -> Result<Tree, Error> {
        check_not_vanished(cell)?;
        if let Some(folder) = nested_repositories(&self.cell_git(cell)).await?.first() {
            let folder = cell.checkout().join(git::path(folder));
            let problem = Problem::new(format!("{} is a git repository of its own", folder.display()));
            return Err(Error::Refused(
                problem.hint("move it away, or remove its `.git` to have its files taken in"),
            ));
        }
        self.read_work(cell, base).await
    }

    async fn read_work(&self, cell: &Cell, base: &Base) -> Result<Tree, Error> {
        let start = fs::read_to_string(cell.root.join(START)).ok();
        let onto = fs::read_to_string(cell.root.join(WORK)).unwrap_or_else(|_| base.checkout.clone());
        check_left_out_files_are_absent(cell)?;
        let tree = self.tree_of(cell).await;
        // The checkout may have been removed while it was being read.
        check_not_vanished(cell)?;

        let (mut tree, settings) = (tree?, self.settings().await?);
        if start.is_some() || settings.converts_any() || self.uses_lfs() || strays::has_copies(cell) {
            let mut edits = self.edits(start.as_ref().unwrap_or(&onto), &tree.0).await?;
            strays::drop_copies(cell, &mut edits);
            self.keep_large_files(&edits).await?;
            if settings.converts_any() {
                let filters = self.filters_of(&settings, base, &written_files(&edits)).await?;
                edits = filters.to_stored_form(edits).await?;
            }
            tree = self.edited(&onto, &edits).await?;
        }
        self.with_dropped_snapshot(cell, base, tree, &settings).await
    }

    async fn tree_of(&self, cell: &Cell) -> Result<Tree, Error> {
        // Only a capture that was killed can have left this lock.
        files::remove(&index_of(cell).with_extension("lock"))?;
        let git = self.cell_git(cell);
        // A repository that the agent made or cloned counts as its files. Git would record only a link.
        loop {
            let nested = nested_repositories(&git).await?;
            if nested.is_empty() {
                break;
            }
            for folder in nested {
                files::remove(&cell.checkout().join(git::path(&folder)).join(".git"))?;
            }
        }
        git.run(&["add", "--all"]).await?;
        write_tree(&git).await
    }

    /// Splits `all` by `protection`, and writes the patches into `folder`.
    pub async fn split(
        &self,
        base: &Base,
        all: &Tree,
        protection: &Protection,
        folder: &Path,
    ) -> Result<Work, Error> {
        let edits = self.edits(&base.checkout, &all.0).await?;
        let reasons = objections(&edits, protection);
        let select = |wanted: fn(Option<LeftOutReason>) -> bool| -> Vec<Edit> {
            edits
                .iter()
                .zip(&reasons)
                .filter(|(_, reason)| wanted(**reason))
                .map(|(edit, _)| edit.clone())
                .collect()
        };
        let left_out: Vec<LeftOut> = (edits.iter().zip(&reasons))
            .filter_map(|(edit, reason)| Some(LeftOut { path: name(edit), reason: (*reason)? }))
            .collect();

        let mut work = Work {
            tree: all.clone(),
            changes: Changes::default(),
            left_out,
            lifted: None,
            files_with_secrets: Vec::new(),
            patch: folder.join("patch"),
            left_out_patch: None,
        };
        if !work.left_out.is_empty() {
            work.tree = self.edited(&base.checkout, &select(|reason| reason.is_none())).await?;
            let file = work.left_out_patch.insert(folder.join("left-out"));
            self.write_patch(&work.tree.0, &all.0, file).await?;
        }
        if work.left_out.iter().any(|edit| edit.reason.can_be_lifted()) {
            let allowed = select(|reason| reason.is_none_or(LeftOutReason::can_be_lifted));
            work.lifted = Some(self.edited(&base.checkout, &allowed).await?);
        }
        (work.changes, ()) = tokio::try_join!(
            self.summarize(&base.checkout, &work.tree.0),
            self.write_patch(&base.checkout, &work.tree.0, &work.patch),
        )?;
        Ok(work)
    }

    /// Writes all that differs between `base` and `tree` into `folder`, as work of which nothing is left out.
    pub async fn whole(&self, base: &Base, tree: &Tree, folder: &Path) -> Result<Work, Error> {
        let patch = folder.join("patch");
        let (changes, ()) = tokio::try_join!(
            self.summarize(&base.checkout, &tree.0),
            self.write_patch(&base.checkout, &tree.0, &patch),
        )?;
        Ok(Work {
            tree: tree.clone(),
            changes,
            left_out: Vec::new(),
            lifted: None,
            files_with_secrets: Vec::new(),
            patch,
            left_out_patch: None,
        })
    }

    pub async fn changed_paths(&self, base: &Base, tree: &Tree) -> Result<Vec<String>, Error> {
        Ok(self.edits(&base.checkout, &tree.0).await?.iter().map(name).collect())
    }

    /// The protected paths that differ between `base` and `tree`.
    pub async fn trespasses(
        &self,
        base: &Base,
        tree: &Tree,
        protection: &Protection,
    ) -> Result<Vec<String>, Error> {
        let edits = self.edits(&base.checkout, &tree.0).await?;
        let judged = edits.iter().zip(objections(&edits, protection));
        Ok(judged
            .filter(|(_, reason)| *reason == Some(LeftOutReason::Protected))
            .map(|(edit, _)| name(edit))
            .collect())
    }
}

pub(super) fn note_start(cell: &Cell, tree: &Tree) -> Result<(), Error> {
    files::replace(&cell.root.join(START), tree.0.as_bytes())
}

pub(super) fn note_work(cell: &Cell, work: Option<&Tree>) -> Result<(), Error> {
    let file = cell.root.join(WORK);
    match work {
        Some(tree) => fs::write(&file, &tree.0).cannot("write", file),
        None => files::remove(&file),
    }
}

/// A checkout that has lost every file, `.git` included, would read as a patch that deletes the project.
fn check_not_vanished(cell: &Cell) -> Result<(), Error> {
    let is_folder = cell.checkout().symlink_metadata().is_ok_and(|found| found.is_dir());
    let is_empty = fs::read_dir(cell.checkout()).map_or(true, |mut entries| entries.next().is_none());
    if is_folder && !is_empty && index_of(cell).exists() && cell.root.join("ignore").exists() {
        return Ok(());
    }
    Err(Error::Vanished(cell.checkout()))
}

/// Fails if the agent wrote a file that the sparse checkout left out. It never saw that file, so its version would
/// replace it blindly.
fn check_left_out_files_are_absent(cell: &Cell) -> Result<(), Error> {
    let listed = fs::read(left_out_list(cell)).unwrap_or_default();
    let is_written = |path: &&Path| cell.checkout().join(path).symlink_metadata().is_ok();
    let Some(path) = git::fields(&listed).map(git::path).find(is_written) else { return Ok(()) };
    Err(Error::Refused(Problem::new(format!(
        "the agent wrote {}, which your sparse checkout leaves out; add its folder with `git sparse-checkout add`",
        path.display()
    ))))
}

/// Why each edit is left out, if it is.
fn objections(edits: &[Edit], protection: &Protection) -> Vec<Option<LeftOutReason>> {
    let reasons: Vec<_> = edits.iter().map(|edit| protection.objection(&name(edit))).collect();

    // A file or link put in the place of a folder would take the folder's protected files with it,
    // and so would a folder put in the place of a protected file.
    let mut guarded: HashMap<&Path, LeftOutReason> = HashMap::new();
    let mut holding: HashMap<&Path, LeftOutReason> = HashMap::new();
    for (path, reason) in
        edits.iter().zip(&reasons).filter_map(|(edit, reason)| Some((git::path(&edit.path), (*reason)?)))
    {
        guarded.insert(path, reason);
        holding.extend(path.ancestors().map(|folder| (folder, reason)));
    }
    let collision = |path: &Path| {
        holding.get(path).or_else(|| path.ancestors().find_map(|above| guarded.get(above))).copied()
    };
    edits.iter().zip(&reasons).map(|(edit, reason)| reason.or_else(|| collision(edit.path()))).collect()
}

fn name(edit: &Edit) -> String {
    String::from_utf8_lossy(&edit.path).into_owned()
}
