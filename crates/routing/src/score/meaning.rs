//! Comparing a task with agents by meaning.

use callboard_core::Problem;
use rustc_hash::{FxHashMap, FxHashSet};

use super::profile::Profile;
use crate::encoder::{Embedding, Encoder, Vectors, on_one_core};

/// How much of a likeness is the task's tokens being found in the text. The rest is the reverse.
const TASK_SHARE: f32 = 0.67;
/// Rarity is computed as if there were this many more agents, so that a token which both of two agents use is not
/// common.
const UNSEEN_AGENTS: f32 = 20.0;

/// Texts with nothing in common. Encoders differ widely in how alike they find such texts, so likeness is
/// measured up from there, and one set of weights serves them all.
const UNRELATED: [&str; 6] = [
    "Simmer the lentils until they are soft",
    "Who won the cycling race last summer?",
    "The compiler rejects this generic function",
    "My landlord wants to raise the rent",
    "Glaciers carved these valleys long ago",
    "Tune the violin before the concert",
];

#[derive(Debug)]
pub(super) struct Meaning {
    encoder: Encoder,
    /// By the texts' numbers.
    texts: Vec<Embedding>,
    /// The same texts' vectors, side by side in memory for a quick first pass.
    wholes: Vectors,
    /// By agent.
    names: Vec<Embedding>,
    not_for: Vec<Vec<Embedding>>,
    /// By token, from descriptions alone, so that an example changes nothing about other texts.
    rarity: FxHashMap<u32, f32>,
    unseen_rarity: f32,
    unrelated_wholes: f32,
    unrelated_tokens: f32,
}

/// A task, ready to be compared.
pub(super) struct EmbeddedTask<'a> {
    meaning: &'a Meaning,
    task: Embedding,
    weights: Vec<f32>,
}

impl Meaning {
    pub(super) fn new(encoder: Encoder, profiles: &[Profile]) -> Result<Self, Problem> {
        let texts = profiles.iter().flat_map(|profile| &profile.texts);
        let names = profiles.iter().map(|profile| &profile.name);
        let not_for = profiles.iter().flat_map(|profile| &profile.not_for);
        let all: Vec<&str> = texts.chain(names).chain(not_for).map(String::as_str).chain(UNRELATED).collect();
        let mut embedded = encoder.embed_all(&all)?.into_iter();
        let mut take = |count| embedded.by_ref().take(count).collect::<Vec<_>>();
        let texts = take(profiles.last().map_or(0, |last| last.numbers.end));
        let names = take(profiles.len());
        let not_for = profiles.iter().map(|profile| take(profile.not_for.len())).collect();
        let unrelated = take(UNRELATED.len());

        let mut wholes = Vectors::default();
        texts.iter().for_each(|text| wholes.append(&text.whole));
        let mut users: FxHashMap<u32, f32> = FxHashMap::default();
        for profile in profiles {
            for &id in FxHashSet::from_iter(&texts[profile.numbers.start].ids) {
                *users.entry(id).or_default() += 1.0;
            }
        }
        let rarity = |users: f32| ((profiles.len() as f32 + UNSEEN_AGENTS) / (users + 0.5)).ln().powf(1.5);
        Ok(Self {
            encoder,
            texts,
            wholes,
            names,
            not_for,
            rarity: users.into_iter().map(|(id, users)| (id, rarity(users))).collect(),
            unseen_rarity: rarity(0.0),
            unrelated_wholes: mean_of_pairs(&unrelated, Embedding::likeness),
            unrelated_tokens: on_one_core(|| {
                mean_of_pairs(&unrelated, |a, b| by_tokens(a, &a.lengths, b, &b.lengths))
            }),
        })
    }

    /// `None` if the encoder can make nothing of the task.
    pub(super) fn read(&self, task: &str) -> Option<EmbeddedTask<'_>> {
        let task =
            self.encoder.embed(task).inspect_err(|error| tracing::debug!(%error, "cannot embed the task"));
        let task = task.ok().filter(Embedding::is_legible)?;
        Some(EmbeddedTask { meaning: self, weights: self.weights(&task), task })
    }

    fn weights(&self, text: &Embedding) -> Vec<f32> {
        let rarity = |id| self.rarity.get(id).copied().unwrap_or(self.unseen_rarity);
        text.ids.iter().zip(&text.lengths).map(|(id, length)| rarity(id) * length).collect()
    }
}

impl EmbeddedTask<'_> {
    /// A rough likeness to every text of the roster.
    pub(super) fn rough(&self) -> impl Iterator<Item = f32> {
        self.meaning
            .wholes
            .cosines(&self.task.whole)
            .map(|cosine| above(cosine, self.meaning.unrelated_wholes))
    }

    pub(super) fn is_language(&self, words: usize) -> bool {
        self.task.is_language(words)
    }

    pub(super) fn text(&self, number: usize) -> f32 {
        self.close(&self.meaning.texts[number])
    }

    pub(super) fn not_for(&self, agent: usize, which: usize) -> f32 {
        self.close(&self.meaning.not_for[agent][which])
    }

    pub(super) fn name(&self, agent: usize) -> f32 {
        above(self.task.likeness(&self.meaning.names[agent]), self.meaning.unrelated_wholes)
    }

    /// How alike two of the roster's texts are.
    pub(super) fn between(&self, a: usize, b: usize) -> f32 {
        let Meaning { wholes, unrelated_wholes, .. } = self.meaning;
        above(wholes.cosine(a, wholes, b), *unrelated_wholes).max(0.0)
    }

    fn close(&self, text: &Embedding) -> f32 {
        let likeness = by_tokens(&self.task, &self.weights, text, &self.meaning.weights(text));
        above(likeness, self.meaning.unrelated_tokens)
    }
}

/// Pairs each token with the closest token of the other text, and takes the weighted mean, both ways.
fn by_tokens(task: &Embedding, task_weights: &[f32], text: &Embedding, text_weights: &[f32]) -> f32 {
    let (mut in_text, mut in_task) = (vec![0.0_f32; task_weights.len()], vec![0.0_f32; text_weights.len()]);
    text.tokens.pairs(&task.tokens, |text_token, task_token, cosine| {
        in_text[task_token] = in_text[task_token].max(cosine);
        in_task[text_token] = in_task[text_token].max(cosine);
    });
    let mean = |values: &[f32], weights: &[f32]| {
        let sum: f32 = values.iter().zip(weights).map(|(value, weight)| value * weight).sum();
        sum / weights.iter().sum::<f32>().max(f32::MIN_POSITIVE)
    };
    TASK_SHARE * mean(&in_text, task_weights) + (1.0 - TASK_SHARE) * mean(&in_task, text_weights)
}

/// Rescales so that `floor` becomes 0 and 1 stays 1.
fn above(likeness: f32, floor: f32) -> f32 {
    (likeness - floor) / (1.0 - floor).max(0.01)
}

fn mean_of_pairs(texts: &[Embedding], likeness: impl Fn(&Embedding, &Embedding) -> f32) -> f32 {
    let pairs = texts.iter().enumerate().flat_map(|(at, a)| texts[..at].iter().map(move |b| (a, b)));
    pairs.map(|(a, b)| likeness(a, b)).sum::<f32>() / (texts.len() * (texts.len() - 1) / 2) as f32
}
