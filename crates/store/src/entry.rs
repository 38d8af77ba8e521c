//! A task's row. A change locks it, alters it in memory, and saves it with the event that reports the change.

use callboard_core::board::{Holder, Target, Ticket};
use callboard_core::task::{Ending, Kind, Lease};
use callboard_core::{Attempt, Event, Outcome, Status, Task, TaskId};
use jiff::Timestamp;
use serde_json::to_string;

use crate::db::{Row, Tx, args};
use crate::{Change, Error, events, learning, teams};

pub(crate) struct Entry {
    pub task: Task,
    pub seq: i64,
    pub epoch: i64,
    pub expires_at: Option<i64>,
    pub cancel_requested: bool,
    pub lost_leases: u32,
    /// Attempts up to this number belong to earlier claims, so the current holder cannot write to them.
    pub sealed: u32,
    saved_status: Status,
}

pub(crate) fn task(row: &Row) -> Result<Task, Error> {
    let (assignee, ticket) = (row.get("assignee")?, row.json::<Option<Ticket>>("ticket")?);
    let mut task = Task {
        id: row.get("id")?,
        status: row.get("status")?,
        winner: None,
        winning_attempt: row.get("winning_attempt")?,
        branch: row.get("branch")?,
        reason: row.get("reason")?,
        poster: row.get("poster")?,
        ticket: ticket.map(|ticket| Ticket { assignee, ..ticket }),
        holder: row.json("holder")?,
        questions: row.json("questions")?,
        round: row.get("round")?,
        created_at: row.get("created_at")?,
        updated_at: row.get("updated_at")?,
        usage: Default::default(),
        spec: row.json("spec")?,
        attempts: row.json("attempts")?,
    };
    derive(&mut task);
    Ok(task)
}

/// Fills in the fields that follow from the others.
fn derive(task: &mut Task) {
    task.winner = task.result().map(|attempt| attempt.entrant.agent.clone());
    let asking = task.questions.iter().map(|question| question.usage);
    task.usage = task.attempts.iter().map(|attempt| attempt.usage).chain(asking).sum();
}

impl Entry {
    pub fn read(row: &Row) -> Result<Self, Error> {
        Ok(Self {
            task: task(row)?,
            seq: row.get("seq")?,
            epoch: row.get("epoch")?,
            expires_at: row.get("expires_at")?,
            cancel_requested: row.get("cancel_requested")?,
            lost_leases: row.get("lost_leases")?,
            sealed: row.get("sealed")?,
            saved_status: row.get("status")?,
        })
    }

    /// Holds the task's row until the transaction ends.
    pub async fn lock(tx: &Tx, id: &TaskId) -> Result<Self, Error> {
        let row = tx.row("SELECT * FROM tasks WHERE id = $1 {lock}", args![id]).await?;
        Self::read(&row.ok_or_else(|| Error::NoSuchTask(id.to_string()))?)
    }

    /// Like [`Self::lock`], but fails unless `lease` is the task's current one.
    pub async fn fence(tx: &Tx, lease: &Lease) -> Result<Self, Error> {
        let row = tx.row("SELECT * FROM tasks WHERE id = $1 {lock}", args![lease.task]).await?;
        let entry = row.as_ref().map(Self::read).transpose()?;
        let held = entry.filter(|entry| entry.epoch == lease.epoch && entry.expires_at.is_some());
        held.ok_or_else(|| Error::LeaseLost(lease.task.clone()))
    }

    pub fn lease(&self) -> Lease {
        Lease { task: self.task.id.clone(), epoch: self.epoch }
    }

    pub fn holder(&self) -> Result<&Holder, Error> {
        self.task
            .holder
            .as_ref()
            .ok_or_else(|| Error::Damaged(format!("task {} has no holder", self.task.id)))
    }

    pub fn wrong_status(&self, wanted: Status) -> Error {
        Error::WrongStatus { task: self.task.id.clone(), status: self.task.status, wanted }
    }

    pub fn attempt_mut(&mut self, number: u32) -> Result<&mut Attempt, Error> {
        let Task { id, attempts, .. } = &mut self.task;
        let attempt = attempts.iter_mut().find(|attempt| attempt.number == number);
        attempt.ok_or_else(|| Error::NoSuchAttempt { task: id.clone(), number })
    }

    /// Ends the current claim, and with it the attempts that are still going.
    pub fn let_go(&mut self, why: &str, tx: &Tx, now: Timestamp) -> Result<(), Error> {
        for attempt in self.task.attempts.iter_mut().filter(|attempt| attempt.outcome.is_none()) {
            attempt.end(Outcome::LeaseLost, why);
            tx.event(&self.task.id, &Event::AttemptEnded { attempt: attempt.clone().into() }, now)?;
        }
        self.sealed = self.task.attempts.last().map_or(0, |attempt| attempt.number);
        self.expires_at = None;
        Ok(())
    }

    /// Frees an `any` task to be routed again, and says whether it had been routed.
    pub fn unroute(&mut self) -> bool {
        let routed = self.task.ticket.as_mut().filter(|ticket| ticket.to == Target::Any);
        routed.is_some_and(|ticket| ticket.assignee.take().is_some())
    }

    /// Wakes the processes that might claim or route the task.
    pub fn advertise(&self, tx: &Tx) {
        tx.announce(Change::Work(self.task.ticket.as_ref().and_then(|ticket| ticket.assignee.clone())));
    }

    /// Ends the round, and learns from it.
    pub async fn end(&mut self, ending: Ending, tx: &Tx, now: Timestamp) -> Result<(), Error> {
        self.let_go("the task ended first", tx, now)?;
        let ending = self.result_that_stands(&ending, tx).await?.unwrap_or(ending);
        let task = &mut self.task;
        task.status = ending.status();
        task.winning_attempt = ending.result().map(|(attempt, _)| attempt);
        task.branch = ending.result().and_then(|(_, branch)| branch.cloned());
        task.reason = ending.reason().cloned();
        self.save(&Event::Ended { ending }, tx, now)?;
        teams::dismiss(tx, self, now).await?;
        learning::settle(tx, &self.task, now).await
    }

    /// The ending of the round before, if this round was to verify its result again and has stopped with no verdict.
    async fn result_that_stands(&self, ending: &Ending, tx: &Tx) -> Result<Option<Ending>, Error> {
        let task = &self.task;
        let mut of_round = task.attempts.iter().filter(|attempt| attempt.round == task.round);
        let has_no_verdict = ending.result().is_none() && of_round.all(Attempt::was_cut_short);
        if task.round == 1 || task.kind() != Kind::Run || !has_no_verdict {
            return Ok(None);
        }
        // Every other way to a new round starts from a task with no result, or rejects the result first.
        Ok(events::last_ending(tx, &task.id).await?.filter(|earlier| earlier.result().is_some()))
    }

    /// Saves the row and stores `event`. The spec and the ticket seldom change and may be large, so they are left to
    /// [`Self::save_spec`].
    pub fn save(&mut self, event: &Event, tx: &Tx, now: Timestamp) -> Result<(), Error> {
        self.task.updated_at = now;
        derive(&mut self.task);
        let task = &self.task;
        tx.run(
            "UPDATE tasks SET status = $2, assignee = $3, round = $4, epoch = $5, expires_at = $6,
                              cancel_requested = $7, lost_leases = $8, sealed = $9, winning_attempt = $10,
                              branch = $11, reason = $12, updated_at = $13, holder = $14, attempts = $15,
                              questions = $16, undecided = $17
             WHERE seq = $1",
            args![
                self.seq,
                task.status,
                task.ticket.as_ref().and_then(|ticket| ticket.assignee.as_ref()),
                task.round,
                self.epoch,
                self.expires_at,
                self.cancel_requested,
                self.lost_leases,
                self.sealed,
                task.winning_attempt,
                task.branch,
                task.reason,
                now,
                task.holder.as_ref().map(to_string).transpose()?,
                to_string(&task.attempts)?,
                to_string(&task.questions)?,
                task.is_undecided(),
            ],
        );
        if task.status != self.saved_status {
            tally(tx, self.saved_status, -1);
            tally(tx, task.status, 1);
            self.saved_status = task.status;
        }
        tx.event(&task.id, event, now)
    }

    pub fn save_spec(&self, tx: &Tx) -> Result<(), Error> {
        let ticket = self.task.ticket.as_ref().map(to_string).transpose()?;
        let args = args![self.seq, to_string(&self.task.spec)?, ticket];
        tx.run("UPDATE tasks SET spec = $2, ticket = $3 WHERE seq = $1", args);
        Ok(())
    }

    pub fn save_labels(&self, tx: &Tx) {
        for label in &self.task.spec.labels {
            let insert = "INSERT INTO labels (label, task_seq) VALUES ($1, $2) ON CONFLICT DO NOTHING";
            tx.run(insert, args![label, self.seq]);
        }
    }
}

/// Keeps the count of tasks with a finished status. Unfinished tasks are few, and are counted when someone asks.
fn tally(tx: &Tx, status: Status, change: i64) {
    if status.is_finished() {
        tx.run(
            "INSERT INTO tallies (status, shard, tasks) VALUES ($1, {shard}, $2)
             ON CONFLICT (status, shard) DO UPDATE SET tasks = tallies.tasks + excluded.tasks",
            args![status, change],
        );
    }
}
