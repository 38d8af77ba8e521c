use callboard_engine::Engine;
use clap::Args;

use super::TeamId;
use crate::commands::Ended;
use crate::render;
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Deliverables {
    #[command(flatten)]
    team: TeamId,
    /// Delete the row with this number
    #[arg(long, value_name = "N")]
    delete: Option<u32>,
}

impl Deliverables {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let mut team = self.team.find(engine).await?;
        if let Some(number) = self.delete {
            team = engine.board().await?.delete_deliverable(&team.id, number).await?;
        }
        terminal.finish(&team.deliverables, || match team.deliverables.is_empty() {
            true => "There is no deliverable.".into(),
            false => render::team::deliverables(&team),
        })
    }
}
