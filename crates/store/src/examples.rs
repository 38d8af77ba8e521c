//! Tasks that an agent is known to be right for. Old ones are dropped as new ones come, which bounds a read.

use callboard_core::{AgentId, TaskId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::db::{Tx, args};
use crate::{Error, Store};

const MAX_CHARS: usize = 500;
/// Passes are counted apart from corrections, so that they never push one out.
const PASSES_KEPT: i64 = 12;
const CORRECTIONS_KEPT: i64 = 50;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Example {
    pub agent: AgentId,
    pub text: String,
    /// The user said so. Otherwise the agent passed it.
    pub correction: bool,
}

impl Store {
    /// Every agent's latest examples, oldest first.
    pub async fn examples(&self) -> Result<Vec<Example>, Error> {
        let rows = self.db.rows("SELECT agent, body, task_id FROM examples ORDER BY seq", args![]).await?;
        let examples = rows.iter().map(|row| {
            Ok(Example {
                agent: row.get("agent")?,
                text: row.get("body")?,
                correction: row.get::<Option<TaskId>>("task_id")?.is_none(),
            })
        });
        examples.collect()
    }

    /// Records that a task like `text` is for `agent`, and for no other that had it as an example.
    pub async fn add_correction(&self, agent: &AgentId, text: &str) -> Result<(), Error> {
        let (agent, text) = (agent.clone(), text.to_owned());
        let correct = move |tx: Tx| async move {
            tx.run("DELETE FROM examples WHERE body = $1", args![opening(&text)]);
            add(&tx, &agent, None, &text);
            Ok(())
        };
        self.db.write(correct).await
    }
}

fn opening(text: &str) -> String {
    text.trim().chars().take(MAX_CHARS).collect()
}

pub(crate) fn add(tx: &Tx, agent: &AgentId, task: Option<&TaskId>, text: &str) {
    tx.run(
        "INSERT INTO examples (agent, task_id, body) SELECT $1, $2, $3
         WHERE NOT EXISTS (SELECT 1 FROM examples WHERE agent = $1 AND body = $3)",
        args![agent, task, opening(text)],
    );
    let (kind, kept) = if task.is_some() { ("NOT NULL", PASSES_KEPT) } else { ("NULL", CORRECTIONS_KEPT) };
    let prune = format!(
        "DELETE FROM examples WHERE agent = $1 AND task_id IS {kind} AND seq NOT IN
             (SELECT seq FROM examples WHERE agent = $1 AND task_id IS {kind} ORDER BY seq DESC LIMIT $2)"
    );
    tx.run(prune, args![agent, kept]);
}

pub(crate) fn withdraw(tx: &Tx, agent: &AgentId, task: &TaskId) {
    tx.run("DELETE FROM examples WHERE agent = $1 AND task_id = $2", args![agent, task]);
}
