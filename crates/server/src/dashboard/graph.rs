//! A plan's graph, drawn from left to right.

use callboard_core::plan::PlanRun;
use callboard_core::text::headline;
use maud::{Markup, html};

use super::parts;

/// With more steps than this, a drawing says less than a table.
pub const MOST_DRAWN: usize = 120;
const WIDTH: usize = 168;
const HEIGHT: usize = 54;
const ACROSS: usize = WIDTH + 56;
const DOWN: usize = HEIGHT + 18;
const MARGIN: usize = 6;

/// Each step's top left corner. In its stage it stands as near as it can to the steps that it needs.
fn layout(run: &PlanRun) -> Vec<(usize, usize)> {
    let (plan, mut stages) = (&run.plan, run.plan.stages());
    let tallest = stages.iter().map(Vec::len).max().unwrap_or(0);
    let mut corners = vec![(0, 0); plan.steps.len()];
    for (column, stage) in stages.iter_mut().enumerate() {
        stage.sort_by_cached_key(|step| {
            let needs = plan.needs_of(&plan.steps[*step]);
            needs.iter().map(|need| corners[*need].1).sum::<usize>() / needs.len().max(1)
        });
        for (row, step) in stage.iter().enumerate() {
            corners[*step] =
                (MARGIN + column * ACROSS, MARGIN + row * DOWN + (tallest - stage.len()) * DOWN / 2);
        }
    }
    corners
}

/// An arrow that skips a stage runs under the last row, where no step can hide it.
fn arrow(from: (usize, usize), to: (usize, usize), floor: usize) -> String {
    let ((x, y), (to_x, to_y)) = ((from.0 + WIDTH, from.1 + HEIGHT / 2), (to.0, to.1 + HEIGHT / 2));
    let (gap, bend) = (ACROSS - WIDTH, (ACROSS - WIDTH) / 2);
    let line = match to.0 - from.0 {
        ACROSS => format!("C{0} {y} {0} {to_y} {to_x} {to_y}", x + bend),
        _ => format!(
            "C{0} {y} {0} {floor} {1} {floor}H{2}C{3} {floor} {3} {to_y} {to_x} {to_y}",
            x + bend,
            x + gap,
            to_x - gap,
            to_x - bend
        ),
    };
    format!("M{x} {y}{line}m-6 -4l6 4l-6 4")
}

pub fn draw(run: &PlanRun) -> Markup {
    let (plan, corners) = (&run.plan, layout(run));
    let width = corners.iter().map(|(x, _)| x + WIDTH + MARGIN).max().unwrap_or(0);
    let floor = corners.iter().map(|(_, y)| y + HEIGHT + 2 * MARGIN).max().unwrap_or(0);
    html! {
        div.graph.scroll tabindex="0" role="group" aria-label="The plan's graph" {
            svg width=(width) height=(floor + MARGIN) {
                @for (place, step) in plan.steps.values().enumerate() {
                    @for need in plan.needs_of(step) {
                        path.arrow.met[run.steps[need].status.has_result()] d=(arrow(corners[need], corners[place], floor)) {}
                    }
                }
                @for ((name, state), (x, y)) in run.steps.iter().zip(&corners) {
                    @let who = state.agent.as_ref().map_or_else(|| plan.steps[name].assignment(), ToString::to_string);
                    @let node = html! {
                        g.node.(parts::tone(state.status.as_str())).last[*name == plan.last] data-step=(name)
                            data-status=(state.status) transform={ "translate(" (x) " " (y) ")" } {
                            title { (name) ": " (state.status) ", " (who) }
                            rect width=(WIDTH) height=(HEIGHT) rx="9" {}
                            circle cx="16" cy="19" r="4" {}
                            text.name x="28" y="23" { (headline(name, 17)) }
                            text x="12" y="42" { (headline(&format!("{} · {who}", state.status), 24)) }
                        }
                    };
                    @if let Some(task) = &state.task { a href={ "/tasks/" (task) } { (node) } } @else { (node) }
                }
            }
        }
    }
}
