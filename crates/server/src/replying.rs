//! Sending a reply, from a front that has the task's project and from one that has only its board.

use std::sync::Arc;

use callboard_core::conversation::NewReply;
use callboard_core::{Problem, Task};
use callboard_engine::Error;
use callboard_engine::board::Board;

use crate::jobs::Jobs;

/// Whether a reply that is only stored on the board will be acted on, by a worker or by the task's running process.
pub fn is_taken_from_board(task: &Task) -> bool {
    task.is_posted() || !task.status.is_finished()
}

/// Stores a reply on the board, unless nothing would act on it there.
pub async fn at_board(board: &dyn Board, task: &Task, reply: &NewReply) -> Result<Task, Error> {
    // Anyone but the poster gets the board's own refusal.
    if !is_taken_from_board(task) && board.me().await?.name == task.poster {
        let problem = Problem::new(format!(
            "task {} was run in your own project, so no worker can go on with it",
            task.id
        ));
        return Err(Error::Refused(problem.hint(format!("reply there, with `callboard reply {}`", task.id))));
    }
    board.reply(&task.id, reply).await
}

/// Sends a reply, and returns as soon as its round has begun or someone else is known to take it.
pub async fn in_project(
    jobs: &Arc<Jobs>,
    task: &Task,
    reply: NewReply,
    abandoned: impl Future<Output = ()>,
) -> Result<(), Error> {
    let own = task.clone();
    let started =
        jobs.start(abandoned, async move |engine, watch, _| engine.reply(&own, reply, watch).await.map(drop));
    if let Some(first) = started.await? {
        // A plan's reply is first worked on in the task of the step that asked.
        jobs.share(&first, &task.id);
    }
    Ok(())
}
