//! Clones that hold a past state of the project, and nothing that came after it.

use std::path::PathBuf;

use super::Repo;
use crate::Error;

impl Repo {
    /// The same project with another repository of Callboard's, at `own`, whose clones get only their base's history.
    #[must_use]
    pub fn sealed(&self, own: PathBuf) -> Self {
        Self { own, is_sealed: true, ..self.clone() }
    }

    pub fn is_sealed(&self) -> bool {
        self.is_sealed
    }

    /// The folders outside the project that are known to hold its history: those that lend it objects, and its local remotes.
    pub async fn other_copies(&self) -> Result<Vec<PathBuf>, Error> {
        self.prepare().await?;
        let remotes = self.remotes().await?.into_iter();
        let local = remotes.map(|remote| self.top.join(remote.url.trim_start_matches("file://")));
        // The folder of a remote's `.git` has its files.
        let local = local.map(|path| if path.ends_with(".git") { path.with_file_name("") } else { path });
        Ok(local.chain(self.object_folders()).filter(|folder| folder.is_dir()).collect())
    }
}
