//! Rate-limited runners, remembered from one command to the next.

use callboard_core::runner::Hold;
use jiff::Timestamp;
use sqlx::{Row, query};

use crate::{Error, Store, rows};

impl Store {
    pub async fn hold(&self, hold: &Hold) -> Result<(), Error> {
        query(
            "INSERT INTO holds (runner, held_until, reason) VALUES ($1, $2, $3)
             ON CONFLICT (runner) DO UPDATE SET held_until = excluded.held_until, reason = excluded.reason",
        )
        .bind(hold.runner.as_str())
        .bind(hold.until.as_microsecond())
        .bind(hold.reason.replace('\0', ""))
        .execute(&self.db.pool)
        .await?;
        Ok(())
    }

    /// The holds in force at `now`, the first to end first.
    pub async fn holds(&self, now: Timestamp) -> Result<Vec<Hold>, Error> {
        let select =
            query("SELECT * FROM holds WHERE held_until > $1 ORDER BY held_until").bind(now.as_microsecond());
        let rows = select.fetch_all(&self.db.pool).await?;
        let holds = rows.iter().map(|row| {
            Ok(Hold {
                runner: row.try_get::<String, _>("runner")?.into(),
                until: rows::time(row, "held_until")?,
                reason: row.try_get("reason")?,
            })
        });
        holds.collect()
    }

    pub async fn clear_holds(&self) -> Result<(), Error> {
        query("DELETE FROM holds").execute(&self.db.pool).await?;
        Ok(())
    }
}
