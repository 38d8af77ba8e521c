//! What each teammate has added, and the share of a bounty that this earns.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Outbox, Step, Team, TeamEvent};
use crate::plan::StepStatus;
use crate::runner::Purpose;
use crate::{Usage, Usd};

/// The weight of a step with a perfect score.
const WHOLE: f64 = 1e6;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Contribution {
    pub teammate: String,
    pub steps: u32,
    /// Those that passed their checks.
    pub steps_passed: u32,
    /// The sum of the scores of the steps that passed.
    pub score: f64,
    /// Of its steps and its calls.
    pub usage: Usage,
    pub replies: u32,
    pub state_changes: u32,
    /// Its share, once the bounty has been paid.
    pub bounty_usd: Option<Usd>,
}

/// Parts of `whole` in proportion to `weights`, which add up to it exactly. `None` if nothing has any weight.
///
/// Each part is rounded down to a micro-dollar. What is left goes to the largest remainders, and then the first.
pub fn split(whole: Usd, weights: &[u64]) -> Option<Vec<Usd>> {
    let total = Some(weights.iter().copied().map(u128::from).sum::<u128>()).filter(|total| *total > 0)?;
    let scaled = |index: usize| u128::from(whole.micros()) * u128::from(weights[index]);
    let mut parts: Vec<u64> = (0..weights.len()).map(|index| (scaled(index) / total) as u64).collect();
    let mut order: Vec<usize> = (0..weights.len()).collect();
    order.sort_by_key(|&index| std::cmp::Reverse(scaled(index) % total));
    let left = whole.micros() - parts.iter().sum::<u64>();
    order.into_iter().take(left as usize).for_each(|index| parts[index] += 1);
    Some(parts.into_iter().map(Usd::from_micros).collect())
}

impl Team {
    /// Brings the figures that follow from the steps and the calls up to date.
    pub(super) fn tally(&mut self) {
        let (steps, calls) = (self.steps.iter(), self.calls.iter());
        self.usage = steps.clone().map(|step| step.usage).chain(calls.clone().map(|call| call.usage)).sum();
        for own in &mut self.contributions {
            let steps = steps.clone().filter(|step| step.teammate == own.teammate);
            let calls = calls.clone().filter(|call| call.who == own.teammate);
            let passed = steps.clone().filter(|step| step.status == StepStatus::Done);
            own.steps = steps.clone().count() as u32;
            own.steps_passed = passed.clone().count() as u32;
            own.score = passed.filter_map(|step| step.score).fold(0.0, |sum, score| sum + score);
            own.replies = calls.clone().filter(|call| call.purpose == Purpose::Reply).count() as u32;
            own.usage = steps.map(|step| step.usage).chain(calls.map(|call| call.usage)).sum();
        }
    }

    /// Splits the bounty for a result that has passed its checks.
    ///
    /// A teammate's weight is the sum of the scores of its steps that passed checks of their own, or that needed the
    /// review which they have now had. If there is no such step, each step with a result counts alike.
    pub fn share_out(&mut self, bounty: Usd, outbox: &mut Outbox) {
        let by = |weight: fn(&Step) -> u64| {
            let of = |own: &Contribution| {
                self.steps.iter().filter(|step| step.teammate == own.teammate).map(weight).sum()
            };
            split(bounty, &self.contributions.iter().map(of).collect::<Vec<u64>>())
        };
        let verified = |step: &Step| match step.status {
            StepStatus::Done | StepStatus::NeedsReview => {
                ((step.score.unwrap_or(1.0).min(1.0) * WHOLE).round() as u64).max(1)
            }
            _ => 0,
        };
        let parts = by(verified).or_else(|| by(|step| step.status.has_result().into()));
        for (own, amount_usd) in self.contributions.iter_mut().zip(parts.into_iter().flatten()) {
            own.bounty_usd = Some(amount_usd);
            if amount_usd > Usd::ZERO {
                outbox.events.push(TeamEvent::Paid { teammate: own.teammate.clone(), amount_usd });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn what_rounding_leaves_goes_to_the_largest_remainder_and_then_the_first() {
        let parts = |whole, weights: &[u64]| {
            split(Usd::from_micros(whole), weights).map(|parts| parts.into_iter().map(Usd::micros).collect())
        };
        assert_eq!(parts(100, &[1, 1, 1]), Some(vec![34, 33, 33]));
        assert_eq!(parts(10, &[0, 1, 2]), Some(vec![0, 3, 7]));
        assert_eq!(parts(10, &[0, 0]), None::<Vec<u64>>);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_parts_sum_to_the_whole_and_each_is_within_a_micro_dollar_of_its_due(
            whole in prop_oneof![0..1000u64, any::<u64>()],
            weights in prop::collection::vec(prop_oneof![Just(0), 1..10u64, 1..1u64 << 40], 1..20),
        ) {
            let total: u128 = weights.iter().copied().map(u128::from).sum();
            prop_assume!(total > 0);
            let parts = split(Usd::from_micros(whole), &weights).unwrap();
            prop_assert_eq!(parts.iter().map(|part| u128::from(part.micros())).sum::<u128>(), whole.into());
            for (part, weight) in parts.into_iter().zip(weights) {
                let due = u128::from(whole) * u128::from(weight);
                prop_assert!((u128::from(part.micros()) * total).abs_diff(due) < total);
            }
        }
    }
}
