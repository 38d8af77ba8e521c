//! Ending tasks whose worker died, or was asked to stop, without losing their work.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use callboard_core::task::{Ending, Lease};
use callboard_core::{Attempt, Event, Outcome, Problem, Task, TaskId};
use callboard_runners::process::{self, Cell};

use crate::job::{Desk, remove_sockets};
use crate::tenure::{Tenure, Whereabouts};
use crate::{Engine, Error, Watch};

const CANCEL_PAUSE: Duration = Duration::from_millis(50);

impl Engine {
    /// Saves the work of every process of this project that has died, and gives their tasks as they now are.
    ///
    /// One that cannot be saved yet is left for the next call, and does not hold up the others.
    pub async fn recover(&self) -> Result<Vec<Task>, Error> {
        let mut results = Vec::from_iter(self.resume_apply().err().map(Err));
        for tenure in Tenure::abandoned(self).await {
            results.push(self.recover_one(tenure).await);
        }
        results.into_iter().filter_map(Result::transpose).collect()
    }

    async fn recover_one(&self, tenure: Tenure) -> Result<Option<Task>, Error> {
        // A live worker may be about to lock that file. If not, its lease runs out with nothing done.
        // A copy of a project has a copy of its own board to put right, but a server's is the original's.
        if (tenure.process == 0 && tenure.epoch.is_some()) || (tenure.is_copied && self.is_shared()) {
            return tenure.release().await.map(|()| None);
        }
        if tenure.process != std::process::id() {
            self.project.repo.clear_after(tenure.process).await?;
        }
        process::free_temporary_folders(&tenure.folder)?;
        let place = Whereabouts { folder: tenure.folder.clone(), process: tenure.process, lock: None };
        let task = self.take_over(&tenure.task, tenure.epoch, place).await?;
        tenure.release().await.map(|()| task)
    }

    /// Stops a task and its subtasks. It returns only once every process of the task is gone.
    pub async fn cancel(&self, id: &TaskId) -> Result<Task, Error> {
        let (stopped, task) = (self.stop(id).await, self.task(id.as_str()).await?);
        if !task.spec.is_plan || !task.status.is_finished() {
            return stopped;
        }
        // A plan whose process died leaves its posted steps on the board, for its next round.
        let mut strays = self.tasks_of(&task).await?;
        strays.retain(|step| !step.status.is_finished());
        for step in &strays {
            self.stop(&step.id).await?;
        }
        if strays.is_empty() { stopped } else { Ok(task) }
    }

    pub(crate) async fn stop(&self, id: &TaskId) -> Result<Task, Error> {
        let (board, lease) = (self.board().await?, self.runs().lease.duration());
        board.cancel(id).await?;
        let asked = Instant::now();
        loop {
            self.recover().await?;
            let (task, here, overdue) =
                (board.task(id.as_str()).await?, Tenure::find(self, id), asked.elapsed() > lease);
            match here {
                _ if task.status.is_finished() && (overdue || here.is_none()) => return Ok(task),
                // Its process is alive and does not answer, as after Ctrl-Z. The new epoch fences it out.
                Some(place) if overdue && task.ticket.is_none() => {
                    drop(self.take_over(id, None, place).await?)
                }
                _ if asked.elapsed() > 2 * lease + Duration::from_secs(5) => {
                    let problem = Problem::new(format!("the worker that holds task {id} has not answered"));
                    return Err(Error::Refused(
                        problem.hint("the task is cancelled as soon as it does, or its lease runs out"),
                    ));
                }
                // Asking again has the board look at the lease. The task may have just ended.
                _ if overdue => drop(board.cancel(id).await),
                _ => {}
            }
            tokio::time::sleep(CANCEL_PAUSE).await;
        }
    }

    /// A posted task is picked up under the dead worker's own lease, as it may be another's by now.
    async fn take_over(
        &self,
        id: &TaskId,
        epoch: Option<i64>,
        place: Whereabouts,
    ) -> Result<Option<Task>, Error> {
        let board = self.board().await?;
        let lease = match epoch {
            Some(epoch) => {
                let lease = Lease { task: id.clone(), epoch };
                board.renew(&lease, self.runs().lease).await.map(|()| lease)
            }
            None => board.take_over(id, &self.runs()).await,
        };
        // A worker that recovers its own claim has stopped that one's programs, and may hold the task anew.
        if place.process != std::process::id() {
            process::sweep(id, place.process);
            remove_sockets(id, place.process);
        }
        let salvaged = async {
            let desk =
                Desk { engine: self, board, lease: lease?, folder: place.folder, watch: &Watch::default() };
            let task = desk.salvage("Callboard stopped before the task ended", None).await?;
            if task.ticket.is_none() && !task.status.has_result() {
                // As when a run fails. It is refused if no subtask is left.
                drop(board.cancel(id).await);
            }
            Ok(task)
        };
        match salvaged.await {
            // It died before storing the task or after ending it, or the task has moved on.
            Err(Error::NotFound(_) | Error::Refused(_) | Error::LeaseLost(_)) => Ok(None),
            other => other.map(Some),
        }
    }
}

impl Desk<'_> {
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
        if task.ticket.is_some() {
            return self.hand_back(reason, gave_up).await;
        }
        let reason = reason.to_owned();
        self.conclude(if cancelled { Ending::Cancelled { reason } } else { Ending::Failed { reason } }).await
    }

    /// Stores what is still only in the attempt's workspace. If git cannot read that, keeps the files and says where.
    async fn rescue(&self, task: &Task, attempt: &mut Attempt) -> Result<Option<String>, Error> {
        let files = self.files(attempt.number);
        let Ok(can_edit) = fs::read_to_string(files.unsaved()) else { return Ok(None) };
        // An earlier recovery got this far.
        if self.unsaved_work(attempt.number).exists() {
            return Ok(Some(self.where_work_is_kept(attempt.number)));
        }
        let cell = Cell::create(task.id.clone(), files.cell(), "")?;
        match Box::pin(self.engine.project.repo.capture(&cell, &task.spec.base)).await {
            Ok(all) => {
                let protection = self.protection(&task.spec)?.for_agent(can_edit == "true");
                self.save(attempt, &task.spec, &all, &protection).await.map(|_| None)
            }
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
