//! A task's place in a plan or a team, and the work and text that it is given from there.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::task::MAX_TASK_BYTES;
use crate::{Problem, TaskId};

/// A task's place in a larger one, which delivers for it. It gets no branch of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Part {
    pub whole: TaskId,
    /// What it is called there, such as a step's name.
    pub name: String,
    /// Tasks of one whole that have the same key were asked for the same work on the same inputs.
    pub key: String,
}

/// The stored patch and answer of one attempt, which never change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct WorkId {
    pub task: TaskId,
    pub attempt: u32,
}

/// Text that an agent reads beside its task, such as an earlier step's answer. It has no say in routing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Brief {
    pub about: String,
    pub text: String,
}

pub fn check_briefing(briefing: &[Brief]) -> Result<(), Problem> {
    if briefing.iter().map(|brief| brief.about.len() + brief.text.len()).sum::<usize>() > MAX_TASK_BYTES {
        return Err(Problem::new(format!("the briefing is longer than {} MiB", MAX_TASK_BYTES >> 20)));
    }
    Ok(())
}
