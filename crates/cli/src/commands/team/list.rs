use std::num::NonZeroU32;

use callboard_core::text::headline;
use callboard_engine::Engine;
use clap::Args;

use crate::commands::Ended;
use crate::failure::Exit;
use crate::render::{self, clean, table};
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct List {
    /// The most teams to list
    #[arg(long, value_name = "N", default_value = "20")]
    limit: NonZeroU32,
}

impl List {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let teams = engine.teams(self.limit.get()).await?;
        terminal.print(&teams, || {
            if teams.is_empty() {
                return format!("No team yet. Start one with `{}`.", terminal.command("team start \"…\""));
            }
            let rows = teams.iter().map(|team| {
                vec![
                    team.id.to_string(),
                    render::team::state(team.state).to_string(),
                    clean(&team.charter.chair().name),
                    if team.state.is_closed() { 0 } else { team.turns.len() }.to_string(),
                    render::usage(team.usage),
                    clean(&headline(&team.goal, 60)),
                ]
            });
            table(&["team", "state", "chair", ">replies owed", "spent", "goal"], rows)
        })?;
        Ok(Exit::Success)
    }
}
