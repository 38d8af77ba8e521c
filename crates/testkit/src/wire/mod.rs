//! The vendors' wire formats.

mod chat;
mod gemini;
mod messages;
mod responses;

use serde_json::Value;

use crate::{Request, Turn};

pub(crate) trait Wire: Sync {
    fn tool_results(&self, body: &Value) -> usize;

    fn is_streamed(&self, request: &Request) -> bool {
        request.body["stream"] == true
    }

    fn whole(&self, request: &Request, turn: &Turn) -> Value;

    /// Server-sent events.
    fn stream(&self, request: &Request, turn: &Turn) -> Vec<String>;

    fn error(&self, status: u16, message: &str) -> Value;
}

pub(crate) fn of(path: &str) -> Option<&'static dyn Wire> {
    match path.rsplit(['/', ':']).next()? {
        "completions" => Some(&chat::Chat),
        "messages" => Some(&messages::Messages),
        "responses" => Some(&responses::Responses),
        "generateContent" | "streamGenerateContent" => Some(&gemini::Gemini),
        _ => None,
    }
}

pub(crate) fn tool_names(tools: &Value) -> Vec<String> {
    let declared = items(tools).flat_map(|tool| match tool["functionDeclarations"].as_array() {
        Some(functions) => functions.iter().collect(),
        None => vec![tool],
    });
    let name = |tool: &Value| {
        [&tool["name"], &tool["function"]["name"], &tool["type"]]
            .into_iter()
            .find_map(Value::as_str)
            .map(String::from)
    };
    declared.filter_map(name).collect()
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// An event that is named after its `type`, if it has one.
fn event(data: Value) -> String {
    let name = data["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
    format!("{name}data: {data}\n\n")
}

/// Text streams word by word.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(' ')
}
