//! Accepting connections. `axum::serve` would wait for ever on a client that says nothing, also to shut down.

use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::serve::{Listener, ListenerExt};
use callboard_core::log::OrLog;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::peer::Peer;

/// How long a connection may take to send a request's head, and so how long it may idle.
const HEAD_TIMEOUT: Duration = Duration::from_secs(150);
/// How long the requests in hand get to finish.
const GRACE: Duration = Duration::from_secs(5);

pub async fn accept_tcp(listener: tokio::net::TcpListener, router: Router, stop: CancellationToken) {
    // TCP_NODELAY has small replies sent at once. Setting it fails only if the peer has already gone.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    accept(listener, move || router.clone(), |peer| peer, stop).await
}

pub async fn accept<L: Listener>(
    mut listener: L,
    router: impl Fn() -> Router,
    address: impl Fn(L::Addr) -> SocketAddr,
    stop: CancellationToken,
) {
    let mut connections = JoinSet::new();
    while let Some((stream, peer)) = stop.run_until_cancelled(Listener::accept(&mut listener)).await {
        while connections.try_join_next().is_some() {}
        let (router, peer, stop) =
            (TowerToHyperService::new(router()), Peer::new(address(peer)), stop.clone());
        let service = service_fn(move |mut request| {
            request.extensions_mut().insert(ConnectInfo(peer.address));
            request.extensions_mut().insert(peer.clone());
            router.call(request)
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIMEOUT)
            .serve_connection(TokioIo::new(stream), service);
        connections.spawn(async move {
            let mut connection = pin!(connection);
            if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                // A broken connection is its client's to notice.
                let _ = connection.await;
            }
        });
    }
    drop(listener);
    let finished = async { while connections.join_next().await.is_some() {} };
    tokio::time::timeout(GRACE, finished).await.or_log("finish the requests in hand");
}
