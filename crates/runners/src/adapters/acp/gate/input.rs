//! What a tool call works on, from the parts of it that ACP leaves to each agent.

use std::path::PathBuf;

use agent_client_protocol::v1::schema::ToolCallUpdate;
use serde_json::Value;

/// How a patch in OpenAI's format names each file that it touches.
const PATCH_HEADERS: [&str; 4] =
    ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

/// Qwen Code and Vibe put the name into `_meta`.
pub(super) fn tool_name(call: &ToolCallUpdate) -> Option<&str> {
    let in_meta = || ["toolName", "tool_name"].iter().find_map(|key| call.meta.as_ref()?.get(*key)?.as_str());
    call.fields.name.as_deref().or_else(in_meta)
}

pub(super) fn command(input: &Value) -> Option<String> {
    match (&input["command"], &input["commands"]) {
        (Value::String(command), _) => Some(command.clone()),
        (Value::Null, commands) => Some(strings(commands)?.join("\n")),
        (words, _) => Some(match strings(words)?[..] {
            [shell, "-c" | "-lc", script] if shell.ends_with("sh") => script.into(),
            ref words => words.join(" "),
        }),
    }
}

fn strings(list: &Value) -> Option<Vec<&str>> {
    list.as_array()?.iter().map(Value::as_str).collect()
}

/// The paths in the arguments of Cline's tools, for which it gives no locations.
pub(super) fn paths(input: &Value) -> Vec<PathBuf> {
    let files = input["files"].as_array().into_iter().flatten().chain([input]);
    let named = files.filter_map(|file| file["path"].as_str());
    let patch = input["input"].as_str().unwrap_or_default().lines();
    let patched =
        patch.filter_map(|line| PATCH_HEADERS.iter().find_map(|header| line.trim().strip_prefix(header)));
    // Its search takes no path, and covers the workspace.
    let searched = input.get("queries").map(|_| ".");
    named.chain(patched).chain(searched).map(|path| path.trim().into()).collect()
}
