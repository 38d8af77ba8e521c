//! Notes and the usher's signals. A note that comes through here is an agent's word, and never counts as the user's.

use std::sync::Arc;

use callboard_core::notes::{Author, Kind, NewNote, NoteFilter, RatedNote, SignalFilter, Tier, Topic, Turn};
use callboard_engine::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Tools;
use crate::mcp::{Call, Effect, Tool};

const PAGE: u32 = 30;

pub(super) static TOOLS: Tools = Tools::new(|| {
    vec![
        Tool::new(
            "add_note",
            Effect::Adds,
            "Remember a fact, a decision or a method for later tasks. It is recorded as an agent's note, so it stays \
             faded until the user confirms it, and the usher signals it when it matters again.",
            add,
        ),
        Tool::new(
            "list_notes",
            Effect::Reads,
            "List the latest 30 notes, with how far each is trusted.",
            list,
        ),
        Tool::new(
            "list_signals",
            Effect::Adds,
            "List the usher's latest 30 signals: hints that a faded note matters again. Give `turn` to have the usher \
             look at what the user has just said first.",
            signals,
        ),
    ]
});

/// The named topic, or else the project's. A server has no project, so it uses the topic of tasks that name no
/// repository.
async fn topic(call: &Call, named: Option<Topic>) -> Result<Topic, Error> {
    match call.engine() {
        Some(engine) => engine.topic(named).await,
        None => Ok(named.unwrap_or_else(|| Topic::of_project(None))),
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct New {
    /// One thing to remember, in up to 1,000 characters.
    text: String,
    /// Default: fact.
    #[schemars(with = "Option<String>", extend("enum" = ["fact", "decision", "method", "goal", "audience"]))]
    kind: Option<Kind>,
    /// Default: the project's.
    #[schemars(with = "Option<String>")]
    topic: Option<Topic>,
}

#[derive(Serialize, JsonSchema)]
struct Note {
    id: String,
    kind: String,
    text: String,
    /// authoritative, tentative or faded.
    tier: String,
    confidence: f64,
    /// It has been said to be wrong.
    contradicted: bool,
}

impl From<RatedNote> for Note {
    fn from(RatedNote { note, confidence, tier, contradicted }: RatedNote) -> Self {
        let (id, kind, tier) = (note.id.to_string(), note.kind.to_string(), tier.to_string());
        Self { id, kind, text: note.in_context(), tier, confidence, contradicted }
    }
}

async fn add(call: Arc<Call>, new: New) -> Result<Note, Error> {
    let note = NewNote::new(topic(&call, new.topic).await?, new.text);
    let note = NewNote { kind: new.kind.unwrap_or_default(), by: Author::Agent, ..note };
    Ok(call.board().await?.add_note(&note).await?.into())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WhichNotes {
    #[schemars(with = "Option<String>", extend("enum" = ["authoritative", "tentative", "faded"]))]
    tier: Option<Tier>,
    /// Default: the project's or, at a server, all.
    #[schemars(with = "Option<String>")]
    topic: Option<Topic>,
}

#[derive(Serialize, JsonSchema)]
struct Notes {
    notes: Vec<Note>,
}

async fn list(call: Arc<Call>, which: WhichNotes) -> Result<Notes, Error> {
    let filter =
        NoteFilter { topic: listed_topic(&call, which.topic).await?, tier: which.tier, limit: Some(PAGE) };
    let notes = match call.engine() {
        Some(engine) => engine.notes(&filter).await?,
        None => call.board().await?.notes(&filter).await?,
    };
    Ok(Notes { notes: notes.into_iter().map(Note::from).collect() })
}

async fn listed_topic(call: &Call, named: Option<Topic>) -> Result<Option<Topic>, Error> {
    if call.engine().is_some() { topic(call, named).await.map(Some) } else { Ok(named) }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WhichSignals {
    /// The user's latest message, in their own words. Only the signals that it brings are then listed.
    turn: Option<String>,
    /// Default: the project's.
    #[schemars(with = "Option<String>")]
    topic: Option<Topic>,
}

#[derive(Serialize, JsonSchema)]
struct Signals {
    signals: Vec<Signal>,
}

#[derive(Serialize, JsonSchema)]
struct Signal {
    id: String,
    /// The note's id.
    note: String,
    /// The note's text.
    text: String,
    /// Why it matters again.
    reason: String,
    /// Nobody has used or dismissed it yet.
    is_open: bool,
    at: String,
}

async fn signals(call: Arc<Call>, which: WhichSignals) -> Result<Signals, Error> {
    let mut filter =
        SignalFilter { topic: listed_topic(&call, which.topic).await?, turn: None, limit: Some(PAGE) };
    let turn = match which.turn {
        Some(text) => Some(Turn { topic: topic(&call, filter.topic.clone()).await?, text, by: Author::User }),
        None => None,
    };
    let signals = match (call.engine(), turn) {
        (Some(engine), Some(turn)) => engine.observe(&turn).await?.1,
        (Some(engine), None) => engine.signals(&filter).await?,
        (None, Some(turn)) => {
            let board = call.board().await?;
            filter.turn = board.observe(&turn).await?.turn;
            if filter.turn.is_some() { board.signals(&filter).await? } else { Vec::new() }
        }
        (None, None) => call.board().await?.signals(&filter).await?,
    };
    let signals = signals.into_iter().map(|signal| Signal {
        id: signal.id.to_string(),
        is_open: signal.is_open(),
        note: signal.note.to_string(),
        text: signal.text,
        reason: signal.reason,
        at: signal.at.to_string(),
    });
    Ok(Signals { signals: signals.collect() })
}
