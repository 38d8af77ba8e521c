//! The items of Ruby, which are told apart by their indentation.

use std::ops::Range;

use super::{Item, Kind, capture, items, title};
use crate::sides::source::Source;

pub fn item(source: &Source, code: &Range<usize>, depth: usize) -> Item {
    let text = source.code_in(code);
    let line_end = source.find(code.clone(), b"\n").unwrap_or(code.end);
    let body = line_end..(code.start + text.strip_suffix("end").unwrap_or(text).len()).max(line_end);
    let callee = regex!(r"^(?:RSpec\.)?(\w*)[ \t(]*").captures(text);
    let (keyword, argument) = callee.as_ref().map_or(("", 0), |callee| (&callee[1], callee[0].len()));
    let argument = code.start + argument;
    let constant =
        capture(source, regex!(r"^(?:self\.)?([\w:#.?!]+)"), &(argument..line_end)).unwrap_or_default();
    let (name, is_literal) =
        title(source, argument).unwrap_or_else(|| (constant.to_owned(), !constant.is_empty()));

    let kind = match keyword {
        "require" | "require_relative" => return Item::unnamed(Kind::Import, source, code),
        "before" | "after" | "around" | "setup" | "teardown" | "let" | "subject" | "include" | "private" => {
            return Item::unnamed(Kind::Hook, source, code);
        }
        "class" | "module" | "describe" | "xdescribe" | "context" | "xcontext" => Kind::Scope,
        "it" | "xit" | "fit" | "specify" | "scenario" | "test" => Kind::Test,
        "def" if name.starts_with("test_") => Kind::Test,
        "def" if name == "setup" || name == "teardown" => Kind::Hook,
        "def" => Kind::Definition,
        _ if regex!(r"^\w+\s*=[^=]").is_match(text) => return Item::new(Kind::Variable, keyword, code),
        _ if regex!(r"\n\s*(it|test|describe|context)\b").is_match(text) => Kind::Block,
        _ => return Item::unnamed(Kind::Statement, source, code),
    };
    let mut item = Item::new(kind, &name, code);
    item.is_computed = !is_literal || keyword == "test" || kind == Kind::Block;
    item.body = argument + constant.len()..code.end;
    if matches!(kind, Kind::Scope | Kind::Block) {
        item.children = items(source, body.clone(), depth + 1);
        item.body = body;
    }
    // A class with no tests may reopen a class of the code.
    if matches!(keyword, "class" | "module") && !item.has_tests() {
        item.kind = Kind::Statement;
    }
    item
}
