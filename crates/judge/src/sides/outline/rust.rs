//! The items of Rust.

use std::ops::Range;

use super::{Doc, Item, Kind, capture, items, read_items, statements};
use crate::sides::source::Source;

pub fn item(source: &Source, code: &Range<usize>, depth: usize) -> Item {
    if source.code_in(code).starts_with("#![") {
        return Item::unnamed(Kind::Hook, source, code);
    }
    let (attributes, start) = attributes(source, code);
    let block = source.find(start..code.end, b"{");
    let head = start..block.unwrap_or(code.end);
    let keyword = regex!(
        r#"^(?:pub\s*(?:\([^)]*\))?\s*)?(?:(?:default|const|async|unsafe|extern(?:\s*"\w*")?)\s+)*(fn|mod|impl|trait|struct|enum|union|type|use|crate|const|static|macro_rules)\b"#
    );
    let found = keyword.captures(source.code_in(&head));
    let after_keyword = start + found.as_ref().map_or(0, |found| found[0].len())..head.end;
    let keyword = found.as_ref().map_or("", |found| found.get(1).map_or("", |keyword| keyword.as_str()));
    let name =
        capture(source, regex!(r"^[\s!]*(?:mut\s+)?(?:r#)?([\w$]+)"), &after_keyword).unwrap_or_default();

    let mut item = Item::new(Kind::Definition, name, code);
    item.key = format!("{keyword} {name}");
    item.body = block.map_or(head.clone(), |block| source.inside(block));
    match keyword {
        "fn" => read_function(&mut item, &attributes),
        "use" | "crate" => {
            item = Item { body: after_keyword.start..code.end, ..Item::new(Kind::Import, "", code) };
            item.key = source.normal(&(start..code.end));
        }
        "const" | "static" => {
            item.kind = Kind::Variable;
            item.body = start..code.end;
        }
        "struct" | "enum" | "union" if block.is_some() => {
            item.kind = Kind::Scope;
            let fields = statements::split_at_commas(source, item.body.clone());
            item.children =
                read_items(source, fields, item.body.clone(), depth + 1, |code| field(source, code));
        }
        "mod" | "trait" | "impl" if block.is_some() => {
            item.kind = Kind::Scope;
            item.children = items(source, item.body.clone(), depth + 1);
            item.docs.push(inner_doc(source, &item));
            if keyword == "impl" {
                name_impl(source, &mut item, &after_keyword);
            }
        }
        // A macro's rules, or a call of a macro. Either may hold items with tests or documentation.
        "macro_rules" | "" => {
            if keyword.is_empty() {
                item.kind = Kind::Statement;
                item.key = source.normal(&head);
                item.name.clear();
            }
            if block.is_some() {
                item.children = items(source, item.body.clone(), depth + 1);
            }
            item.body = start..code.end;
            item.is_computed = true;
        }
        _ => {}
    }
    item.is_test_side = item.kind == Kind::Test || attributes.iter().any(|attribute| needs_test(attribute));
    item
}

fn read_function(item: &mut Item, attributes: &[&str]) {
    let has = |regex: &regex::Regex| attributes.iter().any(|attribute| regex.is_match(attribute));
    item.is_computed = has(regex!(r"^\s*(\w+::)*(rstest|test_case|test_matrix|parameterized)\b"));
    if item.is_computed || has(regex!(r"^\s*(\w+::)*(test|\w+_test|quickcheck|proptest)\s*(\(|$)")) {
        item.kind = Kind::Test;
    }
}

/// A field marked `#[cfg(test)]` stays code, because the functions that fill it in are code.
fn field(source: &Source, code: &Range<usize>) -> Item {
    let (_, start) = attributes(source, code);
    let name = capture(source, regex!(r"^(?:pub\b\s*(?:\([^)]*\))?\s*)?(\w+)"), &(start..code.end));
    Item::new(Kind::Definition, name.unwrap_or_default(), code)
}

/// Names an `impl` after its type. Its own parameters are not in its key, so that it is found when they change.
fn name_impl(source: &Source, item: &mut Item, head: &Range<usize>) {
    let mut angles = 0_usize;
    let after_parameters = head.clone().find(|&at| {
        let was_outside = angles == 0;
        match source.byte(at) {
            b'<' => angles += 1,
            b'>' if source.byte(at - 1) != b'-' => angles = angles.saturating_sub(1),
            _ => {}
        }
        was_outside && angles == 0
    });
    let start = after_parameters.unwrap_or(head.end);
    let words = source.words(&(start..head.end)).take_while(|&(_, word)| word != "where");
    let type_start =
        words.filter(|&(_, word)| word == "for").last().map_or(start, |(at, _)| at + "for".len());
    let name = regex!(r"^[\s&]*(?:'\w+\s+)?(?:mut\s+|dyn\s+)?(?:\w+::)*([\w$]+)");
    item.name = capture(source, name, &(type_start..head.end)).unwrap_or_default().to_owned();
    item.key = format!("impl {}{}", source.normal(&(start..type_start)), item.name);
}

/// What is inside each of an item's attributes, and where the item goes on after them.
fn attributes<'a>(source: &'a Source, code: &Range<usize>) -> (Vec<&'a str>, usize) {
    let mut attributes = Vec::new();
    let mut at = code.start;
    while source.code_in(&(at..code.end)).starts_with("#[") {
        attributes.push(source.code_in(&source.inside(at + 1)));
        at = source.skip_space(source.step(at + 1));
    }
    (attributes, at.min(code.end))
}

/// Whether an attribute leaves its item out of every build but that of the tests.
fn needs_test(attribute: &str) -> bool {
    let condition: String = attribute.split_whitespace().collect();
    let condition = regex!(r"(not|any)\(([^()]|\([^()]*\))*\)").replace_all(&condition, "_");
    regex!(r"^cfg\((all\((.*[,(])?)?(test|doctest)[,)]").is_match(&condition)
}

/// Whether the file starts with `#![cfg(test)]`.
pub fn is_only_for_tests(source: &Source, file: &Item) -> bool {
    let mut attributes =
        file.children.iter().take_while(|item| source.code_in(&item.code).starts_with("#!["));
    attributes.any(|attribute| needs_test(source.code_in(&source.inside(attribute.code.start + 2))))
}

pub fn is_outer_doc(comment: &str) -> bool {
    regex!(r"^(///([^/]|$)|/\*\*[^*/])").is_match(comment)
}

/// The documentation above an item, which starts no earlier than `floor`.
pub fn outer_doc(source: &Source, floor: usize, code: &Range<usize>) -> Doc {
    let (_, end) = attributes(source, code);
    Doc { parts: doc_comments(source, floor..end, is_outer_doc), at: code.start }
}

/// The documentation at the top of a file or a module.
pub fn inner_doc(source: &Source, module: &Item) -> Doc {
    let first = module.children.iter().find(|item| item.kind != Kind::Hook);
    let top = module.body.start..first.map_or(module.body.end, |item| item.code.start);
    let parts = doc_comments(source, top, |comment| comment.starts_with("//!") || comment.starts_with("/*!"));
    Doc { parts, at: module.body.start }
}

fn doc_comments(source: &Source, range: Range<usize>, is_doc: fn(&str) -> bool) -> Vec<Range<usize>> {
    let comments = source.comments_in(&range).iter().filter(|comment| is_doc(source.text_in(comment)));
    let with_line_break = |comment: &Range<usize>| {
        let after = regex!(r"^\r?\n?[ \t]*").find(&source.text[comment.end..]);
        comment.start..comment.end + after.map_or(0, |after| after.len())
    };
    comments.map(with_line_break).collect()
}
