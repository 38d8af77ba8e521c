//! Criteria that need nothing run. They are scaled against the limits, never among entrants, so a
//! trivial difference in time or cost stays a trivial difference in score.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Mark;
use crate::text::count;
use crate::{Limits, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BuiltIn {
    GoalCompletion,
    CostEfficiency,
    Turnaround,
    Resilience,
}

/// What is known of an entrant's work on a task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Facts {
    pub checks_passed: usize,
    /// Every required check, those that were never reached included.
    pub checks_required: usize,
    pub usage: Usage,
    pub seconds: f64,
    /// The entrant's attempts before this one.
    pub retries: u32,
    pub limits: Limits,
}

impl BuiltIn {
    pub fn mark(self, facts: &Facts) -> Mark {
        match self {
            Self::GoalCompletion => goal_completion(facts),
            Self::CostEfficiency => cost_efficiency(facts),
            Self::Turnaround => {
                let Facts { seconds, limits: Limits { timeout, .. }, .. } = facts;
                let share = seconds / timeout.duration().as_secs_f64();
                Mark::new(1.0 - share, format!("took {seconds:.1}s of {timeout}"))
            }
            Self::Resilience => {
                let attempts = facts.retries.saturating_add(1);
                Mark::new(1.0 / f64::from(attempts), format!("took {}", count(attempts as usize, "attempt")))
            }
        }
    }
}

fn goal_completion(&Facts { checks_passed, checks_required, .. }: &Facts) -> Mark {
    if checks_required == 0 {
        return Mark::new(0.0, "no check could tell");
    }
    let reason = format!("passed {checks_passed} of {}", count(checks_required, "check"));
    Mark::new(checks_passed as f64 / checks_required as f64, reason)
}

/// Goes by the limit that was nearest, so a subscription's $0 does not hide a million tokens.
fn cost_efficiency(&Facts { usage, limits, .. }: &Facts) -> Mark {
    let dollars = usage.cost_usd.map(|cost| {
        let share = cost.micros() as f64 / limits.max_cost.micros().max(1) as f64;
        (share, format!("cost {cost} of {}", limits.max_cost))
    });
    let tokens = usage.tokens.map(|tokens| {
        let limit = limits.max_tokens.min(limits.max_total_tokens);
        (tokens as f64 / limit.get() as f64, format!("used {tokens} of {limit} tokens"))
    });
    match tokens.into_iter().chain(dollars).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((share, reason)) => Mark::new(1.0 - share, reason),
        None => Mark::new(0.5, "its cost is unknown, and is taken as half the limit"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Usd;

    fn facts() -> Facts {
        Facts {
            checks_passed: 3,
            checks_required: 4,
            usage: Usage::default(),
            seconds: 450.0,
            retries: 1,
            limits: Limits::default(),
        }
    }

    #[test]
    fn each_is_a_share_of_its_limit() {
        let mark = |built_in: BuiltIn| built_in.mark(&facts());
        assert_eq!(mark(BuiltIn::GoalCompletion), Mark::new(0.75, "passed 3 of 4 checks"));
        assert_eq!(mark(BuiltIn::Turnaround), Mark::new(0.875, "took 450.0s of 1h"));
        assert_eq!(mark(BuiltIn::Resilience), Mark::new(0.5, "took 2 attempts"));
    }

    #[test]
    fn an_unknown_or_prepaid_cost_is_not_free() {
        let value = |tokens, cost_usd| {
            BuiltIn::CostEfficiency
                .mark(&Facts { usage: Usage { tokens, cost_usd, list_cost_usd: None }, ..facts() })
                .value()
        };
        assert_eq!(value(None, None), 0.5);
        assert_eq!(value(Some(25_000_000), Some(Usd::ZERO)), 0.75);
        assert_eq!(value(Some(10), Some(Usd::from_micros(5_000_000))), 0.75);
        assert_eq!(value(None, Some(Usd::from_micros(99_000_000))), 0.0);
        assert_eq!(value(Some(0), Some(Usd::ZERO)), 1.0);
    }
}
