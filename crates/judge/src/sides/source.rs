//! A program's text beside a copy in which comments and strings cannot be mistaken for code.

use std::collections::HashMap;
use std::ops::Range;

use super::language::Language;
use super::lexer::{self, is_word_byte};

pub struct Source<'a> {
    pub language: Language,
    pub text: &'a str,
    /// ASCII of the same length as `text`, so that a place in one is the same place in the other. A comment is
    /// spaces. A string is `"000"`, or `"sss"` if it has expressions inside, and has no line breaks.
    pub code: String,
    /// Where the text starts, after any byte order mark.
    pub start: usize,
    pub comments: Vec<Range<usize>>,
    strings: Vec<Range<usize>>,
    closers: HashMap<usize, usize>,
    pub is_balanced: bool,
}

impl<'a> Source<'a> {
    pub fn new(language: Language, text: &'a str) -> Self {
        let start = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        let spans = lexer::scan(language, text, start);
        let mut code: Vec<u8> = text.bytes().map(|byte| if byte.is_ascii() { byte } else { b'x' }).collect();
        // A byte order mark becomes white space that does not count as indentation.
        code[..start].fill(b'\r');
        for comment in &spans.comments {
            code[comment.clone()].fill(b' ');
        }
        for string in &spans.strings {
            code[string.clone()].fill(if interpolates(language, text, string) { b's' } else { b'0' });
            code[string.start] = b'"';
            code[string.end - 1] = b'"';
        }
        let code = String::from_utf8(code).expect("every byte is ASCII");
        let code = code.replace("\\\r\n", "   ").replace("\\\n", "  ");
        let (closers, is_balanced) = match_brackets(&code);
        Self {
            language,
            text,
            code,
            start,
            comments: spans.comments,
            strings: spans.strings,
            closers,
            is_balanced,
        }
    }

    pub fn all(&self) -> Range<usize> {
        self.start..self.text.len()
    }

    /// The byte of `code` at a place, or 0 beyond its end.
    pub fn byte(&self, at: usize) -> u8 {
        self.code.as_bytes().get(at).copied().unwrap_or(0)
    }

    pub fn code_in(&self, range: &Range<usize>) -> &str {
        self.code.get(range.clone()).unwrap_or_default()
    }

    pub fn text_in(&self, range: &Range<usize>) -> &'a str {
        self.text.get(range.clone()).unwrap_or_default()
    }

    /// The place after the byte at `at`, or after its partner if it opens a bracket.
    pub fn step(&self, at: usize) -> usize {
        match self.byte(at) {
            b'(' | b'[' | b'{' => self.closers.get(&at).unwrap_or(&at) + 1,
            _ => at + 1,
        }
    }

    /// What is between the bracket at `at` and its partner.
    pub fn inside(&self, at: usize) -> Range<usize> {
        at + 1..self.closers.get(&at).copied().unwrap_or(at + 1)
    }

    /// The places in a range that are not inside brackets. An opening bracket is among them.
    pub fn top_level(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(range.start), |&at| Some(self.step(at)))
            .take_while(move |&at| at < range.end)
    }

    /// The first of `bytes` in a range that is not inside brackets.
    pub fn find(&self, range: Range<usize>, bytes: &[u8]) -> Option<usize> {
        self.top_level(range).find(|&at| bytes.contains(&self.byte(at)))
    }

    /// The first place from `at` that is neither white space nor a comment.
    pub fn skip_space(&self, at: usize) -> usize {
        self.code.len() - self.code_in(&(at..self.code.len())).trim_ascii_start().len()
    }

    pub fn trim(&self, range: Range<usize>) -> Range<usize> {
        let end = range.start + self.code_in(&range).trim_ascii_end().len();
        self.skip_space(range.start).min(end)..end
    }

    /// The name or number that starts at `at`, which is empty if there is none.
    pub fn word_at(&self, at: usize) -> &str {
        let rest = self.code_in(&(at..self.code.len()));
        &rest[..rest.bytes().take_while(|&byte| is_word_byte(byte)).count()]
    }

    /// The names and numbers in a range, each with its place.
    pub fn words(&self, range: &Range<usize>) -> impl Iterator<Item = (usize, &str)> + use<'_, 'a> {
        let start = range.start;
        let words = regex!(r"[A-Za-z0-9_$]+").find_iter(self.code_in(range));
        words.map(move |word| (start + word.start(), word.as_str()))
    }

    pub fn string_at(&self, at: usize) -> Option<Range<usize>> {
        let index = self.strings.binary_search_by_key(&at, |string| string.start).ok()?;
        Some(self.strings[index].clone())
    }

    /// The comments that start in a range.
    pub fn comments_in(&self, range: &Range<usize>) -> &[Range<usize>] {
        let first = self.comments.partition_point(|comment| comment.start < range.start);
        let rest = &self.comments[first..];
        &rest[..rest.partition_point(|comment| comment.start < range.end)]
    }

    /// The spaces and tabs before `at`, if nothing else is before it on its line.
    pub fn indentation(&self, at: usize) -> Option<&str> {
        let before = self.code[..at].trim_end_matches([' ', '\t']);
        (before.is_empty() || before.ends_with(['\n', '\r'])).then(|| &self.code[before.len()..at])
    }

    pub fn line_break(&self) -> &'static str {
        if self.text.split_once('\n').is_some_and(|(line, _)| line.ends_with('\r')) { "\r\n" } else { "\n" }
    }

    /// The code in a range, in a form that comments and formatting do not change.
    pub fn normal(&self, range: &Range<usize>) -> String {
        let mut normal = String::new();
        let mut indents = Vec::new();
        let mut brackets_end = 0;
        let mut at = self.skip_space(range.start);
        while at < range.end.min(self.code.len()) {
            let string = self.string_at(at);
            let end = string.as_ref().map_or(at + self.word_at(at).len().max(1), |string| string.end);
            let next = self.skip_space(end);
            let starts_line = self.language == Language::Python && at >= brackets_end;
            let indent = self.indentation(at).filter(|_| starts_line).map(str::len);
            let is_docstring = string.is_some() && indent.is_some() && self.indentation(next).is_some();
            let is_optional = match self.byte(at) {
                b',' => matches!(self.byte(next), b')' | b']' | b'}'),
                b';' => self.language == Language::JavaScript,
                _ => is_docstring,
            };
            if !is_optional {
                if let Some(indent) = indent {
                    indents.truncate(indents.partition_point(|&outer| outer < indent));
                    indents.push(indent);
                    normal += &format!("\n{} ", indents.len());
                }
                let token = self.text_in(&(at..end));
                match token.strip_prefix('\'').and_then(|token| token.strip_suffix('\'')) {
                    Some(inside) => normal += &format!("\"{inside}\""),
                    None => normal += &token.replace("\r\n", "\n"),
                }
                normal.push(' ');
            }
            brackets_end = brackets_end.max(self.step(at));
            at = next;
        }
        normal
    }

    /// The text without blank lines and trailing white space, except inside strings.
    pub fn without_blank_lines(&self) -> String {
        let mut kept = String::new();
        let mut at = self.start;
        for line in self.code[self.start..].split_inclusive('\n') {
            let text = self.text_in(&(at..at + line.len())).trim_end();
            if !text.is_empty() {
                kept += &text.replace("\r\n", "\n");
                kept.push('\n');
            }
            at += line.len();
        }
        kept
    }

    /// The same, and without comments.
    pub fn without_comments(&self) -> String {
        let mut kept = String::new();
        let mut at = self.start;
        for comment in &self.comments {
            kept += self.text_in(&(at..comment.start));
            at = comment.end;
        }
        kept += self.text_in(&(at..self.text.len()));
        Source::new(self.language, &kept).without_blank_lines()
    }
}

fn interpolates(language: Language, text: &str, string: &Range<usize>) -> bool {
    let inside = &text[string.clone()];
    match language {
        Language::Python => text[..string.start].trim_end_matches('r').ends_with('f') && inside.contains('{'),
        Language::CSharp => text[..string.start].ends_with('$'),
        Language::JavaScript => inside.starts_with('`') && inside.contains("${"),
        Language::Ruby => inside.contains("#{"),
        Language::Kotlin | Language::Php => inside.contains('$'),
        _ => false,
    }
}

/// The place of the closing bracket for each opening one that has it, and whether every bracket has a partner.
fn match_brackets(code: &str) -> (HashMap<usize, usize>, bool) {
    let mut closers = HashMap::new();
    let mut open = Vec::new();
    let mut has_stray_closer = false;
    for (at, byte) in code.bytes().enumerate() {
        match byte {
            b'(' => open.push((at, b')')),
            b'[' => open.push((at, b']')),
            b'{' => open.push((at, b'}')),
            b')' | b']' | b'}' => match open.pop_if(|(_, closer)| *closer == byte) {
                Some((opener, _)) => drop(closers.insert(opener, at)),
                None => has_stray_closer = true,
            },
            _ => {}
        }
    }
    (closers, open.is_empty() && !has_stray_closer)
}
