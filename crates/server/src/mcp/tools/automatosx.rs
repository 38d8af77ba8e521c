//! AutomatosX's two tools, with its names and shapes. As there, arguments that are not known are ignored.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use callboard_engine::{AgentFilter, Capabilities, Error};
use callboard_routing::{Request, Scorer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Tools;
use crate::mcp::{Call, Effect, Tool};

pub(super) static TOOLS: Tools = Tools::new(|| {
    vec![
        Tool::new("ax_agent_recommend", Effect::Reads, "Recommend the best agent for a task.", recommend),
        Tool::new(
            "ax_agent_capabilities",
            Effect::Reads,
            "List all capabilities, and who has each.",
            capabilities,
        ),
    ]
});

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Question {
    /// What is wanted.
    task: String,
    /// Only agents of this team.
    team: Option<String>,
    #[serde(default)]
    required_capabilities: Vec<String>,
    /// Ids of agents to leave out.
    #[serde(default)]
    exclude_agents: Vec<String>,
    /// How many agents to name, the recommended one included.
    #[serde(default = "three")]
    max_results: NonZeroUsize,
}

fn three() -> NonZeroUsize {
    const { NonZeroUsize::new(3).unwrap() }
}

#[derive(Serialize, JsonSchema)]
struct Recommendation {
    recommended: Option<String>,
    confidence: f64,
    reason: String,
    alternatives: Vec<Alternative>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Alternative {
    agent_id: String,
    confidence: f64,
}

/// By AutomatosX's own rules, unless the config names a scorer.
async fn recommend(call: Arc<Call>, question: Question) -> Result<Recommendation, Error> {
    let engine = call.project()?.0;
    let mut scoring = engine.scoring()?;
    if engine.project().config.routing.scorer.is_none() {
        scoring.scorer = Scorer::Rules;
    }
    let route = engine.router(&call.roster()?, &scoring).await?.0.route(&Request {
        team: question.team,
        required_capabilities: question.required_capabilities,
        exclude: question.exclude_agents.into_iter().map(Into::into).collect(),
        max_results: Some(question.max_results.get()),
        ..Request::new(question.task)
    });
    let others = route.candidates.iter().filter(|other| Some(&other.agent) != route.recommended.as_ref());
    let alternatives = others
        .take(question.max_results.get() - 1)
        .map(|other| Alternative { agent_id: other.agent.to_string(), confidence: other.confidence })
        .collect();
    let recommended = route.recommended.map(|agent| agent.to_string());
    Ok(Recommendation { recommended, confidence: route.confidence, reason: route.reason, alternatives })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Which {
    /// Only agents of this category.
    category: Option<String>,
    #[serde(default)]
    include_disabled: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
struct Found(#[schemars(with = "Shape")] Capabilities);

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Shape {
    capabilities: Vec<String>,
    agents_by_capability: BTreeMap<String, Vec<String>>,
    capabilities_by_agent: BTreeMap<String, Vec<String>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    categories_by_agent: BTreeMap<String, String>,
}

async fn capabilities(call: Arc<Call>, which: Which) -> Result<Found, Error> {
    let (roster, filter) =
        (call.roster()?, AgentFilter { category: which.category, ..AgentFilter::default() });
    Ok(Found(Capabilities::of(
        roster.filter(&filter).filter(|agent| agent.enabled || which.include_disabled),
    )))
}
