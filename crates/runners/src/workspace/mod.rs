//! Private copies of the project, and the way from them back to the user.
//!
//! Callboard has a bare repository of its own that borrows the user's objects. Snapshots and captured
//! work are written there, with indexes of Callboard's own, so the user's index is not touched and
//! nothing that an agent plants in its clone is ever run. Only a delivered branch, and a commit that
//! the user asks for, enter their repository. Nothing locks it until then, so any number of attempts
//! can start at once.
//!
//! Checkouts are outside the project, because cargo, jest and node look upwards. One in which an
//! agent's code has run is never used for other work. What a checkout gets from outside git is read
//! from the user's folder, so no agent can ask for more by editing a manifest.

mod agents_clone;
mod apply;
mod backup;
mod blobs;
mod branch_contents;
mod capture;
mod carry;
mod checkout;
mod contents;
mod deliver;
mod drivers;
pub mod files;
mod filters;
mod git;
mod history;
mod landed;
mod layers;
mod leaks;
mod leftovers;
mod lfs;
pub mod lock;
mod lookup;
mod objects;
pub(crate) mod overlay;
mod packed_history;
mod partial;
mod past_commits;
mod pull_branch;
mod remotes;
mod replay;
mod sealed;
mod settings;
mod shared;
mod snapshot;
mod strays;
mod trees;
mod users_refs;
mod warm;
mod working_form;

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

pub use self::apply::{Applied, Committed, HookPolicy, MadeCommit, NewCommit, Patch, Resumed, Target};
pub use self::branch_contents::Caveats;
pub use self::capture::Work;
pub use self::carry::{Carried, Moved};
pub use self::checkout::{Objects, Supplies};
pub use self::deliver::{Delivered, Delivery};
use self::git::Git;
pub use self::landed::Taken;
pub use self::layers::{CONFLICT_MARKER, Layer, Merged};
pub use self::objects::{Refs, Unneeded};
pub use self::past_commits::LoggedCommit;
pub use self::remotes::{Endpoint, Fetched, GitLogin, Pushed, Remote};
pub use self::trees::{Edit, Tree};
pub use self::warm::Seed;
pub(crate) use self::warm::can_share;
use crate::error::IoContext;
use crate::{Env, Error};

/// A git repository of the user's, which Callboard reads.
#[derive(Clone, Debug)]
pub struct UserRepo {
    /// The top of its working tree.
    pub top: PathBuf,
    index: PathBuf,
    objects: PathBuf,
    /// Its `.git` folder, which all of its worktrees share.
    pub common_dir: PathBuf,
    /// The folder with this worktree's `HEAD` and index.
    git_dir: PathBuf,
    object_format: String,
}

impl UserRepo {
    /// The repository whose working tree holds `dir`, unless it ignores `dir`.
    pub async fn around(env: &Env, dir: &Path) -> Result<Option<Self>, Error> {
        let git = Git::new(env, dir);
        #[rustfmt::skip]
        let asked = git.run(&[
            "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-path", "index",
            "--git-path", "objects", "--git-common-dir", "--git-dir", "--show-object-format",
        ]).await;
        let output = match asked {
            Err(Error::Git { stderr, .. }) if stderr.contains("not a git repository") => return Ok(None),
            other => other?,
        };
        let mut lines = output.split(|&byte| byte == b'\n').map(|line| git::path(line).to_owned());
        let mut next = || lines.next().unwrap_or_default();
        let repo = Self {
            top: next(),
            index: next(),
            objects: next(),
            common_dir: next(),
            git_dir: next(),
            object_format: next().to_string_lossy().into_owned(),
        };
        let ignored = repo.top != dir && git.run(&["check-ignore", "--quiet", "."]).await.is_ok();
        Ok((!ignored).then_some(repo))
    }

    /// The name of the linked worktree that this is. `None` for the main one.
    pub fn worktree(&self) -> Option<String> {
        let name = self.git_dir.file_name().filter(|_| self.git_dir != self.common_dir)?;
        Some(name.to_string_lossy().into_owned())
    }
}

/// A project's files and Callboard's own repository for them.
#[derive(Clone, Debug)]
pub struct Repo {
    env: Env,
    top: PathBuf,
    user: Option<UserRepo>,
    own: PathBuf,
    /// Its clones get nothing that is later than their base.
    is_sealed: bool,
}

impl Repo {
    /// `top` is `user`'s top, or a plain folder. Callboard's repository is kept at `own`, and made when needed.
    pub fn new(env: Env, top: PathBuf, user: Option<UserRepo>, own: PathBuf) -> Self {
        Self { env, top, user, own, is_sealed: false }
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    /// The folders of all the repository's worktrees, as far as its `.git` tells.
    pub fn worktrees(&self) -> Vec<PathBuf> {
        let Some(user) = &self.user else { return vec![self.top.clone()] };
        let main = user.common_dir.parent().filter(|_| user.common_dir.ends_with(".git")).map(Path::to_owned);
        let linked = fs::read_dir(user.common_dir.join("worktrees"))
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|it| {
                let dot_git = it.path().join(fs::read_to_string(it.path().join("gitdir")).ok()?.trim_end());
                Some(dot_git.parent()?.to_owned())
            });
        [self.top.clone()].into_iter().chain(main).chain(linked).collect()
    }

    /// The repository that delivered branches are in, if that is Callboard's own and not the user's.
    pub fn branches_kept_at(&self) -> Option<&Path> {
        self.user.is_none().then_some(&self.own)
    }

    /// The name of the linked worktree that the project is in. `None` in a repository's main one.
    pub fn worktree(&self) -> Option<String> {
        self.user.as_ref()?.worktree()
    }

    /// Callboard's repository, with none of the user's settings: it stores and restores exact bytes.
    fn own_git(&self) -> Git {
        Git::plain(&self.env, &self.top).env("GIT_DIR", &self.own).set("checkout.workers", "0")
    }

    /// The user's settings over Callboard's objects. What it writes or fetches goes to Callboard's repository.
    fn lending_git(&self) -> Git {
        self.project_git().env("GIT_OBJECT_DIRECTORY", self.own_objects())
    }

    /// The user's files, with the user's filters and line-end settings.
    fn project_git(&self) -> Git {
        match self.user {
            Some(_) => Git::new(&self.env, &self.top),
            None => self.own_git().work_tree(&self.top),
        }
    }

    /// The folder with the `HEAD` and the index of the project's worktree.
    fn git_dir(&self) -> &Path {
        self.user.as_ref().map_or(&self.own, |user| &user.git_dir)
    }

    fn object_format(&self) -> &str {
        self.user.as_ref().map_or("sha1", |user| &user.object_format)
    }

    /// Makes Callboard's repository if it is missing, and points it at the user's objects.
    async fn prepare(&self) -> Result<(), Error> {
        if !self.own.exists() {
            let parent = self.own.parent().unwrap_or(&self.top);
            let draft = leftovers::temp_in(parent)?;
            let format = format!("--object-format={}", self.object_format());
            Git::plain(&self.env, draft.path()).run(&["init", "--bare", "--template=", &format]).await?;
            // Of several that start at once, one rename wins and the rest find its repository.
            fs::rename(&draft, &self.own)
                .or_else(|error| if self.own.exists() { Ok(()) } else { Err(error) })
                .cannot("create", &self.own)?;
        }
        let Some(user) = &self.user else { return Ok(()) };
        self.borrow_from_user(&user.objects)?;
        self.follow_shallow_boundary(user).await
    }

    fn temp(&self) -> Result<TempDir, Error> {
        leftovers::temp_in(&self.own)
    }
}
