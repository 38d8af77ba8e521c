//! The items of Java, Kotlin, C# and PHP, whose tests are marked methods of classes.

use std::ops::Range;

use super::{Item, Kind, capture, items, title};
use crate::sides::language::Language;
use crate::sides::source::Source;

pub fn item(source: &Source, code: &Range<usize>, depth: usize) -> Item {
    let start = after_annotations(source, code);
    let annotations = source.code_in(&(code.start..start));
    let block = source.find(start..code.end, b"{");
    let head = start..source.find(start..code.end, b"{=(").unwrap_or(code.end);
    match source.word_at(start) {
        "import" | "using" => return Item::unnamed(Kind::Import, source, code),
        "use" | "require" | "require_once" if depth == 0 => return Item::unnamed(Kind::Import, source, code),
        "package" | "namespace" | "declare" if block.is_none() => {
            return Item::unnamed(Kind::Inert, source, code);
        }
        "" if matches!(source.byte(start), b'<' | b'#' | b';') => {
            return Item::unnamed(Kind::Inert, source, code);
        }
        _ => {}
    }
    let class = regex!(r"\b(?:class|interface|object|trait|record|struct|enum|namespace)\s+(\w+)");
    if let (Some(name), Some(block)) = (capture(source, class, &head), block) {
        let kind = if source.word_at(start) == "namespace" { Kind::Block } else { Kind::Scope };
        let children = items(source, source.inside(block), depth + 1);
        let is_computed = source.code_in(&head).contains("abstract ") || annotations.contains("DisplayName");
        return Item { body: source.inside(block), children, is_computed, ..Item::new(kind, name, code) };
    }

    let name = capture(source, regex!(r#"(?:"(\w*)"|([\w$]+))\s*(?:<[^(]*>|:[^=]*)?\s*;?$"#), &head);
    let name = name.unwrap_or_default();
    let is_declaration = source.words(&head).nth(1).is_some() && !source.code_in(&head).contains("::");
    let is_call = source.byte(head.end) == b'(';
    if is_call && !is_declaration && matches!(name, "it" | "test") {
        let (title, _) = title(source, source.skip_space(head.end + 1)).unwrap_or_default();
        return Item { body: head.end..code.end, is_computed: true, ..Item::new(Kind::Test, &title, code) };
    }
    if !is_declaration || (depth == 0 && source.language == Language::Php && block.is_none()) {
        return Item::unnamed(Kind::Statement, source, code);
    }
    let kind = if is_call { method_kind(source, code, name, annotations) } else { Kind::Variable };
    let is_computed =
        regex!(r"DisplayName|Parameterized|Repeated|TestFactory|TestName").is_match(annotations);
    Item { body: head.end..code.end, is_computed, ..Item::new(kind, name, code) }
}

fn method_kind(source: &Source, code: &Range<usize>, name: &str, annotations: &str) -> Kind {
    let is_marked = regex!(r"\b(\w*Test|Test(Method|Case|CaseSource|Factory)|DataTestMethod|Fact|Theory)\b");
    let is_hook = regex!(r"\b(Before|After|SetUp|TearDown|OneTime|\w+Initialize|\w+Cleanup)");
    let gap = source.code[..code.start].trim_ascii_end().len()..code.start;
    let is_test_by_convention = match source.language {
        Language::Php => {
            name.starts_with("test")
                || source.comments_in(&gap).iter().any(|comment| source.text_in(comment).contains("@test"))
        }
        Language::Java => source.code_in(code).starts_with("public void test"),
        _ => false,
    };
    if is_hook.is_match(annotations) || name.starts_with("setUp") || name.starts_with("tearDown") {
        Kind::Hook
    } else if is_marked.is_match(annotations) || is_test_by_convention {
        Kind::Test
    } else {
        Kind::Definition
    }
}

fn after_annotations(source: &Source, code: &Range<usize>) -> usize {
    let mut at = code.start;
    while let Some(mark) = regex!(r"^(@[\w.:]+\(?|#?\[)").find(source.code_in(&(at..code.end))) {
        at = source.skip_space(source.step(at + mark.len() - 1));
    }
    at.min(code.end)
}
