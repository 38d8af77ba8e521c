//! The candidates' runners side by side, with their prices in one unit.

use std::f64::consts::TAU;

use rand::{Rng, RngExt};

use super::model::{Form, NEW_RUNNER, cost_factors};
use super::plan::Prospect;
use super::price::prices;
use super::record::RunnerRecord;
use super::{Candidate, TrackRecord};

/// How many standard deviations above its estimate a skill is read, so that a thin record gets a chance.
const HOPE: f64 = 0.5;
/// In looking for the strongest runner, the logits presumed for each e-fold of price. Evidence wears it away.
const PRESUMED_FROM_PRICE: f64 = 1.5;
/// What any attempt costs in checks and waiting, in yardsticks. It is why a useless free runner is dropped.
const OVERHEAD: f64 = 0.05;

/// What is believed of one runner.
#[derive(Clone, Copy)]
pub(super) struct Quote {
    form: Form,
    /// In yardsticks, once the market is made.
    price: f64,
    /// The standard deviation of the price's logarithm.
    price_doubt: f64,
    /// The logits that its price suggests, and that its record has not yet settled.
    presumed: f64,
}

impl Quote {
    fn doubt(self) -> f64 {
        self.form.skill.variance.sqrt()
    }

    /// How strong it may well be.
    pub fn at_best(self) -> Form {
        self.form.plus(self.presumed + self.doubt())
    }

    /// An attempt by an agent that adds `edge` to the runner's skill and has this `fit`, from 0 to 1.
    pub fn prospect(self, edge: f64, fit: f64) -> Prospect {
        Prospect {
            chances: self.form.plus(edge + HOPE * self.doubt()).chances().map(|chance| chance * fit),
            costs: cost_factors().map(|factor| self.price * factor + OVERHEAD),
        }
    }

    /// With a price drawn from the belief, so that a runner is tried about as often as it may be a bargain.
    pub fn drawn(self, rng: &mut impl Rng) -> Self {
        let normal = (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt() * (TAU * rng.random::<f64>()).cos();
        Self { price: self.price * (normal * self.price_doubt).exp(), ..self }
    }
}

pub(super) struct Market {
    /// One for each runner with a record, then one that all newcomers share, so that they keep their order.
    pub quotes: Vec<Quote>,
    /// Each candidate's index into the quotes.
    pub quote_of: Vec<usize>,
}

impl Market {
    /// `None` if no candidate has a record.
    pub fn of(record: &TrackRecord, candidates: &[Candidate]) -> Option<Self> {
        let mut known: Vec<&RunnerRecord> = Vec::new();
        let places: Vec<_> = (candidates.iter())
            .map(|Candidate { entrant, .. }| {
                known.iter().position(|runner| runner.id == entrant.runner).or_else(|| {
                    known.push(record.runner(&entrant.runner)?);
                    Some(known.len() - 1)
                })
            })
            .collect();
        let prices = prices(&known.iter().map(|runner| &runner.spending).collect::<Vec<_>>());
        let typical = (prices.iter().map(|price| price.ln()).sum::<f64>() / prices.len() as f64).exp();
        let mut quotes: Vec<_> = (known.iter().zip(prices))
            .map(|(runner, price)| {
                let unsettled = runner.form.skill.variance / NEW_RUNNER.skill.variance;
                Quote {
                    form: runner.form,
                    price,
                    price_doubt: 0.3 / runner.spending.weight().sqrt(),
                    presumed: PRESUMED_FROM_PRICE * (price / typical).ln().clamp(-3.0, 3.0) * unsettled,
                }
            })
            .collect();
        let yardstick = yardstick(&quotes)?;
        // A newcomer is hoped to be cheap, or nobody would ever find out.
        quotes.push(Quote { form: record.newcomer(), price: typical / 2.0, price_doubt: 1.0, presumed: 0.0 });
        for quote in &mut quotes {
            quote.price /= yardstick;
        }
        Some(Self {
            quotes,
            quote_of: places.into_iter().map(|place| place.unwrap_or(known.len())).collect(),
        })
    }

    pub fn is_newcomer(&self, candidate: usize) -> bool {
        self.quote_of[candidate] == self.quotes.len() - 1
    }
}

/// The price of an attempt by the strongest runner: the unit of a task's worth, since an amount in
/// dollars would not carry from one roster to another.
///
/// Prices are weighed by nearness to the lead, so that it does not jump when two runners change places.
/// It is never under the mean price: a cheap leader does not make the task worth less.
fn yardstick(quotes: &[Quote]) -> Option<f64> {
    const NEAR_LOGITS: f64 = 0.5;
    let strength = |quote: &Quote| quote.form.skill.mean + quote.presumed + HOPE * quote.doubt();
    let lead = quotes.iter().map(strength).reduce(f64::max)?;
    let weight = |quote: &Quote| ((strength(quote) - lead) / NEAR_LOGITS).exp();
    let strongest = quotes.iter().map(|quote| weight(quote) * quote.price).sum::<f64>()
        / quotes.iter().map(weight).sum::<f64>();
    Some(strongest.max(quotes.iter().map(|quote| quote.price).sum::<f64>() / quotes.len() as f64))
}
