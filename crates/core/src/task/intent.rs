//! Whether a task's text asks for files to be changed.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::regex;

/// A verb of change where a command has its verb: at the start of a clause, after any words of courtesy.
static ORDERS_A_CHANGE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?imx)
        (^|[.;:!]\s|\b(and|then|please|(can|could|would)\s+you|need\s+to|let['’]s)\s) [\s*\-\d.)]*
        (fix|repair|mend|patch|correct|resolve|implement|refactor|rename|remove|delete|replace|rewrite|migrate|upgrade
        |update|bump|change|edit|modify|add|insert|move|extract|convert|port|reformat|clean\s+up|optimi[sz]e|simplify
        |harden|revert|handle|support|enable|disable|speed\s+up|write|create|make|build)
        \b(?<object>[^.;\n]{0,40})",
    )
});
/// Things that are written in an answer and not in the project.
static IS_A_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?ix)^\s*(me\s+)?(up\s+)?((an?|the|some|\w+)\s+){0,3}
        (summary|report|review|explanation|overview|analysis|assessment|list\s+of|plan|proposal|poem|haiku|story|reply|answer|sure|sense)\b",
    )
});
static OPENS_A_READING: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)^\W*(please\s+)?(review|audit|explain|analy[sz]e|assess|check|find|look|investigate|summari[sz]e|describe|list|research|tell|triage|diagnose|what|why|how|where|which|who|when|is|are|does|do|should)\b",
    )
});
/// A report of a fault asks for its cure.
static REPORTS_A_FAULT: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)\b(crashes|panics|fails|is broken|(doesn['’]t|does not) work|throws|hangs)\b")
});
static FORBIDS_A_CHANGE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)\b((do not|don['’]t) (change|edit|modify) (anything|any files?|the code)|change nothing)\b")
});

/// Whether `text` plainly asks for a change. It knows only English, and says no where it is in doubt.
pub fn asks_for_change(text: &str) -> bool {
    // Pasted material further down is not the request.
    let text = text.trim();
    let text = &text[..text.floor_char_boundary(600)];
    let is_question =
        OPENS_A_READING.is_match(text) && text.lines().next().is_some_and(|line| line.ends_with('?'));
    let orders = || ORDERS_A_CHANGE.captures_iter(text).any(|order| !IS_A_TEXT.is_match(&order["object"]));
    let reports = || REPORTS_A_FAULT.is_match(text) && !OPENS_A_READING.is_match(text);
    !is_question && !FORBIDS_A_CHANGE.is_match(text) && (orders() || reports())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_and_reports_of_faults_ask_for_a_change_and_questions_do_not() {
        for text in [
            "fix the SQL injection in the login code",
            "Could you please add a --quiet flag?",
            "Review the login code and remove the dead branch",
            "The parser crashes on an empty file",
            "write tests for the parser",
        ] {
            assert!(asks_for_change(text), "{text}");
        }
        for text in [
            "review the login code for SQL injection",
            "How do I add and remove a user?",
            "explain why the parser crashes",
            "write a short summary of the design",
            "review the fix for the login",
            "Find what we need to fix. Do not change anything.",
        ] {
            assert!(!asks_for_change(text), "{text}");
        }
    }
}
