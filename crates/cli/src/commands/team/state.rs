use callboard_core::Problem;
use callboard_core::team::{SharedState, StateWrite};
use callboard_engine::{Engine, Error};
use clap::Args;
use serde_json::json;

use super::TeamId;
use crate::commands::Ended;
use crate::failure::{Exit, coded};
use crate::flags::task_text;
use crate::render::clean;
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct State {
    #[command(flatten)]
    team: TeamId,
    /// Replace it with this document. `-` reads it from stdin
    #[arg(long, value_name = "JSON", requires = "version")]
    set: Option<String>,
    /// The version that you have read. If it is no longer the latest, nothing is written
    #[arg(long, value_name = "N", requires = "set")]
    version: Option<u32>,
}

impl State {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let (team, board) = (self.team.find(engine).await?, engine.board().await?);
        let state = match self.set.zip(self.version) {
            None => board.shared_state(&team.id).await,
            Some((text, version)) => {
                let value = serde_json::from_str(&task_text(Some(text), None)?)
                    .map_err(|error| Problem::new(format!("--set takes JSON: {error}")))?;
                board.write_shared_state(&team.id, &StateWrite { version, value }).await
            }
        };
        match &state {
            Err(error @ Error::Conflict(current)) => {
                let hint =
                    format!("make your change to the current one, and give --version {}", current.version);
                let problem = error.problem().hint(hint);
                terminal.error(&problem);
                let mut error = coded(error.code(), &problem);
                error["current"] = json!(current);
                terminal.print(&json!({ "error": error, "errors": [error] }), || describe(current))?;
                Ok(Exit::NotAchieved)
            }
            _ => {
                let state = state?;
                terminal.finish(&state, || describe(&state))
            }
        }
    }
}

fn describe(SharedState { version, value, author }: &SharedState) -> String {
    let by = author.as_ref().map(|author| format!(", by {author}")).unwrap_or_default();
    clean(&format!("Version {version}{by}\n{value:#}"))
}
