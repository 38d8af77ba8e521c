//! Matching a turn with notes by what they mean.

use callboard_core::Problem;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::encoder::{Vectors, on_one_core};
use crate::{Embedding, Encoder};

/// Rarity is reckoned as if there were this many more notes on other subjects.
const UNSEEN_NOTES: f32 = 20.0;
/// Notes are embedded this many at a time, which bounds the memory that their tokens take.
const BATCH: usize = 1000;

/// It keeps one vector a note. The vectors of a note's tokens come from the encoder's cache when they are needed.
#[derive(Debug)]
pub(super) struct Meanings {
    encoder: Encoder,
    wholes: Vectors,
    notes: usize,
    /// How many notes have each token.
    users: FxHashMap<u32, u32>,
}

pub(super) struct EmbeddedTurn<'a> {
    meanings: &'a Meanings,
    turn: Embedding,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Closeness {
    /// The mean of each token of the turn's best cosine with a token of the note. Rare tokens count for more.
    pub covered: f32,
    /// How much the note says: the sum of its tokens' rarities.
    pub substance: f32,
}

impl Meanings {
    pub fn new(encoder: Encoder) -> Self {
        Self { encoder, wholes: Vectors::default(), notes: 0, users: FxHashMap::default() }
    }

    pub fn extend(&mut self, texts: &[String]) -> Result<(), Problem> {
        let (mut wholes, mut tokens) = (Vectors::default(), Vec::new());
        for batch in texts.chunks(BATCH) {
            for note in self.encoder.embed_all(&batch.iter().map(String::as_str).collect::<Vec<_>>())? {
                wholes.append(&note.whole);
                tokens.extend(FxHashSet::from_iter(note.ids));
            }
        }
        self.wholes.append(&wholes);
        self.notes += texts.len();
        tokens.into_iter().for_each(|token| *self.users.entry(token).or_default() += 1);
        Ok(())
    }

    /// `None` if the encoder does not know the turn's language, in which any two texts would look alike.
    pub fn read(&self, turn: &str, words: usize) -> Result<Option<EmbeddedTurn<'_>>, Problem> {
        let turn = self.encoder.embed(turn)?;
        Ok((turn.is_legible() && turn.is_language(words)).then_some(EmbeddedTurn { meanings: self, turn }))
    }

    /// How rare a token is among the notes, from 0 to 1.
    fn rarity(&self, token: &u32) -> f32 {
        let of = |users: u32| ((self.notes as f32 + UNSEEN_NOTES) / (users as f32 + 0.5)).ln();
        of(self.users.get(token).copied().unwrap_or(0)) / of(0)
    }
}

impl EmbeddedTurn<'_> {
    pub fn cosine(&self, note: usize) -> f32 {
        self.meanings.wholes.cosine(note, &self.turn.whole, 0)
    }

    pub fn compare(&self, notes: &[&str]) -> Result<Vec<Closeness>, Problem> {
        let Self { meanings, turn } = self;
        let notes = meanings.encoder.embed_all(notes)?;
        let weights: Vec<f32> = turn.ids.iter().map(|token| meanings.rarity(token)).collect();
        let closeness = |note: &Embedding| {
            let mut best = vec![0.0_f32; weights.len()];
            note.tokens.pairs(&turn.tokens, |_, token, cosine| best[token] = best[token].max(cosine));
            let covered: f32 = best.iter().zip(&weights).map(|(best, weight)| best * weight).sum();
            Closeness {
                covered: covered / weights.iter().sum::<f32>().max(f32::MIN_POSITIVE),
                substance: note.ids.iter().map(|token| meanings.rarity(token)).sum(),
            }
        };
        Ok(on_one_core(|| notes.iter().map(closeness).collect()))
    }
}
