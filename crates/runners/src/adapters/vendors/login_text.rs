//! A login file as JSON, and back. Droid's is encrypted, so it stands for one token that changes at each refresh.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

const ENCRYPTED: &str = "encrypted";

/// `None` if the file is incomplete.
pub(super) fn parse(login: &[u8]) -> Option<Value> {
    let json = serde_json::from_slice(login).ok().filter(Value::is_object);
    json.or_else(|| {
        let text = str::from_utf8(login).ok().filter(|text| is_encrypted(text))?;
        Some(json!({"type": ENCRYPTED, "refresh": text}))
    })
}

pub(super) fn text(login: &Value) -> String {
    let encrypted = login["refresh"].as_str().filter(|_| login["type"] == ENCRYPTED);
    encrypted.map_or_else(|| login.to_string(), String::from)
}

/// A nonce, a tag and a ciphertext, each in Base64, with colons between them.
fn is_encrypted(text: &str) -> bool {
    let size = |part| BASE64_STANDARD.decode(part).map_or(0, |bytes| bytes.len());
    matches!(Vec::from_iter(text.trim().split(':').map(size))[..], [16, 16, size] if size > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_encrypted_login_comes_back_as_it_was_unless_it_is_cut_short() {
        let login = format!("{0}:{0}:{0}", BASE64_STANDARD.encode([7; 16]));
        assert_eq!(text(&parse(login.as_bytes()).unwrap()), login);
        assert_eq!(parse(&login.as_bytes()[..50]), None);
    }
}
