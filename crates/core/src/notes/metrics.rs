//! How often the usher has been right, and whether that is often enough to be trusted.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Credit, Skip};
use crate::Usage;
use crate::leaderboard::wilson;

const EARNED_PRECISION: f64 = 0.7;
const EARNED_SIGNALS: u64 = 30;

/// Signals that were acted on, by how.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = SignalCredits)]
pub struct Credits {
    pub marked: u64,
    pub reply: u64,
    pub correction: u64,
}

impl Credits {
    pub(super) fn of(&mut self, credit: Credit) -> &mut u64 {
        match credit {
            Credit::Marked => &mut self.marked,
            Credit::Reply => &mut self.reply,
            Credit::Correction => &mut self.correction,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
#[schema(as = UsherCounts)]
pub struct Counts {
    /// Turns and replies, since the topic's first note.
    pub turns: u64,
    /// By why.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub skipped: BTreeMap<Skip, u64>,
    pub failures: u64,
    pub last_failure: Option<LastFailure>,
    pub fired: u64,
    /// Repeats, which are not counted as fired.
    pub merged: u64,
    pub credited: Credits,
    pub dismissed: u64,
    pub injected: u64,
    /// Calls to a runner.
    pub calls: u64,
    /// What those consumed.
    pub usage: Usage,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[schema(as = Mishap)]
pub struct LastFailure {
    pub at: Timestamp,
    pub cause: String,
}

impl Counts {
    pub fn skip(&mut self, why: Skip) {
        *self.skipped.entry(why).or_default() += 1;
    }

    pub fn fail(&mut self, cause: &str, at: Timestamp) {
        self.failures += 1;
        self.last_failure = Some(LastFailure { at, cause: crate::text::headline(cause, 300) });
    }

    /// Those of two topics together.
    #[must_use]
    pub fn plus(mut self, other: Self) -> Self {
        for (why, count) in other.skipped {
            *self.skipped.entry(why).or_default() += count;
        }
        Self {
            turns: self.turns + other.turns,
            skipped: self.skipped,
            failures: self.failures + other.failures,
            last_failure: self.last_failure.max(other.last_failure),
            fired: self.fired + other.fired,
            merged: self.merged + other.merged,
            credited: Credits {
                marked: self.credited.marked + other.credited.marked,
                reply: self.credited.reply + other.credited.reply,
                correction: self.credited.correction + other.credited.correction,
            },
            dismissed: self.dismissed + other.dismissed,
            injected: self.injected + other.injected,
            calls: self.calls + other.calls,
            usage: self.usage + other.usage,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = UsherMetrics)]
pub struct Metrics {
    #[serde(flatten)]
    pub counts: Counts,
    pub acted: u64,
    /// Acted over fired. Null before the first signal.
    pub precision: Option<f64>,
    /// The part of it that each kind of credit makes up.
    pub precision_by: BTreeMap<String, Option<f64>>,
    /// The lower end of its 95% Wilson interval.
    pub precision_at_least: Option<f64>,
    /// Whether that is 0.7 or more for the whole board, over 30 signals or more.
    pub earned: bool,
    /// Turns in the queue.
    pub waiting: u64,
}

impl Metrics {
    pub fn new(counts: Counts, waiting: u64) -> Self {
        let (Credits { marked, reply, correction }, fired) = (counts.credited, counts.fired);
        let share = |count: u64| (fired > 0).then(|| count as f64 / fired as f64);
        let acted = marked + reply + correction;
        let by = [(Credit::Marked, marked), (Credit::Reply, reply), (Credit::Correction, correction)];
        let precision_at_least = share(acted).map(|precision| wilson(precision, fired as f64).0);
        Self {
            counts,
            acted,
            precision: share(acted),
            precision_by: by.into_iter().map(|(credit, count)| (credit.to_string(), share(count))).collect(),
            precision_at_least,
            earned: fired >= EARNED_SIGNALS && precision_at_least >= Some(EARNED_PRECISION),
            waiting,
        }
    }
}
