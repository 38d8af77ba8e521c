//! Browsers that are signed in. Only hashes of their secrets and tokens are stored.

use jiff::Timestamp;

use crate::db::{Tx, args};
use crate::{Error, Store};

impl Store {
    pub async fn add_visit(
        &self,
        visit_hash: &str,
        token_hash: &str,
        until: Timestamp,
        now: Timestamp,
    ) -> Result<(), Error> {
        let args = args![visit_hash, token_hash, until];
        let add = move |tx: Tx| async move {
            tx.run("DELETE FROM visits WHERE good_until <= $1", args![now]);
            tx.run("INSERT INTO visits (visit_hash, token_hash, good_until) VALUES ($1, $2, $3)", args);
            Ok(())
        };
        self.db.write(add).await
    }

    /// The hash of the token that opened a visit, if the visit has not ended.
    pub async fn visit(&self, visit_hash: &str, now: Timestamp) -> Result<Option<String>, Error> {
        let select = "SELECT token_hash FROM visits WHERE visit_hash = $1 AND good_until > $2";
        self.db.row(select, args![visit_hash, now]).await?.map(|row| row.get("token_hash")).transpose()
    }

    pub async fn end_visit(&self, visit_hash: &str) -> Result<(), Error> {
        self.db.run("DELETE FROM visits WHERE visit_hash = $1", args![visit_hash]).await.map(drop)
    }
}
