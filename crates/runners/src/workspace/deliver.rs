//! Branches: making them for a result, and clearing them away.
//!
//! A branch is one push away from the world, so it gets the agent's change on top of the user's last commit, and not
//! the snapshot that the agent worked on.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use callboard_core::Problem;
use callboard_core::task::Base;

use super::filters::{Filters, written_files};
use super::git::{self, Git};
use super::trees::{Change, Files};
use super::{Edit, Repo, Tree};
use crate::{Error, faults};

/// The folder of delivered branches, and the one for a repository with a branch named `callboard`. Git cannot have a
/// branch and a folder of branches with one name.
pub(super) const BRANCH_FOLDERS: [&str; 2] = ["callboard", "callboard-tasks"];

/// Signing may wait for a passphrase or a touch that nobody is there to give.
const SIGNING_PATIENCE: Duration = Duration::from_secs(30);

/// A commit to deliver.
#[derive(Clone, Copy, Debug)]
pub struct Delivery<'a> {
    pub base: &'a Base,
    /// The base with the agent's change.
    pub tree: &'a Tree,
    /// The last part of the branch's name.
    pub name: &'a str,
    pub message: &'a str,
    /// The user asked for the work, so the commit is in their name, and is signed if theirs are.
    pub is_users_own: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Delivered {
    pub branch: String,
    /// Files in which the change cannot be parted from the user's uncommitted work, so the branch holds both.
    pub with_uncommitted_work: Vec<String>,
    /// The user's git has dropped the commit that the task started from, so the branch starts from their `HEAD`.
    pub is_rebased: bool,
    /// Why the commit is not signed, if the user's are.
    pub unsigned: Option<String>,
}

impl Repo {
    /// Makes a new branch. It appears whole or not at all, and after a crash this can be called again.
    pub async fn deliver(&self, delivery: Delivery<'_>) -> Result<Delivered, Error> {
        let _faults = faults::scope("deliver");
        let Delivery { base, tree, name, message, .. } = delivery;
        let user = self.project_git();
        let [usual, other] = BRANCH_FOLDERS;
        let taken = super::objects::refs(&user, &["refs/heads/"]).await?;
        let is_taken = |branch: &str| taken.contains_key(&format!("refs/heads/{branch}"));
        let folder = if is_taken(usual) || is_taken(&format!("{other}/{name}")) { other } else { usual };
        let mut delivered = Delivered { branch: format!("{folder}/{name}"), ..Delivered::default() };
        if is_taken(&delivered.branch) {
            return Ok(delivered);
        }
        let full_name = format!("refs/heads/{}", delivered.branch);
        if self.user.is_none() {
            let tree = self.edited(&base.commit, &self.edits(&base.checkout, &tree.0).await?).await?;
            let commit = self.commit(&tree, Some(&base.commit), message).await?;
            return self.set_ref(&full_name, &commit).await.map(|()| delivered);
        }

        self.prepare().await?;
        let filters = self.filters_of(base).await?;
        let mut parent = self.last_commit_under(base).await?;
        let changes = self.changes(&base.checkout, &tree.0).await?;
        let (mut edits, entangled) = self.apart_from_snapshot(changes, parent.as_deref(), &filters).await?;
        delivered.with_uncommitted_work = entangled;

        let head = self.head().await;
        if let Some(dropped) = &parent
            && !self.can_build_on(dropped, head.as_deref()).await?
        {
            edits = self.rebased(dropped, &edits, head.as_deref(), &filters).await?;
            (parent, delivered.is_rebased) = (head.clone(), true);
        }
        let edits = self.filtered_for_commit(edits, tree, &filters).await?;
        self.hand_over_large_files(&edits).await?;
        let tree = self.edited(parent.as_deref().unwrap_or("--empty"), &edits).await?;
        let commit;
        (commit, delivered.unsigned) =
            self.commit_for_user(delivery, &tree, parent.as_deref(), &filters).await?;
        self.set_ref(&full_name, &commit).await?;

        // A parent that was fetched for a posted task is not in the user's repository yet.
        let mut known = head.clone();
        if let Some(parent) = parent.filter(|parent| head.as_ref() != Some(parent))
            && self.user_has(&parent).await?
        {
            known = Some(parent);
        }
        self.copy_to_user(&commit, known.as_deref()).await?;
        // The empty old value refuses to replace a branch that exists.
        user.run(&["update-ref", &full_name, &commit, ""]).await?;
        Ok(delivered)
    }

    /// The user's own commit that `base` is, or is a snapshot on top of.
    async fn last_commit_under(&self, base: &Base) -> Result<Option<String>, Error> {
        if base.head.as_ref() == Some(&base.commit) {
            return Ok(base.head.clone());
        }
        // The base of a posted task may be either, and its `head` is the worker's.
        Ok(self.parent_if_snapshot(&base.commit).await?.unwrap_or_else(|| Some(base.commit.clone())))
    }

    /// The edits that make `changes` on `parent`, and the files in which they bring uncommitted work along.
    async fn apart_from_snapshot(
        &self,
        changes: Vec<Change>,
        parent: Option<&str>,
        filters: &Filters<'_>,
    ) -> Result<(Vec<Edit>, Vec<String>), Error> {
        let committed = self.files_in_any(parent).await?;
        let replayed = self.replay(changes, &committed, filters).await?;
        let written = replayed.conflicts.iter().filter(|change| change.after.is_some());
        let entangled = written.map(|change| change.to.to_string_lossy().into_owned()).collect();
        // Such a file is taken as the agent left it. No commit has it as the user left it, perhaps with a secret that
        // the agent has removed.
        Ok((Change::edits(&[replayed.changes, replayed.conflicts].concat()), entangled))
    }

    async fn files_in_any(&self, commit: Option<&str>) -> Result<Files, Error> {
        match commit {
            Some(commit) => self.files_in(commit).await,
            None => Ok(Files::new()),
        }
    }

    /// Bringing back a commit that the user has dropped could bring back the secret that they dropped it for.
    async fn can_build_on(&self, commit: &str, head: Option<&str>) -> Result<bool, Error> {
        Ok(head == Some(commit) || self.user_has(commit).await? || self.is_on_remote(commit).await)
    }

    async fn user_has(&self, commit: &str) -> Result<bool, Error> {
        // With `--missing`, a partial clone does not fetch the commit in order to answer.
        let args = ["rev-list", "--no-walk", "--missing=allow-any", "--ignore-missing", commit];
        Ok(self.project_git().line(&args).await? == commit)
    }

    /// The edits that make on `head` what `edits` make on `old`.
    async fn rebased(
        &self,
        old: &str,
        edits: &[Edit],
        head: Option<&str>,
        filters: &Filters<'_>,
    ) -> Result<Vec<Edit>, Error> {
        let changes = self.changes(old, &self.edited(old, edits).await?.0).await?;
        let replayed = self.replay(changes, &self.files_in_any(head).await?, filters).await?;
        let Some(conflict) = replayed.conflicts.first() else { return Ok(Change::edits(&replayed.changes)) };
        let file = conflict.to.display();
        Err(Error::Refused(Problem::new(format!(
            "your repository no longer has the commit that the task started from, and the change to {file} conflicts with your HEAD"
        ))))
    }

    /// `edits` with each filtered file freshly filtered. Fails if one would have to be committed as plain text.
    async fn filtered_for_commit(
        &self,
        edits: Vec<Edit>,
        work: &Tree,
        filters: &Filters<'_>,
    ) -> Result<Vec<Edit>, Error> {
        let files = written_files(&edits);
        let (by_user, by_work) = (filters.filtered(&files).await?, self.filtered_in(&work.0, &files).await?);
        let is_large = |name: &str| self.uses_lfs() && filters.is_lfs(name);
        let is_agents_choice =
            |(path, name): &(&_, &String)| by_user.get(*path) != Some(name) && !is_large(name);
        if let Some((path, name)) = by_work.iter().find(is_agents_choice) {
            return Err(Error::Refused(Problem::new(format!(
                "the work puts {} under the git filter `{name}`, and Callboard runs no filter that an agent has chosen",
                path.display()
            ))));
        }
        for name in BTreeSet::from_iter(by_user.values()) {
            let example = by_user.iter().find(|(_, its)| *its == name).map(|(path, _)| path.as_path());
            filters.check_installed(name, example).await?;
        }
        // A stored patch may come from a version of Callboard that ran no filter.
        filters.to_stored_form(filters.to_working_form(edits).await?).await
    }

    /// Gives the commit, and why it is not signed if it should have been.
    async fn commit_for_user(
        &self,
        delivery: Delivery<'_>,
        tree: &Tree,
        parent: Option<&str>,
        filters: &Filters<'_>,
    ) -> Result<(String, Option<String>), Error> {
        let git = self.lending_git().set("user.useConfigOnly", "true");
        let mut has_name = delivery.is_users_own;
        for role in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            has_name = has_name && git.exit_code(&["var", role]).await? == 0;
        }
        if !has_name {
            return Ok((self.commit(tree, parent, delivery.message).await?, None));
        }
        let mut unsigned = None;
        if filters.settings.flag("commit.gpgsign") == Some(true) {
            let signing = git.clone().within(SIGNING_PATIENCE).then("--gpg-sign");
            match super::trees::commit_with(&signing, tree, parent, delivery.message).await {
                Ok(commit) => return Ok((commit, None)),
                Err(error) => unsigned = Some(error.to_string()),
            }
        }
        Ok((super::trees::commit_with(&git, tree, parent, delivery.message).await?, unsigned))
    }

    /// Copies the objects of `commit` into the user's repository, which has those of `known`.
    async fn copy_to_user(&self, commit: &str, known: Option<&str>) -> Result<(), Error> {
        let temp = self.temp()?;
        let pack = temp.path().join("pack");
        let wanted = format!("{commit}\n{}", String::from_iter(known.map(|known| format!("^{known}\n"))));
        let args = ["pack-objects", "--revs", "--stdout", "--quiet"];
        self.lending_git().write_to(&args, wanted.as_bytes(), &pack).await?;
        self.project_git().read_from(&["unpack-objects", "-q"], &pack).await.map(drop)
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
}

/// Whether the ref of this full name is a branch that Callboard delivered.
pub(super) fn is_delivered(name: &str) -> bool {
    BRANCH_FOLDERS
        .iter()
        .any(|folder| Path::new(name).parent() == Some(&Path::new("refs/heads").join(folder)))
}

async fn tip(git: &Git, name: &str) -> Option<String> {
    git.run(&["rev-parse", "--verify", "--quiet", name]).await.ok().map(git::text)
}
