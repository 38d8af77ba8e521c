use callboard_engine::Engine;

use super::{Ended, plan};
use crate::flags::TaskId;
use crate::terminal::Terminal;

pub async fn execute(task: TaskId, engine: &Engine, terminal: &Terminal) -> Ended {
    let task = engine.cancel(&engine.task(&task.id).await?.id).await?;
    plan::print_task(engine, terminal, &task).await
}
