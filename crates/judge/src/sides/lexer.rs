//! Finds the comments and strings of a program.

use std::ops::Range;

use super::language::Language::{self, *};

/// A regular expression that is longer than this is taken for a division, which keeps the search linear.
const LONGEST_REGEX: usize = 1000;

#[derive(Default)]
pub struct Spans {
    /// A comment that runs to the end of its line stops before the line break.
    pub comments: Vec<Range<usize>>,
    /// With their quotes. Regular expressions, characters and here-documents count as strings.
    pub strings: Vec<Range<usize>>,
}

pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii()
}

pub fn scan(language: Language, text: &str, start: usize) -> Spans {
    let mut spans = Spans::default();
    if matches!(language, Plain | OtherProgram) {
        return spans;
    }
    let lexer = Lexer { language, text, bytes: text.as_bytes() };
    let mut here_document = None;
    let mut at = start;
    while at < text.len() {
        if let Some(end) = lexer.comment(at) {
            spans.comments.push(at..end);
            at = end;
        } else if let Some(end) = lexer.string(at) {
            spans.strings.push(at..end);
            at = end;
        } else if let Some(label) = here_document.take_if(|_| lexer.bytes[at] == b'\n') {
            let end = lexer.here_document_end(at + 1, label);
            spans.strings.push(at..end);
            at = end;
        } else {
            here_document = here_document.or_else(|| lexer.here_document_label(at));
            at += if lexer.bytes[at] == b'\\' { 2 } else { 1 };
        }
    }
    spans
}

/// Each method that takes `at` gives the end of what starts there, or `None` if no such thing starts there.
struct Lexer<'a> {
    language: Language,
    text: &'a str,
    bytes: &'a [u8],
}

impl<'a> Lexer<'a> {
    fn has(&self, at: usize, expected: &str) -> bool {
        self.bytes.get(at..).is_some_and(|rest| rest.starts_with(expected.as_bytes()))
    }

    fn before(&self, at: usize) -> u8 {
        at.checked_sub(1).map_or(b'\n', |before| self.bytes[before])
    }

    fn line_end(&self, at: usize) -> usize {
        (at..self.bytes.len())
            .find(|&at| self.has(at, "\n") || self.has(at, "\r\n"))
            .unwrap_or(self.bytes.len())
    }

    fn comment(&self, at: usize) -> Option<usize> {
        match (self.bytes[at], self.language) {
            (b'#', Python | Ruby) => Some(self.line_end(at)),
            (b'#', Php) if !self.has(at, "#[") => Some(self.line_end(at)),
            (b'#', JavaScript) if at == 0 => Some(self.line_end(at)),
            (b'#', Shell | Script | Config) if self.before(at).is_ascii_whitespace() => {
                Some(self.line_end(at))
            }
            (b'/', Python | Ruby | Shell | Script | Config) => None,
            (b'/', _) if self.has(at, "//") => Some(self.line_end(at)),
            (b'/', _) if self.has(at, "/*") => Some(self.block_comment_end(at + 2)),
            _ => None,
        }
    }

    fn block_comment_end(&self, mut at: usize) -> usize {
        let mut depth = 1;
        while at < self.bytes.len() && depth > 0 {
            if self.has(at, "*/") {
                depth -= 1;
                at += 1;
            } else if matches!(self.language, Rust | Kotlin) && self.has(at, "/*") {
                depth += 1;
                at += 1;
            }
            at += 1;
        }
        at
    }

    fn string(&self, at: usize) -> Option<usize> {
        match (self.bytes[at], self.language) {
            (b'r', Rust) => self.raw_string(at),
            (b'\'', Rust) => self.character(at),
            (b'/', JavaScript | Ruby) => self.regex(at),
            (b'`', JavaScript) => Some(self.template_end(at + 1)),
            (b'`', Go | Kotlin) => Some(self.end_of(at + 1, "`", false)),
            (b'"', Python) if self.has(at, "\"\"\"") => Some(self.end_of(at + 3, "\"\"\"", true)),
            (b'\'', Python) if self.has(at, "'''") => Some(self.end_of(at + 3, "'''", true)),
            (b'"', Java | Kotlin | CSharp | CLike | Config) if self.has(at, "\"\"\"") => {
                Some(self.end_of(at + 3, "\"\"\"", self.language == Java))
            }
            (b'"', CSharp) if self.before(at) == b'@' => Some(self.end_of(at + 1, "\"", false)),
            (b'"', Rust | Ruby | Php | Shell) => Some(self.end_of(at + 1, "\"", true)),
            (b'\'', Ruby | Php | Shell) => Some(self.end_of(at + 1, "'", self.language != Shell)),
            (quote @ (b'"' | b'\''), _) => self.one_line_string(at + 1, quote),
            _ => None,
        }
    }

    /// The place after the next `closer`, or the end of the text.
    fn end_of(&self, mut at: usize, closer: &str, has_escapes: bool) -> usize {
        while at < self.bytes.len() {
            if self.has(at, closer) {
                return at + closer.len();
            }
            at += if has_escapes && self.bytes[at] == b'\\' { 2 } else { 1 };
        }
        self.bytes.len()
    }

    /// A quote with no partner on its line starts no string. It may be an apostrophe in JSX.
    fn one_line_string(&self, mut at: usize, quote: u8) -> Option<usize> {
        loop {
            match *self.bytes.get(at)? {
                b'\n' => return None,
                b'\\' => at += if self.has(at + 1, "\r\n") { 3 } else { 2 },
                byte if byte == quote => return Some(at + 1),
                _ => at += 1,
            }
        }
    }

    fn raw_string(&self, at: usize) -> Option<usize> {
        if is_word_byte(self.before(at)) && !matches!(self.before(at), b'b' | b'c') {
            return None;
        }
        let hashes = self.bytes[at + 1..].iter().take(255).take_while(|&&byte| byte == b'#').count();
        let quote = at + 1 + hashes;
        self.has(quote, "\"").then(|| self.end_of(quote + 1, &format!("\"{}", "#".repeat(hashes)), false))
    }

    /// A Rust character, as opposed to a lifetime.
    fn character(&self, at: usize) -> Option<usize> {
        let first = self.text[at + 1..].chars().next()?;
        let end = at + 1 + first.len_utf8();
        if first == '\\' {
            self.one_line_string(at + 1, b'\'')
        } else {
            self.has(end, "'").then_some(end + 1)
        }
    }

    fn regex(&self, start: usize) -> Option<usize> {
        let before = self.text[..start].trim_end();
        let expects_value = before.ends_with(['(', ',', '=', ':', '[', '!', '&', '|', '?', '{', ';', '~'])
            || before.ends_with("=>")
            || before.ends_with("return");
        if !expects_value {
            return None;
        }
        let mut is_in_class = false;
        let mut at = start + 1;
        while at < start + LONGEST_REGEX {
            match *self.bytes.get(at)? {
                b'\n' => return None,
                b'\\' => at += 1,
                b'[' => is_in_class = true,
                b']' => is_in_class = false,
                b'/' if !is_in_class => return Some(at + 1),
                _ => {}
            }
            at += 1;
        }
        None
    }

    /// A template may hold expressions, and those may hold templates.
    fn template_end(&self, mut at: usize) -> usize {
        let mut open = vec![b'`'];
        while let (Some(&innermost), Some(&byte)) = (open.last(), self.bytes.get(at)) {
            match (innermost, byte) {
                (_, b'\\') => at += 1,
                (b'`', b'`') | (b'{', b'}') => drop(open.pop()),
                (b'`', b'$') if self.has(at, "${") => {
                    open.push(b'{');
                    at += 1;
                }
                (b'{', b'{' | b'`') => open.push(byte),
                (b'{', b'"' | b'\'') => at = self.one_line_string(at + 1, byte).map_or(at, |end| end - 1),
                (b'{', b'/') => at = self.regex(at).map_or(at, |end| end - 1),
                _ => {}
            }
            at += 1;
        }
        at.min(self.bytes.len())
    }

    fn here_document_label(&self, at: usize) -> Option<&'a str> {
        if !matches!(self.language, Ruby | Php | Shell) || !self.has(at, "<<") {
            return None;
        }
        let label = regex!(r#"^<<[<~-]?['"]?([A-Z][A-Z_0-9]+)"#).captures(&self.text[at..])?.get(1)?;
        Some(label.as_str())
    }

    fn here_document_end(&self, mut at: usize, label: &str) -> usize {
        for line in self.text[at..].split_inclusive('\n') {
            if let Some(rest) = line.trim_start().strip_prefix(label) {
                return at + line.len() - rest.len();
            }
            at += line.len();
        }
        at
    }
}
