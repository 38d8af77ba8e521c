//! Connections, migrations, and all that is particular to one database.

use std::fs::File;
use std::path::Path;

use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Any, AnyPool, AssertSqlSafe, ConnectOptions, Executor, SqlSafeStr, Transaction};

use crate::Error;

const MIGRATIONS: &[(&str, &str)] = &[("tasks", include_str!("../migrations/0001_tasks.sql"))];

const SQLITE_TYPES: &[(&str, &str)] = &[("{serial}", "INTEGER PRIMARY KEY"), ("{bytes}", "BLOB")];
const SQLITE_SESSION: &str = "PRAGMA busy_timeout = 30000; PRAGMA auto_vacuum = INCREMENTAL; \
                              PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL";

pub(crate) type Tx = Transaction<'static, Any>;

#[derive(Clone, Debug)]
pub(crate) struct Db {
    pub pool: AnyPool,
}

impl Db {
    pub async fn sqlite(file: &Path) -> Result<Self, Error> {
        sqlx::any::install_default_drivers();
        // SQLite does not wait its turn to enter WAL mode, and sqlx does not lock it to migrate.
        let turn = File::create(file.with_extension("lock")).map_err(sqlx::Error::Io)?;
        let locked = tokio::task::spawn_blocking(move || turn.lock().map(|()| turn)).await;
        let _turn = locked.map_err(std::io::Error::other).flatten().map_err(sqlx::Error::Io)?;

        // sqlx decodes the path of a URL, but does not encode `%` when it makes one.
        let name = file.to_string_lossy().replace('%', "%25");
        let url = SqliteConnectOptions::new().filename(name).create_if_missing(true).to_url_lossy();
        let pool = AnyPoolOptions::new()
            .max_connections(4)
            .test_before_acquire(false)
            .after_connect(|connection, _| {
                Box::pin(async { connection.execute(SQLITE_SESSION).await.map(drop) })
            })
            .connect_with(AnyConnectOptions::from_url(&url)?)
            .await?;
        // `run` would do, but its future is not `Send`.
        migrator(SQLITE_TYPES).run_direct(None, &mut *pool.acquire().await?, false).await?;
        Ok(Self { pool })
    }

    /// A transaction that sees one state of the database throughout.
    pub async fn read(&self) -> Result<Tx, Error> {
        Ok(self.pool.begin().await?)
    }

    /// A transaction that may write. SQLite must be told at once, or it fails instead of waiting.
    pub async fn write(&self) -> Result<Tx, Error> {
        Ok(self.pool.begin_with("BEGIN IMMEDIATE").await?)
    }

    /// Gives the space of deleted rows back to the disk.
    pub async fn shrink(&self) -> Result<(), Error> {
        self.pool.execute("PRAGMA incremental_vacuum").await?;
        Ok(())
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}

fn migrator(types: &[(&str, &str)]) -> Migrator {
    let migrations = (1..).zip(MIGRATIONS).map(|(version, (name, sql))| {
        // Git may check the files out with either line end, and sqlx keeps a checksum of the text.
        let sql = types
            .iter()
            .fold(sql.replace('\r', ""), |sql, (stand_in, spelling)| sql.replace(stand_in, spelling));
        Migration::new(
            version,
            (*name).into(),
            MigrationType::Simple,
            AssertSqlSafe(sql).into_sql_str(),
            false,
        )
    });
    Migrator::with_migrations(migrations.collect())
}
