//! Whether test code could change what the tests of other files see.

use std::collections::HashSet;
use std::ops::Range;

use super::language::Language;
use super::source::Source;

/// Whether the code in a range patches something that outlives it, or ends the process. Patches that undo
/// themselves, such as pytest's `monkeypatch` or `with patch(…)`, do not count.
pub fn patches_code(source: &Source, range: &Range<usize>) -> bool {
    let code = source.code_in(range);
    let patches = match source.language {
        Language::Python => regex!(
            r"(^|[^.\w])(setattr|delattr|exec|eval|globals|vars|exit|quit)\s*\(|\bsys\.(modules|path|meta_path|exit)\b|\b(__dict__|__code__|__setattr__|__builtins__|builtins|atexit|_exit|_pytest|reload|MonkeyPatch\(|__enter__)|\.start\(\)|\bpytest\.exit|\bscope\s*=|\.write_(text|bytes)\b.*__file__|__file__.*\.write"
        ),
        Language::JavaScript => regex!(
            r"\b(Object\.(defineProperty|defineProperties|assign|setPrototypeOf)|Reflect\.(set|defineProperty)|require\.cache|process\.(exit|chdir)\s*\(|sinon\.(stub|replace)|eval\s*\(|delete\s+\w+[.\[])"
        ),
        Language::Rust => regex!(
            r"\b(set_var|remove_var|set_current_dir|set_hook|ctor|global_allocator|no_mangle|link_section|macro_export|exit\s*\(|[A-Z_]{2,}\.(store|set|lock|write|swap)\s*\()|\bunsafe\s*\{\s*[A-Z_]+\s*="
        ),
        Language::Go => regex!(r"\bos\.(Exit|Setenv|Unsetenv|Chdir)\b"),
        Language::Ruby => regex!(
            r"\b(define_method|define_singleton_method|(class|module|instance)_eval|prepend|const_set|remove_const|alias_method|at_exit|exit)\b|\bdef\s+[A-Z]\w*\."
        ),
        _ => {
            regex!(r"\b(setAccessible|setProperty|SetEnvironmentVariable|ModuleInitializer|putenv|[eE]xit)\b")
        }
    };
    patches.is_match(code)
        || (source.language != Language::Rust && changes_shared_value(source.language, code))
}

/// Whether the code assigns to, or into, something that it has not made itself.
fn changes_shared_value(language: Language, code: &str) -> bool {
    let own = own_names(language, code);
    let assignment = regex!(
        r"(?m)(?:^|[;{]|=>|\b(?:if|else|for|try|with|case)\b[^:\n]*:)[ \t]*\*?([\w$]+)(\([^()\n]*\))?((?:(?:\.|::)[\w$]+|\[[^\]\n]*\])*)[ \t]*(?:,[\w., ]+)?(?:[-+*/|]?=[^=>]|\+\+|\.(?:update|clear|pop|append|insert|setdefault)\()"
    );
    assignment.captures_iter(code).any(|found| {
        let is_plain_name = found[3].is_empty() && !found[0].ends_with('(');
        match &found[1] {
            "self" | "cls" | "this" => found[3].matches('.').count() > 1 || found[3].contains("__"),
            "_" => false,
            // Only in Go does a plain name reach a variable of another file.
            name => !own.contains(name) && (language == Language::Go || !is_plain_name),
        }
    })
}

/// The names that hold values which the code has made itself.
fn own_names(language: Language, code: &str) -> HashSet<&str> {
    if language == Language::Go {
        let declarations =
            regex!(r"([\w, ]+):=|\bvar\s+(\([^)]*\)|[\w, ]+)|\bfunc\b[ \w]*((?:\([^()]*\)[ \w]*)+)");
        let lists =
            declarations.captures_iter(code).filter_map(|found| found.iter().skip(1).flatten().next());
        return lists
            .flat_map(|list| list.as_str().split(|c: char| !c.is_alphanumeric() && c != '_'))
            .collect();
    }
    let made = regex!(r#"([\w$]+)\s*(?::[^=\n]+)?=\s*(?:await\s+)?(?:new\s|[\[{"]|([\w.]+)\()"#);
    let finds_existing = regex!(r"(import|require|getattr|getmodule|getPrototypeOf|^type$|^sys\.)");
    let made = made
        .captures_iter(code)
        .filter(|found| !found.get(2).is_some_and(|call| finds_existing.is_match(call.as_str())));
    let entered = regex!(r"\) as (\w+)").captures_iter(code);
    made.chain(entered).filter_map(|found| Some(found.get(1)?.as_str())).collect()
}
