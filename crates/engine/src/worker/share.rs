//! A posted step's share in its plan's budget. Its worker counts that itself, since the plan's process may be dead.

use std::convert::Infallible;
use std::time::Duration;

use callboard_core::{Task, TaskId};

use super::Worker;
use crate::board::Filter;
use crate::board::wire::MAX_TASKS;
use crate::{Budget, Error};

/// How late a step can hear of what the others have spent.
const TICK: Duration = Duration::from_secs(1);

pub(super) struct Share {
    pub budget: Budget,
    step: TaskId,
    plan: Task,
}

impl Share {
    /// The step's own usage is charged as it happens, and the board's figure for it is older.
    fn note(&self, tasks: &[Task]) {
        let is_sibling = |task: &&Task| {
            task.id != self.step && task.spec.part_of.as_ref().is_some_and(|part| part.whole == self.plan.id)
        };
        tasks.iter().filter(is_sibling).for_each(|task| self.budget.note(&task.id, task.usage));
    }
}

impl Worker<'_> {
    /// `None` unless `task` is a step of its poster's plan. One that was sent back by hand has only its own limits.
    pub(super) async fn share_in_plan(&self, task: &Task) -> Result<Option<Share>, Error> {
        let Some(part) = task.spec.part_of.as_ref().filter(|_| task.round == 1) else { return Ok(None) };
        let plan = match self.board.task(part.whole.as_str()).await {
            Ok(whole) if whole.spec.is_plan && whole.poster == task.poster => whole,
            Ok(_) | Err(Error::NotFound(_)) => return Ok(None),
            Err(error) => return Err(error),
        };
        let budget = Budget::new("the plan", plan.spec.limits.max_cost, plan.spec.limits.max_total_tokens);
        budget.note(&task.id, task.usage);
        let share = Share { budget, step: task.id.clone(), plan };
        share.note(&self.engine.tasks_of(&share.plan).await?);
        Ok(Some(share))
    }

    /// Only the newest of the plan's tasks are read again: the rest have ended.
    pub(super) async fn keep_up_with(&self, share: &Share) -> Infallible {
        let newest = Filter { limit: MAX_TASKS, ..self.engine.tasks_filter(&share.plan) };
        loop {
            tokio::time::sleep(TICK).await;
            // A board that is out of reach ends the work through its lease.
            share.note(&self.board.tasks(&newest).await.unwrap_or_default());
        }
    }
}
