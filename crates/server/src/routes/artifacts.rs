//! Patches, logs, answers and attachments. They are anyone's bytes, so no browser is ever told to show them.

use std::sync::Arc;

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use callboard_core::attempt::Artifact;
use callboard_core::conversation::Attachment;
use callboard_core::task::Lease;
use callboard_core::{Problem, TaskId};
use callboard_engine::Error;
use callboard_engine::board::wire::{AttachmentQuery, PieceQuery};
use callboard_engine::board::{Board, Claims};
use futures_util::stream::try_unfold;
use serde::Deserialize;
use utoipa::{IntoParams, PartialSchema, ToSchema};
use utoipa_axum::routes;

use super::leases::LeasePath;
use super::{Created, Routes, SignedIn, TaskPath, resolve};
use crate::extract::{Path, Query, RawBody};
use crate::rejection::Reply;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(read_artifact))
        .routes(routes!(write_artifact))
        .routes(routes!(upload_attachment))
        .routes(routes!(read_attachment))
}

#[derive(Clone, Copy, Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct ArtifactPath {
    /// The attempt's number.
    attempt: u32,
    kind: Artifact,
}

/// Describes a body that is any bytes.
struct Binary;

impl ToSchema for Binary {}

impl PartialSchema for Binary {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        use utoipa::openapi::{KnownFormat, ObjectBuilder, SchemaFormat, Type};
        let format = SchemaFormat::KnownFormat(KnownFormat::Binary);
        ObjectBuilder::new().schema_type(Type::String).format(Some(format)).into()
    }
}

/// Download an attempt's patch, log or answer
///
/// With `offset`, only the piece that starts there, which is empty at the end.
#[utoipa::path(get, path = "/tasks/{id}/attempts/{attempt}/artifacts/{kind}", tag = "tasks",
    params(TaskPath, ArtifactPath, PieceQuery),
    responses((status = 200, description = "Its bytes", body = Binary, content_type = "application/octet-stream")))]
async fn read_artifact(
    board: SignedIn,
    Path(task): Path<TaskPath>,
    Path(path): Path<ArtifactPath>,
    Query(query): Query<PieceQuery>,
) -> Reply<impl IntoResponse> {
    let body = if let Some(offset) = query.offset {
        let task = resolve(&board, &task.id).await?;
        board.read_artifact(&task, path.attempt, path.kind, offset).await?.into()
    } else {
        let task = board.task(&task.id).await?;
        if task.attempt(path.attempt).is_none() {
            let problem = Problem::new(format!("task {} has no attempt {}", task.id, path.attempt));
            return Err(Error::NotFound(problem).into());
        }
        stream_artifact(Arc::new(board.0), task.id, path.attempt, path.kind, 0)
    };
    Ok(([(CONTENT_TYPE, "application/octet-stream")], body))
}

/// An artifact from `offset` to its end, with one piece in memory at a time. A failure breaks the connection, so
/// that the client never takes a part for the whole.
pub fn stream_artifact(
    board: Arc<dyn Board>,
    task: TaskId,
    attempt: u32,
    kind: Artifact,
    offset: u64,
) -> Body {
    Body::from_stream(try_unfold((board, task, offset), move |(board, task, offset)| async move {
        let piece = board.read_artifact(&task, attempt, kind, offset).await?;
        let end = offset + piece.len() as u64;
        Ok::<_, Error>((end > offset).then_some((piece, (board, task, end))))
    }))
}

/// Upload a piece of a patch, log or answer
///
/// The body becomes the artifact's contents from `offset` on.
#[utoipa::path(put, path = "/leases/{task}/{epoch}/attempts/{attempt}/artifacts/{kind}", tag = "leases",
    params(LeasePath, ArtifactPath, PieceQuery),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = 204, description = "It is stored")))]
async fn write_artifact(
    board: SignedIn,
    Path(lease): Path<LeasePath>,
    Path(path): Path<ArtifactPath>,
    Query(query): Query<PieceQuery>,
    RawBody(bytes): RawBody,
) -> Reply<StatusCode> {
    let offset = query.offset.unwrap_or(0);
    board.write_artifact(&Lease::from(lease), path.attempt, path.kind, offset, &bytes).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Upload a file for a task or a reply
///
/// It may have up to 5 MiB. Put what this returns in `attachments`.
#[utoipa::path(post, path = "/attachments", tag = "tasks", params(AttachmentQuery),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = 201, description = "The attachment", body = Attachment)))]
async fn upload_attachment(
    board: SignedIn,
    Query(query): Query<AttachmentQuery>,
    RawBody(bytes): RawBody,
) -> Reply<Created<Attachment>> {
    Ok(Created(board.attach(&query.name, &bytes).await?))
}

/// Download one of a task's attachments
#[utoipa::path(get, path = "/tasks/{id}/attachments/{digest}", tag = "tasks",
    params(TaskPath, ("digest" = String, Path, description = "The attachment's digest")),
    responses((status = 200, description = "Its bytes", body = Binary, content_type = "application/octet-stream")))]
async fn read_attachment(
    board: SignedIn,
    Path((id, digest)): Path<(String, String)>,
) -> Reply<impl IntoResponse> {
    let contents = board.read_attachment(&resolve(&board, &id).await?, &digest).await?;
    Ok(([(CONTENT_TYPE, "application/octet-stream")], contents))
}
