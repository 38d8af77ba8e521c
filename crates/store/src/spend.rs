//! What attempts have cost, day by day.

use callboard_core::leaderboard::Scope;
use callboard_core::team::Charter;
use callboard_core::{Usage, Usd};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::db::args;
use crate::{Error, Store};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct DaySpend {
    /// The start of the day, in UTC.
    pub day: Timestamp,
    pub attempts: u64,
    pub usage: Usage,
}

impl Store {
    /// The days that had any attempt, oldest first.
    pub async fn spend(&self, scope: &Scope) -> Result<Vec<DaySpend>, Error> {
        // A team's own attempt is the sum of its steps, which are counted already.
        let select = "SELECT started_at / 86400000000 * 86400000000 AS day, COUNT(*) AS attempts,
                             SUM(CAST(tokens AS DOUBLE PRECISION)) AS tokens,
                             SUM(CAST(cost AS DOUBLE PRECISION)) AS cost
                      FROM credits
                      WHERE started_at >= $1 AND started_at < $2 AND ($3 = '' OR position = $3) AND runner <> $4
                      GROUP BY 1 ORDER BY 1";
        let (since, until) = (scope.since.unwrap_or(Timestamp::MIN), scope.until.unwrap_or(Timestamp::MAX));
        let position = scope.position.as_deref().unwrap_or_default();
        let rows = self.db.rows(select, args![since, until, position, Charter::RUNNER]).await?;
        let days = rows.iter().map(|row| {
            let sum = |column| row.get::<Option<f64>>(column).map(|sum| sum.map(|sum| sum as u64));
            let usage = Usage { tokens: sum("tokens")?, cost_usd: sum("cost")?.map(Usd::from_micros) };
            Ok(DaySpend { day: row.get("day")?, attempts: row.get("attempts")?, usage })
        });
        days.collect()
    }
}
