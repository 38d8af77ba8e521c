//! The fields with which an owner raises a team's caps.

use callboard_core::Problem;
use callboard_core::figures::{cost, number, tokens};
use callboard_core::team::Team;
use callboard_engine::{Allowance, Error};
use maud::{Markup, html};
use serde::Deserialize;

use crate::dashboard::parts::limit_field;
use crate::dashboard::visitor::{dollars, whole_number};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Caps {
    max_cost: String,
    max_total_tokens: String,
    replies: String,
}

pub fn fields(team: &Team) -> Markup {
    html! {
        div.fields {
            (limit_field("Most to spend, in dollars", "max_cost", "decimal", team.limits.max_cost.to_string()))
            (limit_field("Most tokens", "max_total_tokens", "numeric", number(team.limits.max_total_tokens.get())))
            (limit_field("Most replies", "replies", "numeric", team.charter.rules.replies.to_string()))
        }
        p.quiet {
            "An empty field keeps its limit. The limits count what has been used so far: "
            @if team.usage.cost_usd.is_some() { (cost(team.usage.cost_usd)) " and " } (tokens(team.usage.tokens.or(Some(0)))) " tokens."
        }
    }
}

impl Caps {
    /// The caps that were typed. They are refused if they would leave `team` nothing to spend.
    pub fn allowance(&self, team: &Team) -> Result<Allowance, Error> {
        let mut allowance = Allowance::default();
        allowance.limits.max_cost = dollars(&self.max_cost)?;
        allowance.limits.max_total_tokens = whole_number(&self.max_total_tokens, "tokens")?;
        allowance.replies = whole_number(&self.replies, "replies")?;
        match team.limits.with(allowance.limits).cap().reached_by(team.usage) {
            Some(limit) => {
                let problem =
                    Problem::new(format!("no more can be tried: the team's budget of {limit} is spent"));
                Err(Error::Refused(problem.hint("enter a higher limit in the form")))
            }
            None => Ok(allowance),
        }
    }
}
