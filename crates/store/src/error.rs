use std::path::PathBuf;

use callboard_core::error::FREE_SPACE;
use callboard_core::team::Denial;
use callboard_core::{MemberId, Problem, Status, TaskId};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no task `{0}`")]
    NoSuchTask(String),
    #[error("more than one task's id starts with `{0}`")]
    Ambiguous(String),
    #[error("there is no note `{0}`")]
    NoSuchNote(String),
    #[error("there is no signal `{0}`")]
    NoSuchSignal(String),
    #[error("more than one id starts with `{0}`")]
    AmbiguousId(String),
    #[error("task {task} has no attempt {number}")]
    NoSuchAttempt { task: TaskId, number: u32 },
    #[error("attempt {number} is not the result of task {task}, so it cannot be rejected")]
    NotTheResult { task: TaskId, number: u32 },
    #[error("task {task} {}", obstacle(*status, *wanted))]
    WrongStatus { task: TaskId, status: Status, wanted: Status },
    #[error("task {0} has passed to another worker")]
    LeaseLost(TaskId),
    #[error("the attachment {0} has not been uploaded")]
    NoSuchAttachment(String),
    #[error("{0}")]
    CannotReply(Problem),
    #[error("task {0} is not a plan")]
    NotAPlan(TaskId),
    /// The change is not the caller's to make.
    #[error("{0}")]
    NotYours(String),
    #[error("that key was already used to post a different task")]
    KeyReused,
    /// Why no more subtasks are allowed.
    #[error("{0}")]
    Capped(String),
    #[error("`{0}` is already a member")]
    Exists(MemberId),
    #[error("there is no member `{0}`")]
    NoSuchMember(MemberId),
    #[error("`{0}` was revoked")]
    Revoked(MemberId),
    #[error("`{0}` is the only admin")]
    LastAdmin(MemberId),
    #[error(transparent)]
    Team(#[from] Denial),
    #[error("the database to copy into already holds a board")]
    NotEmpty,
    /// It never quotes the URL, which may hold a password.
    #[error("the database's URL cannot be used: {0}")]
    BadUrl(String),
    #[error("the history was written by a newer version of Callboard")]
    Newer,
    #[error("the history holds a record that cannot be read: {0}")]
    Damaged(String),
    #[error("the history's database failed: {0}")]
    Database(String),
    /// The database undid the change to break a deadlock, each time that it was tried.
    #[error("the history's database is too busy")]
    Contended,
    #[error("the database {} {trouble}", file.display())]
    File { file: PathBuf, trouble: Trouble },
}

/// What is wrong with a SQLite file, where the user can put it right.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Trouble {
    #[error("has been locked by another process for {0} seconds")]
    Locked(u64),
    #[error("cannot be written, as its disk is full")]
    Full,
    /// SQLite reports some writes to a full disk only as this.
    #[error("cannot be used, as its disk is full or failing: {0}")]
    Disk(String),
    #[error("is damaged: {0}")]
    Damaged(String),
}

fn obstacle(status: Status, wanted: Status) -> String {
    match wanted {
        _ if status == wanted => format!("is {status} already"),
        Status::Open if !status.is_finished() => "has not ended yet".into(),
        Status::Rejected => format!("is {status}, so it has no result to reject"),
        _ if status.is_finished() => format!("has already ended, as {status}"),
        _ => format!("is {status}, so it cannot become {wanted}"),
    }
}

impl Error {
    pub(crate) fn database(cause: impl ToString) -> Self {
        Self::Database(cause.to_string())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl From<Error> for callboard_core::Error {
    fn from(error: Error) -> Self {
        use Error::*;
        let problem = Problem::new(error.to_string());
        match error {
            NoSuchTask(id) if id == "last" => {
                Self::NotFound(problem.hint("`last` is your own newest; `callboard tasks` lists all"))
            }
            NoSuchTask(_) => Self::NotFound(problem.hint("`callboard tasks` lists them")),
            NoSuchNote(_) => Self::NotFound(problem.hint("`callboard note list` lists them")),
            NoSuchSignal(_) => Self::NotFound(problem.hint("`callboard usher signals` lists them")),
            Ambiguous(_) | AmbiguousId(_) => Self::Invalid(problem.hint("give more of the id")),
            NoSuchAttempt { task, .. } => {
                Self::NotFound(problem.hint(format!("`callboard show {task}` lists them")))
            }
            NoSuchMember(_) | NoSuchAttachment(_) => Self::NotFound(problem),
CannotReply(problem) => Self::Refused(problem),
            Revoked(name) => {
                Self::Refused(problem.hint(format!("`callboard member add {name}` lets them back in")))
            }
            NotYours(_) => Self::Forbidden(problem),
            WrongStatus { .. }
            | NotTheResult { .. }
            | NotAPlan(_)
            | KeyReused
            | Capped(_)
            | Exists(_)
            | LastAdmin(_)
            | NotEmpty => Self::Refused(problem),
            LeaseLost(task) => Self::LeaseLost(task),
            Team(denial) => denial.into(),
            BadUrl(_) => Self::Invalid(problem),
            Newer => Self::Invalid(problem.hint("upgrade Callboard")),
            File { trouble, .. } => Self::Store(problem.hint(match trouble {
                Trouble::Locked(_) => "close the program that has it open, or resume a Callboard that was paused with Ctrl-Z",
                Trouble::Full | Trouble::Disk(_) => FREE_SPACE,
                Trouble::Damaged(_) => "restore a backup with `callboard restore FILE --replace`, or move the database away to start an empty history",
            })),
            Damaged(_) | Database(_) | Contended => Self::Store(problem),
        }
    }
}
