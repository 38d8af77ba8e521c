//! One task against the roster: how each agent's score is made.

use std::collections::BTreeMap;

use super::Ranker;
use super::meaning::Reading;
use super::phrases::Mentions;
use super::pool::blend;
use crate::text::Terms;
use crate::text::words::{Word, words};

/// How much of a hybrid likeness comes from words. The rest comes from meaning.
const WORDS_SHARE: f32 = 0.2;
/// What the meaning of an agent's name adds, besides being part of its first text.
const NAME: f32 = 0.06;
/// An agent with many texts has many chances to match by luck. Where the other agents have only a description,
/// its further texts lose this much likeness, and then this share of the rest.
const HANDICAP: f32 = 0.03;
const DISCOUNT: f32 = 0.5;
/// What an example adds for being the very task, so that a correction holds in spite of the handicap.
const SAME_TASK: f32 = 0.6;
/// A not-for task counts by how far its likeness exceeds both this floor and this share of the evidence.
const NOT_FOR_FLOOR: f64 = 0.15;
const NOT_FOR_SHARE: f64 = 0.6;

pub(super) struct Comparison<'a> {
    ranker: &'a Ranker,
    pub words: Vec<Word>,
    /// Without rarities, which examples would change.
    plain: Terms,
    /// The likeness in words to each of the roster's texts.
    by_words: Vec<f32>,
    pub reading: Option<Reading<'a>>,
    mentions: BTreeMap<usize, Mentions<'a>>,
}

pub(super) struct Scored {
    pub agent: usize,
    pub score: f64,
    /// The closest of the agent's examples, as an index of its texts, and its likeness.
    pub example: Option<(usize, f32)>,
    /// The not-for task that lowered the score.
    pub not_for: Option<usize>,
    /// The agent's own hints speak against the task.
    pub objects: bool,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(ranker: &'a Ranker, task: &str) -> Self {
        let words = words(task);
        Self {
            ranker,
            plain: Terms::plain(&words),
            by_words: ranker.index.search_words(&words),
            reading: ranker.meaning.as_ref().and_then(|meaning| meaning.read(task)),
            mentions: ranker.phrases.mentioned(&words),
            words,
        }
    }

    /// The `size` agents of `pool` that are worth scoring in full. An agent's score does not depend on which
    /// others are chosen.
    pub(super) fn shortlist(&self, pool: &[usize], size: usize) -> Vec<usize> {
        if pool.len() <= size {
            return pool.to_vec();
        }
        let mut rough = self.by_words.clone();
        if let Some(reading) = &self.reading {
            rough
                .iter_mut()
                .zip(reading.rough())
                .for_each(|(words, meaning)| *words = 0.45 * *words + 0.55 * meaning);
        }
        let guess = |&agent: &usize| {
            let texts = &rough[self.ranker.profiles[agent].numbers.clone()];
            let best = texts.iter().copied().fold(f32::MIN, f32::max);
            (
                f64::from(0.4 * texts[0] + 0.6 * best) + self.mentions(agent).map_or(0.0, Mentions::points),
                agent,
            )
        };
        let mut guesses: Vec<(f64, usize)> = pool.iter().map(guess).collect();
        guesses.select_nth_unstable_by(size, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        guesses[..size].iter().map(|&(_, agent)| agent).collect()
    }

    /// Everything here grows with the likeness of each text, and none of it depends on how many texts the agent
    /// has. That is why an example cannot lower a score.
    pub(super) fn score(&self, agent: usize) -> Scored {
        let profile = &self.ranker.profiles[agent];
        let first = profile.numbers.start;
        let mut likeness: Vec<f32> = profile
            .numbers
            .clone()
            .map(|text| self.mix(self.by_words[text], |reading| reading.text(text)))
            .collect();
        let example = greatest(likeness.iter().copied().enumerate().skip(profile.first_example));
        let same_words = self.by_words[first + profile.first_example..profile.numbers.end].iter().copied();
        let same_task = SAME_TASK * same_words.fold(0.0, f32::max).powi(6);

        let sparseness = self.ranker.sparseness_without(agent) as f32;
        for further in &mut likeness[1..] {
            *further = (*further - HANDICAP * sparseness) * (1.0 - DISCOUNT * sparseness);
        }
        let (blended, name) = match &self.reading {
            Some(reading) => {
                (blend(&likeness, |a, b| reading.between(first + a, first + b)), reading.name(agent))
            }
            None => (blend(&likeness, |a, b| self.ranker.index.between(first + a, first + b)), 0.0),
        };
        let evidence = blended + f64::from(NAME * name + same_task);

        let against = self.ranker.not_for[agent].iter().enumerate().map(|(which, terms)| {
            (which, self.mix(self.plain.dot(terms), |reading| reading.not_for(agent, which)))
        });
        let allowance = NOT_FOR_FLOOR.max(NOT_FOR_SHARE * evidence);
        let not_for = greatest(against).map(|(which, likeness)| (which, f64::from(likeness)));
        let not_for = not_for.filter(|(_, likeness)| *likeness > allowance);
        let mentions = self.mentions(agent);
        Scored {
            agent,
            score: evidence - not_for.map_or(0.0, |(_, likeness)| likeness - allowance)
                + mentions.map_or(0.0, Mentions::points),
            example,
            not_for: not_for.map(|(which, _)| which),
            objects: not_for.is_some_and(|(_, likeness)| likeness > evidence)
                || mentions.is_some_and(Mentions::object),
        }
    }

    pub(super) fn mentions(&self, agent: usize) -> Option<&Mentions<'a>> {
        self.mentions.get(&agent)
    }

    fn mix(&self, by_words: f32, by_meaning: impl FnOnce(&Reading) -> f32) -> f32 {
        match &self.reading {
            Some(reading) => WORDS_SHARE * by_words + (1.0 - WORDS_SHARE) * by_meaning(reading),
            None => by_words,
        }
    }
}

fn greatest(likeness: impl Iterator<Item = (usize, f32)>) -> Option<(usize, f32)> {
    likeness.max_by(|a, b| a.1.total_cmp(&b.1))
}
