//! The state of the project that finished work adds up to, rebuilt from its stored patches.
//!
//! A plan's process and a worker elsewhere both use this, and so agree without ever sending a commit.

use std::collections::{BTreeSet, HashMap, HashSet};

use callboard_core::part::WorkId;
use callboard_core::plan::MAX_STEPS;
use callboard_core::task::Base;
use callboard_core::{Error, Problem, TaskSpec};
use callboard_runners::protect::{AGENT_SETTINGS, Protection, glob_for};
use callboard_runners::workspace::{Layer, Merged};

use crate::connection::{Connection, numbered};
use crate::project::Project;

/// Each step of a plan may have had a conflict resolved.
const MAX_ANCESTORS: usize = 3 * MAX_STEPS;

pub(crate) struct Lineage<'a> {
    connection: &'a Connection,
    ground: Layer,
    layers: HashMap<WorkId, Layer>,
    merges: HashMap<Vec<WorkId>, Merged>,
    /// The protected files that the tasks so far were let edit.
    allowed: BTreeSet<String>,
}

/// Each piece of work comes up twice in a replay: before and after all that it builds on.
enum Visit {
    Read,
    Lay { below: Vec<WorkId>, changed: bool },
}

impl<'a> Lineage<'a> {
    pub async fn on(connection: &'a Connection, base: &Base) -> Result<Self, Error> {
        let (layers, merges, allowed) = Default::default();
        Ok(Self { connection, ground: connection.project.repo.ground(base).await?, layers, merges, allowed })
    }

    pub async fn merged(&mut self, works: &[WorkId]) -> Result<Merged, Error> {
        self.replay(works).await?;
        self.merge(works).await
    }

    /// Merges each of `works` that does not conflict with those before it. Also gives those that do.
    pub async fn merged_where_clean(&mut self, works: &[WorkId]) -> Result<(Layer, Vec<WorkId>), Error> {
        self.replay(works).await?;
        let (mut layer, mut omitted) = (self.ground.clone(), Vec::new());
        for work in works {
            let merged = self
                .connection
                .project
                .repo
                .merge(&self.ground, &[layer.clone(), self.layers[work].clone()])
                .await?;
            if merged.conflicts.is_empty() { layer = merged.layer } else { omitted.push(work.clone()) }
        }
        Ok((layer, omitted))
    }

    async fn merge(&mut self, works: &[WorkId]) -> Result<Merged, Error> {
        if let Some(merged) = self.merges.get(works) {
            return Ok(merged.clone());
        }
        let layers: Vec<Layer> = works.iter().map(|work| self.layers[work].clone()).collect();
        let merged = self.connection.project.repo.merge(&self.ground, &layers).await?;
        self.merges.insert(works.to_vec(), merged.clone());
        Ok(merged)
    }

    /// Makes the layers of `works`, each after those that it builds on.
    async fn replay(&mut self, works: &[WorkId]) -> Result<(), Error> {
        let board = self.connection.patient_board().await?;
        let mut pending: Vec<_> = works.iter().map(|work| (work.clone(), Visit::Read)).collect();
        let mut begun = HashSet::new();
        while let Some((work, visit)) = pending.pop() {
            if self.layers.contains_key(&work) {
                continue;
            }
            if let Visit::Lay { below, changed } = visit {
                let below = self.merge(&below).await?.layer;
                let layer = if changed { self.lay(&work, &below).await? } else { below };
                self.layers.insert(work, layer);
                continue;
            }
            if !begun.insert(work.clone()) || begun.len() > MAX_ANCESTORS {
                let message = format!("task {} builds on itself, or on too many others", work.task);
                return Err(Problem::new(message).into());
            }
            let task = board.task(work.task.as_str()).await?;
            let attempt = numbered(&task, work.attempt)?;
            if attempt.outcome.is_none() {
                return Err(Problem::new(format!("the work of task {} is not finished", task.id)).into());
            }
            pending.push((
                work,
                Visit::Lay { below: task.spec.builds_on.clone(), changed: !attempt.changes.is_empty() },
            ));
            pending.extend(task.spec.builds_on.into_iter().map(|work| (work, Visit::Read)));
            self.allowed.extend(task.spec.allow_edit);
            self.allowed.extend(task.spec.edited_by_people.keys().map(|path| glob_for(path)));
        }
        Ok(())
    }

    async fn lay(&self, work: &WorkId, below: &Layer) -> Result<Layer, Error> {
        let patch = self.connection.patch_file(&work.task, work.attempt).await?;
        if patch.path().metadata().is_ok_and(|file| file.len() == 0) {
            self.connection.project.repo.write_kept_changes(&work.task, patch.path()).await?;
        }
        self.connection.project.repo.lay(below, patch.path()).await.map_err(|error| {
            Problem::new(format!("the patch of task {} does not fit what it builds on: {error}", work.task))
                .into()
        })
    }
}

/// Lays the work that a posted task builds on over `spec`'s base. `is_own` says that its poster owns this machine.
pub(crate) async fn lay_over(connection: &Connection, spec: &TaskSpec, is_own: bool) -> Result<Base, Error> {
    let mut lineage = Lineage::on(connection, &spec.base).await?;
    let layer = lineage.merged(&spec.builds_on).await?.layer;
    let base = base_with(&connection.project, spec, &layer, &Vec::from_iter(lineage.allowed)).await?;
    // A vendor's CLI runs what its settings files say, so another member's `allow_edit` does not cover those.
    let settings = TaskSpec { protect: agent_settings(), ..TaskSpec::default() };
    if !is_own {
        refuse_protected_edits(&connection.project, &spec.base, &layer, &settings).await?;
    }
    Ok(base)
}

/// `spec`'s base with the files of `layer`, unless those have changed what is protected from `spec`'s agents.
///
/// The earlier work kept to its own machine's config, which need not be this one.
pub(crate) async fn base_with(
    project: &Project,
    spec: &TaskSpec,
    layer: &Layer,
    allowed: &[String],
) -> Result<Base, Error> {
    let base = project.repo.base_on(&spec.base, layer).await?;
    if base != spec.base {
        let protect = [spec.protect.clone(), project.config.protect.paths.clone()].concat();
        let guarded = TaskSpec { allow_edit: [&spec.allow_edit, allowed].concat(), protect, ..spec.clone() };
        refuse_protected_edits(project, &spec.base, layer, &guarded).await?;
    }
    Ok(base)
}

async fn refuse_protected_edits(
    project: &Project,
    base: &Base,
    layer: &Layer,
    guarded: &TaskSpec,
) -> Result<(), Error> {
    let paths = project.repo.trespasses(base, &layer.tree, &Protection::new(guarded, &[])?).await?;
    if paths.is_empty() {
        return Ok(());
    }
    let problem =
        Problem::new(format!("the work that it builds on changes protected files: {}", listed(&paths)));
    Err(problem.hint("if that is meant, give the step that changes them `allow_edit`").into())
}

pub(crate) fn agent_settings() -> Vec<String> {
    AGENT_SETTINGS.iter().map(|&glob| glob.to_owned()).collect()
}

/// The first few, for a message.
pub(crate) fn listed(names: &[String]) -> String {
    const SHOWN: usize = 10;
    let more =
        names.len().checked_sub(SHOWN).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    format!("{}{}", names[..names.len().min(SHOWN)].join(", "), more.unwrap_or_default())
}
