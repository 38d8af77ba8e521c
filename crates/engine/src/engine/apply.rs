//! Putting a result into the user's files, and onto their branch.

use callboard_core::attempt::Verdict;
use callboard_core::{Attempt, Error, Problem, Task};
use callboard_runners::workspace::{Applied, Patch};

use super::Engine;
use crate::connection::{no_result, numbered};
use crate::landing::{self, Commit, CommitRequest};
use crate::watch::Watch;

impl Engine {
    /// Merges an attempt's patch into the user's files, whole or not at all. By default that is the task's result.
    ///
    /// Another attempt of the task that was applied before is taken out. Applying a result that is only an answer accepts it.
    pub async fn apply(&self, task: &Task, number: Option<u32>) -> Result<(Task, Applied), Error> {
        self.apply_unless_stopped(task, number, &Watch::default()).await
    }

    /// As [`Engine::apply`]. If `watch` is stopped before the first file changes, none does.
    pub async fn apply_unless_stopped(
        &self,
        task: &Task,
        number: Option<u32>,
        watch: &Watch,
    ) -> Result<(Task, Applied), Error> {
        let attempt = attempt_to_apply(task, number)?;
        let mut applied = Applied::AlreadyThere;
        if !attempt.changes.is_empty() {
            let file = self.connection.patch_file(&task.id, attempt.number).await?;
            let base = task.spec.base_of(attempt.number);
            let earlier = landing::taken_attempts(task, attempt, &[]).find(|it| it.number != attempt.number);
            let earlier = match earlier {
                Some(earlier) => Some(self.connection.patch_file(&task.id, earlier.number).await?),
                None => None,
            };
            let applying = Box::pin(async {
                let (applied, warm) =
                    (earlier.as_ref().map(|file| file.path()), self.project.warm(&base.dir));
                self.project.repo.apply(Patch { file: file.path(), base, applied, warm: &warm }).await
            });
            let stopped = || Error::Refused(Problem::new("nothing was applied, as it was interrupted"));
            applied = watch.stop.run_until_cancelled(applying).await.ok_or_else(stopped)??;
        }
        if matches!(applied, Applied::Conflicts(_)) {
            return Ok((task.clone(), applied));
        }
        let done = (applied == Applied::Written).then_some("your files have the whole patch");
        Ok((self.record_applied(task, attempt, done).await?, applied))
    }

    /// Applies a result and makes it one commit of the user's on their current branch, with their hooks and signature.
    /// Their uncommitted work stays out of it. If `HEAD` has moved since the work began, the checks run again first.
    ///
    /// There is no commit if the branch has the change already, or the result is only an answer. After an error, and if
    /// `watch` is stopped before the branch moves, the files, the index and the branch are as they were.
    pub async fn commit(
        &self,
        task: &Task,
        request: &CommitRequest,
        watch: &Watch,
    ) -> Result<(Task, Option<Commit>), Error> {
        let attempt = attempt_to_apply(task, request.attempt)?;
        let mut commit = None;
        if !attempt.changes.is_empty() {
            commit = Box::pin(landing::commit(self.services(), task, attempt, request, watch)).await?;
        }
        let done = commit.as_ref().map(|_| "the commit was made");
        Ok((self.record_applied(task, attempt, done).await?, commit))
    }

    /// `done` says what has happened to the user's files, if anything has.
    async fn record_applied(
        &self,
        task: &Task,
        attempt: &Attempt,
        done: Option<&str>,
    ) -> Result<Task, Error> {
        if attempt.verdict == Some(Verdict::Applied) && task.replaced_by(attempt).is_none() {
            return Ok(task.clone());
        }
        let judging = async { self.board().await?.judge(&task.id, attempt.number, Verdict::Applied).await };
        match (judging.await, done) {
            // Any member may take a patch, and only its poster's doing so is a verdict.
            (Err(Error::Forbidden(_)), _) => Ok(task.clone()),
            (Err(error), Some(done)) => {
                let problem = Problem::new(format!("{done}, but that could not be recorded: {error}"));
                Err(Error::Unavailable(problem.hint("run `apply` again, which will change no file")))
            }
            (judged, _) => judged,
        }
    }
}

fn attempt_to_apply(task: &Task, number: Option<u32>) -> Result<&Attempt, Error> {
    let attempt = match number {
        Some(number) => numbered(task, number)?,
        None => task.chosen_result().ok_or_else(|| no_result(task, "apply"))?,
    };
    if attempt.outcome.is_none()
        || (attempt.changes.is_empty() && Some(attempt.number) != task.winning_attempt)
    {
        return Err(Error::Refused(Problem::new(format!(
            "attempt {} has no patch to apply",
            attempt.number
        ))));
    }
    Ok(attempt)
}
