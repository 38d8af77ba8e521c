//! The board: tasks by state, or those that a search finds.

use std::cmp::Reverse;

use axum::response::Response;
use callboard_core::attempt::Origin;
use callboard_core::figures::{self, number};
use callboard_core::runner::Purpose;
use callboard_core::task::Kind;
use callboard_core::text::headline;
use callboard_core::{Status, Task};
use callboard_engine::board::{Filter, Summary};
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::Section;
use super::visitor::{Visitor, typed};
use super::wait::Refresh;
use super::{compose, hints, parts};
use crate::extract::Query;
use crate::rejection::Reply;

const CARDS: usize = 8;
/// The tasks of each status from which the cards are picked.
const LOOKED_AT: u32 = 4 * CARDS as u32;
const ROWS: usize = 50;

/// Each with its statuses, and what it says when it has none. One with nothing to say is then left out.
const COLUMNS: [(&str, &[Status], &str); 5] = [
    ("Open", &[Status::Open], "Nothing waits for a worker."),
    ("Running", &[Status::Running], "Nothing is running."),
    ("Needs an answer", &[Status::NeedsAnswer], ""),
    ("With a result", &[Status::Done, Status::Unverified, Status::NeedsReview], "No results yet."),
    ("No result", &[Status::Failed, Status::Rejected, Status::Cancelled], "Nothing has failed."),
];

#[derive(Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Search {
    q: String,
    status: String,
    poster: String,
    label: String,
    /// `applied` or `undecided`.
    taken: String,
    before: String,
}

impl Search {
    fn filter(&self) -> Filter {
        Filter {
            search: typed(&self.q),
            status: Status::ALL.into_iter().find(|status| status.as_str() == self.status),
            poster: typed(&self.poster).map(Into::into),
            label: typed(&self.label),
            applied: self.taken == "applied",
            undecided: self.taken == "undecided",
            before: typed(&self.before).map(Into::into),
            // One more shows whether there is a next page.
            limit: ROWS as u32 + 1,
            ..Filter::default()
        }
    }

    fn url_before(&self, before: &str) -> String {
        let Self { q, status, poster, label, taken, .. } = self;
        parts::url(
            "/",
            &[
                ("q", q),
                ("status", status),
                ("poster", poster),
                ("label", label),
                ("taken", taken),
                ("before", before),
            ],
        )
    }
}

pub async fn board(visitor: Visitor, Query(search): Query<Search>) -> Reply<Response> {
    let frame = visitor.frame(Section::Board).await?;
    let is_new = Status::ALL.iter().all(|status| frame.summary.count(*status) == 0);
    let tasks = if is_new {
        let advice =
            "Write one above, and see who would get it before anything is spent. Or start one in a terminal:";
        let verb = if visitor.project.is_some() { "run" } else { "post" };
        parts::empty("No tasks yet", advice, Some(&format!("callboard {verb} \"fix the date parser\"")))
    } else if search == Search::default() {
        columns(&visitor, &frame.summary).await?
    } else {
        found(&search, &visitor.board.tasks(&search.filter()).await?)
    };
    let page = html! {
        header.heading { h1 { "Board" } }
        (compose::form(&visitor).await?)
        @if !is_new { (filters(&visitor, &search).await?) }
        div #tasks { (tasks) }
    };
    frame.around("Board", Refresh::AnyEvent, page)
}

async fn filters(visitor: &Visitor, search: &Search) -> Reply<Markup> {
    let members = visitor.board.members().await?;
    Ok(html! {
        form.filters #filters action="/" role="search" data-filter {
            input.wide type="search" name="q" value=(search.q) placeholder="Search tasks" aria-label="Search tasks";
            select name="status" aria-label="Status" {
                option value="" { "Any status" }
                (parts::options(Status::ALL.map(|status| (status.as_str(), status.as_str())), &search.status))
            }
            select name="taken" aria-label="Applied or not" {
                option value="" { "Applied or not" }
                (parts::options([("applied", "Applied"), ("undecided", "Waiting for a decision")], &search.taken))
            }
            @if members.len() > 1 {
                select name="poster" aria-label="Posted by" {
                    option value="" { "Anyone's" }
                    (parts::options(members.iter().map(|member| (member.name.as_str(), member.name.as_str())), &search.poster))
                }
            }
            input type="search" name="label" value=(search.label) placeholder="Label" aria-label="Label";
            noscript { button { "Search" } }
        }
    })
}

async fn columns(visitor: &Visitor, summary: &Summary) -> Reply<Markup> {
    let mut columns = Vec::new();
    for (name, statuses, vacant) in COLUMNS {
        let count = statuses.iter().map(|status| summary.count(*status)).sum();
        if count == 0 && vacant.is_empty() {
            continue;
        }
        let (mut tasks, present) = (Vec::new(), statuses.iter().filter(|status| summary.count(**status) > 0));
        for &status in present.clone() {
            let filter = Filter { status: Some(status), limit: LOOKED_AT, ..Filter::default() };
            tasks.extend(visitor.board.tasks(&filter).await?);
        }
        // Finished steps and calls are on the page of their plan or team, and would crowd out all else.
        let is_news = |task: &Task| !task.status.is_finished() || task.spec.part_of.is_none();
        let hides_parts = tasks.iter().any(is_news) && !tasks.iter().all(is_news);
        if hides_parts {
            tasks.retain(is_news);
        }
        tasks.sort_by_key(|task| Reverse(task.created_at));
        tasks.truncate(CARDS);
        let is_capped = !statuses[0].is_finished();
        columns.push(html! {
            section.column.vacant[tasks.is_empty()] id={ "column-" (statuses[0]) } aria-label=(name) {
                h2.(parts::tone(statuses[0].as_str())) {
                    (name) span.count { @if is_capped { (parts::at_most(count, Summary::COUNTED)) } @else { (number(count)) } }
                }
                @for task in &tasks { (card(task, statuses.len() > 1)) }
                @if tasks.is_empty() { p.quiet { (vacant) } }
                @if hides_parts { p.quiet { "Steps of plans and teams are counted too, and shown on their pages." } }
                @if count > tasks.len() as u64 {
                    p.all { @for status in present { a href={ "/?status=" (status) } data-in-place { "All " (status) } " " } }
                }
            }
        });
    }
    Ok(html! { div.columns.five[columns.len() == 5] { @for column in columns { (column) } } })
}

fn kind(task: &Task) -> Option<String> {
    match (&task.spec.race, &task.spec.part_of) {
        _ if task.kind() == Kind::Plan => Some("plan".into()),
        (Some(race), _) => Some(format!("race of {}", race.entrants.len())),
        _ if task.spec.purpose == Purpose::Ask && task.is_whole() => Some("question".into()),
        _ if !task.spec.teams.is_empty() => Some("team".into()),
        (_, Some(part)) => Some(format!("step: {}", part.name)),
        _ => task.parent().map(|_| "subtask".into()),
    }
}

/// Whose work was applied or is the result, who is at work, or who it is meant for.
fn who(task: &Task) -> Option<String> {
    let at_work = task.attempts.iter().filter(|attempt| attempt.outcome.is_none());
    let at_work: Vec<&str> = at_work.map(|attempt| attempt.entrant.agent.as_str()).collect();
    let other = task.chosen_result().or(task.applied()).or(task.attempts.last());
    let other = other.filter(|attempt| attempt.origin != Origin::Assembled);
    match (&at_work[..], other) {
        ([], Some(attempt)) if task.status != Status::Open => {
            Some(task.authored_in(attempt).entrant.agent.to_string())
        }
        ([], _) => Some(task.ticket.as_ref()?.assignee.as_ref()?.to_string()),
        _ => Some(at_work.join(", ")),
    }
}

fn card(task: &Task, shows_status: bool) -> Markup {
    let labels =
        task.spec.labels.iter().filter(|label| !label.starts_with("plan:") && !label.starts_with("team:"));
    html! {
        article.card.task id={ "task-" (task.id) } {
            h3 { (parts::link(task)) }
            @if let Some(question) = task.question() { p.reason dir="auto" { (headline(question, 200)) } }
            @else if let Some(reason) = &task.reason { p.reason { (parts::sentence(&hints::for_page(reason))) } }
            p.marks {
                @if shows_status { (parts::badge(task.status.as_str())) " " }
                (parts::applied(task)) (parts::tags(kind(task))) (parts::tags(labels.take(3)))
            }
            p.meta {
                @if let Some(who) = who(task) { span.who { (who) } }
                @if let Some(cost) = task.usage.cost_usd { span { (cost) } }
                (parts::ago(task.created_at))
            }
        }
    }
}

/// Tasks as a table.
pub(super) fn list(label: &str, tasks: &[Task]) -> Markup {
    let rows = html! {
        @for task in tasks {
            tr id={ "row-" (task.id) } {
                td.main { (parts::link(task)) " " (parts::tags(kind(task))) }
                td { (parts::badge(task.status.as_str())) " " (parts::applied(task)) }
                td { (who(task).as_deref().unwrap_or(figures::UNKNOWN)) }
                td { (task.poster) }
                td.figure { (figures::cost(task.usage.cost_usd)) }
                td.figure { (parts::ago(task.created_at)) }
            }
        }
    };
    parts::table(label, &["Task", "Status", "Agent", "Posted by", ">Cost", ">Posted"], rows)
}

fn found(search: &Search, tasks: &[Task]) -> Markup {
    let (shown, rest) = tasks.split_at(tasks.len().min(ROWS));
    html! {
        @if shown.is_empty() {
            (parts::empty("No task matches", "A search looks for each word in a task's id and the start of its text.", None))
        } @else {
            div.card.flush { (list("Tasks found", shown)) }
        }
        p.paging {
            a href="/" data-in-place { "Clear the filters" }
            @if let (Some(last), [_, ..]) = (shown.last(), rest) { a.button href=(search.url_before(last.id.as_str())) data-in-place { "Older" } }
        }
    }
}
