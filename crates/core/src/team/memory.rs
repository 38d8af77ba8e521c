//! What of a team's thread is worth remembering.

use std::sync::LazyLock;

use regex::Regex;

use super::{Message, Part, Team};
use crate::notes::{Author, Kind, NewNote, Topic};
use crate::text::{headline, regex};

/// The most decisions that are taken from one message.
const MAX_DECISIONS: usize = 10;

static DECISION: LazyLock<Regex> = LazyLock::new(|| regex(r"(?im)^[ \t*>-]*\[decision\][*:： \t]*(\S.*)$"));

impl Message {
    /// `None` for Callboard's own.
    pub fn by(&self) -> Option<Author> {
        match self.part {
            Part::Owner => Some(Author::User),
            Part::Chair | Part::Twin | Part::Teammate => Some(Author::Agent),
            Part::Board => None,
        }
    }
}

impl Team {
    /// The topic of its thread. A team that the config names has the same one each time, and so remembers.
    pub fn topic(&self) -> Topic {
        let named = self.charter.name.as_ref().and_then(|name| Topic::parse(&format!("team:{name}")).ok());
        named.unwrap_or_else(|| Topic::parse(&self.id.label()).expect("a label is one short line"))
    }

    /// A note for each line of `message` that starts with `[DECISION]`.
    pub fn decisions(&self, message: &Message) -> Vec<NewNote> {
        let lines = DECISION.captures_iter(&message.text).take(MAX_DECISIONS);
        lines.filter_map(|line| Some(self.decision(&line[1], message.by()?))).collect()
    }

    fn decision(&self, text: &str, by: Author) -> NewNote {
        NewNote {
            kind: Kind::Decision,
            by,
            about: Some(headline(&self.goal, 200)),
            ..NewNote::clipped(self.topic(), text)
        }
    }
}
