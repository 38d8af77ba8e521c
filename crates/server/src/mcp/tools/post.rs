//! Putting a task on the board. A posted task carries no command, whoever posts it.

use std::sync::Arc;

use callboard_core::board::Posting;
use callboard_engine::{Check, Error};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Limits, Tools, task_options};
use crate::mcp::view::TaskView;
use crate::mcp::{Call, Effect, Tool};

const POST: &str = "Put a task on the board, for a worker to take with its owner's consent. It returns the task's id at \
    once: follow it with wait_task. The task stays on the board if this client exits.";

pub(super) static IN_PROJECT: Tools = Tools::new(|| vec![Tool::new("post_task", Effect::Spends, POST, post)]);

pub(super) static AT_SERVER: Tools =
    Tools::new(|| vec![Tool::new("post_task", Effect::Spends, POST, post_at_commit)]);

pub(super) static SUBTASK: Tools = Tools::new(|| {
    vec![Tool::new(
        "post_subtask",
        Effect::Spends,
        "Hand a separate piece of your task to another agent, on your task's budget. It starts from the project as you \
         got it, without your edits. Follow it with wait_task. Its changes are not in your copy until you apply what \
         get_diff gives.",
        post_subtask,
    )]
});

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Subtask {
    /// What is wanted, in full: the agent sees nothing of your task or this conversation.
    task: String,
    /// An agent's id. Default: the best fit.
    to: Option<String>,
    /// Prefer agents that hold this position, such as dev or researcher.
    position: Option<String>,
    /// Names of checks in callboard.toml, never commands. Default: the project's tests.
    #[serde(default)]
    checks: Vec<String>,
    limits: Option<Limits>,
}

/// The arguments of `post_task`, and then those given.
macro_rules! posting {
    ($name:ident { $($(#[$doc:meta])* $more:ident,)* }) => {
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        struct $name {
            /// What is wanted. The agent sees the project, and nothing of this conversation.
            task: String,
            /// An agent's id, "goal" for volunteers only, or "any" for the best fit on offer, which is the default.
            to: Option<String>,
            /// Only this member's agents may take it.
            member: Option<String>,
            /// Prefer agents that hold this position.
            position: Option<String>,
            /// Names of checks in the worker's callboard.toml, never commands. Default: the worker's own.
            #[serde(default)]
            checks: Vec<String>,
            /// Higher goes first.
            #[serde(default)]
            priority: i32,
            #[serde(default)]
            labels: Vec<String>,
            limits: Option<Limits>,
            /// Posting again with the same key gives the first task instead of a second.
            key: Option<String>,
            $($(#[$doc])* $more: Option<String>,)*
        }

        impl $name {
            fn split(self) -> (Posting, Option<String>) {
                let Self { task, to, member, position, checks, priority, labels, limits, key, $($more,)* } = self;
                let (member, usual) = (member.map(Into::into), Subtask { task, to, position, checks, limits });
                (Posting { member, priority, labels, $($more,)* ..usual.into() }, key)
            }
        }
    };
}

posting!(Post {});
posting!(PostAtCommit {
    /// The repository's first commit, or its name in callboard.toml. Default: whichever the worker has.
    repository,
    /// The full id of a pushed commit to start from. Default: the worker's HEAD.
    commit,
});

impl From<Subtask> for Posting {
    fn from(Subtask { task, to, position, checks, limits }: Subtask) -> Self {
        Self::new(task, task_options(to, position, checks.into_iter().map(Check::run).collect(), limits))
    }
}

#[derive(Serialize, JsonSchema)]
struct Posted {
    #[serde(flatten)]
    task: TaskView,
    warnings: Vec<String>,
}

async fn post(call: Arc<Call>, post: Post) -> Result<Posted, Error> {
    let (posting, key) = post.split();
    let posted = call.project()?.0.post(posting, key.as_deref()).await?;
    Ok(Posted { task: TaskView::from(&posted.task), warnings: posted.warnings })
}

async fn post_at_commit(call: Arc<Call>, post: PostAtCommit) -> Result<Posted, Error> {
    let (posting, key) = post.split();
    let task = call.board().await?.post(&posting, key.as_deref()).await?;
    Ok(Posted { task: TaskView::from(&task), warnings: Vec::new() })
}

async fn post_subtask(call: Arc<Call>, subtask: Subtask) -> Result<TaskView, Error> {
    Ok(TaskView::from(&call.board().await?.post(&subtask.into(), None).await?))
}
