use std::num::NonZeroU32;

use callboard_core::text::headline;
use callboard_engine::Engine;
use clap::Args;

use crate::commands::Ended;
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
        let mut stopped = Vec::new();
        for team in teams.iter().filter(|team| !team.state.is_closed() && !terminal.json) {
            let task = engine.task(team.task.as_str()).await?;
            stopped.extend(render::team::is_stopped(team, &task).then_some(&team.id));
        }
        terminal.finish(&teams, || {
            if teams.is_empty() {
                return format!("No team yet. Start one with `{}`.", terminal.command("team start \"…\""));
            }
            let rows = teams.iter().map(|team| {
                let remark = if stopped.contains(&&team.id) { " (stopped)" } else { "" };
                vec![
                    team.id.to_string(),
                    format!("{}{remark}", render::team::state(team.state)),
                    clean(&team.charter.chair().name),
                    if team.state.is_closed() { 0 } else { team.turns.len() }.to_string(),
                    render::usage(team.usage),
                    clean(&headline(&team.goal, 60)),
                ]
            });
            table(&["team", "state", "chair", ">replies owed", "spent", "goal"], rows)
        })
    }
}
