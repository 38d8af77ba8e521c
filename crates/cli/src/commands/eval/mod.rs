//! Measuring Callboard's own choices on recorded data.

mod recall;
mod replay;
mod route;

use std::path::Path;

use callboard_core::Problem;
use callboard_engine::Engine;
use clap::Subcommand;
use serde::Serialize;

use super::Ended;
use crate::terminal::Terminal;

#[derive(Debug, Subcommand)]
pub enum Eval {
    /// Route tasks whose right agents are known, and report how well that went
    Route(route::Route),
    /// Play the learning policy over recorded outcomes, beside simple ways of choosing
    Replay(replay::Replay),
    /// Show the usher turns whose right notes are known, and report how well it signals
    Recall(recall::Recall),
}

impl Eval {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        match self {
            Self::Route(command) => command.execute(engine, terminal).await,
            Self::Recall(command) => command.execute(engine, terminal).await,
            Self::Replay(command) => command.execute(engine, terminal),
        }
    }
}

fn write_trace(path: &Path, input: &Path, trace: &[impl Serialize]) -> Result<(), Problem> {
    let name = path.display();
    if path.canonicalize().is_ok_and(|path| input.canonicalize().is_ok_and(|input| input == path)) {
        return Err(Problem::new(format!("the trace would overwrite {name}, which is being measured on")));
    }
    let line = |played| serde_json::to_string(played).expect("a trace is only text") + "\n";
    std::fs::write(path, trace.iter().map(line).collect::<String>())
        .map_err(|error| Problem::new(format!("cannot write {name}: {error}")))
}
