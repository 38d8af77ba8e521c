//! Build and package caches that stay warm without letting one attempt forge another's result.
//!
//! A *seed* is one set of these caches. Only the base, which is the user's own code, ever writes to it. Each attempt
//! and each verification gets a copy or a private layer, which is thrown away. Between tasks, seeds wait in a pool.

use std::fs;
use std::path::{Path, PathBuf};

use super::checkout::is_vacant;
use super::{files, overlay};
use crate::Error;
use crate::log::OrLog;
use crate::process::Cell;

/// How many seeds wait for the next tasks. More tasks at once than this start cold.
const POOL_SIZE: usize = 2;

#[derive(Debug)]
pub struct Seed {
    dir: PathBuf,
    pool: PathBuf,
    /// The folders of build output, from the top of a checkout.
    warm: Vec<String>,
}

impl Seed {
    /// Moves a seed from `pool` to `dir`, or starts an empty one. A rename lets only one task have each.
    pub fn take(pool: PathBuf, dir: PathBuf, warm: Vec<String>) -> Self {
        let _ = (0..POOL_SIZE).find(|slot| fs::rename(pool.join(slot.to_string()), &dir).is_ok());
        Self { dir, pool, warm }
    }

    /// Puts the seed back, if the pool has room. Otherwise it goes with the folder that it is in.
    pub(crate) fn give_back(&self) {
        if fs::create_dir_all(&self.pool).or_log("create the pool of caches").is_some() {
            let _ =
                (0..POOL_SIZE).find(|slot| fs::rename(&self.dir, self.pool.join(slot.to_string())).is_ok());
        }
    }

    /// Moves the caches into the base's cell, where they are brought up to date.
    pub(crate) fn lend(&self, cell: &Cell) -> Result<(), Error> {
        files::remove(&self.set_up_note())?;
        for (kept, place) in self.deliveries(cell)? {
            files::relocate(&kept, &place)?;
        }
        Ok(())
    }

    /// Moves them back from the base's cell.
    pub(crate) fn reclaim(&self, cell: &Cell, built: &[String]) -> Result<(), Error> {
        for folder in built {
            flatten(cell, folder)?;
        }
        let built = built.iter().map(|folder| (cell.checkout().join(folder), self.build(folder)));
        for (place, kept) in built.chain([(cell.caches(), self.dir.join("caches"))]) {
            if place.symlink_metadata().is_ok_and(|file| file.is_dir()) {
                files::remove(&kept)?;
                files::relocate(&place, &kept)?;
            }
        }
        Ok(())
    }

    /// Gives a cell that may not write to the seed its caches. With `overlays`, the build output is not copied.
    pub(crate) async fn supply(&self, cell: &mut Cell, overlays: bool) -> Result<(), Error> {
        let (build, deliveries) = (self.build(""), self.deliveries(cell)?);
        let wanted =
            Vec::from_iter(deliveries.iter().map(|(kept, _)| kept).filter(|it| it.starts_with(&build)));
        let is_shared = overlays
            && !wanted.is_empty()
            && holds_only(&build, &wanted)
            && wanted.iter().all(|it| can_share(it));
        cell.layers.extend(is_shared.then(|| build.clone()));
        for (kept, place) in deliveries.iter().filter(|(kept, _)| !is_shared || !kept.starts_with(&build)) {
            files::copy_tree(kept, place).await?;
        }
        Ok(())
    }

    /// Where the rest of what the last set-up made is kept.
    pub(crate) fn set_up_files(&self) -> PathBuf {
        self.dir.join("set-up")
    }

    /// It describes those files, for as long as the caches are as that set-up left them.
    pub(crate) fn set_up_note(&self) -> PathBuf {
        self.set_up_files().join("note.json")
    }

    pub(crate) fn warm(&self) -> &[String] {
        &self.warm
    }

    /// The warm folders that a fresh checkout lacks. One that it has is tracked, and therefore not build output.
    pub(crate) fn built_in(&self, cell: &Cell) -> Vec<String> {
        self.warm.iter().filter(|folder| is_vacant(&cell.checkout(), Path::new(folder))).cloned().collect()
    }

    /// What the seed has for a cell and where each part goes, with those places cleared.
    fn deliveries(&self, cell: &Cell) -> Result<Vec<(PathBuf, PathBuf)>, Error> {
        let wanted = self.warm.iter().filter(|folder| is_vacant(&cell.checkout(), Path::new(folder)));
        let built = wanted.map(|folder| (self.build(folder), cell.checkout().join(folder)));
        let parts = built.chain([(self.dir.join("caches"), cell.caches())]).filter(|(kept, _)| kept.is_dir());
        parts.map(|(kept, place)| files::remove(&place).map(|()| (kept, place))).collect()
    }

    fn build(&self, folder: &str) -> PathBuf {
        self.dir.join("build").join(folder)
    }
}

/// Whether `folder` can go in a shared layer. A Python environment cannot: Callboard reads it from outside the sandbox,
/// where lower layers are not visible.
pub(crate) fn can_share(folder: &Path) -> bool {
    !folder.join("pyvenv.cfg").exists()
}

/// Whether `folder` is one of `wanted`, or holds only folders that lead to them. An earlier config may have kept
/// others.
fn holds_only(folder: &Path, wanted: &[&PathBuf]) -> bool {
    wanted.iter().any(|it| *it == folder)
        || (wanted.iter().any(|it| it.starts_with(folder))
            && fs::read_dir(folder).into_iter().flatten().flatten().all(|it| holds_only(&it.path(), wanted)))
}

/// Makes the checkout itself hold all of `folder` that its programs saw.
fn flatten(cell: &Cell, folder: &str) -> Result<(), Error> {
    let Some((lowest, higher)) = cell.layers.split_first() else { return Ok(()) };
    let (merged, checkout) = (lowest.join(folder), cell.checkout());
    for layer in higher.iter().chain([&checkout]) {
        overlay::merge_down(&layer.join(folder), &merged)?;
    }
    overlay::merge_down(&merged, &checkout.join(folder))
}
