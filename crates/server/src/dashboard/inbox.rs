//! Needs you: tasks to consent to, questions to answer, work to decide about, and runners that cannot work.

use std::collections::BTreeMap;

use axum::response::Response;
use callboard_core::attempt::Cause;
use callboard_core::board::{Stance, StanceKind};
use callboard_core::figures::cost;
use callboard_core::team::{State, Team};
use callboard_core::text::headline;
use callboard_core::{Problem, Status, Task};
use callboard_engine::Error;
use callboard_engine::board::teams::MAX_TEAMS;
use callboard_engine::board::wire::MAX_TASKS;
use callboard_engine::board::{Filter, Summary};
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::Section;
use super::task::said;
use super::visitor::{Form, Visitor, typed};
use super::wait::Refresh;
use super::{attachments, parts};
use crate::extract::Path;
use crate::rejection::Reply;

const PAGE: &str = "/needs-you";
const LISTED: usize = 30;

pub async fn page(visitor: Visitor) -> Reply<Response> {
    let runner_faults = runner_faults(&visitor).await?;
    let (frame, board, me) = (visitor.frame(Section::NeedsYou).await?, &visitor.board, &visitor.me.name);
    let requests = board.inbox().await?;
    let undecided =
        Filter { undecided: true, poster: Some(me.clone()), limit: LISTED as u32, ..Filter::default() };
    let asking = Filter { status: Some(Status::NeedsAnswer), limit: MAX_TASKS, ..undecided.clone() };
    let questions = board.tasks(&asking).await?;
    let limit = MAX_TASKS.min(undecided.limit + questions.len() as u32);
    let (mut results, mut teams) = (board.tasks(&Filter { limit, ..undecided }).await?, Vec::new());
    results.retain(|task| task.status != Status::NeedsAnswer);
    results.truncate(LISTED);
    let to_accept =
        (frame.summary.undecided + frame.summary.in_review).saturating_sub(questions.len() as u64);
    if frame.summary.in_review > 0 {
        teams = board.teams(MAX_TEAMS).await?;
        teams.retain(|team| team.state == State::Review && team.owner == *me);
    }
    let page = html! {
        header.heading { h1 { "Needs you" } }
        @if requests.is_empty() && questions.is_empty() && results.is_empty() && teams.is_empty() && runner_faults.is_empty() {
            (parts::empty(
                "Nothing needs you",
                "Requests to use your agents, their questions, results to accept and signed-out runners show up here. Post a task on the board to get things going.",
                None,
            ))
        }
        @if !requests.is_empty() {
            section.stack #requests {
                h2 { "Asking to use your agents " span.count { (requests.len()) } }
                @for task in requests.iter().take(LISTED) { (request(&visitor, task)) }
            }
        }
        @if !questions.is_empty() {
            section.stack #questions {
                h2 { "Waiting for your answer " span.count { (questions.len()) } }
                @for task in questions.iter().take(LISTED) { (question(task)) }
            }
        }
        @if !runner_faults.is_empty() {
            section.stack #runners {
                h2 { "Runners that cannot work" }
                @for (subject, problem) in &runner_faults {
                    div.callout.wary {
                        p { strong { (subject) } ": " (parts::sentence(&problem.message)) }
                        @if let Some(hint) = &problem.hint { p.quiet { (parts::sentence(hint)) } }
                    }
                }
                @if visitor.project.is_some() { div { (visitor.button("", "/runners/examine", "Check again")) } }
            }
        }
        @if !results.is_empty() || !teams.is_empty() {
            section #results {
                h2 {
                    "Waiting for your acceptance "
                    span.count { (parts::at_most(to_accept, Summary::COUNTED)) }
                }
                div.card.flush { (waiting(&teams, &results)) }
            }
        }
    };
    frame.around("Needs you", Refresh::AnyEvent, page)
}

/// The runners that cannot work. With a project, its runners are asked. Without one, they are judged by how their
/// last attempts on the board went.
async fn runner_faults(visitor: &Visitor) -> Reply<BTreeMap<String, Problem>> {
    if let Some(project) = &visitor.project {
        if let Err(error) = Box::pin(project.examine(false)).await {
            return Ok([("the project".into(), error.problem())].into());
        }
        let findings = project.known_runner_faults().into_iter().map(|finding| {
            let problem = Problem::new(finding.message);
            (finding.subject, finding.hint.into_iter().fold(problem, Problem::hint))
        });
        return Ok(findings.collect());
    }
    let tasks = visitor.board.tasks(&Filter::default()).await?;
    let mut own: Vec<_> = (tasks.iter().flat_map(|task| &task.attempts))
        .filter(|attempt| attempt.outcome.is_some() && attempt.owner.as_ref() == Some(&visitor.me.name))
        .collect();
    own.sort_by_key(|attempt| attempt.started_at);
    let latest: BTreeMap<_, _> = own.into_iter().map(|attempt| (&attempt.entrant.runner, attempt)).collect();
    let unusable = latest.into_iter().filter(|(_, attempt)| attempt.cause == Some(Cause::RunnerUnusable));
    let hint = "that was its last attempt; `callboard doctor` on its machine says how it is now";
    let faults = unusable.map(|(runner, attempt)| {
        (format!("runner {runner}"), Problem::new(attempt.detail.clone().unwrap_or_default()).hint(hint))
    });
    Ok(faults.collect())
}

fn question(task: &Task) -> Markup {
    html! {
        article.card.stack id={ "question-" (task.id) } {
            header.line { h3 { (parts::link(task)) } span.end.quiet { (parts::ago(task.updated_at)) } }
            div.callout.wary { (said::question(task, task.question().unwrap_or_default())) }
            div { a.button.primary href={ "/tasks/" (task.id) "#reply-box" } { "Answer" } }
        }
    }
}

/// The replies that an approval covers. The agent is told the earlier rounds' too.
fn replies_to_approve(task: &Task) -> impl Iterator<Item = &callboard_engine::Reply> {
    task.replies.iter().filter(|reply| reply.round.is_some())
}

fn request(visitor: &Visitor, task: &Task) -> Markup {
    let agent = task.ticket.as_ref().and_then(|ticket| ticket.assignee.as_ref());
    let answers = html! {
        input type="hidden" name="replies" value=(replies_to_approve(task).count());
        button.primary name="kind" value="approved" { "Approve" }
        button.danger name="kind" value="declined" { "Decline" }
        input.wide name="why" placeholder="A word for the poster (optional)" aria-label="A word for the poster" data-no-enter;
    };
    html! {
        article.card.stack id={ "request-" (task.id) } {
            h3 { (parts::link(task)) }
            p.quiet {
                "From " strong { (task.poster) } @if let Some(agent) = agent { " for " strong { (agent) } }
                " · " (parts::ago(task.created_at))
            }
            @if let Some(rest) = parts::rest_of(task) { (rest) }
            (attachments::list(task, &task.spec.attachments))
            @for reply in replies_to_approve(task) { (said::reply(task, reply)) }
            (visitor.form("line", &format!("/tasks/{}/answer", task.id), answers))
        }
    }
}

fn waiting(teams: &[Team], results: &[Task]) -> Markup {
    let rows = html! {
        @for team in teams {
            tr id={ "team-" (team.id) } {
                td.main { a.title href={ "/teams/" (team.id) } { (headline(&team.goal, 120)) } " " span.tag { "team" } }
                td { (parts::badge(team.state.as_str())) }
                td {}
                td.figure { (cost(team.usage.cost_usd)) }
                td.figure { (parts::ago(team.updated_at)) }
            }
        }
        @for task in results {
            tr id={ "row-" (task.id) } {
                td.main { (parts::link(task)) }
                td { (parts::badge(task.status.as_str())) }
                td { @if let Some(result) = task.result() { (parts::changed(&result.changes)) } }
                td.figure { (cost(task.usage.cost_usd)) }
                td.figure { (parts::ago(task.updated_at)) }
            }
        }
    };
    parts::table("Waiting for your acceptance", &["Work", "Status", "Lines", ">Cost", ">Ended"], rows)
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Decision {
    Approved,
    Declined,
}

#[derive(Deserialize)]
pub struct Answer {
    kind: Decision,
    #[serde(default)]
    why: String,
    /// How many replies the request showed.
    #[serde(default)]
    replies: usize,
}

pub async fn answer(visitor: Visitor, Path(id): Path<String>, Form(answer): Form<Answer>) -> Reply<Response> {
    let (kind, notice) = match answer.kind {
        Decision::Approved => (StanceKind::Approved, "Approved. Your workers may take it."),
        Decision::Declined => (StanceKind::Declined, "Declined. Your workers will not take it."),
    };
    let task = visitor.board.task(&id).await?;
    if kind == StanceKind::Approved && replies_to_approve(&task).count() > answer.replies {
        let problem = Problem::new("the task has a new reply, which this page did not show");
        return Err(Error::Refused(problem.hint("read it, and approve again")).into());
    }
    visitor.board.take_stance(&task.id, "", &Stance { kind, why: typed(&answer.why) }).await?;
    visitor.done(PAGE, notice)
}

pub async fn examine(visitor: Visitor) -> Reply<Response> {
    Box::pin(visitor.project()?.examine(true)).await?;
    visitor.done(PAGE, "The runners have been checked.")
}
