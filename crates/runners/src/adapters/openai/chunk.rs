//! A chat completion, or one chunk of a streamed one. Endpoints differ in the shape of nearly every field, so each field
//! is read by itself, and an odd one cannot cost the text beside it.

use callboard_core::Usd;
use serde_json::Value;

use crate::adapters::meter::Tokens;

#[derive(Default)]
pub(super) struct Chunk {
    pub has_choices: bool,
    /// The next piece of the reply.
    pub piece: Said,
    /// The whole reply so far. Some endpoints stream this beside each piece.
    pub whole: Said,
    pub finish_reason: Option<String>,
    pub usage: Option<ApiUsage>,
    pub error: Option<ApiError>,
    pub is_from_ollama: bool,
}

#[derive(Default)]
pub(super) struct Said {
    pub text: String,
    pub refusal: String,
    pub has_reasoning: bool,
}

pub(super) struct ApiUsage {
    pub prompt_tokens: u64,
    pub tokens: Tokens,
    pub cost: Option<Usd>,
}

pub(super) struct ApiError {
    pub status: Option<u16>,
    pub message: String,
}

impl Chunk {
    pub fn of(json: &Value) -> Self {
        let choices = json["choices"].as_array();
        let mut first =
            choices.into_iter().flatten().filter(|choice| number(&choice["index"]).unwrap_or(0) == 0);
        let choice = first.next().unwrap_or(&Value::Null);
        let mut piece = Said::of(&choice["delta"]);
        piece.add(&choice["text"]);
        Self {
            has_choices: choices.is_some(),
            piece,
            whole: Said::of(&choice["message"]),
            finish_reason: choice["finish_reason"]
                .as_str()
                .filter(|it| !it.is_empty())
                .map(str::to_lowercase),
            usage: ApiUsage::of(&json["usage"]),
            error: ApiError::of(&json["error"]).or_else(|| ApiError::of(&choice["error"])),
            is_from_ollama: json["system_fingerprint"] == "fp_ollama",
        }
    }
}

impl Said {
    fn of(message: &Value) -> Self {
        let is_filled = |name: &&str| message[*name].as_str().is_some_and(|text| !text.is_empty());
        let mut said = Self {
            text: String::new(),
            refusal: message["refusal"].as_str().unwrap_or_default().to_owned(),
            has_reasoning: ["reasoning_content", "reasoning"].iter().any(is_filled),
        };
        said.add(&message["content"]);
        said
    }

    /// Content is text, or parts that each have a type, as from Mistral's reasoning models.
    fn add(&mut self, content: &Value) {
        match content {
            Value::Null => {}
            Value::String(text) => self.text += text,
            Value::Number(_) | Value::Bool(_) => self.text += &content.to_string(),
            Value::Array(parts) => parts.iter().for_each(|part| self.add(part)),
            Value::Object(_) => match content["type"].as_str() {
                Some("thinking" | "reasoning") => self.has_reasoning = true,
                Some("refusal") => self.refusal += content["refusal"].as_str().unwrap_or_default(),
                _ => self.add(&content["text"]),
            },
        }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.refusal.is_empty() && !self.has_reasoning
    }
}

impl ApiUsage {
    fn of(usage: &Value) -> Option<Self> {
        let counts = ["prompt_tokens", "completion_tokens", "total_tokens"].map(|name| number(&usage[name]));
        counts.iter().flatten().next()?;
        let [prompt_tokens, completion, total] = counts.map(Option::unwrap_or_default);
        let cached = number(&usage["prompt_tokens_details"]["cached_tokens"]).unwrap_or(0);
        // Some servers count reasoning only in the total.
        let output = completion.max(total.saturating_sub(prompt_tokens));
        // OpenRouter gives the cost as a number, and Perplexity in parts.
        let dollars = usage["cost"].as_f64().or(usage["cost"]["total_cost"].as_f64());
        Some(Self {
            prompt_tokens,
            tokens: Tokens::with_cache_in_input(prompt_tokens, cached, 0, output),
            cost: dollars.and_then(|dollars| dollars.try_into().ok()),
        })
    }
}

impl ApiError {
    fn of(error: &Value) -> Option<Self> {
        let message = match (error, error["message"].as_str()) {
            (Value::String(message), _) if !message.is_empty() => message.clone(),
            (_, Some(message)) => match error["type"].as_str().or(error["code"].as_str()) {
                Some(kind) => format!("{message} ({kind})"),
                None => message.to_owned(),
            },
            (Value::Object(fields), None) if !fields.is_empty() => error.to_string(),
            _ => return None,
        };
        let status = number(&error["code"]).filter(|code| (400..600).contains(code));
        Some(Self { status: status.map(|status| status as u16), message })
    }
}

/// A count, also if it is written as a fraction or as text.
fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| Some(value.as_f64().or_else(|| value.as_str()?.parse().ok())? as u64))
}
