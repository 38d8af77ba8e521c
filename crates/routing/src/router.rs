//! The router: it filters the agents, narrows them to a position's holders, and ranks the rest by their text.

use callboard_core::task::asks_for_change;
use callboard_core::{Agent, AgentId, Problem};

use crate::score::{Ranker, Ranking};
use crate::{Candidate, Options, Request, Route, Scorer, rules};

const DEFAULT_RESULTS: usize = 3;

/// A roster, prepared for routing. Build it once and ask it many times, from any number of threads.
#[derive(Debug)]
pub struct Router {
    /// Sorted by id, so that nothing depends on the roster's order.
    agents: Vec<Agent>,
    fallback: Option<Agent>,
    scorer: Scorer,
    /// `None` under AutomatosX's scorers.
    ranker: Option<Ranker>,
    warning: Option<Problem>,
}

impl Router {
    /// Disabled agents, and those that work only when named, are left out.
    pub fn new(agents: &[Agent], options: Options) -> Self {
        let Options { mut scorer, fallback, encoder } = options;
        // A persona is long and is never matched.
        let routable = agents.iter().filter(|agent| agent.enabled && agent.auto_route);
        let mut agents: Vec<Agent> = routable.map(|agent| Agent { persona: None, ..agent.clone() }).collect();
        agents.sort_by(|a, b| (&a.id, &a.description).cmp(&(&b.id, &b.description)));

        let mut ranker = matches!(scorer, Scorer::Hybrid | Scorer::Lexical).then(|| Ranker::new(&agents));
        let mut warning = None;
        if let (Scorer::Hybrid, Some(ranker)) = (scorer, &mut ranker) {
            let outcome = encoder.map(|encoder| ranker.add_meaning(encoder));
            if outcome != Some(Ok(())) {
                scorer = Scorer::Lexical;
                warning = outcome.and_then(Result::err);
            }
        }
        Self { agents, fallback: fallback.filter(|agent| agent.enabled), scorer, ranker, warning }
    }

    /// The scorer in use: `lexical` where `hybrid` was asked for without a working encoder.
    pub fn scorer(&self) -> Scorer {
        self.scorer
    }

    /// Why the encoder that was given is not in use.
    pub fn warning(&self) -> Option<&Problem> {
        self.warning.as_ref()
    }

    pub fn route(&self, request: &Request) -> Route {
        let mut pool: Vec<usize> =
            (0..self.agents.len()).filter(|&at| self.allows(request, &self.agents[at])).collect();
        let position = request.wanted_position();
        let holds = |&at: &usize| position.is_some() && self.agents[at].position == position;
        let held = pool.iter().any(holds);
        if held {
            pool.retain(holds);
        }

        // A request for a change passes read-only agents by, if any other can take it. AutomatosX knows nothing of permissions.
        let writes = |&at: &usize| self.agents[at].permissions.write;
        let has_writer = pool.iter().any(writes)
            || (!held && self.fallback.as_ref().is_some_and(|agent| agent.permissions.write));
        if has_writer
            && self.ranker.is_some()
            && !request.only_reads
            && !pool.iter().all(writes)
            && asks_for_change(&request.task)
        {
            pool.retain(writes);
        }

        let usual = if self.scorer == Scorer::Keywords { usize::MAX } else { DEFAULT_RESULTS };
        let listed = request.max_results.unwrap_or(usual).max(1);
        let Ranking { mut candidates, mut fit, scorer } = self.rank(request, &pool, listed, held);
        if held {
            candidates.iter_mut().for_each(|candidate| candidate.fits = true);
            fit = 1.0;
        }

        let pick = candidates.first().filter(|best| best.fits);
        let (why, others) = match pick {
            Some(pick) => {
                (Some(&*pick.reason), candidates.get(1).filter(|_| self.ranker.is_some()).and_then(runner_up))
            }
            None if self.agents.is_empty() => (Some("the roster has no agent to route to"), None),
            None if pool.is_empty() => (Some("the filters rule out every agent"), None),
            None => (None, Some(nobody_fits(candidates.first()))),
        };
        let note = position.as_ref().map(|position| self.position_note(position, held, pool.len()));
        let join = |parts: &[Option<&str>]| parts.iter().flatten().copied().collect::<Vec<_>>().join("; ");
        let (gist, reason) =
            (join(&[note.as_deref(), why]), join(&[note.as_deref(), why, others.as_deref()]));
        // AutomatosX falls back whatever the request rules out.
        let fallback =
            self.fallback.as_ref().filter(|agent| self.ranker.is_none() || self.allows(request, agent));
        let recommended = pick.map(|pick| &pick.agent).or(fallback.map(|agent| &agent.id)).cloned();
        let confidence = match candidates.first() {
            Some(best) => best.confidence,
            None if self.ranker.is_none() => rules::FALLBACK_CONFIDENCE,
            None => 0.0,
        };
        let abstained = pick.is_none();
        candidates.truncate(listed);
        Route { recommended, abstained, confidence, fit, reason, gist, candidates, scorer }
    }

    pub(crate) fn agents(&self) -> &[Agent] {
        &self.agents
    }

    fn rank(&self, request: &Request, pool: &[usize], listed: usize, held: bool) -> Ranking {
        if let Some(ranker) = &self.ranker {
            return ranker.rank(&self.agents, &request.task, pool, listed, held);
        }
        let mut candidates = rules::rank(pool.iter().map(|&at| &self.agents[at]), request, self.scorer);
        candidates.retain(|candidate| candidate.fits || held);
        Ranking {
            fit: candidates.first().map_or(0.0, |best| best.confidence),
            candidates,
            scorer: self.scorer,
        }
    }

    fn allows(&self, request: &Request, agent: &Agent) -> bool {
        // AutomatosX compares teams and ids exactly, and only adds points for required capabilities.
        let quirky = self.ranker.is_none();
        let same =
            |a: &str, b: &str| a == b || (!quirky && a.trim().to_lowercase() == b.trim().to_lowercase());
        let has = |need: &String| agent.capabilities.iter().any(|capability| same(capability, need));
        // Of two ids that differ only in letter case, either can be excluded alone.
        let names = |id: &AgentId| {
            *id == agent.id
                || same(id.as_str(), agent.id.as_str()) && self.agents.iter().all(|other| other.id != *id)
        };
        !request.exclude.iter().any(names)
            && request.team.as_ref().is_none_or(|team| agent.team.as_ref().is_some_and(|own| same(own, team)))
            && (quirky || request.required_capabilities.iter().all(has))
    }

    fn position_note(&self, position: &str, held: bool, ranked: usize) -> String {
        match ranked {
            1 if held => format!("the only agent that holds the position {position}"),
            _ if held => format!("the best of {ranked} agents that hold the position {position}"),
            _ if self.agents.iter().any(|agent| agent.position.as_deref() == Some(position)) => {
                format!(
                    "the filters leave nobody with the position {position}, so the rest of the roster was ranked"
                )
            }
            _ => format!("nobody holds the position {position}, so the whole roster was ranked"),
        }
    }
}

fn runner_up(next: &Candidate) -> Option<String> {
    (next.score > 0.0).then(|| format!("runner-up: {} ({:.0}%)", next.agent, next.confidence * 100.0))
}

fn nobody_fits(closest: Option<&Candidate>) -> String {
    match closest.filter(|best| best.score > 0.0) {
        Some(best) => format!("nobody fits; the closest is {}: {}", best.agent, best.reason),
        None => "nobody fits".to_owned(),
    }
}
