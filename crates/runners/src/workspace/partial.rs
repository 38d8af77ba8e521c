//! Clones that lack part of their repository: shallow ones, and blobless and treeless ones, which git calls partial.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use callboard_core::Problem;

use super::settings::Settings;
use super::trees::Files;
use super::{Repo, UserRepo, files};
use crate::Error;

/// The remote from which a partial clone fetches what it lacks.
pub(super) fn promisor(settings: &Settings) -> Option<&str> {
    let mut remotes = settings.subsections("remote", "promisor");
    let promises = |name: &&str| settings.flag(&format!("remote.{name}.promisor")) == Some(true);
    remotes.find(promises).or(settings.get("extensions.partialclone"))
}

/// How an agent's clone of a partial clone gets old files, as for `git blame`.
#[derive(Clone, Debug)]
pub(super) struct Source {
    pub url: String,
    /// What it has to read, if the remote is on this machine.
    pub read: Vec<PathBuf>,
}

impl Repo {
    /// Gives Callboard's repository the user's shallow boundary.
    ///
    /// A commit that the user's git has since dropped from its boundary stays in ours while its parents are missing.
    pub(super) async fn follow_shallow_boundary(&self, user: &UserRepo) -> Result<(), Error> {
        let read = |dir: &Path| -> BTreeSet<String> {
            fs::read_to_string(dir.join("shallow")).unwrap_or_default().lines().map(str::to_owned).collect()
        };
        let (ours, mut boundary) = (read(&self.own), read(&user.common_dir));
        let unbounded = self.own_git().env("GIT_SHALLOW_FILE", "/dev/null");
        for commit in &ours - &boundary {
            let has_parents = unbounded.run(&["rev-list", "--max-count=2", &commit]).await.is_ok();
            if !has_parents && self.has_object(&commit).await {
                boundary.insert(commit);
            }
        }
        let file = self.own.join("shallow");
        match boundary {
            same if same == ours => Ok(()),
            none if none.is_empty() => files::remove(&file),
            some => {
                files::replace(&file, String::from_iter(some.iter().flat_map(|id| [id, "\n"])).as_bytes())
            }
        }
    }

    /// Fetches what a checkout of `commit` needs. Gives the files that it gets, and those that it does without.
    ///
    /// A partial clone that is also sparse has no contents for the files that the user has left out, and fetching
    /// them all is what the user chose to avoid. Checkouts then leave out the same files.
    pub(super) async fn files_to_check_out(
        &self,
        commit: &str,
        settings: &Settings,
    ) -> Result<(Files, Vec<PathBuf>), Error> {
        let (Some(user), Some(_)) = (&self.user, promisor(settings)) else {
            return Ok((self.files_in(commit).await?, Vec::new()));
        };
        let mut files = self.files_in(commit).await.map_err(cannot_fetch)?;
        let listing =
            self.own_git().line(&["rev-list", "--objects", "--no-walk", "--missing=print", commit]).await?;
        let missing: BTreeSet<&str> = listing.lines().filter_map(|line| line.strip_prefix('?')).collect();
        if missing.is_empty() {
            return Ok((files, Vec::new()));
        }
        let temp = self.temp()?;
        let git = self.with_copy_of_index(self.lending_git(), Some(user), temp.path())?;
        let unseen = super::snapshot::include_overlooked_files(&git, &self.top).await?.left_out;
        let left_out = unseen.into_iter().filter(|path| files.remove(path).is_some()).collect();

        let wanted = files.values().filter(|entry| missing.contains(entry.id.as_str()));
        let wanted: String = wanted.flat_map(|entry| [&entry.id, "\n"]).collect();
        // Before it packs, git fetches all that is missing in one request.
        let args = ["pack-objects", "--stdout", "--quiet", "--window=0"];
        git.write_to(&args, wanted.as_bytes(), Path::new("/dev/null")).await.map_err(cannot_fetch)?;
        Ok((files, left_out))
    }

    /// The remote that has a partial clone's missing objects. Its address is given without any password or token.
    pub(super) async fn source_of_missing_objects(&self, settings: &Settings) -> Option<Source> {
        let url = self.project_git().line(&["remote", "get-url", "--", promisor(settings)?]).await.ok()?;
        let url = super::agents_clone::without_login(&url)?;
        let folder = match reqwest::Url::parse(&url) {
            Ok(parsed) => parsed.to_file_path().ok().filter(|_| parsed.scheme() == "file"),
            Err(_) => Some(PathBuf::from(&url)).filter(|path| path.is_absolute()),
        };
        let git_dirs = folder.into_iter().flat_map(|folder| [folder.join(".git"), folder]);
        let is_git_dir = |dir: &PathBuf| dir.join("HEAD").is_file();
        let read =
            git_dirs.filter(is_git_dir).flat_map(|dir| ["HEAD", "objects", "refs"].map(|it| dir.join(it)));
        Some(Source { url, read: read.collect() })
    }
}

fn cannot_fetch(error: Error) -> Error {
    if error.is_disk_full() {
        return error;
    }
    let problem = Problem::new(format!(
        "this partial clone lacks files that the task needs, and cannot fetch them: {error}"
    ));
    problem.hint("check that `git fetch` works here").into()
}
