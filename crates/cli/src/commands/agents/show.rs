use callboard_core::Agent;
use callboard_core::text::excerpt;
use callboard_engine::{Enforcement, Engine, system_prompt};
use clap::Args;
use console::style;
use serde::Serialize;

use super::{RosterFlag, origin};
use crate::commands::Ended;
use crate::render::{clean, indent, table};
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Show {
    /// The agent's id
    id: String,
    #[command(flatten)]
    roster: RosterFlag,
}

#[derive(Serialize)]
struct Profile<'a> {
    #[serde(flatten)]
    agent: &'a Agent,
    runners: Vec<Enforcement>,
    system_prompt: Option<String>,
}

impl Show {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let roster = self.roster.load(engine, terminal)?;
        print(engine, terminal, roster.get(&self.id)?).await
    }
}

pub async fn print(engine: &Engine, terminal: &Terminal, agent: &Agent) -> Ended {
    let runners = engine.enforcement(agent).await;
    let profile = Profile { agent, runners, system_prompt: system_prompt(agent) };
    terminal.finish(&profile, || text(&profile))
}

fn text(Profile { agent, runners, system_prompt }: &Profile<'_>) -> String {
    let runners: Vec<String> = (runners.iter())
        .map(|Enforcement { runner, unenforced, .. }| match unenforced.as_slice() {
            [] => runner.to_string(),
            gaps => format!("{runner}, which cannot enforce: {}", gaps.join("; ")),
        })
        .collect();
    let works = match agent {
        Agent { enabled: false, .. } => "never: it is disabled",
        Agent { auto_route: false, .. } => "only when named",
        _ => "",
    };
    let given = |field: &Option<String>| field.clone().unwrap_or_default();
    let facts = [
        ("name", given(&agent.name)),
        ("from", origin(&agent.origin)),
        ("works", works.into()),
        ("position", if agent.twin { "none: it is the twin".into() } else { given(&agent.position) }),
        ("team", given(&agent.team)),
        ("category", given(&agent.category)),
        ("capabilities", agent.capabilities.join(", ")),
        ("expertise", agent.expertise.join(", ")),
        ("keywords", agent.hints.keywords.join(", ")),
        ("examples", agent.hints.examples.join("\n")),
        ("not for", agent.hints.not_for.join("\n")),
        ("model", given(&agent.model)),
        ("address", given(&agent.url)),
        ("permissions", agent.permissions.to_string()),
        ("runners", if runners.is_empty() { "none can play it".into() } else { runners.join("\n") }),
    ];
    let rows = facts.into_iter().filter(|(_, value)| !value.is_empty());
    let rows = rows.map(|(name, value)| vec![style(name).dim().to_string(), clean(&value)]);
    let prompt =
        system_prompt.as_ref().map(|text| format!("\nSystem prompt\n{}", indent(&excerpt(text, 2000), 2)));
    format!(
        "{}\n{}\n{}{}",
        style(clean(agent.id.as_str())).bold(),
        indent(&agent.description, 2),
        table(&["", ""], rows),
        prompt.unwrap_or_default()
    )
}
