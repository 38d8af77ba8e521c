//! The sums behind the leaderboard, and what attempts have cost day by day.

use callboard_core::leaderboard::{By, Scope, Totals};
use callboard_core::team::Charter;
use callboard_core::{Usage, Usd};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::db::{Row, Value, args};
use crate::{Error, Store};

/// Takes [`scope_args`].
const IN_SCOPE: &str = "started_at >= $1 AND started_at < $2 AND ($3 = '' OR position = $3)";
/// Amounts are summed as floats, which are exact up to 2^53 and cannot overflow on a wild report.
const USAGE: &str =
    "SUM(CAST(tokens AS DOUBLE PRECISION)) AS tokens, SUM(CAST(cost_micros AS DOUBLE PRECISION)) AS cost";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct DaySpend {
    /// The start of the day, in UTC.
    pub day: Timestamp,
    pub attempts: u64,
    pub usage: Usage,
}

impl Store {
    /// In no order. The same name under two owners is two rows.
    pub async fn totals(&self, scope: &Scope) -> Result<Vec<Totals>, Error> {
        let name = match scope.by {
            By::Agent => "agent",
            By::Runner => "runner",
        };
        // Payments are not joined to credits: a team's one credit has several, and a plan's payment has no credit.
        let select = format!(
            "SELECT name, owner, SUM(score) AS score, {USAGE},
                    SUM(CAST(amount_micros AS DOUBLE PRECISION)) AS earnings,
                    COUNT(DISTINCT task_id) AS contests, COUNT(NULLIF(won, 0)) AS wins,
                    COUNT(passed) AS trials, COUNT(NULLIF(passed, 0)) AS passes,
                    COUNT(task_id) AS attempts, COUNT(tokens) AS with_tokens, COUNT(cost_micros) AS with_cost
             FROM (SELECT {name} AS name, owner, score, task_id, tokens, cost_micros, passed, won, NULL AS amount_micros
                   FROM credits WHERE {IN_SCOPE}
                   UNION ALL
                   SELECT {name}, owner, 0.0, NULL, NULL, NULL, NULL, NULL, amount_micros
                   FROM ledger WHERE {IN_SCOPE}) entries
             GROUP BY name, owner"
        );
        let read = |row: &Row| {
            let partly = 1..row.get::<u64>("attempts")?;
            Ok(Totals {
                name: row.get("name")?,
                owner: row.get("owner")?,
                score: row.get("score")?,
                usage: usage(row)?,
                usage_is_partial: partly.contains(&row.get("with_tokens")?)
                    || partly.contains(&row.get("with_cost")?),
                contests: row.get("contests")?,
                wins: row.get("wins")?,
                trials: row.get("trials")?,
                passes: row.get("passes")?,
                earnings: Usd::from_micros(sum(row, "earnings")?.unwrap_or(0)),
            })
        };
        self.db.read_all(select, scope_args(scope), read).await
    }

    /// The days that had any attempt, oldest first.
    pub async fn spend(&self, scope: &Scope) -> Result<Vec<DaySpend>, Error> {
        // A team's own attempt is the sum of its steps, which are counted already.
        let select = format!(
            "SELECT started_at / 86400000000 * 86400000000 AS day, COUNT(*) AS attempts, {USAGE}
             FROM credits WHERE {IN_SCOPE} AND runner <> $4 GROUP BY 1 ORDER BY 1"
        );
        let read = |row: &Row| {
            Ok(DaySpend { day: row.get("day")?, attempts: row.get("attempts")?, usage: usage(row)? })
        };
        self.db.read_all(select, [scope_args(scope), args![Charter::RUNNER]].concat(), read).await
    }
}

fn scope_args(scope: &Scope) -> Vec<Value> {
    let (since, until) = (scope.since.unwrap_or(Timestamp::MIN), scope.until.unwrap_or(Timestamp::MAX));
    args![since, until, scope.position.as_deref().unwrap_or_default()]
}

/// Reads [`USAGE`].
fn usage(row: &Row) -> Result<Usage, Error> {
    Ok(Usage {
        tokens: sum(row, "tokens")?,
        cost_usd: sum(row, "cost")?.map(Usd::from_micros),
        list_cost_usd: None,
    })
}

fn sum(row: &Row, column: &str) -> Result<Option<u64>, Error> {
    Ok(row.get::<Option<f64>>(column)?.map(|sum| sum as u64))
}
