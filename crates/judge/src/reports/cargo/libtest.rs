//! Works out what became of the tests of one process.
//!
//! A result comes only from libtest's log. The printed output gives the number of tests to expect, the text of a
//! failure, and the name of a test that took its process down. None of that can make a test pass.

use std::collections::HashMap;
use std::sync::LazyLock;

use callboard_core::verdict::TestStatus;
use regex::Regex;

use super::Part;
use crate::reports::collector::Collector;

static PLAN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^running (\d+) tests?$").expect("a valid pattern"));
static DYING_THREAD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^thread '([^']+)' (\(\d+\) )?has overflowed its stack").expect("a valid pattern")
});

/// A test's name as libtest has it, its status, and its output. The name is empty for a binary that is one test.
pub type Outcome = (String, TestStatus, String);

pub fn outcomes(part: &Part, suite: &str, collector: &mut Collector) -> Vec<Outcome> {
    let everything = || format!("{}\n{}", part.stdout, part.stderr);
    let succeeded = part.status == Some(0);
    if part.role == "ignored" {
        let names = part.stdout.lines().filter_map(|line| line.strip_suffix(": test"));
        return names.map(|name| (name.to_owned(), TestStatus::Skipped, String::new())).collect();
    }
    if part.role == "custom" || (part.test.is_some() && !succeeded) {
        let status = if succeeded { TestStatus::Passed } else { TestStatus::Failed };
        return vec![(part.test.clone().unwrap_or_default(), status, everything())];
    }

    let mut outcomes = logged(part);
    // A binary prints its plan before any test can print. Rustdoc has a plan for each group of doctests.
    let plans = PLAN.captures_iter(&part.stdout).filter_map(|found| found[1].parse::<u32>().ok());
    let groups = if part.role == "rustdoc" && succeeded { usize::MAX } else { 1 };
    let planned = plans.take(groups).map(u64::from).reduce(|a, b| a + b);
    let complete = planned.is_some_and(|planned| outcomes.len() as u64 >= planned);
    if part.role == "binary" && planned.is_some_and(|planned| outcomes.len() as u64 > planned) {
        collector.fault(format!("{suite} gave more results than it has tests"));
    } else if part.status.is_none() || (succeeded && !complete) {
        collector.fault(format!("the tests of {suite} stopped before their end"));
    } else if !succeeded && !complete {
        match culprit(part).filter(|name| outcomes.iter().all(|(logged, ..)| logged != name)) {
            Some(name) => outcomes.push((name.to_owned(), TestStatus::Failed, everything())),
            None => collector.unloaded(suite, &everything()),
        }
    } else if !succeeded && outcomes.iter().all(|(_, status, _)| *status != TestStatus::Failed) {
        collector.unloaded(suite, &everything());
    }
    outcomes
}

/// The log has a line such as `ok NAME`, `failed NAME` or `ignored: REASON NAME` for each test. A reason may go on
/// for several lines.
fn logged(part: &Part) -> Vec<Outcome> {
    let sections = failure_sections(&part.stdout);
    let mut entries: Vec<(TestStatus, &str)> = Vec::new();
    let mut in_reason = false;
    for line in part.log.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
        let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
        let status = match word {
            "ok" => TestStatus::Passed,
            "failed" | "failed:" => TestStatus::Failed,
            "ignored" | "ignored:" => TestStatus::Skipped,
            // A benchmark's line starts with its time.
            _ if !in_reason && line.contains("ns/iter") => TestStatus::Passed,
            _ => {
                if let Some(entry) = entries.last_mut().filter(|_| in_reason) {
                    entry.1 = line;
                }
                continue;
            }
        };
        in_reason = word.ends_with(':');
        entries.push((status, rest));
    }
    let outcome = |(status, text): (TestStatus, &str)| {
        let name = if part.role == "rustdoc" { text } else { text.rsplit(' ').next().unwrap_or(text) };
        // With --nocapture there are no sections, and a panic goes to stderr.
        let output = sections.get(name).copied().unwrap_or(&part.stderr);
        let output =
            if status == TestStatus::Failed { &output[..output.floor_char_boundary(1 << 20)] } else { "" };
        (name.to_owned(), status, output.to_owned())
    };
    entries.into_iter().map(outcome).collect()
}

/// What libtest captured from each test that failed.
fn failure_sections(stdout: &str) -> HashMap<&str, &str> {
    let sections = stdout.split("\n---- ").skip(1).filter_map(|section| section.split_once(" stdout ----\n"));
    sections.map(|(name, text)| (name, text.split("\nfailures:\n").next().unwrap_or(text))).collect()
}

/// The test in which the process died. With one thread, libtest prints a test's name before it runs it.
fn culprit(part: &Part) -> Option<&str> {
    let overflowed =
        DYING_THREAD.captures(&part.stderr).and_then(|found| found.get(1)).map(|name| name.as_str());
    let announced = || {
        let (name, _) =
            part.stdout.lines().rev().find_map(|line| line.strip_prefix("test ")?.split_once(" ... "))?;
        name.split(' ').next()
    };
    overflowed
        .filter(|name| !["main", "<unknown>", "<unnamed>"].contains(name))
        .or_else(announced)
        .filter(|_| part.role == "binary")
}
