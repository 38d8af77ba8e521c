//! Who can do what, as AutomatosX's discovery query answers it.

use callboard_core::{Agent, AgentId};
use indexmap::IndexMap;
use serde::Serialize;

/// Its JSON keys are spelled as AutomatosX spells them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Capabilities {
    /// Each capability once, sorted.
    pub capabilities: Vec<String>,
    pub agents_by_capability: IndexMap<String, Vec<AgentId>>,
    pub capabilities_by_agent: IndexMap<AgentId, Vec<String>>,
    /// Only the agents that have a category.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub categories_by_agent: IndexMap<AgentId, String>,
}

impl Capabilities {
    /// Indexes these agents, in their order. Leaving out disabled ones is up to the caller.
    pub fn of<'a>(agents: impl IntoIterator<Item = &'a Agent>) -> Self {
        let mut index = Self::default();
        for agent in agents {
            for capability in &agent.capabilities {
                index.agents_by_capability.entry(capability.clone()).or_default().push(agent.id.clone());
            }
            index.capabilities_by_agent.insert(agent.id.clone(), agent.capabilities.clone());
            index
                .categories_by_agent
                .extend(agent.category.clone().map(|category| (agent.id.clone(), category)));
        }
        index.capabilities = index.agents_by_capability.keys().cloned().collect();
        // JavaScript's order, which differs from Rust's for emoji.
        index.capabilities.sort_by(|a, b| a.encode_utf16().cmp(b.encode_utf16()));
        index
    }
}
