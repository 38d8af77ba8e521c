//! Saving the work of a round that an error or a crash has cut short.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use callboard_core::task::Ending;
use callboard_core::{Attempt, Error, Event, Outcome, Task};
use callboard_runners::process::{self, Cell};

use super::writer::TaskWriter;

impl TaskWriter<'_> {
    /// Saves the work of unfinished attempts, and ends the task or hands it back. A recorded pass is still delivered.
    pub(crate) async fn salvage(&self, reason: &str, gave_up: Option<&str>) -> Result<Task, Error> {
        // What fills the disk may be in there, and everything below needs room.
        process::free_temporary_folders(&self.folder)?;
        let cancelled = self.board.cancel_requested(&self.lease, Duration::ZERO).await?;
        let task = self.task().await?;
        fs::create_dir_all(&self.folder).map_err(Error::io("create", &self.folder))?;
        for mut attempt in task.attempts.iter().filter(|attempt| attempt.outcome.is_none()).cloned() {
            let detail = match self.rescue(&task, &mut attempt).await? {
                Some(remark) => format!("{reason}; {remark}"),
                None => reason.to_owned(),
            };
            attempt.end(if cancelled { Outcome::Cancelled } else { Outcome::LeaseLost }, detail);
            self.record(Event::AttemptEnded { attempt: attempt.into() }).await?;
        }
        if task.is_posted() {
            return self.hand_back(reason, gave_up).await;
        }
        let reason = reason.to_owned();
        self.deliver_best_or(if cancelled { Ending::Cancelled { reason } } else { Ending::Failed { reason } })
            .await
    }

    /// Stores what is still only in the attempt's workspace. If git cannot read that, keeps the files and says where.
    async fn rescue(&self, task: &Task, attempt: &mut Attempt) -> Result<Option<String>, Error> {
        let files = self.files(task, attempt.number, attempt.continues);
        let Ok(can_edit) = fs::read_to_string(files.unsaved()) else { return Ok(None) };
        // An earlier recovery got this far.
        if self.unsaved_work(attempt.number).exists() {
            return Ok(Some(self.where_work_is_kept(attempt.number)));
        }
        let cell = Cell::create(task.id.clone(), files.workspace(), "")?;
        match Box::pin(self.connection.project.repo.capture(&cell, &task.spec.base)).await {
            Ok(all) => self.save(attempt, &task.spec, &all, can_edit == "true").await.map(|_| None),
            Err(error) if error.is_disk_full() => Err(error.into()),
            Err(error) => self.keep_unreadable(attempt.number, &cell, &error).map(Some),
        }
    }

    /// Moves a workspace that gave no patch to where it will not be removed, and says what happened.
    pub(crate) fn keep_unreadable(
        &self,
        attempt: u32,
        cell: &Cell,
        error: &callboard_runners::Error,
    ) -> Result<String, Error> {
        if let callboard_runners::Error::Vanished(_) = error {
            return Ok("its workspace has vanished, so there is no patch".into());
        }
        fs::rename(cell.checkout(), self.unsaved_work(attempt))
            .map_err(Error::io("move", &cell.checkout()))?;
        Ok(format!("{} ({error})", self.where_work_is_kept(attempt)))
    }

    fn unsaved_work(&self, attempt: u32) -> PathBuf {
        self.folder.with_file_name(format!("{}-{attempt}-unsaved", self.lease.task))
    }

    fn where_work_is_kept(&self, attempt: u32) -> String {
        format!(
            "its work could not be saved as a patch, and is kept in {}",
            self.unsaved_work(attempt).display()
        )
    }
}
