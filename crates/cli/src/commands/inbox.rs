use callboard_core::Status;
use callboard_core::board::{Consent, Stance, StanceKind};
use callboard_core::text::headline;
use callboard_engine::Engine;
use clap::Args;

use super::Ended;
use crate::flags::TaskId;
use crate::render::{self, clean, table};
use crate::terminal::Terminal;

pub async fn list(engine: &Engine, terminal: &Terminal) -> Ended {
    let tasks = engine.board().await?.inbox().await?;
    terminal.finish(&tasks, || {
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
    })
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
        let board = engine.board().await?;
        let task = board.take_stance(&id, "", &Stance { kind, why: self.why }).await?;
        let is_off =
            board.terms().await?.get(&task.poster).is_some_and(|terms| terms.consent == Consent::Off);
        let said = match kind {
            StanceKind::Approved if is_off => {
                let allow = terminal.command(&format!("consent set {} ask", task.poster));
                format!(
                    "Approved, but your workers take nothing from {} until you run `{allow}`.",
                    task.poster
                )
            }
            StanceKind::Approved => "Approved: your workers may take it.".into(),
            _ if task.status == Status::Running => {
                "Declined from now on. If one of your workers has it already, stop that worker.".into()
            }
            _ => "Declined: your workers will not take it.".into(),
        };
        terminal.finish(&task, || format!("{said}\n{}", render::task::heading(&task)))
    }
}
