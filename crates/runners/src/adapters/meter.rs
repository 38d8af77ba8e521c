//! Counting each token once, and pricing the count.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use callboard_core::runner::{Billing, Prices};
use callboard_core::{Usage, Usd};

/// Tokens by price. No token is in two fields, and reasoning is output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Tokens {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Tokens {
    /// From a vendor whose input figure includes the cached tokens.
    pub fn with_cache_in_input(input: u64, cache_read: u64, cache_write: u64, output: u64) -> Self {
        Self {
            input: input.saturating_sub(cache_read).saturating_sub(cache_write),
            cache_read,
            cache_write,
            output,
        }
    }

    pub fn plus(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }

    pub fn minus(self, other: Self) -> Self {
        self.zip(other, u64::saturating_sub)
    }

    /// The larger figure in each field.
    pub fn max(self, other: Self) -> Self {
        self.zip(other, u64::max)
    }

    fn zip(self, other: Self, join: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            input: join(self.input, other.input),
            cache_read: join(self.cache_read, other.cache_read),
            cache_write: join(self.cache_write, other.cache_write),
            output: join(self.output, other.output),
        }
    }

    fn total(self) -> u64 {
        [self.input, self.cache_read, self.cache_write, self.output].into_iter().fold(0, u64::saturating_add)
    }

    fn cost(self, prices: Prices) -> Usd {
        let parts = [
            (self.input, prices.input),
            (self.cache_read, prices.cache_read.unwrap_or(prices.input)),
            (self.cache_write, prices.cache_write.unwrap_or(prices.input)),
            (self.output, prices.output),
        ];
        let costs = parts.map(|(tokens, price)| u128::from(tokens) * u128::from(price.micros()));
        let micros = costs.into_iter().fold(0, u128::saturating_add).div_ceil(1_000_000);
        Usd::from_micros(micros.try_into().unwrap_or(u64::MAX))
    }
}

#[derive(Debug, Default)]
pub(super) struct Meter {
    /// The latest model calls by the hash of their id. CLIs repeat a call's figures as they grow.
    recent: VecDeque<(u64, Tokens)>,
    by_call: Option<Tokens>,
    /// The total that the runner reported, if it did.
    pub total: Option<Tokens>,
    /// The cost that the runner reported, if it did.
    pub cost: Option<Usd>,
    pub billing: Billing,
    /// The subscription's allowance is used up, and the calls from here on are billed.
    pub is_in_overage: bool,
    /// The part of `by_call` that was used in overage.
    overage: Tokens,
}

impl Meter {
    /// Counts what is new in the figures of the model call `id`.
    pub fn call(&mut self, id: &str, tokens: Tokens) {
        const REMEMBERED: usize = 4096;
        let mut hasher = DefaultHasher::new();
        id.hash(&mut hasher);
        let id = hasher.finish();
        let earlier = self.recent.iter().rposition(|(known, _)| *known == id);
        let counted =
            earlier.and_then(|at| self.recent.remove(at)).map(|(_, tokens)| tokens).unwrap_or_default();
        let new = tokens.minus(counted);
        self.by_call = Some(self.by_call.unwrap_or_default().plus(new));
        if self.is_in_overage {
            self.overage = self.overage.plus(new);
        }
        self.recent.push_back((id, tokens.max(counted)));
        if self.recent.len() > REMEMBERED {
            self.recent.pop_front();
        }
    }

    /// Records a running total, unless a larger one has arrived already.
    pub fn raise_total(&mut self, tokens: Tokens) {
        self.total = self.total.into_iter().chain([tokens]).max_by_key(|tokens| tokens.total());
    }

    pub fn usage(&self, prices: Option<Prices>) -> Usage {
        // Either source can miss calls that the other saw: side calls, subagents, a turn cut short.
        let tokens = self.by_call.into_iter().chain(self.total).max_by_key(|tokens| tokens.total());
        let cost = self.cost.or_else(|| Some(tokens?.cost(prices?)));
        let tokens = tokens.map(Tokens::total);
        if self.billing != Billing::Subscription {
            return Usage { tokens, cost_usd: cost, list_cost_usd: None };
        }
        let billed = match self.overage.total() {
            0 => Some(Usd::ZERO),
            // A CLI gives one cost for the whole run, so overage gets the share that it has of the tokens.
            overage => cost.zip(tokens).map(|(cost, all)| {
                let micros = u128::from(cost.micros()) * u128::from(overage) / u128::from(all.max(overage));
                Usd::from_micros(micros.try_into().unwrap_or(u64::MAX))
            }),
        };
        let covered = cost.map(|cost| cost.saturating_sub(billed.unwrap_or_default()));
        Usage { tokens, cost_usd: billed, list_cost_usd: covered }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_is_reported_again_counts_once() {
        let mut meter = Meter::default();
        meter.call("a", Tokens { input: 100, output: 1, ..Tokens::default() });
        meter.call("b", Tokens { input: 7, ..Tokens::default() });
        meter.call("a", Tokens { output: 20, ..Tokens::default() });
        meter.call("a", Tokens { input: 100, output: 1, ..Tokens::default() });
        assert_eq!(meter.usage(None), Usage { tokens: Some(127), cost_usd: None, list_cost_usd: None });
    }

    #[test]
    fn a_subscription_is_billed_only_for_its_overage() {
        let dollars = |usage: Usage| [usage.cost_usd, usage.list_cost_usd].map(|cost| cost.map(Usd::dollars));
        let mut meter = Meter { billing: Billing::Subscription, ..Meter::default() };
        assert_eq!(dollars(meter.usage(None)), [Some(0.0), None]);
        meter.call("a", Tokens { input: 300, ..Tokens::default() });
        meter.cost = Some(Usd::from_micros(2_000_000));
        assert_eq!(dollars(meter.usage(None)), [Some(0.0), Some(2.0)]);
        meter.is_in_overage = true;
        meter.call("b", Tokens { input: 100, ..Tokens::default() });
        assert_eq!(dollars(meter.usage(None)), [Some(0.5), Some(1.5)]);
    }

    #[test]
    fn prices_apply_until_the_runner_reports_a_cost() {
        let usd = |dollars: f64| Usd::try_from(dollars).unwrap();
        let prices = Some(Prices {
            input: usd(3.0),
            output: usd(15.0),
            cache_read: Some(usd(0.3)),
            cache_write: None,
        });
        let mut meter = Meter::default();
        assert_eq!(meter.usage(prices), Usage::default());
        meter.call("a", Tokens::with_cache_in_input(1150, 1000, 50, 20));
        assert_eq!(
            meter.usage(prices),
            Usage { tokens: Some(1170), cost_usd: Some(usd(0.00105)), list_cost_usd: None }
        );
        meter.cost = Some(usd(0.5));
        assert_eq!(meter.usage(prices).cost_usd, Some(usd(0.5)));
    }
}
