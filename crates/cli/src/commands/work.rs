use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};

use callboard_core::text::{count, headline};
use callboard_core::{AgentId, Status, TaskId};
use callboard_engine::{Engine, Report, Shift};
use clap::Args;
use serde::Serialize;

use super::Ended;
use crate::failure::Exit;
use crate::progress::Progress;
use crate::render::{self, clean};
use crate::terminal::Terminal;

/// The most agents that are named in one line.
const NAMED: usize = 8;

#[derive(Debug, Args)]
pub struct Work {
    /// Stop once there is nothing to take
    #[arg(long)]
    until_idle: bool,
    /// How many tasks to work on at once
    #[arg(short, long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// Offer only this agent [default: all that can run here]
    #[arg(long = "agent", value_name = "ID")]
    agents: Vec<String>,
}

/// A task as this worker left it.
#[derive(Serialize)]
struct Worked {
    id: TaskId,
    status: Status,
    winner: Option<AgentId>,
}

impl Work {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let (progress, worked) = (Progress::of_many(terminal), Mutex::new(Vec::new()));
        let watch = progress.watch()?;
        let report = |report| match report {
            Report::Offering { owner, agents, volunteers } => {
                let volunteers = if volunteers.is_empty() {
                    String::new()
                } else {
                    format!("; volunteering: {}", listed(&volunteers))
                };
                progress.aside(|| {
                    terminal.note(&format!("offering {owner}'s agents: {}{volunteers}", listed(&agents)))
                });
            }
            Report::Warning(text) => progress.aside(|| terminal.warn(&text)),
            Report::Left(task) => {
                let title = clean(&headline(&task.spec.text, 60));
                let status = render::status(task.status).for_stderr();
                progress.aside(|| terminal.line(&format!("{} {status}  {title}", task.id)));
                let left = Worked { id: task.id, status: task.status, winner: task.winner };
                worked.lock().unwrap_or_else(PoisonError::into_inner).push(left);
            }
            _ => {}
        };
        let mut shift = Shift::default();
        (shift.until_idle, shift.jobs, shift.agents) = (self.until_idle, self.jobs, self.agents);
        engine.work(&shift, &watch, &report).await?;

        if self.until_idle && !progress.interrupted() {
            let waiting = engine.board().await?.inbox().await?.len();
            if waiting > 0 {
                let inbox = terminal.command("inbox");
                terminal.note(&format!("`{inbox}` has {} for you to approve", count(waiting, "task")));
            }
        }
        let worked = worked.into_inner().unwrap_or_else(PoisonError::into_inner);
        let results = worked.iter().filter(|task| task.status.has_result()).count();
        terminal.print(&worked, || {
            format!("Worked on {}, {results} with a result.", count(worked.len(), "task"))
        })?;
        Ok(if progress.interrupted() { Exit::Interrupted } else { Exit::Success })
    }
}

fn listed(agents: &[AgentId]) -> String {
    let names: Vec<&str> = agents.iter().take(NAMED).map(AgentId::as_str).collect();
    match agents.len() {
        0 => "none, as their runners are rate-limited".into(),
        1..=NAMED => names.join(", "),
        all => format!("{} and {} more", names.join(", "), all - NAMED),
    }
}
