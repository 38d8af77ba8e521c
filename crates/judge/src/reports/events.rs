//! Reads what the hooks for Python, Node and RSpec write: a line with the runner's name, a line with the [`Process`]
//! that its tests run in, and then one event on each line.

use callboard_core::verdict::{Process, TestResult, TestStatus};
use serde::Deserialize;

use super::collector::Collector;

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    Test {
        name: String,
        status: TestStatus,
        suite: String,
        file: Option<String>,
        declared_as: String,
        output: String,
    },
    Unloaded {
        suite: String,
        error: String,
    },
    /// The runner reached its end.
    End,
    /// The runner was asked for something other than tests, such as its version.
    NoRun,
}

pub fn read(text: &str, collector: &mut Collector) {
    let mut lines = text.lines();
    let runner = lines.next().unwrap_or("a test runner");
    let process: Process = serde_json::from_value(lines.next().into()).unwrap_or_default();
    let mut ended = false;
    for line in lines {
        ended = false;
        match serde_json::from_str(line) {
            Ok(Event::Test { name, status, suite, file, declared_as, output }) => {
                collector.test(&name, TestResult { status, process, suite, file, declared_as, output });
            }
            Ok(Event::Unloaded { suite, error }) => collector.unloaded(&suite, &error),
            Ok(Event::End) => {
                collector.started();
                ended = true;
            }
            Ok(Event::NoRun) => ended = true,
            Err(_) => collector.fault(format!("the results of {runner} are cut or malformed")),
        }
    }
    if !ended {
        collector.fault(format!("{runner} stopped before the end of its tests"));
    }
}
