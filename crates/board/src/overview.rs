//! A board at a glance: how it stands, what it has cost, and who would get a task.

use async_trait::async_trait;
use callboard_core::board::Posting;
use callboard_core::leaderboard::Scope;
use callboard_core::{AgentId, Error, MemberId};
use callboard_store::{DaySpend, Summary};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::transport::Call;
use super::wire::ScopeQuery;
use super::{Client, Session};
use crate::Sealed;

#[async_trait]
pub trait Overview: Sealed {
    async fn summary(&self) -> Result<Summary, Error>;
    /// The days that had any attempt, oldest first.
    async fn spend(&self, scope: &Scope) -> Result<Vec<DaySpend>, Error>;
    /// What would become of a task if the caller posted it now. Nothing is stored.
    async fn forecast(&self, posting: &Posting) -> Result<Forecast, Error>;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Forecast {
    /// `None`: nobody on offer would get it, or it is for volunteers.
    pub agent: Option<AgentId>,
    /// The members whose workers might take it.
    pub owners: Vec<MemberId>,
    /// One of them would have to approve it first.
    pub needs_approval: bool,
    /// The chance that the agent is the right one, if it was matched with the task.
    pub confidence: Option<f64>,
    pub reason: String,
}

#[async_trait]
impl Overview for Session {
    async fn summary(&self) -> Result<Summary, Error> {
        Ok(self.store().summary(self.name()?).await?)
    }

    async fn spend(&self, scope: &Scope) -> Result<Vec<DaySpend>, Error> {
        self.member()?;
        Ok(self.store().spend(scope).await?)
    }

    async fn forecast(&self, posting: &Posting) -> Result<Forecast, Error> {
        let poster = self.name()?;
        posting.validate()?;
        self.service.forecast(poster, posting).await
    }
}

#[async_trait]
impl Overview for Client {
    async fn summary(&self) -> Result<Summary, Error> {
        self.transport.fetch(Call::new(Method::GET, "summary")).await
    }

    async fn spend(&self, scope: &Scope) -> Result<Vec<DaySpend>, Error> {
        let Scope { position, since, until, .. } = scope.clone();
        let query = ScopeQuery { by: None, position, since, until };
        self.transport.fetch(Call::new(Method::GET, "spend").query(&query)).await
    }

    async fn forecast(&self, posting: &Posting) -> Result<Forecast, Error> {
        self.transport.fetch(Call::new(Method::POST, "forecast").json(posting)).await
    }
}
