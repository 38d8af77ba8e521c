//! The `[usher]` table.

use callboard_core::notes::Topic;
use callboard_core::{RunnerId, Span, Usd};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Usher {
    /// Whether turns are watched. Notes are kept and briefed either way.
    pub enabled: bool,
    /// The project's topic. Unset: one named after the repository.
    pub topic: Option<Topic>,
    pub inject: Inject,
    /// A cross-encoder that judges the shortlist, as a repository or a folder.
    pub reranker: Option<String>,
    /// A runner that judges the shortlist.
    pub judge: Option<RunnerId>,
    /// A runner that makes notes of people's turns.
    pub extract: Option<RunnerId>,
    /// For each call to a runner.
    pub timeout: Span,
    /// For all of those calls in a day, counted in UTC. Calls are counted too, as a runner may report no cost.
    pub daily_cost: Usd,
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Inject {
    Off,
    /// While the usher's measured precision is high enough.
    Earned,
}
