//! Teams on a board: their course, their thread, their shared state and their deliverables.

mod client;
mod listening;
mod session;

use async_trait::async_trait;
use callboard_core::Error;
use callboard_core::team::{Founding, Message, Move, Said, Saying, SharedState, StateWrite, Team, TeamId};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use crate::Sealed;

pub const MAX_TEAMS: u32 = 200;
pub const MAX_MESSAGES: u32 = 200;

#[derive(Debug, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct TeamsQuery {
    #[param(minimum = 1, maximum = 200, default = 50)]
    pub limit: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ThreadQuery {
    /// Only messages whose `number` is greater. Without it, the latest.
    pub after: Option<u32>,
    #[param(minimum = 1, maximum = 200, default = 50)]
    pub limit: Option<u32>,
}

/// Members read every team, and only its owner writes to one. An attempt's token is a seat's, if its task is
/// that seat's work for the team: it reads that team, writes to its thread and shared state, and nothing more.
#[async_trait]
pub trait Teams: Sealed {
    /// Newest first, and at most [`MAX_TEAMS`].
    async fn teams(&self, limit: u32) -> Result<Vec<Team>, Error>;
    /// The team whose id is or starts with `id`. `last` is a member's newest, or the one that an attempt is on.
    async fn team(&self, id: &str) -> Result<Team, Error>;
    /// The messages after the one numbered `after`, or else the latest. Oldest first, and at most [`MAX_MESSAGES`].
    async fn thread(&self, team: &TeamId, after: Option<u32>, limit: u32) -> Result<Vec<Message>, Error>;
    /// Writes to the thread, which is also how a teammate hands in a deliverable.
    async fn say(&self, team: &TeamId, saying: &Saying) -> Result<Said, Error>;
    async fn shared_state(&self, team: &TeamId) -> Result<SharedState, Error>;
    /// A stale version is an [`Error::Conflict`], which holds the current state.
    async fn write_shared_state(&self, team: &TeamId, write: &StateWrite) -> Result<SharedState, Error>;
    async fn delete_deliverable(&self, team: &TeamId, number: u32) -> Result<Team, Error>;

    async fn found_team(&self, founding: &Founding) -> Result<Team, Error>;
    async fn steer(&self, team: &TeamId, step: &Move) -> Result<Team, Error>;
}
