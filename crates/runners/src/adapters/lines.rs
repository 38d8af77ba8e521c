//! Splitting a stream into lines, in bounded memory.

/// Longer than any reply that a model gives at once.
pub(super) const MAX_LINE: usize = 4 << 20;

#[derive(Debug, Default)]
pub(super) struct Lines {
    partial: Vec<u8>,
    overlong: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Line {
    Text(String),
    /// Longer than [`MAX_LINE`], and dropped.
    Overlong,
}

impl Lines {
    /// The lines that `bytes` completes.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Line> {
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.overlong |= self.partial.len() + piece.len() > MAX_LINE;
            if !self.overlong {
                self.partial.extend(piece);
            }
            if piece.ends_with(b"\n") {
                lines.extend(self.finish());
            }
        }
        lines
    }

    /// The last line, if the stream ended in the middle of one.
    pub fn finish(&mut self) -> Option<Line> {
        let Self { partial, overlong } = std::mem::take(self);
        if overlong {
            return Some(Line::Overlong);
        }
        let text = partial.trim_ascii_end();
        (!text.is_empty()).then(|| Line::Text(String::from_utf8_lossy(text).into_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_may_be_split_between_reads() {
        let mut lines = Lines::default();
        assert_eq!(lines.push(b"caf\xc3"), []);
        assert_eq!(lines.push(b"\xa9\r\n\n\xff"), [Line::Text("café".into())]);
        assert_eq!(lines.finish(), Some(Line::Text("\u{fffd}".into())));
    }

    #[test]
    fn an_overlong_line_is_dropped_and_the_next_is_read() {
        let mut lines = Lines::default();
        for _ in 0..3 {
            assert_eq!(lines.push(&vec![b'x'; MAX_LINE]), []);
        }
        assert_eq!(lines.partial.len(), MAX_LINE);
        assert_eq!(lines.push(b"x\nnext\n"), [Line::Overlong, Line::Text("next".into())]);
    }
}
