//! Between rows and the core's types.

use callboard_core::{Attempt, Event, Status, Task, TaskId};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use sqlx::any::AnyRow;
use sqlx::{Row, query};

use crate::Error;
use crate::db::Tx;

pub(crate) fn json<T: DeserializeOwned>(row: &AnyRow, column: &str) -> Result<T, Error> {
    Ok(serde_json::from_str(&row.try_get::<String, _>(column)?)?)
}

pub(crate) fn time(row: &AnyRow, column: &str) -> Result<Timestamp, Error> {
    Ok(Timestamp::from_microsecond(row.try_get(column)?)
        .map_err(|error| sqlx::Error::Decode(error.into()))?)
}

/// Not every database can hold a NUL in text.
pub(crate) fn text(text: &str) -> String {
    text.replace('\0', "")
}

pub(crate) fn amount(amount: u64) -> i64 {
    amount.try_into().unwrap_or(i64::MAX)
}

pub(crate) fn status(row: &AnyRow) -> Result<Status, Error> {
    Ok(serde_json::from_value(row.try_get::<String, _>("status")?.into())?)
}

/// A row of `tasks`, with its attempts.
pub(crate) async fn task(tx: &mut Tx, row: &AnyRow) -> Result<Task, Error> {
    let id = TaskId::from(row.try_get::<String, _>("id")?);
    let attempts = attempts(tx, &id).await?;
    let winning_attempt = row.try_get::<Option<i64>, _>("winning_attempt")?.map(|number| number as u32);
    let winner = attempts.iter().find(|attempt| Some(attempt.number) == winning_attempt);
    Ok(Task {
        id,
        status: status(row)?,
        winner: winner.map(|attempt| attempt.entrant.agent.clone()),
        winning_attempt,
        branch: row.try_get("branch")?,
        reason: row.try_get("reason")?,
        round: row.try_get::<i64, _>("round")? as u32,
        created_at: time(row, "created_at")?,
        updated_at: time(row, "updated_at")?,
        usage: attempts.iter().map(|attempt| attempt.usage).sum(),
        spec: json(row, "spec")?,
        attempts,
    })
}

pub(crate) async fn task_by_id(tx: &mut Tx, id: &TaskId) -> Result<Task, Error> {
    let row = query("SELECT * FROM tasks WHERE id = $1").bind(id.as_str()).fetch_optional(&mut **tx).await?;
    task(tx, &row.ok_or_else(|| Error::NoSuchTask(id.to_string()))?).await
}

async fn attempts(tx: &mut Tx, task: &TaskId) -> Result<Vec<Attempt>, Error> {
    let select = query("SELECT body FROM attempts WHERE task_id = $1 ORDER BY number").bind(task.as_str());
    select.fetch_all(&mut **tx).await?.iter().map(|row| json(row, "body")).collect()
}

pub(crate) async fn attempt(tx: &mut Tx, task: &TaskId, number: u32) -> Result<Attempt, Error> {
    let row = query("SELECT body FROM attempts WHERE task_id = $1 AND number = $2")
        .bind(task.as_str())
        .bind(i64::from(number))
        .fetch_optional(&mut **tx)
        .await?;
    json(&row.ok_or_else(|| Error::NoSuchAttempt { task: task.clone(), number })?, "body")
}

pub(crate) async fn put_attempt(tx: &mut Tx, task: &TaskId, attempt: &Attempt) -> Result<(), Error> {
    query(
        "INSERT INTO attempts (task_id, number, body) VALUES ($1, $2, $3)
         ON CONFLICT (task_id, number) DO UPDATE SET body = excluded.body",
    )
    .bind(task.as_str())
    .bind(i64::from(attempt.number))
    .bind(serde_json::to_string(attempt)?)
    .execute(&mut **tx)
    .await?;
    Ok(())
}

pub(crate) async fn put_event(
    tx: &mut Tx,
    task: &TaskId,
    event: &Event,
    now: Timestamp,
) -> Result<(), Error> {
    query("INSERT INTO events (task_id, at, body) VALUES ($1, $2, $3)")
        .bind(task.as_str())
        .bind(now.as_microsecond())
        .bind(serde_json::to_string(event)?)
        .execute(&mut **tx)
        .await?;
    Ok(())
}
