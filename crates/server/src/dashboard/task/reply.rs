//! The reply box, and sending what is written in it.

use axum::response::Response;
use callboard_core::budget::{BudgetId, BudgetTree};
use callboard_core::conversation::Rebase;
use callboard_core::figures::number;
use callboard_core::task::Kind;
use callboard_core::text::count;
use callboard_core::{Status, Task};
use callboard_engine::NewReply;
use maud::{Markup, html};
use serde::Deserialize;

use super::comments::Comments;
use super::limits;
use super::version::{self, Seen};
use crate::dashboard::visitor::{Form, Visitor, typed};
use crate::dashboard::{attachments, parts};
use crate::extract::Path;
use crate::rejection::Reply;
use crate::replying;

/// Whether the task has something to go on from, as far as the board knows.
fn takes_reply(task: &Task) -> bool {
    let has_asking_step = task.kind() == Kind::Plan && task.status == Status::NeedsAnswer;
    has_asking_step || task.check_reply(&NewReply::default()).is_ok()
}

/// Whether a reply of this visitor's would be acted on.
pub fn is_possible(visitor: &Visitor, task: &Task) -> bool {
    visitor.owns(&task.poster)
        && takes_reply(task)
        && (visitor.project.is_some() || replying::is_taken_from_board(task))
}

/// The box is on the poster's page even while the task can take no reply, and is then hidden unless it holds a draft.
/// So no change of the task removes what was typed.
pub async fn form(visitor: &Visitor, task: &Task) -> Reply<Markup> {
    if !visitor.owns(&task.poster) {
        return Ok(html! {});
    }
    let (is_open, is_answer) = (is_possible(visitor, task), task.question().is_some());
    let budgets = BudgetTree::from_iter(visitor.board.budgets(&task.id, None).await?.budgets);
    let (id, limits) = (BudgetId::Task(task.id.clone()), task.spec.limits);
    let (left, spent) = (budgets.left(&id), budgets.exhausted(&id));
    let can_rebase = visitor.project.is_some() && task.can_be_rebased();
    let fields = html! {
        (version::field(task))
        textarea name="text" rows="3" dir="auto" aria-label="Your reply"
            placeholder=(if is_answer { "Your answer" } else { "What should the agent do next?" }) {}
        ul #comments data-keep aria-label="Your comments on lines" {}
        p #budget.quiet[spent.is_none()].wary[spent.is_some()] {
            @if let Some(spent) = &spent { (parts::sentence(spent)) ". Raise it under Limits." }
            @else {
                "It may spend what the task has left: " strong { (left.max_cost) } " and " (number(left.max_tokens))
                " tokens, in at most " (count(limits.attempts.get() as usize, "attempt")) "."
            }
            @if task.is_posted() { " Like a new task, it needs the consent of the worker's owner." }
        }
        @if can_rebase {
            label.tick.quiet { input type="checkbox" name="rebase" value="true"; "Go on from the project as it is now" }
        }
        div.controls {
            (limits::fields(task))
            (attachments::field())
            @if task.spec.race.is_some() { (entrants(task)) }
            button.primary { @if is_answer { "Send answer" } @else { "Send reply" } }
        }
    };
    Ok(html! {
        section.card #reply-box.closed[!is_open] aria-label="Reply" {
            (visitor.form("replying", &format!("/tasks/{}/reply", task.id), fields))
        }
        @if !is_open && takes_reply(task) {
            p.quiet #reply-elsewhere { "It was run in your project, so reply there: " (parts::copyable(&format!("callboard reply {} \"…\"", task.id))) }
        }
    })
}

/// The choice of which of a race's entrants goes on from its own work.
fn entrants(task: &Task) -> Markup {
    let usual = task.work_to_continue(None, None).ok().map(|work| &task.authored_in(work).entrant);
    let entrants = task.spec.race.iter().flat_map(|race| &race.entrants);
    html! {
        select name="agent" aria-label="Who goes on" {
            option value="" { @match usual { Some(entrant) => { "To " (entrant) }, None => "To the winner" } }
            // The ids keep a choice on its entrant when the list changes.
            @for (place, entrant) in entrants.enumerate() {
                @let name = format!("{}@{}", entrant.agent, entrant.runner);
                @let work = task.work_to_continue(Some(&name), None).ok();
                @if let Some(work) = work.filter(|work| task.authored_in(work).entrant == *entrant && usual != Some(entrant)) {
                    option id={ "entrant-" (place) } value=(name) data-work=(work.number) { "To " (entrant) ", from attempt " (work.number) }
                }
            }
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Draft {
    seen: Seen,
    text: String,
    rebase: bool,
    /// Only a race's box has this field, in which the usual choice is empty.
    agent: Vec<String>,
    max_cost: String,
    max_total_tokens: String,
    attachments: Vec<String>,
    /// The comments on lines, and the place of each.
    comment: Vec<String>,
    place: Vec<String>,
}

pub async fn send(visitor: Visitor, Path(id): Path<String>, Form(draft): Form<Draft>) -> Reply<Response> {
    let task = visitor.board.task(&id).await?;
    draft.seen.check_conversation(&task)?;
    let comments = Comments::read(&draft.place, &draft.comment)?;
    let paragraphs = Vec::from_iter(typed(&draft.text).into_iter().chain(comments.paragraphs()));
    let mut reply = NewReply::new(paragraphs.join("\n\n"));
    (reply.agent, reply.limits) =
        (typed(&draft.agent.concat()), limits::read(&draft.max_cost, &draft.max_total_tokens)?);
    reply.rebase = draft.rebase.then(Rebase::default);
    reply.attachments = attachments::uploaded(&draft.attachments)?;
    if draft.agent.is_empty() {
        reply.attempt = comments.attempt_to_continue(&task)?;
    }
    reply.validate()?;
    match visitor.project.as_ref().filter(|_| !task.is_posted()) {
        Some(project) => replying::in_project(&project.jobs, &task, reply, std::future::pending()).await?,
        None => drop(replying::at_board(&*visitor.board, &task, &reply).await?),
    }
    let notice = match task.status {
        Status::Running => "Sent. It is delivered when the agent's present turn ends.",
        _ if task.is_posted() => "Sent. The task is on the board with your reply.",
        _ => "Sent.",
    };
    visitor.done(&format!("/tasks/{}", task.id), notice)
}
