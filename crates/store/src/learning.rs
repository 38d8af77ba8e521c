//! Keeps the track records, the credits, the examples and the ledger in step with a task.

use std::collections::{BTreeMap, HashMap};

use callboard_core::learning::{Credit, TrackRecord, Trial};
use callboard_core::task::Kind;
use callboard_core::{MemberId, Task, TaskId};
use jiff::Timestamp;

use crate::db::{Row, Tx, args};
use crate::{Error, Store, examples, ledger, plans};

impl Store {
    /// What is known of one owner's agents and runners, whose names mean nothing to another owner.
    pub async fn track_record(&self, owner: &MemberId) -> Result<TrackRecord, Error> {
        read(self.db.row("SELECT body FROM track_records WHERE owner = $1", args![owner]).await?)
    }
}

fn read(row: Option<Row>) -> Result<TrackRecord, Error> {
    Ok(row.map_or(Ok(None), |row| row.json("body"))?.unwrap_or_default())
}

#[derive(Default)]
struct OwnersTrials {
    new: Vec<Trial>,
    revised: Vec<Trial>,
}

/// Learns what has changed since the task was last settled, so nothing is ever counted twice.
pub(crate) async fn settle(tx: &Tx, task: &Task, now: Timestamp) -> Result<(), Error> {
    if task.kind() == Kind::Plan {
        return plans::pay(tx, task, now).await;
    }
    let credits = Credit::all(task);
    if credits.is_empty() {
        return Ok(());
    }
    let known = known_results(tx, &task.id).await?;
    let mut by_owner = BTreeMap::<_, OwnersTrials>::new();
    for credit in credits {
        put_credit(tx, &task.id, &credit);
        // A team is paid in parts, once its owner has accepted it.
        if let Some(bounty) =
            task.spec.bounty.filter(|_| credit.earns_bounty() && credit.attempt.team.is_none())
        {
            ledger::pay(tx, &task.id, credit.attempt, bounty, now);
        }
        let before = known.get(&credit.attempt.number).copied();
        let Some(trial) = credit.trial().filter(|trial| Some(trial.passed) != before) else { continue };
        let trials = by_owner.entry(credit.attempt.owner.clone().unwrap_or_default()).or_default();
        if before.is_some() { trials.revised.push(trial) } else { trials.new.push(trial) }
    }
    for (owner, OwnersTrials { new, revised }) in by_owner {
        // The record is read with an upsert, which locks its row even if it has to make the row first.
        let upsert = "INSERT INTO track_records (owner) VALUES ($1)
                      ON CONFLICT (owner) DO UPDATE SET owner = excluded.owner RETURNING body";
        let mut record = read(tx.row(upsert, args![owner]).await?)?;
        record.observe(&new);
        for trial in &revised {
            record.revise(trial);
            examples::withdraw(tx, &owner, &trial.entrant.agent, &task.id);
        }
        tx.run(
            "UPDATE track_records SET body = $2 WHERE owner = $1",
            args![owner, serde_json::to_string(&record)?],
        );
        for trial in new.iter().chain(&revised).filter(|trial| trial.passed) {
            examples::add(tx, &owner, &trial.entrant.agent, Some(&task.id), &task.spec.text);
        }
    }
    Ok(())
}

/// Whether each attempt that a track record has seen was taken as a pass.
async fn known_results(tx: &Tx, task: &TaskId) -> Result<HashMap<u32, bool>, Error> {
    let select = "SELECT attempt, passed FROM credits WHERE task_id = $1 AND passed IS NOT NULL";
    let rows = tx.rows(select, args![task]).await?;
    rows.iter().map(|row| Ok((row.get("attempt")?, row.get("passed")?))).collect()
}

fn put_credit(tx: &Tx, task: &TaskId, credit: &Credit<'_>) {
    let attempt = credit.attempt;
    tx.run(
        "INSERT INTO credits
             (task_id, attempt, agent, runner, owner, position, started_at, tokens, cost_micros, score, passed, won)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
         ON CONFLICT (task_id, attempt)
         DO UPDATE SET score = excluded.score, passed = excluded.passed, won = excluded.won",
        args![
            task,
            attempt.number,
            attempt.entrant.agent,
            attempt.entrant.runner,
            attempt.owner,
            attempt.position,
            attempt.started_at,
            attempt.usage.tokens,
            attempt.usage.cost_usd.map(|cost| cost.micros()),
            credit.score,
            credit.passed,
            credit.won,
        ],
    );
}
