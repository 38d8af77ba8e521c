use callboard_core::Agent;
use callboard_core::text::{count, headline};
use callboard_engine::{AgentFilter, Engine};
use clap::Args;

use super::RosterFlag;
use crate::commands::Ended;
use crate::render::{UNKNOWN, clean, table};
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct List {
    /// Only the holders of this position, by its name or an alias
    #[arg(long, value_name = "NAME")]
    position: Option<String>,
    /// Only agents that have this team label
    #[arg(long, value_name = "NAME")]
    team: Option<String>,
    /// Only agents that have this capability
    #[arg(long = "capability", value_name = "NAME")]
    capabilities: Vec<String>,
    /// Only agents of this category
    #[arg(long, value_name = "NAME")]
    category: Option<String>,
    #[command(flatten)]
    roster: RosterFlag,
}

impl List {
    pub fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let Self { position, team, capabilities, category, roster: flag } = self;
        let roster = flag.load(engine, terminal)?;
        if !roster.skipped().is_empty() && roster.skipped().iter().all(|skipped| !skipped.broken) {
            let files = count(roster.skipped().len(), "file");
            terminal.note(&format!("skipped {files} with no agent; see `{}`", flag.check_command(terminal)));
        }
        let filter = AgentFilter { position, team, capabilities, category };
        let agents: Vec<&Agent> = roster.filter(&filter).collect();
        terminal.finish(&agents, || {
            if agents.is_empty() {
                return format!("No agent matches, of {}.", roster.agents().len());
            }
            table(&["agent", "position", "from", "description"], agents.iter().copied().map(row))
        })
    }
}

fn row(agent: &Agent) -> Vec<String> {
    let state = match agent {
        Agent { enabled: false, .. } => " (disabled)",
        Agent { twin: true, .. } => " (twin)",
        Agent { auto_route: false, .. } => " (when named)",
        _ => "",
    };
    vec![
        format!("{}{state}", clean(agent.id.as_str())),
        clean(agent.position.as_deref().unwrap_or(UNKNOWN)),
        agent.origin.format.as_str().replace('_', " "),
        clean(&headline(&agent.description, 70)),
    ]
}
