//! The items of JavaScript and TypeScript.

use std::ops::Range;

use super::{Item, Kind, capture, items, title};
use crate::sides::source::Source;

pub fn item(source: &Source, code: &Range<usize>, depth: usize) -> Item {
    let text = source.code_in(code);
    if regex!(r"^(await\s+)?(test\.)?(before|after|setup|teardown|suiteSetup|suiteTeardown)(Each|All)?\s*\(")
        .is_match(text)
    {
        return Item::unnamed(Kind::Hook, source, code);
    }
    if let Some(item) = test_or_suite(source, code, depth) {
        return item;
    }
    let import = regex!(
        r#"^(import\s[^;"]*"0*"|(const|let|var)\s[^=]*=\s*require\("0*"\)(\.\w+)*)(\s*with\s*\{[^}]*\})?;?$"#
    );
    if import.is_match(text) && !regex!(r#"^import\s*""#).is_match(text) {
        return Item::unnamed(Kind::Import, source, code);
    }
    let definition = regex!(
        r"^(?:(?:export|default|declare|abstract|async)\s+)*(?:function[\s*]+|(?:class|interface|type|enum)\s+)([\w$]+)"
    );
    if let Some(name) = capture(source, definition, code) {
        return Item::new(Kind::Definition, name, code);
    }
    if let Some(name) = capture(source, regex!(r"^(?:export\s+)?(?:const|let|var)\b[\s{\[]*([\w$]+)"), code) {
        return Item::new(Kind::Variable, name, code);
    }
    if regex!(r#"^("0*")?;?$"#).is_match(text) {
        return Item::unnamed(Kind::Inert, source, code);
    }
    block(source, code, depth).unwrap_or_else(|| Item::unnamed(Kind::Statement, source, code))
}

fn test_or_suite(source: &Source, code: &Range<usize>, depth: usize) -> Option<Item> {
    let callee = regex!(
        r"^(?:await\s+|void\s+)?(?:Deno\.|t\.|tap\.)?[xf]?(it|test|specify|describe|suite|context)\b((?:\s*\.\w+)*)\s*[(<`\x22]"
    );
    let found = callee.captures(source.code_in(code))?;
    let is_suite = matches!(&found[1], "describe" | "suite" | "context") || found[2].contains("describe");
    // The title is in the last call, as in `it.each(rows)("title", …)`.
    let call = source.top_level(code.clone()).filter(|&at| source.byte(at) == b'(').last()?;
    let arguments = source.inside(call);
    let first = source.trim(arguments.start..source.find(arguments.clone(), b",").unwrap_or(arguments.end));
    let (name, is_literal) = title(source, first.start).unwrap_or_default();

    let mut item = Item::new(if is_suite { Kind::Scope } else { Kind::Test }, &name, code);
    item.is_computed = !is_literal || regex!(r"\b(each|for)\b").is_match(&source.code[code.start..call]);
    item.body = if is_literal { first.end..arguments.end } else { arguments.clone() };
    if name.is_empty() && first.end < arguments.end {
        item.name = source.text_in(&first).to_owned();
    }
    if is_suite && let Some(block) = source.top_level(arguments).filter(|&at| source.byte(at) == b'{').last()
    {
        item.body = source.inside(block);
        item.children = items(source, item.body.clone(), depth + 1);
    }
    Some(item)
}

/// A loop or a condition around tests, or the block of tests that Vitest finds in a source file.
fn block(source: &Source, code: &Range<usize>, depth: usize) -> Option<Item> {
    let text = source.code_in(code);
    let is_in_source = regex!(r"^if\s*\(\s*import\.meta\.vitest\s*\)").is_match(text);
    let test =
        regex!(r"[\s{(;>](it|test|describe)(\.\w+)*\s*\(").find(text).map(|test| code.start + test.start());
    let test = test.or(is_in_source.then_some(code.end.saturating_sub(2)))?;
    let mut item = Item::new(Kind::Block, "", code);
    item.is_test_side = is_in_source;
    item.is_computed = !is_in_source;
    if let Some(block) = (code.start..=test).find(|&at| source.byte(at) == b'{' && source.step(at) > test) {
        item.body = source.inside(block);
        item.children = items(source, item.body.clone(), depth + 1);
    }
    item.key = source.normal(&(code.start..item.body.start));
    Some(item)
}
