//! The routes, one file for each group. A route is described in the OpenAPI document by being added here.

mod artifacts;
mod claims;
mod events;
mod leases;
mod members;
mod notes;
mod operations;
mod overview;
mod owner;
mod plans;
mod record;
mod tasks;
mod teams;
mod workers;

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use callboard_core::TaskId;
use callboard_engine::board::{Board, Session};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;

pub use self::artifacts::stream_artifact;
pub use self::events::Follower;
use crate::App;
use crate::rejection::Reply;

type Routes = OpenApiRouter<Arc<App>>;

/// The board as the request's token may use it.
type SignedIn = Extension<Session>;

/// A JSON reply with the status 201.
struct Created<T>(T);

impl<T: Serialize> IntoResponse for Created<T> {
    fn into_response(self) -> Response {
        (StatusCode::CREATED, Json(self.0)).into_response()
    }
}

/// The routes that need no token.
pub fn public() -> Routes {
    operations::public()
}

pub fn private() -> Routes {
    let api = tasks::routes()
        .merge(artifacts::routes())
        .merge(events::routes())
        .merge(workers::routes())
        .merge(claims::routes())
        .merge(leases::routes())
        .merge(notes::routes())
        .merge(plans::routes())
        .merge(overview::routes())
        .merge(owner::routes())
        .merge(teams::routes())
        .merge(members::routes())
        .merge(record::routes());
    operations::private().nest("/api/v1", api)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct TaskPath {
    /// A task's id, the start of one, or `last` for the caller's newest.
    id: String,
}

/// The task that `id` means. A whole id costs no read.
async fn resolve(board: &Session, id: &str) -> Reply<TaskId> {
    let whole = TaskId::from(id);
    Ok(if whole.is_well_formed() { whole } else { board.task(id).await?.id })
}
