//! A transaction. Its writes are queued, and are sent together when it next reads or when it commits.

use std::borrow::Cow;
use std::mem::take;
use std::sync::{Arc, Mutex};

use callboard_core::{Event, TaskId};
use jiff::Timestamp;

use super::{Row, Value, args, locked, postgres, sqlite};
use crate::{Change, Error};

pub(crate) type Sql = Cow<'static, str>;
pub(super) type Statement = (Sql, Vec<Value>);

#[derive(Clone)]
pub(super) enum Link {
    Sqlite(Arc<Mutex<sqlite::Session>>),
    Postgres(Arc<postgres::Session>),
}

impl Link {
    async fn send(&self, statements: Vec<Statement>) -> Result<Vec<Row>, Error> {
        match self {
            Self::Sqlite(session) => locked(session).send(&statements),
            Self::Postgres(session) => session.send(&statements).await,
        }
    }
}

#[derive(Default)]
struct Pending {
    writes: Vec<Statement>,
    events: Vec<Statement>,
    changes: Vec<Change>,
}

#[derive(Clone)]
pub(crate) struct Tx {
    link: Link,
    pending: Arc<Mutex<Pending>>,
}

impl Tx {
    pub(super) fn new(link: Link) -> Self {
        Self { link, pending: Arc::default() }
    }

    /// Queues a write. If it fails, so does the next read or the commit.
    pub fn run(&self, sql: impl Into<Sql>, args: Vec<Value>) {
        locked(&self.pending).writes.push((sql.into(), args));
    }

    pub async fn rows(&self, sql: impl Into<Sql>, args: Vec<Value>) -> Result<Vec<Row>, Error> {
        self.run(sql, args);
        self.flush().await
    }

    pub async fn row(&self, sql: impl Into<Sql>, args: Vec<Value>) -> Result<Option<Row>, Error> {
        Ok(self.rows(sql, args).await?.pop())
    }

    /// Sends what is queued, and gives the rows of the last statement.
    pub async fn flush(&self) -> Result<Vec<Row>, Error> {
        let writes = take(&mut locked(&self.pending).writes);
        self.link.send(writes).await
    }

    /// The task's row must be locked, so that its events are numbered in the order of their commits.
    pub fn event(&self, task: &TaskId, event: &Event, now: Timestamp) -> Result<(), Error> {
        let args = args![task, now, serde_json::to_string(event)?];
        let insert = "INSERT INTO events (task_id, at, body) VALUES ($1, $2, $3)";
        locked(&self.pending).events.push((insert.into(), args));
        self.announce(Change::Events);
        Ok(())
    }

    /// Tells subscribers, once the transaction has committed.
    pub fn announce(&self, change: Change) {
        let changes = &mut locked(&self.pending).changes;
        if !changes.contains(&change) {
            changes.push(change);
        }
    }

    /// The statements that are left to send, and the changes to announce. Events are inserted last, because a reader of
    /// events has to wait from the moment that one gets its number until the commit.
    pub(super) fn finish(&self) -> (Vec<Statement>, Vec<Change>) {
        let Pending { mut writes, events, changes } = take(&mut *locked(&self.pending));
        writes.extend(events);
        (writes, changes)
    }
}
