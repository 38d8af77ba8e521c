//! Shared state: one JSON document, which is replaced only by someone who has seen its latest version.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Denial, Outbox, Team, TeamEvent, refused};
use crate::Problem;
use crate::text::regex;

/// All of it goes into every prompt.
const MAX_BYTES: usize = 32 << 10;
/// Well under the depth to which the record that holds it can be read back.
const MAX_DEPTH: usize = 64;

static TAG: LazyLock<Regex> = LazyLock::new(|| regex(r"(?im)^[ \t*`]*\[state[ \t]+v?([0-9]{1,9})\][*`:]*"));

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SharedState {
    /// From 0, which is an empty object.
    pub version: u32,
    pub value: Value,
    /// Who wrote this version.
    pub author: Option<String>,
}

impl Default for SharedState {
    fn default() -> Self {
        Self { version: 0, value: Value::Object(Default::default()), author: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StateWrite {
    /// The version that the writer has read.
    pub version: u32,
    /// The whole new document.
    pub value: Value,
}

impl StateWrite {
    /// The writes in a message: each a line that starts with `[STATE version]`, and the JSON that follows.
    pub(super) fn all_in(text: &str) -> impl Iterator<Item = Result<Self, Problem>> {
        TAG.captures_iter(text).map(|tag| {
            let rest = text[tag.get_match().end()..].trim_start().trim_start_matches('`');
            let json = serde_json::Deserializer::from_str(rest.strip_prefix("json").unwrap_or(rest));
            let value = json.into_iter().next().ok_or_else(|| Problem::new("no JSON follows the tag"))?;
            Ok(Self {
                version: tag[1].parse().expect("nine digits fit"),
                value: value
                    .map_err(|error| Problem::new(format!("what follows the tag is not JSON: {error}")))?,
            })
        })
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

impl Team {
    pub fn shared_state(&self) -> Result<&SharedState, Denial> {
        self.shared_state
            .as_ref()
            .ok_or_else(|| refused(format!("team {} has turned shared state off", self.id)))
    }

    pub fn write_state(
        &mut self,
        author: &str,
        write: StateWrite,
        outbox: &mut Outbox,
    ) -> Result<SharedState, Denial> {
        let current = self.shared_state()?;
        self.check_open()?;
        if write.value.to_string().len() > MAX_BYTES || depth(&write.value) > MAX_DEPTH {
            let message =
                format!("shared state is at most {} KiB, and {MAX_DEPTH} levels deep", MAX_BYTES >> 10);
            return Err(Problem::new(message).hint("keep large things in files").into());
        }
        if write.version != current.version {
            return Err(Denial::Stale(current.clone().into()));
        }
        let state =
            SharedState { version: write.version + 1, value: write.value, author: Some(author.into()) };
        if let Some(own) = self.contributions.iter_mut().find(|own| own.teammate == author) {
            own.state_changes += 1;
        }
        outbox.events.push(TeamEvent::StateChanged { version: state.version, author: author.into() });
        Ok(self.shared_state.insert(state).clone())
    }
}
