use callboard_core::attempt::Artifact;
use callboard_engine::Engine;
use clap::Args;
use console::Style;

use super::{Ended, show};
use crate::flags::TaskId;
use crate::render::clean;
use crate::terminal::Terminal;

#[derive(Debug, Args)]
#[command(mut_arg("id", |arg| arg.required(false).default_value("last")))]
pub struct Diff {
    #[command(flatten)]
    task: TaskId,
    /// This attempt's patch [default: the result, or else the last attempt with a patch]
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    /// The patch of this agent's last attempt
    #[arg(long, value_name = "ID", conflicts_with = "attempt")]
    agent: Option<String>,
    /// Print the edits that were left out instead
    #[arg(long)]
    left_out: bool,
    /// Print only what the last reply or edit by hand changed
    #[arg(long, conflicts_with = "left_out")]
    last_turn: bool,
}

impl Diff {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let task = engine.task(&self.task.id).await?;
        let by_agent = self.agent.map(|agent| {
            let last = task.attempts.iter().rfind(|attempt| attempt.entrant.agent.as_str() == agent);
            last.map(|attempt| attempt.number).ok_or_else(|| {
                let problem =
                    callboard_core::Problem::new(format!("`{agent}` made no attempt at task {}", task.id));
                problem.suggest(&agent, task.attempts.iter().map(|attempt| attempt.entrant.agent.as_str()))
            })
        });
        let attempt = callboard_engine::attempt_meant(&task, by_agent.transpose()?.or(self.attempt))?;
        let number = attempt.number;
        if if self.left_out { attempt.left_out.is_empty() } else { attempt.changes.is_empty() } {
            let lack = if self.left_out { "had no edit left out" } else { "changed no file" };
            terminal.note(&format!("attempt {number} {lack}"));
        } else if Some(number) != task.winning_attempt {
            terminal.note(&format!("this is attempt {number}, which is not the task's result"));
        }
        let kind = if self.left_out { Artifact::LeftOut } else { Artifact::Patch };
        let (number, kind) = if self.last_turn { task.last_turn(attempt) } else { (number, kind) };
        show::print_artifact(engine, terminal, &task, number, kind, highlight).await
    }
}

pub fn highlight(patch: &str) -> String {
    let style = |line: &str| match line.as_bytes() {
        [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] | [b'd', b'i', b'f', b'f', ..] => {
            Style::new().bold()
        }
        [b'+', ..] => Style::new().green(),
        [b'-', ..] => Style::new().red(),
        [b'@', ..] => Style::new().cyan(),
        _ => Style::new(),
    };
    clean(patch).split_inclusive('\n').map(|line| style(line).apply_to(line).to_string()).collect()
}
