//! The loop: choose, attempt, verify, record. A run is one lane of it, and a race is several at once.

mod attempt;
mod delivery;
mod desk;
mod guest;
mod halt;
mod lane;
mod lease;
mod line;
mod meter;
mod prompt;
mod score;
mod stage;
mod team;
mod verify;

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use callboard_core::task::{Ending, Lease};
use callboard_core::verdict::Evidence;
use callboard_core::{Attempt, CheckResult, Entrant, Event, Outcome, Task, TaskSpec, Usage};
use callboard_runners::process::Spawner;
use callboard_runners::protect::Protection;
use callboard_runners::workspace::Tree;
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

pub(crate) use self::desk::Desk;
pub(crate) use self::guest::Guest;
pub use self::guest::Handover;
pub(crate) use self::halt::Halt;
pub(crate) use self::lane::Lapse;
pub use self::line::AgentFront;
pub(crate) use self::line::remove_sockets;
pub(crate) use self::stage::rehearse;
use self::stage::{BrokenBase, Site, Stage};
use crate::lineup::{Contender, Lineup};
use crate::tenure::Tenure;
use crate::{Engine, Error, Watch};

/// What a round is for.
pub(crate) enum Assignment {
    Attempt(Lineup),
    /// Verifies the stored work of this attempt again. No agent runs.
    Verify(u32),
}

/// A task that this process holds, and what it is to do with it.
pub(crate) struct Engagement {
    pub tenure: Tenure,
    pub lease: Lease,
    /// Made on this machine. What a board says a task's commands are is never run.
    pub spec: TaskSpec,
    pub assignment: Assignment,
    pub notes: Vec<Event>,
    /// For a posted task, the outfit of the worker that claimed it. Such a task can be handed back.
    pub posted: Option<String>,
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
    /// How many of them were there before this claim.
    inherited: usize,
    /// A volunteer makes one attempt for each claim, so that others get their turn.
    volunteered: bool,
    warned: Mutex<HashSet<String>>,
    /// Lanes make their first attempts in turn, so that a race's are numbered as its entrants were given.
    starting: tokio::sync::Mutex<()>,
}

/// Works on a claimed task until it ends, and leaves no process or workspace behind.
pub(crate) async fn work(engine: &Engine, engagement: Engagement, watch: &Watch) -> Result<Task, Error> {
    let Engagement { tenure, lease, spec, assignment, notes, posted } = engagement;
    let (desk, halt) = (Desk::new(engine, &tenure, lease, watch).await?, Halt::default());
    // Boxed, or every caller's future would hold this large one inline.
    hold(&desk, &halt, tenure, posted.as_deref(), Box::pin(round(&desk, &spec, &halt, assignment, notes)))
        .await
}

/// Keeps the lease during `round`, raises `halt` when that is to stop, and ends the task however it goes.
pub(crate) async fn hold(
    desk: &Desk<'_>,
    halt: &Halt,
    tenure: Tenure,
    posted: Option<&str>,
    round: impl Future<Output = Result<Lapse, Error>>,
) -> Result<Task, Error> {
    let ended = CancellationToken::new();
    let working = async {
        let _ended = ended.drop_guard_ref();
        match round.await {
            Ok(lapse) => Box::pin(close(desk, halt, lapse, posted)).await.map(Ok),
            // Whatever went wrong, work that was done is kept, as after a crash. A board that was out of
            // reach says nothing against this worker.
            Err(error) => {
                let gave_up = posted.filter(|_| !matches!(error, Error::Unavailable(_) | Error::Store(_)));
                Box::pin(desk.salvage(&error.to_string(), gave_up)).await.map(|_| Err(error))
            }
        }
    };
    let (task, _) =
        tokio::join!(working, ended.run_until_cancelled(lease::hold(desk, halt, posted.is_some())));
    let task = match task {
        Err(Error::LeaseLost(_)) => lost(desk, posted.is_some()).await,
        // If even salvage failed, the tenure stays behind for the next command to try again.
        settled => settled?,
    };
    tenure.release().await?;
    task
}

/// Tells how the board ended this process's attempts. A posted task's further course is another worker's news.
async fn lost(desk: &Desk<'_>, is_posted: bool) -> Result<Task, Error> {
    let task = desk.task().await?;
    let is_own = |attempt: &&Attempt| {
        attempt.outcome == Some(Outcome::LeaseLost) && desk.files(attempt.number).0.exists()
    };
    for attempt in task.attempts.iter().filter(is_own) {
        desk.watch.tell(&task.id, &Event::AttemptEnded { attempt: attempt.clone().into() });
    }
    if is_posted {
        return Err(Error::LeaseLost(task.id));
    }
    let text = format!("this process lost its lease on task {}, which another command has ended", task.id);
    desk.watch.tell(&task.id, &Event::Warning { text });
    Ok(task)
}

/// Ends the round, or hands a posted task back if it is only this worker that cannot go on.
async fn close(desk: &Desk<'_>, halt: &Halt, lapse: Lapse, outfit: Option<&str>) -> Result<Task, Error> {
    match (halt.reason(), lapse, outfit) {
        (Some((Outcome::Cancelled, _)), _, Some(_)) if desk.watch.stop.is_cancelled() => {
            desk.hand_back("its worker was stopped", None).await
        }
        (Some((Outcome::LeaseLost, reason)), _, Some(_)) | (None, Lapse::Pause(reason), Some(_)) => {
            desk.hand_back(&reason, None).await
        }
        (None, Lapse::Unable(reason), Some(_)) => desk.hand_back(&reason, outfit).await,
        (Some((Outcome::Cancelled, reason)), ..) => desk.conclude(Ending::Cancelled { reason }).await,
        (Some((_, reason)), ..)
        | (None, Lapse::Final(reason) | Lapse::Pause(reason) | Lapse::Unable(reason), _) => {
            match desk.watch.allowance_spent() {
                Some(spent) => desk.hand_back(&spent, None).await,
                None => desk.conclude(Ending::Failed { reason }).await,
            }
        }
    }
}

/// Makes the round's attempts, and says why there are no more.
async fn round(
    desk: &Desk<'_>,
    spec: &TaskSpec,
    halt: &Halt,
    assignment: Assignment,
    notes: Vec<Event>,
) -> Result<Lapse, Error> {
    let task = Task { spec: spec.clone(), ..desk.task().await? };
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
    let job = Job::new(desk, &task, halt, BrokenBase::StopsTheTask).await?;
    if halt.reason().is_some() {
        return Ok(Lapse::Final(String::new()));
    }
    let lineup = match &assignment {
        Assignment::Verify(number) => {
            return job.beside_baseline(job.verify_again(&task, *number)).await.map(Lapse::Final);
        }
        Assignment::Attempt(lineup) => &lineup.0,
    };
    let lanes: Vec<&[Contender]> =
        if task.spec.race.is_some() { lineup.chunks(1).collect() } else { vec![lineup] };
    // A team's members have tasks of their own, and it needs no workspace itself.
    let agents =
        lanes.iter().filter(|lane| lane.iter().any(|it| task.spec.team(&it.entrant).is_none())).count();
    let first = task.attempts.last().map_or(1, |last| last.number + 1);
    job.make_workspaces_ahead(first..first + agents as u32).await?;
    let all_lanes = async { join_all(lanes.iter().map(|lane| job.lane(lane))).await.into_iter().collect() };
    let mut lapses: Vec<Lapse> = job.beside_baseline(all_lanes).await?;
    Ok(lapses.pop().filter(|_| task.spec.race.is_none()).unwrap_or(Lapse::Final("no entrant passed".into())))
}

/// Examines work that no one agent made by `spec`'s checks, as an agent's would be. It means nothing if `halt` is raised.
pub(crate) async fn examine_tree(
    desk: &Desk<'_>,
    spec: &TaskSpec,
    halt: &Halt,
    attempt: &Attempt,
    tree: &Tree,
) -> Result<(Evidence, Vec<CheckResult>), Error> {
    let task = Task { spec: spec.clone(), ..desk.task().await? };
    let job = Job::new(desk, &task, halt, BrokenBase::Fails).await?;
    let examined = job.beside_baseline(job.examine(attempt, "verify", tree)).await?;
    let found = (examined.evidence.clone(), examined.results.clone());
    examined.discard().await?;
    Ok(found)
}

impl<'a> Job<'a> {
    async fn new(
        desk: &'a Desk<'a>,
        task: &'a Task,
        halt: &'a Halt,
        broken_base: BrokenBase,
    ) -> Result<Self, Error> {
        let spawner = &desk.engine.confinement().await?.spawner;
        Ok(Self {
            desk,
            spawner,
            spec: &task.spec,
            round: task.round,
            protection: desk.protection(&task.spec)?,
            stage: Box::pin(Stage::set(Site::of(desk), &task.spec, halt, broken_base)).await?,
            halt,
            attempts: Mutex::new(task.attempts.clone()),
            inherited: task.attempts.len(),
            volunteered: task.holder.as_ref().is_some_and(|holder| holder.volunteered),
            warned: Mutex::default(),
            starting: tokio::sync::Mutex::default(),
        })
    }

    fn engine(&self) -> &Engine {
        self.desk.engine
    }

    fn attempts(&self) -> MutexGuard<'_, Vec<Attempt>> {
        self.attempts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What its own attempts have used. Its subtasks charge a shared budget themselves.
    fn used(&self) -> Usage {
        self.attempts().iter().map(|attempt| attempt.usage).sum()
    }

    fn spent(&self) -> Usage {
        self.used() + self.desk.watch.spent_on_subtasks()
    }

    async fn begin(&self, entrant: Entrant, why: String, reverifies: Option<u32>) -> Result<Attempt, Error> {
        let agent = self.engine().roster().ok().and_then(|roster| roster.get(entrant.agent.as_str()).ok());
        let attempt = {
            let mut attempts = self.attempts();
            let number = attempts.last().map_or(1, |last| last.number + 1);
            let attempt = Attempt {
                reverifies,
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
                text: step,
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
