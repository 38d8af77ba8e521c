//! Plans on a board. A run of one is a task, and its steps are reported as that task's events.

use async_trait::async_trait;
use callboard_core::plan::{Plan, PlanRun, StartingPoint};
use callboard_core::task::Lease;
use callboard_core::{Error, Problem, Task};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::calls::{on_lease, segment};
use super::transport::Call;
use super::wire::MAX_TASKS;
use super::{Board, Client, Session};
use crate::Sealed;

#[async_trait]
pub trait Plans: Sealed {
    /// Says what the lease's task runs in this round.
    async fn put_plan(&self, lease: &Lease, plan: &Plan, start: &StartingPoint) -> Result<(), Error>;
    /// The plan whose task's id is or starts with `id`, with its steps as they are now.
    async fn plan(&self, id: &str) -> Result<PlanRun, Error>;
    /// The tasks that are plans, newest first, up to [`MAX_TASKS`].
    async fn plans(&self, limit: u32) -> Result<Vec<Task>, Error>;
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PlanBody {
    pub plan: Plan,
    #[serde(default)]
    pub footing: StartingPoint,
}

#[derive(Debug, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PlansQuery {
    #[param(minimum = 1, maximum = 200, default = 50)]
    pub limit: Option<u32>,
}

#[async_trait]
impl Plans for Session {
    async fn put_plan(&self, lease: &Lease, plan: &Plan, start: &StartingPoint) -> Result<(), Error> {
        self.holds(lease).await?;
        if let Some(fault) = plan.faults().into_iter().next() {
            return Err(fault.problem.into());
        }
        Ok(self.store().put_plan(lease, plan, start, self.service.now()).await?)
    }

    async fn plan(&self, id: &str) -> Result<PlanRun, Error> {
        self.member()?;
        let id = self.task(id).await?.id;
        let unplanned =
            || Problem::new(format!("task {id} has no plan")).hint("`callboard plan list` lists the plans");
        self.store().plan(&id).await?.ok_or_else(|| Error::NotFound(unplanned()))
    }

    async fn plans(&self, limit: u32) -> Result<Vec<Task>, Error> {
        self.member()?;
        Ok(self.store().plans(limit.clamp(1, MAX_TASKS)).await?)
    }
}

#[async_trait]
impl Plans for Client {
    async fn put_plan(&self, lease: &Lease, plan: &Plan, start: &StartingPoint) -> Result<(), Error> {
        let body = PlanBody { plan: plan.clone(), footing: start.clone() };
        self.send(on_lease(Method::PUT, lease, "plan")?.json(&body)).await
    }

    async fn plan(&self, id: &str) -> Result<PlanRun, Error> {
        self.fetch_valid(Call::new(Method::GET, format!("plans/{}", segment(id)?))).await
    }

    async fn plans(&self, limit: u32) -> Result<Vec<Task>, Error> {
        let query = PlansQuery { limit: Some(limit.clamp(1, MAX_TASKS)) };
        self.fetch_valid(Call::new(Method::GET, "plans").query(&query)).await
    }
}
