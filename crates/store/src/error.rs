use callboard_core::{Status, TaskId};
use sqlx::migrate::MigrateError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no task `{0}`")]
    NoSuchTask(String),
    #[error("more than one task's id starts with `{0}`")]
    Ambiguous(String),
    #[error("task {task} has no attempt {number}")]
    NoSuchAttempt { task: TaskId, number: u32 },
    #[error("task {task} is {status}, so it cannot become {wanted}")]
    WrongStatus { task: TaskId, status: Status, wanted: Status },
    #[error("task {0} has passed to another worker")]
    LeaseLost(TaskId),
    #[error("the history was written by a newer version of Callboard")]
    Newer,
    #[error("the history holds a record that cannot be read: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error("the history's database failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("the history's database cannot be brought up to date: {0}")]
    Migration(MigrateError),
}

impl From<MigrateError> for Error {
    fn from(error: MigrateError) -> Self {
        match error {
            MigrateError::VersionMissing(_) => Self::Newer,
            MigrateError::Execute(error) => Self::Database(error),
            other => Self::Migration(other),
        }
    }
}
