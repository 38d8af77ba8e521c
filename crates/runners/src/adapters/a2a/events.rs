//! Splitting a stream of Server-Sent Events, in bounded memory.

use crate::adapters::Failure;
use crate::adapters::http::too_long;
use crate::adapters::lines::MAX_LINE;

#[derive(Default)]
pub(super) struct Events {
    line: Vec<u8>,
    data: Vec<u8>,
}

impl Events {
    /// The data of each event that `bytes` completes.
    pub fn push(&mut self, bytes: &[u8]) -> Result<Vec<String>, Failure> {
        let mut events = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece);
            if self.line.len() + self.data.len() > MAX_LINE {
                return Err(too_long());
            }
            if !piece.ends_with(b"\n") {
                continue;
            }
            let line = std::mem::take(&mut self.line);
            if let Some(data) = line.strip_prefix(b"data:") {
                self.data.extend(data);
            } else if line.trim_ascii().is_empty() {
                let data = String::from_utf8_lossy(std::mem::take(&mut self.data).trim_ascii()).into_owned();
                events.extend((!data.is_empty()).then_some(data));
            }
        }
        Ok(events)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_found_however_the_stream_is_cut() {
        let stream = ": ping\r\n\r\nid: 1\r\ndata: \"é\"\r\n\r\ndata:[1,\ndata:2]\n\ndata: cut".as_bytes();
        for size in 1..stream.len() {
            let mut events = Events::default();
            let found: Vec<_> = stream.chunks(size).flat_map(|piece| events.push(piece).unwrap()).collect();
            assert_eq!(found, ["\"é\"", "[1,\n2]"]);
        }
    }
}
