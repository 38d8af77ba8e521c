//! How a command ends, and the one place where errors become exit codes.

use std::io;

use callboard_core::Problem;
use callboard_engine::Error;
use serde_json::json;

use crate::terminal::Terminal;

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

impl Failure {
    pub fn report(self, terminal: &Terminal) -> Exit {
        let (problem, exit) = match &self {
            // The reader has seen enough, as with `callboard diff ID | head`.
            Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => return Exit::Success,
            Self::Several(problems) => {
                problems.iter().for_each(|problem| terminal.error(problem));
                if terminal.json {
                    let _ = terminal.print_json(&json!({ "error": problems.first(), "errors": problems }));
                }
                return Exit::BadInput;
            }
            Self::Output(_) => (Problem::new(self.to_string()), Exit::NotAchieved),
            Self::Engine(
                error @ (Error::Invalid(_)
                | Error::NotFound(_)
                | Error::Unauthorized(_)
                | Error::Forbidden(_)),
            ) => (error.problem(), Exit::BadInput),
            Self::Engine(error) => (error.problem(), Exit::NotAchieved),
        };
        terminal.error(&problem);
        if terminal.json {
            // It has just been told on stderr, so a stdout that is gone loses nothing.
            let _ = terminal.print_json(&json!({ "error": problem }));
        }
        exit
    }
}
