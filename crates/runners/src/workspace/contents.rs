//! What a cell's checkout holds besides the tree that was checked out.

use std::path::PathBuf;

use super::checkout::index_of;
use super::git::{self, fields};
use super::trees::write_tree;
use super::{Edit, Repo, files};
use crate::Error;
use crate::process::Cell;

impl Repo {
    /// The files of the tree that was checked out, from the top.
    pub(crate) async fn tracked(&self, cell: &Cell) -> Result<Vec<PathBuf>, Error> {
        self.listed(cell, &["ls-files", "-z"]).await
    }

    /// The paths that are not tracked, ignored or not. A folder with nothing tracked in it is listed without its
    /// contents.
    pub(crate) async fn untracked(&self, cell: &Cell) -> Result<Vec<PathBuf>, Error> {
        self.listed(cell, &["ls-files", "-z", "--others", "--directory"]).await
    }

    async fn listed(&self, cell: &Cell, args: &[&str]) -> Result<Vec<PathBuf>, Error> {
        let output = self.cell_git(cell).run(args).await?;
        Ok(fields(&output).map(|path| git::path(path).components().collect()).collect())
    }

    /// Removes what is not tracked, except for `kept`.
    pub(crate) async fn clean(&self, cell: &Cell, kept: &[PathBuf]) -> Result<(), Error> {
        files::remove_special_files(cell.checkout()).await?;
        for path in self.untracked(cell).await? {
            if !kept.iter().any(|kept| path.starts_with(kept) || kept.starts_with(&path)) {
                files::remove_tree(cell.checkout().join(path)).await?;
            }
        }
        Ok(())
    }

    /// How the tracked files differ from those that were checked out.
    pub(crate) async fn edits_in(&self, cell: &Cell) -> Result<Vec<Edit>, Error> {
        let git = self.cell_git(cell);
        // Plumbing such as `git diff-index` takes a file whose times were touched for a changed one.
        git.run(&["update-index", "-q", "--refresh"]).await?;
        let own_index = cell.checkout().join(".git/index");
        if files::has_real_parents(&cell.checkout(), ".git/index".as_ref()) {
            files::remove(&own_index)?;
            files::create_parent(&own_index)?;
            files::copy_index(&index_of(cell), &own_index)?;
        }
        let before = write_tree(&git).await?;
        git.run(&["add", "--update"]).await?;
        self.edits_between(&before, &write_tree(&git).await?).await
    }

    /// Makes `edits` to the files of a fresh checkout.
    pub(crate) async fn redo_edits(&self, cell: &Cell, edits: &[Edit]) -> Result<(), Error> {
        if !edits.is_empty() {
            let git = self.cell_git(cell);
            let edited = self.with_edits(&write_tree(&git).await?, edits).await?;
            git.run(&["read-tree", "--reset", "-u", &edited.0]).await?;
        }
        Ok(())
    }
}
