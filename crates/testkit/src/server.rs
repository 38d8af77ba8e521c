use std::convert::Infallible;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{AppendHeaders, IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::sync::oneshot;

use crate::wire::{self, Wire};
use crate::{Reply, Request};

const JSON: &str = "application/json";

/// It runs on a thread of its own until it is dropped.
pub struct ModelServer {
    url: String,
    shared: Arc<Shared>,
    _running: oneshot::Sender<()>,
}

struct Shared {
    answer: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Request>>,
}

impl ModelServer {
    /// Gives each conversation these replies in order, moving on with every tool result. The last repeats.
    pub fn script<const N: usize>(replies: [Reply; N]) -> Self {
        Self::start(move |request| replies[request.turn.min(N - 1)].clone())
    }

    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let shared = Arc::new(Shared { answer: Box::new(answer), requests: Mutex::default() });
        let (url, running) = serve(Router::new().fallback(handle).with_state(shared.clone()));
        Self { url, shared, _running: running }
    }

    /// With no path.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The calls to a model so far.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }
}

/// Serves `app` on loopback until the sender is dropped, and gives its URL.
pub(crate) fn serve(app: Router) -> (String, oneshot::Sender<()>) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("loopback is up");
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (running, dropped) = oneshot::channel();
    std::thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            tokio::spawn(axum::serve(listener, app.layer(DefaultBodyLimit::disable())).into_future());
            let _ = dropped.await;
        });
    });
    (url, running)
}

async fn handle(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let (Some(wire), Ok(body)) = (wire::of(uri.path()), serde_json::from_slice::<Value>(&body)) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let headers =
        headers.iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap_or_default().into()));
    let mut requests = shared.requests.lock().unwrap();
    let request = Request {
        number: requests.len(),
        turn: wire.tool_results(&body),
        tools: wire::tool_names(&body["tools"]),
        path: uri.to_string(),
        headers: headers.collect(),
        body,
    };
    requests.push(request.clone());
    drop(requests);
    render(wire, &request, (shared.answer)(&request))
}

fn render(wire: &dyn Wire, request: &Request, reply: Reply) -> Response {
    let code = |status| StatusCode::from_u16(status).unwrap();
    match reply {
        Reply::Turn(turn) if wire.is_streamed(request) => {
            ([(CONTENT_TYPE, "text/event-stream")], wire.stream(request, &turn).concat()).into_response()
        }
        Reply::Turn(turn) => ([(CONTENT_TYPE, JSON)], wire.whole(request, &turn).to_string()).into_response(),
        Reply::Refuse { status, retry_after } => {
            let wait = retry_after.map(|seconds| [(RETRY_AFTER, seconds.to_string())]);
            let body = wire.error(status, code(status).canonical_reason().unwrap_or_default()).to_string();
            (code(status), wait, [(CONTENT_TYPE, JSON)], body).into_response()
        }
        Reply::Headed(headers, reply) => {
            (AppendHeaders(headers.iter().copied()), render(wire, request, *reply)).into_response()
        }
        Reply::HangUp => {
            Body::from_stream(stream::iter([Err::<Bytes, _>(std::io::Error::other("cut"))])).into_response()
        }
        Reply::Raw { status, content_type, body, stall } => {
            let body = stream::iter([Ok::<_, Infallible>(body)]).chain(stream::pending().take(stall.into()));
            (code(status), [(CONTENT_TYPE, content_type)], Body::from_stream(body)).into_response()
        }
    }
}
