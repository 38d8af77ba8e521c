//! The dashboard: pages made on the server, which a little script keeps up to date.
//!
//! A page reads the board only through [`Board`](callboard_engine::board::Board), as its visitor, so it can show
//! nothing that the API would not. What needs a project's files is offered only to the person who lent the project.

mod agents;
mod assets;
mod board;
mod compose;
mod diff;
mod door;
mod frame;
mod graph;
mod inbox;
mod keys;
mod leaderboard;
mod parts;
mod plans;
mod project;
mod shield;
mod task;
mod team;
mod usher;
mod visitor;
mod wait;

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use callboard_engine::Engine;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::door::Door;
pub use self::keys::Keys;
use self::project::Project;
pub(crate) use self::shield::no_such_page;
use crate::{App, Settings, connections, guard};

type Pages = Router<Arc<Dashboard>>;

pub(crate) struct Dashboard {
    door: Door,
    /// Cookies are shared by all the ports of a host, so the name has the port in it.
    cookie: String,
    project: Option<Arc<Project>>,
    stop: CancellationToken,
}

/// A server's own project, which it lends to whoever signs in with this token.
pub struct Operator {
    /// On the server's board, under that token.
    pub engine: Engine,
    pub token: String,
}

impl Dashboard {
    pub(crate) fn of_server(app: &Arc<App>, operator: Option<Operator>) -> Arc<Self> {
        let (engine, token) = operator.map(|operator| (operator.engine, operator.token)).unzip();
        Self::new(Door::Members { app: app.clone(), operator: token }, engine, &app.settings, &app.stop)
    }

    fn new(door: Door, engine: Option<Engine>, settings: &Settings, stop: &CancellationToken) -> Arc<Self> {
        Arc::new(Self {
            door,
            cookie: format!("callboard_{}", settings.listen.port()),
            project: engine.map(|engine| Project::new(engine, stop).into()),
            stop: stop.clone(),
        })
    }

    pub(crate) fn router<S>(self: &Arc<Self>) -> Router<S> {
        let pages = [
            agents::pages(),
            board::pages(),
            compose::pages(),
            diff::pages(),
            inbox::pages(),
            leaderboard::pages(),
            plans::pages(),
            task::pages(),
            team::pages(),
            usher::pages(),
            wait::pages(),
        ];
        (pages.into_iter().fold(Pages::new(), Pages::merge))
            .route("/sign-out", post(door::sign_out))
            .route_layer(from_fn_with_state(self.clone(), door::admit))
            .route("/sign-in", get(door::follow_link).post(door::sign_in))
            .route("/assets/{version}/{name}", get(assets::asset))
            .route_layer(from_fn(shield::shield))
            .with_state(self.clone())
    }

    /// Stops the runs that were started here, and returns once their work is saved.
    pub(crate) async fn close(&self) {
        if let Some(project) = &self.project {
            project.jobs.close().await;
        }
    }
}

/// Serves the dashboard alone, for one project and its board, to those who have one of `keys`.
pub async fn serve_dashboard(
    engine: Engine,
    listener: TcpListener,
    keys: Keys,
    stop: CancellationToken,
) -> io::Result<()> {
    let settings = Arc::new(Settings { listen: listener.local_addr()?, ..Settings::default() });
    let dashboard = Dashboard::new(Door::Keys(keys), Some(engine), &settings, &stop);
    let admit = move |request: Request, next: Next| {
        let checked = guard::check(&settings, &request);
        async move {
            match checked {
                Ok(()) => next.run(request).await,
                Err(rejection) => rejection.into_response(),
            }
        }
    };
    let router: Router = dashboard.router().fallback(shield::no_such_page).layer(from_fn(admit));
    connections::accept(connections::prompt(listener), move || router.clone(), |peer| peer, stop).await;
    dashboard.close().await;
    Ok(())
}
