use callboard_engine::Engine;
use clap::Args;

use super::Ended;
use super::run::{Awaited, follow_to};
use crate::flags::{CheckFlags, TaskId};
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Verify {
    #[command(flatten)]
    task: TaskId,
    /// The attempt whose work to check [default: the result, or else the most promising]
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    #[command(flatten)]
    checks: CheckFlags,
}

impl Verify {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let (task, rework) = (engine.task(&self.task.id).await?, self.checks.rework(engine)?);
        follow_to(Awaited::NewVerdict, engine, terminal, async |watch| {
            engine.verify(&task, self.attempt, rework, watch).await
        })
        .await
    }
}
