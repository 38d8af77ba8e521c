//! Keeping an attempt's token out of its log and answer, which every member of a board can read.

const STAND_IN: &str = "[token]";

/// Hides a secret in a stream, however the stream is cut.
#[derive(Clone)]
pub(super) struct Mask {
    secret: Option<String>,
    /// What may turn out to be the secret's start.
    held: Vec<u8>,
}

impl Mask {
    pub fn new(secret: Option<&str>) -> Self {
        Self { secret: secret.filter(|secret| !secret.is_empty()).map(String::from), held: Vec::new() }
    }

    /// For a text that is whole.
    pub fn hide(&self, text: &str) -> String {
        self.secret.as_ref().map_or_else(|| text.to_owned(), |secret| text.replace(secret, STAND_IN))
    }

    /// What can be passed on of the stream so far.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let Some(secret) = self.secret.as_ref().map(String::as_bytes) else { return bytes.to_vec() };
        let all = [&std::mem::take(&mut self.held), bytes].concat();
        let (mut rest, mut shown) = (all.as_slice(), Vec::with_capacity(all.len()));
        while let Some(at) = rest.iter().position(|&byte| byte == secret[0]) {
            shown.extend(&rest[..at]);
            rest = &rest[at..];
            if let Some(after) = rest.strip_prefix(secret) {
                shown.extend(STAND_IN.as_bytes());
                rest = after;
            } else if secret.starts_with(rest) {
                self.held = rest.to_vec();
                return shown;
            } else {
                shown.push(secret[0]);
                rest = &rest[1..];
            }
        }
        shown.extend(rest);
        shown
    }

    /// The stream's last bytes, which were not the secret after all.
    pub fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_secret_is_hidden_and_the_rest_kept_however_the_stream_is_cut() {
        let stream = b"ccb_12=cb_12cb_12 \xff cb_1 cb_";
        for size in 1..=stream.len() {
            let mut mask = Mask::new(Some("cb_12"));
            let mut shown: Vec<u8> = stream.chunks(size).flat_map(|piece| mask.push(piece)).collect();
            shown.extend(mask.finish());
            assert_eq!(shown, b"c[token]=[token][token] \xff cb_1 cb_");
        }
    }
}
