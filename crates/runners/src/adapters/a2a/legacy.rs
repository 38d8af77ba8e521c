//! Version 0.3 of A2A, which many agents still speak, translated at the edge.

use serde_json::{Value, json};

use super::remote::Ask;

pub(super) const VERSION: &str = "0.3";

/// The method and its parameters.
pub(super) fn call(ask: Ask, streams: bool) -> (&'static str, Value) {
    match ask {
        Ask::Send(prompt) => {
            let parts = [json!({"kind": "text", "text": prompt})];
            let message = json!({"kind": "message", "messageId": a2a::new_message_id(), "role": "user", "parts": parts});
            match streams {
                true => ("message/stream", json!({"message": message})),
                false => ("message/send", json!({"message": message, "configuration": {"blocking": false}})),
            }
        }
        Ask::Get(id) => ("tasks/get", json!({"id": id, "historyLength": 1})),
        Ask::Cancel(id) => ("tasks/cancel", json!({"id": id})),
    }
}

/// A result, as version 1 would stream it.
pub(super) fn upgrade(mut result: Value) -> Value {
    let kind = match result["kind"].as_str() {
        Some("message") => "message",
        Some("status-update") => "statusUpdate",
        Some("artifact-update") => "artifactUpdate",
        _ => "task",
    };
    respell(&mut result);
    json!({kind: result})
}

fn respell(value: &mut Value) {
    let fields = match value {
        Value::Array(items) => return items.iter_mut().for_each(respell),
        Value::Object(fields) => fields,
        _ => return,
    };
    // It often lacks a zone, which version 1 demands.
    fields.remove("timestamp");
    if let Some(Value::Object(mut file)) = fields.remove("file") {
        for (old, new) in [("bytes", "raw"), ("uri", "url"), ("name", "filename"), ("mimeType", "mediaType")]
        {
            fields.extend(file.remove(old).map(|value| (new.to_owned(), value)));
        }
    }
    fields.retain(|_, value| !value.is_null());
    for (name, value) in fields {
        let shouted = || value.as_str().unwrap_or_default().to_uppercase().replace('-', "_");
        match name.as_str() {
            "state" if *value == "unknown" => *value = "TASK_STATE_UNSPECIFIED".into(),
            "state" => *value = format!("TASK_STATE_{}", shouted()).into(),
            "role" => *value = format!("ROLE_{}", shouted()).into(),
            // The agent's own JSON.
            "data" | "metadata" => {}
            _ => respell(value),
        }
    }
}
