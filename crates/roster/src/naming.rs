//! What happens when agents share a name: one overrides the other, or both get ids of their own.

use std::collections::{HashMap, HashSet};

use callboard_core::agent::{Format, Origin};
use callboard_core::{Agent, AgentId};
use indexmap::IndexMap;
use serde::Serialize;

use crate::discover::Batch;
use crate::permissions::narrow;

/// An agent that is left out because its own tool would prefer another of the same name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Shadowed {
    pub name: AgentId,
    pub origin: Origin,
    pub by: Origin,
}

/// Joins batches, the strongest first, into agents with distinct ids.
pub(crate) fn join(batches: Vec<Batch>) -> (Vec<Agent>, Vec<Shadowed>) {
    let (mut agents, mut batch_of, mut shadowed) = (Vec::<Agent>::new(), Vec::new(), Vec::new());
    let mut owners: HashMap<(Format, AgentId), usize> = HashMap::new();
    for (number, batch) in batches.into_iter().enumerate() {
        for agent in batch.agents {
            let owner =
                batch.tool.map(|tool| *owners.entry((tool, agent.id.clone())).or_insert(agents.len()));
            match owner.filter(|owner| batch_of.get(*owner).is_some_and(|other| *other != number)) {
                Some(owner) => {
                    let by = agents[owner].origin.clone();
                    shadowed.push(Shadowed { name: agent.id.clone(), origin: agent.origin.clone(), by });
                    inherit(&mut agents[owner], agent);
                }
                None => {
                    agents.push(agent);
                    batch_of.push(number);
                }
            }
        }
    }
    // What is left of OpenCode's entries without any text only tunes that tool's built-in agents.
    let (batch_of, mut agents): (Vec<_>, Vec<_>) = batch_of
        .into_iter()
        .zip(agents)
        .filter(|(_, it)| {
            it.origin.format != Format::Opencode || !it.description.is_empty() || it.persona.is_some()
        })
        .unzip();
    set_apart(&mut agents, &batch_of);
    (agents, shadowed)
}

/// Codex and OpenCode merge their layers, where the other tools replace one with another.
fn inherit(upper: &mut Agent, lower: Agent) {
    if !matches!(upper.origin.format, Format::Codex | Format::Opencode) {
        return;
    }
    if upper.description.is_empty() {
        upper.description = lower.description;
    }
    upper.persona = upper.persona.take().or(lower.persona);
    upper.model = upper.model.take().or(lower.model);
    upper.enabled &= lower.enabled;
    upper.permissions = narrow(&upper.permissions, &lower.permissions);
}

fn set_apart(agents: &mut [Agent], batch_of: &[usize]) {
    let mut namesakes: IndexMap<AgentId, Vec<usize>> = IndexMap::new();
    for (index, agent) in agents.iter().enumerate() {
        namesakes.entry(agent.id.clone()).or_default().push(index);
    }
    let mut taken: HashSet<AgentId> = namesakes.keys().cloned().collect();
    for (name, indices) in namesakes.iter().filter(|(_, indices)| indices.len() > 1) {
        taken.remove(name);
        let mut numbers = 2..;
        for (rank, group) in indices.chunk_by(|a, b| batch_of[*a] == batch_of[*b]).enumerate() {
            let prefixes = match group {
                [_] => vec![None],
                _ => distinguishing_parts(group.iter().map(|index| &agents[*index]), name),
            };
            for (index, prefix) in group.iter().zip(prefixes) {
                let format = (rank > 0).then(|| agents[*index].origin.format.as_str().to_owned());
                let base = prefix.or(format).map_or_else(|| name.to_string(), |it| format!("{it}:{name}"));
                let mut id = AgentId::from(base.as_str());
                while !taken.insert(id.clone()) {
                    id = format!("{base}-{}", numbers.next().unwrap_or_default()).into();
                }
                agents[*index].id = id;
            }
        }
    }
}

/// For each namesake, the nearest folder, or else the file name, that none of the others has.
fn distinguishing_parts<'a>(agents: impl Iterator<Item = &'a Agent>, name: &AgentId) -> Vec<Option<String>> {
    let parts: Vec<Vec<String>> = agents
        .map(|agent| {
            let Some(path) = &agent.origin.path else { return Vec::new() };
            let folders = path.ancestors().skip(1).filter_map(|folder| folder.file_name());
            let parts = folders.chain(path.file_stem()).map(|part| part.to_string_lossy());
            parts.map(|part| part.trim_start_matches('.').replace(char::is_whitespace, "-")).collect()
        })
        .collect();
    let mut holders: HashMap<&str, usize> = HashMap::new();
    for part in parts.iter().flat_map(|parts| parts.iter().collect::<HashSet<_>>()) {
        *holders.entry(part).or_default() += 1;
    }
    let tells =
        |part: &&String| holders[part.as_str()] == 1 && !["agents", name.as_str()].contains(&part.as_str());
    parts.iter().map(|parts| parts.iter().find(tells).cloned()).collect()
}
