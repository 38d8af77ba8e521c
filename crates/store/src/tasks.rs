//! Reading tasks.

use callboard_core::{MemberId, Status, Task, TaskId};

use crate::db::{Arg, args};
use crate::{Error, Store, entry};

#[derive(Clone, Debug)]
pub struct Filter {
    pub status: Option<Status>,
    pub label: Option<String>,
    pub poster: Option<MemberId>,
    pub parent: Option<TaskId>,
    /// Only tasks older than this one, which is the last of the page before.
    pub before: Option<TaskId>,
    pub limit: u32,
}

impl Default for Filter {
    fn default() -> Self {
        Self { status: None, label: None, poster: None, parent: None, before: None, limit: 50 }
    }
}

impl Store {
    pub async fn task(&self, id: &TaskId) -> Result<Task, Error> {
        let row = self.db.row("SELECT * FROM tasks WHERE id = $1", args![id]).await?;
        entry::task(&row.ok_or_else(|| Error::NoSuchTask(id.to_string()))?)
    }

    /// The one task whose id starts with `prefix`.
    pub async fn resolve(&self, prefix: &str) -> Result<TaskId, Error> {
        // Every character of an id sorts before `~`.
        let select = "SELECT id FROM tasks WHERE id >= $1 AND id < $2 LIMIT 2";
        match self.db.rows(select, args![prefix, format!("{prefix}~")]).await?.as_slice() {
            [row] if !prefix.is_empty() => row.get("id"),
            [_, _] if !prefix.is_empty() => Err(Error::Ambiguous(prefix.to_owned())),
            _ => Err(Error::NoSuchTask(prefix.to_owned())),
        }
    }

    /// Newest first.
    pub async fn tasks(&self, filter: Filter) -> Result<Vec<Task>, Error> {
        let mut before = i64::MAX;
        if let Some(id) = &filter.before {
            let row = self.db.row("SELECT seq FROM tasks WHERE id = $1", args![id]).await?;
            before = row.ok_or_else(|| Error::NoSuchTask(id.to_string()))?.get("seq")?;
        }
        let (from, seq) = match filter.label {
            Some(_) => ("labels JOIN tasks ON seq = task_seq", "task_seq"),
            None => ("tasks", "seq"),
        };
        let (mut select, mut args) =
            (format!("SELECT tasks.* FROM {from} WHERE {seq} < $2"), args![filter.limit, before]);
        let wanted = [
            ("status", filter.status.as_ref().map(Arg::value)),
            ("label", filter.label.as_ref().map(Arg::value)),
            ("poster", filter.poster.as_ref().map(Arg::value)),
            ("parent", filter.parent.as_ref().map(Arg::value)),
        ];
        for (column, value) in wanted.into_iter().filter_map(|(column, value)| Some((column, value?))) {
            args.push(value);
            select += &format!(" AND {column} = ${}", args.len());
        }
        self.db
            .rows(format!("{select} ORDER BY {seq} DESC LIMIT $1"), args)
            .await?
            .iter()
            .map(entry::task)
            .collect()
    }

    /// The newest task of `poster`'s, or of anyone's, that is no subtask.
    pub async fn newest_root(&self, poster: Option<&MemberId>) -> Result<Option<Task>, Error> {
        let (whose, args) = poster.map_or(("", args![]), |poster| ("AND poster = $1", args![poster]));
        let select = format!("SELECT * FROM tasks WHERE parent IS NULL {whose} ORDER BY seq DESC LIMIT 1");
        self.db.row(select, args).await?.as_ref().map(entry::task).transpose()
    }

    /// How many tasks have each of [`Status::ALL`].
    pub async fn counts(&self) -> Result<Vec<(Status, u64)>, Error> {
        let select = "SELECT status, CAST(SUM(tasks) AS BIGINT) AS tasks FROM tallies GROUP BY status
                      UNION ALL SELECT 'open', COUNT(*) FROM tasks WHERE status = 'open'
                      UNION ALL SELECT 'running', COUNT(*) FROM tasks WHERE status = 'running'";
        let rows = self.db.rows(select, args![]).await?;
        let counts = Status::ALL.into_iter().map(|status| {
            let row = rows.iter().find(|row| row.get("status").ok() == Some(status));
            Ok((status, row.map_or(Ok(0), |row| row.get("tasks"))?))
        });
        counts.collect()
    }
}
