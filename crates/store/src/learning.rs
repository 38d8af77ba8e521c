//! Keeps the track record, the credits, the examples and the ledger in step with a task.

use std::collections::HashMap;

use callboard_core::TaskId;
use callboard_core::learning::{Credit, TrackRecord};
use jiff::Timestamp;
use sqlx::any::AnyRow;
use sqlx::{Row, query};

use crate::db::Tx;
use crate::{Error, Store, examples, ledger, rows};

impl Store {
    pub async fn track_record(&self) -> Result<TrackRecord, Error> {
        read(&query("SELECT body FROM track_record").fetch_one(&self.db.pool).await?)
    }
}

fn read(row: &AnyRow) -> Result<TrackRecord, Error> {
    let body: Option<String> = row.try_get("body")?;
    Ok(body.map(|body| serde_json::from_str(&body)).transpose()?.unwrap_or_default())
}

/// Learns what has changed since the task was last settled, so nothing is ever counted twice.
pub(crate) async fn settle(tx: &mut Tx, id: &TaskId, now: Timestamp) -> Result<(), Error> {
    let task = rows::task_by_id(tx, id).await?;
    let known = evidence(tx, id).await?;
    let (mut new, mut revised) = (Vec::new(), Vec::new());
    for credit in Credit::all(&task) {
        put_credit(tx, id, &credit).await?;
        if let Some(bounty) = task.spec.bounty.filter(|_| credit.earns_bounty()) {
            ledger::pay(tx, id, credit.attempt, bounty, now).await?;
        }
        let before = known.get(&i64::from(credit.attempt.number)).copied();
        let Some(trial) = credit.trial().filter(|trial| Some(trial.passed) != before) else { continue };
        if trial.passed {
            examples::add(tx, &trial.entrant.agent, Some(id), &task.spec.text).await?;
        } else if before.is_some() {
            examples::withdraw(tx, &trial.entrant.agent, id).await?;
        }
        if before.is_some() { revised.push(trial) } else { new.push(trial) }
    }
    if new.is_empty() && revised.is_empty() {
        return Ok(());
    }
    // Read by a write, which holds the row until the transaction ends.
    let mut record =
        read(&query("UPDATE track_record SET id = id RETURNING body").fetch_one(&mut **tx).await?)?;
    record.observe(&new);
    revised.iter().for_each(|trial| record.revise(trial));
    query("UPDATE track_record SET body = $1")
        .bind(serde_json::to_string(&record)?)
        .execute(&mut **tx)
        .await?;
    Ok(())
}

/// Whether each attempt that the track record has seen was taken as a pass.
async fn evidence(tx: &mut Tx, task: &TaskId) -> Result<HashMap<i64, bool>, Error> {
    let select = query("SELECT attempt, passed FROM credits WHERE task_id = $1 AND passed IS NOT NULL");
    let rows = select.bind(task.as_str()).fetch_all(&mut **tx).await?;
    rows.iter().map(|row| Ok((row.try_get("attempt")?, row.try_get::<i64, _>("passed")? != 0))).collect()
}

async fn put_credit(tx: &mut Tx, task: &TaskId, credit: &Credit<'_>) -> Result<(), Error> {
    let attempt = credit.attempt;
    query(
        "INSERT INTO credits
             (task_id, attempt, agent, runner, owner, position, started_at, tokens, cost, score, passed, won)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
         ON CONFLICT (task_id, attempt)
         DO UPDATE SET score = excluded.score, passed = excluded.passed, won = excluded.won",
    )
    .bind(task.as_str())
    .bind(i64::from(attempt.number))
    .bind(rows::text(attempt.entrant.agent.as_str()))
    .bind(rows::text(attempt.entrant.runner.as_str()))
    .bind(attempt.owner.as_deref().map(rows::text))
    .bind(attempt.position.as_deref().map(rows::text))
    .bind(attempt.started_at.as_microsecond())
    .bind(attempt.usage.tokens.map(rows::amount))
    .bind(attempt.usage.cost_usd.map(|cost| rows::amount(cost.micros())))
    .bind(credit.score)
    .bind(credit.passed.map(i64::from))
    .bind(i64::from(credit.won))
    .execute(&mut **tx)
    .await?;
    Ok(())
}
