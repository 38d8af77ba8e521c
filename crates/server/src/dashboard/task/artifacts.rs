//! A log, a patch or an answer, as plain text.

use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::get;
use callboard_core::attempt::Artifact;
use callboard_core::{Attempt, Task};
use callboard_engine::board::wire::PieceQuery;
use callboard_engine::{Error, attempt_meant};
use futures_util::stream;

use crate::dashboard::Pages;
use crate::dashboard::visitor::Visitor;
use crate::extract::{Path, Query};
use crate::rejection::Reply;

pub fn pages() -> Pages {
    Pages::new().route("/tasks/{id}/attempts/{number}/{kind}", get(read))
}

/// The name of an artifact goes after this.
pub fn url(task: &Task, attempt: &Attempt) -> String {
    format!("/tasks/{}/attempts/{}", task.id, attempt.number)
}

/// From `offset` to the end, a piece at a time.
async fn read(
    visitor: Visitor,
    Path((id, number, kind)): Path<(String, u32, Artifact)>,
    Query(query): Query<PieceQuery>,
) -> Reply<Response> {
    let task = visitor.board.task(&id).await?;
    attempt_meant(&task, Some(number))?;
    let saved = (kind == Artifact::Patch)
        .then(|| (CONTENT_DISPOSITION, format!("attachment; filename=\"{}-{number}.patch\"", task.id)));
    let pieces = stream::try_unfold(query.offset.unwrap_or(0), move |offset| {
        let (board, id) = (visitor.board.clone(), task.id.clone());
        async move {
            let piece = board.read_artifact(&id, number, kind, offset).await?;
            let next = offset + piece.len() as u64;
            Ok::<_, Error>((!piece.is_empty()).then_some((piece, next)))
        }
    });
    Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8")], AppendHeaders(saved), Body::from_stream(pieces))
        .into_response())
}
