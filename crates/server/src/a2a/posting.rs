//! The task that an A2A message asks for.

use a2a::{A2AError, Part, PartContent, SendMessageRequest, error_code};
use callboard_core::board::Posting;
use callboard_core::json::whole_numbers;
use callboard_core::text::{fence, headline};
use serde_json::Value;

/// A task's A2A context is stored as a label: this prefix, and then the context's id.
pub const CONTEXT_LABEL: &str = "a2a-context:";
/// The key in a request's or a task's metadata.
pub const METADATA_KEY: &str = "callboard";
const MAX_ID_BYTES: usize = 128;

/// The posting, and the key that makes sending the same message again harmless.
pub fn read(request: &SendMessageRequest) -> Result<(Posting, String), A2AError> {
    let message = &request.message;
    if request.configuration.as_ref().is_some_and(|asked| asked.task_push_notification_config.is_some()) {
        return Err(A2AError::push_notification_not_supported());
    }
    let text = message.parts.iter().map(text).collect::<Result<Vec<_>, _>>()?.join("\n\n");
    let settings =
        [&request.metadata, &message.metadata].into_iter().flatten().find_map(|it| it.get(METADATA_KEY));
    let mut posting = match settings.cloned().map(whole_numbers) {
        None => Posting { task: text, ..Posting::default() },
        Some(Value::Object(mut fields)) if !fields.contains_key("position") => {
            fields.insert("task".into(), text.into());
            serde_path_to_error::deserialize(Value::Object(fields)).map_err(|error| {
                A2AError::invalid_params(format!(
                    "metadata.{METADATA_KEY}: {}",
                    headline(&error.to_string(), 400)
                ))
            })?
        }
        Some(_) => {
            let message =
                format!("metadata.{METADATA_KEY} takes an object with a task's settings, less `position`");
            return Err(A2AError::invalid_params(message));
        }
    };
    if let Some(context) = message.context_id.as_deref().filter(|id| !id.is_empty()) {
        posting.labels.push(format!("{CONTEXT_LABEL}{}", id("contextId", context)?));
    }
    Ok((posting, format!("a2a:{}", id("messageId", &message.message_id)?)))
}

fn id<'a>(field: &str, id: &'a str) -> Result<&'a str, A2AError> {
    if (1..=MAX_ID_BYTES).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(id);
    }
    Err(A2AError::invalid_params(format!("`{field}` takes 1 to {MAX_ID_BYTES} visible ASCII characters")))
}

fn text(part: &Part) -> Result<String, A2AError> {
    let unsupported = |why: &str| A2AError::new(error_code::CONTENT_TYPE_NOT_SUPPORTED, why);
    let (label, text) = match &part.content {
        PartContent::Text(text) if part.filename.is_none() => return Ok(text.clone()),
        PartContent::Text(text) => ("file", text.clone()),
        PartContent::Data(data) => ("json", whole_numbers(data.clone()).to_string()),
        PartContent::Raw(bytes) => {
            ("file", String::from_utf8(bytes.clone()).map_err(|_| unsupported("a file must be UTF-8 text"))?)
        }
        PartContent::Url(_) => return Err(unsupported("links are not fetched; send the file's text")),
    };
    let name = part.filename.as_ref().map(|name| format!("{}:\n", headline(name, 200))).unwrap_or_default();
    Ok(name + &fence(label, &text))
}
