//! The project's own board, served on a socket to an agent at work.

use std::path::PathBuf;
use std::sync::LazyLock;

use callboard_engine::AgentFront;
use callboard_engine::board::Service;
use futures_util::future::BoxFuture;
use tokio::net::UnixListener;
use tokio_util::sync::CancellationToken;

use crate::{App, Settings, connections};

/// What an engine needs to give its agents a line to the board. `program` is the `callboard` executable.
pub fn agent_front(program: PathBuf) -> AgentFront {
    AgentFront { program, serve }
}

fn serve(service: Service, listener: UnixListener) -> BoxFuture<'static, ()> {
    // Most agents never call, and then pay nothing for the routes.
    let router = LazyLock::new(move || {
        // A database that fails here fails the run's own writes too, which report it.
        crate::router(
            &App::new(&service, Settings::default(), CancellationToken::new(), |_| {}),
            axum::Router::new(),
        )
    });
    let local = Settings::default().listen;
    Box::pin(connections::accept(
        listener,
        move || (*router).clone(),
        move |_| local,
        CancellationToken::new(),
    ))
}
