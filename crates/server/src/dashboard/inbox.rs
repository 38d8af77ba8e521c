//! Needs you: tasks to consent to, questions to answer, work to decide about, and runners that cannot work.

use std::collections::BTreeMap;

use axum::response::Response;
use callboard_core::attempt::Cause;
use callboard_core::figures::cost;
use callboard_core::team::Team;
use callboard_core::text::headline;
use callboard_core::{Problem, Status, Task, TaskId};
use callboard_engine::board::teams::MAX_TEAMS;
use callboard_engine::board::{Filter, Summary};
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::Section;
use super::task::said;
use super::visitor::Visitor;
use super::wait::Refresh;
use super::{hints, parts, requests};
use crate::extract::Query;
use crate::rejection::Reply;

const PAGE: &str = "/needs-you";
/// How many of each kind are listed at first, and added each time that more are asked for.
const LISTED: usize = 30;
const MOST_LISTED: usize = 1000;
/// How many answered requests stay on the page.
const ANSWERED: usize = 20;

/// How the page is shown.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct View {
    /// The ids of the requests that were answered on it, oldest first.
    pub answered: String,
    pub listed: Option<usize>,
}

impl View {
    fn listed(&self) -> usize {
        self.listed.unwrap_or(LISTED).clamp(1, MOST_LISTED)
    }

    pub fn answered(&self) -> impl Iterator<Item = &str> {
        self.answered.split_whitespace().rev().take(ANSWERED)
    }

    pub fn after_answering(&self, id: &TaskId) -> Self {
        let mut ids = Vec::from_iter(self.answered().filter(|other| *other != id.as_str()));
        ids.reverse();
        ids.push(id.as_str());
        Self { answered: ids.join(" "), listed: self.listed }
    }

    pub fn url(&self) -> String {
        let listed = self.listed.map(|listed| listed.to_string()).unwrap_or_default();
        parts::url(PAGE, &[("answered", &self.answered), ("listed", &listed)])
    }

    /// What a form carries, so that the page is shown in the same way after it.
    pub fn fields(&self) -> Markup {
        html! {
            input type="hidden" name="answered" value=(self.answered);
            input type="hidden" name="listed" value=[self.listed];
        }
    }

    /// The way to the rest of a list of `count`.
    fn more(&self, count: usize) -> Markup {
        let longer = Self { listed: Some(self.listed() + LISTED), ..self.clone() };
        html! {
            @if count > self.listed() {
                p.paging {
                    @if self.listed() < MOST_LISTED { a.button href=(longer.url()) data-in-place { "Show more" } }
                    @else { a.button href="/?taken=undecided" { "See them all on the board" } }
                }
            }
        }
    }
}

pub async fn page(visitor: Visitor, Query(view): Query<View>) -> Reply<Response> {
    let runner_faults = runner_faults(&visitor).await?;
    let (frame, board, me) = (visitor.frame(Section::NeedsYou).await?, &visitor.board, &visitor.me.name);
    let (inbox, listed) = (board.inbox().await?, view.listed());
    let shown = &inbox[..inbox.len().min(listed)];
    let requests = requests::with_answered(&visitor, shown, &view, frame.summary.last_event).await?;
    let undecided = Filter { undecided: true, poster: Some(me.clone()), ..Filter::default() };
    let asking =
        Filter { status: Some(Status::NeedsAnswer), limit: MOST_LISTED as u32 + 1, ..undecided.clone() };
    let questions = board.tasks(&asking).await?;
    // One more than is listed shows whether there are more.
    let limit = (listed + 1 + questions.len()) as u32;
    let (mut results, mut teams) = (board.tasks(&Filter { limit, ..undecided }).await?, Vec::new());
    results.retain(|task| task.status != Status::NeedsAnswer);
    let more_results = view.more(results.len());
    results.truncate(listed);
    let to_accept =
        (frame.summary.undecided + frame.summary.in_review).saturating_sub(questions.len() as u64);
    if frame.summary.in_review > 0 {
        teams = board.teams(MAX_TEAMS).await?;
        teams.retain(|team| team.waits_for_owner() && team.owner == *me);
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
                h2 { "Asking to use your agents " span.count { (parts::at_most(frame.summary.inbox, Summary::COUNTED)) } }
                @for request in &requests { (requests::card(&visitor, &view, request)) }
                (view.more(inbox.len()))
            }
        }
        @if !questions.is_empty() {
            section.stack #questions {
                h2 { "Waiting for your answer " span.count { (questions.len()) } }
                @for task in questions.iter().take(listed) { (question(task)) }
                (view.more(questions.len()))
            }
        }
        @if !runner_faults.is_empty() {
            section.stack #runners {
                h2 { "Runners that cannot work" }
                @for (subject, problem) in &runner_faults {
                    div.callout.wary {
                        p { strong { (subject) } ": " (parts::sentence(&problem.message)) }
                        (parts::place_and_hint(problem))
                    }
                }
                @if visitor.project.is_some() { div { (visitor.button("", "/runners/examine", "Check again")) } }
            }
        }
        @if !results.is_empty() || !teams.is_empty() {
            section #results {
                h2 {
                    "Waiting for your decision "
                    span.count { (parts::at_most(to_accept, Summary::COUNTED)) }
                }
                div.card.flush { (waiting(&teams, &results)) }
                (more_results)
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

fn waiting(teams: &[Team], results: &[Task]) -> Markup {
    let rows = html! {
        @for team in teams {
            tr id={ "team-" (team.id) } {
                td.main {
                    a.title href={ "/teams/" (team.id) } { (headline(&team.goal, 120)) } " " span.tag { "team" }
                    @if let Some(why) = &team.stopped { p.quiet { (parts::sentence(&hints::for_page(&headline(why, 400)))) } }
                }
                td { (parts::badge(team.standing())) }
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
    parts::table("Waiting for your decision", &["Work", "Status", "Lines", ">Cost", ">Ended"], rows)
}

pub async fn examine(visitor: Visitor) -> Reply<Response> {
    Box::pin(visitor.project()?.examine(true)).await?;
    visitor.done(PAGE, "The runners have been checked.")
}
