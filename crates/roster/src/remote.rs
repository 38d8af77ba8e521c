//! The agents behind `a2a` runners.

use callboard_core::agent::{Format, Origin};
use callboard_core::{Agent, RunnerId};

use crate::discover::Batch;
use crate::{Config, Sources, formats};

/// Gives each remote runner its agent: those on the roster that have its address, or else one made from its card. An
/// address in an agent file is contacted only if a configured runner has it too.
pub(crate) fn add_remote_agents(config: &Config, sources: &Sources, batches: &mut Vec<Batch>) {
    let remotes: Vec<(&RunnerId, &str)> =
        config.runners.iter().filter_map(|(id, runner)| Some((id, runner.remote_url()?))).collect();
    let mut taken = Vec::new();
    for agent in batches.iter_mut().flat_map(|batch| &mut batch.agents).filter(|it| it.runner.is_none()) {
        let Some(address) = &agent.url else { continue };
        let leading = remotes.iter().filter(|(_, url)| leads_to(url, address));
        agent.runner = leading.max_by_key(|(_, url)| base(url).len()).map(|(id, _)| (*id).clone());
        taken.extend(agent.runner.clone());
    }
    let agents = remotes.into_iter().filter(|(id, _)| !taken.contains(id)).map(|(id, url)| {
        let card = sources.cards.get(id).and_then(|file| formats::read(file, Some(Format::A2a)).agents.pop());
        let blank = || Agent { origin: Origin { format: Format::A2a, path: None }, ..Agent::default() };
        Agent {
            id: id.as_str().into(),
            runner: Some(id.clone()),
            url: Some(url.into()),
            ..card.unwrap_or_else(blank)
        }
    });
    batches.push(Batch { tool: None, agents: agents.collect() });
}

/// An agent's address, without the place of its card.
fn base(url: &str) -> &str {
    url.split("/.well-known/").next().unwrap_or(url).trim_end_matches('/')
}

fn leads_to(configured: &str, address: &str) -> bool {
    base(address).strip_prefix(base(configured)).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runner_leads_only_to_addresses_under_its_own() {
        let card = "https://a.example/.well-known/agent-card.json";
        assert!(leads_to(card, "https://a.example/rpc") && leads_to("https://a.example/", card));
        for other in ["https://a.example.org", "https://a.example:8443/", "http://a.example"] {
            assert!(!leads_to(card, other), "{other}");
        }
    }
}
