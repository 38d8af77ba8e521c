//! Which note a turn should bring back. It makes no call to a runner, and knows nothing of time or storage.

mod chance;
mod eval;
mod meaning;
#[cfg(test)]
mod tests;
mod wording;

use callboard_core::Problem;

use self::chance::{Match, Stage};
pub use self::eval::{Evaluation, LabelledTopic, Trace, evaluate};
use self::meaning::Meanings;
pub use self::wording::{Wording, is_acknowledgement};
use crate::text::words::{Kind, words};
use crate::{Encoder, Reranker, TextIndex};

/// How many notes are compared token by token, and how many of those go on to a second stage.
const COMPARED: usize = 16;
const SHORTLIST: usize = 5;
/// What a likeness of words counts for beside a cosine, in picking those to compare.
const WORDS_OVER_COSINE: f32 = 1.5;
/// A note with less chance than this is not worth a second stage.
const PLAUSIBLE: f32 = 0.005;

/// A turn with more words is also searched by sentence, since a note may match just one of them.
const LONG_TURN_WORDS: usize = 30;
const MAX_SENTENCES: usize = 8;
const LEAST_SENTENCE_WORDS: usize = 3;

/// With no encoder, notes are matched by their words alone.
#[derive(Clone, Debug, Default)]
pub struct Models {
    pub encoder: Option<Encoder>,
    pub reranker: Option<Reranker>,
}

/// A topic's notes, numbered in the order in which they were added.
#[derive(Debug)]
pub struct NoteIndex {
    texts: Vec<String>,
    words: TextIndex,
    meanings: Option<Meanings>,
    reranker: Option<Reranker>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recalled {
    /// The notes that might matter, the likeliest first.
    pub shortlist: Vec<usize>,
    /// The first of them, with the reason, if it is likely enough to be signalled.
    pub signal: Option<(usize, String)>,
}

impl NoteIndex {
    pub fn new(Models { encoder, reranker }: Models) -> Self {
        Self { texts: Vec::new(), words: word_index(&[]), meanings: encoder.map(Meanings::new), reranker }
    }

    pub fn notes(&self) -> usize {
        self.texts.len()
    }

    /// Adds all of the notes, or none if there is an error.
    pub fn extend(&mut self, texts: Vec<String>) -> Result<(), Problem> {
        if !texts.is_empty() {
            self.meanings.as_mut().map_or(Ok(()), |meanings| meanings.extend(&texts))?;
            self.texts.extend(texts);
            self.words = word_index(&self.texts);
        }
        Ok(())
    }

    /// Searches the notes for which `is_faded` holds.
    pub fn search(&self, turn: &str, is_faded: impl Fn(usize) -> bool) -> Result<Recalled, Problem> {
        let faded: Vec<usize> = (0..self.notes()).filter(|note| is_faded(*note)).collect();
        let mut best: Option<(&str, Stage, Vec<Match>)> = None;
        for part in parts(turn) {
            let (stage, matches) = self.first_stage(part, &faded)?;
            if best.as_ref().is_none_or(|(_, old_stage, old)| stage.margin(&matches) > old_stage.margin(old))
            {
                best = Some((part, stage, matches));
            }
        }
        let Some((part, mut stage, mut matches)) = best else { return Ok(Recalled::default()) };
        if !matches.first().is_some_and(Match::is_plausible) {
            return Ok(Recalled::default());
        }
        // The reranker is skipped for a turn in a language that the encoder could not read.
        if let Some(reranker) =
            self.reranker.as_ref().filter(|_| stage == Stage::Meaning || self.meanings.is_none())
        {
            let scores = matches.iter().map(|found| reranker.score(part, &self.texts[found.note]));
            let scores = scores.collect::<Result<Vec<_>, _>>()?;
            (stage, matches) = (Stage::Reranked, chance::reranked(matches, &scores));
        }
        let signal = (stage.margin(&matches) >= 0.0).then(|| (matches[0].note, self.reason(part, &matches)));
        let shortlist = matches.iter().filter(|found| found.is_plausible()).map(|found| found.note).collect();
        Ok(Recalled { shortlist, signal })
    }

    /// The shortlist, the best first.
    fn first_stage(&self, turn: &str, faded: &[usize]) -> Result<(Stage, Vec<Match>), Problem> {
        let turn_words = words(turn);
        let by_words = self.words.search_words(&turn_words);
        let reading = self.meanings.as_ref().map(|meanings| meanings.read(turn, turn_words.len()));
        let Some(reading) = reading.transpose()?.flatten() else {
            let notes = best_of(faded, SHORTLIST, |note| by_words[note]);
            return Ok((
                Stage::Words,
                chance::ranked(notes.into_iter().map(|note| Match::of_words(note, by_words[note]))),
            ));
        };
        let notes =
            best_of(faded, COMPARED, |note| reading.cosine(note) + WORDS_OVER_COSINE * by_words[note]);
        let close = reading.compare(&notes.iter().map(|&note| &*self.texts[note]).collect::<Vec<_>>())?;
        let matches =
            notes.into_iter().zip(close).map(|(note, close)| Match::of_meaning(note, by_words[note], close));
        Ok((Stage::Meaning, chance::ranked(matches)))
    }

    fn reason(&self, turn: &str, matches: &[Match]) -> String {
        let (note, percent) = (matches[0].note, (chance::of_best(matches) * 100.0).min(99.0));
        match &self.words.shared_words(turn, note..note + 1)[..] {
            [] => format!("close in meaning; {percent:.0}% likely"),
            shared => {
                format!("both mention {}; {percent:.0}% likely", shared[..shared.len().min(4)].join(", "))
            }
        }
    }
}

fn word_index(texts: &[String]) -> TextIndex {
    TextIndex::new(texts.iter().map(|text| [text]))
}

/// The `count` notes with the highest scores, found in linear time. In a tie the later note wins.
fn best_of(notes: &[usize], count: usize, score: impl Fn(usize) -> f32) -> Vec<usize> {
    let mut best: Vec<(f32, usize)> = Vec::with_capacity(count + 1);
    for &note in notes.iter().rev() {
        let score = score(note);
        if best.get(count - 1).is_none_or(|(least, _)| score > *least) {
            best.insert(best.partition_point(|(other, _)| *other >= score), (score, note));
            best.truncate(count);
        }
    }
    best.into_iter().map(|(_, note)| note).collect()
}

/// The turn, and if it is long some of its sentences too, from its start to its end.
fn parts(turn: &str) -> Vec<&str> {
    if words(turn).len() <= LONG_TURN_WORDS {
        return vec![turn];
    }
    let says_enough = |sentence: &&str| {
        words(sentence).iter().filter(|word| word.kind != Kind::Common).count() >= LEAST_SENTENCE_WORDS
    };
    let sentences: Vec<&str> = callboard_core::text::sentences(turn).filter(says_enough).collect();
    let count = sentences.len().min(MAX_SENTENCES);
    let spread = (0..count).map(|at| sentences[at * (sentences.len() - 1) / (count - 1).max(1)]);
    [turn].into_iter().chain(spread).collect()
}
