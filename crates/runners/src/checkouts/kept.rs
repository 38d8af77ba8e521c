//! What set-up made in a template, kept with the seed so that a reply to the task need not wait for it again.
//!
//! Much of what set-up makes is in the seed's caches. So the rest is good only until the seed is lent to other work.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::products::Products;
use super::relocate::{self, PathMentions};
use super::{Recipe, Template};
use crate::Error;
use crate::error::IoContext;
use crate::log::OrLog;
use crate::process::Cell;
use crate::workspace::{Seed, files};

#[derive(Serialize, Deserialize)]
pub(super) struct KeptSetUp {
    digest: String,
    /// Where the template was, with its variables and what it could read.
    root: PathBuf,
    env: BTreeMap<String, String>,
    read: Vec<PathBuf>,
    /// The history that it could read, if that was not all of the user's.
    history: Option<PathBuf>,
    products: Products,
    /// The files that name `root`.
    mentions: BTreeSet<PathBuf>,
}

impl KeptSetUp {
    /// Moves what set-up made out of `template`, whose caches are back in the seed.
    pub fn keep(recipe: &Recipe, seed: &Seed, digest: &str, template: &Template) -> Result<(), Error> {
        let (cell, products) = (&template.checkout.cell, &template.checkout.products);
        let folder = seed.set_up_files();
        files::remove(&folder)?;
        if recipe.set_up.is_none() || products.failure.is_some() || !products.can_be_copied {
            return Ok(());
        }
        // Each checkout gets the user's ignored files anew, and they may hold secrets.
        let is_users = |path: &&PathBuf| {
            recipe.supplies.copies().contains(path)
                && fs::read(recipe.repo.top().join(path)).ok() == fs::read(cell.checkout().join(path)).ok()
        };
        move_all(&cell.root, &folder, products.paths.iter().filter(|path| !is_users(path)))?;
        let kept = Self {
            digest: digest.to_owned(),
            root: cell.root.clone(),
            env: cell.env.clone(),
            read: cell.read.clone(),
            history: recipe.supplies.packed_history().map(Path::to_owned),
            products: products.clone(),
            mentions: template.mentions.paths().clone(),
        };
        let note = serde_json::to_vec(&kept).map_err(std::io::Error::from);
        note.and_then(|note| fs::write(seed.set_up_note(), note)).cannot("write", seed.set_up_note())
    }

    /// What the seed has kept, if it was made for this digest and with the same history.
    pub fn find(recipe: &Recipe, seed: &Seed, digest: &str) -> Option<Self> {
        let kept: Self =
            serde_json::from_slice(&fs::read(seed.set_up_note()).ok()?).or_log("read a kept set-up")?;
        (kept.digest == digest && kept.history.as_deref() == recipe.supplies.packed_history()).then_some(kept)
    }

    /// Makes a fresh checkout of the base what the template was after set-up, and lends it the seed.
    pub async fn restore(
        self,
        recipe: &Recipe,
        seed: &Seed,
        cell: &mut Cell,
        mentions: &mut PathMentions,
    ) -> Result<Products, Error> {
        files::remove(&seed.set_up_note())?;
        move_all(&seed.set_up_files(), &cell.root, self.products.paths.iter())?;
        seed.lend(cell)?;
        let mut of_old_root = PathMentions::new(&self.root)?;
        of_old_root.start_from(self.mentions.clone());
        of_old_root.rewrite_in(cell)?;
        mentions.start_from(self.mentions);
        let old = Cell { root: self.root, env: self.env, read: self.read, ..cell.clone() };
        relocate::carry_settings(&old, cell);
        recipe.furnish(cell).await?;
        recipe.repo.redo_edits(cell, &self.products.edits).await?;
        Ok(self.products)
    }
}

/// Moves the temporary folder and these paths of the checkout, from one cell's root to another's.
fn move_all<'a>(from: &Path, to: &Path, paths: impl Iterator<Item = &'a PathBuf>) -> Result<(), Error> {
    for path in paths.map(|path| Path::new("work").join(path)).chain(["tmp".into()]) {
        if files::has_real_parents(from, &path) && from.join(&path).symlink_metadata().is_ok() {
            files::remove(&to.join(&path))?;
            files::relocate(&from.join(&path), &to.join(&path))?;
        }
    }
    Ok(())
}
