//! Where a link in prose begins and ends, and whether it is real. One that is not is rejected whole, never trimmed.

use std::sync::LazyLock;

use regex::Regex;

use super::Kind;
use crate::text::{headline, regex};

const MAX_LINK_BYTES: usize = 4096;

static SCHEME: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i-u)(?:https?|metaapp|metafile)://"));
/// A Markdown link's label may be a shortened link itself.
static LABEL: LazyLock<Regex> = LazyLock::new(|| regex(r"\[[^\]]*\]\(<?(?i-u:https?|metaapp|metafile)://"));
static HOST: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^(?:[^/?#@\[]*@)?(?:\[[0-9a-fA-F.]*:[0-9a-fA-F:.]*\]|\w[\w.-]*)(?::[0-9]+)?(?:[/?#]|$)")
});
/// Brackets belong only in the names of a query, as in `?ids[]=1`.
static QUERY_NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"[?&]\w+(?:\[\w*\])+="));
static PIN: LazyLock<Regex> = LazyLock::new(|| regex(r"^[0-9a-fA-F]{64}i0(?:[./?#]|$)"));
static HEX: LazyLock<Regex> = LazyLock::new(|| regex(r"[0-9a-fA-F]{64,}"));

/// The first link in `text` with its kind, or why that is no real link.
pub(super) fn first_in(text: &str) -> Option<Result<(Kind, String), String>> {
    let first = SCHEME.find(text)?;
    let label = LABEL.find(text).filter(|label| label.range().contains(&first.start()));
    let from = label.and_then(|label| label.as_str().rfind("](").map(|at| label.start() + at));
    let scheme = SCHEME.find_at(text, from.unwrap_or(0))?;
    let (before, written) =
        (&text[..scheme.start()], extent(&text[scheme.start()..], &text[..scheme.start()]));

    let is_closing = |c: char| ",;:!?*~'".contains(c) || (c == '_' && before.ends_with('_'));
    let link = written.trim_end_matches(|c| c == '.' || is_closing(c));
    let body = link.get(scheme.len()..).unwrap_or_default();
    let kind = match scheme.as_str().to_lowercase().as_str() {
        "metaapp://" => Kind::Metaapp,
        "metafile://" => Kind::Metafile,
        _ => Kind::Link,
    };
    let after_host = HOST.find(body).map(|host| &body[body.floor_char_boundary(host.end() - 1)..]);
    // A comparison of two revisions is the one common link with three dots in it.
    let is_cut = written.contains(['…', '⋯'])
        || written[link.len()..].contains("..")
        || (link.contains("...") && !link.contains("/compare/"));
    let has_brackets = QUERY_NAME.replace_all(after_host.unwrap_or(body), "").contains('[');
    let fault = if link.contains(['<', '>', '{', '}']) || has_brackets {
        "holds a placeholder"
    } else if is_cut {
        "is cut short"
    } else if link.len() > MAX_LINK_BYTES {
        "is too long"
    } else if kind == Kind::Link && after_host.is_none() {
        "names no host"
    } else if kind != Kind::Link && !PIN.is_match(body) {
        "does not have 64 hex digits and `i0` after its scheme"
    } else {
        return Some(Ok((kind, link.to_owned())));
    };
    Some(Err(format!("`{}` {fault}; hand in the whole, real link", headline(written, 200))))
}

/// As much of `text` as can be one link: up to a space, a mark of prose, or a bracket that it did not open.
fn extent<'t>(text: &'t str, before: &str) -> &'t str {
    let mut open = Vec::new();
    for (at, c) in text.char_indices() {
        let ends = match c {
            '(' | '[' | '<' => {
                open.push(c);
                false
            }
            ')' | ']' => open.pop().is_none(),
            '>' => open.pop().is_none() && before.ends_with('<'),
            '"' | '`' | '|' | '“' | '”' | '‘' | '’' | '—' => true,
            // Chinese punctuation, and the full-width forms.
            '\u{3000}'..='\u{303f}' | '\u{ff00}'..='\u{ffef}' => true,
            _ => {
                c.is_whitespace()
                    || c.is_control()
                    || ["**", "为准"].iter().any(|end| text[at..].starts_with(end))
            }
        };
        if ends {
            return &text[..at];
        }
    }
    text
}

/// The first run of exactly 64 hex digits, in lower case.
pub(super) fn long_id(target: &str) -> Option<String> {
    HEX.find_iter(target).find(|run| run.len() == 64).map(|run| run.as_str().to_lowercase())
}
