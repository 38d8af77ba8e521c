//! Teams, with their threads, shared state and deliverables.

use axum::Json;
use callboard_core::team::{Founding, Message, Move, Said, Saying, SharedState, StateWrite, Team, TeamId};
use callboard_engine::board::teams::{MAX_MESSAGES, MAX_TEAMS, TeamsQuery, ThreadQuery};
use callboard_engine::board::{Session, Teams};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{Created, Routes, SignedIn};
use crate::extract::{Body, Path, Query, page_size};
use crate::rejection::Reply;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_teams, found_team))
        .routes(routes!(get_team))
        .routes(routes!(steer_team))
        .routes(routes!(get_thread, say))
        .routes(routes!(get_shared_state, write_shared_state))
        .routes(routes!(delete_deliverable))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct TeamPath {
    /// A team's id, the start of one, or `last`: a member's newest, or the one that an attempt is on.
    id: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct DeliverablePath {
    /// A team's id, the start of one, or `last`.
    id: String,
    number: u32,
}

async fn resolve(board: &Session, id: &str) -> Reply<TeamId> {
    Ok(board.team(id).await?.id)
}

/// List teams, newest first
#[utoipa::path(get, path = "/teams", tag = "teams", params(TeamsQuery),
    responses((status = 200, description = "The teams", body = Vec<Team>)))]
async fn list_teams(board: SignedIn, Query(query): Query<TeamsQuery>) -> Reply<Json<Vec<Team>>> {
    Ok(Json(board.teams(page_size(query.limit, 50, MAX_TEAMS)?).await?))
}

/// Store a team that the caller's own process runs
#[utoipa::path(post, path = "/teams", tag = "teams", request_body = Founding,
    responses((status = 201, description = "The team", body = Team)))]
async fn found_team(board: SignedIn, Body(founding): Body<Founding>) -> Reply<Created<Team>> {
    Ok(Created(board.found_team(&founding).await?))
}

/// Get a team, with its steps, turns, deliverables and contributions
#[utoipa::path(get, path = "/teams/{id}", tag = "teams", params(TeamPath),
    responses((status = 200, description = "The team", body = Team)))]
async fn get_team(board: SignedIn, Path(path): Path<TeamPath>) -> Reply<Json<Team>> {
    Ok(Json(board.team(&path.id).await?))
}

/// Accept or cancel a team, or report what its process has done
#[utoipa::path(post, path = "/teams/{id}/moves", tag = "teams", params(TeamPath), request_body = Move,
    responses((status = 200, description = "The team", body = Team)))]
async fn steer_team(
    board: SignedIn,
    Path(path): Path<TeamPath>,
    Body(step): Body<Move>,
) -> Reply<Json<Team>> {
    Ok(Json(board.steer(&resolve(&board, &path.id).await?, &step).await?))
}

/// Read a team's thread, oldest first
#[utoipa::path(get, path = "/teams/{id}/messages", tag = "teams", params(TeamPath, ThreadQuery),
    responses((status = 200, description = "The messages", body = Vec<Message>)))]
async fn get_thread(
    board: SignedIn,
    Path(path): Path<TeamPath>,
    Query(query): Query<ThreadQuery>,
) -> Reply<Json<Vec<Message>>> {
    let limit = page_size(query.limit, 50, MAX_MESSAGES)?;
    Ok(Json(board.thread(&resolve(&board, &path.id).await?, query.after, limit).await?))
}

/// Write to a team's thread
#[utoipa::path(post, path = "/teams/{id}/messages", tag = "teams", params(TeamPath), request_body = Saying,
    responses((status = 201, description = "The message, and what became of its tags", body = Said)))]
async fn say(
    board: SignedIn,
    Path(path): Path<TeamPath>,
    Body(saying): Body<Saying>,
) -> Reply<Created<Said>> {
    Ok(Created(board.say(&resolve(&board, &path.id).await?, &saying).await?))
}

/// Read a team's shared state
#[utoipa::path(get, path = "/teams/{id}/state", tag = "teams", params(TeamPath),
    responses((status = 200, description = "The document and its version", body = SharedState)))]
async fn get_shared_state(board: SignedIn, Path(path): Path<TeamPath>) -> Reply<Json<SharedState>> {
    Ok(Json(board.shared_state(&resolve(&board, &path.id).await?).await?))
}

/// Replace a team's shared state; a stale version is a `conflict` that holds the current state
#[utoipa::path(put, path = "/teams/{id}/state", tag = "teams", params(TeamPath), request_body = StateWrite,
    responses((status = 200, description = "The new version", body = SharedState)))]
async fn write_shared_state(
    board: SignedIn,
    Path(path): Path<TeamPath>,
    Body(write): Body<StateWrite>,
) -> Reply<Json<SharedState>> {
    Ok(Json(board.write_shared_state(&resolve(&board, &path.id).await?, &write).await?))
}

/// Delete one of a team's deliverables
#[utoipa::path(delete, path = "/teams/{id}/deliverables/{number}", tag = "teams", params(DeliverablePath),
    responses((status = 200, description = "The team", body = Team)))]
async fn delete_deliverable(board: SignedIn, Path(path): Path<DeliverablePath>) -> Reply<Json<Team>> {
    Ok(Json(board.delete_deliverable(&resolve(&board, &path.id).await?, path.number).await?))
}
