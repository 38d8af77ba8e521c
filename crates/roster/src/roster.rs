//! All agents known to a project.

use std::collections::HashSet;

use callboard_core::agent::Format;
use callboard_core::problem::Location;
use callboard_core::text::closest;
use callboard_core::{Agent, Problem, RunnerId};

use crate::scan::Scan;
use crate::{AgentEntry, Config, Positions, Shadowed, Skipped, Sources, discover, naming};

/// The built-in generalist, and the default fallback.
pub const STANDARD: &str = "standard";

/// The most that agent files may hold between them.
pub(crate) const MAX_AGENTS: usize = 50_000;
/// Finding a warning's line and its hint takes a pass over the config or the roster, so only this many get them.
const EXPLAINED: usize = 20;

#[derive(Clone, Debug)]
pub struct Roster {
    agents: Vec<Agent>,
    /// The built-in generalist, whether or not it is listed.
    standard: Agent,
    /// Whether `Sources::only` replaced the project's agents, among them perhaps its fallback.
    replaced: bool,
    positions: Positions,
    skipped: Vec<Skipped>,
    shadowed: Vec<Shadowed>,
    warnings: Vec<Problem>,
}

/// Which agents to list. Each given field must match, in any letter case.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// A position's name or alias.
    pub position: Option<String>,
    pub team: Option<String>,
    /// It has all of these.
    pub capabilities: Vec<String>,
    pub category: Option<String>,
}

impl Roster {
    /// Fails only if one of `sources.only` does not exist, or there are too many agents. A bad file is [skipped](Self::skipped).
    pub fn load(config: &Config, sources: &Sources) -> Result<Self, Problem> {
        let mut scan = Scan::default();
        let batches = discover::batches(config, sources, &mut scan)?;
        if let Some(path) = scan.overflow {
            let message = format!("with {}, the roster has more than {MAX_AGENTS} agents", path.display());
            return Err(Problem::new(message).hint("keep only the agents that this project needs"));
        }
        let (agents, shadowed) = naming::join(batches);
        let replaced = !sources.only.is_empty();
        let mut roster = Self {
            agents,
            replaced,
            standard: Agent::new(STANDARD, "A generalist, for work that no other agent fits"),
            positions: Positions::new(config),
            skipped: scan.skipped,
            shadowed,
            warnings: Vec::new(),
        };
        if !replaced {
            roster.add_own(config);
        }
        for agent in &mut roster.agents {
            // An entry with a description is one of the agents that `only` replaces.
            let entry = config.agents.get(&agent.id).filter(|entry| !replaced || entry.description.is_none());
            finish(agent, entry, config, &roster.positions, &mut roster.warnings);
        }
        finish(&mut roster.standard, config.agents.get(STANDARD), config, &roster.positions, &mut Vec::new());
        roster.warn_of_blank_agents(config);
        roster.warnings.splice(..0, scan.warnings);
        Ok(roster)
    }

    /// Puts the config's own agents before the imported ones, and the built-in ones after them.
    fn add_own(&mut self, config: &Config) {
        let imported: HashSet<&str> = self.agents.iter().map(|agent| agent.id.as_str()).collect();
        let is_imported = |id: &str| imported.contains(id);
        let is_position = |id: &str| self.positions.all().iter().any(|position| position.name == id);
        let parsed = config.files.iter().filter_map(|file| Some((file, file.parse::<Config>().ok()?.agents)));
        let files: Vec<_> = if config.agents.is_empty() { Vec::new() } else { parsed.collect() };
        let mut own = Vec::new();
        for (id, entry) in &config.agents {
            let refines_built_in =
                id.as_str() == STANDARD || (is_position(id.as_str()) && entry.description.is_none());
            if !refines_built_in && !is_imported(id.as_str()) {
                let mut agent = Agent::new(id.clone(), "");
                agent.origin.format = Format::Config;
                let file = files.iter().rev().find(|(_, agents)| agents.contains_key(id));
                agent.origin.path = file.map(|(file, _)| file.path.clone());
                own.push(agent);
            }
        }
        let names = self.positions.all().iter().map(|position| position.name.as_str());
        // A twin only chairs teams, so a config with nothing but a twin keeps the built-in agents.
        let only_a_twin = own.iter().all(|agent| config.agents[&agent.id].twin == Some(true));
        let built_in: Vec<Agent> = names
            .filter(|name| only_a_twin || config.agents.contains_key(*name))
            .map(|name| Agent { position: Some(name.to_owned()), ..Agent::new(name, "") })
            .filter(|agent| agent.id.as_str() != STANDARD)
            .chain([self.standard.clone()])
            .filter(|agent| !is_imported(agent.id.as_str()) && own.iter().all(|other| other.id != agent.id))
            .collect();
        self.agents.splice(..0, own);
        self.agents.extend(built_in);
    }

    fn warn_of_blank_agents(&mut self, config: &Config) {
        let is_blank = |agent: &&Agent| agent.description.is_empty() && agent.hints.examples.is_empty();
        for agent in self.agents.iter().filter(is_blank).filter(|agent| agent.auto_route && !agent.twin) {
            // An entry that was meant to refine an agent, under a misspelled id, ends up here.
            let others = self.agents.iter().filter(|other| other.origin.format != Format::Config);
            let meant = (agent.origin.format == Format::Config && self.warnings.len() < EXPLAINED)
                .then(|| closest(agent.id.as_str(), others.map(|other| other.id.as_str())));
            let hint = match meant.flatten() {
                Some(id) => format!("did you mean `{id}`?"),
                None if agent.url.is_some() && agent.origin.path.is_none() => {
                    "its card could not be fetched; `callboard doctor` tries again and says why".to_owned()
                }
                None => "give it a `description`".to_owned(),
            };
            let message = format!("agent `{}` has no description to match tasks with", agent.id);
            add_warning(&mut self.warnings, Problem::new(message).hint(hint), agent, "description", config);
        }
    }

    /// The config's agents, the imported ones, then the built-in ones. Disabled agents are included.
    pub fn agents(&self) -> &[Agent] {
        &self.agents
    }

    /// The agent with this id, or else the only one that has it in another letter case.
    pub fn get(&self, id: &str) -> Result<&Agent, Problem> {
        if let Some(agent) = self.agents.iter().find(|agent| agent.id.as_str() == id) {
            return Ok(agent);
        }
        let alike: Vec<&Agent> = self.agents.iter().filter(|agent| same(agent.id.as_str(), id)).collect();
        if let [agent] = alike[..] {
            return Ok(agent);
        }
        let problem = Problem::new(format!("there is no agent `{id}`"));
        let ids = self.agents.iter().map(|agent| agent.id.as_str());
        let qualified: Vec<&str> = ids
            .clone()
            .filter(|other| other.rsplit_once(':').is_some_and(|(_, name)| same(name, id)))
            .collect();
        Err(match qualified.is_empty() {
            true => problem.suggest(id, ids),
            false => problem.hint(format!("did you mean `{}`?", qualified.join("` or `"))),
        })
    }

    /// The agent for tasks that nobody fits, unless the config wants none or has disabled it.
    /// `standard` is there whatever the roster.
    pub fn fallback(&self, config: &Config) -> Result<Option<&Agent>, Problem> {
        let agent = match (config.routing.fallback.as_str(), self.get(&config.routing.fallback)) {
            ("", _) => return Ok(None),
            (_, Ok(agent)) => agent,
            (id, Err(_)) if id == STANDARD || self.replaced => &self.standard,
            (_, Err(problem)) => return Err(problem.at(config.locate(&["routing", "fallback"]))),
        };
        Ok(agent.enabled.then_some(agent))
    }

    pub fn filter<'a>(&'a self, filter: &'a Filter) -> impl Iterator<Item = &'a Agent> {
        let position = filter.position.as_deref().map(|name| self.positions.canonical(name));
        let matches = |wanted: &Option<String>, has: &Option<String>| {
            wanted.as_deref().is_none_or(|wanted| has.as_deref().is_some_and(|has| same(wanted, has)))
        };
        self.agents.iter().filter(move |agent| {
            matches(&position, &agent.position)
                && matches(&filter.team, &agent.team)
                && matches(&filter.category, &agent.category)
                && filter
                    .capabilities
                    .iter()
                    .all(|wanted| agent.capabilities.iter().any(|has| same(wanted, has)))
        })
    }

    /// The stand-in of the config's owner.
    pub fn twin(&self) -> Option<&Agent> {
        self.agents.iter().find(|agent| agent.twin)
    }

    pub fn positions(&self) -> &Positions {
        &self.positions
    }

    pub fn skipped(&self) -> &[Skipped] {
        &self.skipped
    }

    pub fn shadowed(&self) -> &[Shadowed] {
        &self.shadowed
    }

    /// Problems with agents that are on the roster all the same.
    pub fn warnings(&self) -> &[Problem] {
        &self.warnings
    }
}

/// Applies an agent's entry in the config, then its position.
fn finish(
    agent: &mut Agent,
    entry: Option<&AgentEntry>,
    config: &Config,
    positions: &Positions,
    warnings: &mut Vec<Problem>,
) {
    if let Some(entry) = entry {
        entry.apply(agent);
    }
    let id = agent.id.clone();
    let mut warn = |agent: &Agent, key, problem: Problem| add_warning(warnings, problem, agent, key, config);
    if agent.twin {
        agent.position = None;
        if entry.is_some_and(AgentEntry::names_a_position) {
            warn(
                agent,
                "position",
                Problem::new(format!("agent `{id}` is the twin, so its position is ignored")),
            );
        }
    }
    if let Some(name) = agent.position.take() {
        agent.position = Some(positions.canonical(&name));
        if let Some(position) = positions.resolve(&name) {
            position.shape(agent);
        } else {
            let message =
                format!("agent `{id}` has the position `{name}`, which has no template or permissions");
            let known = positions.all().iter().map(|position| position.name.as_str());
            warn(agent, "position", Problem::new(message).suggest(&name, known));
        }
    }
    if let Some(name) = entry.and_then(|entry| entry.permissions.as_ref()?.overruled(&agent.permissions)) {
        let problem = Problem::new(format!("`{name} = true` has no effect on agent `{id}`"));
        warn(agent, "permissions", problem.hint("its position, its tools or its own file forbid it"));
    }
    // With no runner configured, it may name one of those that are detected later.
    let is_unknown = |runner: &&RunnerId| !config.runners.is_empty() && !config.runners.contains_key(*runner);
    if let Some(runner) = agent.runner.as_ref().filter(is_unknown) {
        let problem = Problem::new(format!("agent `{id}` names the runner `{runner}`, which is not defined"));
        warn(agent, "runner", problem.suggest(runner.as_str(), config.runners.keys().map(RunnerId::as_str)));
    }
}

fn add_warning(warnings: &mut Vec<Problem>, problem: Problem, agent: &Agent, key: &str, config: &Config) {
    let is_quick = warnings.len() < EXPLAINED || !config.agents.contains_key(&agent.id);
    warnings.push(problem.at(is_quick.then(|| locate(agent, key, config)).flatten()));
}

/// Where an agent's setting is written: in the config, or else in its own file.
fn locate(agent: &Agent, key: &str, config: &Config) -> Option<Location> {
    let id = agent.id.as_str();
    let in_config = config.agents.contains_key(id).then(|| config.locate(&["agents", id, key]));
    in_config.flatten().or_else(|| match agent.origin.format {
        Format::Config => config.locate(&["agents", id]),
        _ => Some(Location { path: agent.origin.path.clone()?, line: 1, column: 1 }),
    })
}

fn same(a: &str, b: &str) -> bool {
    a.trim().to_lowercase() == b.trim().to_lowercase()
}
