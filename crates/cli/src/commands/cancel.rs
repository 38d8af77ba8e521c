use callboard_engine::Engine;
use clap::Args;

use super::Ended;
use crate::failure::Exit;
use crate::flags::TaskId;
use crate::render;
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Cancel {
    #[command(flatten)]
    task: TaskId,
}

impl Cancel {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let task = engine.cancel(&engine.task(&self.task.id).await?.id).await?;
        terminal.print(&task, || render::task::summary(engine, terminal, &task))?;
        Ok(Exit::Success)
    }
}
