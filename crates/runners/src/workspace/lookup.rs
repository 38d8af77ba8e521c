//! Looking up the paths and commits that an agent names. Its text is only ever part of one argument to git.

use std::path::{Component, Path};

use super::{Repo, Tree};
use crate::Error;

impl Repo {
    /// Whether `tree` has a file or folder at `path`, from its folder `dir` or from its top.
    pub async fn has_path(&self, tree: &Tree, dir: &str, path: &str) -> bool {
        if !Path::new(path).components().all(|part| matches!(part, Component::Normal(_))) {
            return false;
        }
        let from_dir = format!("{}:{}", tree.0, Path::new(dir).join(path).display());
        self.has_object(&from_dir).await || self.has_object(&format!("{}:{path}", tree.0)).await
    }

    /// Whether the hex digits `id` are, or start, the id of one commit in the project's history.
    pub async fn has_commit(&self, id: &str) -> bool {
        super::git::is_id(id) && self.has_object(&format!("{id}^{{commit}}")).await
    }

    /// Whether `word` is in the path of a file that differs between the trees, or in a line that does.
    pub async fn difference_mentions(&self, from: &Tree, to: &Tree, word: &str) -> Result<bool, Error> {
        let (git, pickaxe) = (self.own_git(), format!("-S{word}"));
        let paths = git.line(&["diff-tree", "-r", "--name-only", &from.0, &to.0]).await?;
        Ok(paths.contains(word) || !git.run(&["diff-tree", "-r", &pickaxe, &from.0, &to.0]).await?.is_empty())
    }

    pub(super) async fn has_object(&self, name: &str) -> bool {
        self.own_git().run(&["cat-file", "-e", name]).await.is_ok()
    }
}
