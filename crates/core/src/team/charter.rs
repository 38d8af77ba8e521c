//! Who is on a team, and the rules of its thread.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::mention::{mentioned, strangers};
use crate::text::headline;
use crate::{Agent, AgentId, Entrant, MemberId, Problem, Span, Task};

const MAX_NAME_BYTES: usize = 400;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Charter {
    /// Its name in the config, if it has one.
    pub name: Option<String>,
    pub seats: Vec<Seat>,
    pub rules: Rules,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = TeamRules)]
pub struct Rules {
    pub shared_state: bool,
    /// The most replies for the whole task.
    pub replies: u32,
    /// The longest chain of agents waking each other, until the owner next writes.
    pub depth: u32,
    /// The least time between two replies by one agent.
    pub cooldown: Span,
}

impl Default for Rules {
    fn default() -> Self {
        Self { shared_state: true, replies: 20, depth: 4, cooldown: Span::seconds(5) }
    }
}

/// In what capacity someone is on a team, or speaks in its thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = TeamPart)]
pub enum Part {
    Owner,
    Chair,
    /// The owner's stand-in, where another agent chairs.
    Twin,
    #[default]
    Teammate,
    /// Callboard itself.
    Board,
}

impl Part {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Owner => "owner",
            Self::Chair => "chair",
            Self::Twin => "twin",
            Self::Teammate => "teammate",
            Self::Board => "board",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Seat {
    /// The agent's id, after `MEMBER/` if it is another owner's.
    pub name: String,
    /// Other names that mention it.
    pub aliases: Vec<String>,
    pub part: Part,
    pub agent: AgentId,
    /// Whose agent it is, unless it is the team's owner's.
    pub member: Option<MemberId>,
    pub position: Option<String>,
    pub description: String,
    pub role: Option<String>,
    pub goal: Option<String>,
    pub bio: Option<String>,
}

impl Seat {
    pub fn of(agent: &Agent, part: Part, member: Option<MemberId>) -> Self {
        let (id, bare) = (agent.id.to_string(), member.is_some().then(|| agent.id.to_string()));
        Self {
            name: member.as_ref().map_or_else(|| id.clone(), |member| format!("{member}/{id}")),
            aliases: agent.name.iter().cloned().chain(bare).filter(|name| !name.trim().is_empty()).collect(),
            part,
            agent: agent.id.clone(),
            member,
            position: agent.position.clone(),
            description: agent.description.clone(),
            role: agent.role.clone(),
            goal: agent.goal.clone(),
            bio: agent.bio.clone(),
        }
    }
}

impl Charter {
    pub const MAX_TEAMMATES: usize = 50;
    /// What stands for the runner in a team's attempts.
    pub const RUNNER: &str = "team";

    pub fn entrant(&self) -> Entrant {
        let name = self.name.as_ref().unwrap_or(&self.chair().name);
        Entrant { agent: format!("team:{name}").into(), runner: Self::RUNNER.into() }
    }

    pub fn validate(&self) -> Result<(), Problem> {
        let count = |part| self.seats.iter().filter(|seat| seat.part == part).count();
        if count(Part::Chair) != 1 || count(Part::Twin) > 1 || count(Part::Owner) + count(Part::Board) > 0 {
            return Err(Problem::new("a team has one chair, at most one twin, and teammates"));
        }
        if !(1..=Self::MAX_TEAMMATES).contains(&count(Part::Teammate)) {
            return Err(Problem::new(format!("a team has 1 to {} teammates", Self::MAX_TEAMMATES)));
        }
        let mut seen = HashSet::new();
        for Seat { name, aliases, .. } in &self.seats {
            if aliases.iter().chain([name]).any(|name| name.trim().is_empty() || name.len() > MAX_NAME_BYTES)
            {
                return Err(Problem::new(format!("each name on a team is 1 to {MAX_NAME_BYTES} bytes")));
            }
            if !seen.insert(name.to_lowercase()) {
                return Err(Problem::new(format!("`{}` is on the team twice", headline(name, 80))));
            }
        }
        Ok(())
    }

    /// Whether another owner's agent is on it.
    pub fn has_guests(&self) -> bool {
        self.seats.iter().any(|seat| seat.member.is_some())
    }

    /// # Panics
    /// If the charter is not [valid](Self::validate).
    pub fn chair(&self) -> &Seat {
        self.seats.iter().find(|seat| seat.part == Part::Chair).expect("a team has a chair")
    }

    /// Who stands for the owner: the twin or, with none beside it, the chair.
    pub fn twin(&self) -> &Seat {
        self.seats.iter().find(|seat| seat.part == Part::Twin).unwrap_or_else(|| self.chair())
    }

    pub fn teammates(&self) -> impl Iterator<Item = &Seat> + Clone {
        self.seats.iter().filter(|seat| seat.part == Part::Teammate)
    }

    /// The seat with this name or else this alias, in any letter case.
    pub fn seat(&self, name: &str) -> Option<&Seat> {
        let name = name.trim().to_lowercase();
        self.names().find(|(known, _)| known.to_lowercase() == name).map(|(_, seat)| seat)
    }

    /// Whose work `task` is, if it is for one of these seats. `owner` is the team's.
    pub fn seat_for(&self, task: &Task, owner: &MemberId) -> Option<&Seat> {
        let holder = &task.holder.as_ref()?.owner;
        self.seats.iter().find(|seat| {
            Some(&seat.agent) == task.spec.agent.as_ref() && seat.member.as_ref().unwrap_or(owner) == holder
        })
    }

    /// The seats that `text` mentions, each once, in the order of their first mention.
    pub fn mentioned(&self, text: &str) -> Vec<&Seat> {
        let (names, seats): (Vec<&str>, Vec<&Seat>) = self.names().unzip();
        let mut found: Vec<&Seat> = Vec::new();
        for seat in mentioned(text, &names).into_iter().map(|index| seats[index]) {
            found.extend(found.iter().all(|other| other.name != seat.name).then_some(seat));
        }
        found
    }

    /// What is wrong with the first `@name` in `text` that is neither a seat's nor the `owner`'s.
    pub fn stranger(&self, text: &str, owner: &MemberId) -> Option<Problem> {
        let seated = || self.names().map(|(name, _)| name);
        let known: Vec<&str> = seated().chain([owner.as_str()]).collect();
        let name = strangers(text, &known).into_iter().next()?;
        Some(
            Problem::new(format!("`@{name}` is nobody on the team, so it wakes nobody"))
                .suggest(&name, seated()),
        )
    }

    /// Names come before aliases, and so win where the two are alike.
    fn names(&self) -> impl Iterator<Item = (&str, &Seat)> {
        let aliases =
            self.seats.iter().flat_map(|seat| seat.aliases.iter().map(move |alias| (alias.as_str(), seat)));
        self.seats.iter().map(|seat| (seat.name.as_str(), seat)).chain(aliases)
    }
}
