use callboard_core::AgentId;
use callboard_engine::{Engine, Position};
use console::style;
use serde::Serialize;

use super::Ended;
use crate::render::{UNKNOWN, clean, joined, table};
use crate::terminal::Terminal;

#[derive(Serialize)]
struct Held<'a> {
    #[serde(flatten)]
    position: &'a Position,
    holders: Vec<&'a AgentId>,
}

pub fn list(engine: &Engine, terminal: &Terminal) -> Ended {
    let roster = engine.roster()?;
    let held = roster.positions().all().iter().map(|position| {
        let holders = roster.agents().iter().filter(|agent| agent.position.as_ref() == Some(&position.name));
        Held { position, holders: holders.map(|agent| &agent.id).collect() }
    });
    let held: Vec<Held<'_>> = held.collect();
    terminal.finish(&held, || joined(held.iter().map(text), "\n"))
}

fn text(Held { position, holders }: &Held<'_>) -> String {
    let facts = [
        ("work", position.description.clone()),
        ("aliases", position.aliases.join(", ")),
        ("permissions", position.permissions.to_string()),
        ("holders", joined(holders, ", ")),
    ];
    let rows = facts.map(|(name, value)| {
        vec![format!("  {}", style(name).dim()), clean(if value.is_empty() { UNKNOWN } else { &value })]
    });
    format!("{}\n{}", style(clean(&position.name)).bold(), table(&["", ""], rows))
}
