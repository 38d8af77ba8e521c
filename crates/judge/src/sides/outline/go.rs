//! The items of Go.

use std::ops::Range;

use super::{Item, Kind, capture};
use crate::sides::source::Source;

pub fn item(source: &Source, code: &Range<usize>) -> Item {
    let name =
        capture(source, regex!(r"^\w+\s*(?:\([^)]*\)\s*(\w+)\s*\(|\(?\s*(\w+))"), code).unwrap_or_default();
    match source.word_at(code.start) {
        "package" => Item::unnamed(Kind::Inert, source, code),
        "import" => Item::unnamed(Kind::Import, source, code),
        "func" => function(source, code, name),
        "type" => Item::new(Kind::Definition, name, code),
        "var" | "const" if name != "_" => Item::new(Kind::Variable, name, code),
        _ => Item::unnamed(Kind::Statement, source, code),
    }
}

fn function(source: &Source, code: &Range<usize>, name: &str) -> Item {
    let receiver = capture(source, regex!(r"^func\s*\(\s*(?:\w+\s+)?\*?(\w+)"), code);
    // A function named like a built-in one replaces it for the whole package.
    let affects_package =
        regex!(r"^(init|TestMain|len|cap|min|max|append|copy|delete|panic)$").is_match(name);
    let kind = if affects_package && receiver.is_none() {
        Kind::Statement
    } else if regex!(r"^(Test|Example|Fuzz)([^a-z]|$)").is_match(name) {
        Kind::Test
    } else {
        Kind::Definition
    };
    let mut item = Item::new(kind, name, code);
    if let Some(block) = source.top_level(code.clone()).filter(|&at| source.byte(at) == b'{').last() {
        item.body = source.inside(block);
    }
    if let Some(receiver) = receiver {
        item.key = format!("{receiver}.{name}");
        item.is_computed = true;
    }
    item
}
