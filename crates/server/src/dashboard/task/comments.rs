//! Comments on lines of a diff, which are sent as one reply.

use callboard_core::text::headline;
use callboard_core::{Attempt, Problem, Task};
use callboard_engine::{Error, attempt_meant};
use serde::Deserialize;

use crate::dashboard::visitor::typed;

const QUOTED_CHARS: usize = 200;

/// The line that a comment is on, as the script sends it.
#[derive(Deserialize)]
struct Place {
    /// The attempt whose diff was on the page.
    attempt: u32,
    file: String,
    /// Its number in the attempt's work or, if it was removed, in the file as it was before.
    line: u32,
    is_removed: bool,
    code: String,
}

/// In the order of their attempts, files and lines.
pub struct Comments(Vec<(Place, String)>);

impl Comments {
    /// Each of `texts` is on the place at the same position. Empty ones are dropped.
    pub fn read(places: &[String], texts: &[String]) -> Result<Self, Problem> {
        let lacks_place = || Problem::new("a comment does not say which line it is on");
        let mut comments = Vec::new();
        for (position, text) in texts.iter().enumerate() {
            let Some(text) = typed(text) else { continue };
            let place = places.get(position).and_then(|place| serde_json::from_str::<Place>(place).ok());
            comments.push((place.ok_or_else(lacks_place)?, text));
        }
        comments.sort_by(|(a, _), (b, _)| (a.attempt, &a.file, a.line).cmp(&(b.attempt, &b.file, b.line)));
        Ok(Self(comments))
    }

    /// The paragraphs that tell them to the agent.
    pub fn paragraphs(&self) -> Vec<String> {
        let mut paragraphs = Vec::new();
        for on_attempt in self.0.chunk_by(|(a, _), (b, _)| a.attempt == b.attempt) {
            paragraphs.push(format!("Comments on the diff of attempt {}:", on_attempt[0].0.attempt));
            paragraphs.extend(on_attempt.iter().map(|(Place { file, line, is_removed, code, .. }, text)| {
                let removed = if *is_removed { "removed " } else { "" };
                format!("{file}, {removed}line {line}:\n> {}\n{text}", headline(code, QUOTED_CHARS))
            }));
        }
        paragraphs
    }

    /// The attempt that the reply has to name so that its agent has the lines that were commented on.
    ///
    /// It is `None` if the work that a reply usually goes on from holds them, so that no later turn is thrown away.
    pub fn attempt_to_continue(&self, task: &Task) -> Result<Option<u32>, Error> {
        let holds_all = |work: &Attempt| {
            self.0.iter().all(|(place, _)| task.lineage(work).any(|held| held.number == place.attempt))
        };
        let Some((latest, _)) = self.0.last() else { return Ok(None) };
        if task.work_to_continue(None, None).is_ok_and(holds_all) {
            return Ok(None);
        }
        if holds_all(attempt_meant(task, Some(latest.attempt))?) {
            return Ok(Some(latest.attempt));
        }
        let problem =
            Problem::new("the comments are on the work of different attempts, and only one can go on");
        Err(problem.hint("remove the comments on all but one of them").into())
    }
}
