//! What the history says: who is right for which tasks, who leads, and who was paid.

use std::collections::HashMap;

use callboard_core::leaderboard::{self, Row, Scope};
use callboard_core::{Agent, Problem};
use callboard_store::{Example, Payment};

use crate::{Engine, Error};

impl Engine {
    /// `agents`, with the tasks that each has passed and the user's corrections among its examples.
    ///
    /// The fallback gains only corrections. It passes every kind of task that has no specialist yet, and
    /// would keep them all from one that is added later.
    pub(crate) async fn learned_agents(&self, agents: &[Agent]) -> Result<Vec<Agent>, Error> {
        let (config, mut agents) = (&self.project.config, agents.to_vec());
        let Some(board) = self.history().await? else { return Ok(agents) };
        let mut examples: HashMap<_, _> =
            agents.iter_mut().map(|agent| (&agent.id, &mut agent.hints.examples)).collect();
        for Example { agent, text, correction } in board.examples().await? {
            let is_fallback = agent.as_str().eq_ignore_ascii_case(&config.routing.fallback);
            let applies = correction || (config.learning.enabled && !is_fallback);
            if let Some(own) = examples.get_mut(&agent).filter(|own| applies && !own.contains(&text)) {
                own.push(text);
            }
        }
        Ok(agents)
    }

    /// Records the user's word that tasks like `text` are for `agent`, which may be of any roster.
    #[doc(hidden)]
    pub async fn correct(&self, agent: &Agent, text: &str) -> Result<(), Error> {
        if !(agent.enabled && agent.auto_route) {
            let why = if agent.enabled { "works only when it is named" } else { "is disabled" };
            return Err(Problem::new(format!("no task is routed to `{}`, which {why}", agent.id)).into());
        }
        if text.trim().is_empty() {
            return Err(Problem::new("the task is empty").into());
        }
        self.board().await?.add_correction(&agent.id, text).await
    }

    pub async fn leaderboard(&self, scope: &Scope) -> Result<Vec<Row>, Error> {
        let position = match &scope.position {
            Some(name) => Some(self.roster()?.positions().canonical(name)),
            None => None,
        };
        let Some(board) = self.history().await? else { return Ok(Vec::new()) };
        Ok(leaderboard::rank(board.totals(&Scope { position, ..scope.clone() }).await?))
    }

    /// The bounties that were credited, newest first.
    pub async fn ledger(&self, limit: u32) -> Result<Vec<Payment>, Error> {
        let Some(board) = self.history().await? else { return Ok(Vec::new()) };
        board.ledger(limit).await
    }
}
