//! A `[checks.NAME]` table.

use std::path::Path;

use callboard_core::check::Test;
use callboard_core::{Check, Problem, Span};
use schemars::JsonSchema;
use serde::Deserialize;

use super::schema::one_of;
use crate::file::read_text;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("oneOf" = one_of(&["run", "schema", "pattern"])))]
pub struct CheckEntry {
    /// A shell command that passes by exiting 0.
    pub run: Option<String>,
    /// A JSON Schema for the answer: a path from the project's root, or a table.
    #[schemars(extend("type" = ["string", "object"]))]
    pub schema: Option<serde_json::Value>,
    /// A regular expression that must occur in the answer.
    pub pattern: Option<String>,
    /// How long it may take.
    #[schemars(extend("default" = Check::DEFAULT_TIMEOUT))]
    pub timeout: Option<Span>,
    /// `false`: it runs only when a task names it.
    #[schemars(extend("default" = true))]
    pub default: Option<bool>,
}

impl CheckEntry {
    pub fn is_default(&self) -> bool {
        self.default.unwrap_or(true)
    }

    /// Reads a schema's file now, relative to `dir`, so that no later edit can change the check.
    pub fn to_check(&self, name: &str, dir: &Path) -> Result<Check, Problem> {
        let test = match (&self.run, &self.schema, &self.pattern) {
            (Some(command), None, None) if !command.trim().is_empty() => Test::Run(command.clone()),
            (None, Some(serde_json::Value::String(path)), None) => {
                Test::Schema(read_schema(&dir.join(path))?)
            }
            (None, Some(schema), None) => Test::Schema(schema.clone()),
            (None, None, Some(pattern)) => Test::Pattern(pattern.clone()),
            _ => {
                let message = format!("check `{name}` needs exactly one of `run`, `schema` and `pattern`");
                return Err(Problem::new(message).hint("for example: run = \"cargo test\""));
            }
        };
        Ok(Check { name: name.to_owned(), test, timeout: self.timeout.unwrap_or(Check::DEFAULT_TIMEOUT) })
    }
}

pub(super) fn read_schema(path: &Path) -> Result<serde_json::Value, Problem> {
    serde_json::from_str(&read_text(path)?)
        .map_err(|error| Problem::new(format!("the schema {} is not JSON: {error}", path.display())))
}
