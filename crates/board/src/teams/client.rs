//! Teams on a server.

use async_trait::async_trait;
use callboard_core::team::{Founding, Message, Move, Said, Saying, SharedState, StateWrite, Team, TeamId};
use callboard_core::{Error, Problem, TaskId};
use reqwest::Method;

use super::{MAX_MESSAGES, MAX_TEAMS, Teams, TeamsQuery, ThreadQuery};
use crate::Client;
use crate::calls::{NamesTasks, segment};
use crate::transport::Call;

impl NamesTasks for Team {
    fn ids(&self) -> Vec<&TaskId> {
        let steps = self.steps.iter().filter_map(|step| step.task.as_ref());
        let turns = self.turns.iter().filter_map(|turn| turn.task.as_ref());
        steps.chain(turns).chain(&self.plans).chain([&self.task]).collect()
    }
}

fn on_team(method: Method, id: &str, rest: &str) -> Result<Call, Error> {
    let id = segment(id).map_err(|_| Error::NotFound(Problem::new(format!("there is no team `{id}`"))))?;
    Ok(Call::new(method, format!("teams/{id}{rest}")))
}

#[async_trait]
impl Teams for Client {
    async fn teams(&self, limit: u32) -> Result<Vec<Team>, Error> {
        let query = TeamsQuery { limit: Some(limit.clamp(1, MAX_TEAMS)) };
        self.fetch_valid(Call::new(Method::GET, "teams").query(&query)).await
    }

    async fn team(&self, id: &str) -> Result<Team, Error> {
        self.fetch_valid(on_team(Method::GET, id, "")?).await
    }

    async fn thread(&self, team: &TeamId, after: Option<u32>, limit: u32) -> Result<Vec<Message>, Error> {
        let query = ThreadQuery { after, limit: Some(limit.clamp(1, MAX_MESSAGES)) };
        self.transport.fetch(on_team(Method::GET, team.as_str(), "/messages")?.query(&query)).await
    }

    async fn say(&self, team: &TeamId, saying: &Saying) -> Result<Said, Error> {
        let call = on_team(Method::POST, team.as_str(), "/messages")?;
        self.transport.fetch(call.json(saying).at_most_once()).await
    }

    async fn shared_state(&self, team: &TeamId) -> Result<SharedState, Error> {
        self.transport.fetch(on_team(Method::GET, team.as_str(), "/state")?).await
    }

    async fn write_shared_state(&self, team: &TeamId, write: &StateWrite) -> Result<SharedState, Error> {
        self.transport.fetch(on_team(Method::PUT, team.as_str(), "/state")?.json(write).at_most_once()).await
    }

    async fn delete_deliverable(&self, team: &TeamId, number: u32) -> Result<Team, Error> {
        let call = on_team(Method::DELETE, team.as_str(), &format!("/deliverables/{number}"))?;
        self.fetch_valid(call.at_most_once()).await
    }

    async fn found_team(&self, founding: &Founding) -> Result<Team, Error> {
        self.fetch_valid(Call::new(Method::POST, "teams").json(founding).at_most_once()).await
    }

    async fn steer(&self, team: &TeamId, step: &Move) -> Result<Team, Error> {
        let call = on_team(Method::POST, team.as_str(), "/moves")?.json(step);
        let is_repeatable = matches!(
            step,
            Move::Called { .. } | Move::Step { .. } | Move::Looked { .. } | Move::Allow { .. }
        );
        self.fetch_valid(if is_repeatable { call } else { call.at_most_once() }).await
    }
}
