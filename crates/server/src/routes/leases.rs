//! Getting a lease on a task of one's own, and what the holder of any lease can do.

use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use callboard_core::task::Lease;
use callboard_core::{Event, Span, TaskId};
use callboard_engine::board::wire::{AttemptToken, Cancellation, Release, Renewal, Start, WaitQuery};
use callboard_engine::board::{Claims, Runs};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{Created, Routes, SignedIn, TaskPath, resolve};
use crate::extract::{Body, Path, Query};
use crate::rejection::Reply;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(start_task))
        .routes(routes!(restart_task))
        .routes(routes!(take_over_task))
        .routes(routes!(renew_lease))
        .routes(routes!(await_cancellation))
        .routes(routes!(record_event))
        .routes(routes!(release_lease))
        .routes(routes!(make_attempt_token))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct LeasePath {
    /// The task's whole id.
    task: TaskId,
    /// The lease's epoch, as the claim gave it.
    epoch: i64,
}

impl From<LeasePath> for Lease {
    fn from(LeasePath { task, epoch }: LeasePath) -> Self {
        Self { task, epoch }
    }
}

/// Store a task that the caller runs itself
///
/// No worker can ever claim it.
#[utoipa::path(post, path = "/tasks/{id}/start", tag = "leases", request_body = Start,
    params(("id" = String, Path, pattern = "^[0-9a-hjkmnp-tv-z]{10}$", description = "A new, random id")),
    responses((status = 201, description = "The lease on it", body = Lease)))]
async fn start_task(
    board: SignedIn,
    Path(id): Path<TaskId>,
    Body(start): Body<Start>,
) -> Reply<Created<Lease>> {
    Ok(Created(board.start(&id, &start.spec, &start.runs).await?))
}

/// Begin another round of a task that the caller started
#[utoipa::path(post, path = "/tasks/{id}/restart", tag = "leases", params(TaskPath), request_body = Start,
    responses((status = 200, description = "The lease on it", body = Lease)))]
async fn restart_task(
    board: SignedIn,
    Path(path): Path<TaskPath>,
    Body(start): Body<Start>,
) -> Reply<Json<Lease>> {
    Ok(Json(board.restart(&resolve(&board, &path.id).await?, &start.spec, &start.runs).await?))
}

/// Take a task that the caller started from a process of theirs that has died
#[utoipa::path(post, path = "/tasks/{id}/take-over", tag = "leases", params(TaskPath), request_body = Runs,
    responses((status = 200, description = "The new lease", body = Lease)))]
async fn take_over_task(
    board: SignedIn,
    Path(path): Path<TaskPath>,
    Body(runs): Body<Runs>,
) -> Reply<Json<Lease>> {
    Ok(Json(board.take_over(&resolve(&board, &path.id).await?, &runs).await?))
}

/// Renew a lease
#[utoipa::path(post, path = "/leases/{task}/{epoch}/renew", tag = "leases", params(LeasePath),
    request_body = Renewal, responses((status = 204, description = "It still holds")))]
async fn renew_lease(
    board: SignedIn,
    Path(lease): Path<LeasePath>,
    Body(renewal): Body<Renewal>,
) -> Reply<StatusCode> {
    board.renew(&lease.into(), renewal.lease).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Learn whether the task is to be cancelled
#[utoipa::path(get, path = "/leases/{task}/{epoch}/cancellation", tag = "leases", params(LeasePath, WaitQuery),
    responses((status = 200, description = "Whether it is", body = Cancellation)))]
async fn await_cancellation(
    board: SignedIn,
    Path(lease): Path<LeasePath>,
    Query(query): Query<WaitQuery>,
) -> Reply<Json<Cancellation>> {
    let wait = query.wait.map_or(Duration::ZERO, Span::duration);
    Ok(Json(Cancellation { requested: board.cancel_requested(&lease.into(), wait).await? }))
}

/// Record what has happened to the task
///
/// An `ended` event finishes the task and ends the lease.
#[utoipa::path(post, path = "/leases/{task}/{epoch}/events", tag = "leases", params(LeasePath),
    request_body = Event, responses((status = 204, description = "It is stored")))]
async fn record_event(
    board: SignedIn,
    Path(lease): Path<LeasePath>,
    Body(event): Body<Event>,
) -> Reply<StatusCode> {
    board.record(&lease.into(), &event).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Let a task go, for another worker to take
#[utoipa::path(post, path = "/leases/{task}/{epoch}/release", tag = "leases", params(LeasePath),
    request_body = Release, responses((status = 204, description = "The lease has ended")))]
async fn release_lease(
    board: SignedIn,
    Path(lease): Path<LeasePath>,
    Body(release): Body<Release>,
) -> Reply<StatusCode> {
    board.release(&lease.into(), &release.reason, release.gave_up.as_deref()).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Make a token with which an agent can post subtasks while the lease holds
#[utoipa::path(post, path = "/leases/{task}/{epoch}/token", tag = "leases", params(LeasePath),
    responses((status = 201, description = "The token, which is shown only this once", body = AttemptToken)))]
async fn make_attempt_token(board: SignedIn, Path(lease): Path<LeasePath>) -> Reply<Created<AttemptToken>> {
    Ok(Created(AttemptToken { token: board.attempt_token(&lease.into()).await? }))
}
