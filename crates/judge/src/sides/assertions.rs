//! Whether a piece of test code holds an assertion that can fail.

use std::collections::HashMap;
use std::ops::Range;

use super::language::Language;
use super::outline::{Item, Kind};
use super::source::Source;

/// The functions and macros that a file defines for its tests, and whether each asserts.
#[derive(Default)]
pub struct Helpers<'a> {
    asserts: HashMap<&'a str, bool>,
}

impl<'a> Helpers<'a> {
    pub fn new(source: &Source, definitions: &[&'a Item]) -> Self {
        let mut helpers =
            Self { asserts: definitions.iter().map(|item| (item.name.as_str(), false)).collect() };
        let mut users: HashMap<&str, Vec<&str>> = HashMap::new();
        let mut asserting = Vec::new();
        for item in definitions {
            if helpers.assert_in(source, &item.body) {
                asserting.push(item.name.as_str());
            }
            for (_, word) in source.words(&item.body).filter(|(_, word)| helpers.asserts.contains_key(word)) {
                users.entry(word).or_default().push(&item.name);
            }
        }
        while let Some(name) = asserting.pop() {
            helpers.asserts.insert(name, true);
            asserting.extend(users.remove(name).unwrap_or_default());
        }
        helpers
    }

    pub fn item_asserts(&self, source: &Source, item: &Item) -> bool {
        let head = source.code_in(&(item.code.start..item.body.start));
        let expects_failure = regex!(r"should_panic|ExpectedException|@Test\s*\(\s*expected|raises\s*\(");
        let has_output =
            |comment| regex!(r"(?i)^/[/*]\s*(unordered )?output:").is_match(source.text_in(comment));
        (item.kind == Kind::Test && expects_failure.is_match(head))
            || (source.language == Language::Go && source.comments_in(&item.body).iter().any(has_output))
            || self.assert_in(source, &item.body)
    }

    pub fn assert_in(&self, source: &Source, range: &Range<usize>) -> bool {
        let mut resume = range.start;
        for (at, word) in source.words(range) {
            if at < resume {
                continue;
            }
            if let Some(assertion) = Comparison::at(source, at..range.end) {
                if assertion.can_fail(source) {
                    return true;
                }
                resume = assertion.end;
            } else if let Some(&asserts) = self.asserts.get(word) {
                // Go's `t` does not count when it is passed to a helper that is known not to assert.
                resume = at + word.len() + "(t".len() * usize::from(source.language == Language::Go);
                if asserts {
                    return true;
                }
            } else if is_assertion(source, at, word) {
                return true;
            }
        }
        false
    }
}

/// Whether a word starts an assertion that is real whatever its arguments are.
fn is_assertion(source: &Source, at: usize, word: &str) -> bool {
    let before = source.code[..at].trim_ascii_end();
    let after = source.code[at + word.len()..].trim_ascii_start();
    let is_method = before.ends_with('.');
    let is_call = after.starts_with(['(', '!', '<']) || source.language == Language::Ruby;
    let is_defined_here = ["def", "fn", "function"].iter().any(|keyword| before.ends_with(keyword));
    let is_named_as_helper = regex!(
        r"^_*((?i:assert|check|verify|expect|refute|should|must_|wont_)|test(_|[A-Z])|fail(_|[A-Z]|$))|_(assert|check)|[a-z]Assert"
    );
    if is_call && !is_defined_here && is_named_as_helper.is_match(word) {
        return true;
    }
    let ends_with_failure = matches!(word, "exit" | "Exit") && regex!(r"^\(\s*[^0)\s]").is_match(after);
    ends_with_failure
        || match source.language {
            Language::Python => {
                matches!(word, "raises" | "warns" | "deprecated_call" | "AssertionError" | "fnmatch_lines")
                    || (word == "SystemExit" && before.ends_with("raise"))
            }
            Language::Rust => {
                let is_macro = after.starts_with('!');
                (is_method && matches!(word, "unwrap" | "unwrap_err" | "assert" | "compile_fail"))
                    || (is_macro
                        && (matches!(word, "panic" | "unreachable" | "ensure" | "bail")
                            || word.contains("test")))
            }
            Language::Go => {
                let reports = regex!(r"^(Errorf?|Fatalf?|Fail|FailNow)$").is_match(word)
                    && is_method
                    && !(word == "Error" && after.starts_with("()"))
                    && !before.ends_with("fmt.");
                let passes_t_on =
                    word == "t" && before.ends_with(['(', ',', ':']) && after.starts_with([',', ')', '}']);
                reports || passes_t_on || word == "panic"
            }
            _ => {
                let is_test_object = matches!(word, "t" | "assert" | "Assert" | "expect")
                    && regex!(r"^(\.|::)").is_match(after)
                    && !regex!(r"^\.(pass|end|plan|log|test|skip|todo|mock|diagnostic|context|after|before|teardown|timeout)")
                        .is_match(after);
                is_test_object || word == "throw" || word.starts_with("should") || word.ends_with("Assert")
            }
        }
}

/// An assertion that looks only at its arguments, and so cannot fail if those are constants.
struct Comparison<'a> {
    callee: &'a str,
    operands: Vec<Range<usize>>,
    end: usize,
}

impl<'a> Comparison<'a> {
    fn at(source: &'a Source, rest: Range<usize>) -> Option<Self> {
        let code = source.code_in(&rest);
        let call = regex!(
            r"^(?:(?:debug_|prop_)?assert(?:_eq|_ne)?!|expect|(?:[aA]ssert|require|t)\.(?:ok|is|not|true|false|truthy|That|(?:Is)?(?:True|False)|\w*[eE]quals?)|assert_?(?i:true|false|that|same|is|in|less|greater|(?:is)?(?:not)?(?:none|null)|(?:not)?equals?)?)\s*\("
        );
        let has_no_brackets = matches!(source.language, Language::Python | Language::Java | Language::Ruby);
        if has_no_brackets && let Some(keyword) = regex!(r"^(assert\b|assert_equal )").find(code) {
            let end = source.find(rest.clone(), b";\n").unwrap_or(rest.end);
            let mut operands = split(source, rest.start + keyword.len()..end);
            if keyword.as_str() == "assert" {
                operands.truncate(1);
            }
            return Some(Self { callee: keyword.as_str(), operands, end });
        }
        let callee = call.find(code)?.as_str();
        let mut bracket = rest.start + callee.len() - 1;
        let mut operands = split(source, source.inside(bracket));
        while let Some(link) =
            regex!(r"^(\s*\.\w+)+\s*\(").find(source.code_in(&(source.step(bracket)..rest.end)))
        {
            bracket = source.step(bracket) + link.len() - 1;
            operands.extend(split(source, source.inside(bracket)));
        }
        if source.language == Language::Go {
            operands.retain(|operand| source.code_in(operand) != "t");
        }
        // Rust's `expect` is a method, and what it tests comes before it.
        let is_method = callee.starts_with("expect") && source.code[..rest.start].ends_with('.');
        (!operands.is_empty() && !is_method).then_some(Self { callee, operands, end: source.step(bracket) })
    }

    fn can_fail(&self, source: &Source) -> bool {
        let is_constant = regex!(r"^(\d.*|(?i:true|false|none|null|nil)|undefined|not|and|or|is|in|[rb])$");
        let names_something =
            |operand: &Range<usize>| source.words(operand).any(|(_, word)| !is_constant.is_match(word));
        let first = self.operands.first().map_or("", |operand| source.code_in(operand));
        if !self.operands.iter().any(names_something) {
            // `assert False` marks a place that must not be reached.
            let is_plain = regex!(r"^assert(!|True|\.ok)?\s*\(?$").is_match(self.callee);
            return is_plain && matches!(first, "False" | "false" | "0");
        }
        let is_name = |text: &str| regex!(r"^[\w.]+$").is_match(text);
        let compares_with_itself = match &self.operands[..] {
            [left, right] => is_name(first) && source.text_in(left) == source.text_in(right),
            _ => first.split_once(" == ").is_some_and(|(left, right)| is_name(left) && left == right),
        };
        !compares_with_itself
    }
}

/// The arguments in a list.
fn split(source: &Source, list: Range<usize>) -> Vec<Range<usize>> {
    let commas = source.top_level(list.clone()).filter(|&at| source.byte(at) == b',');
    let mut start = list.start;
    let arguments =
        commas.chain([list.end]).map(|end| source.trim(std::mem::replace(&mut start, end + 1)..end));
    arguments.filter(|argument| !argument.is_empty()).collect()
}
