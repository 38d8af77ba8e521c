//! OpenAI's chat completions, with OpenCode's tools.

use serde_json::{Value, json};

use super::{Wire, event, items, pieces};
use crate::{Request, Tokens, Tool, Turn};

pub(super) struct Chat;

impl Wire for Chat {
    fn tool_results(&self, body: &Value) -> usize {
        items(&body["messages"]).filter(|message| message["role"] == "tool").count()
    }

    fn whole(&self, request: &Request, turn: &Turn) -> Value {
        let message =
            json!({"role": "assistant", "content": turn.text, "tool_calls": tool_calls(request, turn)});
        let choice = json!({"index": 0, "message": message, "finish_reason": finish_reason(turn)});
        json!({"id": format!("chat-{}", request.number), "choices": [choice], "usage": usage(turn.tokens)})
    }

    fn stream(&self, request: &Request, turn: &Turn) -> Vec<String> {
        let id = format!("chat-{}", request.number);
        let chunk = |delta, reason| {
            event(json!({"id": id, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}))
        };
        let mut events: Vec<_> =
            pieces(&turn.text).map(|text| chunk(json!({"content": text}), None)).collect();
        events.extend(tool_calls(request, turn).map(|calls| chunk(json!({"tool_calls": calls}), None)));
        events.push(chunk(json!({}), Some(finish_reason(turn))));
        if request.body["stream_options"]["include_usage"] == true {
            events.push(event(json!({"id": id, "choices": [], "usage": usage(turn.tokens)})));
        }
        events.push("data: [DONE]\n\n".into());
        events
    }

    fn error(&self, status: u16, message: &str) -> Value {
        json!({"error": {"message": message, "type": if status < 500 { "invalid_request_error" } else { "server_error" }}})
    }
}

fn finish_reason(turn: &Turn) -> &'static str {
    if turn.tool.is_some() { "tool_calls" } else { "stop" }
}

fn tool_calls(request: &Request, turn: &Turn) -> Option<Value> {
    let qualified;
    let (name, arguments) = match turn.tool.as_ref()? {
        Tool::Own { name, arguments } => (name.as_str(), arguments.clone()),
        Tool::Mcp { server, name, arguments } => {
            qualified = format!("{server}_{name}");
            (qualified.as_str(), arguments.clone())
        }
        Tool::Shell(command) => ("bash", json!({"command": command, "description": "Run a command"})),
        Tool::Read(path) => ("read", json!({"filePath": path})),
        Tool::Edit { path, old, new } => {
            ("edit", json!({"filePath": path, "oldString": old, "newString": new}))
        }
        Tool::Create { path, content } => ("write", json!({"filePath": path, "content": content})),
    };
    let function = json!({"name": name, "arguments": arguments.to_string()});
    Some(
        json!([{"index": 0, "id": format!("call-{}", request.number), "type": "function", "function": function}]),
    )
}

fn usage(tokens: Tokens) -> Value {
    json!({
        "prompt_tokens": tokens.read(),
        "prompt_tokens_details": {"cached_tokens": tokens.cache_read},
        "completion_tokens": tokens.written(),
        "completion_tokens_details": {"reasoning_tokens": tokens.reasoning},
        "total_tokens": tokens.total(),
    })
}
