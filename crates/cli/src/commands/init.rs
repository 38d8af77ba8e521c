use callboard_engine::Engine;
use clap::Args;
use serde_json::json;

use super::Ended;
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Init {
    /// Replace a callboard.toml that exists
    #[arg(long)]
    force: bool,
}

impl Init {
    pub fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let path = engine.init(self.force)?;
        let text =
            || format!("Wrote {}. `{}` checks the set-up.", path.display(), terminal.command("doctor"));
        terminal.finish(&json!({ "path": path.to_string_lossy() }), text)
    }
}
