//! Reading what was done.

use std::path::Path;

use callboard_board::{Board, Filter, Following};
use callboard_core::attempt::Artifact;
use callboard_core::part::WorkId;
use callboard_core::{Attempt, Error, Problem, Task, TaskId, TaskSpec};
use callboard_runners::output::Ends;
use callboard_runners::workspace::{Moved, Tree};
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;

use super::Connection;
use crate::watch::Watch;

/// How many tasks are searched for the last one of a worktree.
const RECENT: u32 = 200;

/// A stored patch, log or answer, read a piece at a time.
pub struct Reader<'a> {
    board: &'a dyn Board,
    task: TaskId,
    attempt: u32,
    kind: Artifact,
    offset: u64,
}

impl Reader<'_> {
    /// `None` at the end. A running attempt's log may have more later.
    pub async fn piece(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let piece = self.board.read_artifact(&self.task, self.attempt, self.kind, self.offset).await?;
        self.offset += piece.len() as u64;
        Ok((!piece.is_empty()).then_some(piece))
    }

    /// Its start and end as text, in about `max_bytes`.
    pub async fn excerpt(mut self, max_bytes: usize) -> Result<String, Error> {
        let mut ends = Ends::new(max_bytes / 2, max_bytes / 2);
        while let Some(piece) = self.piece().await? {
            ends.push(&piece);
        }
        Ok(ends.into_text())
    }

    pub(crate) async fn copy_to(mut self, path: &Path) -> Result<(), Error> {
        let mut file = tokio::fs::File::create(path).await.map_err(Error::io("write", path))?;
        while let Some(piece) = self.piece().await? {
            file.write_all(&piece).await.map_err(Error::io("write", path))?;
        }
        file.flush().await.map_err(Error::io("write", path))
    }
}

impl Connection {
    /// Follows a task until it ends or is declined, or `watch` is stopped. It shows `see` the task whenever that may have
    /// changed.
    pub(crate) async fn follow(
        &self,
        id: &TaskId,
        watch: &Watch,
        mut see: impl FnMut(&Task),
    ) -> Result<Task, Error> {
        let board = self.patient_board().await?;
        let following = async {
            let mut following = Following::new(board, id);
            loop {
                let (events, task) = following.news().await?;
                events.iter().for_each(|recorded| watch.tell(id, &recorded.event));
                if let Some(task) = task.inspect(&mut see).filter(|task| following.is_over(task)) {
                    return Ok(task);
                }
            }
        };
        match watch.stop.run_until_cancelled(following).await {
            Some(finished) => finished,
            None => board.task(id.as_str()).await,
        }
    }

    /// Newest first.
    pub async fn tasks(&self, filter: &Filter) -> Result<Vec<Task>, Error> {
        match self.history().await? {
            Some(board) => board.tasks(filter).await,
            None => Ok(Vec::new()),
        }
    }

    /// The task whose id is or starts with `id`, or the newest for `last`.
    pub async fn task(&self, id: &str) -> Result<Task, Error> {
        let board = self.history().await?.ok_or_else(|| callboard_store::Error::NoSuchTask(id.to_owned()))?;
        let task = board.task(id).await?;
        if id != "last" || self.was_started_here(&task) {
            return Ok(task);
        }
        // A repository's worktrees share their history, and `apply last` must not take the work of another.
        let recent = board.tasks(&Filter { limit: RECENT, ..Filter::default() }).await?;
        match recent.into_iter().find(|task| task.is_whole() && self.was_started_here(task)) {
            Some(own) => board.task(own.id.as_str()).await,
            None => Ok(task),
        }
    }

    /// Whether a task is of this worktree. One that no worker has taken yet, or that is on a server, is of them all.
    pub(crate) fn was_started_here(&self, task: &Task) -> bool {
        let base = &task.spec.base;
        self.is_shared() || base.commit.is_empty() || base.worktree == self.project.repo.worktree()
    }

    pub async fn read(&self, task: &TaskId, attempt: u32, kind: Artifact) -> Result<Reader<'_>, Error> {
        Ok(Reader { board: self.board().await?, task: task.clone(), attempt, kind, offset: 0 })
    }

    /// The start and end of a stored artifact, in about `max_bytes`.
    pub async fn excerpt(&self, work: &WorkId, kind: Artifact, max_bytes: usize) -> Result<String, Error> {
        self.read(&work.task, work.attempt, kind).await?.excerpt(max_bytes).await
    }

    /// An attempt's patch, on the base that it was made on.
    pub(crate) async fn tree_of(&self, task: &TaskId, spec: &TaskSpec, attempt: u32) -> Result<Tree, Error> {
        let patch = self.patch_file(task, attempt).await?;
        Ok(self.project.repo.patched(&spec.base_of(attempt).checkout, &[patch.path()]).await?)
    }

    /// An attempt's work on the base that `spec` has now.
    pub(crate) async fn moved_work(
        &self,
        task: &TaskId,
        spec: &TaskSpec,
        attempt: u32,
    ) -> Result<Moved, Error> {
        let (tree, made_on) = (self.tree_of(task, spec, attempt).await?, spec.base_of(attempt));
        if made_on.checkout == spec.base.checkout {
            return Ok(Moved { tree, conflicts: Vec::new() });
        }
        Ok(Box::pin(self.project.repo.move_work(made_on, &tree, &spec.base)).await?)
    }

    /// An attempt's patch, in a file for git to read.
    pub(crate) async fn patch_file(&self, task: &TaskId, attempt: u32) -> Result<NamedTempFile, Error> {
        let state = self.project.create_state()?;
        let patch = NamedTempFile::new_in(&state).map_err(Error::io("write in", &state))?;
        self.read(task, attempt, Artifact::Patch).await?.copy_to(patch.path()).await?;
        Ok(patch)
    }
}

/// The attempt with this number or, without one, the task's result or what the user applied in its place, its last
/// patch, or its last attempt.
pub fn attempt_meant(task: &Task, number: Option<u32>) -> Result<&Attempt, Error> {
    if let Some(number) = number {
        return numbered(task, number);
    }
    let patched = || task.attempts.iter().rfind(|attempt| !attempt.changes.is_empty());
    let attempt = task.chosen_result().or_else(patched).or(task.attempts.last());
    attempt.ok_or_else(|| Error::Refused(Problem::new(format!("task {} has no attempt", task.id))))
}

pub(crate) fn numbered(task: &Task, number: u32) -> Result<&Attempt, Error> {
    Ok(task.attempt(number).ok_or(callboard_store::Error::NoSuchAttempt { task: task.id.clone(), number })?)
}

pub(crate) fn no_result(task: &Task, verb: &str) -> Error {
    let problem = Problem::new(format!("task {} is {}, so it has no result to {verb}", task.id, task.status));
    Error::Refused(problem.hint(format!("`callboard show {}` lists its attempts", task.id)))
}
