//! Offering agents and getting tasks for them. A worker's name can be any line of text, so it is never in a path.

use axum::Json;
use axum::http::StatusCode;
use callboard_core::board::{Offer, Question};
use callboard_engine::board::wire::{Volunteered, Volunteering, Withdrawal};
use callboard_engine::board::{Board, Claims, Next, OnOffer, Poll};
use utoipa_axum::routes;

use super::{Routes, SignedIn, TaskPath, resolve};
use crate::extract::{Body, Path};
use crate::rejection::Reply;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_workers, offer))
        .routes(routes!(withdraw))
        .routes(routes!(next))
        .routes(routes!(volunteer))
        .routes(routes!(record_question))
}

/// List the workers on the board, with their agents
#[utoipa::path(get, path = "/workers", tag = "workers",
    responses((status = 200, description = "The offers in force", body = Vec<OnOffer>)))]
async fn list_workers(board: SignedIn) -> Reply<Json<Vec<OnOffer>>> {
    Ok(Json(board.offers().await?))
}

/// Put a worker's agents on offer, or keep them there
///
/// An offer holds for three times its lease, but at least 15 seconds and at most 3 minutes.
#[utoipa::path(post, path = "/workers", tag = "workers", request_body = Offer,
    responses((status = 204, description = "The offer is in force")))]
async fn offer(board: SignedIn, Body(offer): Body<Offer>) -> Reply<StatusCode> {
    board.offer(&offer).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Take one of the caller's workers off the board
#[utoipa::path(post, path = "/workers/withdraw", tag = "workers", request_body = Withdrawal,
    responses((status = 204, description = "It offers nothing")))]
async fn withdraw(board: SignedIn, Body(body): Body<Withdrawal>) -> Reply<StatusCode> {
    board.withdraw(&body.worker).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Claim a task, or wait for one
///
/// 404 means that the worker's offer has lapsed.
#[utoipa::path(post, path = "/workers/next", tag = "workers", request_body = Poll,
    responses((status = 200, description = "What the worker is to do", body = Next)))]
async fn next(board: SignedIn, Body(poll): Body<Poll>) -> Reply<Json<Next>> {
    Ok(Json(board.next(&poll).await?))
}

/// Claim a goal task that an agent has volunteered for
#[utoipa::path(post, path = "/workers/volunteer", tag = "workers", request_body = Volunteering,
    responses((status = 200, description = "The claim, if it was won", body = Volunteered)))]
async fn volunteer(board: SignedIn, Body(body): Body<Volunteering>) -> Reply<Json<Volunteered>> {
    Ok(Json(Volunteered { claim: board.volunteer(&body.offer, &body.task).await? }))
}

/// Store the receipt for asking an agent whether it volunteers
#[utoipa::path(post, path = "/tasks/{id}/questions", tag = "workers", params(TaskPath), request_body = Question,
    responses((status = 204, description = "It is stored")))]
async fn record_question(
    board: SignedIn,
    Path(path): Path<TaskPath>,
    Body(question): Body<Question>,
) -> Reply<StatusCode> {
    board.record_question(&resolve(&board, &path.id).await?, &question).await?;
    Ok(StatusCode::NO_CONTENT)
}
