//! Tasks as a model is shown them: what it needs to go on, and no more than it can read.

use callboard_core::text::{excerpt, headline};
use callboard_core::verdict::{Evidence, same_change};
use callboard_core::{Attempt, CheckResult, Status, Task, Usd};
use callboard_engine::Handover;
use schemars::JsonSchema;
use serde::Serialize;

const EXCERPT_BYTES: usize = 2000;

#[derive(Serialize, JsonSchema)]
pub(super) struct TaskView {
    id: String,
    /// open, running, done, unverified (nothing broke, and nothing shows more), needs_review (a person must accept
    /// the result), failed, cancelled or rejected.
    status: &'static str,
    /// What is wanted, cut short if it is long.
    task: String,
    /// Why it has no result or, while it is open, why nobody has taken it.
    reason: Option<String>,
    /// The agent whose work is the result.
    winner: Option<String>,
    /// The git branch that holds the result.
    branch: Option<String>,
    /// Set if the branch may depend on uncommitted work that it leaves out.
    #[serde(skip_serializing_if = "Option::is_none")]
    branch_caveat: Option<String>,
    /// The winner's final message.
    answer: Option<String>,
    /// For a result that is not done: what would prove it, or the edits that a person must accept.
    #[serde(skip_serializing_if = "Option::is_none")]
    to_settle: Option<String>,
    usage: Usage,
    attempts: Vec<AttemptView>,
    /// Where you are to work, if you have claimed the task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<Workspace>,
}

/// Null is unknown, which is not zero.
#[derive(Serialize, JsonSchema)]
struct Usage {
    tokens: Option<u64>,
    /// What is billed.
    cost_usd: Option<f64>,
    /// What the part that a subscription covered would have cost at list prices.
    #[serde(skip_serializing_if = "Option::is_none")]
    list_cost_usd: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
struct AttemptView {
    number: u32,
    agent: String,
    runner: String,
    /// How it ended, such as passed or check_failed. Null while it runs.
    outcome: Option<&'static str>,
    detail: Option<String>,
    score: Option<f64>,
    seconds: f64,
    usage: Usage,
    files_changed: usize,
    /// Edits to protected files, which were neither checked nor delivered.
    left_out_paths: Vec<String>,
    /// What became of the tests: the witness, and which were fixed, added, changed, broken or already failing.
    evidence: Vec<String>,
    /// The other attempts that made the same change to the code.
    same_change_as: Vec<u32>,
    checks: Vec<CheckView>,
}

#[derive(Serialize, JsonSchema)]
struct CheckView {
    name: String,
    passed: bool,
    /// What it printed, if it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Workspace {
    attempt: u32,
    /// A private copy of the project. Edit the files here, and then call complete_task.
    path: String,
    /// The task, its checks, and how earlier attempts failed.
    prompt: String,
}

/// A task in a list.
#[derive(Serialize, JsonSchema)]
pub(super) struct TaskLine {
    id: String,
    status: &'static str,
    /// The first line of what is wanted.
    title: String,
    poster: String,
    /// Who may take it, if it was posted: any, goal or an agent's name.
    to: Option<String>,
    winner: Option<String>,
    reason: Option<String>,
    created_at: String,
}

impl From<&Task> for TaskView {
    fn from(task: &Task) -> Self {
        Self {
            id: task.id.to_string(),
            status: task.status.as_str(),
            task: excerpt(&task.spec.text, EXCERPT_BYTES),
            reason: task.reason.clone(),
            winner: task.winner.as_ref().map(ToString::to_string),
            branch: task.branch.clone(),
            branch_caveat: task.branch_caveat(),
            answer: task.result().map(|attempt| attempt.answer.clone()),
            to_settle: match task.status {
                Status::Unverified => Some(Evidence::WHAT_WOULD_PROVE.to_owned()),
                _ => task.result().and_then(|result| result.evidence.as_ref()?.edits_to_review.clone()),
            },
            usage: task.usage.into(),
            attempts: task.attempts.iter().map(|attempt| AttemptView::new(attempt, task)).collect(),
            workspace: None,
        }
    }
}

impl From<callboard_core::Usage> for Usage {
    fn from(usage: callboard_core::Usage) -> Self {
        Self {
            tokens: usage.tokens,
            cost_usd: usage.cost_usd.map(Usd::dollars),
            list_cost_usd: usage.list_cost_usd.map(Usd::dollars),
        }
    }
}

impl AttemptView {
    fn new(attempt: &Attempt, task: &Task) -> Self {
        const LISTED: usize = 20;
        const TESTS_NAMED: usize = 5;
        let check = |CheckResult { name, passed, output, .. }: &CheckResult| CheckView {
            name: name.clone(),
            passed: *passed,
            output: (!passed).then(|| excerpt(output, EXCERPT_BYTES)),
        };
        Self {
            number: attempt.number,
            agent: attempt.entrant.agent.to_string(),
            runner: attempt.entrant.runner.to_string(),
            outcome: attempt.outcome.map(|outcome| outcome.as_str()),
            detail: attempt.detail.clone(),
            score: attempt.score,
            seconds: (attempt.seconds * 10.0).round() / 10.0,
            usage: attempt.usage.into(),
            files_changed: attempt.changes.files,
            left_out_paths: attempt.left_out.iter().take(LISTED).map(|edit| edit.path.clone()).collect(),
            evidence: attempt.evidence.iter().flat_map(|evidence| evidence.lines(TESTS_NAMED)).collect(),
            same_change_as: same_change(attempt, &task.attempts),
            checks: attempt.checks.iter().map(check).collect(),
        }
    }
}

impl From<&Handover> for Workspace {
    fn from(handover: &Handover) -> Self {
        let path = handover.dir.to_string_lossy().into_owned();
        Self { attempt: handover.attempt, path, prompt: handover.prompt.clone() }
    }
}

impl From<Task> for TaskLine {
    fn from(task: Task) -> Self {
        Self {
            id: task.id.to_string(),
            status: task.status.as_str(),
            title: headline(&task.spec.text, 120),
            poster: task.poster.to_string(),
            to: task.ticket.map(|ticket| ticket.to.into()),
            winner: task.winner.as_ref().map(ToString::to_string),
            reason: task.reason,
            created_at: task.created_at.to_string(),
        }
    }
}
