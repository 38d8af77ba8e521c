//! The fields with which a form raises a task's limits.

use callboard_core::figures::number;
use callboard_core::limits::LimitOverrides;
use callboard_core::{Problem, Task};
use maud::{Markup, html};

use crate::dashboard::parts::limit_field;
use crate::dashboard::visitor::{dollars, whole_number};

/// They are unfolded if the task has nothing left.
pub fn fields(task: &Task) -> Markup {
    let limits = task.spec.limits;
    html! {
        details.options open[limits.exhausted(task.usage).is_some()] {
            summary { "Limits" }
            div.fields {
                (limit_field("Dollars for the whole task", "max_cost", "decimal", limits.max_cost.to_string()))
                (limit_field("Tokens for the whole task", "max_total_tokens", "decimal", number(limits.max_total_tokens.get())))
            }
        }
    }
}

pub fn read(max_cost: &str, max_total_tokens: &str) -> Result<LimitOverrides, Problem> {
    Ok(LimitOverrides {
        max_cost: dollars(max_cost)?,
        max_total_tokens: whole_number(max_total_tokens, "tokens")?,
        ..LimitOverrides::default()
    })
}
