//! What a task's poster does with its work: replies to it, rejects it or applies it.

use std::sync::Arc;

use callboard_core::attempt::Verdict;
use callboard_core::{Outcome, Problem, Status, Task};
use callboard_engine::{Applied, CommitRequest, Error, NewReply, Watch, attempt_meant};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::files::{self, File};
use super::{Limits, Tools};
use crate::mcp::view::TaskView;
use crate::mcp::{Call, Effect, Tool};
use crate::replying;

pub(super) static TOOLS: Tools = Tools::new(|| {
    vec![
        Tool::new(
            "reply_task",
            Effect::Spends,
            "Answer a task's question, or ask for more: its agent goes on from the work so far, on what is left of the \
             task's budget. A reply that makes things worse leaves the earlier result. A running task gets it at its \
             agent's next turn. It returns at once: follow it with wait_task.",
            reply,
        ),
        Tool::new(
            "reject_task",
            Effect::Ends,
            "Turn a task's result down, which counts against its agent. The patch is kept. For work that is nearly \
             right, use reply_task instead.",
            reject,
        ),
    ]
});

pub(super) static APPLY: Tools = Tools::new(|| {
    vec![Tool::new(
        "apply_task",
        Effect::Ends,
        "Write a task's result into the user's files, whole or not at all. Nothing is staged or committed, unless \
         you ask for a commit. Read it first with get_diff. Work that needs review, or has failed, is only for the user to apply.",
        apply,
    )]
});

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reply {
    /// The task's id, or the start of it.
    id: String,
    /// What is wanted now, or the answer. The agent knows its task, and nothing of this conversation.
    text: String,
    /// Who goes on, as AGENT or AGENT@RUNNER. A race's entrant goes on from its own work. Default: whoever made the work.
    agent: Option<String>,
    /// The attempt to go on from. Default: the one that asked, or else the result.
    attempt: Option<u32>,
    #[serde(default)]
    attachments: Vec<File>,
    /// These replace the task's. Its earlier spending still counts.
    limits: Option<Limits>,
}

async fn reply(call: Arc<Call>, given: Reply) -> Result<TaskView, Error> {
    let Reply { id, text, agent, attempt, attachments, limits } = given;
    let task = call.task(&id).await?;
    let mut reply = NewReply::new(text);
    (reply.agent, reply.attempt, reply.limits) = (agent, attempt, limits.unwrap_or_default().into());
    reply.validate()?;
    reply.attachments = files::upload(&call, attachments).await?;
    match call.project() {
        Ok((_, jobs)) if !task.is_posted() => {
            replying::in_project(jobs, &task, reply, call.abandoned()).await?
        }
        _ => drop(replying::at_board(call.board().await?, &task, &reply).await?),
    }
    Ok(TaskView::from(&call.task(task.id.as_str()).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reject {
    /// The task's id, or the start of it.
    id: String,
    /// What is wrong with it. Later attempts are told.
    why: Option<String>,
}

async fn reject(call: Arc<Call>, Reject { id, why }: Reject) -> Result<TaskView, Error> {
    let task = call.task(&id).await?;
    let rejected = match call.engine() {
        Some(engine) => engine.reject(&task, why).await?,
        None => {
            call.board()
                .await?
                .judge(&task.id, result_to(&task, "reject")?, Verdict::Rejected { why })
                .await?
        }
    };
    Ok(TaskView::from(&rejected))
}

/// The number of the attempt that is the result, or that was applied in its place.
fn result_to(task: &Task, verb: &str) -> Result<u32, Error> {
    task.chosen_result().map(|chosen| chosen.number).ok_or_else(|| {
        let problem =
            Problem::new(format!("task {} is {}, so it has no result to {verb}", task.id, task.status));
        Error::Refused(problem.hint(match task.status {
            Status::NeedsAnswer => "answer its question with reply_task",
            Status::Open | Status::Running => "wait for it with wait_task",
            _ => "show_task lists its attempts",
        }))
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Apply {
    /// The task's id, or the start of it.
    id: String,
    /// Another attempt that has passed, such as a race's runner-up. Default: the result.
    attempt: Option<u32>,
    /// Also commit it on the user's branch, in their name. Their git hooks run, so set it only if they asked for a commit.
    #[serde(default)]
    commit: bool,
}

#[derive(Serialize, JsonSchema)]
struct WasApplied {
    id: String,
    attempt: u32,
    /// False if the files had these changes already, or the result is only an answer.
    has_written: bool,
    /// The id of the commit, if one was made.
    commit: Option<String>,
    /// The files of the patch, up to 100.
    files: Vec<String>,
    warnings: Vec<String>,
}

async fn apply(call: Arc<Call>, Apply { id, attempt, commit }: Apply) -> Result<WasApplied, Error> {
    const LISTED: usize = 100;
    let (engine, task) = (call.project()?.0, call.task(&id).await?);
    let number = attempt.map_or_else(|| result_to(&task, "apply"), Ok)?;
    let attempt = attempt_meant(&task, Some(number))?;
    let needs_review = task.status == Status::NeedsReview && task.winning_attempt == Some(number);
    if needs_review || !matches!(attempt.outcome, Some(Outcome::Passed | Outcome::Unverified)) {
        let state = attempt.outcome.map_or("running", Outcome::as_str);
        let problem = Problem::new(format!("attempt {number} is {state}, so only a person can accept it"));
        return Err(Error::Refused(problem.hint(format!(
            "show the user its diff and its evidence; they take it with `callboard apply {} --attempt {number}`",
            task.id
        ))));
    }
    let (applied, commit) = if commit {
        let mut request = CommitRequest::default();
        request.attempt = Some(number);
        let (_, commit) = Box::pin(engine.commit(&task, &request, &Watch::default())).await?;
        (if commit.is_some() { Applied::Written } else { Applied::AlreadyThere }, commit)
    } else {
        (Box::pin(engine.apply(&task, Some(number))).await?.1, None)
    };
    if let Applied::Conflicts(paths) = &applied {
        let message =
            format!("nothing was applied, as the patch conflicts with the user's {}", paths.join(", "));
        return Err(Error::Refused(Problem::new(message).hint("tell the user, or run the task again")));
    }
    let folders = Box::pin(engine.folders_with_edits(&task)).await;
    let warnings = folders.iter().map(|folder| {
        format!(
            "this lacks the user's edits in {}; `callboard verify {}` takes them in",
            folder.display(),
            task.id
        )
    });
    Ok(WasApplied {
        id: task.id.to_string(),
        attempt: number,
        has_written: applied == Applied::Written,
        commit: commit.map(|commit| commit.id),
        files: attempt.changes.by_file.iter().take(LISTED).map(|file| file.path.clone()).collect(),
        warnings: warnings.collect(),
    })
}
