//! One call of a tool: the board or project that it works on, and the client that waits for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use callboard_core::{Event, Problem, Status, Task, TaskId};
use callboard_engine::board::{Board, Client, Following, Session};
use callboard_engine::{Engine, Error, Filter, Handover, Roster, Watch};
use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use crate::jobs::{Job, Jobs};

/// How long another process is given to start the round for a reply that came while its task ran.
const NEXT_ROUND: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) enum Source {
    Project {
        jobs: Arc<Jobs>,
        /// Files and folders whose agents stand in for the project's.
        roster: Vec<std::path::PathBuf>,
    },
    /// The server's board, as the request's token may use it.
    Served(Session),
    /// The board that launched an agent, under its attempt's token.
    Attempt(Client),
}

pub(super) struct Call {
    pub source: Source,
    /// Opened for this call alone, so that it goes by the config and the roster as they are now.
    engine: Option<Engine>,
    request: RequestContext<RoleServer>,
    closing: CancellationToken,
    notified: AtomicU32,
}

impl Call {
    pub async fn open(
        source: &Source,
        request: RequestContext<RoleServer>,
        closing: CancellationToken,
    ) -> Result<Self, Error> {
        let engine = match source {
            Source::Project { jobs, .. } => Some(jobs.open().await?),
            Source::Served(_) | Source::Attempt(_) => None,
        };
        Ok(Self { source: source.clone(), engine, request, closing, notified: AtomicU32::new(0) })
    }

    pub async fn close(&self) {
        if let Some(engine) = &self.engine {
            engine.close().await;
        }
    }

    pub fn engine(&self) -> Option<&Engine> {
        self.engine.as_ref()
    }

    pub fn project(&self) -> Result<(&Engine, &Arc<Jobs>), Error> {
        match (&self.engine, &self.source) {
            (Some(engine), Source::Project { jobs, .. }) => Ok((engine, jobs)),
            _ => {
                Err(Error::Forbidden(Problem::new("this tool works only in a project, with `callboard mcp`")))
            }
        }
    }

    /// The job in this process that holds the task now.
    pub fn job_holding(&self, task: &TaskId) -> Option<Arc<Job>> {
        self.project().ok()?.1.holding(task)
    }

    pub async fn board(&self) -> Result<&dyn Board, Error> {
        match &self.source {
            Source::Project { .. } => self.project()?.0.board().await,
            Source::Served(session) => Ok(session),
            Source::Attempt(client) => Ok(client),
        }
    }

    /// In a project this asks the engine, which does not create a database if there is none yet.
    pub async fn task(&self, id: &str) -> Result<Task, Error> {
        match &self.engine {
            Some(engine) => engine.task(id.trim()).await,
            None => self.board().await?.task(id.trim()).await,
        }
    }

    pub async fn tasks(&self, filter: Filter) -> Result<Vec<Task>, Error> {
        match &self.engine {
            Some(engine) => engine.tasks(&filter).await,
            None => self.board().await?.tasks(&filter).await,
        }
    }

    /// The agents that the project's tools rank and list.
    pub fn roster(&self) -> Result<Roster, Error> {
        let only =
            if let Source::Project { roster, .. } = &self.source { roster.clone() } else { Vec::new() };
        Ok(self.project()?.0.load_roster(only)?)
    }

    /// Starts work in the project, and gives its task's id.
    pub async fn start(
        &self,
        work: impl AsyncFnOnce(&Engine, &Watch, UnboundedSender<Handover>) -> Result<(), Error> + Send + 'static,
    ) -> Result<TaskId, Error> {
        let started = self.project()?.1.start(self.abandoned(), work).await?;
        started.ok_or_else(|| Error::Refused(Problem::new("it was stopped before it started")))
    }

    /// Resolves when the client has cancelled this call, or has gone.
    pub async fn abandoned(&self) {
        self.closing.run_until_cancelled(self.request.ct.cancelled()).await;
    }

    /// Reports a task's progress until it has finished with its replies or is declined, `limit` has passed, or `until`
    /// resolves.
    pub async fn follow(
        &self,
        id: &TaskId,
        limit: Duration,
        until: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let board = self.board().await?;
        let following = async {
            let mut following = Following::new(board, id);
            let mut patience = Duration::MAX;
            while let Ok(news) = tokio::time::timeout(patience, following.news()).await {
                let (events, task) = news?;
                if let Some(news) = events.iter().rev().find_map(|recorded| describe(&recorded.event)) {
                    self.notify(news).await;
                }
                patience = match task.filter(|task| following.is_over(task)) {
                    None => Duration::MAX,
                    Some(task) => match self.wait_for_next_round(&task) {
                        Some(patience) => patience,
                        None => break,
                    },
                };
            }
            Ok(())
        };
        tokio::select! {
            biased;
            () = self.abandoned() => Ok(()),
            () = tokio::time::sleep(limit) => Ok(()),
            () = until => Ok(()),
            followed = following => followed,
        }
    }

    /// How long to wait for a task that has ended to go on with a reply. `None` if it is not about to.
    fn wait_for_next_round(&self, task: &Task) -> Option<Duration> {
        let has_reply = task.has_reply_due();
        // A plan goes on waiting for its answer while the step that asked works on it.
        let has_asking_step = task.spec.is_plan && task.status == Status::NeedsAnswer;
        match self.job_holding(&task.id) {
            Some(_) => (has_reply || has_asking_step).then_some(Duration::MAX),
            None => has_reply.then_some(NEXT_ROUND),
        }
    }

    /// The amount of work left is never known, so the progress figure only counts the notifications.
    async fn notify(&self, message: String) {
        let Some(token) = self.request.meta.get_progress_token() else { return };
        let count = self.notified.fetch_add(1, Ordering::Relaxed) + 1;
        let progress = ProgressNotificationParam::new(token, count.into()).with_message(message);
        // A client that has gone is noticed by `abandoned`.
        let _ = self.request.peer.notify_progress(progress).await;
    }
}

fn describe(event: &Event) -> Option<String> {
    Some(match event {
        Event::Posted => "posted".into(),
        Event::Claimed { holder } => format!("taken by {}", holder.owner),
        Event::Released { reason } => format!("open again: {reason}"),
        Event::Preparing { text: step } => step.clone(),
        Event::AttemptStarted { attempt } => format!("attempt {}: {}", attempt.number, attempt.entrant),
        Event::Progress { attempt, text: step, .. } => format!("attempt {attempt}: {step}"),
        Event::AttemptEnded { attempt } => format!("attempt {}: {}", attempt.number, attempt.outcome?),
        Event::Replied { reply } => format!("reply {}", reply.number),
        Event::Ended { ending } => ending.status().to_string(),
        _ => return None,
    })
}
