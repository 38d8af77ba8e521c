//! What happens on the board, by the page or as a stream.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{self, KeepAlive, Sse};
use callboard_core::{Span, TaskId};
use callboard_engine::Error;
use callboard_engine::board::wire::{EventsQuery, MAX_EVENTS};
use callboard_engine::board::{Board, Recorded, Session};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{Routes, SignedIn, resolve};
use crate::App;
use crate::extract::{Query, page_size};
use crate::guard::bearer;
use crate::rejection::{Rejection, Reply};

const PAGE: u32 = 100;
/// How long a quiet stream can outlive its token. No event is sent in that time.
const TOKEN_CHECK: Duration = Duration::from_secs(5);

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_events)).routes(routes!(stream_events))
}

async fn task_meant(board: &Session, id: Option<&str>) -> Reply<Option<TaskId>> {
    let Some(id) = id else { return Ok(None) };
    resolve(board, id).await.map(Some)
}

/// List events, oldest first
#[utoipa::path(get, path = "/events", tag = "events", params(EventsQuery),
    responses((status = 200, description = "A page of events", body = Vec<Recorded>)))]
async fn list_events(board: SignedIn, Query(query): Query<EventsQuery>) -> Reply<Json<Vec<Recorded>>> {
    let limit = page_size(query.limit, PAGE, MAX_EVENTS)?;
    let task = task_meant(&board, query.task.as_deref()).await?;
    let wait = query.wait.map_or(Duration::ZERO, Span::duration);
    Ok(Json(board.events(task.as_ref(), query.after.unwrap_or(0), limit, wait).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct StreamQuery {
    /// Only this task's events.
    task: Option<String>,
    /// Start after this `seq`. With neither this nor `Last-Event-ID`, only new events are sent.
    after: Option<i64>,
}

/// Follow events as Server-Sent Events
///
/// Each message's `id` is the event's `seq`, and its `data` is the event as `/events` gives it.
#[utoipa::path(get, path = "/events/stream", tag = "events",
    params(StreamQuery, ("Last-Event-ID" = Option<i64>, Header, nullable = false,
        description = "Resume after this `seq`. It overrides `after`")),
    responses((status = 200, description = "A stream with no end", body = String, content_type = "text/event-stream")))]
async fn stream_events(
    State(app): State<Arc<App>>,
    board: SignedIn,
    headers: HeaderMap,
    Query(query): Query<StreamQuery>,
) -> Reply<impl IntoResponse> {
    let resumed = headers.get("last-event-id").map(|id| {
        let seq = id.to_str().ok().and_then(|id| id.parse().ok());
        seq.ok_or_else(|| Rejection::invalid("`Last-Event-ID` takes an event's `seq`"))
    });
    let after = match resumed.transpose()?.or(query.after) {
        Some(after) => after,
        None => app.service.last_event().await?,
    };
    let task = task_meant(&board, query.task.as_deref()).await?;
    // Read once before the stream starts, so that a refusal can still be sent as an HTTP status.
    board.events(task.as_ref(), after, 1, Duration::ZERO).await?;

    let follower = Follower { app, board: board.0, token: bearer(&headers)?.to_owned(), task, after };
    let pages = stream::unfold(follower, |mut follower| async { Some((follower.page().await?, follower)) });
    let messages = pages.flat_map(stream::iter).map(|event| {
        let data = serde_json::to_string(&event).expect("an event has only text for keys");
        Ok::<_, Infallible>(sse::Event::default().id(event.seq.to_string()).data(data))
    });
    // The header asks nginx to pass each message on at once.
    Ok(([("x-accel-buffering", "no")], Sse::new(messages).keep_alive(KeepAlive::default())))
}

/// Reads events for as long as its token is good and the server runs.
pub struct Follower {
    pub(crate) app: Arc<App>,
    pub board: Session,
    pub token: String,
    pub task: Option<TaskId>,
    pub after: i64,
}

impl Follower {
    /// `None` ends the stream.
    pub async fn page(&mut self) -> Option<Vec<Recorded>> {
        let read = async {
            let events = self.board.events(self.task.as_ref(), self.after, PAGE, TOKEN_CHECK).await?;
            // The token is checked after the read, so that nothing is sent once it has been revoked.
            self.app.service.sign_in(&self.token).await.map(|_| events)
        };
        if self.app.stop.is_cancelled() {
            return None;
        }
        match read.await {
            Ok(events) => {
                self.after = events.last().map_or(self.after, |event| event.seq);
                Some(events)
            }
            Err(Error::Unauthorized(_)) => None,
            Err(error) => {
                (self.app.report)(format!("an event stream ended: {error}"));
                None
            }
        }
    }
}
