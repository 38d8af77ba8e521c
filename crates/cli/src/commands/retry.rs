use callboard_engine::Engine;
use clap::Args;

use super::Ended;
use super::run::{Awaited, follow_to};
use crate::flags::{ReworkFlags, TaskId};
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Retry {
    #[command(flatten)]
    task: TaskId,
    #[command(flatten)]
    rework: ReworkFlags,
}

impl Retry {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let (task, rework) = (engine.task(&self.task.id).await?, self.rework.rework(engine)?);
        follow_to(Awaited::ResultOrPosting, engine, terminal, async |watch| {
            engine.retry(&task, rework, watch).await
        })
        .await
    }
}
