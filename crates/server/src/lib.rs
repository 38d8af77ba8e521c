//! A board, served over HTTP.
//!
//! Every rule about who may do what is in [`callboard_engine::board::Session`]. A handler only translates
//! between HTTP and the board. Besides that, this crate checks each request's host, token and size.

mod a2a;
mod agent_socket;
mod connections;
mod dashboard;
mod extract;
mod guard;
mod jobs;
mod mcp;
mod metrics;
mod openapi;
mod peer;
mod rates;
mod rejection;
mod replying;
mod routes;
mod thread;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use callboard_engine::board::Service;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use crate::agent_socket::agent_front;
use crate::dashboard::Dashboard;
pub use crate::dashboard::{Keys, Operator, serve_dashboard};
pub use crate::mcp::{ProjectSettings, serve_attempt, serve_project};
use crate::metrics::Metrics;
use crate::rates::Rates;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// Where to bind the listener. Requests may name the address that it got as their host.
    pub listen: SocketAddr,
    /// More names that requests may give as their host, such as a proxy's.
    pub hosts: Vec<String>,
    /// For each token. A whole minute's worth may come at once.
    pub requests_per_minute: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self { listen: (Ipv4Addr::LOCALHOST, 7411).into(), hosts: Vec::new(), requests_per_minute: 120_000 }
    }
}

struct App {
    service: Service,
    settings: Settings,
    rates: Rates,
    metrics: Metrics,
    stop: CancellationToken,
    report: Box<dyn Fn(String) + Send + Sync>,
}

impl App {
    fn new(
        service: &Service,
        settings: Settings,
        stop: CancellationToken,
        report: impl Fn(String) + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            service: service.until(stop.clone()),
            rates: Rates::new(settings.requests_per_minute),
            metrics: Metrics::new(),
            settings,
            stop,
            report: Box::new(report),
        })
    }
}

/// Serves the board and tends it until `stop`, and then lets the requests in hand finish.
///
/// `report` gets the server's own failures, such as its database's. A caller is told only that one happened.
pub async fn serve(
    service: Service,
    listener: TcpListener,
    settings: Settings,
    stop: CancellationToken,
    report: impl Fn(String) + Send + Sync + 'static,
) -> io::Result<()> {
    serve_for(None, service, listener, settings, stop, report).await
}

/// Like [`serve`], and the dashboard lets the `operator` work in the server's own project.
pub async fn serve_for(
    operator: Option<Operator>,
    service: Service,
    listener: TcpListener,
    settings: Settings,
    stop: CancellationToken,
    report: impl Fn(String) + Send + Sync + 'static,
) -> io::Result<()> {
    // The operator's runs need the board to save their work, so it stops after they have.
    let last = CancellationToken::new();
    let _stopped = last.drop_guard_ref();
    let app =
        App::new(&service, Settings { listen: listener.local_addr()?, ..settings }, last.clone(), report);
    let dashboard = Dashboard::of_server(&app, operator);
    let serving = connections::accept_tcp(listener, router(&app, dashboard.router()), last.clone());
    let closing = async {
        stop.cancelled().await;
        dashboard.close().await;
        last.cancel();
    };
    tokio::select! {
        _ = async { tokio::join!(serving, closing) } => Ok(()),
        never = service.tend(|error| (app.report)(error.to_string())) => match never {},
    }
}

fn router(app: &Arc<App>, pages: Router<Arc<App>>) -> Router {
    let (public, public_paths) = routes::public().split_for_parts();
    let (private, private_paths) = routes::private().split_for_parts();
    let document = openapi::document(public_paths, private_paths);
    private
        .route(openapi::PATH, get(([(CONTENT_TYPE, "application/json")], document)))
        .route(a2a::PATH, post(a2a::answer))
        .route(mcp::http::PATH, post(mcp::http::answer))
        .route_layer(from_fn_with_state(app.clone(), guard::sign_in))
        .merge(public)
        .route(a2a::CARD_PATH, get(a2a::card))
        .merge(pages)
        .fallback(rejection::no_such_route)
        .method_not_allowed_fallback(rejection::no_such_method)
        .layer(from_fn_with_state(app.clone(), guard::admit))
        .with_state(app.clone())
}
