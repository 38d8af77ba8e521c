//! What the router is asked, and what it answers.

use callboard_core::AgentId;
use serde::{Deserialize, Deserializer, Serialize};

use crate::Scorer;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Request {
    pub task: String,
    /// Only the holders of this position are ranked, if there are any.
    pub position: Option<String>,
    pub team: Option<String>,
    #[serde(default, deserialize_with = "list")]
    pub required_capabilities: Vec<String>,
    #[serde(default, deserialize_with = "list")]
    pub exclude: Vec<AgentId>,
    /// How many candidates to list, the pick included. `None`: 3, or every match under `keywords`.
    pub max_results: Option<usize>,
    /// The task is only to be answered, whatever its text asks for, so read-only agents can take it.
    #[serde(skip)]
    pub only_reads: bool,
}

/// Scripts write `null` for a list that they do not have.
fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

impl Request {
    pub fn new(task: impl Into<String>) -> Self {
        Self { task: task.into(), ..Self::default() }
    }

    pub(crate) fn wanted_position(&self) -> Option<String> {
        Some(self.position.as_ref()?.trim().to_lowercase()).filter(|position| !position.is_empty())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Route {
    /// The pick, or the fallback when abstaining. `None`: there is no fallback that the request allows.
    pub recommended: Option<AgentId>,
    pub abstained: bool,
    /// The chance that the best candidate is the right agent.
    pub confidence: f64,
    /// The chance that anyone on the roster fits.
    pub fit: f64,
    pub reason: String,
    /// The reason, less what the other fields say: that nobody fits, and who comes next. It may be empty.
    #[serde(skip)]
    pub gist: String,
    /// Best first. They are listed when abstaining too.
    pub candidates: Vec<Candidate>,
    /// The scorer that was really used.
    pub scorer: Scorer,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Candidate {
    pub agent: AgentId,
    /// The chance that this is the right agent.
    pub confidence: f64,
    /// What candidates are sorted by. Its scale depends on the scorer.
    pub score: f64,
    /// Good enough to be given the task once those before it have failed.
    pub fits: bool,
    pub reason: String,
}
