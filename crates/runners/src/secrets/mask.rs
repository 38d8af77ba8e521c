//! Replacing known secrets in a text or a stream.

use std::cmp::Reverse;
use std::sync::Arc;

use super::{MIN_BYTES, Secrets};

pub(super) const STAND_IN: &str = "[secret]";

/// Hides secrets in one stream, however the stream is cut. Each stream needs a clone of its own.
#[derive(Clone)]
pub struct Mask {
    /// The secrets, grouped by their first byte. Within a group the longest comes first.
    secrets: Arc<[Vec<String>; 256]>,
    /// The bytes that are held back because they may be the start of a secret.
    held: Vec<u8>,
}

impl Mask {
    pub(super) fn new(secrets: impl IntoIterator<Item = String>) -> Self {
        let mut sorted: Vec<String> = secrets.into_iter().collect();
        sorted.sort_by(|one, other| (Reverse(one.len()), one).cmp(&(Reverse(other.len()), other)));
        sorted.dedup();
        let mut secrets = [const { Vec::new() }; 256];
        for secret in sorted {
            secrets[usize::from(secret.as_bytes()[0])].push(secret);
        }
        Self { secrets: Arc::new(secrets), held: Vec::new() }
    }

    /// A mask that hides `more` too, also as JSON writes them.
    #[must_use]
    pub fn with(&self, more: &Secrets) -> Self {
        let spellings = more.iter().flat_map(|secret| {
            let json = serde_json::Value::from(secret).to_string();
            [secret.to_owned(), json[1..json.len() - 1].to_owned()]
        });
        Self::new(self.secrets.iter().flatten().cloned().chain(spellings))
    }

    /// The secrets that it hides.
    pub fn secrets(&self) -> Secrets {
        self.secrets.iter().flatten().cloned().collect()
    }

    /// Hides the secrets in a text, including one that was cut off where the text was shortened with `…`.
    pub fn hide(&self, text: &str) -> String {
        let (shown, _) = self.scan(text.as_bytes(), true);
        let shown = String::from_utf8_lossy(&shown);
        let pieces = shown.split_inclusive('…').map(|piece| {
            match piece.strip_suffix('…').and_then(|before| self.without_partial_secret(before)) {
                Some(kept) => format!("{kept}{STAND_IN}…"),
                None => piece.to_owned(),
            }
        });
        pieces.collect()
    }

    fn without_partial_secret<'t>(&self, text: &'t str) -> Option<&'t str> {
        let starts = self.secrets.iter().flatten().flat_map(|secret| {
            (MIN_BYTES..secret.len().min(text.len() + 1)).filter_map(|length| secret.get(..length))
        });
        starts.filter_map(|start| text.strip_suffix(start)).min_by_key(|kept| kept.len())
    }

    /// What can be passed on of the stream so far.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let all = [&self.held, bytes].concat();
        let (shown, undecided) = self.scan(&all, false);
        self.held = undecided.to_vec();
        shown
    }

    /// The stream's last bytes.
    pub fn finish(&mut self) -> Vec<u8> {
        let held = std::mem::take(&mut self.held);
        self.scan(&held, true).0
    }

    /// What can be shown of `bytes`, and the rest, which depends on what follows.
    fn scan<'b>(&self, bytes: &'b [u8], is_last: bool) -> (Vec<u8>, &'b [u8]) {
        let (mut shown, mut rest) = (Vec::with_capacity(bytes.len()), bytes);
        let secrets: &[Vec<String>; 256] = &self.secrets;
        while let Some(at) = rest.iter().position(|&byte| !secrets[byte as usize].is_empty()) {
            shown.extend_from_slice(&rest[..at]);
            rest = &rest[at..];
            let mut candidates = secrets[rest[0] as usize].iter().map(String::as_bytes);
            match candidates.find(|it| rest.starts_with(it) || (!is_last && it.starts_with(rest))) {
                Some(secret) if secret.len() > rest.len() => return (shown, rest),
                Some(secret) => {
                    shown.extend_from_slice(STAND_IN.as_bytes());
                    rest = &rest[secret.len()..];
                }
                None => {
                    shown.push(rest[0]);
                    rest = &rest[1..];
                }
            }
        }
        shown.extend_from_slice(rest);
        (shown, &[])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_hidden_and_the_rest_kept_however_the_stream_is_cut() {
        let stream = b"ccb_12=cb_12cb_1234 \xff cb_1 b_1x cb_123";
        for size in 1..=stream.len() {
            let mut mask = Mask::new(["cb_12", "cb_1234", "b_1x"].map(String::from));
            let mut shown: Vec<u8> = stream.chunks(size).flat_map(|piece| mask.push(piece)).collect();
            shown.extend(mask.finish());
            assert_eq!(shown, b"c[secret]=[secret][secret] \xff cb_1 [secret] [secret]3");
        }
    }

    #[test]
    fn a_secret_that_a_shortened_message_cuts_in_two_is_hidden() {
        let mask = Mask::new(["key-0123456789".to_owned()]);
        assert_eq!(mask.hide("no key-01234567… the key… é"), "no [secret]… the key… é");
    }
}
