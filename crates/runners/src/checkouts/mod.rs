//! Checkouts that are ready for work: the files of a tree, warm caches, and what set-up makes.
//!
//! Set-up runs once, in the template, which holds the base. Every other checkout gets a copy of what it made there. It
//! runs again only for a tree that differs in something that it read, since its products would then be the base's.

mod kept;
mod products;
mod reads;
mod relocate;
mod room;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use callboard_core::task::Base;
use callboard_core::{CheckResult, Span, TaskId};
use sha2::{Digest, Sha256};
use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use tokio_util::sync::CancellationToken;

use self::kept::KeptSetUp;
use self::products::Products;
use self::reads::Reads;
use self::relocate::PathMentions;
use crate::log::OrLog;
use crate::process::{Cell, Program, Role, Spawner};
use crate::project::Surroundings;
use crate::workspace::{Repo, Seed, Supplies, Tree, can_share, files};
use crate::{Error, checks, redirect};

/// The kernel takes the names of an overlay's layers in one page of memory.
const MAX_LAYERS: usize = 8;

#[derive(Clone, Debug)]
pub struct SetUp {
    pub command: String,
    pub timeout: Span,
}

/// What all checkouts of one round have in common.
#[derive(Clone, Debug)]
pub struct Recipe {
    pub repo: Repo,
    pub spawner: Spawner,
    pub task: TaskId,
    pub base: Base,
    /// A commit of the user's own code, if the base holds other code: an agent's work, or another member's commit.
    pub users_own: Option<String>,
    pub variables: BTreeMap<String, String>,
    pub supplies: Supplies,
    pub surroundings: Surroundings,
    pub set_up: Option<SetUp>,
    /// A program outside the sandbox will work in a checkout. It could not see an overlay's lower layers, so none is
    /// used.
    pub is_worked_in_unconfined: bool,
    /// The round goes on from an earlier one, so it may use what set-up made then.
    pub reuses_set_up: bool,
}

/// A cell that holds a tree and has been set up.
#[derive(Debug)]
pub struct Checkout {
    pub cell: Cell,
    pub tree: Tree,
    products: Products,
}

impl Checkout {
    pub fn failed_set_up(&self) -> Option<&CheckResult> {
        self.products.failure.as_ref()
    }
}

#[derive(Debug)]
pub struct Template {
    pub checkout: Checkout,
    /// The warm folders that are build output, because the base does not track them.
    warm: Vec<String>,
    mentions: PathMentions,
}

impl Template {
    /// Finds the files that have come to name the template's path. Call it after a program has run in the template.
    pub async fn note_changes(&mut self) -> Result<(), Error> {
        let Checkout { cell, products, .. } = &self.checkout;
        let in_checkout = products.paths.iter().cloned().chain(self.warm.iter().map(PathBuf::from));
        let places = in_checkout.map(|path| cell.checkout().join(path)).chain([cell.caches(), cell.tmp()]);
        self.mentions.update(places.collect()).await
    }

    /// Moves the build output that is new into a layer, which the template and later checkouts then all lie on.
    fn share_build_output(&mut self) -> Result<(), Error> {
        let cell = &mut self.checkout.cell;
        let checkout = cell.checkout();
        let is_there = |folder: &&String| {
            files::has_real_parents(&checkout, folder.as_ref())
                && checkout.join(folder).symlink_metadata().is_ok()
        };
        let new: Vec<&String> = self.warm.iter().filter(is_there).collect();
        if new.is_empty()
            || cell.layers.len() == MAX_LAYERS
            || !new.iter().all(|it| can_share(&checkout.join(it)))
        {
            return Ok(());
        }
        let layer = cell.root.with_file_name("layers").join(cell.layers.len().to_string());
        cell.layers.push(layer.clone());
        // One warm folder may lie in another, and has then gone with it.
        new.into_iter()
            .filter(is_there)
            .try_for_each(|it| files::relocate(&checkout.join(it), &layer.join(it)))
    }
}

#[derive(Debug)]
pub struct Checkouts {
    recipe: Recipe,
    base_tree: Tree,
    digest: String,
    seed: Seed,
    /// Whoever runs programs in it holds it for writing, so that it is never copied while it changes.
    template: Option<RwLock<Template>>,
    has_lent_seed: bool,
}

impl Checkouts {
    pub async fn new(recipe: Recipe, seed: Seed) -> Result<Self, Error> {
        let base_tree = recipe.repo.tree_at(&recipe.base).await?;
        Ok(Self {
            digest: recipe.digest(&base_tree),
            recipe,
            base_tree,
            seed,
            template: None,
            has_lent_seed: false,
        })
    }

    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    pub fn base_tree(&self) -> &Tree {
        &self.base_tree
    }

    /// A digest of all that is known to decide what set-up and checks do on the base.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// Checks the base out under `folder` and sets it up. Gives the result of set-up if that failed.
    pub async fn make_template(
        &mut self,
        folder: &Path,
        stop: &CancellationToken,
    ) -> Result<Option<CheckResult>, Error> {
        let is_users_own = self.recipe.users_own.is_none();
        self.warm_on_users_code(folder, stop).await?;
        let mut cell = self.recipe.check_out(folder.join("base"), &self.recipe.base, None).await?;
        let (warm, mut mentions) = (self.seed.built_in(&cell), PathMentions::new(&cell.root)?);
        let products = match self.kept_set_up() {
            Some(kept) => kept.restore(&self.recipe, &self.seed, &mut cell, &mut mentions).await?,
            None => {
                // Only the user's own code may write to the seed, or fetch what attempts will later find in the caches.
                if is_users_own {
                    self.seed.lend(&cell)?
                } else {
                    self.seed.supply(&mut cell, self.recipe.has_overlays()).await?
                }
                mentions.skip_older_files();
                self.recipe.set_up(&mut cell, &self.base_tree, &warm, is_users_own, stop).await?
            }
        };
        let failure = products.failure.clone();
        let mut template =
            Template { checkout: Checkout { cell, tree: self.base_tree.clone(), products }, warm, mentions };
        template.note_changes().await?;
        template.checkout.products.can_be_copied &= template.mentions.can_be_rewritten();
        (self.template, self.has_lent_seed) = (Some(RwLock::new(template)), is_users_own);
        Ok(failure)
    }

    /// Whether the template can be made without running set-up.
    pub fn has_kept_set_up(&self) -> bool {
        self.kept_set_up().is_some()
    }

    fn kept_set_up(&self) -> Option<KeptSetUp> {
        let may_reuse = self.recipe.reuses_set_up && self.recipe.users_own.is_none();
        may_reuse.then(|| KeptSetUp::find(&self.recipe, &self.seed, &self.digest))?
    }

    /// If the base includes others' code, which may not write to the shared caches, fills them by setting up the user's
    /// own code.
    async fn warm_on_users_code(&self, folder: &Path, stop: &CancellationToken) -> Result<(), Error> {
        let (Some(trusted), Some(_)) = (&self.recipe.users_own, &self.recipe.set_up) else {
            return Ok(());
        };
        let base = Base { checkout: trusted.clone(), trusted: None, ..self.recipe.base.clone() };
        let mut cell = self.recipe.check_out(folder.join("users-own"), &base, None).await?;
        let (warm, tree) = (self.seed.built_in(&cell), self.recipe.repo.tree_at(&base).await?);
        self.seed.lend(&cell)?;
        // Set-up may well fail there, if it takes the earlier work to mend or supply it.
        let set_up = self.recipe.set_up(&mut cell, &tree, &warm, true, stop).await;
        self.seed.reclaim(&cell, &warm)?;
        set_up?;
        files::remove_tree(cell.root).await
    }

    /// The template, for running programs in. No checkout can be made meanwhile.
    pub async fn template(&self) -> Option<RwLockWriteGuard<'_, Template>> {
        Some(self.template.as_ref()?.write().await)
    }

    /// Whether a new checkout gets a copy of what set-up made, and need not run it.
    pub async fn copies_set_up(&self) -> bool {
        let Some(template) = &self.template else { return false };
        let products = &template.read().await.checkout.products;
        products.can_be_copied && products.failure.is_none()
    }

    /// Fails unless the disk has room for `count` more checkouts of the template's size, or else of the size of `made`.
    pub async fn check_room(&self, count: u64, made: Option<&Checkout>) -> Result<(), Error> {
        let template = match &self.template {
            Some(template) => Some(self.ready_to_copy(template).await?),
            None => None,
        };
        match template.as_ref().map(|template| &template.checkout).or(made) {
            Some(sample) => room::check(&self.recipe.repo, &sample.cell, count).await,
            None => Ok(()),
        }
    }

    pub fn has_template(&self) -> bool {
        self.template.is_some()
    }

    async fn ready_to_copy<'t>(
        &self,
        template: &'t RwLock<Template>,
    ) -> Result<RwLockReadGuard<'t, Template>, Error> {
        let mut template = template.write().await;
        if self.recipe.has_overlays() {
            template.share_build_output()?;
        }
        Ok(template.downgrade())
    }

    /// A new checkout of `tree` under `root`.
    pub async fn make(
        &self,
        root: PathBuf,
        tree: &Tree,
        stop: &CancellationToken,
    ) -> Result<Checkout, Error> {
        let recipe = &self.recipe;
        let mut cell = recipe.check_out(root, &recipe.base, self.unless_base(tree)).await?;
        let warm = self.seed.built_in(&cell);
        let inherited = match &self.template {
            Some(template) => {
                self.copy_from(&*self.ready_to_copy(template).await?, &mut cell, tree, &warm).await?
            }
            None => self.seed.supply(&mut cell, recipe.has_overlays()).await.map(|()| None)?,
        };
        let products = match inherited {
            Some(products) => products,
            None => recipe.set_up(&mut cell, tree, &warm, false, stop).await?,
        };
        Ok(Checkout { cell, tree: tree.clone(), products })
    }

    /// Copies the template's caches. Also copies what set-up made, if set-up would make the same for `tree`.
    async fn copy_from(
        &self,
        template: &Template,
        cell: &mut Cell,
        tree: &Tree,
        warm: &[String],
    ) -> Result<Option<Products>, Error> {
        let Checkout { cell: source, products, .. } = &template.checkout;
        let is_inherited = products.can_be_copied && products.hold_for(&self.recipe, tree).await?;
        cell.layers.clone_from(&source.layers);
        let built = warm.iter().filter(|folder| template.warm.contains(folder)).map(PathBuf::from);
        let made = products.paths.iter().filter(|_| is_inherited).cloned();
        for path in built.chain(made) {
            files::copy_within(&source.checkout(), &cell.checkout(), &path).await?;
        }
        for folder in [source.caches()].into_iter().chain(is_inherited.then(|| source.tmp())) {
            files::copy_within(
                &source.root,
                &cell.root,
                folder.strip_prefix(&source.root).unwrap_or(&folder),
            )
            .await?;
        }
        template.mentions.rewrite_in(cell)?;
        if !is_inherited {
            return Ok(None);
        }
        relocate::carry_settings(source, cell);
        self.recipe.furnish(cell).await?;
        self.recipe.repo.redo_edits(cell, &products.edits).await?;
        Ok(Some(products.clone()))
    }

    /// Makes `checkout` hold `tree`, without anything that checks have left in it. Its caches stay warm.
    pub async fn switch(
        &self,
        checkout: &mut Checkout,
        tree: &Tree,
        stop: &CancellationToken,
    ) -> Result<(), Error> {
        let (recipe, Checkout { cell, products, .. }) = (&self.recipe, &mut *checkout);
        let still_hold = products.hold_for(recipe, tree).await?;
        let made = products.paths.iter().filter(|_| still_hold).cloned();
        let kept: Vec<PathBuf> = self.seed.warm().iter().map(PathBuf::from).chain(made).collect();
        recipe.repo.clean(cell, &kept).await?;
        recipe.repo.check_out(cell, &recipe.base, self.unless_base(tree), &recipe.supplies).await?;
        if still_hold {
            recipe.furnish(cell).await?;
            recipe.repo.redo_edits(cell, &products.edits).await?;
        } else {
            cell.env = recipe.variables.clone();
            // Set-up must not find what its last run left in the sandbox's `/tmp`.
            files::remove_tree(cell.tmp()).await?;
            files::create_private(&cell.tmp())?;
            *products = recipe.set_up(cell, tree, self.seed.warm(), false, stop).await?;
        }
        checkout.tree = tree.clone();
        Ok(())
    }

    fn unless_base<'t>(&self, tree: &'t Tree) -> Option<&'t Tree> {
        (*tree != self.base_tree).then_some(tree)
    }
}

impl Drop for Checkouts {
    fn drop(&mut self) {
        if let Some(template) = self.template.as_mut().map(RwLock::get_mut).filter(|_| self.has_lent_seed) {
            // If the caches cannot be moved back, the next task only starts cold.
            self.seed
                .reclaim(&template.checkout.cell, &template.warm)
                .and_then(|()| KeptSetUp::keep(&self.recipe, &self.seed, &self.digest, template))
                .or_log("keep the caches for the next task");
        }
        self.seed.give_back();
    }
}

impl Recipe {
    fn digest(&self, tree: &Tree) -> String {
        // Installing or removing a program changes the time of its folder on PATH, and so the digest.
        let programs = self.spawner.env.get("PATH").into_iter().flat_map(std::env::split_paths);
        let copies = self.supplies.copies().iter().map(|path| self.repo.top().join(path));
        let times = Vec::from_iter(programs.chain(copies).map(|path| path.metadata().ok()?.modified().ok()));
        let project = (tree, &self.base.dir, &self.set_up, &self.variables);
        let machine = (self.spawner.passed_on(), &self.spawner.sandbox, times);
        hex::encode(Sha256::digest(format!("{} {project:?} {machine:?}", env!("CARGO_PKG_VERSION"))))
    }

    fn has_overlays(&self) -> bool {
        !self.is_worked_in_unconfined
            && self.spawner.sandbox.as_ref().is_some_and(|sandbox| sandbox.has_overlays())
    }

    async fn check_out(&self, root: PathBuf, base: &Base, tree: Option<&Tree>) -> Result<Cell, Error> {
        let mut cell = Cell::create(self.task.clone(), root, &base.dir)?;
        cell.env = self.variables.clone();
        self.repo.check_out(&mut cell, base, tree, &self.supplies).await?;
        Ok(cell)
    }

    async fn furnish(&self, cell: &mut Cell) -> Result<(), Error> {
        self.surroundings.furnish(cell, &self.repo, &self.spawner.env).await
    }

    /// Gives a fresh checkout of `tree` its own environment, runs the set-up command, and notes what that did.
    async fn set_up(
        &self,
        cell: &mut Cell,
        tree: &Tree,
        warm: &[String],
        is_users_own: bool,
        stop: &CancellationToken,
    ) -> Result<Products, Error> {
        self.furnish(cell).await?;
        redirect::into_cell(&self.spawner, self.repo.top(), cell).await?;
        let mut products = Products::none(tree.clone());
        if let Some(SetUp { command, timeout }) = &self.set_up {
            let watch = Reads::watch(&cell.checkout(), self.repo.tracked(cell).await?)?;
            let role = if is_users_own { Role::OwnSetUp } else { Role::Check };
            let program = Program { role, ..Program::shell(&checks::redirected(command, cell)) };
            let lend = |is_lent| {
                if is_users_own { self.surroundings.set_credentials(cell, is_lent) } else { Ok(()) }
            };
            lend(true)?;
            let result = checks::run_to_end(&self.spawner, cell, "set-up", program, *timeout, stop).await;
            let result = lend(false).and(result)?;
            products.can_be_copied = !watch.has_changed_history();
            products.reads = watch.finish();
            redirect::after_setup(&self.spawner, cell).await?;
            products.failure = (!result.passed).then_some(result);
            products.edits = self.repo.edits_in(cell).await?;
        }
        let is_product = |path: &PathBuf| {
            !warm.iter().any(|folder| path == Path::new(folder)) && !path.ends_with("__pycache__")
        };
        products.paths = self.repo.untracked(cell).await?.into_iter().filter(is_product).collect();
        Ok(products)
    }
}
