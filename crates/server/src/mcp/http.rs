//! Streamable HTTP, behind the same guards as the API.
//!
//! It keeps no sessions. Each request is its own token's, so none can be taken over or outlive a revocation, and
//! any server of a board can answer it.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use callboard_core::board::Caller;
use callboard_engine::board::Session;
use callboard_engine::board::wire::MAX_BODY_BYTES;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::{Audience, Handler, Source};
use crate::App;

pub const PATH: &str = "/mcp";

pub async fn answer(
    State(app): State<Arc<App>>,
    Extension(session): Extension<Session>,
    request: Request,
) -> Response {
    let audience = match session.caller() {
        Caller::Member(_) => Audience::Member,
        _ => Audience::Attempt,
    };
    let closing = app.stop.clone();
    let handler = Handler { audience, source: Source::Served(session), closing, app: Some(app) };
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        // The guard has checked the host and the origin, by the server's own settings.
        .disable_allowed_hosts()
        .with_max_request_body_bytes(MAX_BODY_BYTES);
    let sessions = Arc::<NeverSessionManager>::default();
    let service = StreamableHttpService::new(move || Ok(handler.clone()), sessions, config);
    service.handle(request).await.into_response()
}
