//! The `openai` runner: one request to any chat-completions endpoint.

use std::time::Duration;

use callboard_core::{Runner, Usd};
use jiff::Timestamp;
use reqwest::{ClientBuilder, Response};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use super::http::{EventStream, client, is_event_stream, read_body, retry_after, transport};
use super::meter::Tokens;
use super::report::{Report, is_soon};
use super::{Call, Failure};
use crate::Env;

const RETRIES: u32 = 2;

pub(super) async fn call(env: &Env, call: &Call<'_>, stop: &CancellationToken, report: &mut Report<'_>) {
    report.step("Ask", call.runner.model.as_deref().unwrap_or("the model"));
    if let Some(Err(failure)) = stop.run_until_cancelled(ask(env, call, report)).await {
        report.fail(failure);
    }
    let key = call.runner.api_key_env.as_deref();
    report.advise_if_signed_out(
        &key.map_or("set the runner's `api_key_env`".into(), |key| format!("check {key}")),
    );
}

async fn ask(env: &Env, call: &Call<'_>, report: &mut Report<'_>) -> Result<(), Failure> {
    let runner = call.runner;
    let client = client(env).and_then(ClientBuilder::build).map_err(transport)?;
    let url = endpoint(runner);
    let mut body = body(call);
    let mut retries = 0;
    loop {
        let mut request = client.post(&url).json(&body);
        if let Some(key) = runner.api_key_env.as_ref().and_then(|name| env.get(name)) {
            request = request.bearer_auth(key.trim());
        }
        let response = request.send().await.map_err(transport)?;
        report.received(0);
        let status = response.status();
        if status.is_success() {
            return read(response, report).await;
        }

        let reset = retry_after(&response);
        let text = read_body(response, |bytes| report.received(bytes)).await;
        let text = text
            .inspect_err(|failure| report.debug("cannot read a refusal", failure.message()))
            .unwrap_or_default();
        // Older servers refuse a field that they do not know.
        if status.is_client_error()
            && text.contains("stream_options")
            && body.remove("stream_options").is_some()
        {
            continue;
        }
        let error = serde_json::from_str::<Completion>(&text).ok().and_then(|body| body.error);
        let message = format!("{status}: {}", error.map_or(text, ApiError::into_text));
        let failure = report.classify(Some(status.as_u16()), &message).resetting_at(reset);
        let reset = match failure {
            Failure::RateLimited { reset, .. } if retries < RETRIES => reset,
            Failure::Crashed(_) if retries < RETRIES => reset.filter(|&reset| is_soon(reset)),
            _ => return Err(failure),
        };
        report.retrying(failure);
        if report.has_given_up() {
            return Ok(());
        }
        let announced =
            reset.map(|reset| reset.duration_since(Timestamp::now()).try_into().unwrap_or_default());
        tokio::time::sleep(announced.unwrap_or(Duration::from_secs(1 << retries))).await;
        retries += 1;
    }
}

/// A query, such as Azure's `api-version`, stays at the end.
fn endpoint(runner: &Runner) -> String {
    let base = runner.base_url.as_deref().unwrap_or_default();
    let (path, query) = base.split_at(base.find('?').unwrap_or(base.len()));
    format!("{}/chat/completions{query}", path.trim_end_matches('/').trim_end_matches("/chat/completions"))
}

fn body(call: &Call) -> Map<String, Value> {
    let roles = call.system.map(|system| ("system", system)).into_iter().chain([("user", call.prompt)]);
    let messages = roles.map(|(role, content)| json!({"role": role, "content": content}));
    let mut body: Map<String, Value> = call.runner.params.clone().into_iter().collect();
    body.insert("messages".into(), messages.collect());
    body.extend(call.runner.model.clone().map(|model| ("model".into(), model.into())));
    if *body.entry("stream").or_insert(true.into()) == true {
        body.entry("stream_options").or_insert(json!({"include_usage": true}));
    }
    body
}

async fn read(mut response: Response, report: &mut Report<'_>) -> Result<(), Failure> {
    let mut reader = Reader::default();
    if !is_event_stream(&response) {
        let text = read_body(response, |bytes| report.received(bytes)).await?;
        let completion = serde_json::from_str::<Completion>(&text).ok();
        let completion = completion.filter(|body| body.choices.is_some() || body.error.is_some());
        let wrong = || Failure::Unusable("the reply is not a chat completion; check `base_url`".into());
        reader.read(completion.ok_or_else(wrong)?, report)?;
        reader.finish(report);
        return Ok(());
    }

    while !reader.is_done && !report.has_given_up() {
        let Some(bytes) = response.chunk().await.map_err(transport)? else { break };
        report.received(bytes.len());
        reader.push(&bytes, report)?;
    }
    reader.end_stream(report)
}

#[cfg(feature = "playback")]
pub(super) fn play(pieces: &[&[u8]], report: &mut Report) -> Result<(), Failure> {
    let mut reader = Reader::default();
    pieces.iter().try_for_each(|piece| reader.push(piece, report))?;
    reader.end_stream(report)
}

#[derive(Default)]
struct Reader {
    events: EventStream,
    /// How many pieces of text have arrived. Each has at least one token, so this count lets a runaway reply be stopped
    /// before the endpoint reports its usage.
    pieces: u64,
    has_usage: bool,
    complete: bool,
    /// The stream has said `[DONE]`.
    is_done: bool,
}

impl Reader {
    fn push(&mut self, bytes: &[u8], report: &mut Report) -> Result<(), Failure> {
        for data in self.events.push(bytes) {
            let data = data?;
            self.is_done |= data.trim() == "[DONE]";
            if !self.is_done
                && let Some(completion) = report.parse_event(&data)
            {
                self.read(completion, report)?;
            }
        }
        Ok(())
    }

    fn end_stream(mut self, report: &mut Report) -> Result<(), Failure> {
        // Some servers close the connection without the blank line that ends the last event.
        self.push(b"\n\n", report)?;
        if !self.complete && !self.is_done {
            return Err(Failure::Crashed("the reply broke off before its end".into()));
        }
        self.finish(report);
        Ok(())
    }

    fn read(&mut self, completion: Completion, report: &mut Report) -> Result<(), Failure> {
        if let Some(error) = completion.error {
            return Err(report.classify(None, &error.into_text()));
        }
        for choice in completion.choices.into_iter().flatten().filter(|choice| choice.index == 0) {
            let Message { content, refusal, reasoning_content } =
                choice.delta.or(choice.message).unwrap_or_default();
            let text = content.or(refusal).unwrap_or_default();
            self.pieces +=
                u64::from(!text.is_empty() || reasoning_content.is_some_and(|text| !text.is_empty()));
            report.log(text.as_bytes());
            report.extend_answer(text.as_bytes());
            self.complete |= choice.finish_reason.is_some();
            if choice.finish_reason.as_deref() == Some("length") {
                report.log_line("\n[cut off at the model's token limit]");
            }
        }
        if let Some(usage) = completion.usage {
            self.has_usage = true;
            report.count(|meter| (meter.total, meter.cost) = (Some(usage.tokens()), usage.cost));
        } else if !self.has_usage && self.pieces > 1 {
            report.count(|meter| meter.total = Some(Tokens { output: self.pieces, ..Tokens::default() }));
        }
        Ok(())
    }

    fn finish(self, report: &mut Report) {
        report.log(b"\n");
        if !self.has_usage {
            // The count of pieces is only a lower bound, so it is not recorded as the usage.
            report.count(|meter| meter.total = None);
        }
    }
}

/// A whole reply, or one chunk of a streamed one.
#[derive(Deserialize)]
struct Completion {
    choices: Option<Vec<Choice>>,
    usage: Option<ApiUsage>,
    error: Option<ApiError>,
}

#[derive(Deserialize)]
struct Choice {
    #[serde(default)]
    index: u32,
    delta: Option<Message>,
    message: Option<Message>,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
struct Message {
    content: Option<String>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ApiUsage {
    prompt_tokens: u64,
    completion_tokens: u64,
    total_tokens: u64,
    prompt_tokens_details: Option<PromptDetails>,
    /// Gateways such as OpenRouter add it.
    cost: Option<Usd>,
}

#[derive(Deserialize)]
struct PromptDetails {
    cached_tokens: Option<u64>,
}

impl ApiUsage {
    fn tokens(&self) -> Tokens {
        let cached = self.prompt_tokens_details.as_ref().and_then(|details| details.cached_tokens);
        // Some servers count reasoning only in the total.
        let output = self.completion_tokens.max(self.total_tokens.saturating_sub(self.prompt_tokens));
        Tokens::with_cache_in_input(self.prompt_tokens, cached.unwrap_or(0), 0, output)
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum ApiError {
    Text(String),
    Fields { message: String, r#type: Option<String> },
}

impl ApiError {
    fn into_text(self) -> String {
        match self {
            Self::Text(message) | Self::Fields { message, r#type: None } => message,
            Self::Fields { message, r#type: Some(kind) } => format!("{message} ({kind})"),
        }
    }
}
