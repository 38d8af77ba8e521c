//! Keywords, intents and redirects: phrases whose mention speaks for or against an agent.

use std::collections::{BTreeMap, BTreeSet};

use callboard_core::Agent;
use rustc_hash::FxHashMap;

use crate::text::words::{Kind, Word, words};

const INTENT: f64 = 0.08;
const KEYWORD: f64 = 0.06;
const SIGNAL: f64 = 0.03;
const ANTI_KEYWORD: f64 = -0.15;
const NEGATIVE_INTENT: f64 = -0.2;
const REDIRECT: f64 = 0.25;
/// What mentions can add at most, so that a long list of keywords does not beat every description.
const CEILING: f64 = 0.3;

/// The phrases, indexed by the stem of their first word.
#[derive(Debug, Default)]
pub(super) struct Phrases(FxHashMap<String, Vec<Phrase>>);

#[derive(Debug)]
struct Phrase {
    stems: Vec<String>,
    agent: usize,
    points: f64,
    /// For the reason, where the matching words do not already say it.
    note: Option<String>,
}

/// What a task's mentions mean for one agent.
#[derive(Debug, Default)]
pub(super) struct Mentions<'a> {
    raised: f64,
    lowered: f64,
    pub notes: Vec<&'a str>,
}

impl Mentions<'_> {
    pub(super) fn points(&self) -> f64 {
        CEILING * (self.raised / CEILING).tanh() - self.lowered
    }

    pub(super) fn object(&self) -> bool {
        self.lowered > 0.0
    }
}

impl Phrases {
    /// `agents` is sorted by id.
    pub(super) fn new(agents: &[Agent]) -> Self {
        let mut phrases = Self::default();
        for (at, agent) in agents.iter().enumerate() {
            let hints = &agent.hints;
            for (list, points) in [
                (&hints.primary_intents, INTENT),
                (&hints.keywords, KEYWORD),
                (&hints.secondary_signals, SIGNAL),
                (&hints.negative_intents, NEGATIVE_INTENT),
                (&hints.anti_keywords, ANTI_KEYWORD),
            ] {
                for text in list {
                    phrases.add(text, at, points, (points < 0.0).then(|| format!("lowered by \"{text}\"")));
                }
            }
            for redirect in &hints.redirects {
                let (text, other) = (&redirect.phrase, &redirect.suggest);
                phrases.add(text, at, -REDIRECT, Some(format!("leaves \"{text}\" to {other}")));
                if let Ok(other) = agents.binary_search_by(|agent| agent.id.cmp(other)) {
                    phrases.add(text, other, REDIRECT, Some(format!("{} leaves \"{text}\" to it", agent.id)));
                }
            }
        }
        phrases
    }

    fn add(&mut self, text: &str, agent: usize, points: f64, note: Option<String>) {
        let words = words(text);
        if words.iter().all(|word| word.kind == Kind::Common) {
            return;
        }
        let stems: Vec<String> = words.into_iter().map(|word| word.stem).collect();
        let siblings = self.0.entry(stems[0].clone()).or_default();
        // "test" and "testing" are one mention.
        let mut own = siblings.iter().rev().take_while(|phrase| phrase.agent == agent);
        if !own.any(|phrase| phrase.stems == stems && phrase.points == points) {
            siblings.push(Phrase { stems, agent, points, note });
        }
    }

    /// The phrases that a task mentions, by agent. A phrase counts once, and only as whole words in the same order.
    pub(super) fn mentioned(&self, task: &[Word]) -> BTreeMap<usize, Mentions<'_>> {
        let mut mentions: BTreeMap<usize, Mentions> = BTreeMap::new();
        let mut counted = BTreeSet::new();
        for (start, word) in task.iter().enumerate() {
            for (which, phrase) in self.0.get(&word.stem).into_iter().flatten().enumerate() {
                let here = task[start..].iter().take(phrase.stems.len()).map(|word| &word.stem);
                if here.eq(&phrase.stems) && counted.insert((&word.stem, which)) {
                    let mentions = mentions.entry(phrase.agent).or_default();
                    mentions.raised += phrase.points.max(0.0);
                    mentions.lowered -= phrase.points.min(0.0);
                    mentions.notes.extend(phrase.note.as_deref());
                }
            }
        }
        mentions
    }
}
