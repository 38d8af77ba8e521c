//! The output of `opencode run --format json`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use callboard_core::Usd;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::TOOLS;
use crate::adapters::meter::Tokens;
use crate::adapters::report::Report;
use crate::adapters::reset;
use crate::adapters::vendors::{Reader, ToolInput};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    Text { part: Text },
    ToolUse { part: Tool },
    StepFinish { part: Step },
    Error { error: Fault },
}

#[derive(Deserialize)]
struct Text {
    text: String,
}

#[derive(Deserialize)]
struct Tool {
    tool: String,
    state: ToolState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolState {
    input: Value,
    output: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct Step {
    id: String,
    tokens: StepTokens,
    cost: Option<Usd>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StepTokens {
    input: u64,
    output: u64,
    reasoning: u64,
    cache: Cache,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cache {
    read: u64,
    write: u64,
}

#[derive(Deserialize)]
struct Fault {
    name: String,
    #[serde(default)]
    data: FaultData,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FaultData {
    message: Option<String>,
    status_code: Option<u16>,
    response_headers: BTreeMap<String, String>,
}

#[derive(Default)]
pub(super) struct Events {
    dir: PathBuf,
    complete: bool,
}

impl Events {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), ..Self::default() }
    }
}

impl Reader for Events {
    fn event(&mut self, json: &str, report: &mut Report) {
        let Ok(event) = serde_json::from_str(json) else { return };
        match event {
            Event::Text { part } => {
                report.log_line(&part.text);
                report.set_answer(&part.text);
            }
            Event::ToolUse { part: Tool { tool, state } } => {
                let name = TOOLS.iter().find(|(name, _)| name.eq_ignore_ascii_case(&tool));
                report
                    .step(name.map_or(&tool, |(name, _)| name), &ToolInput::subject(state.input, &self.dir));
                report.tool_output(&state.error.or(state.output).unwrap_or_default());
            }
            Event::StepFinish { part: Step { id, tokens, cost } } => {
                // No event closes a run.
                self.complete = true;
                let StepTokens { input, output, reasoning, cache } = tokens;
                let output = output.saturating_add(reasoning);
                report.count(|meter| {
                    meter.call(
                        &id,
                        Tokens { input, cache_read: cache.read, cache_write: cache.write, output },
                    );
                    // A model whose prices OpenCode does not know is reported as free.
                    if let Some(cost) = cost.filter(|&cost| cost > Usd::ZERO) {
                        meter.cost = Some(meter.cost.unwrap_or_default() + cost);
                    }
                });
            }
            Event::Error { error: Fault { name, data } } => {
                let reset = data
                    .response_headers
                    .get("retry-after")
                    .and_then(|value| reset::in_header(value, Timestamp::now()));
                let status = data.status_code.or((name == "ProviderAuthError").then_some(401));
                report.fail(report.classify(status, &data.message.unwrap_or(name)).resetting_at(reset));
            }
        }
    }

    fn is_complete(&self) -> bool {
        self.complete
    }
}
