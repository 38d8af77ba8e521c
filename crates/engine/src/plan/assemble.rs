//! The end of a round: all the steps' work as one patch, and whether that is a result.

use std::collections::HashSet;

use callboard_core::attempt::Artifact;
use callboard_core::part::WorkId;
use callboard_core::plan::{StepState, StepStatus, score};
use callboard_core::text::headline;
use callboard_core::verdict::{Evidence, Judgement, judge};
use callboard_core::{Attempt, Event, Outcome, Task, TaskSpec};
use callboard_runners::protect::Protection;
use callboard_runners::workspace::Tree;

use super::conduct::{Conductor, Fate, mishap};
use crate::lineage::listed;
use crate::{Error, job};

impl Conductor<'_> {
    /// Gives `attempt` its patch and its outcome. A plan that fails still keeps the work that passed.
    pub(super) async fn assemble(&self, attempt: &mut Attempt, fates: &[Fate]) -> Result<(), Error> {
        let last = self.plan.steps.get_index_of(&self.plan.last).unwrap_or_default();
        let (tips, files) = (self.tips(fates, last), self.desk.files(attempt.number));
        std::fs::create_dir_all(&files.0).map_err(Error::io("create", &files.0))?;
        attempt.score = Some(score(fates.iter().map(|fate| &fate.state)));
        let (outcome, reason) = match (self.halt.reason(), &fates[last].work) {
            (Some(halted), _) => halted,
            (None, None) => self.shortfall(fates, last),
            (None, Some(work)) => match self.join("the result", &tips, &mut StepState::default()).await {
                Ok(joined) => {
                    self.engine()
                        .read(&work.task, work.attempt, Artifact::Answer)
                        .await?
                        .copy_to(&files.answer())
                        .await?;
                    self.desk.hand_in(attempt, &self.task.spec.base, &joined.layer.tree).await?;
                    return self.judge(attempt, work, &joined.layer.tree, fates).await;
                }
                Err(error @ (Error::Invalid(_) | Error::Refused(_))) => {
                    (Outcome::CheckFailed, error.problem().with_hint())
                }
                Err(error) => return Err(error),
            },
        };
        let (layer, omitted) = self.lineage.lock().await.merged_where_clean(&self.works_of(&tips)).await?;
        if !omitted.is_empty() {
            let tasks: Vec<String> = omitted.iter().map(|work| work.task.to_string()).collect();
            let text = format!(
                "the plan's patch lacks work that conflicts with the rest; it is kept in task {}",
                listed(&tasks)
            );
            self.desk.record(Event::Warning { text }).await?;
        }
        self.desk.hand_in(attempt, &self.task.spec.base, &layer.tree).await?;
        attempt.end(outcome, reason);
        Ok(())
    }

    /// The steps whose work no other step's holds, with the final one first.
    fn tips(&self, fates: &[Fate], last: usize) -> Vec<(usize, WorkId)> {
        let worked =
            || fates.iter().enumerate().filter_map(|(place, fate)| Some((place, fate.work.clone()?)));
        let held: HashSet<usize> =
            worked().flat_map(|(place, _)| self.plan.needs_of(&self.plan.steps[place])).collect();
        let mut tips: Vec<(usize, WorkId)> = worked().filter(|(place, _)| !held.contains(place)).collect();
        tips.sort_by_key(|(place, _)| *place != last);
        tips
    }

    /// Why the final step has no result.
    fn shortfall(&self, fates: &[Fate], last: usize) -> (Outcome, String) {
        let (name, state) = (&self.plan.last, &fates[last].state);
        match self.watch.exhausted() {
            Some(spent) => {
                (Outcome::CostExceeded, format!("{spent}, and the final step `{name}` has no result"))
            }
            None => {
                let why = headline(state.reason.as_deref().unwrap_or_default(), 500);
                (Outcome::CheckFailed, format!("the final step `{name}` {}: {why}", mishap(state)))
            }
        }
    }

    /// Judges all the steps' work as one patch, by the final step's checks.
    async fn judge(
        &self,
        attempt: &mut Attempt,
        work: &WorkId,
        tree: &Tree,
        fates: &[Fate],
    ) -> Result<(), Error> {
        let task = self.desk.board.task(work.task.as_str()).await?;
        let result = crate::history::numbered(&task, work.attempt)?;
        (attempt.entrant, attempt.checks) = (result.entrant.clone(), result.checks.clone());
        let allow_edit = self.accepted_edits();
        let (started_from_base, is_all_of_it) = self.final_step_covers(&task, work, tree).await?;
        let (own, local) = (result.evidence.clone().unwrap_or_default(), self.checks_here(&task));
        let lacks_checks = local.is_none() && !task.spec.checks.is_empty();
        let mut evidence = if started_from_base && is_all_of_it && result.evidence.is_some() {
            own
        } else {
            let base = self.task.spec.base.clone();
            let spec = TaskSpec { allow_edit: allow_edit.clone(), base, ..local.unwrap_or_default() };
            let (found, results) =
                Box::pin(job::examine_tree(self.desk, &spec, self.halt, attempt, tree)).await?;
            if lacks_checks && is_all_of_it {
                // Its checks are on another machine, where they have seen exactly these files.
                let Evidence { removed, unchecked_files, edits_to_review, .. } = found;
                Evidence { removed, unchecked_files, edits_to_review, ..own }
            } else {
                attempt.checks = results;
                Evidence { review: own.review, ..found }
            }
        };
        if let Some((outcome, detail)) = self.halt.reason() {
            attempt.end(outcome, detail);
            return Ok(());
        }

        let to_review =
            fates.iter().enumerate().filter(|(_, fate)| fate.state.status == StepStatus::NeedsReview);
        evidence.steps_to_review = to_review.map(|(place, _)| self.name(place).to_owned()).collect();
        evidence.unchecked_files.extend(self.rewritten_scripts(tree, allow_edit).await?);
        let judgement = judge(&evidence);
        attempt.judge_by(evidence);
        if judgement.outcome() == Outcome::CheckFailed {
            attempt.detail =
                attempt.detail.take().map(|detail| format!("once all the steps' work is merged, {detail}"));
        } else if judgement == Judgement::Unproven && lacks_checks && !is_all_of_it {
            let detail = "the final step's checks are not in this config, so the other steps' work is merged in unchecked";
            attempt.detail = Some(detail.into());
        } else if judgement == Judgement::Unproven && task.spec.checks.is_empty() {
            attempt.detail = Some("there was no check".into());
        }
        Ok(())
    }

    /// Whether the final step started from the plan's base, and whether it ended with `tree`.
    async fn final_step_covers(
        &self,
        task: &Task,
        work: &WorkId,
        tree: &Tree,
    ) -> Result<(bool, bool), Error> {
        let base_tree = self.engine().project.repo.tree_at(&self.task.spec.base).await?;
        let mut lineage = self.lineage.lock().await;
        let start = lineage.merged(&task.spec.builds_on).await?.layer.tree;
        let end = lineage.merged(std::slice::from_ref(work)).await?.layer.tree;
        Ok((start == base_tree, end == *tree))
    }

    /// The globs of the edits that were accepted in advance, for the plan or for any of its steps.
    fn accepted_edits(&self) -> Vec<String> {
        let of_steps = self.plan.steps.values().flat_map(|step| &step.allow_edit);
        let of_config = &self.engine().project.config.protect.allow_edit;
        of_steps.chain(&self.task.spec.allow_edit).chain(of_config).cloned().collect()
    }

    /// The scripts of any step's checks that the work changes. A later step was then held to another check than meant.
    async fn rewritten_scripts(&self, tree: &Tree, allow_edit: Vec<String>) -> Result<Vec<String>, Error> {
        let base = &self.task.spec.base;
        let protection =
            Protection::new(&TaskSpec { allow_edit, base: base.clone(), ..TaskSpec::default() }, &[])?;
        let scripts = self.engine().check_scripts_of(self.plan, base);
        let changed = self.engine().project.repo.changed_paths(base, tree).await?;
        Ok(changed.into_iter().filter(|path| scripts.contains(path) && !protection.accepts(path)).collect())
    }

    /// The final step's checks and set-up. A posted one's spec holds a worker's commands, which never run here.
    fn checks_here(&self, task: &Task) -> Option<TaskSpec> {
        let engine = self.engine();
        let (checks, setup) = match &task.ticket {
            None => (task.spec.checks.clone(), task.spec.setup.clone()),
            Some(ticket) => {
                let named = ticket.checks.iter().map(|name| engine.named_check(name)).collect();
                let checks = if ticket.checks.is_empty() { engine.default_checks() } else { named };
                (checks.ok().filter(|checks| !checks.is_empty())?, engine.default_setup())
            }
        };
        Some(TaskSpec { checks, setup, ..TaskSpec::default() })
    }
}
