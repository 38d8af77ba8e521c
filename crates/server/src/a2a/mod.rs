//! The board as an A2A agent: a message posts a task or replies to one, under its sender's token.

mod caller;
mod handler;
mod message;
mod posting;
mod view;

use std::sync::Arc;

use a2a::{
    A2AError, AgentCapabilities, AgentCard, AgentInterface, AgentSkill, HttpAuthSecurityScheme,
    JsonRpcRequest, JsonRpcResponse, SecurityScheme, TRANSPORT_PROTOCOL_JSONRPC,
};
use a2a_server::jsonrpc::jsonrpc_router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, HOST};
use axum::http::{HeaderMap, Method};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use callboard_engine::board::Session;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;

use self::caller::Caller;
use crate::App;
use crate::extract::RawBody;
use crate::guard::bearer;
use crate::rejection::Reply;

pub const PATH: &str = "/a2a";
pub const CARD_PATH: &str = a2a_server::WELL_KNOWN_AGENT_CARD_PATH;
const VERSION_HEADER: &str = "A2A-Version";

/// It needs no token, so it says nothing of the board's members or their agents.
pub async fn card(headers: HeaderMap) -> impl IntoResponse {
    let texts = |texts: &[&str]| texts.iter().map(|&text| text.to_owned()).collect::<Vec<_>>();
    let skill = AgentSkill {
        id: "task".into(),
        name: "Do a task".into(),
        description:
            "Gives a task to the agent that fits it best, checks the work, and returns the answer and \
                      a patch of the changes"
                .into(),
        tags: texts(&["code", "delegation", "verification"]),
        examples: Some(texts(&["Fix the failing date parser", "Add tests for the login form"])),
        input_modes: None,
        output_modes: None,
        security_requirements: None,
    };
    let token = HttpAuthSecurityScheme {
        scheme: "Bearer".into(),
        description: Some("A member's token, from `callboard member add`".into()),
        bearer_format: None,
    };
    let card = AgentCard {
        name: "Callboard".into(),
        description: "A shared board of AI agents that work on a software project".into(),
        version: env!("CARGO_PKG_VERSION").into(),
        supported_interfaces: vec![AgentInterface::new(origin(&headers) + PATH, TRANSPORT_PROTOCOL_JSONRPC)],
        capabilities: AgentCapabilities {
            streaming: Some(true),
            push_notifications: Some(false),
            ..AgentCapabilities::default()
        },
        default_input_modes: texts(&[
            "text/plain",
            "application/json",
            "image/png",
            "image/jpeg",
            "image/gif",
            "image/webp",
        ]),
        default_output_modes: texts(&[view::ANSWER_TYPE, view::PATCH_TYPE]),
        skills: vec![skill],
        provider: None,
        documentation_url: None,
        icon_url: None,
        security_schemes: Some([("token".into(), SecurityScheme::HttpAuth(token))].into()),
        security_requirements: Some(vec![[("token".into(), Vec::new())].into()]),
        signatures: None,
    };
    ([(CACHE_CONTROL, "private, max-age=300")], Json(card))
}

/// Hands a request that has got past the guards to the SDK, which speaks the JSON-RPC.
pub async fn answer(
    State(app): State<Arc<App>>,
    Extension(board): Extension<Session>,
    headers: HeaderMap,
    RawBody(body): RawBody,
) -> Reply<Response> {
    if !headers.contains_key(VERSION_HEADER)
        && let Ok(call) = serde_json::from_slice::<JsonRpcRequest>(&body)
    {
        // A request without the header means A2A 0.3. The SDK would refuse it without saying what to send.
        let message = format!("this server speaks A2A 1.0: send the header `{VERSION_HEADER}: 1.0`");
        let error = A2AError { message, ..A2AError::version_not_supported("0.3") };
        return Ok(Json(JsonRpcResponse::error(call.id, error.to_jsonrpc_error())).into_response());
    }
    let caller = Caller { app, board, token: bearer(&headers)?.to_owned(), origin: origin(&headers) };
    let mut request = Request::new(Body::from(body));
    (*request.method_mut(), *request.headers_mut()) = (Method::POST, headers);
    let Ok(response) = TowerToHyperService::new(jsonrpc_router(Arc::new(caller))).call(request).await;
    // The header asks nginx to pass each event on at once.
    Ok(([("x-accel-buffering", "no")], response).into_response())
}

/// This server, as the caller reached it. The guard has checked the host.
fn origin(headers: &HeaderMap) -> String {
    let secure = headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    format!("{}://{host}", if secure { "https" } else { "http" })
}
