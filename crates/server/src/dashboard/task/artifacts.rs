//! A log, a patch or an answer, as plain text.

use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{AppendHeaders, IntoResponse, Response};
use callboard_core::attempt::Artifact;
use callboard_core::{Attempt, Task};
use callboard_engine::attempt_meant;
use callboard_engine::board::wire::PieceQuery;

use crate::dashboard::visitor::Visitor;
use crate::extract::{Path, Query};
use crate::rejection::Reply;
use crate::routes::stream_artifact;

/// The name of an artifact goes after this.
pub fn url(task: &Task, attempt: &Attempt) -> String {
    format!("/tasks/{}/attempts/{}", task.id, attempt.number)
}

pub async fn read(
    visitor: Visitor,
    Path((id, number, kind)): Path<(String, u32, Artifact)>,
    Query(query): Query<PieceQuery>,
) -> Reply<Response> {
    let task = visitor.board.task(&id).await?;
    attempt_meant(&task, Some(number))?;
    let saved = (kind == Artifact::Patch)
        .then(|| (CONTENT_DISPOSITION, format!("attachment; filename=\"{}-{number}.patch\"", task.id)));
    let body = stream_artifact(visitor.board, task.id, number, kind, query.offset.unwrap_or(0));
    Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8")], AppendHeaders(saved), body).into_response())
}
