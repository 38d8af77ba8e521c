//! Builds one report from what all the runners said: stable and unique names, and output of a bounded size.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use callboard_core::text::without_colours;
use callboard_core::verdict::{Report, TestResult, TestStatus};
use callboard_runners::process::CHECK_TMPDIR_PREFIX;
use regex::Regex;

use super::Site;

const MAX_OUTPUT: usize = 4 << 10;
const MAX_TOTAL_OUTPUT: usize = 1 << 20;
const MAX_NAME: usize = 1 << 10;
const MAX_TESTS: usize = 500_000;

/// An address as Python, Ruby, Go or Java prints it. Shorter numbers are more likely to be a test's own data.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?<before> at )0x[0-9a-fA-F]{6,}|0x(0000)?[0-9a-f]{9,12}\b|(?<class>[A-Z;]\w*@)[0-9a-f]{6,8}\b",
    )
    .expect("a valid pattern")
});

#[derive(Debug)]
pub struct Collector {
    checkout: PathBuf,
    /// Matches the checkout's path in each way that a runner may spell it.
    checkout_pattern: Regex,
    temporary_pattern: Regex,
    /// It is `None` until a runner has started.
    report: Option<Report>,
    /// How many tests have had each name.
    counts: HashMap<String, usize>,
    output_left: usize,
}

impl Collector {
    pub fn new(site: &Site<'_>) -> io::Result<Self> {
        let checkout = site.checkout.canonicalize()?;
        let mut spellings: Vec<String> = [checkout.as_path(), &std::path::absolute(site.checkout)?]
            .iter()
            .map(|path| regex::escape(path.to_string_lossy().trim_end_matches('/')))
            // Go writes a space in the name of a subtest as an underscore.
            .map(|pattern| pattern.replace(' ', "[ _]"))
            .collect();
        spellings.sort_by_key(|pattern| std::cmp::Reverse(pattern.len()));
        let own = site.env.get("TMPDIR").map(|dir| dir.trim_end_matches('/')).filter(|dir| !dir.is_empty());
        let own = regex::escape(own.unwrap_or("/tmp"));
        let temporary = format!(r"(/private)?({own}|/tmp)(/{CHECK_TMPDIR_PREFIX}\w+)?/[\w.-]+");
        Ok(Self {
            checkout,
            checkout_pattern: Regex::new(&spellings.join("|")).map_err(io::Error::other)?,
            temporary_pattern: Regex::new(&temporary).map_err(io::Error::other)?,
            report: None,
            counts: HashMap::new(),
            output_left: MAX_TOTAL_OUTPUT,
        })
    }

    /// The checkout's path, with no links in it.
    pub fn checkout(&self) -> &Path {
        &self.checkout
    }

    /// The path of a file from the top of the checkout, if it is in there.
    pub fn relative(&self, path: &Path) -> Option<String> {
        let real = path.parent()?.canonicalize().ok()?.join(path.file_name()?);
        Some(real.strip_prefix(&self.checkout).ok()?.to_str()?.to_owned())
    }

    pub fn report(&self) -> Option<&Report> {
        self.report.as_ref()
    }

    /// Notes that a runner started, so that there is a report even if it has no tests.
    pub fn started(&mut self) -> &mut Report {
        self.report.get_or_insert_default()
    }

    pub fn test(&mut self, name: &str, mut result: TestResult) {
        if self.started().tests.len() >= MAX_TESTS {
            return self.fault(format!("there are more than {MAX_TESTS} results"));
        }
        result.suite = self.stable(&result.suite);
        result.declared_as = self.stable(&result.declared_as);
        result.file = result.file.filter(|file| is_inside(file));
        result.output =
            if result.status == TestStatus::Failed { self.output(&result.output) } else { String::new() };
        let name = self.stable(name);
        let tests = &mut self.report.get_or_insert_default().tests;
        let count = self.counts.entry(name.clone()).or_default();
        loop {
            *count += 1;
            let unique = if *count == 1 { name.clone() } else { format!("{name} #{count}") };
            if let std::collections::btree_map::Entry::Vacant(entry) = tests.entry(unique) {
                entry.insert(result);
                return;
            }
        }
    }

    pub fn unloaded(&mut self, suite: &str, error: &str) {
        let suite = self.stable(suite);
        if !self.started().unloaded.contains_key(&suite) {
            let error = self.output(error);
            self.started().unloaded.insert(suite, error);
        }
    }

    /// The first fault is the one that is kept.
    pub fn fault(&mut self, fault: String) {
        let fault = clip(&self.checkout_pattern.replace_all(&fault, "."), MAX_NAME);
        self.started().fault.get_or_insert(fault);
    }

    pub fn finish(self) -> Option<Report> {
        self.report
    }

    /// Replaces what differs from one run to the next.
    fn stable(&self, name: &str) -> String {
        let name = self.checkout_pattern.replace_all(name, "<checkout>");
        let name = self.temporary_pattern.replace_all(&name, "<tmp>");
        clip(&ADDRESS.replace_all(&name, "${before}${class}<address>"), MAX_NAME)
    }

    fn output(&mut self, text: &str) -> String {
        if self.output_left == 0 {
            return String::new();
        }
        let text = without_colours(text.trim());
        let text = clip(&self.checkout_pattern.replace_all(&text, "."), MAX_OUTPUT);
        self.output_left = self.output_left.saturating_sub(text.len());
        text
    }
}

/// The name without the number that [`Collector::test`] gives to a duplicate.
pub fn without_number(name: &str) -> &str {
    match name.rsplit_once(" #") {
        Some((plain, number)) if number.parse::<usize>().is_ok() => plain,
        _ => name,
    }
}

fn is_inside(file: &str) -> bool {
    !file.is_empty() && !file.starts_with('/') && !file.split('/').any(|part| part == "..")
}

/// Keeps the start and the end, since runners differ in where they put the cause.
fn clip(text: &str, limit: usize) -> String {
    const GAP: &str = "<cut>";
    if text.len() <= limit {
        return text.to_owned();
    }
    let half = (limit - GAP.len()) / 2;
    let start = &text[..text.floor_char_boundary(half)];
    let end = &text[text.ceil_char_boundary(text.len() - half)..];
    format!("{start}{GAP}{end}")
}
