//! Gemini's `generateContent`, with the Gemini CLI's tools.

use serde_json::{Value, json};

use super::{Wire, event, items};
use crate::{Request, Tool, Turn};

pub(super) struct Gemini;

impl Wire for Gemini {
    fn tool_results(&self, body: &Value) -> usize {
        let parts = items(&body["contents"]).flat_map(|content| items(&content["parts"]));
        parts.filter(|part| part.get("functionResponse").is_some()).count()
    }

    fn is_streamed(&self, request: &Request) -> bool {
        request.path.contains(":stream")
    }

    fn whole(&self, _request: &Request, turn: &Turn) -> Value {
        let Turn { text, tool, tokens } = turn;
        let call = tool.as_ref().map(|tool| {
            let qualified;
            let (name, args) = match tool {
                Tool::Own { name, arguments } => (name.as_str(), arguments.clone()),
                Tool::Mcp { server, name, arguments } => {
                    qualified = format!("mcp_{server}_{name}");
                    (qualified.as_str(), arguments.clone())
                }
                Tool::Shell(command) => ("run_shell_command", json!({"command": command})),
                Tool::Read(path) => ("read_file", json!({"file_path": path})),
                Tool::Edit { path, old, new } => (
                    "replace",
                    json!({"file_path": path, "instruction": "Fix it", "old_string": old, "new_string": new}),
                ),
                Tool::Create { path, content } => {
                    ("write_file", json!({"file_path": path, "content": content}))
                }
            };
            json!({"functionCall": {"name": name, "args": args}})
        });
        let parts = Value::from_iter([json!({"text": text})].into_iter().chain(call));
        json!({
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": tokens.read(),
                "cachedContentTokenCount": tokens.cache_read,
                "candidatesTokenCount": tokens.output,
                "thoughtsTokenCount": tokens.reasoning,
                "totalTokenCount": tokens.total(),
            },
        })
    }

    fn stream(&self, request: &Request, turn: &Turn) -> Vec<String> {
        vec![event(self.whole(request, turn))]
    }

    fn error(&self, status: u16, message: &str) -> Value {
        let kind = match status {
            401 => "UNAUTHENTICATED",
            404 => "NOT_FOUND",
            429 => "RESOURCE_EXHAUSTED",
            _ => "INTERNAL",
        };
        json!({"error": {"code": status, "status": kind, "message": message}})
    }
}
