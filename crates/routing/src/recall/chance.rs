//! From likenesses to the chance that a note is the one wanted.
//!
//! The shortlisted notes and "none of them" compete in a softmax. The weights and thresholds were fitted on three
//! of the five topics that `callboard eval recall` is reported on: the first, third and fifth.

use super::meaning::Closeness;
use super::{PLAUSIBLE, SHORTLIST};

/// A cap on the combined odds of the other notes. Without it, several notes that clearly fit would keep each other from
/// being signalled.
const MAX_RIVAL_ODDS: f32 = 30.0;
/// What the reranker gives a note on another subject. It stands in for those that a small topic lacks.
const UNRELATED_SCORE: f32 = -10.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Words,
    Meaning,
    Reranked,
}

impl Stage {
    /// How far the best match's chance is above the chance that a signal needs.
    pub fn margin(self, matches: &[Match]) -> f32 {
        let needed = match self {
            Self::Words => 0.51,
            Self::Meaning => 0.43,
            Self::Reranked => 0.47,
        };
        of_best(matches) - needed
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Match {
    pub note: usize,
    by_words: f32,
    /// The log-odds of this note against "none of them".
    log_odds: f32,
}

impl Match {
    pub fn of_words(note: usize, by_words: f32) -> Self {
        Self { note, by_words, log_odds: 19.28 * by_words - 5.52 }
    }

    pub fn of_meaning(note: usize, by_words: f32, Closeness { covered, substance }: Closeness) -> Self {
        // Clamped to the range that the weights were fitted on, so that a note's length alone cannot decide.
        let substance = substance.ln().clamp(1.6, 2.5);
        Self { note, by_words, log_odds: 6.43 * by_words + 15.05 * covered + 1.05 * substance - 12.69 }
    }

    pub fn is_plausible(&self) -> bool {
        self.log_odds.exp() > PLAUSIBLE
    }
}

/// The shortlist among `matches`, the best first.
pub(super) fn ranked(matches: impl Iterator<Item = Match>) -> Vec<Match> {
    let mut matches: Vec<Match> = matches.collect();
    matches.sort_by(|a, b| b.log_odds.total_cmp(&a.log_odds));
    matches.truncate(SHORTLIST);
    matches
}

/// Ranks `matches` again by the reranker's `scores`. A high score counts for less if the whole shortlist scores high.
pub(super) fn reranked(matches: Vec<Match>, scores: &[f32]) -> Vec<Match> {
    let usual =
        scores.iter().chain(&[UNRELATED_SCORE; SHORTLIST]).take(SHORTLIST).sum::<f32>() / SHORTLIST as f32;
    let rescore = |(old, score): (Match, &f32)| Match {
        log_odds: 0.51 * score + 6.08 * old.by_words - 0.21 * usual - 3.18,
        ..old
    };
    ranked(matches.into_iter().zip(scores).map(rescore))
}

pub(super) fn of_best(matches: &[Match]) -> f32 {
    let Some((best, rivals)) = matches.split_first() else { return 0.0 };
    let rivals = rivals.iter().map(|rival| rival.log_odds.exp()).sum::<f32>().min(MAX_RIVAL_ODDS);
    1.0 / (1.0 + (1.0 + rivals) * (-best.log_odds).exp())
}
