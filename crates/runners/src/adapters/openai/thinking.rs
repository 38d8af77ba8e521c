//! Keeping a model's `<think>` block out of its answer. Only one at the very start counts: any other is part of the text.

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Default)]
pub(super) struct Thinking {
    place: Place,
    /// Text that may be the start of a tag.
    held: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    AtStart,
    InBlock,
    AfterBlock,
    InAnswer,
}

impl Thinking {
    /// Takes the next piece of the reply, and gives what is now known to belong to the answer.
    pub fn push(&mut self, piece: &str) -> String {
        self.held += piece;
        if self.place == Place::AtStart {
            match self.held.trim_start() {
                text if text.starts_with(OPEN) => self.place = Place::InBlock,
                text if OPEN.starts_with(text) && self.held.len() < 1024 => return String::new(),
                _ => self.place = Place::InAnswer,
            }
        }
        if self.place == Place::InBlock {
            let Some(at) = self.held.find(CLOSE) else {
                self.held.drain(..self.held.floor_char_boundary(self.held.len().saturating_sub(CLOSE.len())));
                return String::new();
            };
            self.held.drain(..at + CLOSE.len());
            self.place = Place::AfterBlock;
        }
        if self.place == Place::AfterBlock {
            self.held = self.held.trim_start().to_owned();
            if !self.held.is_empty() {
                self.place = Place::InAnswer;
            }
        }
        std::mem::take(&mut self.held)
    }

    /// The rest of the answer, once the reply is over.
    pub fn finish(&mut self) -> String {
        if self.place == Place::AtStart { std::mem::take(&mut self.held) } else { String::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_opening_block_is_left_out_however_the_reply_is_cut() {
        for (reply, answer) in [
            ("\n<think>Größe? </thinking> 世界</think>\n\n{\"a\": 1}", "{\"a\": 1}"),
            ("Write <think>x</think> first.", "Write <think>x</think> first."),
            ("<think></think>a <think>b</think>", "a <think>b</think>"),
            (" <thin", " <thin"),
            ("<think>no end", ""),
        ] {
            let letters = Vec::from_iter(reply.chars());
            for size in 1..=letters.len() {
                let mut thinking = Thinking::default();
                let said: String =
                    letters.chunks(size).map(|it| thinking.push(&String::from_iter(it))).collect();
                assert_eq!(said + &thinking.finish(), answer, "{reply:?} in pieces of {size}");
            }
        }
    }
}
