//! The project's own board, served on a socket to an agent at work.

use std::path::PathBuf;
use std::sync::LazyLock;

use callboard_engine::AgentFront;
use callboard_engine::board::Service;
use futures_util::future::BoxFuture;
use tokio::net::UnixListener;
use tokio_util::sync::CancellationToken;

use crate::{App, Settings, connections};

/// What an engine needs to let its agents call the board. `program` is the `callboard` executable.
pub fn agent_front(program: PathBuf) -> AgentFront {
    AgentFront { program, serve }
}

fn serve(service: Service, listener: UnixListener) -> BoxFuture<'static, ()> {
    // The router is built on the first connection, because most agents never call.
    let router = LazyLock::new(move || {
        // A failure of the database is only logged here. The run's own writes fail too, and they report it.
        let app = App::new(&service, Settings::default(), CancellationToken::new(), |text| {
            tracing::warn!("{text}")
        });
        crate::router(&app, axum::Router::new())
    });
    let local = Settings::default().listen;
    Box::pin(connections::accept(
        listener,
        move || (*router).clone(),
        move |_| local,
        CancellationToken::new(),
    ))
}
