//! Agents that a router cannot tell apart.

use callboard_core::{Agent, AgentId};
use serde::Serialize;

use crate::TextIndex;
use crate::score::Profile;

/// Between two agents that are at least this alike, chance decides more than the task's wording.
const TOO_ALIKE: f32 = 0.75;
/// The most pairs that are listed for one agent. A thousand copies of one file would otherwise make half a million.
const MAX_PAIRS: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Lookalikes {
    pub agents: [AgentId; 2],
    /// 1: their texts have the same words.
    pub likeness: f32,
}

/// Pairs of routable agents whose texts, names aside, are nearly the same. The most alike come first.
pub fn lookalikes(agents: &[Agent]) -> Vec<Lookalikes> {
    let mut agents: Vec<&Agent> = agents.iter().filter(|agent| agent.enabled && agent.auto_route).collect();
    agents.sort_by_key(|agent| &agent.id);
    let texts: Vec<String> = agents
        .iter()
        .map(|agent| format!("{}\n{}", agent.description, Profile::of(agent, 0).texts[1..].join("\n")))
        .collect();
    let index = TextIndex::new(texts.iter().map(|text| [text]));

    let mut pairs = Vec::new();
    for at in 0..texts.len() {
        pairs.extend(index.later_alike(at, TOO_ALIKE).take(MAX_PAIRS).map(|(other, likeness)| Lookalikes {
            agents: [agents[at].id.clone(), agents[other].id.clone()],
            likeness: (likeness * 100.0).round() / 100.0,
        }));
    }
    pairs.sort_by(|a, b| b.likeness.total_cmp(&a.likeness));
    pairs
}
