//! What an A2A message holds: its text, its files and its settings.

use a2a::{A2AError, PartContent, SendMessageRequest, error_code};
use callboard_core::conversation::Attachment;
use callboard_core::json::whole_numbers;
use callboard_core::text::{fence, headline};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The key in a request's or a task's metadata.
pub const METADATA_KEY: &str = "callboard";

/// What becomes of the files that are text. All others are attachments.
#[derive(Clone, Copy, PartialEq)]
pub enum TextFiles {
    InText,
    Attached,
}

pub struct Contents {
    pub text: String,
    /// Each with its name. They are fit to attach.
    pub files: Vec<(String, Vec<u8>)>,
}

pub fn contents(request: &SendMessageRequest, text_files: TextFiles) -> Result<Contents, A2AError> {
    if request.configuration.as_ref().is_some_and(|asked| asked.task_push_notification_config.is_some()) {
        return Err(A2AError::push_notification_not_supported());
    }
    let (mut texts, mut files) = (Vec::new(), Vec::new());
    for part in &request.message.parts {
        let title =
            part.filename.as_ref().map(|name| format!("{}:\n", headline(name, 200))).unwrap_or_default();
        let bytes = match &part.content {
            PartContent::Text(text) if part.filename.is_none() => {
                texts.push(text.clone());
                continue;
            }
            PartContent::Data(data) => {
                texts.push(title + &fence("json", &whole_numbers(data.clone()).to_string()));
                continue;
            }
            PartContent::Url(_) => {
                let why = "links are not fetched; send the file's contents";
                return Err(A2AError::new(error_code::CONTENT_TYPE_NOT_SUPPORTED, why));
            }
            PartContent::Text(text) => text.as_bytes(),
            PartContent::Raw(bytes) => bytes,
        };
        if let (Ok(text), TextFiles::InText) = (str::from_utf8(bytes), text_files) {
            texts.push(title + &fence("file", text));
            continue;
        }
        let name = part.filename.as_ref().and_then(|path| path.rsplit('/').next());
        let name = name.map_or_else(|| format!("attachment-{}", files.len() + 1), str::to_owned);
        Attachment::check(&name, bytes.len() as u64)
            .map_err(|problem| A2AError::invalid_params(problem.with_hint()))?;
        files.push((name, bytes.to_vec()));
    }
    if files.len() > Attachment::MOST {
        return Err(A2AError::invalid_params(format!(
            "a message can have at most {} attachments",
            Attachment::MOST
        )));
    }
    Ok(Contents { text: texts.join("\n\n"), files })
}

/// Reads the request's settings, with `text` in the field `text_field`.
pub fn with_settings<T: DeserializeOwned>(
    request: &SendMessageRequest,
    text_field: &str,
    text: String,
) -> Result<T, A2AError> {
    let settings = [&request.metadata, &request.message.metadata]
        .into_iter()
        .flatten()
        .find_map(|it| it.get(METADATA_KEY));
    let mut fields = match settings.cloned().map(whole_numbers) {
        None => serde_json::Map::new(),
        Some(Value::Object(fields)) if !fields.contains_key("position") => fields,
        Some(_) => {
            let message =
                format!("metadata.{METADATA_KEY} takes an object with a task's settings, less `position`");
            return Err(A2AError::invalid_params(message));
        }
    };
    fields.insert(text_field.into(), text.into());
    serde_path_to_error::deserialize(Value::Object(fields)).map_err(|error| {
        A2AError::invalid_params(format!("metadata.{METADATA_KEY}: {}", headline(&error.to_string(), 400)))
    })
}
