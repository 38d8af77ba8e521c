//! `callboard mcp`: one client, on this process's stdin and stdout.

use std::path::PathBuf;
use std::sync::Arc;

use callboard_core::Problem;
use callboard_core::log::OrLog;
use callboard_engine::Options;
use callboard_engine::board::Client;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio_util::sync::CancellationToken;

use super::{Audience, Handler, Source};
use crate::jobs::Jobs;

const PIPE_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct ProjectSettings {
    pub options: Options,
    /// Files and folders whose agents are ranked and listed in place of the project's.
    pub roster: Vec<PathBuf>,
    /// Offers AutomatosX's two tools as well.
    pub automatosx: bool,
}

/// Serves a user's client until it goes or `stop`. Its runs are then cancelled, and its claims let go.
pub async fn serve_project(settings: ProjectSettings, stop: &CancellationToken) -> Result<(), Problem> {
    let (closing, audience) = (stop.child_token(), Audience::Project { automatosx: settings.automatosx });
    let jobs = Arc::new(Jobs::new(settings.options, closing.clone()));
    let source = Source::Project { jobs: jobs.clone(), roster: settings.roster };
    let served = serve(Handler { audience, source, closing, app: None }, stop).await;
    jobs.close().await;
    served
}

/// Serves an agent at work, whose attempt's token `board` has.
pub async fn serve_attempt(board: Client, stop: &CancellationToken) -> Result<(), Problem> {
    let (source, closing) = (Source::Attempt(board), stop.child_token());
    serve(Handler { audience: Audience::Attempt, source, closing, app: None }, stop).await
}

async fn serve(handler: Handler, stop: &CancellationToken) -> Result<(), Problem> {
    // After stdin ends, the SDK waits for the calls in hand. Stdin is copied through a pipe so that its end is seen
    // here first, and `closing` can stop the calls that are waiting.
    let ((input, mut feed), closing) = (tokio::io::duplex(PIPE_BYTES), handler.closing.clone());
    tokio::spawn(async move {
        let _closing = closing.drop_guard();
        tokio::io::copy(&mut tokio::io::stdin(), &mut feed).await.or_log("read the MCP client's input")
    });
    let failed = |error: &dyn std::error::Error| Problem::new(format!("the MCP connection failed: {error}"));
    match handler.serve_with_ct((input, tokio::io::stdout()), stop.child_token()).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|error| failed(&error)),
        Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => Ok(()),
        Err(error) => Err(failed(&error).hint("`callboard mcp` is for an MCP client to start")),
    }
}
