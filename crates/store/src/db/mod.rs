//! Connections, transactions, migrations, and all that is particular to one database.

mod dialect;
mod hub;
mod postgres;
mod sqlite;
mod tx;
mod value;

use std::any::Any;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tokio::sync::broadcast;

pub(crate) use self::dialect::Dialect;
use self::postgres::Postgres;
use self::sqlite::Sqlite;
pub(crate) use self::tx::{Sql, Tx};
pub(crate) use self::value::{Arg, Row, Value, args};
use crate::{Change, Error};

const MAKE_MIGRATIONS: &str = "CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)";
const VERSION: &str = "SELECT COUNT(*) AS version FROM migrations";

/// A transaction's work, with its types hidden so that each database's code is compiled once and not for every caller.
type Work = Box<dyn Fn(Tx) -> BoxFuture<'static, Result<Output, Error>> + Send>;
type Output = Box<dyn Any + Send>;

#[derive(Clone)]
pub(crate) enum Db {
    Sqlite(Arc<Sqlite>),
    Postgres(Arc<Postgres>),
}

impl fmt::Debug for Db {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.dialect().fmt(f)
    }
}

impl Db {
    pub async fn sqlite(file: &Path) -> Result<Self, Error> {
        Ok(Self::Sqlite(Arc::new(Sqlite::open(file).await?)))
    }

    pub async fn connect(url: &str) -> Result<Self, Error> {
        if let Some(file) = sqlite_file(url) {
            return Self::sqlite(file).await;
        }
        match url.split_once(':') {
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(Postgres::connect(url).await?)),
            _ => Err(Error::BadUrl("write it as `postgres://USER@HOST/NAME` or `sqlite:PATH`".into())),
        }
    }

    pub fn dialect(&self) -> Dialect {
        match self {
            Self::Sqlite(_) => Dialect::Sqlite,
            Self::Postgres(_) => Dialect::Postgres,
        }
    }

    /// Runs one statement that only reads.
    pub async fn rows(&self, sql: impl Into<Sql>, args: Vec<Value>) -> Result<Vec<Row>, Error> {
        match self {
            Self::Sqlite(db) => db.read((sql.into(), args)).await,
            Self::Postgres(db) => db.send((sql.into(), args)).await,
        }
    }

    pub async fn row(&self, sql: impl Into<Sql>, args: Vec<Value>) -> Result<Option<Row>, Error> {
        Ok(self.rows(sql, args).await?.pop())
    }

    /// Runs one statement that only reads, and gives what `read` makes of each row.
    pub async fn read_all<T>(
        &self,
        sql: impl Into<Sql>,
        args: Vec<Value>,
        read: impl FnMut(&Row) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        self.rows(sql, args).await?.iter().map(read).collect()
    }

    /// Runs one statement that only reads, and gives the JSON in each row's column `body`.
    pub async fn bodies<T: DeserializeOwned>(
        &self,
        sql: impl Into<Sql>,
        args: Vec<Value>,
    ) -> Result<Vec<T>, Error> {
        self.read_all(sql, args, |row| row.json("body")).await
    }

    /// Gives `columns` of the rows whose id starts with `prefix`, up to two. An empty prefix matches none.
    pub async fn by_prefix(&self, table: &str, columns: &str, prefix: &str) -> Result<Vec<Row>, Error> {
        if prefix.is_empty() {
            return Ok(Vec::new());
        }
        // Every character of an id sorts before `~`.
        let select = format!("SELECT {columns} FROM {table} WHERE id >= $1 AND id < $2 LIMIT 2");
        self.rows(select, args![prefix, format!("{prefix}~")]).await
    }

    /// Runs `work` in a transaction, and returns once that is on disk.
    ///
    /// It runs to its end even if the caller stops waiting, so no lock depends on a caller. After a deadlock it
    /// runs again.
    pub async fn write<T, F>(&self, work: impl FnOnce(Tx) -> F + Clone + Send + 'static) -> Result<T, Error>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let work: Work = Box::new(move |tx| work.clone()(tx).map_ok(|value| Box::new(value) as _).boxed());
        let value = match self {
            Self::Sqlite(db) => db.write(work).await?,
            Self::Postgres(db) => db.write(work).await?,
        };
        Ok(*value.downcast().expect("a transaction gives what its work gave"))
    }

    /// Runs one statement that writes, as a transaction of its own.
    pub async fn run(&self, sql: &'static str, args: Vec<Value>) -> Result<Vec<Row>, Error> {
        match self {
            Self::Sqlite(_) => self.write(move |tx| async move { tx.rows(sql, args).await }).await,
            Self::Postgres(db) => db.send((sql.into(), args)).await,
        }
    }

    /// A connection of its own that sees one state of the database for as long as it lives.
    pub async fn snapshot(&self) -> Result<Tx, Error> {
        match self {
            Self::Sqlite(db) => db.snapshot(),
            Self::Postgres(db) => db.snapshot().await,
        }
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Change> {
        match self {
            Self::Sqlite(db) => db.subscribe(),
            Self::Postgres(db) => db.subscribe(),
        }
    }

    /// Gives the space of deleted rows back to the disk. PostgreSQL reuses it by itself.
    pub async fn shrink(&self) -> Result<(), Error> {
        if let Self::Sqlite(_) = self {
            self.run("PRAGMA incremental_vacuum", args![]).await?;
        }
        Ok(())
    }

    pub async fn close(&self) {
        match self {
            Self::Sqlite(db) => db.close().await,
            Self::Postgres(db) => db.close().await,
        }
    }
}

pub(crate) fn sqlite_file(url: &str) -> Option<&Path> {
    let path = url.strip_prefix("sqlite:").filter(|path| !path.is_empty())?;
    Some(Path::new(path.strip_prefix("//").unwrap_or(path)))
}

/// The script that brings a database up to date, given its answer to [`VERSION`].
fn upgrade(dialect: Dialect, answer: &[Row]) -> Result<String, Error> {
    let version = answer.first().map_or(Ok(0), |row| row.get::<u32>("version"))? as usize;
    let migrations = dialect.migrations();
    let due = migrations.get(version..).ok_or(Error::Newer)?.iter().zip(version + 1..);
    Ok(due.map(|(script, next)| format!("{script}\nINSERT INTO migrations VALUES ({next});\n")).collect())
}

/// Nothing here is left half-changed by a panic, so a poisoned lock is as good as any.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn closed() -> Error {
    Error::database("it has been closed")
}

/// A short key that stands for text in an index, since the text itself may be too long for one.
pub(crate) fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}
