//! The sums behind the leaderboard.

use callboard_core::leaderboard::{By, Scope, Totals};
use callboard_core::{Usage, Usd};
use jiff::Timestamp;

use crate::db::args;
use crate::{Error, Store};

impl Store {
    /// In no order. The same name under two owners is two rows.
    pub async fn totals(&self, scope: &Scope) -> Result<Vec<Totals>, Error> {
        let name = match scope.by {
            By::Agent => "c.agent",
            By::Runner => "c.runner",
        };
        // Amounts are summed as floats, which are exact up to 2^53 and cannot overflow on a wild report.
        let sql = format!(
            "SELECT {name} AS name, c.owner AS owner, SUM(c.score) AS score,
                    SUM(CAST(c.tokens AS DOUBLE PRECISION)) AS tokens,
                    SUM(CAST(c.cost AS DOUBLE PRECISION)) AS cost,
                    SUM(CAST(l.amount AS DOUBLE PRECISION)) AS earnings,
                    COUNT(DISTINCT c.task_id) AS contests, COUNT(NULLIF(c.won, 0)) AS wins,
                    COUNT(c.passed) AS trials, COUNT(NULLIF(c.passed, 0)) AS passes
             FROM credits c LEFT JOIN ledger l ON l.task_id = c.task_id AND l.attempt = c.attempt
             WHERE c.started_at >= $1 AND c.started_at < $2 AND ($3 = '' OR c.position = $3)
             GROUP BY {name}, c.owner"
        );
        let (since, until) = (scope.since.unwrap_or(Timestamp::MIN), scope.until.unwrap_or(Timestamp::MAX));
        let rows =
            self.db.rows(sql, args![since, until, scope.position.as_deref().unwrap_or_default()]).await?;
        let totals = rows.iter().map(|row| {
            let sum = |column| row.get::<Option<f64>>(column).map(|sum| sum.map(|sum| sum as u64));
            Ok(Totals {
                name: row.get("name")?,
                owner: row.get("owner")?,
                score: row.get("score")?,
                usage: Usage { tokens: sum("tokens")?, cost_usd: sum("cost")?.map(Usd::from_micros) },
                contests: row.get("contests")?,
                wins: row.get("wins")?,
                trials: row.get("trials")?,
                passes: row.get("passes")?,
                earnings: Usd::from_micros(sum("earnings")?.unwrap_or(0)),
            })
        });
        totals.collect()
    }
}
