//! Rate-limited runners, remembered from one command to the next.

use callboard_core::runner::Hold;
use jiff::Timestamp;

use crate::db::{Row, args};
use crate::{Error, Store};

impl Store {
    pub async fn hold(&self, hold: &Hold) -> Result<(), Error> {
        let upsert = "INSERT INTO holds (runner, held_until, reason) VALUES ($1, $2, $3)
                      ON CONFLICT (runner) DO UPDATE SET held_until = excluded.held_until, reason = excluded.reason";
        self.db.run(upsert, args![hold.runner, hold.until, hold.reason]).await.map(drop)
    }

    /// The holds in force at `now`, the first to end first.
    pub async fn holds(&self, now: Timestamp) -> Result<Vec<Hold>, Error> {
        let read = |row: &Row| {
            Ok(Hold { runner: row.get("runner")?, until: row.get("held_until")?, reason: row.get("reason")? })
        };
        let select = "SELECT * FROM holds WHERE held_until > $1 ORDER BY held_until";
        self.db.read_all(select, args![now], read).await
    }

    pub async fn clear_holds(&self) -> Result<(), Error> {
        self.db.run("DELETE FROM holds", args![]).await.map(drop)
    }
}
