//! For whoever runs the server.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use callboard_engine::board::Board;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{Routes, SignedIn};
use crate::App;
use crate::rejection::Reply;

pub fn public() -> Routes {
    Routes::new().routes(routes!(health))
}

pub fn private() -> Routes {
    Routes::new().routes(routes!(metrics))
}

#[derive(Serialize, ToSchema)]
struct Health {
    #[schema(example = "ok")]
    status: &'static str,
}

/// Check that the server can use its database
#[utoipa::path(get, path = "/healthz", tag = "operations",
    responses((status = 200, description = "It can", body = Health)))]
async fn health(State(app): State<Arc<App>>) -> Reply<Json<Health>> {
    app.service.ping().await?;
    Ok(Json(Health { status: "ok" }))
}

/// Get metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "operations",
    responses((status = 200, description = "The metrics", body = String, content_type = "application/openmetrics-text")))]
async fn metrics(State(app): State<Arc<App>>, board: SignedIn) -> Reply<impl IntoResponse> {
    let workers = board.offers().await?.len();
    let text = app.metrics.render(&app.service.counts().await?, workers);
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
