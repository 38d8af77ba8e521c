//! The bounties that were credited. An entry is never changed or removed.

use callboard_core::{Attempt, Entrant, TaskId, Usd};
use jiff::Timestamp;
use serde::Serialize;
use sqlx::{Row, query};

use crate::db::Tx;
use crate::{Error, Store, rows};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Payment {
    pub at: Timestamp,
    pub task: TaskId,
    pub attempt: u32,
    #[serde(flatten)]
    pub entrant: Entrant,
    pub owner: Option<String>,
    pub amount_usd: Usd,
}

impl Store {
    /// Newest first.
    pub async fn ledger(&self, limit: u32) -> Result<Vec<Payment>, Error> {
        let select = query("SELECT * FROM ledger ORDER BY seq DESC LIMIT $1").bind(i64::from(limit));
        let rows = select.fetch_all(&self.db.pool).await?;
        let payments = rows.iter().map(|row| {
            let name = |column: &str| row.try_get::<String, _>(column);
            Ok(Payment {
                at: rows::time(row, "at")?,
                task: name("task_id")?.into(),
                attempt: row.try_get::<i64, _>("attempt")? as u32,
                entrant: Entrant { agent: name("agent")?.into(), runner: name("runner")?.into() },
                owner: row.try_get("owner")?,
                amount_usd: Usd::from_micros(row.try_get::<i64, _>("amount")? as u64),
            })
        });
        payments.collect()
    }
}

/// Credits the whole bounty to one attempt, unless the task's bounty has been credited before.
pub(crate) async fn pay(
    tx: &mut Tx,
    task: &TaskId,
    attempt: &Attempt,
    bounty: Usd,
    now: Timestamp,
) -> Result<(), Error> {
    query(
        "INSERT INTO ledger (task_id, part, attempt, agent, runner, owner, amount, at)
         VALUES ($1, 1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING",
    )
    .bind(task.as_str())
    .bind(i64::from(attempt.number))
    .bind(rows::text(attempt.entrant.agent.as_str()))
    .bind(rows::text(attempt.entrant.runner.as_str()))
    .bind(attempt.owner.as_deref().map(rows::text))
    .bind(rows::amount(bounty.micros()))
    .bind(now.as_microsecond())
    .execute(&mut **tx)
    .await?;
    Ok(())
}
