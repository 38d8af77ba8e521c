//! The changes that a task goes through. Those made under a lease are fenced by its epoch.

use callboard_core::attempt::Verdict;
use callboard_core::task::{Ending, Lease};
use callboard_core::{Event, Span, Status, Task, TaskId, TaskSpec};
use jiff::Timestamp;
use sqlx::{Row, query};

use crate::db::Tx;
use crate::{Error, Store, learning, rows};

/// Who takes a task, and for how long at a time.
#[derive(Clone, Debug)]
pub struct Claimant {
    pub worker: String,
    pub lease: Span,
}

impl Claimant {
    fn until(&self, now: Timestamp) -> i64 {
        now.as_microsecond().saturating_add(self.lease.duration().as_micros() as i64)
    }
}

impl Store {
    /// Posts a task and claims it in one step, so that no crash can leave it waiting for nobody.
    pub async fn start(
        &self,
        id: &TaskId,
        spec: &TaskSpec,
        claimant: &Claimant,
        now: Timestamp,
    ) -> Result<Lease, Error> {
        let mut tx = self.db.write().await?;
        query(
            "INSERT INTO tasks (id, status, spec, round, epoch, created_at, updated_at)
             VALUES ($1, 'open', $2, 1, 0, $3, $3)",
        )
        .bind(id.as_str())
        .bind(serde_json::to_string(spec)?)
        .bind(now.as_microsecond())
        .execute(&mut *tx)
        .await?;
        rows::put_event(&mut tx, id, &Event::Posted, now).await?;
        let lease = claim(&mut tx, id, Status::Open, claimant, now).await?;
        tx.commit().await?;
        Ok(lease)
    }

    /// Starts the next round of a finished task, under `spec`, and claims it.
    pub async fn restart(
        &self,
        id: &TaskId,
        spec: &TaskSpec,
        claimant: &Claimant,
        now: Timestamp,
    ) -> Result<Lease, Error> {
        let mut tx = self.db.write().await?;
        let task = rows::task_by_id(&mut tx, id).await?;
        if !task.status.is_finished() {
            return Err(Error::WrongStatus { task: task.id, status: task.status, wanted: Status::Open });
        }
        query(
            "UPDATE tasks SET status = 'open', spec = $2, round = round + 1, cancel_requested = 0,
                              winning_attempt = NULL, branch = NULL, reason = NULL
             WHERE id = $1",
        )
        .bind(id.as_str())
        .bind(serde_json::to_string(spec)?)
        .execute(&mut *tx)
        .await?;
        rows::put_event(&mut tx, id, &Event::Reopened { round: task.round + 1 }, now).await?;
        let lease = claim(&mut tx, id, Status::Open, claimant, now).await?;
        tx.commit().await?;
        Ok(lease)
    }

    /// Takes a running task from a worker that is known to be dead.
    pub async fn take_over(&self, id: &TaskId, claimant: &Claimant, now: Timestamp) -> Result<Lease, Error> {
        let mut tx = self.db.write().await?;
        let lease = claim(&mut tx, id, Status::Running, claimant, now).await?;
        tx.commit().await?;
        Ok(lease)
    }

    pub async fn renew(&self, lease: &Lease, claimant: &Claimant, now: Timestamp) -> Result<(), Error> {
        let renewed =
            query("UPDATE tasks SET lease_until = $3 WHERE id = $1 AND epoch = $2 AND status = 'running'")
                .bind(lease.task.as_str())
                .bind(lease.epoch)
                .bind(claimant.until(now))
                .execute(&self.db.pool)
                .await?;
        if renewed.rows_affected() == 1 { Ok(()) } else { Err(Error::LeaseLost(lease.task.clone())) }
    }

    pub async fn cancel_requested(&self, lease: &Lease) -> Result<bool, Error> {
        let row =
            query("SELECT cancel_requested FROM tasks WHERE id = $1 AND epoch = $2 AND status = 'running'")
                .bind(lease.task.as_str())
                .bind(lease.epoch)
                .fetch_optional(&self.db.pool)
                .await?;
        Ok(row.ok_or_else(|| Error::LeaseLost(lease.task.clone()))?.try_get::<i64, _>(0)? != 0)
    }

    /// Stores an event of the lease's holder, and makes the change that it reports.
    pub async fn record(&self, lease: &Lease, event: &Event, now: Timestamp) -> Result<(), Error> {
        let mut tx = self.db.write().await?;
        fence(&mut tx, lease).await?;
        let id = &lease.task;
        match event {
            Event::AttemptStarted { attempt }
            | Event::WorkSaved { attempt }
            | Event::AttemptEnded { attempt } => rows::put_attempt(&mut tx, id, attempt).await?,
            Event::Progress { attempt, seconds, usage, .. } => {
                let mut attempt = rows::attempt(&mut tx, id, *attempt).await?;
                (attempt.seconds, attempt.usage) = (*seconds, *usage);
                rows::put_attempt(&mut tx, id, &attempt).await?;
            }
            Event::Ended { ending } => end(&mut tx, id, ending, now).await?,
            _ => {}
        }
        rows::put_event(&mut tx, id, event, now).await?;
        Ok(tx.commit().await?)
    }

    /// Asks a running task's worker to stop. Only the worker can say that the task is cancelled.
    pub async fn request_cancel(&self, id: &TaskId, now: Timestamp) -> Result<(), Error> {
        let mut tx = self.db.write().await?;
        allowed(&rows::task_by_id(&mut tx, id).await?, Status::Cancelled)?;
        query("UPDATE tasks SET cancel_requested = 1 WHERE id = $1")
            .bind(id.as_str())
            .execute(&mut *tx)
            .await?;
        rows::put_event(&mut tx, id, &Event::CancelRequested, now).await?;
        Ok(tx.commit().await?)
    }

    /// Records what the user made of an attempt. Rejecting the task's result leaves the task without one.
    pub async fn judge(
        &self,
        id: &TaskId,
        number: u32,
        verdict: Verdict,
        now: Timestamp,
    ) -> Result<Task, Error> {
        let mut tx = self.db.write().await?;
        if matches!(verdict, Verdict::Rejected { .. }) {
            allowed(&rows::task_by_id(&mut tx, id).await?, Status::Rejected)?;
            query("UPDATE tasks SET status = 'rejected', winning_attempt = NULL, branch = NULL, updated_at = $2 WHERE id = $1")
                .bind(id.as_str())
                .bind(now.as_microsecond())
                .execute(&mut *tx)
                .await?;
        }
        let mut attempt = rows::attempt(&mut tx, id, number).await?;
        attempt.verdict = Some(verdict.clone());
        rows::put_attempt(&mut tx, id, &attempt).await?;
        learning::settle(&mut tx, id, now).await?;
        rows::put_event(&mut tx, id, &Event::Judged { attempt: number, verdict }, now).await?;
        let task = rows::task_by_id(&mut tx, id).await?;
        tx.commit().await?;
        Ok(task)
    }
}

fn allowed(task: &Task, wanted: Status) -> Result<(), Error> {
    if task.status.can_become(wanted) {
        return Ok(());
    }
    Err(Error::WrongStatus { task: task.id.clone(), status: task.status, wanted })
}

/// One conditional write: of several claimers, exactly one finds the task in the status `from`.
async fn claim(
    tx: &mut Tx,
    id: &TaskId,
    from: Status,
    claimant: &Claimant,
    now: Timestamp,
) -> Result<Lease, Error> {
    let claimed = query(
        "UPDATE tasks SET status = 'running', epoch = epoch + 1, worker = $3, lease_until = $4, updated_at = $5
         WHERE id = $1 AND status = $2 RETURNING epoch",
    )
    .bind(id.as_str())
    .bind(from.as_str())
    .bind(claimant.worker.as_str())
    .bind(claimant.until(now))
    .bind(now.as_microsecond())
    .fetch_optional(&mut **tx)
    .await?;
    let Some(row) = claimed else {
        let status = rows::task_by_id(tx, id).await?.status;
        return Err(Error::WrongStatus { task: id.clone(), status, wanted: Status::Running });
    };
    rows::put_event(tx, id, &Event::Claimed { worker: claimant.worker.clone() }, now).await?;
    Ok(Lease { task: id.clone(), epoch: row.try_get("epoch")? })
}

/// Fails unless `lease` is the task's current one, and holds the task's row until the transaction ends.
pub(crate) async fn fence(tx: &mut Tx, lease: &Lease) -> Result<(), Error> {
    let held = query("UPDATE tasks SET epoch = epoch WHERE id = $1 AND epoch = $2 AND status = 'running'")
        .bind(lease.task.as_str())
        .bind(lease.epoch)
        .execute(&mut **tx)
        .await?;
    if held.rows_affected() == 1 { Ok(()) } else { Err(Error::LeaseLost(lease.task.clone())) }
}

async fn end(tx: &mut Tx, id: &TaskId, ending: &Ending, now: Timestamp) -> Result<(), Error> {
    let (attempt, branch, reason) = match ending {
        Ending::Done { attempt, branch } | Ending::Unverified { attempt, branch } => {
            (Some(i64::from(*attempt)), branch.as_deref(), None)
        }
        Ending::Failed { reason } | Ending::Cancelled { reason } => {
            (None, None, Some(reason.replace('\0', "")))
        }
    };
    query(
        "UPDATE tasks SET status = $2, winning_attempt = $3, branch = $4, reason = $5, lease_until = NULL, updated_at = $6
         WHERE id = $1",
    )
    .bind(id.as_str())
    .bind(ending.status().as_str())
    .bind(attempt)
    .bind(branch)
    .bind(reason)
    .bind(now.as_microsecond())
    .execute(&mut **tx)
    .await?;
    learning::settle(tx, id, now).await
}
