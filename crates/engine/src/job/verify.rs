//! Having an attempt's work examined and scored, and giving it the outcome that the evidence comes to.

use callboard_core::text::headline;
use callboard_core::verdict::{Judgement, judge};
use callboard_core::{Attempt, Outcome};
use callboard_judge::{Control, Examined, Progress, Submission};
use callboard_runners::workspace::{Tree, Work};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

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

/// Reports what an attempt's checks are busy with.
pub(super) struct Checking<'a> {
    pub job: &'a Job<'a>,
    pub attempt: &'a Attempt,
}

impl Progress for Checking<'_> {
    fn step(&self, text: String) -> BoxFuture<'_, ()> {
        // If the board cannot be told, the next write that matters will say so.
        self.job.step(self.attempt, text).map(drop).boxed()
    }
}

impl Job<'_> {
    pub(super) async fn judge(
        &self,
        attempt: &mut Attempt,
        entry: Entry<'_>,
        log: &mut Log,
    ) -> Result<(), Error> {
        let is_idle = entry.work.changes.is_empty()
            && (attempt.answer.is_empty() || !self.answer_is_the_work(attempt, entry));
        if is_idle && !self.may_pass_unchanged(attempt, entry).await {
            let (outcome, detail) =
                self.halt.reason().unwrap_or((Outcome::NoChange, nothing_to_show(entry).into()));
            attempt.end(outcome, detail);
            return Ok(());
        }

        let mut examined = self.examine(attempt, "verify", &entry.work.tree).await?;
        attempt.checks = examined.results.clone();
        let judgement = judge(&examined.evidence);
        if let Some((outcome, detail)) = self.halt.reason() {
            attempt.end(outcome, detail);
        } else if is_idle && judgement != Judgement::Proven && entry.work.left_out.is_empty() {
            attempt.end(Outcome::NoChange, nothing_to_show(entry));
        } else {
            Box::pin(self.decide(attempt, entry, &mut examined, log)).await?;
        }
        examined.discard().await?;

        let has_failed = judgement.outcome() == Outcome::CheckFailed && self.halt.reason().is_none();
        if let Some(lifted) = entry.work.lifted.as_ref().filter(|_| has_failed) {
            let examined = self.examine(attempt, "with-left-out", lifted).await?;
            attempt.passes_with_left_out =
                self.halt.reason().is_none() && examined.results.iter().all(|it| it.passed);
            examined.discard().await?;
        }
        Ok(())
    }

    fn answer_is_the_work(&self, attempt: &Attempt, entry: Entry<'_>) -> bool {
        // A remote agent may hand in files, but it was never asked to.
        let is_remote =
            self.engine().runner(&attempt.entrant.runner).is_ok_and(|it| it.remote_url().is_some());
        // A step may be there only to tell the next ones something.
        let may_only_tell = self.spec.part_of.is_some() && self.spec.checks.is_empty();
        self.spec.tests_answer() || !entry.can_edit || is_remote || may_only_tell
    }

    /// A script may read the answer without naming it, and then it fails on the base for want of one.
    async fn may_pass_unchanged(&self, attempt: &Attempt, entry: Entry<'_>) -> bool {
        let has_something = !attempt.answer.is_empty() || entry.work.lifted.is_some();
        has_something
            && self.halt.token.run_until_cancelled(self.stage.examiner.is_base_green()).await == Some(false)
    }

    /// Runs the checks on `tree`, in a checkout that no agent has been in.
    pub(super) async fn examine(
        &self,
        attempt: &Attempt,
        folder: &str,
        tree: &Tree,
    ) -> Result<Examined, Error> {
        let files = self.desk.files(attempt.number);
        let (answer, progress) = (files.answer(), Checking { job: self, attempt });
        let work = Submission { tree, answer: Some(&answer), root: files.0.join(folder) };
        let control = Control { stop: &self.halt.token, progress: &progress };
        let examined = Box::pin(self.stage.examiner.examine(work, control)).await?;
        if examined.results.iter().any(|result| !result.passed) {
            self.engine().project.check_space()?;
        }
        Ok(examined)
    }

    /// Adds the rubric's and the reviewers' word to the evidence, and gives the attempt its outcome.
    async fn decide(
        &self,
        attempt: &mut Attempt,
        entry: Entry<'_>,
        examined: &mut Examined,
        log: &mut Log,
    ) -> Result<(), Error> {
        let mut evidence = examined.evidence.clone();
        let score = self.score(attempt, entry, examined, &mut evidence, log).await?;
        // A review that used up the budget does not take away work that was made within it.
        let judgement = judge(&evidence);
        let stands = |outcome| outcome == Outcome::CostExceeded && judgement.outcome().delivers();
        if let Some((outcome, detail)) = self.halt.reason().filter(|(outcome, _)| !stands(*outcome)) {
            attempt.end(outcome, detail);
            return Ok(());
        }
        attempt.judge_by(evidence);
        if judgement == Judgement::Unproven && self.spec.checks.is_empty() {
            attempt.detail = Some("there was no check".into());
        } else if judgement == Judgement::Unproven && entry.work.changes.is_empty() {
            attempt.detail = Some("no check tells its answer from an empty one".into());
        } else if let Some(late) =
            attempt.checks.iter().find(|result| result.timed_out && !judgement.outcome().delivers())
        {
            attempt.detail = Some(format!("`{}` timed out", headline(&late.name, 80)));
        }
        (attempt.score, attempt.scoring) = (Some(score.total), Some(score));
        Ok(())
    }
}

fn nothing_to_show(entry: Entry<'_>) -> &'static str {
    match (entry.work.left_out.is_empty(), entry.can_edit) {
        (false, _) => "all of its edits were left out",
        (true, true) => "it changed nothing",
        (true, false) => "it gave no answer",
    }
}
