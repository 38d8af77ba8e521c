//! The `openai` runner: one request to any chat-completions endpoint.

mod chunk;
mod reader;
mod thinking;
mod truncation;

use std::time::Duration;

use callboard_core::Runner;
use jiff::Timestamp;
use reqwest::{ClientBuilder, Response};
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use self::chunk::Chunk;
use self::reader::Reader;
use super::attached::images;
use super::http::{client, is_event_stream, read_body, retry_after, transport};
use super::report::{Report, is_soon};
use super::{Call, Failure};
use crate::{Env, Error};

const RETRIES: u32 = 2;
/// With pauses that double from a second, these wait out a quarter of a minute.
const RECONNECTIONS: u32 = 4;

pub(super) async fn call(
    env: &Env,
    call: &Call<'_>,
    stop: &CancellationToken,
    report: &mut Report<'_>,
) -> Result<(), Error> {
    let images = image_parts(call)?;
    report.step("Ask", call.runner.model.as_deref().unwrap_or("the model"));
    if let Some(Err(failure)) = stop.run_until_cancelled(ask(env, call, &images, report)).await {
        report.fail(failure);
    }
    let key = call.runner.api_key_env.as_deref();
    report.advise_if_signed_out(
        &key.map_or("set the runner's `api_key_env`".into(), |key| format!("check {key}")),
    );
    Ok(())
}

/// Sends the request again after a failure that is likely to be brief.
async fn ask(env: &Env, call: &Call<'_>, images: &[Value], report: &mut Report<'_>) -> Result<(), Failure> {
    let client = client(env).and_then(ClientBuilder::build).map_err(transport)?;
    let mut body = body(call, images);
    let mut has_images = !images.is_empty();
    let (mut retries, mut was_dropped) = (0, false);
    loop {
        let mut request = client.post(endpoint(call.runner)).json(&body);
        if let Some(key) = call.runner.api_key_env.as_ref().and_then(|name| env.get(name)) {
            request = request.bearer_auth(key.trim());
        }
        let (failure, announced) = match request.send().await {
            Ok(response) if response.status().is_success() => {
                let reader = Reader::new(retries, call.system.into_iter().chain([call.prompt]));
                let Err(failure) = read(response, reader, report).await else { return Ok(()) };
                (failure, None)
            }
            Ok(response) => {
                let (status, reset) = (response.status(), retry_after(&response));
                let text = refusal(response, report).await;
                // Older servers refuse a field that they do not know.
                if status.is_client_error()
                    && text.contains("stream_options")
                    && body.remove("stream_options").is_some()
                {
                    continue;
                }
                if has_images && refuses_images(status.as_u16(), &text) {
                    report
                        .log_line("warning: the model does not take the images, so it is asked without them");
                    body.insert("messages".into(), messages(call, &[]));
                    has_images = false;
                    continue;
                }
                let error = serde_json::from_str(&text).ok().and_then(|json| Chunk::of(&json).error);
                let message = format!("{status}: {}", error.map_or(text, |error| error.message));
                (report.classify(Some(status.as_u16()), &message).resetting_at(reset), reset)
            }
            // An endpoint that was there a moment ago may be restarting.
            Err(error) if was_dropped => (dropped(transport(error)), None),
            Err(error) if error.is_connect() || error.is_builder() => return Err(transport(error)),
            Err(error) => (dropped(transport(error)), None),
        };
        let reset = match failure {
            Failure::Disconnected(_) if retries < RECONNECTIONS => None,
            Failure::RateLimited { reset, .. } if retries < RETRIES => reset,
            Failure::Crashed(_) if retries < RETRIES => announced.filter(|&reset| is_soon(reset)),
            _ => return Err(failure),
        };
        was_dropped |= matches!(failure, Failure::Disconnected(_));
        match failure {
            Failure::RateLimited { reset: Some(reset), .. } if !is_soon(reset) => return Err(failure),
            _ if report.has_given_up() => return Err(failure),
            _ => report.step("Retry", failure.message()),
        }
        report.set_answer("");
        let pause = reset.map(|reset| reset.duration_since(Timestamp::now()).try_into().unwrap_or_default());
        tokio::time::sleep(pause.unwrap_or(Duration::from_secs(1 << retries))).await;
        retries += 1;
    }
}

fn dropped(failure: Failure) -> Failure {
    Failure::Disconnected(failure.message().to_owned())
}

async fn refusal(response: Response, report: &mut Report<'_>) -> String {
    report.received(0);
    let text = read_body(response, |bytes| report.received(bytes)).await;
    text.inspect_err(|failure| report.debug("cannot read a refusal", failure.message())).unwrap_or_default()
}

/// A query, such as Azure's `api-version`, stays at the end.
fn endpoint(runner: &Runner) -> String {
    let base = runner.base_url.as_deref().unwrap_or_default();
    let (path, query) = base.split_at(base.find('?').unwrap_or(base.len()));
    format!("{}/chat/completions{query}", path.trim_end_matches('/').trim_end_matches("/chat/completions"))
}

fn image_parts(call: &Call) -> Result<Vec<Value>, Error> {
    let parts = images(call.attachments).map(|image| {
        let url = format!("data:{};base64,{}", image.media_type, image.base64()?);
        Ok(json!({"type": "image_url", "image_url": {"url": url}}))
    });
    parts.collect()
}

/// There is no standard error for this, and some servers give it the status 500.
fn refuses_images(status: u16, text: &str) -> bool {
    let text = text.to_lowercase();
    status != 429 && ["image", "multimodal", "vision input"].iter().any(|word| text.contains(word))
}

fn messages(call: &Call, images: &[Value]) -> Value {
    let prompt = match images {
        [] => json!(call.prompt),
        _ => {
            [json!({"type": "text", "text": call.prompt})].into_iter().chain(images.iter().cloned()).collect()
        }
    };
    let roles = call.system.map(|system| ("system", json!(system))).into_iter().chain([("user", prompt)]);
    roles.map(|(role, content)| json!({"role": role, "content": content})).collect()
}

fn body(call: &Call, images: &[Value]) -> Map<String, Value> {
    let mut body: Map<String, Value> = call.runner.params.clone().into_iter().collect();
    body.insert("messages".into(), messages(call, images));
    body.extend(call.runner.model.clone().map(|model| ("model".into(), model.into())));
    if *body.entry("stream").or_insert(true.into()) == true {
        body.entry("stream_options").or_insert(json!({"include_usage": true}));
    }
    body
}

async fn read(mut response: Response, mut reader: Reader, report: &mut Report<'_>) -> Result<(), Failure> {
    report.received(0);
    if !is_event_stream(&response) {
        let text = read_body(response, |bytes| report.received(bytes)).await?;
        return reader.read_whole(&text, report);
    }
    while !reader.is_done() && !report.has_given_up() {
        let Some(bytes) = response.chunk().await.map_err(|error| dropped(transport(error)))? else { break };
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
