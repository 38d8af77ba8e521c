//! Who has been good.

use std::sync::Arc;

use callboard_core::Usd;
use callboard_core::leaderboard::{self, By, Scope};
use callboard_engine::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Tools;
use crate::mcp::{Call, Effect, Tool};

const LISTED: usize = 50;

pub(super) static TOOLS: Tools = Tools::new(|| {
    vec![Tool::new(
        "leaderboard",
        Effect::Reads,
        "Rank agents or runners by what their checked work has scored, with pass rates and costs. It lists the first 50.",
        rank,
    )]
});

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Which {
    /// What a row stands for. Default: agent.
    #[schemars(with = "Option<String>", extend("enum" = ["agent", "runner"]))]
    by: Option<By>,
    /// Only attempts by agents that held this position.
    position: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Rows {
    rows: Vec<Row>,
}

/// Null is unknown, which is not zero.
#[derive(Serialize, JsonSchema)]
struct Row {
    rank: usize,
    name: String,
    owner: Option<String>,
    /// The sum over its attempts.
    score: f64,
    /// The tasks that it attempted.
    contests: u64,
    wins: u64,
    pass_rate: Option<f64>,
    tokens: Option<u64>,
    cost_per_pass_usd: Option<f64>,
}

async fn rank(call: Arc<Call>, which: Which) -> Result<Rows, Error> {
    let scope = Scope { by: which.by.unwrap_or_default(), position: which.position, ..Scope::default() };
    let rows = match call.engine() {
        Some(engine) => engine.leaderboard(&scope).await?,
        None => leaderboard::rank(call.board().await?.totals(&scope).await?),
    };
    let rows = rows.into_iter().take(LISTED).map(|row| Row {
        rank: row.rank,
        name: row.name,
        owner: row.owner.map(|owner| owner.to_string()),
        score: row.score,
        contests: row.contests,
        wins: row.wins,
        pass_rate: row.pass_rate,
        tokens: row.tokens,
        cost_per_pass_usd: row.cost_per_pass_usd.map(Usd::dollars),
    });
    Ok(Rows { rows: rows.collect() })
}
