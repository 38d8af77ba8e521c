//! Replacing parts of a shell command's words, whatever way they are quoted.

use std::ops::Range;

/// A range of a text, and what to put there.
pub(super) type Edit = (Range<usize>, String);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Quote {
    None,
    Single,
    Double,
}

impl Quote {
    fn mark(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Single => "'",
            Self::Double => "\"",
        }
    }

    /// How `text` is written between these quotes.
    fn escape(self, text: &str) -> String {
        let written = text.chars().map(|c| match self {
            Self::Single if c == '\'' => r"'\''".to_owned(),
            Self::Double if "\"$`\\".contains(c) => format!("\\{c}"),
            Self::None if c == '\n' => "'\n'".to_owned(),
            Self::None if !c.is_alphanumeric() && !"/._-+@%,:".contains(c) => format!("\\{c}"),
            _ => c.to_string(),
        });
        written.collect()
    }
}

/// A word without its quotes.
#[derive(Default)]
struct Word {
    text: String,
    /// For each byte of the text, where its character is in the command and which quotes it is in.
    origins: Vec<(Range<usize>, Quote)>,
}

/// Makes the edits that `edit_word` gives for each word, and leaves the rest of the command as it is.
pub(super) fn rewrite(command: &str, edit_word: &dyn Fn(&str) -> Vec<Edit>) -> String {
    let mut rewritten = command.to_owned();
    for (range, text) in edits(command, edit_word).into_iter().rev() {
        rewritten.replace_range(range, &text);
    }
    rewritten
}

fn edits(command: &str, edit_word: &dyn Fn(&str) -> Vec<Edit>) -> Vec<Edit> {
    let words = words(command);
    let mut found = Vec::new();
    for (number, word) in words.iter().enumerate() {
        // The script of `sh -c` is unquoted twice.
        let is_script = matches!(&words[..number], [.., shell, flag]
            if shell.text.ends_with("sh") && flag.text.starts_with('-') && flag.text.ends_with('c'));
        for (range, text) in if is_script { edits(&word.text, edit_word) } else { edit_word(&word.text) } {
            let (first, opened) = &word.origins[range.start];
            let (last, closed) = &word.origins[range.end - 1];
            let change =
                if opened == closed { String::new() } else { [opened.mark(), closed.mark()].concat() };
            found.push((first.start..last.end, opened.escape(&text) + &change));
        }
    }
    found
}

fn words(command: &str) -> Vec<Word> {
    let mut words = vec![Word::default()];
    let mut quote = Quote::None;
    // The quotes that are open around each bracket, since quoting starts afresh inside `$(…)`.
    let mut outer = Vec::new();
    let mut chars = command.char_indices().peekable();
    while let Some((start, c)) = chars.next() {
        let next = chars.peek().map(|(_, next)| *next);
        let is_word_start = words.last().is_some_and(|word| word.text.is_empty());
        let (at, c) = match (quote, c) {
            (Quote::None, '\'' | '"') => {
                quote = if c == '"' { Quote::Double } else { Quote::Single };
                continue;
            }
            (Quote::Single, '\'') | (Quote::Double, '"') => {
                quote = Quote::None;
                continue;
            }
            (Quote::None, '#') if is_word_start => {
                chars.find(|(_, c)| *c == '\n');
                continue;
            }
            (Quote::None, '\\') => chars.next().unwrap_or((start, c)),
            (Quote::Double, '\\') => {
                chars.next_if(|(_, next)| "\"$`\\".contains(*next)).unwrap_or((start, c))
            }
            (Quote::Double, '$') if next == Some('(') => {
                chars.next();
                outer.push(std::mem::replace(&mut quote, Quote::None));
                words.push(Word::default());
                continue;
            }
            (Quote::None, _) if c.is_ascii_whitespace() || ";&|<>()`".contains(c) => {
                match c {
                    '(' => outer.push(Quote::None),
                    ')' => quote = outer.pop().unwrap_or(Quote::None),
                    _ => {}
                }
                if !is_word_start {
                    words.push(Word::default());
                }
                continue;
            }
            _ => (start, c),
        };
        if let Some(word) = words.last_mut() {
            word.text.push(c);
            word.origins.resize(word.text.len(), (start..at + c.len_utf8(), quote));
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shell_reads_a_replacement_as_it_is_in_every_kind_of_quotes() {
        const NEW: &str = r#"/it's "$new" \ é"#;
        let edit = |word: &str| {
            word.match_indices("/o ld").map(|(at, old)| (at..at + old.len(), NEW.to_owned())).collect()
        };
        for command in [
            r"printf %s /o\ ld/x",
            r"printf %s '/o ld/x'",
            r#"printf %s "/o ld"/x"#,
            r#"printf %s /o' 'l"d/x""#,
            r#"A='/o ld'; printf %s "$A/x""#,
            r#"printf %s "$(printf %s '/o ld')/x""#,
            r#"/bin/sh -ec 'printf %s "/o ld/x"'"#,
            r#"/bin/sh -c "printf %s '/o ld/x'""#,
            "# it's a comment\nprintf %s '/o ld/x'",
        ] {
            let rewritten = rewrite(command, &edit);
            let output = std::process::Command::new("/bin/sh").args(["-c", &rewritten]).output().unwrap();
            assert_eq!(String::from_utf8_lossy(&output.stdout), format!("{NEW}/x"), "{rewritten}");
        }
    }
}
