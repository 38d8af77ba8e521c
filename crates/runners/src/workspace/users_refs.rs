//! What a clone has of the user's refs. Checks compare with these, and builds take their version from them.

use std::path::Path;

use super::Repo;
use super::agents_clone::{BRANCH, without_login};
use super::deliver::BRANCH_FOLDERS;
use super::objects::refs;
use super::settings::Settings;
use crate::Error;

#[derive(Clone, Debug, Default)]
pub(super) struct UsersRefs {
    /// The tags, the remotes' branches and the default branch, each with its object.
    pub direct: Vec<(String, String)>,
    /// Each remote's `HEAD`, with the ref that it stands for.
    pub symbolic: Vec<(String, String)>,
    /// Without any login.
    pub origin: Option<String>,
}

impl UsersRefs {
    /// The commit of a remote's default branch, or else of the user's own.
    pub fn default_branch(&self) -> Option<&str> {
        let of_remote =
            self.direct.iter().find(|(name, _)| self.symbolic.iter().any(|(_, target)| target == name));
        let own = || self.direct.iter().find(|(name, _)| name.starts_with("refs/heads/"));
        of_remote.or_else(own).map(|(_, id)| id.as_str())
    }
}

impl Repo {
    pub(super) async fn users_refs(&self, settings: &Settings) -> Result<UsersRefs, Error> {
        let args = [
            "for-each-ref",
            "--format=%(refname) %(objectname) %(symref)",
            "refs/tags",
            "refs/remotes",
            "refs/heads",
        ];
        let (listing, mut refs) = (self.project_git().line(&args).await?, UsersRefs::default());
        for line in listing.lines() {
            match Vec::from_iter(line.split(' '))[..] {
                [name, id, ""] => refs.direct.push((name.into(), id.into())),
                [name, _, target] if name.starts_with("refs/remotes/") => {
                    refs.symbolic.push((name.into(), target.into()))
                }
                _ => {}
            }
        }
        let of_remotes = refs.symbolic.iter().filter_map(|(_, target)| target.splitn(4, '/').nth(3));
        let usual =
            ["main", "master", "trunk", "develop"].into_iter().chain(settings.get("init.defaultbranch"));
        let defaults = Vec::from_iter(of_remotes.chain(usual).map(|name| format!("refs/heads/{name}")));
        // A delivered branch is another task's work, also once it has been pushed.
        let is_delivered = |name: &str| name.split('/').nth(3).is_some_and(|it| BRANCH_FOLDERS.contains(&it));
        refs.direct.retain(|(name, _)| match name.starts_with("refs/heads/") {
            true => defaults.contains(name) && !Path::new(name).starts_with(BRANCH),
            false => !is_delivered(name),
        });
        refs.origin = settings.get("remote.origin.url").and_then(without_login);
        Ok(refs)
    }

    /// `all` without what `commit` lacks. A default branch that has gone on stands where the two parted, so that a
    /// comparison such as `origin/main...HEAD` gives the same.
    pub(super) async fn refs_up_to(&self, commit: &str, mut all: UsersRefs) -> Result<UsersRefs, Error> {
        let git = self.lending_git();
        let merged = refs(&git, &["--merged", commit]).await?;
        let branch_of = |name: &str| match name.strip_prefix("refs/remotes/") {
            Some(of_remote) => of_remote.split_once('/').map(|(_, branch)| branch.to_owned()),
            None => name.strip_prefix("refs/heads/").map(str::to_owned),
        };
        let local = all.direct.iter().map(|(name, _)| name).filter(|name| name.starts_with("refs/heads/"));
        let defaults = local.chain(all.symbolic.iter().map(|(_, target)| target));
        let defaults = Vec::from_iter(defaults.filter_map(|name| branch_of(name)));

        for (name, id) in std::mem::take(&mut all.direct) {
            if merged.get(&name) == Some(&id) {
                all.direct.push((name, id));
            } else if branch_of(&name).is_some_and(|branch| defaults.contains(&branch)) {
                match git.line(&["merge-base", &id, commit]).await {
                    // It fails without a word if they have no commit in common.
                    Err(Error::Git { stderr, .. }) if stderr.is_empty() => {}
                    parting => all.direct.push((name, parting?)),
                }
            }
        }
        all.symbolic.retain(|(_, target)| all.direct.iter().any(|(name, _)| name == target));
        Ok(all)
    }

    /// The refs of the project when `commit` was its newest.
    pub(super) async fn refs_as_of(&self, commit: &str) -> Result<UsersRefs, Error> {
        let tags = refs(&self.project_git(), &["--merged", commit, "refs/tags"]).await?;
        let direct = tags.into_iter().chain([("refs/heads/main".to_owned(), commit.to_owned())]).collect();
        Ok(UsersRefs { direct, ..UsersRefs::default() })
    }
}
