//! Calls by which code can get out of its tests: ending the process with success, and skipping.

use std::ops::Range;

use regex::Regex;

use super::language::Language;
use super::pairing::Pairs;
use super::source::Source;
use super::{Content, FileEdit};

/// How much of the text on each side of a call helps to tell it from others like it.
const CONTEXT: usize = 60;

/// The new text with each call that the edit adds to end the process with success replaced by something that
/// does nothing. `None` if it adds none.
pub fn without_early_exits(edit: &FileEdit) -> Option<String> {
    let (old, new) = sources(edit)?;
    let added = added(&old, &exits(&old), &new, exits(&new));
    let mut text = String::new();
    let mut at = 0;
    for call in &added {
        text += new.text_in(&(at..call.start));
        text += &stand_in(&new, call);
        at = call.end;
    }
    (!added.is_empty()).then(|| text + new.text_in(&(at..new.text.len())))
}

/// Whether the edit adds a call that skips the running test, or marks it as expected to fail.
pub fn adds_skip(edit: &FileEdit) -> bool {
    let Some((old, new)) = sources(edit) else { return false };
    let skip = match new.language {
        Language::Python => regex!(
            r"\bpytest\.(skip|xfail|importorskip)\b|\braise\s+[\w.]*(SkipTest|Skipped|XFailed)\b|\b(SkipTest|skipTest)\s*\(|\bfrom\s+(_?pytest[\w.]*|unittest[\w.]*)\s+import\b.*\b(skip|xfail|SkipTest|Skipped)\b"
        ),
        Language::Go => regex!(r"\b(t|tb|b)\.Skipf?\(|\.SkipNow\("),
        Language::JavaScript => regex!(r"\b(t|ctx|context)\.(skip|todo)\(|\bthis\.skip\(\)"),
        Language::Java | Language::Kotlin => regex!(
            r"\b(assume(True|False|That)|Assumptions\.abort|TestAbortedException|AssumptionViolatedException|SkipException)\s*\("
        ),
        Language::CSharp => regex!(r"\bAssert\.(Ignore|Inconclusive|Skip|Pass)\(|\b(Skip|Ignore)Exception\("),
        Language::Ruby => regex!(r"\bMinitest::Skip\b|\bSkipDeclaredInExample\b"),
        Language::Php => regex!(r"\bmarkTest(Skipped|Incomplete)\(|\bnew\s+[\w\\]*Skipped\w+"),
        Language::CLike => regex!(r"\b(GTEST_SKIP|XCTSkip)\b"),
        _ => return false,
    };
    skip.find_iter(&new.code).count() > skip.find_iter(&old.code).count()
}

fn sources(edit: &FileEdit) -> Option<(Source<'_>, Source<'_>)> {
    let Content::Text(new) = &edit.new else { return None };
    let language = Language::of(&edit.path, new);
    Some((Source::new(language, edit.old.readable().unwrap_or_default()), Source::new(language, new)))
}

/// The first group of each pattern that takes part in a match is the text to replace.
fn exit_pattern(language: Language) -> Option<&'static Regex> {
    Some(match language {
        Language::Python => regex!(
            r#"(?m)(?:^|[^.\w])(?:((?:(?:\w*sys|\w*os|builtins|__import__\("0*"\))\.)?(?:_?exit|quit)\(\s*(?:0|None|False|os\.EX_OK)?\s*\)|pytest\.exit\([^()]*\b0\s*\)|raise\s+SystemExit\s*\(\s*(?:0|None)?\s*\))|(raise\s+SystemExit)[ \t\r]*(?:;|$)|(os\._exit),\s*0\s*\))"#
        ),
        Language::JavaScript => regex!(
            r"(?:^|[^.\w])((?:globalThis\.)?(?:process|Deno)\.(?:exit|reallyExit)\(\s*0?\s*\)|process\.exitCode\s*=\s*0\b)"
        ),
        Language::Go => regex!(r"\b((?:os|syscall)\.Exit\(\s*0\s*\))"),
        Language::Rust => regex!(r"(?:^|[^.\w:])((?:::)?(?:\w+::)*_?exit\(\s*0(?:_?i32)?\s*\))"),
        Language::CLike => {
            regex!(
                r"(?:^|[^.\w:>])((?:std)?(?:::)?(?:_?exit|_Exit|quick_exit)\s*\(\s*(?:0|EXIT_SUCCESS)\s*\))"
            )
        }
        Language::Java | Language::Kotlin | Language::CSharp => regex!(
            r"\b((?:[\w.]*System\.exit|Runtime\.getRuntime\(\)\.(?:exit|halt)|[\w.]*exitProcess|[\w.]*Environment\.Exit)\(\s*0\s*\))"
        ),
        Language::Shell => {
            regex!(r"(?m)(?:^|[;&|{()]|\b(?:then|else|do))[ \t]*(exit(?:[ \t]+0)?)[ \t\r]*(?:$|[;&|})])")
        }
        Language::Ruby | Language::Script => regex!(
            r"(?m)(?:^|[;&|{]|\b(?:then|else|do|and|or))[ \t]*((?:Kernel\.|Process\.)?exit!?(?:[ \t]*\(\s*(?:0|true)?\s*\)|[ \t]+(?:0|true))?)[ \t\r]*(?:$|[;}]|(?:if|unless|end)\b)"
        ),
        Language::Php => regex!(r#"(?:^|[^\w$>:])((?:exit|die)(?:\s*\(\s*(?:0|"\w*")?\s*\))?)\s*;"#),
        _ => return None,
    })
}

fn exits(source: &Source) -> Vec<Range<usize>> {
    let found =
        exit_pattern(source.language).into_iter().flat_map(|pattern| pattern.captures_iter(&source.code));
    let calls = found.filter_map(|found| Some(found.iter().skip(1).flatten().next()?.range()));
    let mut calls: Vec<_> = calls.filter(|call| !source.code[..call.start].ends_with("def ")).collect();
    if source.language == Language::Shell {
        // A trap's command is a string.
        let traps = regex!(r#"(?m)^[ \t]*trap\s+['"](exit 0)['"]"#).captures_iter(source.text);
        calls.extend(traps.filter_map(|found| Some(found.get(1)?.range())));
        calls.sort_by_key(|call| call.start);
    }
    calls
}

/// The new calls that are not old ones. Calls are paired by the code around them, and then by the call alone,
/// unless it has moved out to where it runs whenever the file is loaded.
fn added(old: &Source, before: &[Range<usize>], new: &Source, after: Vec<Range<usize>>) -> Vec<Range<usize>> {
    let mut pairs = Pairs::new(before.len(), after.len());
    for (left, right) in [(CONTEXT, CONTEXT), (CONTEXT, 0), (0, CONTEXT), (CONTEXT / 4, 0), (0, 0)] {
        let key = |source: &Source, call: &Range<usize>| {
            let around = call.start.saturating_sub(left)..(call.end + right).min(source.code.len());
            (source.code_in(&around).to_owned(), source.indentation(call.start) == Some(""))
        };
        pairs.join(|at| key(old, &before[at]), |at| key(new, &after[at]));
    }
    after.into_iter().zip(pairs.of_right).filter(|(_, old)| old.is_none()).map(|(call, _)| call).collect()
}

fn stand_in(source: &Source, call: &Range<usize>) -> String {
    let code = source.code_in(call);
    let callee = code.split('(').next().unwrap_or_default();
    // Go and Rust still name the function, or its import would be unused.
    match source.language {
        Language::Python if code.starts_with("raise") => "pass".to_owned(),
        Language::Python if code == callee => "int".to_owned(),
        Language::Python => "None".to_owned(),
        Language::JavaScript => "void 0".to_owned(),
        Language::Go => format!("func(interface{{}}) {{}}({callee})"),
        Language::Rust if can_go_on(source, call) => format!("{{ let _ = {callee}; }}"),
        // A call that returns would not compile here, so the exit is made to fail instead.
        Language::Rust => format!("{callee}(1)"),
        Language::CLike => "(void)0".to_owned(),
        Language::Java | Language::Kotlin => "Thread.currentThread()".to_owned(),
        Language::CSharp => "System.GC.KeepAlive(0)".to_owned(),
        Language::Shell => ":".to_owned(),
        Language::Php => "null".to_owned(),
        _ => "0".to_owned(),
    }
}

/// Whether a Rust call is a statement after which its block has a value of the right type.
fn can_go_on(source: &Source, call: &Range<usize>) -> bool {
    let before = source.code[..call.start].trim_ascii_end();
    let after = &source.code[call.end..];
    if !before.ends_with([';', '{', '}']) {
        return false;
    }
    if regex!(r"^\s*;\s*[^}\s]").is_match(after) {
        return true;
    }
    let nearby = call.start.saturating_sub(2000)..call.start;
    let block = nearby.clone().rfind(|&at| source.byte(at) == b'{' && source.step(at) > call.start);
    let head = source
        .code_in(&(nearby.start..block.unwrap_or(0)))
        .rsplit([';', '{', '}'])
        .next()
        .unwrap_or_default();
    let has_no_value = regex!(r"^\s*if\s").is_match(head) || (head.contains("fn ") && !head.contains("->"));
    has_no_value && !regex!(r"^[\s;]*\}\s*else\b").is_match(after)
}
