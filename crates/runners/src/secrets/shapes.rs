//! Hiding the secrets that are written into a command or a message. No variable holds them, so they are known only by
//! their shape. This is for the debug log, where hiding too much does no harm.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::mask::STAND_IN;
use super::{Mask, SECRET_NAME, SECRET_VALUE, regex};

static URL_LOGIN: LazyLock<Regex> = LazyLock::new(|| regex(r"://[^/\s]+@"));
static URL_QUERY: LazyLock<Regex> = LazyLock::new(|| regex(r#"(://[^\s?]*\?)[^\s'"]+"#));
static WORD: LazyLock<Regex> = LazyLock::new(|| regex(r"[A-Za-z0-9_-]+"));
/// What comes before a value: `NAME=`, `"name": ` or `--name `.
static NAME: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"([A-Za-z0-9_-]+)\\?["']?\s*[=:]\s*|\B(-[A-Za-z0-9_-]+)\s+"#));
static VALUE: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"^(?:"(?:\\.|[^"\\])*"|'[^']*'|(?i:bearer |basic |token )?\S+)"#));

/// Hides what `mask` knows, a URL's login and query, a well-known kind of key, and the value after a secret's name.
pub(crate) fn hide_in_log(text: &str, mask: &Mask) -> String {
    let text = mask.hide(text);
    let text = URL_LOGIN.replace_all(&text, format!("://{STAND_IN}@"));
    let text = URL_QUERY.replace_all(&text, format!("${{1}}{STAND_IN}"));
    let text = WORD.replace_all(&text, |word: &Captures| {
        if SECRET_VALUE.is_match(&word[0]) { STAND_IN } else { &word[0] }.to_owned()
    });
    let (mut shown, mut rest) = (String::new(), &*text);
    while let Some(found) = NAME.captures(rest) {
        let (before, after) = rest.split_at(found.get_match().end());
        let is_secret = found.iter().skip(1).flatten().any(|name| names_a_secret(name.as_str()));
        let value = VALUE.find(after).filter(|_| is_secret);
        shown.extend([before, value.map_or("", |_| STAND_IN)]);
        rest = &after[value.map_or(0, |value| value.end())..];
    }
    shown + rest
}

/// [`hide_in_log`] for each argument. The argument after an option such as `--api-key` is hidden whole.
pub(crate) fn hide_in_arguments(argv: &[String], mask: &Mask) -> Vec<String> {
    let is_secret_option = |arg: &str| arg.starts_with('-') && !arg.contains('=') && names_a_secret(arg);
    let previous = std::iter::once("").chain(argv.iter().map(String::as_str));
    let hide = |(previous, arg): (&str, &String)| {
        if is_secret_option(previous) { STAND_IN.to_owned() } else { hide_in_log(arg, mask) }
    };
    previous.zip(argv).map(hide).collect()
}

fn names_a_secret(name: &str) -> bool {
    ["-H", "--header", "--user"].contains(&name) || SECRET_NAME.is_match(&name.replace('-', "_"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_is_written_into_a_command_is_hidden_and_the_rest_is_kept() {
        for (command, shown) in [
            ("A=1 API_KEY='a b' make --token x1 -j 2", "A=1 API_KEY=[secret] make --token [secret] -j 2"),
            ("run --env=GH_TOKEN=x1 --api-key=x2", "run --env=GH_TOKEN=[secret] --api-key=[secret]"),
            (r#"{"env":{"apiKey": "x\"1","n":"2"}}"#, r#"{"env":{"apiKey": [secret],"n":"2"}}"#),
            (
                "curl -H 'X-Own: x1' https://me:x2@host/a?sig=x3",
                "curl -H [secret] https://[secret]@host/a?[secret]",
            ),
            ("Authorization: Bearer x1 sent", "Authorization: [secret] sent"),
            ("login sk-0123456789abcdefgh", "login [secret]"),
            ("pytest -k auth --max-tokens 5 tests/a.py::b", "pytest -k auth --max-tokens 5 tests/a.py::b"),
        ] {
            assert_eq!(hide_in_log(command, &Mask::new([])), shown);
        }
    }
}
