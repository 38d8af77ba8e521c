//! Who there is, and who fits: the roster in a project, and the agents on offer at a server.

use std::num::NonZeroUsize;
use std::sync::Arc;

use callboard_core::board::OfferedAgent;
use callboard_core::task::check_text;
use callboard_core::text::headline;
use callboard_engine::Error;
use callboard_routing::Request;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Tools;
use crate::mcp::{Call, Effect, Source, Tool};

const PAGE: usize = 100;

pub(super) static TOOLS: Tools = Tools::new(|| {
    vec![
        Tool::new(
            "recommend_agent",
            Effect::Reads,
            "Say which agent fits a task best, why, and how sure that is. It calls no model and starts nothing.",
            recommend,
        ),
        Tool::new(
            "list_agents",
            Effect::Reads,
            "List the agents, with their positions and capabilities.",
            list,
        ),
    ]
});

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Question {
    /// What is wanted.
    task: String,
    /// Prefer agents that hold this position, such as dev or researcher.
    position: Option<String>,
    /// Only agents that have all of these.
    #[serde(default)]
    required_capabilities: Vec<String>,
    /// Ids of agents to leave out.
    #[serde(default)]
    exclude: Vec<String>,
    /// How many candidates to list. Default: 3.
    max_results: Option<NonZeroUsize>,
}

#[derive(Serialize, JsonSchema)]
struct Recommendation {
    /// The best fit, or the fallback agent when abstaining.
    recommended: Option<String>,
    /// No agent fits well.
    abstained: bool,
    /// The chance that the first candidate is the right agent.
    confidence: f64,
    /// The chance that any agent fits.
    fit: f64,
    reason: String,
    /// Best first.
    candidates: Vec<Candidate>,
    warnings: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Candidate {
    agent: String,
    confidence: f64,
    reason: String,
}

async fn recommend(call: Arc<Call>, question: Question) -> Result<Recommendation, Error> {
    check_text(&question.task)?;
    let mut request = Request {
        position: question.position,
        required_capabilities: question.required_capabilities,
        exclude: question.exclude.into_iter().map(Into::into).collect(),
        max_results: question.max_results.map(NonZeroUsize::get),
        ..Request::new(question.task)
    };
    let (route, warning) = if let Source::Served(session) = &call.source {
        (session.recommend(&request).await?, None)
    } else {
        let (engine, roster) = (call.project()?.0, call.roster()?);
        request.position = request.position.map(|name| roster.positions().canonical(&name));
        let (router, warning) = engine.router(&roster, &engine.scoring()?).await?;
        (router.route(&request), warning)
    };
    let candidates = route.candidates.into_iter().map(|candidate| Candidate {
        agent: candidate.agent.to_string(),
        confidence: candidate.confidence,
        reason: candidate.reason,
    });
    Ok(Recommendation {
        recommended: route.recommended.map(|agent| agent.to_string()),
        abstained: route.abstained,
        confidence: route.confidence,
        fit: route.fit,
        reason: route.reason,
        candidates: candidates.collect(),
        warnings: warning.iter().map(|warning| warning.with_hint()).collect(),
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Which {
    /// Only agents that have this capability.
    capability: Option<String>,
    /// How many to skip. A page holds 100.
    #[serde(default)]
    offset: usize,
}

#[derive(Serialize, JsonSchema)]
struct Agents {
    agents: Vec<Listed>,
    /// On all pages.
    total: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
struct Listed {
    id: String,
    /// The member whose worker offers it, on a shared board.
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<String>,
    description: String,
    position: Option<String>,
    capabilities: Vec<String>,
}

async fn list(call: Arc<Call>, which: Which) -> Result<Agents, Error> {
    let listed = |agent: OfferedAgent, owner: Option<String>| Listed {
        id: agent.id.to_string(),
        owner,
        description: headline(&agent.description, 300),
        position: agent.position,
        capabilities: agent.capabilities,
    };
    let mut agents = Vec::new();
    if call.engine().is_some() {
        let roster = call.roster()?;
        let enabled = roster.agents().iter().filter(|agent| agent.enabled);
        agents.extend(enabled.map(|agent| listed(OfferedAgent::of(agent, false), None)));
    } else {
        for on_offer in call.board().await?.offers().await? {
            let owner = Some(on_offer.owner.to_string());
            agents.extend(on_offer.offer.agents.into_iter().map(|agent| listed(agent, owner.clone())));
        }
    }
    if let Some(wanted) = which.capability.map(|name| name.to_lowercase()) {
        agents.retain(|agent| agent.capabilities.iter().any(|own| own.to_lowercase() == wanted));
    }
    agents.sort();
    agents.dedup();
    Ok(Agents { total: agents.len(), agents: agents.into_iter().skip(which.offset).take(PAGE).collect() })
}
