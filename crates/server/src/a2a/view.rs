//! All that A2A shows of a task.
//!
//! Each field is chosen here, one by one. Positions, permissions, system prompts and notes stay on the
//! board, and so do logs, steps and the details of failures, which can quote them.

use a2a::{Message, Part, Role, TaskState, TaskStatus};
use callboard_core::attempt::Artifact;
use callboard_core::{Status, Task};
use callboard_engine::Error;
use callboard_engine::board::{Board, Session};
use serde_json::json;

use super::message::METADATA_KEY;
use super::posting::CONTEXT_LABEL;
use crate::thread::{self, Entry};

pub const ANSWER_TYPE: &str = "text/plain";
pub const PATCH_TYPE: &str = "text/x-diff";
/// A larger artifact is a link, so that no reply outgrows what clients will read.
const INLINE_BYTES: usize = 256 << 10;

/// The task as A2A shows it, without its artifacts.
pub fn task(task: &Task, history_length: Option<i32>) -> a2a::Task {
    let facts = json!({"status": task.status, "winner": task.winner, "usage": task.usage});
    a2a::Task {
        id: task.id.to_string(),
        context_id: context(task),
        status: status(task),
        artifacts: None,
        history: (history_length != Some(0)).then(|| history(task, history_length)),
        metadata: Some([(METADATA_KEY.into(), facts)].into()),
    }
}

/// The task's text, its agents' questions and its poster's replies. With a `length`, only that many of the last.
fn history(task: &Task, length: Option<i32>) -> Vec<Message> {
    let later = thread::entries(task).into_iter().filter_map(|entry| match entry {
        Entry::Reply(reply) => {
            Some(message(task, &format!("reply-{}", reply.number), Role::User, &reply.text))
        }
        Entry::Question(attempt, question) => {
            Some(message(task, &format!("question-{}", attempt.number), Role::Agent, question))
        }
        Entry::Answer(_) | Entry::EditByHand(_) => None,
    });
    let mut messages: Vec<_> =
        [message(task, "task", Role::User, &task.spec.text)].into_iter().chain(later).collect();
    let length = length.and_then(|length| usize::try_from(length).ok()).unwrap_or(usize::MAX);
    messages.split_off(messages.len().saturating_sub(length))
}

/// Whether it has ended in A2A's sense, in which a task that waits for an answer is only interrupted.
pub fn is_terminal(task: &Task) -> bool {
    task.status.is_finished() && task.status != Status::NeedsAnswer
}

/// The context that the task's sender named, or else the task's id.
pub fn context(task: &Task) -> String {
    task.spec
        .labels
        .iter()
        .find_map(|label| label.strip_prefix(CONTEXT_LABEL))
        .unwrap_or(task.id.as_str())
        .into()
}

pub fn status(task: &Task) -> TaskStatus {
    let by = |agent| format!("by `{agent}`");
    let winner = task.winner.as_ref().map(by).unwrap_or_default();
    let (state, text) = match task.status {
        // The task's reason is not shown, because it can quote a member or an agent.
        Status::Open => (TaskState::Submitted, "it waits for a worker".into()),
        Status::Running => match task.attempts.last() {
            Some(last) => {
                (TaskState::Working, format!("attempt {}, {}", last.number, by(&last.entrant.agent)))
            }
            None => (TaskState::Working, "a worker has taken it".into()),
        },
        Status::NeedsAnswer => (TaskState::InputRequired, task.question().unwrap_or_default().into()),
        // The details of the failure are not shown.
        _ if thread::setback(task).is_some() => (
            TaskState::Completed,
            format!("the reply gave no new result, so the earlier one {winner} stands"),
        ),
        Status::Done => (TaskState::Completed, format!("done {winner}, and a test or a reviewer shows it")),
        Status::Unverified => {
            (TaskState::Completed, format!("done {winner}, and no check could tell if rightly"))
        }
        Status::NeedsReview => {
            (TaskState::Completed, format!("done {winner}, and a person must review the result"))
        }
        Status::Cancelled => (TaskState::Canceled, "it was cancelled".into()),
        // A2A's `rejected` is an agent's refusal to try.
        Status::Rejected => (TaskState::Failed, "its poster turned the result down".into()),
        _ => {
            let outcomes: Vec<_> = task.attempts.iter().filter_map(|it| Some(it.outcome?.as_str())).collect();
            let outcomes = if outcomes.is_empty() { "none could start".into() } else { outcomes.join(", ") };
            (TaskState::Failed, format!("no attempt passed: {outcomes}"))
        }
    };
    let name = format!("{}-{}-{}", task.round, task.status, task.attempts.len());
    TaskStatus {
        state,
        message: Some(message(task, &name, Role::Agent, &text)),
        timestamp: task.updated_at.to_string().parse().ok(),
    }
}

fn message(task: &Task, name: &str, role: Role, text: &str) -> Message {
    Message {
        message_id: format!("{}-{name}", task.id),
        context_id: Some(context(task)),
        task_id: Some(task.id.to_string()),
        ..Message::new(role, vec![Part::text(text)])
    }
}

/// The answer and the patch of the task's result, which a task that asks may still have.
pub async fn artifacts(board: &Session, task: &Task, origin: &str) -> Result<Vec<a2a::Artifact>, Error> {
    let Some(attempt) = task.winning_attempt else {
        return Ok(Vec::new());
    };
    let mut artifacts = Vec::new();
    for (kind, name, media_type, file) in [
        (Artifact::Answer, "answer", ANSWER_TYPE, None),
        (Artifact::Patch, "patch", PATCH_TYPE, Some("changes.patch".to_owned())),
    ] {
        let mut bytes = Vec::new();
        while bytes.len() <= INLINE_BYTES {
            match board.read_artifact(&task.id, attempt, kind, bytes.len() as u64).await? {
                piece if piece.is_empty() => break,
                piece => bytes.extend(piece),
            }
        }
        let part = match bytes.len() {
            0 => continue,
            length if length > INLINE_BYTES => {
                Part::url(format!("{origin}/api/v1/tasks/{}/attempts/{attempt}/artifacts/{name}", task.id))
            }
            // A patch is exact, whatever encoding its files have.
            _ if file.is_some() && str::from_utf8(&bytes).is_err() => Part::raw(bytes),
            _ => Part::text(String::from_utf8_lossy(&bytes)),
        };
        artifacts.push(a2a::Artifact {
            artifact_id: name.into(),
            name: Some(name.into()),
            description: None,
            parts: vec![Part { filename: file, ..part.with_media_type(media_type) }],
            metadata: None,
            extensions: None,
        });
    }
    Ok(artifacts)
}
