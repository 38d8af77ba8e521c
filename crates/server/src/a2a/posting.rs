//! The task that an A2A message asks for.

use a2a::{A2AError, SendMessageRequest};
use callboard_core::board::Posting;

use super::message;

/// A task's A2A context is stored as a label: this prefix, and then the context's id.
pub const CONTEXT_LABEL: &str = "a2a-context:";
const MAX_ID_BYTES: usize = 128;

/// The posting of `text`, and the key that makes sending the same message again harmless.
pub fn read(request: &SendMessageRequest, text: String) -> Result<(Posting, String), A2AError> {
    let mut posting: Posting = message::with_settings(request, "task", text)?;
    if let Some(context) = request.message.context_id.as_deref().filter(|id| !id.is_empty()) {
        posting.labels.push(format!("{CONTEXT_LABEL}{}", id("contextId", context)?));
    }
    Ok((posting, format!("a2a:{}", id("messageId", &request.message.message_id)?)))
}

fn id<'a>(field: &str, id: &'a str) -> Result<&'a str, A2AError> {
    if (1..=MAX_ID_BYTES).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(id);
    }
    Err(A2AError::invalid_params(format!("`{field}` takes 1 to {MAX_ID_BYTES} visible ASCII characters")))
}
