//! The output of `codex exec --json`, and the rollout files that have its usage call by call.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Deserialize;

use crate::adapters::meter::Tokens;
use crate::adapters::report::Report;
use crate::adapters::side_files::{entries, start_of};
use crate::adapters::vendors::{Reader, Written, relative};

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Event {
    #[serde(rename = "thread.started")]
    ThreadStarted { thread_id: String },
    #[serde(rename = "item.started")]
    ItemStarted { item: Item },
    #[serde(rename = "item.completed")]
    ItemCompleted { item: Item },
    #[serde(rename = "error")]
    Error(Message),
    #[serde(rename = "turn.completed")]
    TurnCompleted { usage: Option<ApiUsage> },
    #[serde(rename = "turn.failed")]
    TurnFailed { error: Message },
}

#[derive(Deserialize)]
struct Message {
    message: String,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item {
    AgentMessage { text: String },
    CommandExecution { command: String, aggregated_output: Option<String> },
    FileChange { changes: Vec<Change> },
    McpToolCall { server: String, tool: String },
    WebSearch { query: String },
    Error(Message),
}

#[derive(Deserialize)]
struct Change {
    path: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ApiUsage {
    input_tokens: u64,
    cached_input_tokens: u64,
    cache_write_input_tokens: u64,
    output_tokens: u64,
}

impl ApiUsage {
    fn tokens(&self) -> Tokens {
        Tokens::with_cache_in_input(
            self.input_tokens,
            self.cached_input_tokens,
            self.cache_write_input_tokens,
            self.output_tokens,
        )
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", content = "payload", rename_all = "snake_case")]
enum Record {
    TokenUsageRecord {
        response_id: String,
        usage: ApiUsage,
        #[serde(default)]
        thread_token_usage: ApiUsage,
    },
    /// The older Codex inside `codex-acp` reports usage only in this record, after each call's tools have run.
    EventMsg { info: Totals },
}

#[derive(Deserialize)]
struct Totals {
    total_token_usage: ApiUsage,
}

pub(super) struct Events {
    dir: PathBuf,
    sessions: PathBuf,
    since: SystemTime,
    thread: Option<String>,
    /// The calls of the session that it goes on from, and their tokens. Codex has those in its files and its totals too.
    earlier_calls: HashSet<String>,
    earlier_total: Tokens,
    complete: bool,
}

impl Events {
    pub fn new(dir: &Path, sessions: PathBuf) -> Self {
        // File times are coarser than the clock.
        let since = SystemTime::now() - Duration::from_secs(2);
        Self {
            dir: dir.to_owned(),
            sessions,
            since,
            thread: None,
            earlier_calls: HashSet::new(),
            earlier_total: Tokens::default(),
            complete: false,
        }
    }

    /// Takes note of a line of the session that it goes on from, so that its tokens are not counted again.
    pub fn note_earlier(&mut self, json: &str) {
        let total = match serde_json::from_str(json) {
            Ok(Record::TokenUsageRecord { response_id, thread_token_usage, .. }) => {
                self.earlier_calls.insert(response_id);
                thread_token_usage
            }
            Ok(Record::EventMsg { info }) => info.total_token_usage,
            Err(_) => return,
        };
        self.earlier_total = self.earlier_total.max(total.tokens());
    }
}

impl Reader for Events {
    fn event(&mut self, json: &str, report: &mut Report) {
        let Some(event) = report.parse_event(json) else { return };
        match event {
            Event::ThreadStarted { thread_id } => self.thread = Some(thread_id),
            Event::ItemStarted { item: Item::CommandExecution { command, .. } } => {
                report.step("Bash", &relative(&without_shell(command), &self.dir));
            }
            Event::ItemStarted { item: Item::McpToolCall { server, tool } } => report.step(&server, &tool),
            Event::ItemStarted { .. } => {}
            Event::ItemCompleted { item } => match item {
                Item::AgentMessage { text } => {
                    report.log_line(&text);
                    report.set_answer(&text);
                }
                Item::CommandExecution { aggregated_output, .. } => {
                    report.tool_output(&aggregated_output.unwrap_or_default())
                }
                Item::FileChange { changes } => {
                    changes.iter().for_each(|change| report.step("Edit", &relative(&change.path, &self.dir)));
                }
                Item::WebSearch { query } => report.step("WebSearch", &query),
                Item::Error(warning) => report.log_line(&warning.message),
                Item::McpToolCall { .. } => {}
            },
            Event::Error(Message { message }) => {
                // Any other error is repeated when the turn fails.
                if let Some(retry) = message.strip_prefix("Reconnecting...") {
                    let cause = retry.split_once('(').map_or(retry, |(_, cause)| cause.trim_end_matches(')'));
                    report.retrying(report.classify(None, cause));
                }
            }
            Event::TurnCompleted { usage } => {
                self.complete = true;
                report
                    .count(|meter| meter.total = usage.map(|usage| usage.tokens().minus(self.earlier_total)));
            }
            Event::TurnFailed { error } => report.fail(report.classify(None, &error.message)),
        }
    }

    fn is_complete(&self) -> bool {
        self.complete
    }

    fn set_session(&mut self, id: &str) {
        self.thread = Some(id.into());
    }

    /// Rollouts are filed by day. The first line of one names its thread and, for a subagent, its parent.
    fn side_files(&mut self) -> Vec<PathBuf> {
        let Some(thread) = &self.thread else { return Vec::new() };
        let newest_first = |folder: PathBuf| entries(folder).into_iter().rev();
        let days = newest_first(self.sessions.clone()).flat_map(newest_first).flat_map(newest_first);
        let is_new = |path: &PathBuf| {
            path.metadata().and_then(|file| file.modified()).is_ok_and(|at| at >= self.since)
        };
        let is_ours =
            |path: &PathBuf| start_of(path).lines().next().is_some_and(|line| line.contains(thread));
        days.take(3).flat_map(entries).filter(is_new).filter(is_ours).collect()
    }

    /// A fork's file has only its own turns, and refers to its parent's for the rest.
    fn session(&mut self) -> Option<Written> {
        let files = self.side_files();
        Some(Written { id: self.thread.clone().filter(|_| !files.is_empty())?, files, needs_earlier: true })
    }

    fn side_line(&mut self, json: &str, report: &mut Report) {
        match serde_json::from_str(json) {
            Ok(Record::TokenUsageRecord { response_id, .. }) if self.earlier_calls.contains(&response_id) => {
            }
            Ok(Record::TokenUsageRecord { response_id, usage, .. }) => {
                report.count(|meter| meter.call(&response_id, usage.tokens()));
            }
            Ok(Record::EventMsg { info }) => report
                .count(|meter| meter.raise_total(info.total_token_usage.tokens().minus(self.earlier_total))),
            Err(_) => {}
        }
    }
}

/// `cargo test` for `/bin/bash -lc 'cargo test'`.
fn without_shell(command: String) -> String {
    match shlex::split(&command).as_deref() {
        Some([_, flag, script]) if flag == "-lc" || flag == "-c" => script.clone(),
        _ => command,
    }
}
