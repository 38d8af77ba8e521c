//! Following a task: waiting for it, showing it, and stopping it.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use callboard_core::{Status, TaskId};
use callboard_engine::{Error, Filter};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Nothing, Tools, WhichTask};
use crate::mcp::view::{TaskLine, TaskView};
use crate::mcp::{Call, Effect, Tool};

/// Under the minute after which many clients give up on a call.
pub(super) const USUAL_WAIT: Duration = Duration::from_secs(45);
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const PAGE: u32 = 30;

pub(super) static TOOLS: Tools = Tools::new(|| {
    vec![
        Tool::new(
            "wait_task",
            Effect::Reads,
            "Wait for a task to finish, and show it. If its status is still open or running, the time ran out: call \
             again, unless it was declined. While it is open, `reason` says why nobody has taken it. If it is \
             needs_answer, its agent has stopped to ask the `question`.",
            wait,
        ),
        Tool::new(
            "show_task",
            Effect::Reads,
            "Show a task as it is now: its status, its result, its thread, and each attempt with its evidence and cost.",
            show,
        ),
        Tool::new(
            "cancel_task",
            Effect::Ends,
            "Stop a task and its subtasks. The work so far is kept as a patch.",
            cancel,
        ),
    ]
});

pub(super) static LIST: Tools =
    Tools::new(|| vec![Tool::new("list_tasks", Effect::Reads, "List tasks, newest first.", list)]);

pub(super) static SUBTASKS: Tools = Tools::new(|| {
    vec![Tool::new("list_subtasks", Effect::Reads, "List the subtasks of your task.", subtasks)]
});

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Wait {
    /// The task's id, or the start of it.
    id: String,
    /// The longest to wait, up to 300. Default: 45.
    seconds: Option<u32>,
}

async fn wait(call: Arc<Call>, wait: Wait) -> Result<TaskView, Error> {
    let limit =
        wait.seconds.map_or(USUAL_WAIT, |seconds| LONGEST_WAIT.min(Duration::from_secs(seconds.into())));
    wait_and_show(&call, &call.task(&wait.id).await?.id, limit).await
}

/// Waits until the task has finished or needs the client, and shows it with the client's workspace if it has one.
pub(super) async fn wait_and_show(call: &Call, id: &TaskId, limit: Duration) -> Result<TaskView, Error> {
    let job = call.job_holding(id);
    let until = async {
        match &job {
            Some(job) => job.needs_client().await,
            None => pending().await,
        }
    };
    call.follow(id, limit, until).await?;
    let mut view = TaskView::from(&call.task(id.as_str()).await?);
    view.workspace = job.and_then(|job| job.workspace(|handover| handover.into()));
    Ok(view)
}

async fn show(call: Arc<Call>, which: WhichTask) -> Result<TaskView, Error> {
    let task = call.task(&which.id).await?;
    let mut view = TaskView::from(&task);
    view.workspace = call.job_holding(&task.id).and_then(|job| job.workspace(|handover| handover.into()));
    Ok(view)
}

/// A task is called cancelled only once its processes are gone, so this waits for its worker.
async fn cancel(call: Arc<Call>, which: WhichTask) -> Result<TaskView, Error> {
    let id = call.task(&which.id).await?.id;
    let Some(engine) = call.engine() else {
        call.board().await?.cancel(&id).await?;
        return wait_and_show(&call, &id, USUAL_WAIT).await;
    };
    let task = engine.cancel(&id).await?;
    // Only so many jobs may run at once, so the reply waits until this one no longer counts.
    if let Some(job) = call.job_holding(&id) {
        job.ended.cancelled().await;
    }
    Ok(TaskView::from(&task))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WhichTasks {
    #[schemars(with = "Option<String>", extend("enum" = Status::ALL))]
    status: Option<Status>,
    label: Option<String>,
    /// Only tasks older than this one. A page holds 30.
    before: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Tasks {
    tasks: Vec<TaskLine>,
}

async fn list(call: Arc<Call>, WhichTasks { status, label, before }: WhichTasks) -> Result<Tasks, Error> {
    let before = match before {
        Some(id) => Some(call.task(&id).await?.id),
        None => None,
    };
    let tasks = call.tasks(Filter { status, label, before, limit: PAGE, ..Filter::default() }).await?;
    Ok(Tasks { tasks: tasks.into_iter().map(TaskLine::from).collect() })
}

/// This needs no filter, because the board lists only its subtasks for an attempt's token.
async fn subtasks(call: Arc<Call>, _: Nothing) -> Result<Tasks, Error> {
    list(call, WhichTasks { status: None, label: None, before: None }).await
}
