//! Reads what `rust-test.sh` keeps of each test binary, and of rustdoc, under `cargo test` and `cargo nextest run`.

mod libtest;
mod sources;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use callboard_core::verdict::{Process, TestResult, TestStatus};

use self::sources::Sources;
use super::collector::{Collector, without_number};
use super::runs::Run;
use super::{Selection, files};

/// What the suite of a crate's doctests has after the path of the crate's root.
const DOC: &str = " (doc)";
/// More filters may not fit on a command line.
const MAX_FILTERS: usize = 60_000;

/// The filters that select these tests, one on each line: for test binaries, and for rustdoc.
pub fn filters(only: &Selection) -> (String, String) {
    let mut binaries = BTreeSet::new();
    let mut doctests = BTreeSet::new();
    for (name, test) in &only.tests {
        let name = without_number(name);
        if test.suite.ends_with(DOC) {
            // Rustdoc splits a filter at spaces, so the crate's own doctests go by the last word of their file.
            let file = name.rsplit(['/', ' ']).next().unwrap_or(name);
            doctests.insert(if test.declared_as.is_empty() { file } else { &test.declared_as });
        } else if let Some(path) = name.strip_prefix(&test.suite).filter(|_| test.suite.ends_with(".rs")) {
            binaries.extend(path.strip_prefix("::"));
        }
    }
    let lines = |filters: BTreeSet<&str>| Vec::from_iter(filters).join("\n");
    (lines(binaries), lines(doctests))
}

/// Whether [`filters`] are short enough to use.
pub fn fit(filters: &str) -> bool {
    filters.len() <= MAX_FILTERS
}

/// One process that cargo or nextest started.
struct Part {
    role: String,
    /// The one test that nextest started it for.
    test: Option<String>,
    /// It is `None` if the process was killed along with our script.
    status: Option<i32>,
    log: String,
    stdout: String,
    stderr: String,
}

/// The results of one run by name. The doctests of one item share a name, and are told apart by their line.
type Results = BTreeMap<(String, u32), TestResult>;

pub fn read(run: &Run<'_>, collector: &mut Collector) {
    let mut sources = Sources::default();
    let mut results = Results::new();
    for stem in run.parts() {
        if let Err(error) = read_part(&stem, &mut sources, &mut results, collector) {
            collector.fault(format!("the results of a Rust test binary cannot be read: {error}"));
        }
    }
    for ((name, _), result) in results {
        collector.test(&name, result);
    }
}

/// Records a failed build as suites that did not load. A cargo that runs only selected tests exits with 0 even then.
pub fn note_failed_build(only: &Selection, collector: &mut Collector) {
    for test in only.tests.values().filter(|test| test.suite.ends_with(".rs") || test.suite.ends_with(DOC)) {
        collector.unloaded(&test.suite, "cargo could not build the tests");
    }
}

fn read_part(
    stem: &str,
    sources: &mut Sources,
    results: &mut Results,
    collector: &mut Collector,
) -> io::Result<()> {
    let read = |extension: &str| files::read_if_there(Path::new(&format!("{stem}.{extension}")));
    let about = read("about")?;
    let [role, package, source, test] = about.lines().collect::<Vec<_>>()[..] else {
        return Err(io::Error::other("they are cut or malformed"));
    };
    let part = Part {
        role: role.to_owned(),
        test: Some(test.to_owned()).filter(|test| !test.is_empty()),
        status: read("status")?.trim().parse().ok(),
        log: read("log")?,
        stdout: read("out")?,
        stderr: read("err")?,
    };
    let krate = sources::Crate::find(Path::new(package), source, collector);
    let suite = if role == "rustdoc" { format!("{}{DOC}", krate.root) } else { krate.root.clone() };
    for (name, status, output) in libtest::outcomes(&part, &suite, collector) {
        let (name, line, file, declared_as) = if role == "rustdoc" {
            krate.doctest(&name, collector)
        } else if name.is_empty() {
            (suite.clone(), 0, Some(suite.clone()), String::new())
        } else {
            let declared_as = name.rsplit("::").next().unwrap_or_default().to_owned();
            (format!("{suite}::{name}"), 0, sources.declaring_file(&krate, &name, collector), declared_as)
        };
        let process = if role == "binary" && part.test.is_none() { Process::OfSuite } else { Process::Own };
        let result = TestResult { status, process, suite: suite.clone(), file, declared_as, output };
        // Nextest may run a test that it listed as ignored, and counts one that passes on any try as passed.
        let prevailing = if part.test.is_some() { TestStatus::Passed } else { TestStatus::Failed };
        let kept = results.entry((name, line)).or_insert_with(|| result.clone());
        if kept.status == TestStatus::Skipped || status == prevailing {
            *kept = result;
        }
    }
    Ok(())
}
