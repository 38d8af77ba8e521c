//! Looking for the paths and commits that teammates hand in.

use callboard_core::Error;
use callboard_core::team::deliverable::{Kind, Unseen};
use callboard_core::team::{Move, Team};

use super::session::TeamSession;
use crate::lineage::Lineage;

impl TeamSession<'_> {
    /// Looks for the paths and commits whose authors' tasks have ended. Says whether there were any.
    pub(super) async fn look_for_unseen(&self, team: &Team) -> Result<bool, Error> {
        let mut looked = false;
        for unseen in &team.unseen {
            if let Some(found) = self.exists(unseen).await? {
                self.steer(Move::Looked {
                    message: unseen.version.message,
                    target: unseen.version.target.clone(),
                    found,
                })
                .await?;
                looked = true;
            }
        }
        Ok(looked)
    }

    /// `None`: its author is still at work.
    async fn exists(&self, Unseen { version, task, .. }: &Unseen) -> Result<Option<bool>, Error> {
        let (repo, base) = (&self.services.project.repo, &self.spec.base);
        if version.kind == Kind::Commit {
            return Ok(Some(repo.has_commit(&version.target).await));
        }
        let mut works = Vec::new();
        if let Some(task) = task {
            let task = self.board.task(task.as_str()).await?;
            if !task.status.is_finished() {
                return Ok(None);
            }
            // The files of a step that failed are not delivered.
            works = task.work().map_or(task.spec.builds_on, |work| vec![work]);
        }
        let tree = Lineage::on(self.services.connection, base).await?.merged(&works).await?.layer.tree;
        Ok(Some(repo.has_path(&tree, &base.dir, &version.target).await))
    }
}
