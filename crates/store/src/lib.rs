//! Callboard's history. Every change is one transaction, which also stores the event that reports it.

mod artifacts;
mod db;
mod error;
mod examples;
mod holds;
mod leaderboard;
mod learning;
mod ledger;
mod lifecycle;
mod rows;
mod tasks;

use std::path::Path;

pub use error::Error;
pub use examples::Example;
pub use ledger::Payment;
pub use lifecycle::Claimant;
pub use tasks::{Filter, Recorded};

use crate::db::Db;

#[derive(Clone, Debug)]
pub struct Store {
    db: Db,
}

impl Store {
    /// Opens a SQLite file, making it or bringing its format up to date if need be.
    pub async fn open(file: &Path) -> Result<Self, Error> {
        Ok(Self { db: Db::sqlite(file).await? })
    }

    /// Waits for the connections to close, which folds SQLite's log into its main file.
    pub async fn close(&self) {
        self.db.close().await;
    }
}
