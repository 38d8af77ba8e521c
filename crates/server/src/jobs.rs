//! The runs and claims that an MCP client or the dashboard has started. They outlast the call, and end with
//! this process.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use callboard_core::log::OrLog;
use callboard_core::{Problem, TaskId};
use callboard_engine::{Engine, Error, Handover, Options, Watch};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

/// The most jobs that may run at once. A model in a loop must not be able to start agents without end.
const MAX_JOBS: usize = 8;

pub struct Jobs {
    options: Options,
    closing: CancellationToken,
    running: Mutex<Vec<Arc<Job>>>,
    /// The last job for each task.
    by_task: Mutex<HashMap<TaskId, Arc<Job>>>,
}

pub struct Job {
    pub stop: CancellationToken,
    /// Cancelled once its processes and workspaces are gone.
    pub ended: CancellationToken,
    /// For a claim, the workspace that waits for the client's work.
    handover: watch::Sender<Option<Handover>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Jobs {
    pub fn new(options: Options, closing: CancellationToken) -> Self {
        Self { options, closing, running: Mutex::default(), by_task: Mutex::default() }
    }

    pub async fn open(&self) -> Result<Engine, Error> {
        let engine = Engine::open(self.options.clone()).await?;
        // A task that cannot be recovered yet must not lock the client out of the others.
        engine.recover().await.or_log("recover the tasks that were cut short");
        Ok(engine.with_agent_front(crate::agent_front(self.options.supervisor.clone())))
    }

    /// The job that holds this task now.
    pub fn holding(&self, task: &TaskId) -> Option<Arc<Job>> {
        lock(&self.by_task).get(task).filter(|job| !job.ended.is_cancelled()).cloned()
    }

    /// Notes that the job which holds the task `held` goes on to work on the task `also`.
    pub fn share(&self, held: &TaskId, also: &TaskId) {
        let mut by_task = lock(&self.by_task);
        if let Some(job) = by_task.get(held).cloned() {
            by_task.insert(also.clone(), job);
        }
    }

    /// Starts `work` with an engine of its own, and gives the task's id as soon as it has one. Gives `None` if the
    /// work ends without an event. If `abandoned` resolves first, the work is stopped and this gives `None` too.
    pub async fn start(
        self: &Arc<Self>,
        abandoned: impl Future<Output = ()>,
        work: impl AsyncFnOnce(&Engine, &Watch, mpsc::UnboundedSender<Handover>) -> Result<(), Error>
        + Send
        + 'static,
    ) -> Result<Option<TaskId>, Error> {
        let job = self.admit()?;
        let (news, mut heard) = mpsc::channel(1);
        let told = news.clone();
        // Only the first event is received, for its task's id. Sending the later ones fails, which is harmless.
        let mut watch = Watch::new(move |task, _| drop(told.try_send(Ok(task.clone()))));
        watch.stop = job.stop.clone();
        let (jobs, own) = (self.clone(), job.clone());
        let working = async move || {
            let _ended = own.ended.drop_guard_ref();
            let (handovers, mut handed) = mpsc::unbounded_channel();
            let engine = jobs.open().await?;
            let passing_on = async {
                while let Some(handover) = handed.recv().await {
                    own.handover.send_replace(Some(handover));
                }
            };
            let (result, ()) =
                tokio::join!(engine.with_usher(None, Box::pin(work(&engine, &watch, handovers))), passing_on);
            engine.close().await;
            result
        };
        // On a thread of its own, so that no other call can hold up the renewal of its lease.
        tokio::task::spawn_blocking(move || {
            if let Err(error) = Handle::current().block_on(Box::pin(working())) {
                tracing::warn!("a job has failed: {error}");
                // The caller gets the error only if it is still waiting for the task's id.
                drop(news.try_send(Err(error)));
            }
        });

        let id = tokio::select! {
            biased;
            // The caller has gone and would never learn the id, so nobody could follow the task.
            () = abandoned => None,
            first = heard.recv() => first.transpose()?,
        };
        match &id {
            Some(id) => {
                let mut by_task = lock(&self.by_task);
                by_task.retain(|_, job| !job.ended.is_cancelled());
                by_task.insert(id.clone(), job);
            }
            None => job.stop.cancel(),
        }
        Ok(id)
    }

    fn admit(&self) -> Result<Arc<Job>, Error> {
        let mut running = lock(&self.running);
        running.retain(|job| !job.ended.is_cancelled());
        if running.len() >= MAX_JOBS {
            let problem = Problem::new(format!("{MAX_JOBS} tasks are already running here"));
            return Err(Error::Refused(problem.hint("wait for one, or cancel one")));
        }
        let (stop, ended) = (self.closing.child_token(), CancellationToken::new());
        let job = Arc::new(Job { stop, ended, handover: watch::Sender::new(None) });
        running.push(job.clone());
        Ok(job)
    }

    /// Stops them all, and returns once their work is saved and their processes are gone.
    pub async fn close(&self) {
        self.closing.cancel();
        let running = lock(&self.running).clone();
        for job in running {
            job.ended.cancelled().await;
        }
    }
}

impl Job {
    /// What `view` makes of the workspace that waits for the client's work.
    pub fn workspace<T>(&self, view: impl FnOnce(&Handover) -> T) -> Option<T> {
        self.handover.borrow().as_ref().filter(|handover| !handover.has_lapsed()).map(view)
    }

    pub fn take_handover(&self) -> Option<Handover> {
        self.handover.send_replace(None).filter(|handover| !handover.has_lapsed())
    }

    /// Resolves when it is the client's turn to work, or the job has ended.
    pub async fn needs_client(&self) {
        let mut handover = self.handover.subscribe();
        let is_open = |handover: &Option<Handover>| handover.as_ref().is_some_and(|open| !open.has_lapsed());
        self.ended.run_until_cancelled(async { handover.wait_for(is_open).await.is_ok() }).await;
    }
}
