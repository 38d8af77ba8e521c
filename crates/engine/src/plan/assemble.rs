//! The end of a round: all the steps' work as one patch, and whether that is a result.

use std::collections::HashSet;

use callboard_core::attempt::Artifact;
use callboard_core::part::WorkId;
use callboard_core::plan::{StepState, score};
use callboard_core::text::headline;
use callboard_core::{Attempt, Event, Outcome, Task, TaskSpec};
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
                    return self.judge(attempt, work, &joined.layer.tree).await;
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

    /// The final step's verdict stands for `tree` if that is what it verified. Otherwise its checks run again.
    async fn judge(&self, attempt: &mut Attempt, work: &WorkId, tree: &Tree) -> Result<(), Error> {
        let task = self.desk.board.task(work.task.as_str()).await?;
        let result = crate::history::numbered(&task, work.attempt)?;
        (attempt.entrant, attempt.outcome, attempt.detail) =
            (result.entrant.clone(), result.outcome, result.detail.clone());
        (attempt.checks, attempt.unproven) = (result.checks.clone(), result.unproven);
        let verified = self.lineage.lock().await.merged(std::slice::from_ref(work)).await?.layer.tree;
        if verified == *tree || result.checks.is_empty() {
            return Ok(());
        }
        let Some(spec) = self.checks_here(&task) else {
            attempt.end(Outcome::Unverified, "the final step's checks are not in this config, so the other steps' work is merged in unchecked");
            return Ok(());
        };
        attempt.checks = Box::pin(job::check_tree(self.desk, &spec, self.halt, attempt, tree)).await?;
        let failed = attempt.checks.iter().find(|check| !check.passed).map(|check| {
            let name = headline(&check.name, 80);
            (
                Outcome::CheckFailed,
                format!("the final step's check `{name}` fails once the rest of the work is merged in"),
            )
        });
        if let Some((outcome, detail)) = self.halt.reason().or(failed) {
            attempt.end(outcome, detail);
        }
        Ok(())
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
        Some(TaskSpec { checks, setup, base: self.task.spec.base.clone(), ..TaskSpec::default() })
    }
}
