//! The client as a worker. This process holds the lease and runs the checks, so the model only edits files.

use std::sync::Arc;

use callboard_core::{Entrant, Problem, TaskId};
use callboard_engine::Error;
use schemars::JsonSchema;
use serde::Deserialize;

use super::follow::{USUAL_WAIT, wait_and_show};
use super::{Tools, WhichTask};
use crate::jobs::Job;
use crate::mcp::view::TaskView;
use crate::mcp::{Call, Effect, Tool};

/// The names that a client's attempts are recorded under.
const AGENT: &str = "guest";
const RUNNER: &str = "mcp";

pub(super) static TOOLS: Tools = Tools::new(|| {
    vec![
        Tool::new(
            "claim_task",
            Effect::Spends,
            "Take an open task from the board, to do it yourself. `workspace` in the result has the task and the \
             folder to edit; if that is not ready yet, wait_task gives it. Then call complete_task.",
            claim,
        ),
        Tool::new(
            "complete_task",
            Effect::Spends,
            "Hand in your edits to a claimed task's workspace. Callboard then runs the checks in a clean copy, and only \
             they decide. If they fail and attempts are left, the result has a new `workspace` without your edits.",
            complete,
        ),
        Tool::new(
            "release_task",
            Effect::Ends,
            "Give a task that you have claimed back to the board.",
            release,
        ),
    ]
});

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Claim {
    /// The task's id. Default: the first that you may take.
    id: Option<String>,
    /// The agent whose record the work goes on. A task that names an agent needs that name. Default: guest.
    agent: Option<String>,
}

async fn claim(call: Arc<Call>, Claim { id, agent }: Claim) -> Result<TaskView, Error> {
    let entrant = Entrant { agent: agent.as_deref().unwrap_or(AGENT).into(), runner: RUNNER.into() };
    let started = call.start(async move |engine, watch, handovers| {
        engine.claim(id.as_deref(), entrant, handovers, watch).await
    });
    wait_and_show(&call, &started.await?, USUAL_WAIT).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Complete {
    /// The task's id, or the start of it.
    id: String,
    /// What you did or, if the task asks a question, the answer.
    #[serde(default)]
    answer: String,
}

async fn complete(call: Arc<Call>, Complete { id, answer }: Complete) -> Result<TaskView, Error> {
    let (id, job) = held(&call, &id).await?;
    let handover = job.take_handover().ok_or_else(|| {
        let problem = Problem::new(format!("task {id} has no workspace that waits for your work"));
        Error::Refused(problem.hint("wait_task says when it has"))
    })?;
    handover.hand_in(answer);
    wait_and_show(&call, &id, USUAL_WAIT).await
}

async fn release(call: Arc<Call>, which: WhichTask) -> Result<TaskView, Error> {
    let (id, job) = held(&call, &which.id).await?;
    job.stop.cancel();
    job.ended.cancelled().await;
    Ok(TaskView::from(&call.task(id.as_str()).await?))
}

async fn held(call: &Call, id: &str) -> Result<(TaskId, Arc<Job>), Error> {
    let task = call.task(id).await?;
    let job = call.project()?.1.holding(&task.id).filter(|_| task.is_posted()).ok_or_else(|| {
        let message = format!("this client holds no claim on task {}, which is {}", task.id, task.status);
        Error::Refused(Problem::new(message).hint("show_task says what has become of it"))
    })?;
    Ok((task.id, job))
}
