//! Members, and what each allows the others.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::task::Lease;
use crate::{AgentId, MemberId, Problem};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Also manages members, and may cancel any task.
    Admin,
    #[default]
    Member,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Member {
    pub name: MemberId,
    pub role: Role,
    /// Their token no longer works. Their tasks and record stay.
    pub revoked: bool,
}

impl MemberId {
    const MAX_CHARS: usize = 64;

    /// A name as the board keeps it: in lower case, and only ever compared whole.
    pub fn parse(name: &str) -> Result<Self, Problem> {
        let name = name.trim().to_lowercase();
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "._-@".contains(c));
        if !name.starts_with(char::is_alphanumeric) || name.chars().count() > Self::MAX_CHARS || !is_plain {
            let shown = crate::text::headline(&name, Self::MAX_CHARS);
            return Err(Problem::new(format!("`{shown}` cannot be a member's name"))
                .hint(format!("use up to {} letters, digits and . _ - @", Self::MAX_CHARS)));
        }
        Ok(name.into())
    }
}

/// Whose token a request carries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caller {
    Member(Member),
    /// An agent at work, for as long as this lease holds. It may post subtasks and follow them.
    Attempt(Lease),
}

/// Whether another member's tasks may run on an owner's agents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Consent {
    Allow,
    /// Each task waits in the owner's inbox.
    #[default]
    Ask,
    Off,
}

impl Consent {
    pub const ALL: [Self; 3] = [Self::Allow, Self::Ask, Self::Off];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Off => "off",
        }
    }
}

/// What an owner allows one other member.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Terms {
    pub consent: Consent,
    /// The most tokens that this member's tasks may use in a day, counted in UTC.
    pub daily_tokens: Option<u64>,
}

/// An owner's switches on the board. Each that is set overrides their workers' config.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OwnerSettings {
    /// The master switch for volunteering.
    pub volunteer: Option<bool>,
    /// By the agent's name, in any letter case.
    pub agents: BTreeMap<String, AgentSettings>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentSettings {
    pub volunteer: Option<bool>,
    /// What the agent is told that it can do, when it is asked to volunteer.
    pub capabilities: Option<String>,
}

impl OwnerSettings {
    /// Changes one agent's settings, and forgets those that no longer say anything.
    pub fn change_agent(&mut self, id: &AgentId, change: impl FnOnce(&mut AgentSettings)) {
        let mut settings = self.agent(id).cloned().unwrap_or_default();
        change(&mut settings);
        self.agents.retain(|name, _| name.to_lowercase() != id.as_str().to_lowercase());
        self.agents.extend((settings != AgentSettings::default()).then(|| (id.to_string(), settings)));
    }

    pub fn agent(&self, id: &AgentId) -> Option<&AgentSettings> {
        let id = id.as_str().to_lowercase();
        self.agents.iter().find(|(name, _)| name.to_lowercase() == id).map(|(_, settings)| settings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_kept_whole_and_in_lower_case() {
        assert_eq!(MemberId::parse(" Ana ").unwrap().as_str(), "ana");
        assert_ne!(MemberId::parse("Ana"), MemberId::parse("Ariana"));
        for name in ["", "a b", "a%", "..", "a/b", "a\0"] {
            assert!(MemberId::parse(name).is_err(), "{name:?}");
        }
    }
}
