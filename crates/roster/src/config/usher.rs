//! The `[usher]` table.

use callboard_core::notes::Topic;
use callboard_core::{RunnerId, Span, Usd};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Usher {
    /// Whether turns are watched. Notes are kept and briefed either way.
    pub enabled: bool,
    /// The project's topic. Unset: one named after the repository.
    pub topic: Option<Topic>,
    /// `earned` lets signalled notes into prompts, while the usher's precision is high enough.
    pub inject: Inject,
    /// A cross-encoder that judges the shortlist, as a repository or a folder.
    pub reranker: Option<String>,
    /// A runner that judges the shortlist.
    pub judge: Option<RunnerId>,
    /// A runner that makes notes of people's turns.
    pub extract: Option<RunnerId>,
    /// How long each call to a runner may take.
    pub timeout: Span,
    /// The most dollars for those calls in a day, counted in UTC.
    pub daily_cost: Usd,
    /// The most of those calls in a day, as a runner may report no cost.
    pub daily_calls: usize,
}

impl Default for Usher {
    fn default() -> Self {
        Self {
            enabled: true,
            topic: None,
            inject: Inject::Off,
            reranker: None,
            judge: None,
            extract: None,
            timeout: Span::seconds(60),
            daily_cost: Usd::from_micros(1_000_000),
            daily_calls: 500,
        }
    }
}

/// Whether signalled notes go into prompts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Inject {
    Off,
    /// While the usher's measured precision is high enough.
    Earned,
}
