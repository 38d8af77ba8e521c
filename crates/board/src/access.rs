//! Who may do what on a board.
//!
//! Members read everything. Only a task's poster can accept or reject its work, and the poster or an admin can cancel
//! it. Only its holder can use a lease. An owner's terms, settings, offers and inbox are theirs alone. An attempt's
//! token reaches only its own task and that task's subtasks.

use callboard_core::board::{Caller, Member, Role};
use callboard_core::task::{Kind, Lease};
use callboard_core::{Error, MemberId, Problem, Task, TaskId};
use callboard_store::{Claimant, Store};

use super::{Runs, Session};

pub(super) fn forbidden(message: impl Into<String>) -> Error {
    Error::Forbidden(Problem::new(message))
}

impl Session {
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    pub(super) fn store(&self) -> &Store {
        &self.service.store
    }

    pub(super) fn member(&self) -> Result<&Member, Error> {
        match &self.caller {
            Caller::Member(member) => Ok(member),
            Caller::Attempt(_) => Err(forbidden("an attempt's token can only post subtasks and follow them")),
        }
    }

    pub(super) fn name(&self) -> Result<&MemberId, Error> {
        Ok(&self.member()?.name)
    }

    pub(super) fn admin(&self, action: &str) -> Result<(), Error> {
        if self.member()?.role == Role::Admin {
            Ok(())
        } else {
            Err(forbidden(format!("only an admin can {action}")))
        }
    }

    pub(super) async fn visible(&self, id: &TaskId) -> Result<Task, Error> {
        let task = self.store().task(id).await?;
        match &self.caller {
            Caller::Attempt(lease) if task.id != lease.task && task.parent() != Some(&lease.task) => {
                Err(forbidden("an attempt's token reaches only its own task and subtasks"))
            }
            _ => Ok(task),
        }
    }

    /// Like [`Self::visible`], but does not read the task for a member, since members see every task.
    pub(super) async fn may_see(&self, id: &TaskId) -> Result<(), Error> {
        if self.member().is_ok() { Ok(()) } else { self.visible(id).await.map(drop) }
    }

    /// The entrants of a race share its lease, and must not copy from each other.
    pub(super) async fn may_read_work(&self, id: &TaskId) -> Result<(), Error> {
        if self.member().is_err() && self.visible(id).await?.spec.race.is_some() {
            return Err(forbidden("an attempt's token cannot read the work of a race"));
        }
        Ok(())
    }

    pub(super) async fn own_task(&self, id: &TaskId, action: &str) -> Result<Task, Error> {
        let (name, task) = (self.name()?, self.store().task(id).await?);
        if task.poster == *name || self.owns_all {
            Ok(task)
        } else {
            Err(forbidden(format!("only {}, who posted task {id}, can {action}", task.poster)))
        }
    }

    /// The claimant for a task that the caller runs itself. A posted task is refused, since a worker has to claim it.
    pub(super) async fn runs_own(&self, id: &TaskId, runs: &Runs) -> Result<Claimant, Error> {
        match self.own_task(id, "run it").await?.kind() {
            Kind::Posted(_) => Err(Error::Refused(Problem::new(format!(
                "task {id} was posted for workers, so only a worker can run it"
            )))),
            Kind::Run | Kind::Plan => self.claimant(runs),
        }
    }

    pub(super) fn claimant(&self, runs: &Runs) -> Result<Claimant, Error> {
        Ok(Claimant { owner: self.name()?.clone(), worker: runs.worker.clone(), lease: runs.lease })
    }

    /// An epoch is no secret, so a lease is honoured only from the member who holds it.
    pub(super) async fn holds(&self, lease: &Lease) -> Result<(), Error> {
        let name = self.name()?;
        if self.store().holder(lease).await? == *name {
            Ok(())
        } else {
            Err(forbidden("that lease is another member's"))
        }
    }

    pub(super) async fn known_member(&self, name: &str) -> Result<MemberId, Error> {
        let (name, members) = (MemberId::parse(name)?, self.store().members().await?);
        if members.iter().any(|member| member.name == name) || self.name().is_ok_and(|own| *own == name) {
            return Ok(name);
        }
        let problem = Problem::new(format!("there is no member `{name}`"));
        Err(Error::NotFound(
            problem.suggest(name.as_str(), members.iter().map(|member| member.name.as_str())),
        ))
    }
}
