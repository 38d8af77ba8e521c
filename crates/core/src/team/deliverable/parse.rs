//! Reading the tags in a message.

use std::sync::LazyLock;

use regex::Regex;

use super::{Kind, link};
use crate::text::{headline, regex};

const MAX_TEXT_CHARS: usize = 1000;
const MAX_PATH_BYTES: usize = 1024;

static TAG: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i-u)\[deliverable\]"));
static CORRECTION: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i-u:(?:^|\b|_)(?:corrections?|supersedes)(?:\b|_))|更正|修正|(?s:以.*为准)"));
/// Matches links and paths. A word such as "correction" inside one does not declare a correction.
static SLASHED: LazyLock<Regex> =
    LazyLock::new(|| regex(r"[A-Za-z0-9_.-]*/[!-~]*|[A-Za-z0-9_-]+\.[A-Za-z][A-Za-z0-9]*"));
static COMMIT: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?i:commit:? +)?`?([0-9a-fA-F]{7,64})`?$"));
static MARKDOWN_LINK: LazyLock<Regex> = LazyLock::new(|| regex(r"^\[[^\]]*\]\(([^()\s]+)\)$"));
/// A file's name, and then a remark on it.
static REMARKED: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^([^\s（]+\.[A-Za-z][A-Za-z0-9]{0,7}`?)(?:\s+[(–—-]|（)"));
static FILE_NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"[^.]\.[A-Za-z][A-Za-z0-9]{0,7}$"));

/// What one tag hands in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Candidate {
    Sure {
        kind: Kind,
        target: String,
    },
    /// A path or a commit. With `or_text` it may as well be a word, such as `Makefile` or `and/or`.
    IfFound {
        kind: Kind,
        target: String,
        or_text: bool,
    },
    Rejected {
        reason: String,
    },
}

pub(in crate::team) fn is_tagged(text: &str) -> bool {
    TAG.is_match(text)
}

pub fn declares_correction(text: &str) -> bool {
    CORRECTION.is_match(&SLASHED.replace_all(text, " "))
}

/// One for each tag that has anything after it, on its line and before the next tag.
pub fn candidates(text: &str) -> Vec<Candidate> {
    let lines = text.split(['\n', '\r']);
    lines.flat_map(|line| TAG.split(line).skip(1)).filter_map(candidate).collect()
}

fn candidate(rest: &str) -> Option<Candidate> {
    if let Some(link) = link::first_in(rest) {
        return Some(match link {
            Ok((kind, target)) => Candidate::Sure { kind, target },
            Err(reason) => Candidate::Rejected { reason },
        });
    }
    let words = (rest.trim_start_matches(|c: char| c.is_whitespace() || "*:：–—".contains(c)))
        .trim_end_matches(|c: char| c.is_whitespace() || "*,;，；、".contains(c));
    if !words.contains(char::is_alphanumeric) {
        return None;
    }
    let text = || Candidate::Sure { kind: Kind::Text, target: headline(words, MAX_TEXT_CHARS) };
    Some(place(words.trim_end_matches(['.', '。', '*'])).unwrap_or_else(text))
}

/// The commit or path that `words` are, if they are nothing else.
fn place(words: &str) -> Option<Candidate> {
    if let Some(id) = COMMIT.captures(words).map(|found| found[1].to_owned()) {
        // `defaced` and `20261225` are hexadecimal too.
        let is_mixed =
            id.contains(|c: char| c.is_ascii_digit()) && id.contains(|c: char| c.is_ascii_alphabetic());
        let or_text = !is_mixed && id.len() < 40;
        return Some(Candidate::IfFound { kind: Kind::Commit, target: id.to_lowercase(), or_text });
    }
    let remarked = REMARKED.captures(words).and_then(|found| found.get(1)).map(|name| name.as_str());
    let words = remarked.unwrap_or(words);
    let linked = MARKDOWN_LINK.captures(words).and_then(|found| found.get(1)).map(|path| path.as_str());
    let quoted =
        || ['`', '"', '\''].into_iter().find_map(|mark| words.strip_prefix(mark)?.strip_suffix(mark));
    let marked = linked.or_else(quoted);
    let path = marked.unwrap_or(words).trim_start_matches("./");
    let is_file = FILE_NAME.is_match(path);
    let is_spaced = marked.is_none() && path.contains(char::is_whitespace);
    let may_be_path = is_file || (!is_spaced && (path.contains('/') || path.is_ascii()));
    let is_impossible = path.contains("://") || path.contains(char::is_control);
    if !may_be_path || is_impossible || path.is_empty() || path.len() > MAX_PATH_BYTES {
        return None;
    }
    Some(Candidate::IfFound { kind: Kind::Path, target: path.to_owned(), or_text: is_spaced || !is_file })
}
