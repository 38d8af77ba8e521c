//! Variables that a CLI's files set or refer to.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{?([A-Z][A-Z0-9_]+)").expect("the pattern is valid"));

/// What a `.env` file sets. One that is a pipe is left unread, since its text can be read only once.
pub(in crate::adapters) fn set_by(file: &Path) -> BTreeMap<String, String> {
    let text = if file.is_file() { fs::read_to_string(file).unwrap_or_default() } else { String::new() };
    let assignment = |line: &str| {
        let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
        Some((name.trim().to_owned(), shlex::split(value)?.join(" ")))
    };
    text.lines().filter(|line| !line.trim_start().starts_with('#')).filter_map(assignment).collect()
}

/// The names that `text` refers to as `$NAME` or `${NAME}`.
pub(super) fn referred_to(text: &str) -> Vec<String> {
    REFERENCE.captures_iter(text).map(|found| found[1].to_owned()).collect()
}
