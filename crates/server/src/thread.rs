//! A task's conversation, as MCP, A2A and the dashboard all tell it.

use callboard_core::attempt::Origin;
use callboard_core::conversation::Reply;
use callboard_core::{Attempt, Outcome, Task};

/// Something that was said or done after the task itself.
pub enum Entry<'a> {
    Reply(&'a Reply),
    /// An agent stopped to ask this.
    Question(&'a Attempt, &'a str),
    /// An agent ended its turn with the attempt's answer.
    Answer(&'a Attempt),
    EditByHand(&'a Attempt),
}

/// Oldest first. A reply stands in the round that took it, and at the end while it waits.
pub fn entries(task: &Task) -> Vec<Entry<'_>> {
    let replies =
        task.replies.iter().map(|reply| ((reply.round.unwrap_or(u32::MAX), reply.at), Entry::Reply(reply)));
    let attempts = task.attempts.iter().filter_map(|attempt| {
        let entry = match (attempt.origin, question_of(attempt)) {
            (Origin::ByHand, _) => Entry::EditByHand(attempt),
            (Origin::Entrant, Some(question)) => Entry::Question(attempt, question),
            (Origin::Entrant, None) if !attempt.answer.is_empty() => Entry::Answer(attempt),
            _ => return None,
        };
        Some(((attempt.round, attempt.started_at), entry))
    });
    let mut entries: Vec<_> = replies.chain(attempts).collect();
    entries.sort_by_key(|(place, _)| *place);
    entries.into_iter().map(|(_, entry)| entry).collect()
}

/// What the attempt's agent asked, if it stopped to ask.
pub fn question_of(attempt: &Attempt) -> Option<&str> {
    attempt.detail.as_deref().filter(|_| attempt.outcome == Some(Outcome::Asked))
}

/// Says what became of the last reply or edit by hand, if it gave no new result.
pub fn setback(task: &Task) -> Option<String> {
    let result = task.result().filter(|_| task.has_earlier_result() && task.question().is_none())?;
    match task.attempts.last().filter(|last| last.round == task.round) {
        Some(last) if last.continues.is_some() && question_of(last).is_none() => {
            let detail = last.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
            Some(format!(
                "attempt {} gave no new result, so attempt {} stands{detail}",
                last.number, result.number
            ))
        }
        _ => (task.replies_of(task.round).next())
            .map(|_| format!("the last reply gave no new result, so attempt {} stands", result.number)),
    }
}
