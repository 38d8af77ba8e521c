//! Telling from a server's count of tokens that it has dropped a part of the prompt, as local servers do without a word.

/// No server cuts a prompt shorter than this, so a lower count is of something else, such as the part that was not cached.
const SHORTEST_CUT: u64 = 1000;

#[derive(Default)]
pub(super) struct PromptSize {
    bytes: u64,
    /// Runs of letters or digits. The usual tokenizers join no two of them, so the prompt has at least this many tokens.
    words: u64,
}

impl PromptSize {
    pub fn of<'a>(messages: impl Iterator<Item = &'a str>) -> Self {
        messages.fold(Self::default(), |size, text| {
            let words = text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
            Self { bytes: size.bytes + text.len() as u64, words: size.words + words.count() as u64 }
        })
    }

    /// Whether a server that has read this many tokens has left some out.
    pub fn was_cut_to(&self, read: u64, is_ollama: bool) -> bool {
        // The margin is for a tokenizer that does join some words.
        let is_too_few = read < self.words * 3 / 4;
        // Ollama's contexts are powers of two. It cuts to one, or since it runs llama-server to a little over half of one
        // (`contextShiftPromptLimit` in v0.33).
        let is_at_ollamas_cut = (read.saturating_sub(3)..=read.saturating_add(1)).any(u64::is_power_of_two);
        read >= SHORTEST_CUT && (is_too_few || (is_ollama && is_at_ollamas_cut && self.bytes > 4 * read))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_shows_in_a_count_that_is_too_low_or_at_ollamas_mark() {
        for (words, read, is_ollama, was_cut) in [
            (9000, 4096, false, true),
            (9000, 9000, false, false),
            (9000, 12, true, false),
            (2500, 2051, true, true),
            (2500, 2051, false, false),
            (1000, 2051, true, false),
        ] {
            let size = PromptSize::of(["word ".repeat(words).as_str()].into_iter());
            assert_eq!(size.was_cut_to(read, is_ollama), was_cut, "{words} words as {read} tokens");
        }
    }
}
