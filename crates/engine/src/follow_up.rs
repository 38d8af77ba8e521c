//! Replies to a task that its poster runs: another round, whose attempts start from the work so far.

use std::time::Duration;

use callboard_core::conversation::{NewReply, Rebase, Reply};
use callboard_core::limits::LimitOverrides;
use callboard_core::runner::Purpose;
use callboard_core::task::asks_for_change;
use callboard_core::text::count;
use callboard_core::{Error, Event, Problem, Task, TaskId, TaskSpec, figures};

use crate::choose::Lineup;
use crate::connection::Connection;
use crate::rework::{self, Rework};
use crate::round::{EarlierWork, Round, RunnerMaker, Services, Start};
use crate::task_lock::TaskLock;
use crate::watch::Watch;
use crate::{opened, rebase, run};

/// How often a task is looked at while another process is clearing up after it, or about to take its replies.
const PAUSE: Duration = Duration::from_millis(20);
const PAUSES: u32 = 500;
/// A process lets go of a task for a moment before it takes the replies. After this many pauses it is taken to be gone.
const PAUSES_BETWEEN_ROUNDS: u32 = 100;

/// A round that is ready to take replies.
struct Turn {
    replies: Vec<Reply>,
    /// `None` if the task ended with no work while the replies waited. It then starts afresh.
    work: Option<EarlierWork>,
    lineup: Lineup,
    notes: Vec<Event>,
}

/// Stores a reply, and has the agent go on with it unless a worker or the task's running process will.
pub(crate) async fn reply(
    services: Services<'_>,
    task: &Task,
    mut new: NewReply,
    watch: &Watch,
) -> Result<Task, Error> {
    new.validate()?;
    if new.rebase.is_none() && rebase::is_due(services.connection, task, &new).await? {
        new.rebase = Some(Rebase::default());
    }
    task.check_reply(&new).map_err(Error::Refused)?;
    if !task.is_posted() {
        check_usable(services, task, &new).await?;
    }
    let task = services.connection.board().await?.reply(&task.id, &new).await?;
    if task.is_posted() { Ok(task) } else { take_replies(services, task, watch).await }
}

/// Finds what would keep a reply from being acted on, before it is stored.
async fn check_usable(services: Services<'_>, task: &Task, new: &NewReply) -> Result<(), Error> {
    rework::check_poster(services.connection, task).await?;
    if let Some(rebase) = &new.rebase {
        rebase::check_usable(services.project, rebase).await?;
    }
    if task.status.is_finished() {
        let mut with_reply = task.clone();
        with_reply.replies.push(Reply::new(0, new.clone(), services.connection.now()));
        spec_for_replies(services, &with_reply).await?;
    }
    match (task.work_to_continue(new.agent.as_deref(), new.attempt), &new.agent) {
        (Ok(work), named) => drop(services.chooser.lineup_to_go_on(task, named.as_deref(), work)?),
        (Err(_), Some(named)) => {
            let nominee = services.agents.nominee(named);
            services.agents.named(&nominee.agent, nominee.runner.as_ref())?;
        }
        (Err(_), None) => {}
    }
    Ok(())
}

/// Takes the replies that came while `task` ran. If that cannot be done, they go on waiting, and the task is as it was.
pub(crate) async fn go_on(services: Services<'_>, task: Task, watch: &Watch) -> Result<Task, Error> {
    if !task.has_reply_due() {
        return Ok(task);
    }
    let id = task.id.clone();
    match Box::pin(take_replies(services, task, watch)).await {
        Err(error @ (Error::Refused(_) | Error::Invalid(_))) => {
            let text = format!("a reply is still waiting: {}", error.problem().with_hint());
            watch.tell(&id, &Event::Warning { text });
            services.connection.task(id.as_str()).await
        }
        taken => taken,
    }
}

/// Follows a task until it has ended, and its own process has no more replies to take.
pub(crate) async fn wait(connection: &Connection, id: &TaskId, watch: &Watch) -> Result<Task, Error> {
    let mut unattended = 0;
    loop {
        let task = connection.follow(id, watch, |_| {}).await?;
        let mut now = task.clone();
        while now.round == task.round {
            let may_go_on = !now.is_posted() && now.has_reply_due();
            if !may_go_on || unattended == PAUSES_BETWEEN_ROUNDS || watch.stop.is_cancelled() {
                return Ok(now);
            }
            unattended = if TaskLock::find(connection, id).is_some() { 0 } else { unattended + 1 };
            tokio::time::sleep(PAUSE).await;
            now = connection.task(id.as_str()).await?;
        }
    }
}

/// Makes rounds until no reply waits, the user stops one, or another process has the task.
pub(crate) async fn take_replies(
    services: Services<'_>,
    mut task: Task,
    watch: &Watch,
) -> Result<Task, Error> {
    let connection = services.connection;
    let is_due = |task: &Task| task.status.is_finished() && task.waiting_replies().next().is_some();
    let mut pauses = 0;
    while is_due(&task) && !watch.stop.is_cancelled() {
        if pauses < PAUSES && TaskLock::find(connection, &task.id).is_some() {
            pauses += 1;
            tokio::time::sleep(PAUSE).await;
            task = connection.task(task.id.as_str()).await?;
            continue;
        }
        let id = task.id.clone();
        let specify = Box::pin(prepare(services, &id));
        let (mut round, turn) = match Round::open(services, Start::Again(&id), None, watch, specify).await {
            Ok(opened) => opened,
            Err(error) => {
                let now = connection.task(task.id.as_str()).await?;
                // Another process may have been first.
                if now.round == task.round {
                    return Err(error);
                }
                task = now;
                continue;
            }
        };
        let Turn { replies, work, lineup, mut notes } = turn;
        work.into_iter().for_each(|work| round.go_on_from(work));
        notes.insert(0, budget(&round));
        task = Box::pin(run::work(&round, notes, replies, &lineup, &RunnerMaker)).await?;
        if round.stop.reason().is_some() {
            break;
        }
    }
    Ok(task)
}

/// It runs under the task's lock, and reads the task again so that no other round can have come between.
async fn prepare(services: Services<'_>, id: &TaskId) -> Result<(TaskSpec, Turn), Error> {
    let task = &services.connection.task(id.as_str()).await?;
    let replies = Vec::from_iter(task.next_replies().cloned());
    let Some(first) = replies.first() else {
        return Err(Error::Refused(Problem::new("another process has taken the reply")));
    };
    let mut spec = spec_for_replies(services, task).await?;
    let mut notes = Vec::new();
    if let Some(rebase) = &first.rebase {
        Box::pin(rebase::move_base(services.project, task, &mut spec, rebase)).await?;
    }
    let (work, lineup) = match task.work_to_continue(first.agent.as_deref(), first.attempt) {
        Ok(work) => {
            if task.is_apart_from_hand_edits(work) {
                spec.edited_by_people.clear();
            }
            let start =
                rebase::starting_work(services.connection, id, &mut spec, work.number, first.rebase.as_ref());
            let start = Box::pin(start).await?;
            notes.extend(start.moved.as_deref().map(rebase::notice));
            (Some(start), services.chooser.lineup_to_go_on(task, first.agent.as_deref(), work)?)
        }
        Err(_) => {
            spec.edited_by_people.clear();
            (None, services.chooser.lineup(&spec, &mut notes).await?)
        }
    };
    if replies.iter().any(|reply| asks_for_change(&reply.text)) {
        notes.extend(match spec.purpose {
            Purpose::Ask => Some(Event::Warning {
                text: "a question cannot change files; for that, use `callboard run`".into(),
            }),
            _ => lineup.warn_if_read_only(true),
        });
    }
    notes.extend(opened::with_edits(services.project, task).await.iter().map(|folder| Event::Warning {
        text: format!(
            "the agent does not get your edits in {}; they stay there, and `callboard verify {}` adds them to its work",
            folder.display(),
            task.id
        ),
    }));
    Ok((spec, Turn { replies, work, lineup, notes }))
}

async fn spec_for_replies(services: Services<'_>, task: &Task) -> Result<TaskSpec, Error> {
    let limits =
        task.waiting_replies().fold(LimitOverrides::default(), |earlier, reply| reply.limits.or(earlier));
    let spec = rework::revised(services, task, Rework { limits, ..Rework::default() }).await?;
    rework::check_budget(services.connection, &task.id, spec.limits).await?;
    Ok(spec)
}

fn budget(round: &Round<'_>) -> Event {
    let (left, attempts) = (round.account.left(), round.spec().limits.attempts.get());
    let text = format!(
        "the reply's budget is what the task has left: {} and {} tokens, in at most {}",
        left.max_cost,
        figures::number(left.max_tokens),
        count(attempts as usize, "attempt")
    );
    Event::Notice { text }
}
