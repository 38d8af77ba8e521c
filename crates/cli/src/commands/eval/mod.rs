//! Measuring Callboard's own choices on recorded data.

mod replay;

use callboard_engine::Engine;
use clap::Subcommand;

use super::Ended;
use crate::terminal::Terminal;

#[derive(Debug, Subcommand)]
pub enum Eval {
    /// Play the learning policy over recorded outcomes, beside simple ways of choosing
    Replay(replay::Replay),
}

impl Eval {
    pub fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        match self {
            Self::Replay(command) => command.execute(engine, terminal),
        }
    }
}
