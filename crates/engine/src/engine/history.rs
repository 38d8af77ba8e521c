//! What the history says: what was done, who leads, and who was paid.

use callboard_board::Filter;
use callboard_core::attempt::Artifact;
use callboard_core::leaderboard::{self, Row, Scope};
use callboard_core::plan::PlanRun;
use callboard_core::{Agent, Error, Problem, Task, TaskId};
use callboard_store::Payment;

use super::Engine;
use crate::connection::Reader;

/// How far back `last` looks for a plan of the caller's own.
const RECENT_PLANS: u32 = 200;

impl Engine {
    /// Newest first.
    pub async fn tasks(&self, filter: &Filter) -> Result<Vec<Task>, Error> {
        self.connection.tasks(filter).await
    }

    /// The task whose id is or starts with `id`, or the newest for `last`.
    pub async fn task(&self, id: &str) -> Result<Task, Error> {
        self.connection.task(id).await
    }

    pub async fn read(&self, task: &TaskId, attempt: u32, kind: Artifact) -> Result<Reader<'_>, Error> {
        self.connection.read(task, attempt, kind).await
    }

    /// The plan whose id is or starts with `id`, or the caller's newest for `last`.
    pub async fn plan(&self, id: &str) -> Result<PlanRun, Error> {
        let none = || {
            Error::NotFound(Problem::new("no plan has been run").hint("`callboard plan run FILE` runs one"))
        };
        let board = self.connection.history().await?.ok_or_else(none)?;
        if id != "last" {
            return board.plan(id).await;
        }
        let me = board.me().await?.name;
        let own = board
            .plans(RECENT_PLANS)
            .await?
            .into_iter()
            .filter(|task| task.poster == me || !self.is_shared());
        let newest = own.min_by_key(|task| !self.connection.was_started_here(task));
        board.plan(newest.ok_or_else(none)?.id.as_str()).await
    }

    /// The tasks that are plans, newest first.
    pub async fn plans(&self, limit: u32) -> Result<Vec<Task>, Error> {
        match self.connection.history().await? {
            Some(board) => board.plans(limit).await,
            None => Ok(Vec::new()),
        }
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
        let Some(board) = self.connection.history().await? else { return Ok(Vec::new()) };
        Ok(leaderboard::rank(board.totals(&Scope { position, ..scope.clone() }).await?))
    }

    /// The bounties that were credited, newest first.
    pub async fn ledger(&self, limit: u32) -> Result<Vec<Payment>, Error> {
        let Some(board) = self.connection.history().await? else { return Ok(Vec::new()) };
        board.ledger(limit).await
    }
}
