//! Other members' requests to use the visitor's agents, and the answers to them.

use std::cmp::Reverse;

use axum::response::Response;
use callboard_core::board::{Stance, StanceKind};
use callboard_core::log::OrLog;
use callboard_core::{Problem, Status, Task};
use callboard_engine::Error;
use maud::{Markup, html};
use serde::Deserialize;

use super::inbox::View;
use super::task::said;
use super::task::timeline::History;
use super::task::version::{self, Seen};
use super::visitor::{Form, Visitor, typed};
use super::{attachments, parts};
use crate::extract::Path;
use crate::rejection::Reply;

pub struct Request {
    task: Task,
    answer: Option<Decision>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Decision {
    Approved,
    Declined,
}

/// The requests that wait, and among them those that were answered on this page.
///
/// An answered request stays in its place, so that the next one does not move under the pointer and the answer can be
/// changed.
pub async fn with_answered(
    visitor: &Visitor,
    waiting: &[Task],
    view: &View,
    last_event: i64,
) -> Reply<Vec<Request>> {
    let mut requests =
        Vec::from_iter(waiting.iter().map(|task| Request { task: task.clone(), answer: None }));
    for id in view.answered() {
        let Some(task) = visitor.board.task(id).await.or_log("read an answered request") else { continue };
        if requests.iter().any(|request| request.task.id == task.id) {
            continue;
        }
        let answer = match History::read(visitor, &task, last_event).await?.stance_of(&visitor.me.name) {
            Some(StanceKind::Approved) => Decision::Approved,
            Some(StanceKind::Declined) => Decision::Declined,
            _ => continue,
        };
        requests.push(Request { task, answer: Some(answer) });
    }
    let priority = |task: &Task| task.ticket.as_ref().map(|ticket| ticket.priority);
    requests.sort_by_key(|Request { task, .. }| (Reverse(priority(task)), task.created_at));
    Ok(requests)
}

/// All that the agent would be told is on the card, and none of it is cut.
pub fn card(visitor: &Visitor, view: &View, Request { task, answer }: &Request) -> Markup {
    let agent = task.ticket.as_ref().and_then(|ticket| ticket.assignee.as_ref());
    let rest = parts::after_title(task).trim();
    let controls = html! {
        (version::field(task))
        (view.fields())
        @match answer {
            None => {
                button.primary name="kind" value="approved" { "Approve" }
                button.danger name="kind" value="declined" { "Decline" }
                input.wide name="why" placeholder="A word for the poster (optional)" aria-label="A word for the poster" data-no-enter;
            }
            Some(answer) => {
                strong.answered { @if *answer == Decision::Approved { "You approved it." } @else { "You declined it." } }
                @if task.status != Status::Open { span.end { (parts::badge(task.status.as_str())) } }
                @else if *answer == Decision::Approved { button.end name="kind" value="declined" { "Decline instead" } }
                @else { button.end name="kind" value="approved" { "Approve instead" } }
            }
        }
    };
    html! {
        article.card.stack id={ @if answer.is_some() { "answered-" } @else { "request-" } (task.id) } {
            h3 { (parts::link(task)) }
            p.quiet {
                "From " strong { (task.poster) } @if let Some(agent) = agent { " for " strong { (agent) } }
                " · " (parts::ago(task.created_at))
            }
            @if !rest.is_empty() { div.prose.whole dir="auto" tabindex="0" { (rest) } }
            (attachments::list(task, &task.spec.attachments))
            @for (attempt, why) in task.feedback() {
                article.card.stack.reply {
                    h3 { (task.poster) " sent attempt " (attempt.number) " back" }
                    div.prose dir="auto" { (why) }
                }
            }
            @for reply in task.replies.iter().filter(|reply| reply.round.is_some()) { (said::reply(task, reply)) }
            (visitor.form("line", &format!("/tasks/{}/answer", task.id), controls))
        }
    }
}

#[derive(Deserialize)]
pub struct Answer {
    kind: Decision,
    #[serde(default)]
    why: String,
    #[serde(default)]
    seen: Seen,
    #[serde(default)]
    answered: String,
    listed: Option<usize>,
}

pub async fn answer(visitor: Visitor, Path(id): Path<String>, Form(answer): Form<Answer>) -> Reply<Response> {
    let (kind, notice) = match answer.kind {
        Decision::Approved => (StanceKind::Approved, "Approved. Your workers may take it."),
        Decision::Declined => (StanceKind::Declined, "Declined. Your workers will not take it."),
    };
    let task = visitor.board.task(&id).await?;
    check_is_open(&task)?;
    answer.seen.check(&task)?;
    let task = visitor.board.take_stance(&task.id, "", &Stance { kind, why: typed(&answer.why) }).await?;
    if kind == StanceKind::Declined {
        // A worker may have taken it between the two calls.
        check_is_open(&task)?;
    }
    let view = View { answered: answer.answered, listed: answer.listed };
    visitor.stay(&view.after_answering(&task.id).url(), notice)
}

fn check_is_open(task: &Task) -> Result<(), Error> {
    let problem = match (task.status, &task.holder) {
        (Status::Open, _) => return Ok(()),
        (Status::Running, Some(holder)) => Problem::new(format!(
            "it is too late to answer: the task has started, on {}'s worker",
            holder.owner
        ))
        .hint("its poster can cancel it, and it ends if that worker is stopped"),
        (status, _) => Problem::new(format!("it is too late to answer: the task is `{status}` by now")),
    };
    Err(Error::Refused(problem))
}
