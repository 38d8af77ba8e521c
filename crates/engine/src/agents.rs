//! Looking over the roster, and changing the config's agents.

use callboard_core::text::{count, headline};
use callboard_core::{Agent, Problem, RunnerId};
use callboard_roster::{AgentEntry, Roster, edit};
use callboard_runners::adapters;
use serde::Serialize;

use crate::Engine;

/// A runner that can play an agent.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Enforcement {
    pub runner: RunnerId,
    /// The agent's limits that this runner cannot enforce here.
    pub unenforced: Vec<String>,
}

impl Engine {
    /// The runners that can play `agent`, in the order preferred.
    #[doc(hidden)]
    pub async fn enforcement(&self, agent: &Agent) -> Vec<Enforcement> {
        let sandboxed = self.confinement().await.is_ok_and(|found| found.spawner.sandbox.is_some());
        let runners = self.runners_for(agent, None).into_iter().map(|(id, runner)| Enforcement {
            runner: id.clone(),
            unenforced: adapters::unenforced(runner, &agent.permissions, sandboxed),
        });
        runners.collect()
    }

    /// Defines an agent in the project's config, and gives the roster that an engine opened now would have.
    #[doc(hidden)]
    pub fn add_agent(&self, id: &str, entry: &AgentEntry) -> Result<Roster, Problem> {
        let project = &self.project;
        let config = edit::add_agent(&project.config, self.roster()?, &project.config_file(), id, entry)?;
        Roster::load(&config, &self.sources(Vec::new()))
    }

    /// Sets what `changes` has and removes the keys in `unset`. Gives the roster as [`Engine::add_agent`] does.
    #[doc(hidden)]
    pub fn edit_agent(&self, id: &str, changes: &AgentEntry, unset: &[&str]) -> Result<Roster, Problem> {
        let (project, agent) = (&self.project, self.roster()?.get(id)?);
        let config = edit::edit_agent(&project.config, &project.config_file(), agent, changes, unset)?;
        Roster::load(&config, &self.sources(Vec::new()))
    }

    /// One line on the agent files that could not be read, if there are any.
    #[doc(hidden)]
    pub fn broken_files(&self, roster: &Roster) -> Option<String> {
        let mut broken: Vec<_> = roster.skipped().iter().filter(|skipped| skipped.broken).collect();
        broken.dedup_by_key(|skipped| &skipped.path);
        let first = broken.first()?;
        Some(format!(
            "{} cannot be read in full ({}: {}{})",
            count(broken.len(), "agent file"),
            first.path.strip_prefix(&self.project.root).unwrap_or(&first.path).display(),
            headline(&first.cause.message, 100),
            if broken.len() > 1 { "; …" } else { "" },
        ))
    }
}
