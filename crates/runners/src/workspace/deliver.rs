//! Branches: making them for a result, and clearing them away.

use callboard_core::TaskId;
use callboard_core::task::Base;

use super::git::Git;
use super::{Repo, Tree};
use crate::Error;

impl Repo {
    /// Commits `tree` on top of the base as the new branch `branch`. After a crash it can be called again.
    pub async fn deliver(&self, base: &Base, tree: &Tree, branch: &str, message: &str) -> Result<(), Error> {
        let name = format!("refs/heads/{branch}");
        if tip(&self.project_git(), &name).await.is_some() {
            return Ok(());
        }
        // The branch has the links of submodules where checkouts have their files.
        let tree = if base.checkout == base.commit {
            tree.clone()
        } else {
            self.edited(&base.commit, &self.edits(&base.checkout, &tree.0).await?).await?
        };
        let commit = self.commit(&tree, Some(&base.commit), message).await?;
        self.own_git().run(&["update-ref", &name, &commit]).await?;
        if self.user.is_none() {
            return Ok(());
        }

        let temp = self.temp()?;
        let pack = temp.path().join("pack");
        let known = base.head.iter().map(|head| format!("^{head}\n")).collect::<String>();
        let wanted = format!("{commit}\n{known}");
        self.own_git()
            .write_to(&["pack-objects", "--revs", "--stdout", "--quiet"], wanted.as_bytes(), &pack)
            .await?;
        let user = self.project_git();
        user.read_from(&["unpack-objects", "-q"], &pack).await?;
        // The empty old value refuses to replace a branch that exists.
        user.run(&["update-ref", &name, &commit, ""]).await.map(drop)
    }

    /// Deletes a delivered branch, unless the user has added to it or has it checked out. Says whether it did.
    pub async fn withdraw(&self, branch: &str) -> Result<bool, Error> {
        let name = format!("refs/heads/{branch}");
        let Some(delivered) = tip(&self.own_git(), &name).await else { return Ok(false) };
        if self.user.is_some() {
            let user = self.project_git();
            let moved = tip(&user, &name).await.map(|now| now != delivered);
            if moved == Some(true) || (moved.is_some() && user.run(&["branch", "-D", branch]).await.is_err())
            {
                return Ok(false);
            }
        }
        self.own_git().run(&["update-ref", "-d", &name]).await?;
        Ok(true)
    }

    /// Whether the commit that a task started from is still stored.
    pub async fn has_base(&self, base: &Base) -> bool {
        self.own_git().run(&["cat-file", "-e", &format!("{}^{{tree}}", base.checkout)]).await.is_ok()
    }

    /// The tasks whose bases are kept.
    pub async fn tasks_with_bases(&self) -> Result<Vec<TaskId>, Error> {
        if !self.own.exists() {
            return Ok(Vec::new());
        }
        let names =
            self.own_git().line(&["for-each-ref", "--format=%(refname:lstrip=2)", "refs/bases"]).await?;
        Ok(names.lines().map(TaskId::from).collect())
    }

    /// Lets go of the bases of these tasks and of these posted commits, and drops the objects that nothing needs
    /// any more.
    pub async fn forget(&self, tasks: &[TaskId], posted: &[String]) -> Result<(), Error> {
        if !self.own.exists() {
            return Ok(());
        }
        let bases = tasks.iter().map(|task| format!("delete refs/bases/{task}\n"));
        let posted = posted.iter().map(|commit| format!("delete refs/posted/{commit}\n"));
        let deletions: String = bases.chain(posted).collect();
        self.own_git().feed(&["update-ref", "--stdin"], deletions.as_bytes()).await?;
        // A day's grace spares what running tasks have captured.
        self.own_git().run(&["prune", "--expire=1.day.ago"]).await.map(drop)
    }
}

async fn tip(git: &Git, name: &str) -> Option<String> {
    git.line(&["rev-parse", "--verify", "--quiet", name]).await.ok()
}
