//! The usher's hint that a faded note matters again.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Author, NoteId, SignalId, Topic, TurnId, named};

const REPLY_WINDOW: SignedDuration = SignedDuration::from_hours(6);
/// For this long a signal can be credited by a correction, be merged with a repeat, and be put into a prompt.
const LIFE: SignedDuration = SignedDuration::from_hours(24);

/// How a signal was acted on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = SignalCredit)]
pub enum Credit {
    /// Someone marked it useful.
    Marked,
    /// An agent's reply used the note.
    Reply,
    /// A user restated the note.
    Correction,
}

named!(Credit, "credit": Marked => "marked", Reply => "reply", Correction => "correction");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Signal {
    pub id: SignalId,
    pub topic: Topic,
    pub note: NoteId,
    /// The note's text.
    pub text: String,
    pub reason: String,
    /// The latest turn that brought the note back.
    pub turn: TurnId,
    pub turn_text: String,
    /// Internal: the first few other turns that brought it back. Saying them again is no use of the note.
    pub earlier_turns: Vec<String>,
    /// When that turn was.
    pub at: Timestamp,
    /// How many more turns than one have brought it back.
    pub repeats: u32,
    pub acted: bool,
    pub credit: Option<Credit>,
    pub dismissed: bool,
    /// The note has been put into a prompt, so no agent's use of it counts.
    pub injected: bool,
}

impl Signal {
    pub fn is_open(&self) -> bool {
        !self.acted && !self.dismissed
    }

    pub(super) fn is_recent(&self, now: Timestamp) -> bool {
        now.duration_since(self.at) <= LIFE
    }

    /// Whether its note has yet to be put into a prompt, and may still be.
    pub fn is_injectable(&self, now: Timestamp) -> bool {
        self.is_open() && !self.injected && self.is_recent(now)
    }

    /// Whether a turn at `at` that uses the note would credit it.
    pub fn awaits(&self, by: Author, at: Timestamp) -> bool {
        let window = if by == Author::User { LIFE } else { REPLY_WINDOW };
        self.is_open() && (SignedDuration::ZERO..=window).contains(&at.duration_since(self.at))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SignalFilter {
    /// Leave it out for every topic.
    pub topic: Option<Topic>,
    /// Only this turn's. The reply waits up to 25 seconds for the usher to get through it.
    #[param(value_type = Option<String>)]
    pub turn: Option<TurnId>,
    /// The newest this many. The default is 50.
    #[param(minimum = 1, maximum = 10000)]
    pub limit: Option<u32>,
}
