//! OpenAI's Responses, with Codex's tools.

use serde_json::{Value, json};

use super::chat::Chat;
use super::{Wire, event, items};
use crate::{Request, Tool, Turn};

pub(super) struct Responses;

impl Wire for Responses {
    fn tool_results(&self, body: &Value) -> usize {
        let kinds = items(&body["input"]).filter_map(|item| item["type"].as_str());
        kinds.filter(|kind| kind.ends_with("_call_output")).count()
    }

    fn whole(&self, request: &Request, turn: &Turn) -> Value {
        let Turn { text, tool, tokens } = turn;
        let message = json!({
            "type": "message",
            "id": format!("msg_{}", request.number),
            "role": "assistant",
            "content": [{"type": "output_text", "text": text}],
        });
        let call_id = format!("call_{}", request.number);
        let run = |command: &str| {
            let arguments = json!({"cmd": command, "yield_time_ms": 30_000}).to_string();
            json!({"type": "function_call", "call_id": call_id, "name": "exec_command", "arguments": arguments})
        };
        let patch = |hunk: String| {
            let input = format!("*** Begin Patch\n{hunk}*** End Patch\n");
            json!({"type": "custom_tool_call", "call_id": call_id, "name": "apply_patch", "input": input})
        };
        let call = tool.as_ref().map(|tool| match tool {
            Tool::Mcp { server, name, arguments } => json!({
                "type": "function_call",
                "call_id": call_id,
                "namespace": format!("mcp__{}", server.replace('-', "_")),
                "name": name,
                "arguments": arguments.to_string(),
            }),
            Tool::Own { name, arguments } => json!({"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments.to_string()}),
Tool::Shell(command) => run(command),
            Tool::Read(path) => run(&format!("cat '{path}'")),
            Tool::Edit { path, old, new } => patch(format!("*** Update File: {path}\n@@\n-{old}\n+{new}\n")),
            Tool::Create { path, content } => {
                let added: String = content.lines().map(|line| format!("+{line}\n")).collect();
                patch(format!("*** Add File: {path}\n{added}"))
            }
        });
        json!({
            "id": format!("resp_{}", request.number),
            "status": "completed",
            "output": Value::from_iter([message].into_iter().chain(call)),
            "usage": {
                "input_tokens": tokens.read(),
                "input_tokens_details": {"cached_tokens": tokens.cache_read},
                "output_tokens": tokens.written(),
                "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
                "total_tokens": tokens.total(),
            },
        })
    }

    fn stream(&self, request: &Request, turn: &Turn) -> Vec<String> {
        let response = self.whole(request, turn);
        let mut events = vec![json!({"type": "response.created", "response": {"id": response["id"]}})];
        for (index, item) in items(&response["output"]).enumerate() {
            events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
        }
        events.push(json!({"type": "response.completed", "response": response}));
        events.into_iter().map(event).collect()
    }

    fn error(&self, status: u16, message: &str) -> Value {
        Chat.error(status, message)
    }
}
