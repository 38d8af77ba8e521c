//! What was said about a task: its agent's question, and its poster's replies. All of it is shown as plain text.

use callboard_core::Task;
use callboard_core::conversation::Reply;
use maud::{Markup, html};

use crate::dashboard::{attachments, parts};
use crate::thread::question_of;

/// The question that the task waits on, under the name of whoever asks it.
pub fn question(task: &Task, question: &str) -> Markup {
    let asker = task.attempts.iter().find(|it| it.round == task.round && question_of(it).is_some());
    html! {
        strong {
            @match asker.filter(|_| !task.spec.is_plan) {
                Some(attempt) => (attempt.entrant),
                None => "A step",
            }
            " asks"
        }
        (parts::prose(question))
    }
}

/// A reply in full, as an owner has to be able to read all that they consent to.
pub fn reply(task: &Task, reply: &Reply) -> Markup {
    html! {
        article.card.stack.reply {
            header.line {
                h3 { "Reply " (reply.number) " from " (task.poster) }
                @if let Some(agent) = &reply.agent { span.tag { "to " (agent) } }
                @if let Some(attempt) = reply.attempt { span.tag { "on attempt " (attempt) } }
                @if reply.round.is_none() { (parts::badge("waiting")) }
                span.end.quiet { (parts::ago(reply.at)) }
            }
            div.prose dir="auto" { (reply.text) }
            (attachments::list(task, &reply.attachments))
            @if reply.round.is_none() {
                p.quiet {
                    @if task.status.is_finished() { "No agent has had it yet. It goes with the next reply, or with " code { "callboard retry " (task.id) } "." }
                    @else { "It is delivered when the agent's present turn ends." }
                }
            }
        }
    }
}
