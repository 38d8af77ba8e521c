//! `[team]` and `[teams.NAME]`.

use std::num::NonZeroUsize;

use callboard_core::Span;
use callboard_core::team::Rules;
use serde::Deserialize;

/// Some of a team's settings, as a config file or a command line gives them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TeamEntry {
    /// Unset: the owner's twin.
    pub chair: Option<String>,
    /// Each is an agent, or `MEMBER/AGENT` for another owner's. Empty: they are picked from the roster.
    pub teammates: Vec<String>,
    /// The most teammates that are picked.
    pub size: Option<NonZeroUsize>,
    pub shared_state: Option<bool>,
    pub replies: Option<u32>,
    pub depth: Option<u32>,
    pub cooldown: Option<Span>,
}

impl TeamEntry {
    pub const DEFAULT_SIZE: usize = 5;

    /// These, and those of `weaker` that they do not give.
    #[must_use]
    pub fn or(self, weaker: &Self) -> Self {
        Self {
            chair: self.chair.or_else(|| weaker.chair.clone()),
            teammates: if self.teammates.is_empty() { weaker.teammates.clone() } else { self.teammates },
            size: self.size.or(weaker.size),
            shared_state: self.shared_state.or(weaker.shared_state),
            replies: self.replies.or(weaker.replies),
            depth: self.depth.or(weaker.depth),
            cooldown: self.cooldown.or(weaker.cooldown),
        }
    }

    pub fn rules(&self) -> Rules {
        let usual = Rules::default();
        Rules {
            shared_state: self.shared_state.unwrap_or(usual.shared_state),
            replies: self.replies.unwrap_or(usual.replies),
            depth: self.depth.unwrap_or(usual.depth),
            cooldown: self.cooldown.unwrap_or(usual.cooldown),
        }
    }
}
