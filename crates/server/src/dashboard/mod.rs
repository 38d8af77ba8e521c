//! The dashboard: pages made on the server, which a little script keeps up to date.
//!
//! A page reads the board only through [`Board`](callboard_engine::board::Board), as its visitor, so it can show
//! nothing that the API would not. Actions that need a project's files are offered only to that project's owner.

mod agents;
mod assets;
mod attachments;
mod audition;
mod auth;
mod board;
mod compose;
mod diff;
mod frame;
mod graph;
mod hints;
mod inbox;
mod keys;
mod leaderboard;
mod parts;
mod plans;
mod policy;
mod project;
mod requests;
mod task;
mod team;
mod usher;
mod visitor;
mod wait;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::routing::{get, post};
use callboard_engine::Engine;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::auth::Access;
pub use self::keys::Keys;
pub(crate) use self::policy::no_such_page;
use self::project::Project;
use crate::rejection::Reply;
use crate::{App, Settings, connections, guard};

pub(crate) struct Dashboard {
    access: Access,
    /// Cookies are shared by all the ports of a host, so the name has the port in it.
    cookie: String,
    listen: SocketAddr,
    project: Option<Arc<Project>>,
    stop: CancellationToken,
}

/// The person who runs a server. Whoever signs in with this token may also work in the server's own project.
pub struct Operator {
    /// An engine that uses the server's board, with `token`.
    pub engine: Engine,
    pub token: String,
}

impl Dashboard {
    pub(crate) fn of_server(app: &Arc<App>, operator: Option<Operator>) -> Arc<Self> {
        let (engine, token) = operator.map(|operator| (operator.engine, operator.token)).unzip();
        Self::new(Access::Members { app: app.clone(), operator: token }, engine, &app.settings, &app.stop)
    }

    fn new(
        access: Access,
        engine: Option<Engine>,
        settings: &Settings,
        stop: &CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self {
            access,
            cookie: format!("callboard_{}", settings.listen.port()),
            listen: settings.listen,
            project: engine.map(|engine| Project::new(engine, stop).into()),
            stop: stop.clone(),
        })
    }

    pub(crate) fn router<S>(self: &Arc<Self>) -> Router<S> {
        Router::new()
            .route("/", get(board::board))
            .route("/agents", get(agents::page))
            .route("/agents/edit", get(agents::editor::page).post(agents::editor::save))
            .route("/attachments", post(attachments::upload))
            .route("/audition", get(audition::page))
            .route("/audition/{commit}", get(audition::task_page))
            .route("/consent", post(agents::sharing::consent))
            .route("/forecast", post(compose::forecast))
            .route("/leaderboard", get(leaderboard::page))
            .route("/needs-you", get(inbox::page))
            .route("/notes", post(usher::add))
            .route("/notes/{id}", post(usher::judge_note))
            .route("/plans", get(plans::page))
            .route("/runners/examine", post(inbox::examine))
            .route("/signals/{id}", post(usher::judge_signal))
            .route("/tasks", post(compose::submit))
            .route("/tasks/{id}", get(task::page))
            .route("/tasks/{id}/answer", post(requests::answer))
            .route("/tasks/{id}/apply", post(task::apply::apply))
            .route("/tasks/{id}/attachments/{digest}", get(attachments::read))
            .route("/tasks/{id}/attempts/{number}/{kind}", get(task::artifacts::read))
            .route("/tasks/{id}/cancel", post(task::actions::cancel))
            .route("/tasks/{id}/diff", get(diff::page))
            .route("/tasks/{id}/reject", post(task::actions::reject))
            .route("/tasks/{id}/reply", post(task::reply::send))
            .route("/tasks/{id}/retry", post(task::actions::retry))
            .route("/tasks/{id}/take-in", post(task::by_hand::take_in))
            .route("/teams/{id}", get(team::page))
            .route("/teams/{id}/accept", post(team::actions::accept))
            .route("/teams/{id}/cancel", post(team::actions::cancel))
            .route("/teams/{id}/resume", post(team::actions::resume))
            .route("/teams/{id}/rework", post(team::actions::rework))
            .route("/teams/{id}/say", post(team::actions::say))
            .route("/teams/{id}/state", post(team::actions::write_state))
            .route("/usher", get(usher::page))
            .route("/volunteering", post(agents::sharing::volunteer))
            .route("/wait", get(wait::wait))
            // Only the routes above this layer need a visitor who is signed in.
            .route_layer(from_fn_with_state(self.clone(), auth::admit))
            .route("/sign-in", get(auth::follow_link).post(auth::sign_in))
            .route("/sign-out", post(auth::sign_out))
            .route("/assets/{version}/{name}", get(assets::asset))
            .route_layer(from_fn(policy::apply))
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
    let dashboard = Dashboard::new(Access::Keys(keys), Some(engine), &settings, &stop);
    let admit = move |request: Request, next: Next| {
        let checked = guard::check(&settings, &request);
        async move {
            checked?;
            Reply::Ok(next.run(request).await)
        }
    };
    let router = dashboard.router().fallback(no_such_page).layer(from_fn(admit));
    connections::accept_tcp(listener, router, stop).await;
    dashboard.close().await;
    Ok(())
}
