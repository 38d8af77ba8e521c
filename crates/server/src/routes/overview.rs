//! The board at a glance.

use axum::Json;
use callboard_core::board::Posting;
use callboard_engine::board::wire::ScopeQuery;
use callboard_engine::board::{DaySpend, Forecast, Overview, Summary};
use utoipa_axum::routes;

use super::record::scope;
use super::{Routes, SignedIn};
use crate::extract::{Body, Query};
use crate::rejection::Reply;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_summary)).routes(routes!(get_spend)).routes(routes!(forecast))
}

/// Count the tasks by status, and those that wait for the caller
#[utoipa::path(get, path = "/summary", tag = "tasks",
    responses((status = 200, description = "The counts", body = Summary)))]
async fn get_summary(board: SignedIn) -> Reply<Json<Summary>> {
    Ok(Json(board.summary().await?))
}

/// Get what attempts have cost, day by day
///
/// `by` has no effect.
#[utoipa::path(get, path = "/spend", tag = "record", params(ScopeQuery),
    responses((status = 200, description = "The days that had any attempt, oldest first", body = Vec<DaySpend>)))]
async fn get_spend(board: SignedIn, Query(query): Query<ScopeQuery>) -> Reply<Json<Vec<DaySpend>>> {
    Ok(Json(board.spend(&scope(query)).await?))
}

/// Say who would get a task, without posting it
#[utoipa::path(post, path = "/forecast", tag = "tasks", request_body = Posting,
    responses((status = 200, description = "Who, and why", body = Forecast)))]
async fn forecast(board: SignedIn, Body(posting): Body<Posting>) -> Reply<Json<Forecast>> {
    Ok(Json(board.forecast(&posting).await?))
}
