//! Build and package caches that stay warm without letting one attempt forge another's result.
//!
//! Only the base, which is the user's own code, ever writes to a seed. Each attempt and each
//! verification gets a copy that is thrown away. Between tasks, seeds wait in a pool.

use std::fs;
use std::path::{Path, PathBuf};

use super::checkout::is_vacant;
use super::files;
use crate::Error;
use crate::error::IoContext;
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
        if fs::create_dir_all(&self.pool).is_ok() {
            let _ =
                (0..POOL_SIZE).find(|slot| fs::rename(&self.dir, self.pool.join(slot.to_string())).is_ok());
        }
    }

    /// Moves the caches into the base's cell, where they are brought up to date.
    pub(crate) fn lend(&self, cell: &Cell) -> Result<(), Error> {
        for (kept, place) in self.deliveries(cell)? {
            relocate(&kept, &place)?;
        }
        Ok(())
    }

    /// Moves them back from the base's cell.
    pub(crate) fn reclaim(&self, cell: &Cell, built: &[String]) -> Result<(), Error> {
        let built = built.iter().map(|folder| (cell.checkout().join(folder), self.build(folder)));
        for (place, kept) in built.chain([(cell.caches(), self.dir.join("caches"))]) {
            if place.symlink_metadata().is_ok_and(|file| file.is_dir()) {
                files::remove(&kept)?;
                relocate(&place, &kept)?;
            }
        }
        Ok(())
    }

    pub(crate) async fn copy_into(&self, cell: &Cell) -> Result<(), Error> {
        for (kept, place) in self.deliveries(cell)? {
            files::copy_tree(&kept, &place).await?;
        }
        Ok(())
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

fn relocate(from: &Path, to: &Path) -> Result<(), Error> {
    files::create_parent(to)?;
    fs::rename(from, to).cannot("move", from)
}
