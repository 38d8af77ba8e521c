use callboard_core::text::headline;
use callboard_engine::Engine;

use super::{Ended, plan};
use crate::failure::Exit;
use crate::flags::TaskId;
use crate::render::clean;
use crate::terminal::Terminal;

pub async fn execute(task: TaskId, engine: &Engine, terminal: &Terminal) -> Ended {
    let task = engine.task(&task.id).await?;
    if !task.spec.teams.is_empty() && !may_end_team(terminal, &task.spec.text).await {
        return Ok(Exit::NotAchieved);
    }
    let task = engine.cancel(&task.id).await?;
    plan::print_task(engine, terminal, &task).await
}

/// A cancelled team cannot go on, so a user at a terminal is asked first.
pub(super) async fn may_end_team(terminal: &Terminal, goal: &str) -> bool {
    let question = format!("End the team for “{}” for good?", clean(&headline(goal, 60)));
    !terminal.is_attended() || terminal.confirms(&question).await
}
