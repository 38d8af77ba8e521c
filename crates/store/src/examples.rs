//! Tasks that an agent is known to be right for. Old ones are dropped as new ones come, which bounds a read.

use callboard_core::{AgentId, TaskId};
use sqlx::{Row, query};

use crate::db::Tx;
use crate::{Error, Store, rows};

const MAX_CHARS: usize = 500;
/// Passes are counted apart from corrections, so that they never push one out.
const PASSES_KEPT: i64 = 12;
const CORRECTIONS_KEPT: i64 = 50;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Example {
    pub agent: AgentId,
    pub text: String,
    /// The user said so. Otherwise the agent passed it.
    pub correction: bool,
}

impl Store {
    /// Every agent's latest examples, oldest first.
    pub async fn examples(&self) -> Result<Vec<Example>, Error> {
        let select = query("SELECT agent, body, task_id FROM examples ORDER BY seq");
        let rows = select.fetch_all(&self.db.pool).await?;
        let examples = rows.iter().map(|row| {
            Ok(Example {
                agent: row.try_get::<String, _>("agent")?.into(),
                text: row.try_get("body")?,
                correction: row.try_get::<Option<String>, _>("task_id")?.is_none(),
            })
        });
        examples.collect()
    }

    /// Records that a task like `text` is for `agent`, and for no other that had it as an example.
    pub async fn add_correction(&self, agent: &AgentId, text: &str) -> Result<(), Error> {
        let mut tx = self.db.write().await?;
        query("DELETE FROM examples WHERE body = $1").bind(opening(text)).execute(&mut *tx).await?;
        add(&mut tx, agent, None, text).await?;
        Ok(tx.commit().await?)
    }
}

fn opening(text: &str) -> String {
    rows::text(&text.trim().chars().take(MAX_CHARS).collect::<String>())
}

pub(crate) async fn add(
    tx: &mut Tx,
    agent: &AgentId,
    task: Option<&TaskId>,
    text: &str,
) -> Result<(), Error> {
    let (agent, body) = (rows::text(agent.as_str()), opening(text));
    query(
        "INSERT INTO examples (agent, task_id, body) SELECT $1, $2, $3
         WHERE NOT EXISTS (SELECT 1 FROM examples WHERE agent = $1 AND body = $3)",
    )
    .bind(agent.as_str())
    .bind(task.map(TaskId::as_str))
    .bind(body)
    .execute(&mut **tx)
    .await?;
    let prune = match task {
        Some(_) => query(
            "DELETE FROM examples WHERE agent = $1 AND task_id IS NOT NULL AND seq NOT IN
                 (SELECT seq FROM examples WHERE agent = $1 AND task_id IS NOT NULL ORDER BY seq DESC LIMIT $2)",
        ),
        None => query(
            "DELETE FROM examples WHERE agent = $1 AND task_id IS NULL AND seq NOT IN
                 (SELECT seq FROM examples WHERE agent = $1 AND task_id IS NULL ORDER BY seq DESC LIMIT $2)",
        ),
    };
    let kept = if task.is_some() { PASSES_KEPT } else { CORRECTIONS_KEPT };
    prune.bind(agent.as_str()).bind(kept).execute(&mut **tx).await?;
    Ok(())
}

pub(crate) async fn withdraw(tx: &mut Tx, agent: &AgentId, task: &TaskId) -> Result<(), Error> {
    let delete = query("DELETE FROM examples WHERE agent = $1 AND task_id = $2");
    delete.bind(rows::text(agent.as_str())).bind(task.as_str()).execute(&mut **tx).await?;
    Ok(())
}
