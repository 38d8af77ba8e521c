//! The examples in documentation that run as tests.

use std::ops::Range;

use super::assertions::Helpers;
use super::effects;
use super::language::Language;
use super::outline::Doc;
use super::source::Source;

pub struct Example {
    /// What to cut from the file to take the example out.
    pub cuts: Vec<Range<usize>>,
    /// Its code and its expected output, without comments or formatting.
    pub normal: String,
    pub asserts: bool,
    pub patches_code: bool,
}

/// A line of documentation without its comment marks.
struct Line<'a> {
    text: &'a str,
    cut: Range<usize>,
}

pub fn in_doc(source: &Source, doc: &Doc) -> Vec<Example> {
    let mut lines = Vec::new();
    for part in &doc.parts {
        let text = source.text_in(part);
        if source.language == Language::Python {
            let quotes = regex!(r#"^\w?("""|'''|"|')"#).captures(text);
            let (opener, closer) = quotes.map_or((0, 0), |quotes| (quotes[0].len(), quotes[1].len()));
            lines.extend(lines_in(source.text, part.start + opener..part.end.saturating_sub(closer)));
        } else if text.starts_with("//") {
            lines.push(Line { text: text[3..].trim_end(), cut: part.clone() });
        } else {
            let inside = lines_in(source.text, part.start + 3..part.start + text.rfind("*/").unwrap_or(0));
            lines.extend(inside.map(|line| Line { text: line.text.trim_start_matches([' ', '*']), ..line }));
        }
    }
    if source.language == Language::Python { sessions(&lines) } else { code_blocks(&lines, true) }
}

/// A text file's Python sessions, and those of its Rust blocks that assert, since a crate may include its README.
pub fn in_document(text: &str) -> Vec<Example> {
    let lines: Vec<Line> = lines_in(text, 0..text.len()).collect();
    let mut examples = sessions(&lines);
    examples.extend(code_blocks(&lines, false).into_iter().filter(|example| example.asserts));
    examples
}

pub fn are_same(left: &[Example], right: &[Example]) -> bool {
    left.iter().map(|example| &example.normal).eq(right.iter().map(|example| &example.normal))
}

fn lines_in(text: &str, range: Range<usize>) -> impl Iterator<Item = Line<'_>> {
    let mut at = range.start;
    text.get(range).unwrap_or_default().split_inclusive('\n').map(move |line| {
        at += line.len();
        Line { text: line.trim_end().trim_start_matches('\u{feff}'), cut: at - line.len()..at }
    })
}

fn cuts(lines: &[Line]) -> Vec<Range<usize>> {
    lines.iter().map(|line| line.cut.clone()).collect()
}

/// Each run of lines from a `>>>` prompt to a blank line.
fn sessions(lines: &[Line]) -> Vec<Example> {
    let paragraphs = lines.split(|line| line.text.is_empty() || line.text.trim_start().starts_with("```"));
    let from_prompt = paragraphs.filter_map(|lines| {
        let prompt = lines.iter().position(|line| line.text.trim_start().starts_with(">>> "))?;
        Some(session(&lines[prompt..]))
    });
    from_prompt.collect()
}

fn session(lines: &[Line]) -> Example {
    let indent = &lines[0].text[..lines[0].text.len() - lines[0].text.trim_start().len()];
    let mut code = String::new();
    let mut output = String::new();
    for line in lines {
        let line = line.text.strip_prefix(indent).unwrap_or(line.text);
        match line.strip_prefix(">>> ").or_else(|| line.strip_prefix("... ")) {
            Some(input) => code += &format!("{input}\n"),
            None => output += &format!("{line}\n"),
        }
    }
    let source = Source::new(Language::Python, &code);
    let options: String = regex!(r"doctest:.*").find_iter(&code).map(|option| option.as_str()).collect();
    let names_something =
        source.words(&source.all()).any(|(_, word)| !regex!(r"^(\d.*|True|False|print)$").is_match(word));
    let asserts =
        (!output.is_empty() && names_something) || Helpers::default().assert_in(&source, &source.all());
    Example {
        cuts: cuts(lines),
        normal: format!("{}{options}\n{output}", source.normal(&source.all())),
        asserts: asserts && !options.contains("+SKIP"),
        patches_code: effects::patches_code(&source, &source.all()),
    }
}

/// The blocks that rustdoc runs or compiles. In a doc comment, a block that names no language is Rust.
fn code_blocks(lines: &[Line], is_rust_by_default: bool) -> Vec<Example> {
    let mut examples = Vec::new();
    let mut at = 0;
    while let Some(line) = lines.get(at) {
        let rest = &lines[at + 1..];
        if let Some(fence) = regex!(r"^\s*(`{3,}|~{3,})([^`]*)$").captures(line.text) {
            let length =
                rest.iter().take_while(|line| !line.text.trim_start().starts_with(&fence[1])).count();
            let end = (at + length + 2).min(lines.len());
            let tags = fence[2].trim();
            let runs =
                regex!(r"^((rust|should_panic|no_run|compile_fail|edition\d+|E\d+|standalone_crate)[, ]*)*$");
            if runs.is_match(tags) && (is_rust_by_default || !tags.is_empty()) {
                examples.push(code_block(tags, &rest[..length], cuts(&lines[at..end])));
            }
            at = end;
        } else if is_rust_by_default && line.text.is_empty() {
            // An indented block is hard to tell from the rest of a list, so it counts only if it asserts.
            let length = rest.iter().take_while(|line| line.text.starts_with("     ")).count();
            let block = &rest[..length];
            if block.iter().any(|line| line.text.contains("assert")) && !block[0].text.contains("```") {
                examples.push(code_block("", block, cuts(block)));
                at += length;
            }
            at += 1;
        } else {
            at += 1;
        }
    }
    examples
}

fn code_block(tags: &str, lines: &[Line], cuts: Vec<Range<usize>>) -> Example {
    let shown = lines.iter().map(|line| line.text.trim_start().trim_start_matches("# "));
    let code = shown.collect::<Vec<_>>().join("\n");
    let source = Source::new(Language::Rust, &code);
    let must_fail = tags.contains("should_panic") || tags.contains("compile_fail");
    let asserts = !tags.contains("no_run") && Helpers::default().assert_in(&source, &source.all());
    let normal = format!("{}\n{}", tags.replace("rust", ""), source.normal(&source.all()));
    Example { cuts, normal, asserts: must_fail || asserts, patches_code: false }
}
