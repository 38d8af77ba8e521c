use callboard_engine::{AgentFilter, Engine};
use clap::Args;

use super::Ended;
use super::agents::RosterFlag;
use crate::render::{clean, joined, table};
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Capabilities {
    /// Only agents of this category
    #[arg(long, value_name = "NAME")]
    category: Option<String>,
    /// Count disabled agents too
    #[arg(long)]
    include_disabled: bool,
    #[command(flatten)]
    roster: RosterFlag,
}

impl Capabilities {
    pub fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let roster = self.roster.load(engine, terminal)?;
        let filter = AgentFilter { category: self.category, ..AgentFilter::default() };
        let agents = roster.filter(&filter).filter(|agent| agent.enabled || self.include_disabled);
        let found = callboard_engine::Capabilities::of(agents);
        terminal.finish(&found, || {
            if found.capabilities.is_empty() {
                return "No agent lists a capability.".into();
            }
            let rows = found.capabilities.iter().map(|capability| {
                vec![clean(capability), clean(&joined(&found.agents_by_capability[capability], ", "))]
            });
            table(&["capability", "agents"], rows)
        })
    }
}
