use callboard_core::board::{Stance, StanceKind};
use callboard_core::text::headline;
use callboard_engine::Engine;
use clap::Args;

use super::Ended;
use crate::failure::Exit;
use crate::flags::TaskId;
use crate::render::{self, clean, table};
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Inbox;

impl Inbox {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let tasks = engine.board().await?.inbox().await?;
        terminal.print(&tasks, || {
            let Some(first) = tasks.first() else { return "No task waits for your approval.".into() };
            let rows = tasks.iter().map(|task| {
                let to = task.ticket.as_ref().map(|ticket| {
                    ticket.assignee.as_ref().map_or_else(|| ticket.to.clone().into(), ToString::to_string)
                });
                vec![
                    task.id.to_string(),
                    task.poster.to_string(),
                    clean(&to.unwrap_or_default()),
                    clean(&headline(&task.spec.text, 60)),
                ]
            });
            let [show, approve] =
                ["show", "approve"].map(|verb| terminal.command(&format!("{verb} {}", first.id)));
            format!(
                "{}\nRead one whole with `{show}`, then `{approve}` or `decline`.",
                table(&["id", "from", "for", "task"], rows)
            )
        })?;
        Ok(Exit::Success)
    }
}

#[derive(Debug, Args)]
pub struct Answer {
    #[command(flatten)]
    task: TaskId,
    /// A word for its poster
    #[arg(long, value_name = "TEXT")]
    why: Option<String>,
}

impl Answer {
    pub async fn execute(self, kind: StanceKind, engine: &Engine, terminal: &Terminal) -> Ended {
        let id = engine.task(&self.task.id).await?.id;
        let task = engine.board().await?.take_stance(&id, "", &Stance { kind, reason: self.why }).await?;
        let said = if kind == StanceKind::Approved {
            "Approved: your workers may take it."
        } else {
            "Declined: your workers will not take it."
        };
        terminal.print(&task, || format!("{said}\n{}", render::task::heading(&task)))?;
        Ok(Exit::Success)
    }
}
