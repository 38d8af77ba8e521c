//! `[team]` and `[teams.NAME]`.

use std::num::NonZeroUsize;

use callboard_core::Span;
use callboard_core::team::Rules;
use schemars::JsonSchema;
use serde::Deserialize;

/// Some of a team's settings, as a config file or a command line gives them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TeamEntry {
    /// Who plans and reviews. Unset: the owner's twin.
    pub chair: Option<String>,
    /// Each is an agent, or `MEMBER/AGENT` for another owner's. Empty: they are picked from the roster.
    pub teammates: Vec<String>,
    /// The most teammates that are picked.
    #[schemars(extend("default" = TeamEntry::DEFAULT_SIZE))]
    pub size: Option<NonZeroUsize>,
    /// Whether the team has shared state.
    #[schemars(extend("default" = Rules::default().shared_state))]
    pub shared_state: Option<bool>,
    /// The most replies for the whole task.
    #[schemars(extend("default" = Rules::default().replies))]
    pub replies: Option<u32>,
    /// The most replies in a row in which agents wake each other, until the owner next writes.
    #[schemars(extend("default" = Rules::default().depth))]
    pub depth: Option<u32>,
    /// The least time between two replies by one agent.
    #[schemars(extend("default" = Rules::default().cooldown))]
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
