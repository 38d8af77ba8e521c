//! Claude Code's `stream-json` output.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use callboard_core::Usd;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use crate::adapters::Failure;
use crate::adapters::meter::Tokens;
use crate::adapters::report::Report;
use crate::adapters::vendors::{Reader, ToolInput};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Entry {
    System(Retry),
    StreamEvent { event: Partial, api_message_id: Option<String> },
    Assistant { message: Message, error: Option<String>, parent_tool_use_id: Option<String> },
    User { message: Message },
    RateLimitEvent { rate_limit_info: Limit },
    Result(ResultEvent),
}

/// Of the system events, only `api_retry` has these fields.
#[derive(Deserialize)]
struct Retry {
    retry_delay_ms: f64,
    error_status: Option<u16>,
    error: String,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Partial {
    MessageStart { message: Message },
    MessageDelta { usage: ApiUsage },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    id: String,
    content: Vec<Block>,
    usage: Option<ApiUsage>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text {
        text: String,
    },
    ToolUse {
        name: String,
        input: Value,
    },
    ToolResult {
        content: Option<Content>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Blocks(Vec<Block>),
}

#[derive(Deserialize)]
struct ApiUsage {
    #[serde(alias = "inputTokens")]
    input_tokens: Option<u64>,
    #[serde(alias = "cacheReadInputTokens")]
    cache_read_input_tokens: Option<u64>,
    #[serde(alias = "cacheCreationInputTokens")]
    cache_creation_input_tokens: Option<u64>,
    #[serde(alias = "outputTokens")]
    output_tokens: Option<u64>,
}

impl ApiUsage {
    fn tokens(&self) -> Tokens {
        Tokens {
            input: self.input_tokens.unwrap_or(0),
            cache_read: self.cache_read_input_tokens.unwrap_or(0),
            cache_write: self.cache_creation_input_tokens.unwrap_or(0),
            output: self.output_tokens.unwrap_or(0),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Limit {
    status: String,
    resets_at: Option<i64>,
    #[serde(default)]
    is_using_overage: bool,
    #[serde(default)]
    overage_in_use: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResultEvent {
    subtype: String,
    is_error: bool,
    result: Option<String>,
    errors: Vec<String>,
    api_error_status: Option<u16>,
    total_cost_usd: Option<Usd>,
    usage: Option<ApiUsage>,
    /// Unlike `usage`, it covers subagents and side calls, and it is right when the budget ran out.
    #[serde(rename = "modelUsage")]
    model_usage: BTreeMap<String, ApiUsage>,
}

#[derive(Default)]
pub(super) struct Events {
    dir: PathBuf,
    /// The id of the message that began last.
    streaming: String,
    reset: Option<Timestamp>,
    complete: bool,
}

impl Events {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), ..Self::default() }
    }

    fn close(&mut self, closing: ResultEvent, report: &mut Report) {
        self.complete = true;
        let by_model = closing.model_usage.values().map(ApiUsage::tokens).reduce(Tokens::plus);
        report.count(|meter| {
            meter.total = by_model.or(closing.usage.as_ref().map(ApiUsage::tokens));
            meter.cost = closing.total_cost_usd;
        });
        if !closing.is_error && !closing.subtype.starts_with("error") {
            return report.set_answer(&closing.result.unwrap_or_default());
        }
        let message = closing.result.or(closing.errors.into_iter().next()).unwrap_or(closing.subtype.clone());
        report.fail(match closing.subtype.as_str() {
            "error_max_budget_usd" => Failure::OverBudget(message),
            _ => report.classify(closing.api_error_status, &message).resetting_at(self.reset),
        });
    }
}

impl Reader for Events {
    fn event(&mut self, json: &str, report: &mut Report) {
        let Some(event) = report.parse_event(json) else { return };
        match event {
            Entry::System(Retry { retry_delay_ms, error_status, error }) => {
                // A short delay is Claude's own backoff, and says nothing about the limit.
                let delay = SignedDuration::from_millis(retry_delay_ms as i64);
                let announced = Timestamp::now().checked_add(delay).ok().filter(|_| delay.as_secs() >= 10);
                let message = match error_status {
                    Some(status) => format!("{} (status {status})", error.replace('_', " ")),
                    None => "the model cannot be reached".into(),
                };
                let failure = report.classify(error_status, &message);
                report.retrying(failure.resetting_at(self.reset.or(announced)));
            }
            Entry::StreamEvent { event: Partial::MessageStart { message }, .. } => {
                count(&message, report);
                self.streaming = message.id;
            }
            Entry::StreamEvent { event: Partial::MessageDelta { usage }, api_message_id } => {
                report.count(|meter| {
                    meter.call(api_message_id.as_ref().unwrap_or(&self.streaming), usage.tokens())
                });
            }
            // The closing event repeats the error, with its status.
            Entry::Assistant { error: Some(_), .. } => {}
            Entry::Assistant { message, parent_tool_use_id, .. } => {
                count(&message, report);
                for block in message.content {
                    match block {
                        Block::Text { text } => {
                            report.log_line(&text);
                            if parent_tool_use_id.is_none() {
                                report.set_answer(&text);
                            }
                        }
                        Block::ToolUse { name, input } => {
                            report.step(&name, &ToolInput::subject(input, &self.dir))
                        }
                        Block::ToolResult { .. } | Block::Other => {}
                    }
                }
            }
            Entry::User { message } => log_results(message.content, report),
            Entry::RateLimitEvent { rate_limit_info: limit } => {
                let is_in_overage = limit.is_using_overage || limit.overage_in_use;
                report.count(|meter| meter.is_in_overage = is_in_overage);
                let reset = limit.resets_at.filter(|_| limit.status == "rejected" && !is_in_overage);
                self.reset = reset.and_then(|second| Timestamp::from_second(second).ok());
            }
            Entry::Result(closing) => self.close(closing, report),
        }
    }

    fn is_complete(&self) -> bool {
        self.complete
    }
}

fn count(message: &Message, report: &mut Report) {
    if let Some(usage) = &message.usage {
        report.count(|meter| meter.call(&message.id, usage.tokens()));
    }
}

fn log_results(blocks: Vec<Block>, report: &mut Report) {
    for block in blocks {
        match block {
            Block::Text { text } | Block::ToolResult { content: Some(Content::Text(text)) } => {
                report.tool_output(&text)
            }
            Block::ToolResult { content: Some(Content::Blocks(blocks)) } => log_results(blocks, report),
            _ => {}
        }
    }
}
