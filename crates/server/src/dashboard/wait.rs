//! How the script hears that its page is out of date: a request that is answered when something has happened.
//!
//! Unlike a stream it is signed in afresh each time, and a tab that is hidden soon holds no connection.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use callboard_core::TaskId;
use serde::Deserialize;

use super::Dashboard;
use super::visitor::Visitor;
use crate::extract::Query;
use crate::rejection::Reply;

/// Notes, offers and settings change with no event, so every page is read again this often.
const LONGEST_WAIT_SECONDS: u64 = 10;

/// What makes a page out of date.
#[derive(Clone, Copy)]
pub(super) enum Refresh<'a> {
    AnyEvent,
    /// This task's events. A log grows with no event, so one that runs is looked at each second.
    Task {
        id: &'a TaskId,
        is_running: bool,
    },
    /// No event does. The page costs more to make, so it is read again only after the longest wait.
    Slowly,
}

impl Refresh<'_> {
    pub fn url(self, after: i64) -> String {
        match self {
            Self::AnyEvent => format!("/wait?after={after}"),
            Self::Task { id, is_running: true } => format!("/wait?after={after}&task={id}&seconds=1"),
            Self::Task { id, .. } => format!("/wait?after={after}&task={id}"),
            Self::Slowly => format!("/wait?after={}", i64::MAX),
        }
    }
}

#[derive(Deserialize)]
pub struct Wait {
    after: i64,
    task: Option<TaskId>,
    seconds: Option<u64>,
}

pub async fn wait(
    State(dashboard): State<Arc<Dashboard>>,
    visitor: Visitor,
    Query(wait): Query<Wait>,
) -> Reply<StatusCode> {
    let patience =
        Duration::from_secs(wait.seconds.unwrap_or(LONGEST_WAIT_SECONDS).min(LONGEST_WAIT_SECONDS));
    let event = visitor.board.events(wait.task.as_ref(), wait.after, 1, patience);
    let heard = dashboard.stop.run_until_cancelled(event).await.transpose()?;
    if let Some(project) = visitor.project.filter(|_| heard.is_some_and(|events| events.is_empty())) {
        // This is spawned because a request is dropped when its tab closes, and that must not cut recovery short.
        tokio::spawn(async move { project.recover().await });
    }
    Ok(StatusCode::NO_CONTENT)
}
