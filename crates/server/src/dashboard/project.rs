//! The project that a dashboard has been lent: its files, its agents, and the runs started from the page.

use std::future::pending;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use callboard_core::TaskId;
use callboard_engine::board::Board;
use callboard_engine::{Engine, Error, Finding, Watch};
use tokio_util::sync::CancellationToken;

use crate::jobs::Jobs;

/// Asking a runner whether it is signed in starts its program.
const EXAMINED_FOR: Duration = Duration::from_secs(60);

pub(super) struct Project {
    first: Engine,
    pub jobs: Arc<Jobs>,
    ailments: Mutex<Option<(Instant, Vec<Finding>)>>,
}

impl Project {
    pub fn new(engine: Engine, stop: &CancellationToken) -> Self {
        let options = engine.options().clone();
        let front = crate::agent_front(options.supervisor.clone());
        Self {
            jobs: Jobs::new(options, front, stop.child_token()).into(),
            first: engine,
            ailments: Mutex::default(),
        }
    }

    pub fn name(&self) -> String {
        self.first.project().root.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn is_shared(&self) -> bool {
        self.first.is_shared()
    }

    pub async fn board(&self) -> Result<Arc<dyn Board>, Error> {
        self.first.board_handle().await
    }

    /// With the config and the agent files as they are now.
    pub async fn engine(&self) -> Result<Engine, Error> {
        self.first.reload().await
    }

    /// Ends the tasks of the project's processes that have died, as every command does when it starts.
    pub async fn recover(&self) {
        // One that cannot be recovered yet must not take the page down.
        let _ = Box::pin(self.first.recover()).await;
    }

    /// Starts work that goes on after the reply, and gives the first task that it tells of.
    pub async fn start(
        &self,
        work: impl AsyncFnOnce(&Engine, &Watch) -> Result<(), Error> + Send + 'static,
    ) -> Result<Option<TaskId>, Error> {
        self.jobs.start(pending(), async move |engine, watch, _| work(engine, watch).await).await
    }

    /// What keeps runners from working, as last examined.
    pub fn known_ailments(&self) -> Vec<Finding> {
        let known = self.ailments.lock().unwrap_or_else(PoisonError::into_inner);
        known.as_ref().map(|(_, findings)| findings.clone()).unwrap_or_default()
    }

    /// Examines the runners, unless that was done lately and `afresh` is not set.
    pub async fn examine(&self, afresh: bool) -> Result<(), Error> {
        let known = || self.ailments.lock().unwrap_or_else(PoisonError::into_inner);
        if afresh || known().as_ref().is_none_or(|(at, _)| at.elapsed() > EXAMINED_FOR) {
            let findings = self.engine().await?.ailing_runners().await?;
            *known() = Some((Instant::now(), findings));
        }
        Ok(())
    }
}
