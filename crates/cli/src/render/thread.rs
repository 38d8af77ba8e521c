//! What was said about a task: its agent's question, and its poster's replies.

use callboard_core::conversation::{Attachment, Reply};
use callboard_core::text::excerpt;
use callboard_core::{Outcome, Task};
use console::style;

use super::{clean, indent, joined};

pub fn question(task: &Task, question: &str) -> String {
    let asker = task.attempts.iter().find(|it| it.round == task.round && it.outcome == Some(Outcome::Asked));
    let asker =
        asker.filter(|_| !task.spec.is_plan).map_or("A step".into(), |it| clean(&it.entrant.to_string()));
    format!("{}\n{}", style(format!("{asker} asks")).yellow().bold(), indent(question, 2))
}

pub fn attachments(attachments: &[Attachment]) -> String {
    let names = joined(attachments.iter().map(|attachment| &attachment.name), ", ");
    if names.is_empty() { names } else { indent(&format!("Attached: {names}"), 2) }
}

/// A reply in full, as an owner has to be able to read all that they consent to.
pub fn reply(task: &Task, reply: &Reply) -> String {
    let state = if reply.round.is_none() { ", which waits for the agent" } else { "" };
    let heading = style(format!("Reply {} from {}{state}", reply.number, task.poster)).bold();
    format!("{heading}\n{}{}", indent(&reply.text, 2), attachments(&reply.attachments))
}

/// What became of the last reply or edit, if it gave no new result.
pub fn setback(task: &Task) -> String {
    let Some(result) = task.result().filter(|_| task.has_earlier_result() && task.question().is_none())
    else {
        return String::new();
    };
    let Some(last) = task.attempts.last().filter(|last| last.round == task.round && last.continues.is_some())
    else {
        return String::new();
    };
    let detail = clean(last.detail.as_deref().unwrap_or_default());
    let (number, standing) = (last.number, result.number);
    let said = match last.outcome {
        Some(Outcome::Asked) => format!("The question was dropped, so attempt {standing} stands."),
        Some(outcome) if outcome.delivers() => {
            let lost = if last.changes.is_empty() { "undoes all the work" } else { "has lost its witness" };
            format!(
                "Attempt {number} {lost}, so attempt {standing} stands. `verify {} --attempt {number}` makes it the result.",
                task.id
            )
        }
        _ => format!("Attempt {number} gave no new result, so attempt {standing} stands: {detail}."),
    };
    let answer = match last.outcome {
        Some(Outcome::NoChange) => indent(&excerpt(&last.answer, 4000), 2),
        _ => super::attempt::failed_checks(last).collect(),
    };
    format!("{}\n{answer}", style(said).yellow())
}

/// Says where the replies stand that no agent has acted on yet.
pub fn pending(task: &Task) -> String {
    match (task.waiting_replies().next(), task.status.is_finished()) {
        (Some(_), false) => "Your reply is delivered when the agent's present turn ends.\n".into(),
        (Some(_), true) => "A reply is still waiting.\n".into(),
        (None, _) => String::new(),
    }
}
