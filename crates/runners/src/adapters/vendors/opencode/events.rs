//! The output of `opencode run --format json`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use callboard_core::Usd;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::TOOLS;
use crate::adapters::drive::Exit;
use crate::adapters::meter::Tokens;
use crate::adapters::report::{MAX_WAIT, Report};
use crate::adapters::vendors::{Reader, ToolInput};
use crate::adapters::{Failure, reset};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    StepStart {},
    Text { part: Text },
    ToolUse { part: Tool },
    StepFinish { part: Step },
    Error { error: ApiError },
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
    reason: Option<String>,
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
struct ApiError {
    name: String,
    #[serde(default)]
    data: ApiErrorData,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ApiErrorData {
    message: Option<String>,
    status_code: Option<u16>,
    response_headers: BTreeMap<String, String>,
}

#[derive(Default)]
pub(super) struct Events {
    dir: PathBuf,
    /// The rate limit that it is waiting out, and since when.
    waiting: Option<(Failure, Instant)>,
    /// The error that it logged last, for an event that only refers to the log.
    logged: Option<String>,
    /// Why the model ended its last step.
    last_reason: Option<String>,
    complete: bool,
}

impl Events {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), ..Self::default() }
    }
}

impl Reader for Events {
    fn event(&mut self, json: &str, report: &mut Report) {
        let Some(event) = report.parse_event(json) else { return };
        self.waiting = None;
        match event {
            Event::StepStart {} => {}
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
            Event::StepFinish { part: Step { id, reason, tokens, cost } } => {
                self.last_reason = reason;
                // OpenCode has no event for the end of a run, so a finished step counts as one.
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
            Event::Error { error: ApiError { name, data } } => {
                let reset = data
                    .response_headers
                    .get("retry-after")
                    .and_then(|value| reset::in_header(value, Timestamp::now()));
                let status = data.status_code.or((name == "ProviderAuthError").then_some(401));
                let logged = self.logged.take().filter(|_| name == "UnknownError");
                let message = logged.or(data.message).unwrap_or(name);
                report.fail(report.classify(status, &message).resetting_at(reset));
            }
        }
    }

    fn is_complete(&self) -> bool {
        self.complete
    }

    fn remark(&mut self, line: &str, report: &mut Report) {
        let Some(error) = logged_error(line) else { return report.tool_output(line) };
        let is_request = line.contains("message=\"stream error\"");
        match report.classify(None, &error) {
            failure @ Failure::RateLimited { .. } if is_request => {
                self.waiting = Some((failure.clone(), Instant::now()));
                report.retrying(failure);
            }
            failure @ (Failure::Unusable(_) | Failure::Disconnected(_)) if is_request => {
                report.retrying(failure)
            }
            _ => report.tool_output(&error),
        }
        self.logged = Some(error);
    }

    /// OpenCode exits with 0 after a reply that was cut off or filtered.
    fn exited(&mut self, _exit: &Exit, report: &mut Report) {
        if let Some(reason @ ("length" | "content-filter" | "error")) = self.last_reason.as_deref() {
            report.fail(Failure::Crashed(format!("the model's last reply did not finish ({reason})")));
        }
    }

    /// Gives up on a long wait for a rate limit. OpenCode waits out any `Retry-After` without printing anything.
    fn poll(&mut self, report: &mut Report) {
        if let Some((failure, _)) = self.waiting.take_if(|(_, since)| since.elapsed() > MAX_WAIT) {
            report.give_up(failure);
        }
    }
}

/// The quoted value of a log line's `error` field.
fn logged_error(line: &str) -> Option<String> {
    let value = &line[line.find("error=\"")? + "error=".len()..];
    serde_json::Deserializer::from_str(value).into_iter().next()?.ok()
}
