//! Anthropic's Messages, with Claude Code's tools.

use serde_json::{Value, json};

use super::{Wire, event, items, pieces};
use crate::{Request, Tool, Turn};

pub(super) struct Messages;

impl Wire for Messages {
    fn tool_results(&self, body: &Value) -> usize {
        let blocks = items(&body["messages"]).flat_map(|message| items(&message["content"]));
        blocks.filter(|block| block["type"] == "tool_result").count()
    }

    fn whole(&self, request: &Request, turn: &Turn) -> Value {
        let tool_use = turn.tool.as_ref().map(|tool| {
            let qualified;
            let (name, input) = match tool {
                Tool::Own { name, arguments } => (name.as_str(), arguments.clone()),
Tool::Mcp { server, name, arguments } => {
                    qualified = format!("mcp__{server}__{name}");
                    (qualified.as_str(), arguments.clone())
                }
                Tool::Shell(command) => ("Bash", json!({"command": command})),
                Tool::Read(path) => ("Read", json!({"file_path": path})),
                Tool::Edit { path, old, new } => {
                    ("Edit", json!({"file_path": path, "old_string": old, "new_string": new}))
                }
                Tool::Create { path, content } => ("Write", json!({"file_path": path, "content": content})),
            };
            json!({"type": "tool_use", "id": format!("toolu_{}", request.number), "name": name, "input": input})
        });
        json!({
            "type": "message",
            "id": format!("msg_{}", request.number),
            "role": "assistant",
            "model": request.body["model"],
            "stop_reason": if tool_use.is_some() { "tool_use" } else { "end_turn" },
            "content": Value::from_iter([json!({"type": "text", "text": turn.text})].into_iter().chain(tool_use)),
            "usage": {
                "input_tokens": turn.tokens.input,
                "cache_read_input_tokens": turn.tokens.cache_read,
                "cache_creation_input_tokens": 0,
                "output_tokens": turn.tokens.written(),
            },
        })
    }

    fn stream(&self, request: &Request, turn: &Turn) -> Vec<String> {
        let mut message = self.whole(request, turn);
        let blocks = std::mem::replace(&mut message["content"], json!([]));
        let output = std::mem::replace(&mut message["usage"]["output_tokens"], json!(1));
        let end = json!({"stop_reason": message["stop_reason"].take()});

        let mut events = vec![json!({"type": "message_start", "message": message})];
        for (index, mut block) in items(&blocks).cloned().enumerate() {
            let deltas = if block["type"] == "text" {
                block["text"] = json!("");
                pieces(&turn.text).map(|text| json!({"type": "text_delta", "text": text})).collect()
            } else {
                let input = std::mem::replace(&mut block["input"], json!({}));
                vec![json!({"type": "input_json_delta", "partial_json": input.to_string()})]
            };
            events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
            events.extend(
                deltas
                    .iter()
                    .map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
            );
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        events.push(json!({"type": "message_delta", "delta": end, "usage": {"output_tokens": output}}));
        events.push(json!({"type": "message_stop"}));
        events.into_iter().map(event).collect()
    }

    fn error(&self, status: u16, message: &str) -> Value {
        let kind = match status {
            401 => "authentication_error",
            404 => "not_found_error",
            429 => "rate_limit_error",
            _ => "api_error",
        };
        json!({"type": "error", "error": {"type": kind, "message": message}})
    }
}
