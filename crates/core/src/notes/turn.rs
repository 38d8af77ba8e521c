//! What the usher is given, and what it makes of that.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{NewNote, NoteId, SignalId, Topic, TurnId};
use crate::MemberId;
use crate::text::excerpt;

/// A person's turn gets less room than a reply, because it is kept with its signal. A reply is dropped once it is read.
const TURN_BYTES: usize = 4 << 10;
const REPLY_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    #[default]
    User,
    Agent,
}

/// Something said in a topic. A user's may be signalled. An agent's is a reply, which can only use a note.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Turn {
    pub topic: Topic,
    pub text: String,
    #[serde(default)]
    pub by: Author,
}

impl Turn {
    /// With as much of its start and end as the usher reads.
    pub fn shortened(&self) -> Self {
        let most = if self.by == Author::User { TURN_BYTES } else { REPLY_BYTES };
        Self { topic: self.topic.clone(), text: excerpt(self.text.trim(), most), by: self.by }
    }
}

/// A turn that waits for the usher.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queued {
    pub id: TurnId,
    pub turn: Turn,
    pub member: MemberId,
    pub at: Timestamp,
}

/// Why no note was looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    Agent,
    Acknowledgement,
    NoFadedNotes,
    TooManyTurns,
    QueueFull,
    RunnerRateLimited,
    OutOfBudget,
}

impl Skip {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Agent => "it is an agent's",
            Self::Acknowledgement => "it is a bare acknowledgement",
            Self::NoFadedNotes => "the topic has no faded notes",
            Self::TooManyTurns => "the topic has had too many turns in a minute",
            Self::QueueFull => "the queue is full",
            Self::RunnerRateLimited => "the runner is rate-limited",
            Self::OutOfBudget => "the day's budget is spent",
        }
    }
}

/// What became of a turn that was handed in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Observed {
    /// Set if it was queued.
    pub turn: Option<TurnId>,
    /// Set if it is already known to get no signal.
    pub skipped: Option<Skip>,
}

/// All that the usher found in one turn. It is stored at once, or not at all.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// A faded note that matters again, and why.
    pub recalled: Option<(NoteId, String)>,
    /// Earlier signals whose notes the turn uses.
    pub used: Vec<SignalId>,
    /// Live notes that it refers to.
    pub referred: Vec<NoteId>,
    pub extracted: Vec<(NoteId, NewNote)>,
    pub skipped: Option<Skip>,
    pub failure: Option<String>,
}
