//! Attachments: the field that picks them, their upload, and how they are shown and read.

use axum::Json;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use callboard_core::conversation::Attachment;
use callboard_core::{Problem, Task};
use callboard_engine::board::wire::AttachmentQuery;
use maud::{Markup, html};

use super::visitor::Visitor;
use crate::extract::{Path, Query, RawBody};
use crate::rejection::Reply;

/// The script uploads each file in a request of its own, and sends what [`upload`] gave as the field's value.
pub(super) fn field() -> Markup {
    html! {
        label.attach {
            span.button.ghost { "Attach files" }
            input type="file" name="attachments" multiple data-most-bytes=(Attachment::MAX_BYTES);
        }
        span.attached data-keep aria-live="polite" {}
    }
}

/// The attachments among the values of [`field`].
pub(super) fn uploaded(values: &[String]) -> Result<Vec<Attachment>, Problem> {
    let read = |value: &String| {
        serde_json::from_str(value).map_err(|_| {
            Problem::new("a file was not uploaded, which needs JavaScript").hint("send the form without it")
        })
    };
    values.iter().filter(|value| !value.is_empty()).map(read).collect()
}

pub async fn upload(
    visitor: Visitor,
    Query(query): Query<AttachmentQuery>,
    RawBody(contents): RawBody,
) -> Reply<Json<Attachment>> {
    Ok(Json(visitor.board.attach(&query.name, &contents).await?))
}

/// Links to these attachments of `task`, with a small picture of each image.
pub(super) fn list(task: &Task, attachments: &[Attachment]) -> Markup {
    let is_image = |name: &str| {
        let extension = name.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
        ["png", "jpg", "jpeg", "gif", "webp"].contains(&extension.as_str())
    };
    html! {
        @if !attachments.is_empty() {
            ul.attachments aria-label="Attachments" {
                @for Attachment { name, bytes, digest } in attachments {
                    @let address = format!("/tasks/{}/attachments/{digest}", task.id);
                    li { a href=(address) target="_blank" {
                        @if is_image(name) { img src=(address) alt="" loading="lazy"; }
                        span { bdi { (name) } " " span.quiet { (size(*bytes)) } }
                    } }
                }
            }
        }
    }
}

fn size(bytes: u64) -> String {
    match bytes {
        ..1024 => format!("{bytes} B"),
        1024..1_048_576 => format!("{} KiB", bytes >> 10),
        _ => format!("{:.1} MiB", bytes as f64 / 1_048_576.0),
    }
}

/// They are anyone's bytes, so a browser shows only bitmaps and plain text, and saves all else.
pub async fn read(visitor: Visitor, Path((id, digest)): Path<(String, String)>) -> Reply<Response> {
    let task = visitor.board.task(&id).await?;
    let contents = visitor.board.read_attachment(&task.id, &digest).await?;
    let (kind, handling) = match Attachment::image_type(&contents) {
        Some(image) => (image, "inline"),
        None if str::from_utf8(&contents).is_ok() => ("text/plain; charset=utf-8", "inline"),
        None => ("application/octet-stream", "attachment"),
    };
    let name = task.attachments().find(|attachment| attachment.digest == digest).map_or("", |it| &it.name);
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c), "_");
    let disposition = format!("{handling}; filename=\"{name}\"");
    Ok(([(CONTENT_TYPE, kind)], [(CONTENT_DISPOSITION, disposition)], contents).into_response())
}
