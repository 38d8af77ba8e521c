//! Tasks that an agent is known to be right for. Old ones are dropped as new ones come, so there are never many.

use callboard_core::{AgentId, MemberId, TaskId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::db::{Row, Tx, args};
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
    /// The latest examples of each of an owner's agents, oldest first.
    pub async fn examples(&self, owner: &MemberId) -> Result<Vec<Example>, Error> {
        let select = "SELECT agent, text, task_id FROM examples WHERE owner = $1 ORDER BY seq";
        let read = |row: &Row| {
            Ok(Example {
                agent: row.get("agent")?,
                text: row.get("text")?,
                correction: row.get::<Option<TaskId>>("task_id")?.is_none(),
            })
        };
        self.db.read_all(select, args![owner], read).await
    }

    /// Records that a task like `text` is for `agent`. The owner's other agents lose it as an example.
    pub async fn add_correction(&self, owner: &MemberId, agent: &AgentId, text: &str) -> Result<(), Error> {
        let (owner, agent, text) = (owner.clone(), agent.clone(), text.to_owned());
        let correct = move |tx: Tx| async move {
            tx.run("DELETE FROM examples WHERE owner = $1 AND text = $2", args![owner, opening(&text)]);
            add(&tx, &owner, &agent, None, &text);
            Ok(())
        };
        self.db.write(correct).await
    }
}

fn opening(text: &str) -> String {
    text.trim().chars().take(MAX_CHARS).collect()
}

pub(crate) fn add(tx: &Tx, owner: &MemberId, agent: &AgentId, task: Option<&TaskId>, text: &str) {
    tx.run(
        "INSERT INTO examples (owner, agent, task_id, text) SELECT $1, $2, $3, $4
         WHERE NOT EXISTS (SELECT 1 FROM examples WHERE owner = $1 AND agent = $2 AND text = $4)",
        args![owner, agent, task, opening(text)],
    );
    let (kind, kept) = if task.is_some() { ("NOT NULL", PASSES_KEPT) } else { ("NULL", CORRECTIONS_KEPT) };
    let alike = format!("FROM examples WHERE owner = $1 AND agent = $2 AND task_id IS {kind}");
    let prune = format!("DELETE {alike} AND seq NOT IN (SELECT seq {alike} ORDER BY seq DESC LIMIT $3)");
    tx.run(prune, args![owner, agent, kept]);
}

pub(crate) fn withdraw(tx: &Tx, owner: &MemberId, agent: &AgentId, task: &TaskId) {
    tx.run(
        "DELETE FROM examples WHERE owner = $1 AND agent = $2 AND task_id = $3",
        args![owner, agent, task],
    );
}
