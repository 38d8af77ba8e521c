//! Ending tasks whose worker died, or was asked to stop, without losing their work.

use std::fs;
use std::time::{Duration, Instant};

use callboard_core::task::Ending;
use callboard_core::{Attempt, Event, Outcome, Task, TaskId};
use callboard_runners::process::{self, Cell};

use crate::job::Desk;
use crate::tenure::{self, Tenure};
use crate::{Engine, Error, Watch};

const CANCEL_PAUSE: Duration = Duration::from_millis(25);

impl Engine {
    /// Ends every task of this project whose process has died, and gives those tasks as they now are.
    pub async fn recover(&self) -> Result<Vec<Task>, Error> {
        let mut recovered = Vec::new();
        for tenure in Tenure::abandoned(&self.project) {
            recovered.extend(self.take_over(&tenure.task, tenure.folder.clone()).await?);
            tenure.release().await?;
        }
        Ok(recovered)
    }

    /// Stops a running task. It returns only once every process of the task is gone.
    pub async fn cancel(&self, id: &TaskId) -> Result<Task, Error> {
        let store = self.store().await?;
        store.request_cancel(id, self.now()).await?;
        let asked = Instant::now();
        loop {
            self.recover().await?;
            let task = store.task(id).await?;
            let overdue = asked.elapsed() > self.project.config.board.lease.duration();
            if task.status.is_finished() && (overdue || !Tenure::exists(&self.project, id)) {
                return Ok(task);
            }
            if overdue {
                // Its worker is alive and does not answer, as after Ctrl-Z. The new epoch fences it out.
                self.take_over(id, tenure::folder_of(&self.project, id)).await?;
            }
            tokio::time::sleep(CANCEL_PAUSE).await;
        }
    }

    async fn take_over(&self, id: &TaskId, folder: std::path::PathBuf) -> Result<Option<Task>, Error> {
        let store = self.store().await?;
        let lease = store.take_over(id, &self.claimant(), self.now()).await;
        process::sweep(id);
        match lease {
            Ok(lease) => {
                let desk = Desk { engine: self, store, lease, folder, watch: &Watch::default() };
                desk.salvage("Callboard stopped before the task ended").await.map(Some)
            }
            // It died before storing the task, or after ending it.
            Err(callboard_store::Error::NoSuchTask(_) | callboard_store::Error::WrongStatus { .. }) => {
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }
}

impl Desk<'_> {
    /// Saves the work of unfinished attempts and ends the task. A pass that was recorded is still delivered.
    pub(crate) async fn salvage(&self, reason: &str) -> Result<Task, Error> {
        let task = self.task().await?;
        fs::create_dir_all(&self.folder).map_err(Error::io("create", &self.folder))?;
        let cancelled = self.store.cancel_requested(&self.lease).await?;
        for mut attempt in task.attempts.iter().filter(|attempt| attempt.outcome.is_none()).cloned() {
            let detail = match self.rescue(&task, &mut attempt).await? {
                Some(remark) => format!("{reason}; {remark}"),
                None => reason.to_owned(),
            };
            attempt.end(if cancelled { Outcome::Cancelled } else { Outcome::LeaseLost }, detail);
            self.record(Event::AttemptEnded { attempt: attempt.into() }).await?;
        }
        let reason = reason.to_owned();
        self.conclude(if cancelled { Ending::Cancelled { reason } } else { Ending::Failed { reason } }).await
    }

    /// Stores what is still only in the attempt's workspace. If git cannot read that, keeps the files and says where.
    async fn rescue(&self, task: &Task, attempt: &mut Attempt) -> Result<Option<String>, Error> {
        let files = self.files(attempt.number);
        let Ok(can_edit) = fs::read_to_string(files.unsaved()) else { return Ok(None) };
        let project = &self.engine.project;
        let cell = Cell::create(task.id.clone(), files.cell(), "")?;
        match project.repo.capture(&cell, &task.spec.base).await {
            Ok(all) => {
                let protection = self.protection(&task.spec)?.for_agent(can_edit == "true");
                self.save(attempt, &task.spec, &all, &protection).await.map(|_| None)
            }
            Err(error) => {
                let kept = self.folder.with_file_name(format!("{}-{}-unsaved", task.id, attempt.number));
                fs::rename(cell.checkout(), &kept).map_err(Error::io("move", &cell.checkout()))?;
                Ok(Some(format!(
                    "its work could not be saved as a patch ({error}) and is kept in {}",
                    kept.display()
                )))
            }
        }
    }
}
