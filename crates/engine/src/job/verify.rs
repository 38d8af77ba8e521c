//! Callboard's own judgement of an attempt, made in a clean checkout of the base plus the patch.

use std::path::Path;

use callboard_core::text::headline;
use callboard_core::{Attempt, CheckResult, Outcome};
use callboard_runners::checks;
use callboard_runners::process::Cell;
use callboard_runners::workspace::{Tree, Work, files};

use super::Job;
use super::meter::Log;
use crate::Error;

/// What an attempt hands in.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub work: &'a Work,
    /// `false`: its answer is all that it has to give.
    pub can_edit: bool,
    /// The same entrant's attempts before the one that made the work.
    pub retries: u32,
}

fn all_passed(results: &[CheckResult]) -> bool {
    results.iter().all(|result| result.passed)
}

impl Job<'_> {
    pub(super) async fn judge(
        &self,
        attempt: &mut Attempt,
        entry: Entry<'_>,
        log: &mut Log,
    ) -> Result<(), Error> {
        let (checks, green) = (&self.spec.checks, self.stage.base_is_green);
        let (changed, answered) = (!entry.work.changes.is_empty(), !attempt.answer.is_empty());
        // A remote agent may hand in files, but it was never asked to.
        let remote = self.engine().runner(&attempt.entrant.runner).is_ok_and(|it| it.remote_url().is_some());
        // A step may be there only to tell the next ones something.
        let may_only_tell = self.spec.part_of.is_some() && checks.is_empty();
        let answer_is_the_work = self.spec.tests_answer() || !entry.can_edit || remote || may_only_tell;
        // A script may read the answer without naming it, and then it fails on the base for want of one.
        let may_still_pass = !green && !checks.is_empty() && (answered || entry.work.lifted.is_some());
        if !(changed || (answer_is_the_work && answered) || may_still_pass) {
            attempt.end(Outcome::NoChange, nothing_to_show(entry));
            return Ok(());
        }

        let answer = self.desk.files(attempt.number).answer();
        let (cell, results) = self.try_checks(attempt, "verify", &entry.work.tree, Some(&answer)).await?;
        attempt.checks = results;
        let passed = all_passed(&attempt.checks);
        let idle = !changed && !answer_is_the_work;
        // With no change, only a check that fails without the answer can have passed because of it.
        let flaked = idle && passed && all_passed(&self.run_checks(attempt, &cell, None).await?);
        if let Some((outcome, detail)) = self.halt.reason() {
            attempt.end(outcome, detail);
        } else if flaked || (idle && !passed && entry.work.left_out.is_empty()) {
            attempt.end(Outcome::NoChange, nothing_to_show(entry));
        } else {
            self.decide(attempt, entry, &cell, log).await?;
        }
        files::remove_tree(cell.root).await?;

        if let (false, None, Some(lifted)) = (passed, self.halt.reason(), &entry.work.lifted) {
            let (cell, results) = self.try_checks(attempt, "with-left-out", lifted, Some(&answer)).await?;
            attempt.passes_with_left_out = all_passed(&results);
            files::remove_tree(cell.root).await?;
        }
        Ok(())
    }

    /// Scores work whose checks have run, and gives it its outcome.
    async fn decide(
        &self,
        attempt: &mut Attempt,
        entry: Entry<'_>,
        cell: &Cell,
        log: &mut Log,
    ) -> Result<(), Error> {
        let (checks, green) = (&self.spec.checks, self.stage.base_is_green);
        let (score, approved) = self.score(attempt, entry, cell, log).await?;
        let blind = entry.work.changes.is_empty() && green && !self.spec.tests_answer();
        let failed = attempt.checks.iter().find(|result| !result.passed);
        // A review that used up the budget does not undo checks that passed within it. But marks that
        // were cut short are no ground to fail the work.
        let accepted = score.refusal.is_none();
        if let Some((outcome, detail)) =
            self.halt.reason().filter(|(outcome, _)| *outcome != Outcome::CostExceeded || !accepted)
        {
            attempt.end(outcome, detail);
            return Ok(());
        } else if let Some(CheckResult { name, timed_out, .. }) = failed {
            let detail =
                format!("`{}` {}", headline(name, 80), if *timed_out { "timed out" } else { "failed" });
            attempt.end(Outcome::CheckFailed, detail);
        } else if let Some(refusal) = &score.refusal {
            attempt.end(Outcome::CheckFailed, refusal);
        } else if checks.is_empty() {
            attempt.end(Outcome::Unverified, "there was no check");
        } else if blind {
            attempt.end(Outcome::Unverified, "no check looks at its answer");
        } else if green && !approved {
            attempt.unproven = true;
            attempt.end(
                Outcome::Passed,
                "unproven: the checks passed before the change too, so they show only that nothing broke",
            );
        } else {
            attempt.outcome = Some(Outcome::Passed);
        }
        (attempt.score, attempt.scoring) = (Some(score.total), Some(score));
        Ok(())
    }

    /// Checks `tree` in a cell that no agent has been in. A failed set-up counts as a failed check.
    pub(super) async fn try_checks(
        &self,
        attempt: &Attempt,
        name: &str,
        tree: &Tree,
        answer: Option<&Path>,
    ) -> Result<(Cell, Vec<CheckResult>), Error> {
        let root = self.desk.files(attempt.number).0.join(name);
        if !self.needs_checkout() {
            let cell = Cell::create(self.desk.lease.task.clone(), root, "")?;
            let results = self.run_checks(attempt, &cell, answer).await?;
            return Ok((cell, results));
        }
        let cell = self.furnish(root, Some(tree)).await?;
        let results = match self.set_up(&cell, self.halt).await? {
            Some(failure) => vec![failure],
            None => self.run_checks(attempt, &cell, answer).await?,
        };
        Ok((cell, results))
    }

    /// Runs every check, also after one has failed: the next attempt is told of all, and the score counts them.
    async fn run_checks(
        &self,
        attempt: &Attempt,
        cell: &Cell,
        answer: Option<&Path>,
    ) -> Result<Vec<CheckResult>, Error> {
        let mut results = Vec::new();
        for check in &self.spec.checks {
            self.step(attempt, format!("checking: {}", headline(&check.name, 80))).await?;
            let result = checks::run(self.spawner, cell, check, answer, &self.halt.token).await?;
            if !result.passed {
                self.engine().project.check_space()?;
            }
            results.push(result);
        }
        Ok(results)
    }
}

fn nothing_to_show(entry: Entry<'_>) -> &'static str {
    match (entry.work.left_out.is_empty(), entry.can_edit) {
        (false, _) => "all of its edits were left out",
        (true, true) => "it changed nothing",
        (true, false) => "it gave no answer",
    }
}
