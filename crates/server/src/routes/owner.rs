//! What the caller allows on their own agents. No route here can name another owner.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::StatusCode;
use callboard_core::board::{OwnerSettings, Terms};
use callboard_core::{MemberId, Task};
use callboard_engine::board::Board;
use callboard_engine::board::wire::StanceTaken;
use utoipa_axum::routes;

use super::members::MemberPath;
use super::{Routes, SignedIn, TaskPath, resolve};
use crate::extract::{Body, Path};
use crate::rejection::Reply;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_inbox))
        .routes(routes!(take_stance))
        .routes(routes!(get_consent))
        .routes(routes!(set_consent))
        .routes(routes!(get_settings, set_settings))
}

/// List the tasks that wait for the caller's approval
#[utoipa::path(get, path = "/inbox", tag = "consent",
    responses((status = 200, description = "The first 200, in the order in which they would be claimed", body = Vec<Task>)))]
async fn get_inbox(board: SignedIn) -> Reply<Json<Vec<Task>>> {
    Ok(Json(board.inbox().await?))
}

/// Approve or decline a task, or say that a worker passes on it
#[utoipa::path(put, path = "/tasks/{id}/stance", tag = "consent", params(TaskPath), request_body = StanceTaken,
    responses((status = 200, description = "The task", body = Task)))]
async fn take_stance(
    board: SignedIn,
    Path(path): Path<TaskPath>,
    Body(body): Body<StanceTaken>,
) -> Reply<Json<Task>> {
    Ok(Json(board.take_stance(&resolve(&board, &path.id).await?, &body.config_digest, &body.stance).await?))
}

/// Get the caller's terms for each other member
#[utoipa::path(get, path = "/consent", tag = "consent",
    responses((status = 200, description = "The terms, by member", body = BTreeMap<String, Terms>)))]
async fn get_consent(board: SignedIn) -> Reply<Json<BTreeMap<MemberId, Terms>>> {
    Ok(Json(board.terms().await?))
}

/// Set the caller's terms for one member
#[utoipa::path(put, path = "/consent/{name}", tag = "consent", params(MemberPath), request_body = Terms,
    responses((status = 204, description = "They are in force")))]
async fn set_consent(
    board: SignedIn,
    Path(member): Path<MemberPath>,
    Body(terms): Body<Terms>,
) -> Reply<StatusCode> {
    board.set_terms(&member.name, &terms).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Get the caller's switches for volunteering
#[utoipa::path(get, path = "/settings", tag = "consent",
    responses((status = 200, description = "The settings", body = OwnerSettings)))]
async fn get_settings(board: SignedIn) -> Reply<Json<OwnerSettings>> {
    Ok(Json(board.settings().await?))
}

/// Replace the caller's switches for volunteering
#[utoipa::path(put, path = "/settings", tag = "consent", request_body = Option<OwnerSettings>,
    responses((status = 204, description = "They are in force")))]
async fn set_settings(board: SignedIn, Body(settings): Body<OwnerSettings>) -> Reply<StatusCode> {
    board.set_settings(&settings).await?;
    Ok(StatusCode::NO_CONTENT)
}
