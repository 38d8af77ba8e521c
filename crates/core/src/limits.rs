//! What a task may spend. Every limit is finite, and zero never means unlimited.

use std::num::{NonZeroU32, NonZeroU64};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::budget::Cap;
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

/// A long session makes several hundred calls, each of which reads about 100,000 cached tokens. At 30 cents for a million
/// of those, 500 calls cost $15.
impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Span::minutes(60),
            silence: Span::minutes(10),
            attempts: const { NonZeroU32::new(4).unwrap() },
            max_tokens: const { NonZeroU64::new(100_000_000).unwrap() },
            max_total_tokens: const { NonZeroU64::new(300_000_000).unwrap() },
            max_cost: Usd::from_micros(20_000_000),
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
    /// The most billed dollars for the whole task. What a subscription covers does not count.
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

    /// The limits that hold for a task together with all the work under it.
    pub fn cap(&self) -> Cap {
        Cap { max_cost: self.max_cost, max_tokens: self.max_total_tokens.get() }
    }

    /// Says why a task that has used this much has nothing left for another attempt.
    pub fn exhausted(&self, used: Usage) -> Option<String> {
        self.cap().reached_by(used).map(|limit| format!("the task's budget of {limit} is spent"))
    }
}

impl From<Limits> for LimitOverrides {
    fn from(Limits { timeout, silence, attempts, max_tokens, max_total_tokens, max_cost }: Limits) -> Self {
        Self {
            timeout: Some(timeout),
            silence: Some(silence),
            attempts: Some(attempts),
            max_tokens: Some(max_tokens),
            max_total_tokens: Some(max_total_tokens),
            max_cost: Some(max_cost),
        }
    }
}
