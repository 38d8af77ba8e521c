//! A patch, highlighted. It is shown a part at a time, so that no size of patch can freeze the page.

mod paint;
mod parse;

use axum::response::Response;
use callboard_core::attempt::Artifact;
use callboard_core::text::count;
use callboard_core::{Attempt, Task};
use callboard_engine::attempt_meant;
use maud::{Markup, html};
use serde::Deserialize;

use self::parse::{Line, Row, Side, Window};
use super::frame::Section;
use super::parts;
use super::visitor::Visitor;
use super::wait::Refresh;
use crate::extract::{Path, Query};
use crate::rejection::Reply;

const ROWS: usize = 400;

#[derive(Deserialize)]
pub struct DiffQuery {
    attempt: Option<u32>,
    /// The first row.
    #[serde(default)]
    from: usize,
    /// The script wants these rows, and not just to refresh the page around them.
    #[serde(default)]
    rows: bool,
}

pub async fn page(
    visitor: Visitor,
    Path(id): Path<String>,
    Query(which): Query<DiffQuery>,
) -> Reply<Response> {
    let frame = visitor.frame(Section::Board).await?;
    let task = visitor.board.task(&id).await?;
    let attempt = attempt_meant(&task, which.attempt)?;
    let is_wanted = which.rows || !visitor.scripted;
    let page = html! {
        header.heading {
            p.trail { a href="/" { "Board" } a href={ "/tasks/" (task.id) } { (task.id) } span { "Attempt " (attempt.number) } }
            h1 dir="auto" { (parts::title(&task)) }
            p.quiet { (attempt.entrant) " changed " (count(attempt.changes.files, "file")) " " (parts::changed(&attempt.changes)) }
        }
        @if attempt.changes.is_empty() {
            (parts::empty("No changes", "This attempt has no patch. Its task's page has its answer and its log.", None))
        } @else {
            div.card.flush.diff #diff data-keep { @if is_wanted { (part(&visitor, &task, attempt, which.from).await?) } }
        }
    };
    frame.around(&parts::title(&task), Refresh::Slowly, page)
}

/// An attempt's patch, within its task's page. One that turns up later is fetched by the script.
pub(super) async fn embedded(visitor: &Visitor, task: &Task, attempt: &Attempt) -> Reply<Markup> {
    let files = html! {
        @for file in &attempt.changes.by_file {
            li {
                code { (file.path) } " "
                @if let (Some(added), Some(removed)) = (file.insertions, file.deletions) { (parts::lines(added, removed)) }
                @else { span.quiet { "binary" } }
            }
        }
    };
    Ok(html! {
        @if attempt.changes.files > 2 {
            details.files { summary { (count(attempt.changes.files, "file")) } ul { (files) } }
        }
        div.diff id={ "diff-" (attempt.number) } data-keep tabindex="0" role="group" aria-label={ "The diff of attempt " (attempt.number) } {
            @if visitor.scripted { (more(task, attempt, 0)) } @else { (part(visitor, task, attempt, 0).await?) }
        }
    })
}

fn more(task: &Task, attempt: &Attempt, from: usize) -> Markup {
    html! {
        a.more data-more href={ "/tasks/" (task.id) "/diff?attempt=" (attempt.number) "&from=" (from) } { "Show more of the diff" }
    }
}

async fn part(visitor: &Visitor, task: &Task, attempt: &Attempt, from: usize) -> Reply<Markup> {
    let end = from.saturating_add(ROWS);
    let (mut window, mut offset) = (Window::new(from..end), 0);
    while !window.has_more() {
        let piece = visitor.board.read_artifact(&task.id, attempt.number, Artifact::Patch, offset).await?;
        if piece.is_empty() {
            break;
        }
        offset += piece.len() as u64;
        window.feed(&piece);
    }
    let rest = window.has_more().then(|| more(task, attempt, end));
    // Colouring takes CPU time, so it runs on another thread where it cannot hold up the workers' requests.
    let rows = tokio::task::spawn_blocking(move || rows(&window)).await.expect("painting does not panic");
    Ok(html! { div.part { (rows) } @if let Some(rest) = rest { (rest) } })
}

fn rows(window: &Window) -> Markup {
    let (mut file, mut shown) = (window.file.as_str(), Vec::new());
    for run in window.rows.chunk_by(|a, b| matches!((a, b), (Row::Line(_), Row::Line(_)))) {
        shown.push(match &run[0] {
            Row::File(name) => {
                file = name;
                html! { div.file { (name) } }
            }
            Row::Remark(text) => html! { div.remark { (text) } },
            Row::Line(_) => {
                let lines =
                    run.iter().filter_map(|row| if let Row::Line(line) = row { Some(line) } else { None });
                hunk(file, &lines.collect::<Vec<_>>())
            }
        });
    }
    html! { @for markup in shown { (markup) } }
}

/// The numbers are drawn by the style sheet, so that copied code comes without them.
fn hunk(file: &str, lines: &[&Line]) -> Markup {
    html! {
        @for (line, text) in lines.iter().zip(paint::paint(file, lines)) {
            @match line.side {
                Side::Both => div.row data-old=(line.old) data-new=(line.new) { span { (text) } },
                Side::Old => div.row.old data-old=(line.old) { del { (text) } },
                Side::New => div.row.new data-new=(line.new) { ins { (text) } },
            }
        }
    }
}
