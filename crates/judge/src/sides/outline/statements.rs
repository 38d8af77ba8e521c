//! Splits a body into its statements.

use std::ops::Range;

use crate::sides::language::Language;
use crate::sides::source::Source;

/// Each statement runs from its first decorator or attribute to its last token.
pub fn split(source: &Source, body: Range<usize>) -> Vec<Range<usize>> {
    split_with(source, body, |rest| match source.language {
        Language::Python | Language::Ruby => indented_end(source, rest),
        Language::JavaScript | Language::Go | Language::Kotlin => line_end(source, rest),
        _ => braced_end(source, rest),
    })
}

/// The fields of a struct or the variants of an enum.
pub fn split_at_commas(source: &Source, body: Range<usize>) -> Vec<Range<usize>> {
    split_with(source, body, |rest| source.find(rest.clone(), b",").map_or(rest.end, |comma| comma + 1))
}

fn split_with(source: &Source, body: Range<usize>, end: impl Fn(Range<usize>) -> usize) -> Vec<Range<usize>> {
    let mut statements = Vec::new();
    let mut at = source.skip_space(body.start);
    while at < body.end {
        let end = end(at..body.end).clamp(at + 1, body.end);
        statements.push(source.trim(at..end));
        at = source.skip_space(end);
    }
    statements
}

/// A statement takes in the lines that are indented further, and those that carry it on, such as `else`.
fn indented_end(source: &Source, rest: Range<usize>) -> usize {
    let indent = source.indentation(rest.start).map_or(0, str::len);
    let mut line = rest.start;
    loop {
        let end = source.find(line..rest.end, b"\n").unwrap_or(rest.end);
        let next = source.skip_space(end);
        let is_decorator = source.language == Language::Python && source.byte(line) == b'@';
        let continues = source.indentation(next).is_some_and(|next| next.len() > indent)
            || matches!(source.word_at(next), "else" | "elif" | "except" | "finally")
            || (source.language == Language::Ruby && source.word_at(next) == "end");
        if next >= rest.end || !(is_decorator || continues) {
            return end;
        }
        line = next;
    }
}

/// A statement ends at a semicolon, or with a line that is complete.
fn line_end(source: &Source, rest: Range<usize>) -> usize {
    let mut line = rest.start;
    loop {
        let Some(end) = source.find(line..rest.end, b";\n") else { return rest.end };
        if source.byte(end) == b';' {
            return end + 1;
        }
        let code = source.code_in(&(line..end)).trim_ascii_end();
        let next = source.skip_space(end);
        let is_annotation = code.starts_with('@') && !regex!(r"\b(fun|class|va[lr])\s").is_match(code);
        let continues = code.ends_with([',', '=', '.', '+', '-', '*', '&', '|', '?', ':'])
            && !code.ends_with(".*")
            || code.ends_with("=>")
            || b".?:&|+{".contains(&source.byte(next))
            || matches!(source.word_at(next), "else" | "catch" | "finally");
        if next >= rest.end || !(is_annotation || continues) {
            return end;
        }
        line = next;
    }
}

/// A statement ends at a semicolon, or with its block unless that block is part of a value.
fn braced_end(source: &Source, rest: Range<usize>) -> usize {
    let code = source.code_in(&rest);
    if code.starts_with("#![") {
        return source.step(rest.start + 2);
    }
    if code.starts_with("<?php") {
        return rest.start + "<?php".len();
    }
    if source.language == Language::CSharp && code.starts_with('#') {
        return source.find(rest.clone(), b"\n").unwrap_or(rest.end);
    }
    let mut angles = 0_usize;
    let mut is_value = false;
    for at in source.top_level(rest.clone()) {
        match source.byte(at) {
            b';' => return at + 1,
            b'<' => angles += 1,
            b'>' if source.code[..at].ends_with(['-', '=']) => {}
            b'>' => angles = angles.saturating_sub(1),
            b'=' if angles == 0 && source.byte(at + 1) != b'>' => is_value = true,
            b'{' if !is_value => {
                let next = source.skip_space(source.step(at));
                if !b";,>=".contains(&source.byte(next)) {
                    return source.step(at);
                }
            }
            _ => {}
        }
    }
    rest.end
}
