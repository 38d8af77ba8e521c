//! What a task may spend. Every limit is finite, and zero never means unlimited.

use std::num::{NonZeroU32, NonZeroU64};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Span, Usage, Usd};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Limits {
    /// How long each attempt's agent may run.
    pub timeout: Span,
    /// How long an agent may show no sign of life.
    pub silence: Span,
    #[schema(value_type = u32, minimum = 1)]
    pub attempts: NonZeroU32,
    /// For each attempt. Cache reads count, and they are most of a long session.
    #[schema(value_type = u64, minimum = 1)]
    pub max_tokens: NonZeroU64,
    /// For the whole task.
    #[schema(value_type = u64, minimum = 1)]
    pub max_total_tokens: NonZeroU64,
    /// For the whole task.
    pub max_cost: Usd,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Span::minutes(30),
            silence: Span::minutes(10),
            attempts: const { NonZeroU32::new(4).unwrap() },
            max_tokens: const { NonZeroU64::new(10_000_000).unwrap() },
            max_total_tokens: const { NonZeroU64::new(30_000_000).unwrap() },
            max_cost: Usd::from_micros(10_000_000),
        }
    }
}

/// Some limits, as a config file or a command line gives them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LimitOverrides {
    /// How long each attempt's agent may run.
    #[schemars(extend("default" = Limits::default().timeout))]
    pub timeout: Option<Span>,
    /// How long an agent may show no sign of life.
    #[schemars(extend("default" = Limits::default().silence))]
    pub silence: Option<Span>,
    /// The most attempts in each round of a task. Unset: it follows the effort.
    #[schema(value_type = Option<u32>, minimum = 1)]
    pub attempts: Option<NonZeroU32>,
    /// The most tokens for each attempt, cache reads included.
    #[schema(value_type = Option<u64>, minimum = 1)]
    #[schemars(extend("default" = Limits::default().max_tokens))]
    pub max_tokens: Option<NonZeroU64>,
    /// The most tokens for the whole task.
    #[schema(value_type = Option<u64>, minimum = 1)]
    #[schemars(extend("default" = Limits::default().max_total_tokens))]
    pub max_total_tokens: Option<NonZeroU64>,
    /// The most dollars for the whole task.
    #[schemars(extend("default" = Limits::default().max_cost))]
    pub max_cost: Option<Usd>,
}

impl LimitOverrides {
    /// These, and those of `weaker` that they do not give.
    #[must_use]
    pub fn or(self, weaker: Self) -> Self {
        Self {
            timeout: self.timeout.or(weaker.timeout),
            silence: self.silence.or(weaker.silence),
            attempts: self.attempts.or(weaker.attempts),
            max_tokens: self.max_tokens.or(weaker.max_tokens),
            max_total_tokens: self.max_total_tokens.or(weaker.max_total_tokens),
            max_cost: self.max_cost.or(weaker.max_cost),
        }
    }
}

impl Limits {
    #[must_use]
    pub fn with(self, overrides: LimitOverrides) -> Self {
        Self {
            timeout: overrides.timeout.unwrap_or(self.timeout),
            silence: overrides.silence.unwrap_or(self.silence),
            attempts: overrides.attempts.unwrap_or(self.attempts),
            max_tokens: overrides.max_tokens.unwrap_or(self.max_tokens),
            max_total_tokens: overrides.max_total_tokens.unwrap_or(self.max_total_tokens),
            max_cost: overrides.max_cost.unwrap_or(self.max_cost),
        }
    }

    /// Says how an attempt that used this much is over its own limit.
    pub fn attempt_overrun(&self, used: Usage) -> Option<String> {
        let tokens = used.tokens.filter(|&tokens| tokens > self.max_tokens.get())?;
        Some(format!("used {tokens} tokens, over the limit of {} for an attempt", self.max_tokens))
    }

    /// Says how a task that used this much is over its budget.
    pub fn task_overrun(&self, used: Usage) -> Option<String> {
        if let Some(cost) = used.cost_usd.filter(|&cost| cost > self.max_cost) {
            return Some(format!("the task cost {cost}, over its limit of {}", self.max_cost));
        }
        let tokens = used.tokens.filter(|&tokens| tokens > self.max_total_tokens.get())?;
        Some(format!("the task used {tokens} tokens, over its limit of {}", self.max_total_tokens))
    }

    /// Says why a task that used this much has nothing left for another attempt.
    pub fn exhausted(&self, used: Usage) -> Option<String> {
        if used.cost_usd.unwrap_or_default() >= self.max_cost {
            return Some(format!("the task's budget of {} is spent", self.max_cost));
        }
        (used.tokens.unwrap_or_default() >= self.max_total_tokens.get())
            .then(|| format!("the task's budget of {} tokens is spent", self.max_total_tokens))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runner_that_costs_nothing_is_still_capped_by_tokens() {
        let used = Usage { tokens: Some(30_000_001), cost_usd: Some(Usd::ZERO) };
        assert!(Limits::default().task_overrun(used).unwrap().contains("30000001 tokens"));
    }

    #[test]
    fn spending_exactly_the_budget_is_allowed_but_ends_the_task() {
        let limits = Limits::default();
        let used = Usage { tokens: None, cost_usd: Some(limits.max_cost) };
        assert_eq!(limits.task_overrun(used), None);
        assert!(limits.exhausted(used).is_some());
    }

    #[test]
    fn a_budget_of_zero_allows_nothing() {
        let limits = Limits { max_cost: Usd::ZERO, ..Limits::default() };
        assert!(limits.exhausted(Usage::default()).is_some());
    }
}
