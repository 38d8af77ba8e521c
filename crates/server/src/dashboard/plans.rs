//! The list of plans and teams, and a plan's steps.

use axum::response::Response;
use callboard_core::figures::{UNKNOWN, cost, number};
use callboard_core::plan::{PlanRun, StepStatus};
use callboard_core::team::{Team, TeamId};
use callboard_core::text::headline;
use maud::{Markup, html};

use super::frame::Section;
use super::visitor::Visitor;
use super::wait::Refresh;
use super::{board, graph, hints, parts};
use crate::rejection::Reply;

const LISTED: u32 = 50;

pub async fn page(visitor: Visitor) -> Reply<Response> {
    let frame = visitor.frame(Section::Plans).await?;
    let (teams, mut plans) = (visitor.board.teams(LISTED).await?, visitor.board.plans(LISTED).await?);
    // A chair's plan is on its team's page.
    plans.retain(|plan| TeamId::of(&plan.spec.labels).is_none());
    let page = html! {
        header.heading { h1 { "Plans and teams" } }
        section #plans {
            h2 { "Plans" }
            @if plans.is_empty() {
                (parts::empty("No plans yet", "A plan is a file of steps that ends in one branch. Run one, and its graph is drawn here:", Some("callboard plan run plan.toml")))
            } @else { div.card.flush { (board::list("Plans", &plans)) } }
        }
        section #teams {
            h2 { "Teams" }
            @if teams.is_empty() {
                (parts::empty("No teams yet", "A chair plans, teammates do the steps, and you accept the result. Give one a goal:", Some("callboard team start \"write the release notes\"")))
            } @else { div.card.flush { (list_teams(&teams)) } }
        }
    };
    frame.around("Plans and teams", Refresh::AnyEvent, page)
}

fn list_teams(teams: &[Team]) -> Markup {
    let rows = html! {
        @for team in teams {
            tr id={ "team-" (team.id) } {
                td.main {
                    a.title href={ "/teams/" (team.id) } { (headline(&team.goal, 120)) }
                    @if let Some(why) = &team.stopped { p.quiet { (parts::sentence(&headline(why, 200))) } }
                }
                td { (parts::badge(team.standing())) }
                td { (team.charter.chair().name) }
                td { (team.owner) }
                td.figure { (cost(team.usage.cost_usd)) }
                td.figure { (parts::ago(team.created_at)) }
            }
        }
    };
    parts::table("Teams", &["Goal", "State", "Chair", "Owner", ">Cost", ">Started"], rows)
}

pub(super) fn steps(run: &PlanRun) -> Markup {
    let is_drawn = run.steps.len() <= graph::MOST_DRAWN;
    let mut listed: Vec<_> = run.steps.iter().collect();
    if !is_drawn {
        let urgency = [StepStatus::Failed, StepStatus::Running, StepStatus::Open];
        listed.sort_by_key(|(_, state)| {
            urgency.iter().position(|status| *status == state.status).unwrap_or(urgency.len())
        });
    }
    let rows = html! {
        @for (name, state) in listed.iter().take(graph::MOST_DRAWN) {
            tr {
                td { @if let Some(task) = &state.task { a.title href={ "/tasks/" (task) } { (name) } } @else { (name) } }
                td { (parts::badge(state.status.as_str())) }
                td { (state.agent.as_ref().map_or(UNKNOWN, |agent| agent.as_str())) }
                td.main {
                    (headline(&run.plan.steps[*name].task, 100))
                    // A reason's second line says what to do about it.
                    @for line in state.reason.iter().flat_map(|reason| reason.lines().take(2)) {
                        p.quiet { (parts::sentence(&hints::for_page(&headline(line, 400)))) }
                    }
                }
                td.figure { (parts::score(state.score)) }
                td.figure { (cost(state.usage.cost_usd)) }
            }
        }
    };
    let counts = StepStatus::ALL
        .map(|status| (status, run.steps.values().filter(|step| step.status == status).count()));
    html! {
        section #steps {
            h2 {
                "Steps "
                span.quiet { @for (status, count) in counts { @if count > 0 { span.tally { (number(count as u64)) " " (status) } } } }
            }
            div.card.flush {
                @if is_drawn { (graph::draw(run)) }
                (parts::table("Steps", &["Step", "Status", "Agent", "Task", ">Score", ">Cost"], rows))
            }
            @if !is_drawn {
                p.quiet {
                    "This plan is too large to draw. The steps that have failed or are running come first, and "
                    a href=(parts::url("/", &[("label", &format!("plan:{}", run.task.id))])) { "the board has all their tasks" } "."
                }
            }
        }
    }
}
