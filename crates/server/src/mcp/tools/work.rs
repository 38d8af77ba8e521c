//! Reading a task's work, in parts: its patch and its answer.

use std::sync::Arc;

use callboard_core::attempt::Artifact;
use callboard_core::{Problem, Task};
use callboard_engine::{Error, attempt_meant};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Tools;
use crate::mcp::{Call, Effect, Tool};

/// Well under what clients let a tool give back.
const PART_BYTES: usize = 30_000;

pub(super) static DIFF: Tools = Tools::new(|| {
    vec![Tool::new(
        "get_diff",
        Effect::Reads,
        "Get the patch of a task's result, as `git apply` takes it, or only what its last turn changed.",
        diff,
    )]
});

pub(super) static ANSWER: Tools = Tools::new(|| {
    vec![Tool::new(
        "get_answer",
        Effect::Reads,
        "Get an agent's final message in full, if the task shows it cut short.",
        answer,
    )]
});

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WhichDiff {
    /// The task's id, or the start of it.
    id: String,
    /// Default: the result, or else the last attempt that has a patch.
    attempt: Option<u32>,
    /// Only what the last reply or edit by hand changed. Default: the whole work.
    #[serde(default)]
    last_turn: bool,
    /// For a long patch, the `next_offset` of the part before.
    #[serde(default)]
    offset: u64,
}

#[derive(Serialize, JsonSchema)]
struct Diff {
    attempt: u32,
    /// If not, the patch is no verified result.
    is_result: bool,
    patch: String,
    /// It is not all UTF-8, so only `callboard diff` gives it exactly.
    is_lossy: bool,
    /// Set if there is more.
    next_offset: Option<u64>,
}

async fn diff(call: Arc<Call>, which: WhichDiff) -> Result<Diff, Error> {
    let task = call.task(&which.id).await?;
    let attempt = attempt_meant(&task, which.attempt)?;
    let stored = if which.last_turn { task.last_turn(attempt) } else { (attempt.number, Artifact::Patch) };
    let (bytes, next_offset) = read_part(&call, &task, stored, which.offset).await?;
    Ok(Diff {
        attempt: attempt.number,
        is_result: task.winning_attempt == Some(attempt.number),
        patch: String::from_utf8_lossy(&bytes).into_owned(),
        is_lossy: str::from_utf8(&bytes).is_err(),
        next_offset,
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WhichAnswer {
    /// The task's id, or the start of it.
    id: String,
    /// Default: the result.
    attempt: Option<u32>,
    /// For a long answer, the `next_offset` of the part before.
    #[serde(default)]
    offset: u64,
}

#[derive(Serialize, JsonSchema)]
struct Answer {
    attempt: u32,
    answer: String,
    /// Set if there is more.
    next_offset: Option<u64>,
}

async fn answer(call: Arc<Call>, which: WhichAnswer) -> Result<Answer, Error> {
    let task = call.task(&which.id).await?;
    let attempt = attempt_meant(&task, which.attempt)?.number;
    let (bytes, next_offset) = read_part(&call, &task, (attempt, Artifact::Answer), which.offset).await?;
    Ok(Answer { attempt, answer: String::from_utf8_lossy(&bytes).into_owned(), next_offset })
}

/// The part of an artifact that starts at `offset`, and where the next one starts.
async fn read_part(
    call: &Call,
    task: &Task,
    (attempt, kind): (u32, Artifact),
    offset: u64,
) -> Result<(Vec<u8>, Option<u64>), Error> {
    let board = call.board().await?;
    // Pieces can be read only from their starts.
    let (mut read, mut bytes) = (0, Vec::new());
    while bytes.len() <= PART_BYTES {
        let piece = board.read_artifact(&task.id, attempt, kind, read).await?;
        if piece.is_empty() {
            break;
        }
        let skipped = offset.saturating_sub(read).min(piece.len() as u64);
        bytes.extend(&piece[skipped as usize..]);
        read += piece.len() as u64;
    }
    if offset > read {
        let message = format!("`offset` is past the end of the {}, which has {read} bytes", kind.as_str());
        return Err(Problem::new(message).into());
    }
    let end = part_end(&bytes, PART_BYTES);
    let next_offset = (end < bytes.len()).then(|| offset + end as u64);
    bytes.truncate(end);
    Ok((bytes, next_offset))
}

/// Where a part of up to `most` bytes ends: after a line if it can, and otherwise between two characters.
fn part_end(bytes: &[u8], most: usize) -> usize {
    if bytes.len() <= most {
        return bytes.len();
    }
    let after_line = bytes[..most].iter().rposition(|&byte| byte == b'\n').map(|at| at + 1);
    after_line.or_else(|| (1..=most).rfind(|&at| bytes[at] & 0xc0 != 0x80)).unwrap_or(most)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_ends_after_a_line_or_else_between_characters() {
        assert_eq!(part_end(b"ab\ncd\nef", 7), 6);
        assert_eq!(part_end("aéé".as_bytes(), 4), 3);
        assert_eq!(part_end(&[0x80; 9], 4), 4);
    }
}
