//! Callboard's own tests of an attempt.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::Span;

/// The variable that names the file which holds the agent's answer.
pub const ANSWER_VARIABLE: &str = "CALLBOARD_ANSWER";

/// The variable that holds a task's input of this name. Its prefix keeps an input from setting any other.
pub fn input_variable(name: &str) -> String {
    format!("CALLBOARD_INPUT_{}", name.to_uppercase())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Check {
    pub name: String,
    #[serde(flatten, deserialize_with = "only_test")]
    pub test: Test,
    pub timeout: Span,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Test {
    /// A shell command that passes by exiting 0.
    Run(String),
    /// A JSON Schema that the answer must satisfy.
    Schema(serde_json::Value),
    /// A regular expression that must occur in the answer.
    Pattern(String),
}

/// Refuses a check that has two tests. Serde alone would take the first, and the other would never run.
fn only_test<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Test, D::Error> {
    let mut fields = serde_json::Map::deserialize(deserializer)?;
    fields.retain(|key, _| matches!(key.as_str(), "run" | "schema" | "pattern"));
    if fields.len() != 1 {
        return Err(D::Error::custom("a check needs exactly one of `run`, `schema` and `pattern`"));
    }
    serde_json::from_value(fields.into()).map_err(D::Error::custom)
}

impl Check {
    pub const DEFAULT_TIMEOUT: Span = Span::minutes(15);

    /// A command, named after itself.
    pub fn run(command: impl Into<String>) -> Self {
        let command = command.into();
        Self { name: command.clone(), test: Test::Run(command), timeout: Self::DEFAULT_TIMEOUT }
    }

    pub fn command(&self) -> Option<&str> {
        match &self.test {
            Test::Run(command) => Some(command),
            Test::Schema(_) | Test::Pattern(_) => None,
        }
    }

    /// Whether it plainly tests the answer. A script may also do so without showing it here.
    pub fn names_answer(&self) -> bool {
        self.command().is_none_or(|command| command.contains(ANSWER_VARIABLE))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CheckResult {
    pub name: String,
    pub passed: bool,
    /// `None` for a check that is not a command, or that was stopped.
    pub exit_code: Option<i32>,
    pub timed_out: bool,
    pub seconds: f64,
    /// The start and end of what it printed.
    pub output: String,
}
