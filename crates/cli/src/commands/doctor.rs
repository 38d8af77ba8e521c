use callboard_engine::{Engine, Health};
use clap::Args;
use console::style;
use serde_json::json;

use super::Ended;
use crate::failure::Exit;
use crate::render::{clean, table};
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Doctor {
    /// Let rate-limited runners take work again now
    #[arg(long)]
    clear_holds: bool,
}

impl Doctor {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        if self.clear_holds {
            engine.clear_holds().await?;
        }
        let findings = engine.doctor().await?;
        let ready = findings.iter().all(|finding| finding.health != Health::Error);
        terminal.print(&json!({ "ready": ready, "findings": findings }), || {
            let rows = findings.iter().map(|finding| {
                let health = match finding.health {
                    Health::Ok => style("ok").green(),
                    Health::Warning => style("warning").yellow(),
                    Health::Error => style("error").red(),
                    _ => style("note").dim(),
                };
                let hint = finding.hint.as_ref().map(|hint| format!("\n{}", style(clean(hint)).dim()));
                vec![
                    health.to_string(),
                    clean(&finding.subject),
                    clean(&finding.message) + &hint.unwrap_or_default(),
                ]
            });
            table(&["", "", ""], rows)
        })?;
        Ok(if ready { Exit::Success } else { Exit::NotAchieved })
    }
}
