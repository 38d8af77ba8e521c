//! Reading tasks and their events.

use callboard_core::{Event, Status, Task, TaskId};
use jiff::Timestamp;
use serde::Serialize;
use sqlx::{Row, query};

use crate::{Error, Store, rows};

#[derive(Clone, Copy, Debug)]
pub struct Filter {
    pub status: Option<Status>,
    pub limit: u32,
}

/// An event as it was stored.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Recorded {
    pub seq: i64,
    pub task: TaskId,
    pub at: Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

impl Store {
    pub async fn task(&self, id: &TaskId) -> Result<Task, Error> {
        rows::task_by_id(&mut self.db.read().await?, id).await
    }

    /// The one task whose id starts with `prefix`.
    pub async fn resolve(&self, prefix: &str) -> Result<TaskId, Error> {
        // Every character of an id sorts before `~`.
        let select = query("SELECT id FROM tasks WHERE id >= $1 AND id < $2 LIMIT 2")
            .bind(prefix)
            .bind(format!("{prefix}~"));
        match select.fetch_all(&self.db.pool).await?.as_slice() {
            [row] if !prefix.is_empty() => Ok(row.try_get::<String, _>("id")?.into()),
            [_, _] if !prefix.is_empty() => Err(Error::Ambiguous(prefix.to_owned())),
            _ => Err(Error::NoSuchTask(prefix.to_owned())),
        }
    }

    /// Newest first.
    pub async fn tasks(&self, filter: Filter) -> Result<Vec<Task>, Error> {
        let select = match filter.status {
            Some(status) => query("SELECT * FROM tasks WHERE status = $1 ORDER BY seq DESC LIMIT $2")
                .bind(status.as_str()),
            None => query("SELECT * FROM tasks ORDER BY seq DESC LIMIT $1"),
        };
        let mut tx = self.db.read().await?;
        let mut tasks = Vec::new();
        for row in select.bind(i64::from(filter.limit)).fetch_all(&mut *tx).await? {
            tasks.push(rows::task(&mut tx, &row).await?);
        }
        Ok(tasks)
    }

    /// The tasks that were finished before `time`, oldest first.
    pub async fn finished_before(&self, time: Timestamp) -> Result<Vec<TaskId>, Error> {
        let select = query(
            "SELECT id FROM tasks WHERE status NOT IN ('open', 'running') AND updated_at < $1 ORDER BY seq",
        );
        let rows = select.bind(time.as_microsecond()).fetch_all(&self.db.pool).await?;
        rows.iter().map(|row| Ok(row.try_get::<String, _>("id")?.into())).collect()
    }

    /// A task's events, oldest first.
    pub async fn events(&self, task: &TaskId) -> Result<Vec<Recorded>, Error> {
        let select =
            query("SELECT seq, at, body FROM events WHERE task_id = $1 ORDER BY seq").bind(task.as_str());
        let rows = select.fetch_all(&self.db.pool).await?;
        let recorded = rows.iter().map(|row| {
            Ok(Recorded {
                seq: row.try_get("seq")?,
                task: task.clone(),
                at: rows::time(row, "at")?,
                event: rows::json(row, "body")?,
            })
        });
        recorded.collect()
    }
}
