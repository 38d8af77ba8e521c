//! Deciding about a task: the buttons, and rejecting, retrying and cancelling it.

use axum::response::Response;
use callboard_core::attempt::Verdict;
use callboard_core::board::Role;
use callboard_core::limits::LimitOverrides;
use callboard_core::plan::PlanRun;
use callboard_core::{Problem, Status, Task};
use callboard_engine::{Engine, Error, Rework, attempt_meant};
use maud::{Markup, html};
use serde::Deserialize;

use super::apply::{apply_controls, work_so_far_control};
use super::version::{self, Seen};
use super::{limits, reply};
use crate::dashboard::parts;
use crate::dashboard::visitor::{Form, Visitor, typed};
use crate::extract::Path;
use crate::rejection::{Rejection, Reply};

/// A form about `task`, which names the version that it was shown with.
pub(super) fn form(visitor: &Visitor, task: &Task, class: &str, verb: &str, fields: Markup) -> Markup {
    visitor.form(class, &format!("/tasks/{}/{verb}", task.id), html! { (version::field(task)) (fields) })
}

pub(super) fn button(visitor: &Visitor, task: &Task, class: &str, verb: &str, label: &str) -> Markup {
    form(visitor, task, "inline", verb, html! { button class=(class) { (label) } })
}

/// A posted task goes back on the board. Any other is run by its poster, in their project.
fn can_rerun(visitor: &Visitor, task: &Task) -> bool {
    task.is_posted() || visitor.project.is_some()
}

/// The buttons for the actions that the board would allow this visitor.
pub fn panel(visitor: &Visitor, task: &Task, plan: Option<&PlanRun>) -> Markup {
    let (is_own, is_whole) = (visitor.owns(&task.poster), task.spec.part_of.is_none());
    let team = task.result().or(task.attempts.last()).and_then(|attempt| attempt.team.as_ref());
    let (is_asking, can_reply) = (task.status == Status::NeedsAnswer, reply::is_possible(visitor, task));
    let cancel = if is_asking && task.result().is_some() { "Drop the question" } else { "Cancel" };
    let has_steps_left = plan.is_some_and(PlanRun::has_steps_left);
    let lacks_work = task.status.is_finished() && !is_asking && (task.result().is_none() || has_steps_left);
    let buttons = html! {
        @if is_asking && can_reply { a.button.primary #to-answer href="#reply-box" { "Answer" } }
        @if (is_asking || !task.status.is_finished()) && (is_own || visitor.me.role == Role::Admin) {
            @let question = (!task.spec.teams.is_empty()).then_some("This ends its team for good. Go on?");
            (form(visitor, task, "inline", "cancel", html! { button.danger data-confirm=[question] { (cancel) } }))
        }
        @if let Some(result) = task.result().filter(|_| is_whole) {
            (apply_controls(visitor, task, result))
            @if can_reply && !is_asking { a.button #to-reply href="#reply-box" { "Reply" } }
            @if is_own && team.is_none() { (rejection(visitor, task)) }
        }
        @if lacks_work && is_own && is_whole && team.is_none() {
            @if can_rerun(visitor, task) {
                (form(visitor, task, "line retrying", "retry", html! { button { "Try again" } (limits::fields(task)) }))
            } @else { (parts::copyable(&format!("callboard retry {}", task.id))) }
        }
        @if is_whole { (work_so_far_control(visitor, task)) }
        @if let Some(team) = team { a.button href={ "/teams/" (team) } { "Go to the team" } }
        @if let Some(applied) = task.applied().filter(|it| task.status == Status::Rejected && !it.changes.is_empty()) {
            p.wary.aside #still-applied { "Attempt " (applied.number) " was applied, and rejecting it has not taken it out. Applying a new result will." }
        }
    };
    html! { div.actions #actions { (buttons) } }
}

fn rejection(visitor: &Visitor, task: &Task) -> Markup {
    let fields = html! {
        @if let Some(chosen) = task.chosen_result().filter(|_| task.attempts.len() > 1) {
            p.quiet { "This rejects attempt " (chosen.number) ", by " (task.authored_in(chosen).entrant.agent) "." }
        }
        label.field { span { "What is wrong with it?" } textarea name="why" rows="3" dir="auto" {} }
        @if can_rerun(visitor, task) { (limits::fields(task)) }
        div.line {
            @if can_rerun(visitor, task) { button.primary name="again" value="true" { "Reject and have it done again" } }
            button.danger { "Reject only" }
        }
    };
    html! {
        // Feedback that is being typed stays with the attempt that it is about, though the page moves on.
        details.drawer #reject data-keep-if-edited {
            summary.button { "Reject…" }
            (form(visitor, task, "card stack", "reject", fields))
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PlainForm {
    pub seen: Seen,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ReworkForm {
    seen: Seen,
    why: String,
    again: bool,
    max_cost: String,
    max_total_tokens: String,
}

impl ReworkForm {
    fn rework(&self, task: &Task) -> Result<Rework, Error> {
        let mut rework = Rework::default();
        rework.limits = limits::read(&self.max_cost, &self.max_total_tokens)?;
        if task.is_posted() {
            check_budget(task, rework.limits)?;
        }
        Ok(rework)
    }
}

/// The engine checks the budget of a task that it runs. A posted one would only fail again, on a worker.
fn check_budget(task: &Task, new: LimitOverrides) -> Result<(), Error> {
    let Some(spent) = task.spec.limits.with(new).exhausted(task.usage) else { return Ok(()) };
    let problem = Problem::new(format!("no more can be tried: {spent}"));
    Err(Error::Refused(problem.hint("raise the dollars or the tokens under Limits")))
}

pub async fn reject(
    visitor: Visitor,
    Path(id): Path<String>,
    Form(form): Form<ReworkForm>,
) -> Reply<Response> {
    let (task, why) = (visitor.board.task(&id).await?, typed(&form.why));
    form.seen.check(&task)?;
    let chosen = attempt_meant(&task, task.chosen_result().map(|chosen| chosen.number))?;
    let (page, number) = (format!("/tasks/{}", task.id), chosen.number);
    let was_applied = task.has_applied(chosen) && !chosen.changes.is_empty();
    let rework = form.again.then(|| form.rework(&task)).transpose()?;
    match (&visitor.project, why, rework) {
        (_, None, Some(_)) => {
            return Err(Rejection::invalid("say what is wrong, so that the next attempt can put it right"));
        }
        (Some(project), Some(why), Some(rework)) => {
            let send_back =
                async move |engine: &Engine, watch: &_| engine.send_back(&task, why, rework, watch).await;
            project.start(send_back).await?;
        }
        (Some(project), why, None) => drop(project.engine_despite_faults().await.reject(&task, why).await?),
        (None, why, rework) => {
            let rejected = visitor.board.judge(&task.id, number, Verdict::Rejected { why }).await?;
            if let Some(rework) = rework {
                rerun(&visitor, rejected, rework).await?;
            }
        }
    }
    let notice = if form.again { "Sent back with your feedback." } else { "Rejected. Its patch is kept." };
    let kept = if was_applied { " What you applied is still in your files." } else { "" };
    visitor.done(&page, format!("{notice}{kept}"))
}

pub async fn retry(
    visitor: Visitor,
    Path(id): Path<String>,
    Form(form): Form<ReworkForm>,
) -> Reply<Response> {
    let task = visitor.board.task(&id).await?;
    form.seen.check(&task)?;
    let (page, rework) = (format!("/tasks/{}", task.id), form.rework(&task)?);
    rerun(&visitor, task, rework).await?;
    visitor.done(&page, "It is being tried again.")
}

async fn rerun(visitor: &Visitor, task: Task, rework: Rework) -> Result<(), Error> {
    if task.is_posted() {
        return visitor.board.reopen(&task.id, &rework.limits).await.map(drop);
    }
    let retry = async move |engine: &Engine, watch: &_| engine.retry(&task, rework, watch).await;
    let started = visitor.project()?.start(retry).await?;
    started.map(drop).ok_or_else(|| Error::Refused(Problem::new("there is nothing to try again")))
}

pub async fn cancel(
    visitor: Visitor,
    Path(id): Path<String>,
    Form(form): Form<PlainForm>,
) -> Reply<Response> {
    let task = visitor.board.task(&id).await?;
    form.seen.check(&task)?;
    let task = match &visitor.project {
        Some(project) => Box::pin(project.engine_despite_faults().await.cancel(&task.id)).await?,
        None => visitor.board.cancel(&task.id).await?,
    };
    let notice = match task.status.is_finished() {
        true => format!("The task is {}.", task.status),
        false => "Its worker has been asked to stop.".into(),
    };
    visitor.done(&format!("/tasks/{}", task.id), notice)
}
