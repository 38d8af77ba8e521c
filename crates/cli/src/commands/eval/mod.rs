//! Measuring Callboard's own choices on recorded data.

mod replay;
mod route;

use callboard_engine::Engine;
use clap::Subcommand;

use super::Ended;
use crate::terminal::Terminal;

#[derive(Debug, Subcommand)]
pub enum Eval {
    /// Route tasks whose right agents are known, and report how well that went
    Route(route::Route),
    /// Play the learning policy over recorded outcomes, beside simple ways of choosing
    Replay(replay::Replay),
}

impl Eval {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        match self {
            Self::Route(command) => command.execute(engine, terminal).await,
            Self::Replay(command) => command.execute(engine, terminal),
        }
    }
}
