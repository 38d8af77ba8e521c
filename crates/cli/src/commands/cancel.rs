use callboard_engine::Engine;
use clap::Args;

use super::{Ended, plan};
use crate::failure::Exit;
use crate::flags::TaskId;
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Cancel {
    #[command(flatten)]
    task: TaskId,
}

impl Cancel {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let task = engine.cancel(&engine.task(&self.task.id).await?.id).await?;
        plan::print_task(engine, terminal, &task).await?;
        Ok(Exit::Success)
    }
}
