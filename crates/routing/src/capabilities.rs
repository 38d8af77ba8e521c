//! Who can do what.

use callboard_core::{Agent, AgentId};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// Which agents to ask about. The default is every enabled one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct CapabilityQuery {
    pub category: Option<String>,
    pub include_disabled: bool,
}

/// The maps and their lists are in the roster's order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Capabilities {
    /// Sorted, without repeats.
    pub capabilities: Vec<String>,
    pub agents_by_capability: IndexMap<String, Vec<AgentId>>,
    pub capabilities_by_agent: IndexMap<AgentId, Vec<String>>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub categories_by_agent: IndexMap<AgentId, String>,
}

pub fn capabilities(agents: &[Agent], query: &CapabilityQuery) -> Capabilities {
    let asked = |agent: &&Agent| {
        (agent.enabled || query.include_disabled)
            && (query.category.is_none() || agent.category == query.category)
    };
    let mut found = Capabilities::default();
    for agent in agents.iter().filter(asked) {
        for capability in &agent.capabilities {
            found.agents_by_capability.entry(capability.clone()).or_default().push(agent.id.clone());
        }
        found.capabilities_by_agent.insert(agent.id.clone(), agent.capabilities.clone());
        found.categories_by_agent.extend(agent.category.clone().map(|category| (agent.id.clone(), category)));
    }
    found.capabilities = found.agents_by_capability.keys().cloned().collect();
    // AutomatosX's order, which differs from that of code points for emoji.
    found.capabilities.sort_by(|a, b| a.encode_utf16().cmp(b.encode_utf16()));
    found
}
