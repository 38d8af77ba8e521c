//! What an owner can do with a team. Agents can run only where the project is. A dashboard without the project
//! only records the decision on the board, and shows the owner the command that carries on.

use axum::response::Response;
use callboard_core::attempt::Verdict;
use callboard_core::team::{Move, Saying, State, StateWrite, Team};
use callboard_core::{Problem, Task};
use callboard_engine::{Allowance, Engine, Error};
use maud::{Markup, html};
use serde::Deserialize;

use crate::dashboard::parts;
use crate::dashboard::task::actions::apply_controls;
use crate::dashboard::visitor::{Form, Visitor, typed};
use crate::extract::Path;
use crate::rejection::Reply;

fn page(team: &Team) -> String {
    format!("/teams/{}", team.id)
}

pub fn action(team: &Team, verb: &str) -> String {
    format!("{}/{verb}", page(team))
}

pub fn panel(visitor: &Visitor, team: &Team, task: &Task) -> Markup {
    let feedback = html! {
        label.field { span { "What is to change?" } textarea name="why" rows="3" required dir="auto" {} }
        div.line { button.primary { "Send it back" } }
    };
    let is_over = task.status.is_finished();
    html! {
        div.actions #actions {
            @if visitor.owns(&team.owner) && !team.state.is_closed() {
                @if team.state == State::Review && is_over {
                    (visitor.button("primary", &action(team, "accept"), "Accept"))
                    @if !team.is_racing() {
                        details.drawer #rework {
                            summary.button { "Send back…" }
                            (visitor.form("card stack", &action(team, "rework"), feedback))
                        }
                    }
                }
                @if super::is_stopped(team, task) || (is_over && team.turns.iter().any(|turn| turn.task.is_none())) {
                    @if visitor.project.is_some() { (visitor.button("", &action(team, "resume"), "Carry on")) }
                    @else { (parts::copyable(&format!("callboard team resume {}", team.id))) }
                }
                (visitor.button("danger", &action(team, "cancel"), "Cancel the team"))
            }
            @if let Some(result) = task.result().filter(|_| team.state == State::Done) {
                @if result.team.as_ref() == Some(&team.id) && !result.changes.is_empty() { (apply_controls(visitor, task, result)) }
            }
        }
    }
}

#[derive(Deserialize)]
pub struct MessageForm {
    #[serde(alias = "why")]
    text: String,
}

pub async fn say(
    visitor: Visitor,
    Path(id): Path<String>,
    Form(words): Form<MessageForm>,
) -> Reply<Response> {
    let team = visitor.board.team(&id).await?;
    let saying = Saying { text: typed(&words.text).unwrap_or_default(), twin: false };
    let mut remarks = visitor.board.say(&team.id, &saying).await?.refusals;
    remarks.extend(team.charter.stranger(&saying.text, &team.owner).map(|problem| problem.with_hint()));
    let mut notice = remarks.join(" ");
    if let Some(project) = &visitor.project {
        let id = team.id.clone();
        let replies = async move |engine: &Engine, watch: &_| engine.take_turns(&id, watch).await;
        // The message is already in the thread, so this failure must not look like a failure to send it.
        if let Err(error) = project.start(replies).await {
            notice = format!("Sent, but nobody can reply: {error}. {notice}");
        }
    }
    visitor.done(&page(&team), notice)
}

#[derive(Deserialize)]
pub struct StateForm {
    version: u32,
    value: String,
}

pub async fn write_state(
    visitor: Visitor,
    Path(id): Path<String>,
    Form(form): Form<StateForm>,
) -> Reply<Response> {
    let team = visitor.board.team(&id).await?;
    let value = serde_json::from_str(&form.value)
        .map_err(|error| Problem::new(format!("that is not JSON: {error}")))?;
    let written =
        visitor.board.write_shared_state(&team.id, &StateWrite { version: form.version, value }).await;
    let written = written.map_err(|error| match error {
        Error::Conflict(_) => {
            Error::Refused(error.problem().hint("copy your change, press Discard, and make it again"))
        }
        other => other,
    });
    visitor.done(&page(&team), format!("Saved as version {}.", written?.version))
}

pub async fn accept(visitor: Visitor, Path(id): Path<String>) -> Reply<Response> {
    let team = visitor.board.team(&id).await?;
    match &visitor.project {
        Some(project) => Box::pin(project.engine().await?.accept_team(&team)).await?,
        None => visitor.board.steer(&team.id, &Move::Accept).await?,
    };
    visitor.done(&page(&team), "Accepted.")
}

pub async fn rework(
    visitor: Visitor,
    Path(id): Path<String>,
    Form(words): Form<MessageForm>,
) -> Reply<Response> {
    let team = visitor.board.team(&id).await?;
    let at = page(&team);
    let why = typed(&words.text).ok_or_else(|| Problem::new("say what is to change"))?;
    if let Some(project) = &visitor.project {
        let rework = async move |engine: &Engine, watch: &_| {
            engine.rework_team(&team, &why, Allowance::default(), watch).await
        };
        project.start(rework).await?;
        return visitor.done(&at, "Sent back. The chair is planning again.");
    }
    visitor.board.steer(&team.id, &Move::Rework { why: why.clone() }).await?;
    if let Some(number) = visitor.board.task(team.task.as_str()).await?.winning_attempt {
        visitor.board.judge(&team.task, number, Verdict::Rejected { why: Some(why) }).await?;
    }
    visitor
        .done(&at, format!("Sent back. Run `callboard team resume {}` in the project to carry on.", team.id))
}

pub async fn resume(visitor: Visitor, Path(id): Path<String>) -> Reply<Response> {
    let team = visitor.board.team(&id).await?;
    let at = page(&team);
    let resume =
        async move |engine: &Engine, watch: &_| engine.resume_team(&team, Allowance::default(), watch).await;
    let started = visitor.project()?.start(resume).await?;
    let notice =
        if started.is_some() { "It is carrying on." } else { "Nothing can be done within its caps." };
    visitor.done(&at, notice)
}

pub async fn cancel(visitor: Visitor, Path(id): Path<String>) -> Reply<Response> {
    let (board, team) = (&visitor.board, visitor.board.team(&id).await?);
    if let Some(project) = &visitor.project {
        Box::pin(project.engine().await?.cancel_team(&team)).await?;
        return visitor.done(&page(&team), "The team is cancelled.");
    }
    board.steer(&team.id, &Move::Cancel).await?;
    if !team.is_racing() && !board.task(team.task.as_str()).await?.status.is_finished() {
        board.cancel(&team.task).await?;
    }
    visitor.done(&page(&team), "The team has been asked to stop.")
}
