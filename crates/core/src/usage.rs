//! What a call to a runner consumed.

use std::iter::Sum;
use std::ops::Add;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Usd;

/// Tokens and cost. `None` is unknown, which is not zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    /// Every token read or written, cached and reasoning ones included.
    pub tokens: Option<u64>,
    /// The dollars that are billed for it. On a subscription that is zero.
    pub cost_usd: Option<Usd>,
    /// What the part that a subscription covered would have cost at list prices. Nobody is billed for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub list_cost_usd: Option<Usd>,
}

impl Usage {
    /// Work that is known to have called no model.
    pub const FREE: Self = Self { tokens: Some(0), cost_usd: Some(Usd::ZERO), list_cost_usd: None };

    /// What is known, less what is known of `part`.
    #[must_use]
    pub fn saturating_sub(self, part: Self) -> Self {
        Self {
            tokens: self.tokens.map(|tokens| tokens.saturating_sub(part.tokens.unwrap_or(0))),
            cost_usd: self.cost_usd.map(|cost| cost.saturating_sub(part.cost_usd.unwrap_or_default())),
            list_cost_usd: self
                .list_cost_usd
                .map(|cost| cost.saturating_sub(part.list_cost_usd.unwrap_or_default())),
        }
    }
}

/// Adds what is known. A figure stays unknown only if it is unknown on both sides.
impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.into_iter().chain(other.tokens).reduce(u64::saturating_add),
            cost_usd: self.cost_usd.into_iter().chain(other.cost_usd).reduce(Add::add),
            list_cost_usd: self.list_cost_usd.into_iter().chain(other.list_cost_usd).reduce(Add::add),
        }
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_of_unknowns_is_unknown_and_known_parts_are_kept() {
        let tokens_only = Usage { tokens: Some(5), cost_usd: None, list_cost_usd: None };
        let total: Usage = [tokens_only, Usage::default(), tokens_only].into_iter().sum();
        assert_eq!(total, Usage { tokens: Some(10), cost_usd: None, list_cost_usd: None });
    }
}
