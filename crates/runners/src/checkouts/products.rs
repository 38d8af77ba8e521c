//! What set-up made in a checkout, and whether it would have made the same of another tree.

use std::path::{Path, PathBuf};

use callboard_core::CheckResult;
use serde::{Deserialize, Serialize};

use super::Recipe;
use super::reads::Reads;
use crate::workspace::{Edit, Tree};
use crate::{Error, project};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Products {
    /// The tree that set-up ran on.
    tree: Tree,
    /// The files and folders that git does not track, from the top.
    pub paths: Vec<PathBuf>,
    /// What it did to tracked files, such as a lock file.
    pub edits: Vec<Edit>,
    pub reads: Reads,
    pub failure: Option<CheckResult>,
    /// Whether a copy would work in another folder.
    pub can_be_copied: bool,
}

impl Products {
    pub fn none(tree: Tree) -> Self {
        let reads = Reads::default();
        Self { tree, paths: Vec::new(), edits: Vec::new(), reads, failure: None, can_be_copied: true }
    }

    pub async fn hold_for(&self, recipe: &Recipe, tree: &Tree) -> Result<bool, Error> {
        if self.failure.is_some() || *tree == self.tree {
            return Ok(self.failure.is_none());
        }
        let command = recipe.set_up.as_ref().map(|set_up| set_up.command.as_str());
        let edits = recipe.repo.edits_between(&self.tree, tree).await?;
        Ok(!edits
            .iter()
            .any(|edit| self.collides(edit.path()) || command.is_some_and(|it| self.depends_on(edit, it))))
    }

    fn collides(&self, path: &Path) -> bool {
        self.paths.iter().any(|made| path.starts_with(made) || made.starts_with(path))
            || self.edits.iter().any(|edit| edit.path() == path)
    }

    fn depends_on(&self, edit: &Edit, command: &str) -> bool {
        let (path, comes_or_goes) = (edit.path(), edit.old.is_none() || edit.new.is_none());
        // Testing whether a file exists leaves no access time, so this goes by the names that package managers look
        // for.
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let may_be_looked_for = command.contains(&*name) || project::is_packaging_file(&name);
        self.reads.has_read(path)
            || (comes_or_goes && (may_be_looked_for || self.reads.has_listed_around(path)))
    }
}
