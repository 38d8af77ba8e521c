//! Filters first, position second, text last.

use std::collections::BTreeSet;

use callboard_core::Agent;

use crate::text::words::stems;
use crate::{Candidate, Options, Request, Route, Scorer};

pub struct Router {
    agents: Vec<(Agent, BTreeSet<String>)>,
    fallback: Option<Agent>,
}

impl Router {
    pub fn new(agents: &[Agent], options: Options) -> Self {
        let mut agents: Vec<_> =
            agents.iter().filter(|a| a.enabled && a.auto_route).map(|a| (a.clone(), terms(a))).collect();
        agents.sort_by(|a, b| a.0.id.cmp(&b.0.id));
        Self { agents, fallback: options.fallback }
    }

    pub fn route(&self, request: &Request) -> Route {
        let mut pool: Vec<_> = self.agents.iter().filter(|(agent, _)| allows(request, agent)).collect();
        let position = request.position.as_ref().map(|position| position.to_lowercase());
        let held = position.is_some() && pool.iter().any(|(agent, _)| agent.position == position);
        pool.retain(|(agent, _)| !held || agent.position == position);

        let task: BTreeSet<String> = stems(&request.task).into_iter().collect();
        let mut candidates: Vec<Candidate> = pool
            .into_iter()
            .map(|(agent, terms)| {
                let shared: Vec<&str> = task.intersection(terms).map(String::as_str).collect();
                let score = shared.len() as f64 / task.len().max(1) as f64;
                let reason = format!("matches [{}]", shared.join(", "));
                Candidate {
                    agent: agent.id.clone(),
                    confidence: score,
                    score,
                    fits: held || score > 0.0,
                    reason,
                }
            })
            .collect();
        candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
        candidates.truncate(request.max_results.unwrap_or(3).max(1));

        let pick = candidates.first().filter(|best| best.fits);
        let fallback = self.fallback.as_ref().filter(|agent| allows(request, agent));
        let why = pick.map_or("nobody fits", |best| &best.reason);
        let confidence = pick.map_or(0.0, |best| best.confidence);
        Route {
            recommended: pick.map(|best| &best.agent).or(fallback.map(|agent| &agent.id)).cloned(),
            abstained: pick.is_none(),
            confidence,
            fit: confidence,
            reason: match position {
                Some(position) if held => format!("holds the position {position}; {why}"),
                Some(position) => {
                    format!("nobody holds the position {position}, so the whole roster was ranked; {why}")
                }
                None => why.to_owned(),
            },
            candidates,
            scorer: Scorer::Lexical,
        }
    }
}

fn terms(agent: &Agent) -> BTreeSet<String> {
    let lists =
        [&agent.hints.examples, &agent.hints.keywords, &agent.skills, &agent.capabilities, &agent.expertise];
    let texts = lists.into_iter().flatten().chain(&agent.role).chain(&agent.goal).map(String::as_str);
    texts.chain([agent.id.as_str(), &agent.description]).flat_map(stems).collect()
}

fn allows(request: &Request, agent: &Agent) -> bool {
    !request.exclude.contains(&agent.id)
        && (request.team.is_none() || agent.team == request.team)
        && request.required_capabilities.iter().all(|need| agent.capabilities.contains(need))
}
