//! One task against the roster: how each agent's score is made.

use std::collections::BTreeMap;

use super::Ranker;
use super::meaning::EmbeddedTask;
use super::phrases::Mentions;
use super::pool::blend;
use crate::encoder::on_one_core;
use crate::text::Terms;
use crate::text::words::{Kind, Word, words};

/// How much of a hybrid likeness comes from words: always, and besides that on a roster without examples.
/// The rest comes from meaning.
const WORDS_SHARE: [f32; 2] = [0.06, 0.2];
/// Added to hybrid likenesses while they are blended, so that many weak matches in meaning count too.
const LIFT: f32 = 0.2;
/// What the meaning of an agent's name adds, besides being part of its first text.
const NAME: f32 = 0.06;
/// An agent with many texts has many chances to match by luck. Where the other agents have only a description,
/// its further texts lose the first figure in likeness, and then the second as a share of the rest.
const HYBRID_HANDICAP: [f32; 2] = [0.25, 0.3];
const LEXICAL_HANDICAP: [f32; 2] = [0.0, 0.55];
/// The bonus for an example that equals the task, so that a user's correction wins in spite of the handicap.
const SAME_TASK: f32 = 0.6;
/// A not-for task counts by how far its likeness exceeds both this floor and this share of the evidence.
const NOT_FOR_FLOOR: f64 = 0.15;
const NOT_FOR_SHARE: f64 = 0.6;
/// A score this high is a match, whatever the task's words are.
const UNMISTAKABLE: f64 = 0.4;

pub(super) struct Comparison<'a> {
    ranker: &'a Ranker,
    pub words: Vec<Word>,
    /// The task's terms, not weighted by rarity, since adding an example would change the rarities.
    plain: Terms,
    /// The likeness in words to each of the roster's texts.
    by_words: Vec<f32>,
    pub reading: Option<EmbeddedTask<'a>>,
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

    /// Best first, and then in the order of ids.
    pub(super) fn score_all(&self, agents: &[usize]) -> Vec<Scored> {
        let score = || agents.iter().map(|&agent| self.score(agent)).collect();
        let mut scored: Vec<Scored> = if self.reading.is_some() { on_one_core(score) } else { score() };
        scored.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.agent.cmp(&b.agent)));
        scored
    }

    /// Whether a score is well founded although the agent shares no distinctive word with the task. "Who are you?" has
    /// only common words, and can still be an agent's example.
    pub(super) fn grounds(&self, entry: &Scored) -> bool {
        let has_subject = self.words.iter().any(|word| word.kind != Kind::Common);
        entry.score >= UNMISTAKABLE
            || self.mentions(entry.agent).is_some_and(|mentions| mentions.points() > 0.0)
            || (has_subject && self.reading.as_ref().is_some_and(|task| task.is_language(self.words.len())))
    }

    /// Scores one agent. The score grows with the likeness of each text and does not depend on their number, so adding
    /// an example cannot lower it.
    fn score(&self, agent: usize) -> Scored {
        let profile = &self.ranker.profiles[agent];
        let first = profile.numbers.start;
        let sparseness = self.ranker.sparseness_without(agent) as f32;
        let mix = |by_words: f32, by_meaning: Option<f32>| {
            let share = WORDS_SHARE[0] + WORDS_SHARE[1] * sparseness;
            by_meaning.map_or(by_words, |by_meaning| share * by_words + (1.0 - share) * by_meaning)
        };
        let reading = self.reading.as_ref();
        let texts = profile.numbers.clone();
        let likeness: Vec<f32> =
            texts.map(|text| mix(self.by_words[text], reading.map(|task| task.text(text)))).collect();
        let example = greatest(likeness.iter().copied().enumerate().skip(profile.first_example));
        let same_words = self.by_words[first + profile.first_example..profile.numbers.end].iter().copied();
        let same_task = SAME_TASK * same_words.fold(0.0, f32::max).powi(6);

        let blended = match reading {
            Some(task) => {
                let lifted = handicapped(likeness, LIFT, HYBRID_HANDICAP, sparseness);
                blend(&lifted, |a, b| task.between(first + a, first + b))
                    + f64::from(NAME * task.name(agent) - LIFT)
            }
            None => {
                let likeness = handicapped(likeness, 0.0, LEXICAL_HANDICAP, sparseness);
                blend(&likeness, |a, b| self.ranker.index.between(first + a, first + b))
            }
        };
        let mentions = self.mentions(agent);
        // Texts that are less alike than unrelated ones must not cancel a keyword or a redirect.
        let floor = if mentions.is_some_and(|mentions| mentions.points() > 0.0) { 0.0 } else { f64::MIN };
        let evidence = blended.max(floor) + f64::from(same_task);

        let against = self.ranker.not_for[agent].iter().enumerate().map(|(which, terms)| {
            (which, mix(self.plain.dot(terms), reading.map(|task| task.not_for(agent, which))))
        });
        let allowance = NOT_FOR_FLOOR.max(NOT_FOR_SHARE * evidence);
        let not_for = greatest(against).map(|(which, likeness)| (which, f64::from(likeness)));
        let not_for = not_for.filter(|(_, likeness)| *likeness > allowance);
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
}

fn handicapped(mut likeness: Vec<f32>, lift: f32, [loss, discount]: [f32; 2], sparseness: f32) -> Vec<f32> {
    likeness[0] += lift;
    for further in &mut likeness[1..] {
        *further = (*further + lift - loss * sparseness) * (1.0 - discount * sparseness);
    }
    likeness
}

fn greatest(likeness: impl Iterator<Item = (usize, f32)>) -> Option<(usize, f32)> {
    likeness.max_by(|a, b| a.1.total_cmp(&b.1))
}
