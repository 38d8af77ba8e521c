//! Claiming one task by its id, where a worker takes whichever is next.

use std::time::Duration;

use async_trait::async_trait;
use callboard_core::board::{Claim, Offer};
use callboard_core::{Status, Task, TaskId};
use callboard_store::{Change, Which};
use reqwest::Method;

use super::client::{on_task, span, timeout};
use super::session::deadline;
use super::{Client, Filter, Session, wire};
use crate::Error;

#[async_trait]
pub trait Claims {
    /// Claims an open task under the owner's consent, for an offer that need not be on the board. A task that names
    /// an agent needs that agent in the offer. `None`: another was first, or it is not allowed.
    async fn claim(&self, task: &TaskId, offer: &Offer) -> Result<Option<Claim>, Error>;

    /// A task's open subtasks, oldest first, less those in `except`. If there are none it waits up to `wait` for
    /// one to be posted.
    async fn open_subtasks(
        &self,
        task: &TaskId,
        except: &[TaskId],
        wait: Duration,
    ) -> Result<Vec<Task>, Error>;
}

#[async_trait]
impl Claims for Session {
    async fn claim(&self, task: &TaskId, offer: &Offer) -> Result<Option<Claim>, Error> {
        let owner = self.name()?;
        offer.validate()?;
        self.store()
            .claim(owner, offer, Which::Task(task.clone()), self.service.now())
            .await
            .map_err(Error::from)
    }

    async fn open_subtasks(
        &self,
        task: &TaskId,
        except: &[TaskId],
        wait: Duration,
    ) -> Result<Vec<Task>, Error> {
        self.member()?;
        let mut changes = (!wait.is_zero()).then(|| self.store().subscribe());
        let deadline = deadline(wait);
        let filter = Filter { status: Some(Status::Open), parent: Some(task.clone()), ..Filter::default() };
        let matters = |change: &Change| matches!(change, Change::Task(id) if id == task);
        loop {
            let open = self.store().tasks(filter.clone()).await?.into_iter().rev();
            let open: Vec<Task> = open.filter(|subtask| !except.contains(&subtask.id)).collect();
            let Some(changes) = changes.as_mut().filter(|_| open.is_empty()) else { return Ok(open) };
            if !self.service.wait_for(changes, deadline, matters).await {
                return Ok(open);
            }
        }
    }
}

#[async_trait]
impl Claims for Client {
    async fn claim(&self, task: &TaskId, offer: &Offer) -> Result<Option<Claim>, Error> {
        let call = on_task(Method::POST, task.as_str(), "claim")?.json(offer);
        Ok(self.vetted::<wire::Volunteered>(call).await?.claim)
    }

    async fn open_subtasks(
        &self,
        task: &TaskId,
        except: &[TaskId],
        wait: Duration,
    ) -> Result<Vec<Task>, Error> {
        let poll = wire::SubtasksPoll { except: except.to_vec(), wait: span(wait) };
        let call = on_task(Method::POST, task.as_str(), "open-subtasks")?.json(&poll);
        self.vetted(call.timeout(timeout(poll.wait))).await
    }
}
