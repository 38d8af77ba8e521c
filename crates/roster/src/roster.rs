//! All agents known to a project.

use callboard_core::{Agent, Problem};

use crate::Config;

/// The built-in generalist, and the default fallback.
pub const STANDARD: &str = "standard";

#[derive(Clone, Debug)]
pub struct Roster {
    agents: Vec<Agent>,
}

impl Roster {
    pub fn load(config: &Config) -> Self {
        let mut agents: Vec<Agent> = config.agents.iter().map(|(id, entry)| entry.to_agent(id)).collect();
        if !config.agents.contains_key(STANDARD) {
            agents.push(Agent::new(STANDARD, "A generalist, for work that no other agent fits"));
        }
        Self { agents }
    }

    pub fn agents(&self) -> &[Agent] {
        &self.agents
    }

    pub fn get(&self, id: &str) -> Result<&Agent, Problem> {
        self.agents.iter().find(|agent| agent.id.as_str() == id).ok_or_else(|| {
            Problem::new(format!("there is no agent `{id}`"))
                .suggest(id, self.agents.iter().map(|agent| agent.id.as_str()))
        })
    }
}
