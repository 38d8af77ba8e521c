//! Running, racing and asking, on the client's own machine.

use std::sync::Arc;

use callboard_core::Problem;
use callboard_core::task::Pick;
use callboard_engine::{Check, Error, RaceRequest, Request};
use schemars::JsonSchema;
use serde::Deserialize;

use super::files::{self, File};
use super::{Limits, Tools, task_options};
use crate::mcp::view::TaskView;
use crate::mcp::{Call, Effect, Tool};

const MAX_ENTRANTS: usize = 8;

pub(super) static TOOLS: Tools = Tools::new(|| {
    vec![
        Tool::new(
            "run_task",
            Effect::Spends,
            "Have an agent do a task in a private copy of this project, and check its work. After a failed check \
             another attempt is made. It returns the task's id at once: follow it with wait_task. The result is a git \
             branch. The run is cancelled if this client exits.",
            run,
        ),
        Tool::new(
            "race_task",
            Effect::Spends,
            "As run_task, with several agents at once, which costs as many times more. The first or the best work \
             that passes the checks wins.",
            race,
        ),
        Tool::new(
            "ask_question",
            Effect::Spends,
            "Have an agent read this project and answer a question about it. It changes nothing. It returns the task's \
             id at once: wait_task gives the `answer`, and reply_task asks more.",
            ask,
        ),
    ]
});

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Run {
    /// What is wanted. The agent sees the project, and nothing of this conversation.
    task: String,
    /// Default: the best fit.
    agent: Option<String>,
    /// Prefer agents that hold this position.
    position: Option<String>,
    /// Shell commands, or names of checks in callboard.toml, that the work must pass. Default: the project's tests.
    #[serde(default)]
    checks: Vec<String>,
    #[serde(default)]
    attachments: Vec<File>,
    limits: Option<Limits>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Race {
    /// What is wanted. The agents see the project, and nothing of this conversation.
    task: String,
    /// The entrants, each as AGENT or AGENT@RUNNER. Default: up to three that fit best, on different runners.
    #[serde(default)]
    agents: Vec<String>,
    /// The first to pass wins, which is the default, or the highest score among those that pass.
    #[schemars(with = "Option<String>", extend("enum" = ["first", "best"]))]
    pick: Option<Pick>,
    /// Shell commands, or names of checks in callboard.toml, that the work must pass. Default: the project's tests.
    #[serde(default)]
    checks: Vec<String>,
    #[serde(default)]
    attachments: Vec<File>,
    limits: Option<Limits>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Ask {
    /// The agent sees the project, and nothing of this conversation.
    question: String,
    /// Default: the best fit.
    agent: Option<String>,
    #[serde(default)]
    attachments: Vec<File>,
    limits: Option<Limits>,
}

async fn ask(call: Arc<Call>, ask: Ask) -> Result<TaskView, Error> {
    let attachments = files::upload(&call, ask.attachments).await?;
    let options = task_options(ask.agent, None, Vec::new(), attachments, ask.limits);
    start(&call, Request::question(ask.question, options)).await
}

async fn run(call: Arc<Call>, run: Run) -> Result<TaskView, Error> {
    let checks = resolve(&call, &run.checks)?;
    let attachments = files::upload(&call, run.attachments).await?;
    let options = task_options(run.agent, run.position, checks, attachments, run.limits);
    start(&call, Request::with_options(run.task, options)).await
}

async fn race(call: Arc<Call>, race: Race) -> Result<TaskView, Error> {
    if race.agents.len() > MAX_ENTRANTS {
        return Err(Problem::new(format!("a race can have at most {MAX_ENTRANTS} entrants here")).into());
    }
    let engine = call.project()?.0;
    let entrants = race.agents.iter().map(|name| engine.nominee(name)).collect();
    let checks = resolve(&call, &race.checks)?;
    let attachments = files::upload(&call, race.attachments).await?;
    let options = task_options(None, None, checks, attachments, race.limits);
    let mut request = Request::with_options(race.task, options);
    request.race = Some(RaceRequest::new(entrants, race.pick.unwrap_or_default()));
    start(&call, request).await
}

fn resolve(call: &Call, checks: &[String]) -> Result<Vec<Check>, Error> {
    let (engine, _) = call.project()?;
    Ok(checks.iter().map(|check| engine.resolve_check(check)).collect::<Result<_, _>>()?)
}

async fn start(call: &Call, request: Request) -> Result<TaskView, Error> {
    let id = call.start(async move |engine, watch, _| engine.run(request, watch).await.map(drop)).await?;
    Ok(TaskView::from(&call.task(id.as_str()).await?))
}
