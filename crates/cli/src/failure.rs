//! How a command ends, and the one place where errors become exit codes.

use std::io;

use callboard_core::Problem;
use callboard_engine::{Code, Error};
use serde_json::{Value, json};

use crate::terminal::Terminal;

pub type Ended = Result<Exit, Failure>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    NotAchieved = 1,
    BadInput = 2,
    Interrupted = 130,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Engine(#[from] Error),
    /// The work failed after the user had interrupted it.
    #[error(transparent)]
    Interrupted(Error),
    /// All that is wrong with one input.
    #[error("the input cannot be used")]
    Several(Vec<Problem>),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::Engine(problem.into())
    }
}

/// A problem as `--json` prints it, under the code that the API would give it.
pub fn coded(code: Code, Problem { message, location, hint }: &Problem) -> Value {
    json!({ "code": code, "message": message, "location": location, "hint": hint })
}

impl Failure {
    pub fn report(self, terminal: &Terminal) -> Exit {
        let (code, problems) = match self {
            // The reader has seen enough, as with `callboard diff ID | head`.
            Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => return Exit::Success,
            Self::Output(_) => (Code::Unavailable, vec![Problem::new(self.to_string())]),
            Self::Several(problems) => (Code::Invalid, problems),
            Self::Engine(error) => (error.code(), vec![error.problem()]),
            Self::Interrupted(error) => {
                Self::Engine(error).report(terminal);
                return Exit::Interrupted;
            }
        };
        problems.iter().for_each(|problem| terminal.error(problem));
        if terminal.json {
            let errors: Vec<Value> = problems.iter().map(|problem| coded(code, problem)).collect();
            // The errors were just printed on stderr, so nothing is lost if stdout is closed.
            let _ = terminal.print_json(&json!({ "error": errors.first(), "errors": errors }));
        }
        match code {
            Code::Invalid | Code::NotFound | Code::Unauthorized | Code::Forbidden => Exit::BadInput,
            _ => Exit::NotAchieved,
        }
    }
}
