//! Plans, with the states of their steps.

use axum::Json;
use axum::http::StatusCode;
use callboard_core::Task;
use callboard_core::plan::PlanRun;
use callboard_engine::board::wire::MAX_TASKS;
use callboard_engine::board::{PlanBody, Plans, PlansQuery};
use utoipa_axum::routes;

use super::leases::LeasePath;
use super::{Routes, SignedIn, TaskPath};
use crate::extract::{Body, Path, Query, page_size};
use crate::rejection::Reply;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_plans)).routes(routes!(get_plan)).routes(routes!(put_plan))
}

/// List the tasks that are plans, newest first
#[utoipa::path(get, path = "/plans", tag = "plans", params(PlansQuery),
    responses((status = 200, description = "The tasks", body = Vec<Task>)))]
async fn list_plans(board: SignedIn, Query(query): Query<PlansQuery>) -> Reply<Json<Vec<Task>>> {
    Ok(Json(board.plans(page_size(query.limit, 50, MAX_TASKS)?).await?))
}

/// Get a plan, with its steps as they are now
///
/// Its task has a `step` event whenever one starts, ends or is skipped.
#[utoipa::path(get, path = "/plans/{id}", tag = "plans", params(TaskPath),
    responses((status = 200, description = "The plan's task, with its steps", body = PlanRun)))]
async fn get_plan(board: SignedIn, Path(path): Path<TaskPath>) -> Reply<Json<PlanRun>> {
    Ok(Json(board.plan(&path.id).await?))
}

/// Store the plan that the caller runs in this round
///
/// The board runs nothing in it.
#[utoipa::path(put, path = "/leases/{task}/{epoch}/plan", tag = "plans", params(LeasePath), request_body = PlanBody,
    responses((status = 204, description = "It is stored")))]
async fn put_plan(
    board: SignedIn,
    Path(lease): Path<LeasePath>,
    Body(body): Body<PlanBody>,
) -> Reply<StatusCode> {
    board.put_plan(&lease.into(), &body.plan, &body.footing).await?;
    Ok(StatusCode::NO_CONTENT)
}
