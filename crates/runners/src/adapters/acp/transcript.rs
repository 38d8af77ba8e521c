//! Turning what an ACP agent says into steps, usage, an answer and failures.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use agent_client_protocol::v1::schema::{
    ContentBlock, ContentChunk, PlanEntryStatus, PromptResponse, SessionUpdate, StopReason, ToolCallContent,
    ToolCallId, ToolCallStatus, ToolCallUpdate, Usage,
};
use agent_client_protocol::{Error, ErrorCode, is_incoming_transport_closed};
use callboard_core::Usd;
use callboard_core::text::headline;
use regex::Regex;
use tokio::sync::mpsc::UnboundedReceiver;

use super::conversation::SessionEvent;
use crate::adapters::Failure;
use crate::adapters::meter::Tokens;
use crate::adapters::report::Report;
use crate::adapters::side_files::SideFiles;
use crate::adapters::vendors::{OverAcp, relative};

pub(super) struct Transcript {
    /// The agent's name and version.
    pub name: Option<String>,
    heard: UnboundedReceiver<SessionEvent>,
    dir: PathBuf,
    extras: OverAcp,
    history: SideFiles,
    session: Option<String>,
    has_no_tools: bool,
    /// The latest tool call, and the title last shown for it.
    tool: Option<(ToolCallId, String)>,
    refused: Option<String>,
    /// An error that the agent sent as text, and after which it has done nothing.
    last_error: Option<String>,
    /// Whether the next text goes on with the answer, rather than starting one.
    answering: bool,
    complete: bool,
}

impl Transcript {
    pub fn new(
        heard: UnboundedReceiver<SessionEvent>,
        dir: &Path,
        extras: OverAcp,
        has_no_tools: bool,
    ) -> Self {
        Self {
            name: None,
            heard,
            dir: dir.to_owned(),
            extras,
            history: SideFiles::default(),
            session: None,
            has_no_tools,
            tool: None,
            refused: None,
            last_error: None,
            answering: false,
            complete: false,
        }
    }

    /// Whether the conversation reached its end. If it did, the agent's exit code does not matter.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    pub fn catch_up(&mut self, report: &mut Report) {
        while let Ok(heard) = self.heard.try_recv() {
            match heard {
                SessionEvent::Greeting(info) => {
                    self.name =
                        Some(headline(&format!("{} {}", info.title.unwrap_or(info.name), info.version), 80));
                }
                SessionEvent::Session(id) => {
                    self.extras.history.iter_mut().for_each(|it| it.set_session(&id.0));
                    self.session = Some(id.to_string());
                }
                SessionEvent::Idle => self.complete = true,
                SessionEvent::Update(update) => self.update(*update, report),
                SessionEvent::Refused(title) => {
                    report.step("Refused:", &relative(&title, &self.dir));
                    (self.refused, self.answering) = (Some(title), false);
                }
                SessionEvent::Resumed => (self.answering, self.last_error) = (false, None),
                SessionEvent::Answered(reply) => self.end(&reply, report),
                SessionEvent::Stopped(reply) => self.count(&reply, report),
                SessionEvent::NotOpened(error) | SessionEvent::Failed(error)
                    if self.complete || is_incoming_transport_closed(&error) => {}
                SessionEvent::NotOpened(error) => report.fail(match failure(&error, report) {
                    Failure::Crashed(message) => Failure::Unusable(message),
                    other => other,
                }),
                SessionEvent::Failed(error) => report.fail(failure(&error, report)),
            }
        }
    }

    pub fn read_history(&mut self, report: &mut Report) {
        if let Some((ledger, session)) = self.extras.ledger.as_mut().zip(self.session.as_deref()) {
            ledger.read_files(session, report);
        }
        let Some(reader) = &mut self.extras.history else { return };
        for path in reader.side_files() {
            self.history.follow(path, report, |line, report| reader.side_line(line, report));
        }
    }

    fn update(&mut self, update: SessionUpdate, report: &mut Report) {
        match update {
            SessionUpdate::AgentMessageChunk(ContentChunk { content, meta, .. }) => {
                self.extras.ledger.iter().for_each(|ledger| ledger.read_update(meta.as_ref(), report));
                if let ContentBlock::Text(text) = content
                    && !text.text.is_empty()
                {
                    self.text(&text.text, report);
                }
            }
            SessionUpdate::ToolCall(call) => {
                (self.answering, self.last_error) = (false, None);
                self.tool_call(call.into(), report);
            }
            SessionUpdate::ToolCallUpdate(call) => self.tool_call(call, report),
            SessionUpdate::Plan(plan) => {
                if let Some(entry) = plan.entries.iter().find(|it| it.status == PlanEntryStatus::InProgress) {
                    report.step("Plan:", &entry.content);
                }
            }
            // Only the cost is read. The field `used` is the size of the context, not the tokens spent.
            SessionUpdate::UsageUpdate(usage) => {
                self.extras.ledger.iter().for_each(|ledger| ledger.read_update(usage.meta.as_ref(), report));
                // An agent that knows no prices reports zero.
                let cost = usage.cost.filter(|cost| cost.currency == "USD" && cost.amount > 0.0);
                let cost = cost.and_then(|cost| Usd::try_from(cost.amount).ok());
                report.count(|meter| meter.cost = cost.or(meter.cost));
            }
            _ => {}
        }
    }

    fn text(&mut self, text: &str, report: &mut Report) {
        let is_notice = ["Info: ", "Warning: "].iter().any(|start| text.starts_with(start));
        if self.extras.sends_notices && is_notice && !self.answering {
            return report.log_line(text);
        }
        self.last_error =
            text.strip_prefix("Error: ").filter(|_| self.extras.sends_notices).map(String::from);
        report.log(text.as_bytes());
        if std::mem::replace(&mut self.answering, true) {
            report.extend_answer(text.as_bytes());
        } else {
            report.set_answer(text);
        }
    }

    fn tool_call(&mut self, call: ToolCallUpdate, report: &mut Report) {
        let ended = matches!(call.fields.status, Some(ToolCallStatus::Completed | ToolCallStatus::Failed));
        // A call is announced first, and named in full once its arguments are known.
        if let Some(title) = call.fields.title {
            let latest = self.tool.as_ref().filter(|(id, _)| *id == call.tool_call_id);
            if latest.is_none_or(|(_, shown)| *shown != title && !ended) {
                report.step("Tool:", &relative(&title, &self.dir));
            }
            self.tool = Some((call.tool_call_id, title));
        }
        for content in call.fields.content.into_iter().flatten().filter(|_| ended) {
            if let ToolCallContent::Content(content) = content
                && let ContentBlock::Text(text) = content.content
            {
                report.tool_output(&text.text);
            }
        }
        // An agent that was given no tools has used one. It is stopped, because its answer could leak what the tool
        // read.
        if self.has_no_tools && call.fields.status == Some(ToolCallStatus::Completed) {
            report.give_up(Failure::Crashed("it may use no tools, and used one without asking".into()));
        }
    }

    fn end(&mut self, reply: &PromptResponse, report: &mut Report) {
        self.complete = true;
        self.count(reply, report);
        report.log(b"\n");
        if let Some(message) = &self.last_error {
            report.fail(report.classify(status_in(message), message));
        }
        match (reply.stop_reason, &self.refused) {
            (StopReason::MaxTokens | StopReason::MaxTurnRequests, _) => {
                report.log_line("[cut off at the agent's own limit]");
            }
            (StopReason::Refusal, _) => report.fail(Failure::Crashed("it refused the task".into())),
            (StopReason::Cancelled, Some(title)) => {
                report.fail(Failure::Crashed(format!("it gave up when refused `{}`", headline(title, 100))));
            }
            (StopReason::Cancelled, None) => {
                report.fail(Failure::Crashed("it cancelled its own turn".into()))
            }
            _ => {}
        }
    }

    fn count(&self, reply: &PromptResponse, report: &mut Report) {
        // Figures that cover only the last model call are not recorded, and neither are the zeros of a cancelled turn.
        let partial = self.extras.counts_last_call_only && self.tool.is_some();
        if let Some(usage) = reply.usage.as_ref().filter(|usage| usage.total_tokens > 0 && !partial) {
            report.count(|meter| meter.total = Some(tokens(usage)));
        }
    }
}

/// Agents differ in whether input includes cached tokens and output includes reasoning. The total shows which they
/// mean.
fn tokens(usage: &Usage) -> Tokens {
    let [thought, cache_read, cache_write] =
        [usage.thought_tokens, usage.cached_read_tokens, usage.cached_write_tokens].map(|it| it.unwrap_or(0));
    let apart = [usage.input_tokens, usage.output_tokens, thought].into_iter().fold(0, u64::saturating_add);
    let thought_is_apart =
        [apart, apart.saturating_add(cache_read).saturating_add(cache_write)].contains(&usage.total_tokens);
    let output = usage.output_tokens.saturating_add(if thought_is_apart { thought } else { 0 });
    Tokens::with_cache_in_input(usage.total_tokens.saturating_sub(output), cache_read, cache_write, output)
}

/// Classifies an agent's error. Depending on the agent, the cause is in its code, its message or its data.
fn failure(error: &Error, report: &Report) -> Failure {
    let data = error.data.as_ref().filter(|data| !data.is_null());
    let data = data.map(|data| {
        let text = [data, &data["message"], &data["details"]].into_iter().find_map(|it| it.as_str());
        text.map_or_else(|| data.to_string(), String::from)
    });
    let message = [error.message.clone()].into_iter().chain(data).collect::<Vec<_>>().join(": ");
    let status = match error.code {
        ErrorCode::AUTH_REQUIRED => Some(401),
        // OpenCode gives the text of an HTTP status without its number.
        _ if error.message.contains("Unauthorized") => Some(401),
        // Cline, when a login can no longer be refreshed.
        _ if message.contains("requires re-authentication") => Some(401),
        code => u16::try_from(code.value()).ok().filter(|status| (400..600).contains(status)),
    };
    report.classify(status.or_else(|| status_in(&message)), &message)
}

/// The status in `Internal error: 401 …`, as the SDKs of OpenAI and Anthropic word it, or in Copilot's `(HTTP 401)`.
fn status_in(message: &str) -> Option<u16> {
    static STATUS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:^|error: |\(HTTP )([45]\d\d)[ )]").expect("the pattern is valid"));
    STATUS.captures(message)?[1].parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_count_once_however_an_agent_splits_them() {
        let expected = Tokens { input: 200, cache_read: 2000, cache_write: 0, output: 30 };
        for (input, output) in [(200, 30), (2200, 30), (200, 23), (2200, 23)] {
            let usage = Usage::new(2230, input, output).thought_tokens(7).cached_read_tokens(2000);
            assert_eq!(tokens(&usage), expected, "{input} in, {output} out");
        }
    }
}
