//! The end of a round: all the steps' work as one patch, and whether that is a result.

use std::collections::{BTreeSet, HashSet};

use callboard_core::attempt::Artifact;
use callboard_core::part::WorkId;
use callboard_core::plan::{Plan, StepState, StepStatus};
use callboard_core::task::{Base, Kind};
use callboard_core::text::headline;
use callboard_core::verdict::Evidence;
use callboard_core::{Attempt, Check, Error, Event, Outcome, Task, TaskSpec};
use callboard_runners::protect::{Protection, checking_scripts};
use callboard_runners::workspace::Tree;

use super::schedule::{PlanMaker, StepResult, what_happened};
use crate::connection::numbered;
use crate::lineage::listed;
use crate::project::Project;
use crate::round::{AttemptEnd, Job};

/// The merged work of a plan's steps.
pub(super) enum AllWork {
    /// It holds every step's work, with that of the final step.
    Complete(Tree, WorkId),
    /// The plan has no result, and this keeps what passed.
    Partial(Tree, AttemptEnd),
}

impl PlanMaker<'_> {
    pub(super) async fn merge_all(&self, results: &[StepResult]) -> Result<AllWork, Error> {
        let last = self.plan.steps.get_index_of(&self.plan.last).unwrap_or_default();
        let tips = self.tips(results, last);
        let end = match (self.round.stop.reason(), &results[last].work) {
            (Some(reason), _) => reason.into(),
            (None, None) => self.shortfall(results, last),
            (None, Some(work)) => match self.join("the result", &tips, &mut StepState::default()).await {
                Ok(joined) => return Ok(AllWork::Complete(joined.layer.tree, work.clone())),
                Err(Error::Invalid(problem) | Error::Refused(problem)) => {
                    AttemptEnd::new(Outcome::CheckFailed, problem.with_hint())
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
            self.round.writer.record(Event::Warning { text }).await?;
        }
        Ok(AllWork::Partial(layer.tree, end))
    }

    /// The steps whose work no other step's holds, with the final one first.
    fn tips(&self, results: &[StepResult], last: usize) -> Vec<(usize, WorkId)> {
        let worked =
            || results.iter().enumerate().filter_map(|(place, result)| Some((place, result.work.clone()?)));
        let held: HashSet<usize> =
            worked().flat_map(|(place, _)| self.plan.needs_of(&self.plan.steps[place])).collect();
        let mut tips: Vec<(usize, WorkId)> = worked().filter(|(place, _)| !held.contains(place)).collect();
        tips.sort_by_key(|(place, _)| *place != last);
        tips
    }

    /// Why the final step has no result.
    fn shortfall(&self, results: &[StepResult], last: usize) -> AttemptEnd {
        let (name, state) = (&self.plan.last, &results[last].state);
        if let Some(place) = results.iter().position(|result| result.state.status == StepStatus::NeedsAnswer)
        {
            let question = results[place].state.reason.as_deref().unwrap_or_default();
            return AttemptEnd::new(
                Outcome::Asked,
                format!("The step `{}` asks: {question}", self.name(place)),
            );
        }
        match self.round.account.exhausted() {
            Some(spent) => AttemptEnd::new(
                Outcome::CostExceeded,
                format!("{spent}, and the final step `{name}` has no result"),
            ),
            None => {
                let why = headline(state.reason.as_deref().unwrap_or_default(), 500);
                AttemptEnd::new(
                    Outcome::CheckFailed,
                    format!("the final step `{name}` {}: {why}", what_happened(state)),
                )
            }
        }
    }

    /// Judges all the steps' work as one patch, by the final step's checks.
    pub(super) async fn judge_merged(
        &self,
        job: &Job<'_>,
        attempt: &mut Attempt,
        work: &WorkId,
        tree: &Tree,
        results: &[StepResult],
    ) -> Result<AttemptEnd, Error> {
        self.services
            .connection
            .read(&work.task, work.attempt, Artifact::Answer)
            .await?
            .copy_to(&job.files.answer())
            .await?;
        let task = self.round.writer.board.task(work.task.as_str()).await?;
        let result = numbered(&task, work.attempt)?;
        (attempt.entrant, attempt.checks) = (result.entrant.clone(), result.checks.clone());
        let allow_edit = self.accepted_edits();
        let (started_from_base, is_all_of_it) = self.final_step_covers(&task, work, tree).await?;
        let (own, local) = (result.evidence.clone().unwrap_or_default(), self.checks_here(&task));
        let lacks_checks = local.is_none() && !task.spec.checks.is_empty();
        let mut evidence = if started_from_base && is_all_of_it && result.evidence.is_some() {
            own
        } else {
            let base = self.round.task.spec.base.clone();
            let spec = TaskSpec { allow_edit: allow_edit.clone(), base, ..local.unwrap_or_default() };
            let (found, results) = Box::pin(job.examine_by(&spec, attempt, tree)).await?;
            if lacks_checks && is_all_of_it {
                // Its checks are on another machine, where they have seen exactly these files.
                let Evidence { removed, unchecked_files, edits_to_review, .. } = found;
                Evidence { removed, unchecked_files, edits_to_review, ..own }
            } else {
                attempt.checks = results;
                Evidence { review: own.review, ..found }
            }
        };
        if let Some(reason) = self.round.stop.reason() {
            return Ok(reason.into());
        }

        let to_review =
            results.iter().enumerate().filter(|(_, result)| result.state.status == StepStatus::NeedsReview);
        evidence.steps_to_review = to_review.map(|(place, _)| self.name(place).to_owned()).collect();
        evidence.unchecked_files.extend(self.rewritten_scripts(tree, allow_edit).await?);
        let mut end = AttemptEnd::judged(evidence);
        if end.outcome == Outcome::CheckFailed {
            end.detail = end.detail.map(|detail| format!("once all the steps' work is merged, {detail}"));
        } else if end.outcome == Outcome::Unverified && lacks_checks && !is_all_of_it {
            let detail = "the final step's checks are not in this config, so the other steps' work is merged in unchecked";
            end.detail = Some(detail.into());
        } else if end.outcome == Outcome::Unverified && task.spec.checks.is_empty() {
            end.detail = Some("there was no check".into());
        }
        Ok(end)
    }

    /// Whether the final step started from the plan's base, and whether it ended with `tree`.
    async fn final_step_covers(
        &self,
        task: &Task,
        work: &WorkId,
        tree: &Tree,
    ) -> Result<(bool, bool), Error> {
        let base_tree = self.services.project.repo.tree_at(&self.round.task.spec.base).await?;
        let mut lineage = self.lineage.lock().await;
        let start = lineage.merged(&task.spec.builds_on).await?.layer.tree;
        let end = lineage.merged(std::slice::from_ref(work)).await?.layer.tree;
        Ok((start == base_tree, end == *tree))
    }

    /// The globs of the edits that were accepted in advance, for the plan or for any of its steps.
    fn accepted_edits(&self) -> Vec<String> {
        let of_steps = self.plan.steps.values().flat_map(|step| &step.allow_edit);
        let of_config = &self.services.project.config.protect.allow_edit;
        of_steps.chain(&self.round.task.spec.allow_edit).chain(of_config).cloned().collect()
    }

    /// The scripts of any step's checks that the work changes. A later step was then held to another check than meant.
    async fn rewritten_scripts(&self, tree: &Tree, allow_edit: Vec<String>) -> Result<Vec<String>, Error> {
        let base = &self.round.task.spec.base;
        let protection =
            Protection::new(&TaskSpec { allow_edit, base: base.clone(), ..TaskSpec::default() }, &[])?;
        let scripts = check_scripts_of(self.services.project, self.plan, base);
        let changed = self.services.project.repo.changed_paths(base, tree).await?;
        Ok(changed.into_iter().filter(|path| scripts.contains(path) && !protection.accepts(path)).collect())
    }

    /// The final step's checks and set-up. A posted one's spec holds a worker's commands, which never run here.
    fn checks_here(&self, task: &Task) -> Option<TaskSpec> {
        let project = self.services.project;
        let (checks, setup) = match task.kind() {
            Kind::Run | Kind::Plan => (task.spec.checks.clone(), task.spec.setup.clone()),
            Kind::Posted(ticket) => {
                let named = ticket.checks.iter().map(|name| project.named_check(name)).collect();
                let checks = if ticket.checks.is_empty() { project.default_checks() } else { named };
                (checks.ok().filter(|checks| !checks.is_empty())?, project.default_setup())
            }
        };
        Some(TaskSpec { checks, setup, ..TaskSpec::default() })
    }
}

/// The project's scripts that the plan's checks run, from the top.
fn check_scripts_of(project: &Project, plan: &Plan, base: &Base) -> Vec<String> {
    let texts: BTreeSet<&String> = plan.steps.values().flat_map(|step| step.check.iter().flatten()).collect();
    let mut checks: Vec<Check> =
        texts.into_iter().filter_map(|text| project.resolve_check(text).ok()).collect();
    checks.extend(project.default_checks().unwrap_or_default());
    let scripts = checking_scripts(&TaskSpec { checks, base: base.clone(), ..TaskSpec::default() });
    scripts.into_iter().filter(|script| project.repo.top().join(script).is_file()).collect()
}
