use callboard_core::AgentId;
use callboard_engine::{Engine, Position};
use clap::Args;
use console::style;
use serde::Serialize;

use super::Ended;
use crate::failure::Exit;
use crate::render::{UNKNOWN, clean, table};
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Positions {}

#[derive(Serialize)]
struct Held<'a> {
    #[serde(flatten)]
    position: &'a Position,
    holders: Vec<&'a AgentId>,
}

impl Positions {
    pub fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let roster = engine.roster()?;
        let held = roster.positions().all().iter().map(|position| {
            let holders =
                roster.agents().iter().filter(|agent| agent.position.as_ref() == Some(&position.name));
            Held { position, holders: holders.map(|agent| &agent.id).collect() }
        });
        let held: Vec<Held<'_>> = held.collect();
        terminal.print(&held, || held.iter().map(text).collect::<Vec<_>>().join("\n"))?;
        Ok(Exit::Success)
    }
}

fn text(Held { position, holders }: &Held<'_>) -> String {
    let facts = [
        ("work", position.description.clone()),
        ("aliases", position.aliases.join(", ")),
        ("permissions", position.permissions.to_string()),
        ("holders", holders.iter().map(|id| id.as_str()).collect::<Vec<_>>().join(", ")),
    ];
    let rows = facts.map(|(name, value)| {
        vec![format!("  {}", style(name).dim()), clean(if value.is_empty() { UNKNOWN } else { &value })]
    });
    format!("{}\n{}", style(clean(&position.name)).bold(), table(&["", ""], rows))
}
