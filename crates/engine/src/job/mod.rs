//! The loop: choose, attempt, verify, record. A run is one lane of it, and a race is several at once.

mod attempt;
mod desk;
mod halt;
mod lane;
mod meter;
mod prompt;
mod score;
mod stage;
mod verify;

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use callboard_core::task::{Ending, Lease};
use callboard_core::{Attempt, Entrant, Event, Outcome, Task, TaskSpec, Usage};
use callboard_runners::process::Spawner;
use callboard_runners::protect::Protection;
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

pub(crate) use self::desk::Desk;
use self::halt::Halt;
use self::stage::Stage;
use crate::lineup::Lineup;
use crate::tenure::Tenure;
use crate::{Engine, Error, Watch};

/// How often a worker looks whether `cancel` was called.
const CANCEL_POLL: Duration = Duration::from_millis(200);

/// What a round is for.
pub(crate) enum Assignment {
    Attempt(Lineup),
    /// Verifies the stored work of this attempt again. No agent runs.
    Verify(u32),
}

/// One round of work on a task.
struct Job<'a> {
    desk: &'a Desk<'a>,
    spawner: &'a Spawner,
    spec: &'a TaskSpec,
    round: u32,
    protection: Protection,
    stage: Stage,
    halt: &'a Halt,
    /// Every attempt of the task, with usage up to the moment. The budget is enforced on their sum.
    attempts: Mutex<Vec<Attempt>>,
    warned: Mutex<HashSet<String>>,
}

/// Works on a claimed task until it ends, and leaves no process or workspace behind.
pub(crate) async fn work(
    engine: &Engine,
    tenure: Tenure,
    lease: Lease,
    assignment: Assignment,
    notes: Vec<Event>,
    watch: &Watch,
) -> Result<Task, Error> {
    let desk = Desk { engine, store: engine.store().await?, lease, folder: tenure.folder.clone(), watch };
    let (halt, ended) = (Halt::default(), CancellationToken::new());
    let working = async {
        let _ended = ended.drop_guard_ref();
        match round(&desk, &halt, assignment, notes).await {
            Ok(otherwise) => desk.conclude(otherwise).await.map(Ok),
            // Whatever went wrong, work that was done is kept, as after a crash.
            Err(error) => desk.salvage(&error.to_string()).await.map(|_| Err(error)),
        }
    };
    let (task, ()) = tokio::join!(working, hold_lease(&desk, &halt, &ended));
    let task = match task {
        Err(Error::Store(callboard_store::Error::LeaseLost(_))) => desk.task().await,
        // If even salvage failed, the tenure stays behind for the next command to try again.
        settled => settled?,
    };
    tenure.release().await?;
    task
}

/// Makes the round's attempts, and says how it ends if none of them delivers.
async fn round(
    desk: &Desk<'_>,
    halt: &Halt,
    assignment: Assignment,
    notes: Vec<Event>,
) -> Result<Ending, Error> {
    let task = desk.task().await?;
    let confinement = desk.engine.confinement().await?;
    let unconfined = confinement.spawner.sandbox.is_none().then(|| match &confinement.lack {
        Some(lack) => Event::Warning {
            text: format!("there is no sandbox, so agents and checks can write wherever you can: {lack}"),
        },
        None => Event::Notice { text: "there is no sandbox, as the config turns it off".into() },
    });
    for note in notes.into_iter().chain(unconfined) {
        desk.record(note).await?;
    }
    let job = Job {
        desk,
        spawner: &confinement.spawner,
        spec: &task.spec,
        round: task.round,
        protection: desk.protection(&task.spec)?,
        stage: Stage::set(desk, &confinement.spawner, &task.spec, halt).await?,
        halt,
        attempts: Mutex::new(task.attempts.clone()),
        warned: Mutex::default(),
    };

    let reason = match (&assignment, &task.spec.race) {
        _ if halt.reason().is_some() => String::new(),
        (Assignment::Verify(number), _) => job.verify_again(&task, *number).await?,
        (Assignment::Attempt(lineup), None) => job.lane(&lineup.0).await?,
        (Assignment::Attempt(lineup), Some(_)) => {
            let lanes = join_all(lineup.0.chunks(1).map(|entrant| job.lane(entrant))).await;
            lanes.into_iter().collect::<Result<Vec<_>, _>>()?;
            "no entrant passed".to_owned()
        }
    };
    Ok(match halt.reason() {
        Some((Outcome::Cancelled, reason)) => Ending::Cancelled { reason },
        Some((_, reason)) => Ending::Failed { reason },
        None => Ending::Failed { reason },
    })
}

/// Renews the lease and passes on a request to stop, until the task has `ended`. No agent has a part in this.
async fn hold_lease(desk: &Desk<'_>, halt: &Halt, ended: &CancellationToken) {
    let claimant = desk.engine.claimant();
    let mut renewal = tokio::time::interval((claimant.lease.duration() / 3).max(Duration::from_millis(10)));
    renewal.reset();
    let mut poll = tokio::time::interval(CANCEL_POLL);
    poll.reset();
    loop {
        let cancelled = tokio::select! {
            () = ended.cancelled() => return,
            () = desk.watch.stop.cancelled(), if !halt.token.is_cancelled() => {
                halt.raise(Outcome::Cancelled, "interrupted");
                continue;
            }
            _ = renewal.tick() => desk.store.renew(&desk.lease, &claimant, desk.engine.now()).await.map(|()| false),
            _ = poll.tick() => desk.store.cancel_requested(&desk.lease).await,
        };
        match cancelled {
            Ok(true) => halt.raise(Outcome::Cancelled, "cancelled on request"),
            Err(error @ callboard_store::Error::LeaseLost(_)) => {
                halt.raise(Outcome::LeaseLost, error.to_string())
            }
            // A busy database is tried again at the next tick.
            Ok(false) | Err(_) => {}
        }
    }
}

impl Job<'_> {
    fn engine(&self) -> &Engine {
        self.desk.engine
    }

    fn attempts(&self) -> MutexGuard<'_, Vec<Attempt>> {
        self.attempts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spent(&self) -> Usage {
        self.attempts().iter().map(|attempt| attempt.usage).sum()
    }

    async fn begin(&self, entrant: Entrant, why: String, reverifies: Option<u32>) -> Result<Attempt, Error> {
        let agent = self.engine().roster().ok().and_then(|roster| roster.get(entrant.agent.as_str()).ok());
        let attempt = {
            let mut attempts = self.attempts();
            let number = attempts.last().map_or(1, |last| last.number + 1);
            let attempt = Attempt {
                reverifies,
                owner: Some(self.engine().owner().to_owned()),
                position: agent.and_then(|agent| agent.position.clone()),
                ..Attempt::begin(number, self.round, entrant, why, self.engine().now())
            };
            attempts.push(attempt.clone());
            attempt
        };
        self.desk.record(Event::AttemptStarted { attempt: attempt.clone().into() }).await?;
        Ok(attempt)
    }

    fn update(&self, number: u32, change: impl FnOnce(&mut Attempt)) {
        self.attempts().iter_mut().find(|attempt| attempt.number == number).map(change);
    }

    async fn finish(&self, attempt: &Attempt) -> Result<(), Error> {
        self.update(attempt.number, |kept| kept.clone_from(attempt));
        self.desk.record(Event::AttemptEnded { attempt: attempt.clone().into() }).await
    }

    /// Reports what an attempt is busy with, outside its agent's own time.
    async fn step(&self, attempt: &Attempt, step: String) -> Result<(), Error> {
        self.desk
            .record(Event::Progress {
                attempt: attempt.number,
                step,
                seconds: attempt.seconds,
                usage: attempt.usage,
            })
            .await
    }

    async fn warn_once(&self, text: String) -> Result<(), Error> {
        let new = self.warned.lock().unwrap_or_else(PoisonError::into_inner).insert(text.clone());
        if new { self.desk.record(Event::Warning { text }).await } else { Ok(()) }
    }
}
