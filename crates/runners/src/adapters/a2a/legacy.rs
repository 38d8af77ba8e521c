//! Version 0.3 of A2A, which many agents still speak, translated at the edge.

use serde_json::{Value, json};

use super::remote::Operation;

pub(super) const VERSION: &str = "0.3";

/// The method and its parameters.
pub(super) fn call(ask: Operation, streams: bool) -> (&'static str, Value) {
    match ask {
        Operation::Send(prompt) => {
            let parts = [json!({"kind": "text", "text": prompt})];
            let message = json!({"kind": "message", "messageId": a2a::new_message_id(), "role": "user", "parts": parts});
            match streams {
                true => ("message/stream", json!({"message": message})),
                false => ("message/send", json!({"message": message, "configuration": {"blocking": false}})),
            }
        }
        Operation::Get(id) => ("tasks/get", json!({"id": id, "historyLength": 1})),
        Operation::Cancel(id) => ("tasks/cancel", json!({"id": id})),
    }
}

/// Translates a result of version 0.3 into the event that version 1 would stream.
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
    // The timestamp often lacks a time zone, which version 1 requires.
    fields.remove("timestamp");
    if let Some(Value::Object(mut file)) = fields.remove("file") {
        for (old, new) in [("bytes", "raw"), ("uri", "url"), ("name", "filename"), ("mimeType", "mediaType")]
        {
            fields.extend(file.remove(old).map(|value| (new.to_owned(), value)));
        }
    }
    fields.retain(|_, value| !value.is_null());
    for (name, value) in fields {
        let upper_case = || value.as_str().unwrap_or_default().to_uppercase().replace('-', "_");
        match name.as_str() {
            "state" if *value == "unknown" => *value = "TASK_STATE_UNSPECIFIED".into(),
            "state" => *value = format!("TASK_STATE_{}", upper_case()).into(),
            "role" => *value = format!("ROLE_{}", upper_case()).into(),
            // These hold the agent's own JSON, which must not be translated.
            "data" | "metadata" => {}
            _ => respell(value),
        }
    }
}
