use callboard_engine::Engine;
use clap::Args;

use super::TeamId;
use crate::commands::Ended;
use crate::render::team::View;
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Show {
    #[command(flatten)]
    team: TeamId,
    /// How many of the latest messages to show
    #[arg(short = 'n', long, value_name = "N", default_value = "20")]
    messages: u32,
}

impl Show {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        View::of(engine, self.team.find(engine).await?, self.messages).await?.print(engine, terminal)
    }
}
