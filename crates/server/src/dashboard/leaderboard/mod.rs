//! The leaderboard: who passes, at what cost, and what has been spent.

mod plots;

use std::time::Duration;

use axum::response::Response;
use callboard_core::figures::{UNKNOWN, cost, number, tokens};
use callboard_core::leaderboard::{self, By, Row, Scope};
use callboard_core::{Usage, Usd};
use jiff::Timestamp;
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::Section;
use super::parts;
use super::visitor::{Visitor, typed};
use super::wait::Refresh;
use crate::extract::Query;
use crate::rejection::Reply;

const LISTED: usize = 200;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct View {
    by: By,
    position: String,
    days: String,
}

pub async fn page(visitor: Visitor, Query(view): Query<View>) -> Reply<Response> {
    let frame = visitor.frame(Section::Leaderboard).await?;
    let since = view
        .days
        .parse::<u16>()
        .ok()
        .map(|days| Timestamp::now() - Duration::from_secs(u64::from(days) * 86_400));
    let scope = Scope { by: view.by, position: typed(&view.position.to_lowercase()), since, until: None };
    let (rows, days) =
        (leaderboard::rank(visitor.board.totals(&scope).await?), visitor.board.spend(&scope).await?);
    let spent: Usage = days.iter().map(|day| day.usage).sum();
    let (trials, passes) =
        rows.iter().fold((0, 0), |(trials, passes), row| (trials + row.trials, passes + row.passes));
    let noun = if view.by == By::Runner { "runner" } else { "agent" };
    let page = html! {
        header.heading { h1 { "Leaderboard" } }
        form.filters #filters action="/leaderboard" data-filter {
            select name="by" aria-label="What a row stands for" { (parts::options([("agent", "By agent"), ("runner", "By runner")], noun)) }
            select name="days" aria-label="Period" {
                (parts::options([("", "All time"), ("7", "Last 7 days"), ("30", "Last 30 days"), ("90", "Last 90 days")], &view.days))
            }
            input type="search" name="position" value=(view.position) placeholder="Position" aria-label="Position";
            noscript { button { "Show" } }
        }
        @if rows.is_empty() {
            (parts::empty("No attempts to rank", "Every checked attempt counts here. A race gives the quickest comparison:", Some("callboard race \"fix the date parser\"")))
        } @else {
            div.card.totals {
                (parts::facts([
                    ("Attempts", html! { (number(days.iter().map(|day| day.attempts).sum())) }),
                    ("Passed their checks", html! { (number(passes)) span.quiet { " of " (number(trials)) } }),
                    ("Spent", html! { (cost(spent.cost_usd)) }),
                    ("Tokens", html! { (tokens(spent.tokens)) }),
                ]))
            }
            div.halves {
                section { h2 { "Pass rate against cost" } div.card { (plots::pass_rate_against_cost(&rows)) } }
                section { h2 { "Spend over time" } div.card { (plots::spend(&days, since)) } }
            }
            section #ranking {
                h2 { "Ranking " span.quiet { "by total score" } }
                div.card.flush { (table(&rows, noun)) }
                p.quiet { "Beside each pass rate is its 95% interval. Where two overlap, the gap between them may be noise." }
            }
        }
    };
    frame.around("Leaderboard", Refresh::Slowly, page)
}

fn table(rows: &[Row], noun: &str) -> Markup {
    let has_owners = rows.iter().any(|row| row.owner != rows[0].owner);
    let has_earnings = rows.iter().any(|row| row.earnings_usd > Usd::ZERO);
    let body = html! {
        @for row in rows.iter().take(LISTED) {
            tr {
                td.figure { (row.rank) }
                td { strong { (row.name) } @if let Some(owner) = row.owner.as_ref().filter(|_| has_owners) { " " span.quiet { (owner) "'s" } } }
                td {
                    @if let (Some(rate), Some(low), Some(high)) = (row.pass_rate, row.pass_rate_low, row.pass_rate_high) {
                        span.interval {
                            (plots::interval(low, rate, high))
                            strong { (format!("{:.0}%", rate * 100.0)) }
                            span.quiet { (format!("{:.0}–{:.0}", low * 100.0, high * 100.0)) }
                        }
                    } @else { (UNKNOWN) }
                }
                td.figure { (number(row.passes)) " of " (number(row.trials)) }
                td.figure { (parts::score(Some(row.score))) }
                @for figure in [cost(row.cost_per_pass_usd), cost(row.cost_usd), tokens(row.tokens)] {
                    td.figure { @if row.usage_is_partial && figure != UNKNOWN { "≥ " } (figure) }
                }
                @if has_earnings { td.figure { (row.earnings_usd) } }
            }
        }
    };
    let name = if noun == "runner" { "Runner" } else { "Agent" };
    let headers =
        [">#", name, "Pass rate", ">Passed", ">Score", ">Cost a pass", ">Spent", ">Tokens", ">Earned"];
    parts::table("Ranking", &headers[..headers.len() - usize::from(!has_earnings)], body)
}
