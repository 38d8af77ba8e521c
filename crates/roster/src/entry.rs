//! An `[agents.NAME]` table.

use callboard_core::agent::{Format, Hints, Origin};
use callboard_core::{Agent, AgentId, RunnerId};
use serde::Deserialize;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentEntry {
    pub description: String,
    pub examples: Vec<String>,
    pub capabilities: Vec<String>,
    pub position: Option<String>,
    pub persona: Option<String>,
    pub runner: Option<RunnerId>,
    pub volunteer: bool,
}

impl AgentEntry {
    pub(crate) fn to_agent(&self, id: &AgentId) -> Agent {
        Agent {
            hints: Hints { examples: self.examples.clone(), ..Hints::default() },
            capabilities: self.capabilities.clone(),
            position: self.position.as_deref().map(str::to_lowercase),
            persona: self.persona.clone(),
            runner: self.runner.clone(),
            volunteer: self.volunteer,
            origin: Origin { format: Format::Config, path: None },
            ..Agent::new(id.clone(), &self.description)
        }
    }
}
