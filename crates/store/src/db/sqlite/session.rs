//! One connection to a SQLite file.

use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::db::tx::Statement;
use crate::db::{Dialect, Row, Value};
use crate::{Error, Trouble};

const LOCK_TIMEOUT: Duration = Duration::from_secs(30);
const CACHED_STATEMENTS: usize = 128;

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::database(error)
    }
}

fn explain(file: &Path, error: rusqlite::Error) -> Error {
    let trouble = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => Trouble::Locked(LOCK_TIMEOUT.as_secs()),
        Some(ErrorCode::DiskFull) => Trouble::Full,
        Some(ErrorCode::SystemIoFailure) => Trouble::Disk(error.to_string()),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Trouble::Damaged(error.to_string()),
        _ => return error.into(),
    };
    Error::File { file: file.to_owned(), trouble }
}

pub(in crate::db) struct Session {
    file: PathBuf,
    connection: Connection,
}

impl Session {
    pub fn open(file: &Path) -> Result<Self, Error> {
        // SQLite would make a new file readable by all. This fails if the file exists; SQLite reports any other cause.
        let _ = std::fs::File::options().write(true).create_new(true).mode(0o600).open(file);
        let connection =
            Connection::open_with_flags(file, OpenFlags::default() - OpenFlags::SQLITE_OPEN_URI)?;
        connection.busy_timeout(LOCK_TIMEOUT)?;
        // Otherwise a statement may be planned again for each new argument.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        Ok(Self { file: file.to_owned(), connection })
    }

    pub fn script(&self, sql: &str) -> Result<(), Error> {
        self.connection.execute_batch(sql).map_err(|error| explain(&self.file, error))
    }

    pub fn in_transaction(&self) -> bool {
        !self.connection.is_autocommit()
    }

    /// Gives the rows of the last statement.
    pub fn send(&mut self, statements: &[Statement]) -> Result<Vec<Row>, Error> {
        statements.iter().try_fold(Vec::new(), |_, (sql, args)| self.rows(sql, args))
    }

    pub fn rows(&mut self, sql: &str, args: &[Value]) -> Result<Vec<Row>, Error> {
        self.query(sql, args).map_err(|error| explain(&self.file, error))
    }

    fn query(&mut self, sql: &str, args: &[Value]) -> rusqlite::Result<Vec<Row>> {
        let mut statement = self.connection.prepare_cached(&Dialect::Sqlite.spell(sql))?;
        let columns: Arc<[String]> = statement.column_names().map(String::from).collect();
        for (arg, at) in args.iter().zip(1..=statement.parameter_count()) {
            match arg {
                Value::Null => statement.raw_bind_parameter(at, ValueRef::Null),
                Value::Int(number) => statement.raw_bind_parameter(at, number),
                Value::Real(number) => statement.raw_bind_parameter(at, number),
                Value::Text(text) => statement.raw_bind_parameter(at, text),
                Value::Bytes(bytes) => statement.raw_bind_parameter(at, bytes),
                Value::List(items) => statement.raw_bind_parameter(at, serde_json::json!(items).to_string()),
            }?;
        }
        let (mut found, mut rows) = (statement.raw_query(), Vec::new());
        while let Some(row) = found.next()? {
            let values = (0..columns.len()).map(|at| row.get_ref(at).map(read)).collect::<Result<_, _>>()?;
            rows.push(Row { columns: columns.clone(), values });
        }
        Ok(rows)
    }
}

fn read(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Int(number),
        ValueRef::Real(number) => Value::Real(number),
        ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into_owned()),
        ValueRef::Blob(bytes) => Value::Bytes(bytes.to_vec()),
    }
}
