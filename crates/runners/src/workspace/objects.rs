//! Keeping the objects that tasks need, whatever the user's `git gc` drops, and letting go of the rest.
//!
//! Callboard's repository borrows the user's objects, and git knows nothing of borrowers. So each of the user's object
//! files also gets a hard link here, a *pin*, which takes no room while the user has the file too. Once the user's git
//! has dropped a file, the objects in it that Callboard's refs need are packed, and the pin goes. A ref in the user's
//! repository would do the same, but `git log --all` would show it and `git push --mirror` would publish it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use callboard_core::TaskId;
use callboard_core::task::Base;

use super::git::{self, Git};
use super::{Repo, files, lock};
use crate::Error;
use crate::error::IoContext;
use crate::log::OrLog;

/// From a ref's name to its commit.
pub type Refs = BTreeMap<String, String>;

/// What `gc` lets go of.
#[derive(Clone, Debug, Default)]
pub struct Unneeded {
    /// Tasks whose bases go.
    pub tasks: BTreeSet<TaskId>,
    /// Snapshots that were made for posted tasks.
    pub posted: BTreeSet<String>,
    /// Delivered branches, of which Callboard's copy goes if the user has deleted theirs.
    pub branches: BTreeSet<String>,
    /// When the oldest task that is under way began. What has been written since may be its work.
    pub busy_since: Option<SystemTime>,
}

impl Repo {
    pub(super) fn own_objects(&self) -> PathBuf {
        self.own.join("objects")
    }

    fn pins(&self) -> PathBuf {
        self.own.join("pins")
    }

    fn objects_lock(&self) -> PathBuf {
        self.own.join("removal")
    }

    /// Takes a lock that keeps any object from being removed. Hold it while writing objects that no ref or task
    /// protects yet.
    pub(super) async fn hold_objects(&self) -> Result<File, Error> {
        self.prepare().await?;
        lock::wait_for(&self.objects_lock(), File::try_lock_shared).await
    }

    /// Makes the user's objects readable, at the place where they are now.
    pub(super) fn borrow_from_user(&self, objects: &Path) -> Result<(), Error> {
        let objects = objects.canonicalize().cannot("read", objects)?;
        let current = lenders(&self.own_objects());
        if current.first() == Some(&objects) {
            return self.borrow_from(&self.pins());
        }
        // The project is new, moved or copied. A copy must not go on reading the original.
        fs::create_dir_all(self.pins()).cannot("create", self.pins())?;
        self.write_lenders(&[objects, self.pins()])
    }

    pub(super) fn borrow_from(&self, objects: &Path) -> Result<(), Error> {
        fs::create_dir_all(objects).cannot("create", objects)?;
        let objects = objects.canonicalize().cannot("read", objects)?;
        let mut lenders = lenders(&self.own_objects());
        if lenders.contains(&objects) {
            return Ok(());
        }
        lenders.push(objects);
        self.write_lenders(&lenders)
    }

    fn write_lenders(&self, lenders: &[PathBuf]) -> Result<(), Error> {
        files::replace(&self.own_objects().join("info/alternates"), &git::lines_of(lenders))
    }

    /// Every folder of objects that a clone reads.
    pub(super) fn object_folders(&self) -> Vec<PathBuf> {
        let mut folders = vec![self.own_objects()];
        let mut visited = 0;
        while let Some(folder) = folders.get(visited) {
            let new: Vec<PathBuf> =
                lenders(folder).into_iter().filter(|lender| !folders.contains(lender)).collect();
            folders.extend(new);
            visited += 1;
        }
        folders
    }

    /// Keeps what `task` starts from, beside all that it has started from before, until its bases are forgotten.
    pub async fn keep(&self, task: &TaskId, base: &Base) -> Result<(), Error> {
        let (name, git) = (format!("refs/bases/{task}"), self.own_git());
        // An empty old value means that the ref must not exist yet.
        if git.exit_code(&["update-ref", &name, &base.checkout, ""]).await? == 0
            || self.is_in_history_of(&name, &base.checkout).await?
        {
            return Ok(());
        }
        let parents = [git.line(&["rev-parse", "--verify", &name]).await?, base.checkout.clone()];
        let both = self.commit(&self.tree_at(base).await?, &parents, "Bases of a task\n").await?;
        self.set_ref(&name, &both).await
    }

    /// Lets go of the base that [`Self::keep`] has kept, if it has.
    pub async fn release(&self, task: &TaskId) -> Result<(), Error> {
        if self.own.exists() {
            self.delete_refs([format!("refs/bases/{task}")].into_iter()).await
        } else {
            Ok(())
        }
    }

    pub(super) async fn set_ref(&self, name: &str, commit: &str) -> Result<(), Error> {
        self.own_git().run(&["update-ref", name, commit]).await.map(drop)
    }

    /// Pins the user's present objects, so that those of a new ref stay, and releases the lock `held`.
    pub(super) async fn secure(&self, held: File) -> Result<(), Error> {
        let has_stale_pins = !self.pin().await?.is_empty();
        drop(held);
        // While another process is making a base, stale pins can wait for the next one.
        if has_stale_pins && let Some(_alone) = lock::try_take(&self.objects_lock(), File::try_lock)? {
            self.pack_needed().await?;
        }
        Ok(())
    }

    /// Pins each borrowed object file that has no pin yet. Returns the stale pins, whose files their repository has
    /// dropped.
    async fn pin(&self) -> Result<Vec<PathBuf>, Error> {
        let pins = self.pins().canonicalize().unwrap_or_else(|_| self.pins());
        let lenders: Vec<PathBuf> =
            lenders(&self.own_objects()).into_iter().filter(|it| *it != pins).collect();
        files::off_thread(self.pins(), move || {
            let pinned: HashSet<PathBuf> = object_files(&pins).collect();
            let mut stale = pinned.clone();
            for lender in lenders {
                for name in object_files(&lender) {
                    stale.remove(&name);
                    if !pinned.contains(&name) {
                        files::create_parent(&pins.join(&name))?;
                        // The file may just have been packed, or the file system may have no hard links. A base that
                        // is not pinned lasts as long as the user's repository has it.
                        fs::hard_link(lender.join(&name), pins.join(&name))
                            .or_log("pin one of the user's object files");
                    }
                }
            }
            Ok(stale.into_iter().map(|name| pins.join(name)).collect())
        })
        .await
    }

    /// Packs all that Callboard's refs need and the user's do not, and removes the stale pins. Gives the pack's name.
    async fn pack_needed(&self) -> Result<String, Error> {
        // In this order, whatever is left out of the pack has a pin.
        let users_history = self.users_history(|_| true).await?;
        let stale = self.pin().await?;
        let git = self.own_git();
        let all = refs(&git, &[]).await?;
        let whole = whole(&git, all.clone(), &users_history).await?;
        self.delete_refs(all.keys().filter(|name| !whole.contains_key(*name)).cloned()).await?;

        let needed = revisions(whole.values(), &users_history);
        let args = ["pack-objects", "--revs", "--quiet", "--non-empty", "--missing=allow-any"];
        let name = git.then(self.own_objects().join("pack/pack")).feed(&args, &needed).await?;
        stale.iter().try_for_each(|pin| files::remove(pin))?;
        Ok(String::from_utf8_lossy(&name).trim().to_owned())
    }

    /// Deletes refs, and every object that no other ref and no running task needs.
    pub async fn forget(&self, unneeded: Unneeded) -> Result<(), Error> {
        if !self.own.exists() {
            return Ok(());
        }
        let asked_at = SystemTime::now();
        self.prepare().await?;
        let _alone = lock::wait_for(&self.objects_lock(), File::try_lock).await?;
        let now = SystemTime::now();
        let expiry = unneeded.busy_since.map_or(now, |since| since.min(now));

        let of_tasks = |kind| unneeded.tasks.iter().map(move |task| format!("refs/{kind}/{task}"));
        let posted = unneeded.posted.iter().map(|commit| format!("refs/posted/{commit}"));
        let branches = refs(&self.project_git(), &["refs/heads/"]).await?;
        let delivered = unneeded.branches.iter().map(|branch| format!("refs/heads/{branch}"));
        let deleted = delivered.filter(|name| !branches.contains_key(name));
        self.delete_refs(
            ["bases", "changes", "pulls", "pushed"]
                .into_iter()
                .flat_map(of_tasks)
                .chain(posted)
                .chain(deleted),
        )
        .await?;

        let pack = format!("pack/pack-{}", self.pack_needed().await?);
        // A pack's time tells when an object in it was last written. Its other files go with it.
        let objects = self.own_objects();
        let is_old = |name: &Path| {
            let is_new = |name: &Path| files::has_changed_since(&objects.join(name), expiry);
            name.with_extension("") != Path::new(&pack)
                && !is_new(name)
                && !is_new(&name.with_extension("pack"))
        };
        let old: Vec<PathBuf> = all_files(&objects).filter(|name| is_old(name)).collect();
        old.iter().try_for_each(|name| files::remove(&objects.join(name)))?;

        self.forget_histories_unused_since(unneeded.busy_since.unwrap_or(asked_at)).await?;
        let kept = refs(&self.own_git(), &[]).await?;
        if kept.is_empty() && unneeded.busy_since.is_none() {
            files::remove_tree(self.pins()).await?;
            self.prepare().await?;
        }
        self.forget_large_files(&revisions(kept.values(), &self.users_history(|_| true).await?), expiry).await
    }

    async fn delete_refs(&self, names: impl Iterator<Item = String>) -> Result<(), Error> {
        let deletions: String = names.map(|name| format!("delete {name}\0\0")).collect();
        self.own_git().feed(&["update-ref", "-z", "--stdin"], deletions.as_bytes()).await.map(drop)
    }

    /// Whether the commit that a task started from is still stored. A base on a board may say anything.
    pub async fn has_base(&self, base: &Base) -> bool {
        git::is_id(&base.checkout) && self.has_object(&format!("{}^{{tree}}", base.checkout)).await
    }

    /// The tasks whose bases are kept.
    pub async fn tasks_with_bases(&self) -> Result<Vec<TaskId>, Error> {
        if !self.own.exists() {
            return Ok(Vec::new());
        }
        let kept = refs(&self.own_git(), &["refs/bases/"]).await?;
        Ok(kept.keys().filter_map(|name| name.strip_prefix("refs/bases/")).map(TaskId::from).collect())
    }

    /// Lines that tell git to leave out all that is on those of the user's branches which `counts` accepts.
    pub(super) async fn users_history(&self, counts: fn(&str) -> bool) -> Result<String, Error> {
        if self.user.is_none() {
            return Ok(String::new());
        }
        let branches = refs(&self.project_git(), &["refs/heads/", "refs/remotes/"]).await?;
        let counted = branches.iter().filter(|(name, _)| counts(name));
        Ok(counted.map(|(_, commit)| format!("^{commit}\n")).collect())
    }
}

/// The folders that `objects` borrows from, less those that have gone.
fn lenders(objects: &Path) -> Vec<PathBuf> {
    let listed = fs::read(objects.join("info/alternates")).unwrap_or_default();
    let lines = listed.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
    lines.filter_map(|line| objects.join(git::path(line)).canonicalize().ok()).collect()
}

/// The files in the folders of loose objects, and then those in `pack`.
///
/// Git writes a pack before it removes the loose objects in it, so this order misses none while git is packing.
fn all_files(objects: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let names = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.file_name());
    let objects = objects.to_owned();
    let folders = names(&objects).filter(|name| name.len() == 2).chain(["pack".into()]);
    folders
        .flat_map(move |folder| names(&objects.join(&folder)).map(move |name| Path::new(&folder).join(name)))
}

/// Loose objects, packs and their indexes, without git's drafts.
fn object_files(objects: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    all_files(objects).filter(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_pack = !name.starts_with('.') && (name.ends_with(".pack") || name.ends_with(".idx"));
        is_pack || git::is_id(&name)
    })
}

pub(super) async fn refs(git: &Git, under: &[&str]) -> Result<Refs, Error> {
    let listed = git.line(&[&["for-each-ref", "--format=%(refname) %(objectname)"], under].concat()).await?;
    let pairs = listed.lines().filter_map(|line| line.split_once(' '));
    Ok(pairs.map(|(name, id)| (name.into(), id.into())).collect())
}

/// Keeps only the refs whose history is complete. The user's git may have dropped an object that had no pin.
pub(super) async fn whole(git: &Git, refs: Refs, known: &str) -> Result<Refs, Error> {
    if has_history(git, &revisions(refs.values(), known)).await? {
        return Ok(refs);
    }
    let mut whole = Refs::new();
    for (name, commit) in refs {
        if has_history(git, &revisions([&commit], known)).await? {
            whole.insert(name, commit);
        }
    }
    Ok(whole)
}

/// Whether all objects of `revisions` exist. Any other failure of git is an error, so that a brief fault cannot lose a
/// ref.
async fn has_history(git: &Git, revisions: &[u8]) -> Result<bool, Error> {
    let says_missing =
        |stderr: &str| ["bad object", "Could not read"].iter().any(|said| stderr.contains(said));
    match git.feed(&["rev-list", "--quiet", "--stdin"], revisions).await {
        Err(Error::Git { stderr, .. }) if says_missing(&stderr) => Ok(false),
        listed => listed.map(|_| true),
    }
}

pub(super) fn revisions<'a>(commits: impl IntoIterator<Item = &'a String>, known: &str) -> Vec<u8> {
    commits.into_iter().flat_map(|commit| [commit, "\n"]).chain([known]).collect::<String>().into_bytes()
}
