use callboard_engine::Engine;
use clap::Args;
use serde_json::json;

use super::Ended;
use crate::failure::Exit;
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct MoveBoard {
    /// The URL of an empty database, such as postgres://user@host/callboard
    #[arg(long, value_name = "URL", env = "CALLBOARD_DATABASE", hide_env_values = true)]
    to: String,
}

impl MoveBoard {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        engine.copy_board(&self.to).await?;
        let serve = terminal.command("serve --database URL");
        terminal.print(&json!({ "copied": true }), || {
            format!("Copied, with every token still good. Serve it with `{serve}`.")
        })?;
        Ok(Exit::Success)
    }
}
