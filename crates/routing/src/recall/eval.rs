//! Measuring recall on turns whose right notes are known. Every note counts as faded.

use std::time::Duration;

use callboard_core::Problem;
use serde::{Deserialize, Serialize};

use super::{Models, NoteIndex, Recalled, is_acknowledgement};

#[derive(Clone, Debug, Deserialize)]
pub struct LabelledTopic {
    topic: String,
    notes: Vec<LabelledNote>,
    turns: Vec<LabelledTurn>,
}

#[derive(Clone, Debug, Deserialize)]
struct LabelledNote {
    id: String,
    text: String,
}

#[derive(Clone, Debug, Deserialize)]
struct LabelledTurn {
    text: String,
    /// Empty if it should bring nothing back.
    expected: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Trace {
    pub topic: String,
    pub turn: usize,
    pub signals: Vec<String>,
}

/// A share is `None` where there is nothing to take it of.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Evaluation {
    pub encoder: bool,
    pub reranker: bool,
    pub topics: usize,
    pub notes: usize,
    pub turns: usize,
    /// Turns that should bring a note back.
    pub deserving: usize,
    pub signals: usize,
    pub right: usize,
    /// Right signals over deserving turns.
    pub served: Option<f64>,
    /// Right signals over signals.
    pub precision: Option<f64>,
    /// Deserving turns with a right note on the shortlist, which is the most that a judge could serve.
    pub shortlisted: Option<f64>,
    /// The share of the other turns that got a signal.
    pub false_alarms: Option<f64>,
    pub median_ms: Option<f64>,
}

/// `clock` gives the time since any fixed moment.
pub fn evaluate(
    topics: &[LabelledTopic],
    models: &Models,
    clock: impl Fn() -> Duration,
) -> Result<(Evaluation, Vec<Trace>), Problem> {
    topics.iter().try_for_each(LabelledTopic::validate)?;
    let (mut trace, mut times) = (Vec::new(), Vec::new());
    let [mut deserving, mut signals, mut right, mut shortlisted, mut false_alarms] = [0; 5];
    for LabelledTopic { topic, notes, turns } in topics {
        let mut index = NoteIndex::new(models.clone());
        index.extend(notes.iter().map(|note| note.text.clone()).collect())?;
        for (turn, LabelledTurn { text, expected }) in turns.iter().enumerate() {
            let start = clock();
            let found =
                if is_acknowledgement(text) { Recalled::default() } else { index.search(text, |_| true)? };
            times.push(clock().saturating_sub(start));
            let (signal, is_right) =
                (found.signal.map(|(note, _)| note), |note: &usize| expected.contains(&notes[*note].id));
            deserving += usize::from(!expected.is_empty());
            signals += usize::from(signal.is_some());
            right += usize::from(signal.iter().any(is_right));
            shortlisted += usize::from(found.shortlist.iter().any(is_right));
            false_alarms += usize::from(signal.is_some() && expected.is_empty());
            let signals = signal.iter().map(|note| notes[*note].id.clone()).collect();
            trace.push(Trace { topic: topic.clone(), turn, signals });
        }
    }
    times.sort();
    let share = |part: usize, whole: usize| (whole > 0).then(|| part as f64 / whole as f64);
    let evaluation = Evaluation {
        encoder: models.encoder.is_some(),
        reranker: models.reranker.is_some(),
        topics: topics.len(),
        notes: topics.iter().map(|topic| topic.notes.len()).sum(),
        turns: trace.len(),
        deserving,
        signals,
        right,
        served: share(right, deserving),
        precision: share(right, signals),
        shortlisted: share(shortlisted, deserving),
        false_alarms: share(false_alarms, trace.len() - deserving),
        median_ms: times.get(times.len() / 2).map(|time| time.as_secs_f64() * 1e3),
    };
    Ok((evaluation, trace))
}

impl LabelledTopic {
    fn validate(&self) -> Result<(), Problem> {
        let (topic, mut ids) = (&self.topic, std::collections::HashSet::new());
        if let Some(again) = self.notes.iter().find(|note| !ids.insert(&note.id)) {
            return Err(Problem::new(format!("topic `{topic}` has two notes with the id `{}`", again.id)));
        }
        match self.turns.iter().flat_map(|turn| &turn.expected).find(|id| !ids.contains(id)) {
            Some(id) => Err(Problem::new(format!(
                "a turn of topic `{topic}` expects `{id}`, which is none of its notes"
            ))),
            None => Ok(()),
        }
    }
}
