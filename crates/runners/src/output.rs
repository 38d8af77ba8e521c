//! Keeping the output of a program in bounded memory.

use std::collections::VecDeque;

use callboard_core::text;

/// The start and the end of a stream of any length.
#[derive(Debug)]
pub struct Ends {
    head: Vec<u8>,
    head_room: usize,
    tail: VecDeque<u8>,
    tail_room: usize,
    dropped: u64,
}

impl Ends {
    pub fn new(head_room: usize, tail_room: usize) -> Self {
        Self { head: Vec::new(), head_room, tail: VecDeque::new(), tail_room, dropped: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.head_room));
        self.head.extend(head);
        self.head_room -= head.len();
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.tail_room);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    /// Takes what has arrived of the start, which no later output can change.
    pub fn take_head(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.head)
    }

    /// What has not been taken yet, with a line where bytes were dropped.
    pub fn into_bytes(mut self) -> Vec<u8> {
        if self.dropped > 0 {
            self.head.extend(text::gap(self.dropped).bytes());
        }
        self.head.extend(self.tail);
        self.head
    }

    pub fn into_text(self) -> String {
        String::from_utf8_lossy(&self.into_bytes()).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(pieces: &[&[u8]]) -> String {
        let mut ends = Ends::new(3, 4);
        pieces.iter().for_each(|piece| ends.push(piece));
        ends.into_text()
    }

    #[test]
    fn short_output_is_kept_whole() {
        assert_eq!(kept(&[b"ab", b"cde", b"f\xff"]), "abcdef\u{fffd}");
    }

    #[test]
    fn long_output_keeps_both_ends_and_says_what_is_missing() {
        assert_eq!(kept(&[b"ab", b"cdefghijkl", b"mn"]), "abc\n[… 7 bytes left out …]\nklmn");
    }
}
