//! Putting a task's work into the visitor's files, or onto their branch.

use axum::response::Response;
use callboard_core::attempt::Verdict;
use callboard_core::task::Kind;
use callboard_core::text::count;
use callboard_core::{Attempt, Outcome, Problem, Task};
use callboard_engine::{Applied, CommitRequest, Error, HookPolicy, Watch, attempt_meant};
use maud::{Markup, html};
use serde::Deserialize;

use super::version::Seen;
use super::{actions, by_hand};
use crate::dashboard::parts;
use crate::dashboard::visitor::{Form, Visitor, typed};
use crate::extract::Path;
use crate::rejection::Reply;

fn form(visitor: &Visitor, task: &Task, attempt: &Attempt, class: &str, fields: Markup) -> Markup {
    let fields = html! { input type="hidden" name="attempt" value=(attempt.number); (fields) };
    actions::form(visitor, task, class, "apply", fields)
}

fn name(task: &Task, attempt: &Attempt) -> String {
    format!("attempt {}, by {}", attempt.number, task.authored_in(attempt).entrant.agent)
}

/// How to take a task's result, or that it has been taken.
pub fn apply_controls(visitor: &Visitor, task: &Task, result: &Attempt) -> Markup {
    let chosen = task.chosen_result().unwrap_or(result);
    let (is_own, is_applied) = (visitor.owns(&task.poster), chosen.verdict == Some(Verdict::Applied));
    let button = |class: &str, label: &str| {
        form(visitor, task, chosen, "inline", html! { button class=(class) { (label) } })
    };
    html! {
        @if is_applied {
            p.good {
                @if chosen.changes.is_empty() { "Accepted." }
                @else if chosen.number == result.number { "Applied." }
                @else { "Applied " (name(task, chosen)) "." }
            }
        }
        @if chosen.changes.is_empty() {
            @if is_own && !is_applied { (button("primary", "Accept the answer")) }
        } @else if let Some(project) = &visitor.project {
            @if is_applied { (button("", "Apply again")) } @else { (button("primary", "Apply to my files")) }
            @if project.is_in_repository() {
                @if !is_applied { (form(visitor, task, chosen, "inline", html! { button name="commit" value="true" { "Apply and commit" } })) }
                (commit_drawer(visitor, task, chosen))
            }
            @if let Some(replaced) = task.replaced_by(chosen) {
                p.wary.aside #replaces { "Applying takes " (name(task, replaced)) ", out of your files." }
            }
        } @else {
            @let which = if task.winning_attempt == Some(chosen.number) { String::new() } else { format!(" --attempt {}", chosen.number) };
            (parts::copyable(&format!("callboard apply {}{which}", task.id)))
            @if is_own && !is_applied { (button("", "Mark as applied")) }
        }
    }
}

fn commit_drawer(visitor: &Visitor, task: &Task, attempt: &Attempt) -> Markup {
    let hooks = [
        ("guarded", "Run them, unless the change could take them over"),
        ("trusted", "Run them: I have read the change"),
        ("skipped", "Run none"),
    ];
    let fields = html! {
        label.field {
            span { "The commit's message" }
            textarea name="message" rows="3" dir="auto" placeholder="One in the repository's style" {}
        }
        label.field { span { "Your git hooks" } select name="hooks" { (parts::options(hooks, "guarded")) } }
        div.line { button.primary name="commit" value="true" { "Commit" } }
    };
    html! {
        details.drawer #commit data-keep-if-edited {
            summary.button { "Commit…" }
            (form(visitor, task, attempt, "card stack", fields))
        }
    }
}

/// For a plan that has failed after some of its steps had done their work.
pub fn work_so_far_control(visitor: &Visitor, task: &Task) -> Markup {
    let has_ended = task.kind() == Kind::Plan && task.status.is_finished() && task.result().is_none();
    let work = task.attempts.last().filter(|last| has_ended && !last.changes.is_empty());
    html! {
        @if let Some(work) = work {
            @if task.has_applied(work) { p.good { "The work so far is applied." } }
            @else if visitor.project.is_some() { (form(visitor, task, work, "inline", html! { button { "Apply the work so far" } })) }
            @else { (parts::copyable(&format!("callboard apply {} --attempt {}", task.id, work.number))) }
        }
    }
}

/// For one of a race's entrants.
pub fn entrant_control(visitor: &Visitor, task: &Task, attempt: &Attempt) -> Markup {
    let is_usable = attempt.outcome.is_some_and(Outcome::delivers) && !attempt.changes.is_empty();
    let question = task
        .replaced_by(attempt)
        .map(|replaced| format!("This takes {}, out of your files. Go on?", name(task, replaced)));
    let (label, joint) = if question.is_some() { ("Apply instead", ": ") } else { ("Apply", " ") };
    let button = html! {
        button.small aria-label={ (label) (joint) "attempt " (attempt.number) } data-confirm=[question] { (label) }
    };
    html! {
        @if task.has_applied(attempt) { (parts::badge("applied")) }
        @else if is_usable && task.status.is_finished() && visitor.project.is_some() {
            (form(visitor, task, attempt, "inline", button))
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Hooks {
    #[default]
    Guarded,
    Trusted,
    Skipped,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ApplyForm {
    seen: Seen,
    attempt: Option<u32>,
    commit: bool,
    message: String,
    hooks: Hooks,
}

pub async fn apply(visitor: Visitor, Path(id): Path<String>, Form(form): Form<ApplyForm>) -> Reply<Response> {
    let task = visitor.board.task(&id).await?;
    form.seen.check(&task)?;
    let attempt = attempt_meant(&task, form.attempt)?;
    let has_edits = !by_hand::edited_folders(&visitor, &task).await.is_empty();
    let mut notice = match form.commit {
        true => commit(&visitor, &task, form).await?,
        false => write(&visitor, &task, attempt, form.attempt).await?,
    };
    if let Some(replaced) = task.replaced_by(attempt) {
        notice += &format!(" It takes the place of {}.", name(&task, replaced));
    }
    if has_edits {
        notice += " It lacks your edits, which are not taken in.";
    }
    visitor.done(&format!("/tasks/{}", task.id), notice)
}

/// Applies an attempt, or without the project marks it as applied, and gives the notice.
async fn write(
    visitor: &Visitor,
    task: &Task,
    attempt: &Attempt,
    number: Option<u32>,
) -> Result<String, Error> {
    let applied = match &visitor.project {
        Some(project) => Some(project.engine_despite_faults().await.apply(task, number).await?.1),
        None => visitor.board.judge(&task.id, attempt.number, Verdict::Applied).await.map(|_| None)?,
    };
    Ok(match applied {
        _ if attempt.changes.is_empty() => "Accepted.".into(),
        None => "Marked as applied.".into(),
        Some(Applied::Conflicts(paths)) => {
            let message = format!("nothing was applied, as the patch conflicts with {}", paths.join(", "));
            let other_way = match task.can_be_rebased() {
                true => crate::dashboard::hints::REBASE,
                false => "start it as a new task",
            };
            return Err(Error::Refused(
                Problem::new(message).hint(format!("undo your edits there, or {other_way}")),
            ));
        }
        Some(Applied::AlreadyThere) => "Your files have these changes already.".into(),
        Some(_) => {
            format!("Applied to {}. Nothing is staged or committed.", count(attempt.changes.files, "file"))
        }
    })
}

/// Commits a result, and gives the notice. That may run checks, so it needs the config as it is now.
async fn commit(visitor: &Visitor, task: &Task, form: ApplyForm) -> Result<String, Error> {
    let (engine, task) = (visitor.project()?.engine().await?, task.clone());
    let mut request = CommitRequest::default();
    (request.attempt, request.message) = (form.attempt, typed(&form.message));
    request.hooks = match form.hooks {
        Hooks::Guarded => HookPolicy::Guarded,
        Hooks::Trusted => HookPolicy::Trusted,
        Hooks::Skipped => HookPolicy::Skipped,
    };
    // The checks and the hooks may take long, and go on if the visitor leaves the page.
    let committing = tokio::spawn(async move { engine.commit(&task, &request, &Watch::default()).await });
    let failed = |error| Error::Unavailable(Problem::new(format!("the commit was cut short: {error}")));
    Ok(match committing.await.map_err(failed)??.1 {
        Some(commit) => format!("Committed on {}: {}", commit.branch, commit.subject),
        None => "Your branch has these changes already.".into(),
    })
}
