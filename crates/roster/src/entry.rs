//! An `[agents.NAME]` table.

use std::collections::BTreeMap;

use callboard_core::agent::Redirect;
use callboard_core::{Agent, AgentId, Permissions, Problem, RunnerId};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::permissions::narrow;
use crate::{Config, PermissionsEntry};

/// Defines an agent, or refines the imported or built-in agent that has its id.
///
/// A field that is left out stays as it was. An empty text or list clears it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentEntry {
    /// A display name.
    pub name: Option<String>,
    /// The tasks that it should get.
    pub description: Option<String>,
    /// Its position, by name or alias.
    pub position: Option<String>,
    /// Whether it is its owner's stand-in, which chairs teams and has no position. An owner has one at most.
    pub twin: Option<bool>,
    /// Its role, for its system prompt.
    pub role: Option<String>,
    /// Its character, for its system prompt.
    pub character: Option<String>,
    /// Its goal, for its system prompt.
    pub goal: Option<String>,
    /// Its background, for its system prompt.
    pub bio: Option<String>,
    /// The start of its system prompt.
    pub persona: Option<String>,
    /// A label to filter by.
    pub team: Option<String>,
    /// A label to filter by.
    pub category: Option<String>,
    /// Labels to filter by, which also count in routing.
    pub capabilities: Option<Vec<String>>,
    /// What it knows about, for routing.
    pub expertise: Option<Vec<String>>,
    /// What it can do, for its system prompt and for routing.
    pub skills: Option<Vec<String>>,
    /// Tasks that it should get.
    pub examples: Option<Vec<String>>,
    /// Tasks that it should not get.
    pub not_for: Option<Vec<String>>,
    /// Words that speak for it.
    pub keywords: Option<Vec<String>>,
    /// Words that speak against it.
    pub anti_keywords: Option<Vec<String>>,
    /// From a phrase to the agent that tasks with that phrase belong to.
    #[schemars(with = "Option<BTreeMap<String, AgentId>>")]
    pub redirects: Option<IndexMap<String, AgentId>>,
    /// Its runner. Unset: any general one.
    pub runner: Option<RunnerId>,
    /// The model that it prefers.
    pub model: Option<String>,
    /// `false`: it never works.
    pub enabled: Option<bool>,
    /// `false`: it works only when named.
    pub auto_route: Option<bool>,
    /// `true`: it offers itself on a shared board.
    pub volunteer: Option<bool>,
    /// Limits on top of those of the agent's own file and its position.
    pub permissions: Option<PermissionsEntry>,
}

impl AgentEntry {
    pub(crate) fn apply(&self, agent: &mut Agent) {
        set(&mut agent.description, &self.description);
        set_text(&mut agent.name, &self.name);
        set_text(&mut agent.position, &self.position);
        set(&mut agent.twin, &self.twin);
        set_text(&mut agent.role, &self.role);
        set_text(&mut agent.character, &self.character);
        set_text(&mut agent.goal, &self.goal);
        set_text(&mut agent.bio, &self.bio);
        set_text(&mut agent.persona, &self.persona);
        set_text(&mut agent.team, &self.team);
        set_text(&mut agent.category, &self.category);
        set(&mut agent.capabilities, &self.capabilities);
        set(&mut agent.expertise, &self.expertise);
        set(&mut agent.skills, &self.skills);
        set(&mut agent.hints.examples, &self.examples);
        set(&mut agent.hints.not_for, &self.not_for);
        set(&mut agent.hints.keywords, &self.keywords);
        set(&mut agent.hints.anti_keywords, &self.anti_keywords);
        set_text(&mut agent.model, &self.model);
        set(&mut agent.enabled, &self.enabled);
        set(&mut agent.auto_route, &self.auto_route);
        set(&mut agent.volunteer, &self.volunteer);
        if let Some(redirects) = self.redirects.clone() {
            agent.hints.redirects =
                redirects.into_iter().map(|(phrase, suggest)| Redirect { phrase, suggest }).collect();
        }
        if self.runner.is_some() {
            agent.runner.clone_from(&self.runner);
        }
        if let Some(permissions) = &self.permissions {
            agent.permissions = narrow(&agent.permissions, &permissions.over(&Permissions::default()));
        }
    }

    pub(crate) fn names_a_position(&self) -> bool {
        self.position.as_deref().is_some_and(|position| !position.trim().is_empty())
    }
}

pub(crate) fn set<T: Clone>(field: &mut T, value: &Option<T>) {
    if let Some(value) = value {
        field.clone_from(value);
    }
}

pub(crate) fn set_text(field: &mut Option<String>, value: &Option<String>) {
    if let Some(text) = value.as_deref().map(str::trim) {
        *field = (!text.is_empty()).then(|| text.to_owned());
    }
}

/// Checks that every agent can be named, and that the config's owner has one twin at most.
pub(crate) fn check(config: &Config) -> Result<(), Problem> {
    let unusable = |id: &&str| id.is_empty() || id.trim() != *id || id.contains(char::is_control);
    if let Some(id) = config.agents.keys().map(AgentId::as_str).find(unusable) {
        return Err(Problem::new(format!("{id:?} is not a usable name for an agent"))
            .at(config.locate(&["agents", id])));
    }
    let mut twins = config.agents.iter().filter(|(_, entry)| entry.twin == Some(true)).map(|(id, _)| id);
    match (twins.next(), twins.next()) {
        (Some(first), Some(second)) => {
            Err(Problem::new(format!("`{first}` and `{second}` are both twins, and an owner has only one"))
                .at(config.locate(&["agents", second.as_str(), "twin"]))
                .hint("set `twin = false` on one of them"))
        }
        _ => Ok(()),
    }
}
