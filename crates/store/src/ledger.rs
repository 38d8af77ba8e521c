//! The bounties that were credited. An entry is never changed or removed.

use callboard_core::{Attempt, Entrant, MemberId, TaskId, Usd};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::db::{Row, Tx, args};
use crate::{Error, Store};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Payment {
    pub at: Timestamp,
    pub task: TaskId,
    pub attempt: u32,
    #[serde(flatten)]
    pub entrant: Entrant,
    pub owner: Option<MemberId>,
    pub amount_usd: Usd,
}

impl Store {
    /// Newest first.
    pub async fn ledger(&self, limit: u32) -> Result<Vec<Payment>, Error> {
        let read = |row: &Row| {
            Ok(Payment {
                at: row.get("at")?,
                task: row.get("task_id")?,
                attempt: row.get("attempt")?,
                entrant: Entrant { agent: row.get("agent")?, runner: row.get("runner")? },
                owner: row.get("owner")?,
                amount_usd: Usd::from_micros(row.get("amount_micros")?),
            })
        };
        self.db.read_all("SELECT * FROM ledger ORDER BY seq DESC LIMIT $1", args![limit], read).await
    }
}

/// Credits the whole bounty to one attempt, unless the task's bounty has been credited before.
pub(crate) fn pay(tx: &Tx, task: &TaskId, attempt: &Attempt, bounty: Usd, now: Timestamp) {
    let (task, entrant, owner) = (task.clone(), attempt.entrant.clone(), attempt.owner.clone());
    let payment = Payment { at: now, task, attempt: attempt.number, entrant, owner, amount_usd: bounty };
    pay_part(tx, 1, &payment, attempt.position.as_deref(), attempt.started_at);
}

/// The leaderboard counts the payment under `position`, and in the period of `started_at`.
pub(crate) fn pay_part(tx: &Tx, part: u32, payment: &Payment, position: Option<&str>, started_at: Timestamp) {
    let Payment { at, task, attempt, entrant: Entrant { agent, runner }, owner, amount_usd } = payment;
    tx.run(
        "INSERT INTO ledger (task_id, part, attempt, agent, runner, owner, position, started_at, amount_micros, at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT DO NOTHING",
        args![task, part, attempt, agent, runner, owner, position, started_at, amount_usd.micros(), at],
    );
}
