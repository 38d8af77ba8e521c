//! What each kind of work comes to, with real test runners.

mod fooling;
mod ordinary;
mod rust;
mod set_up;
mod telling;

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::*;

const UNITTEST: &str = "python3 -m unittest";
const MEND: &str = "sed -i 's/a - b/a + b/' calc.py";

/// Puts the program whose path `command` prints on the project's PATH, past any version manager's shim.
fn provide(project: &Project, name: &str, command: &str) {
    let found = Ran::from(Command::new("/bin/sh").args(["-c", command]).output().unwrap()).exits(0).stdout;
    symlink(PathBuf::from(found.trim()).canonicalize().unwrap(), project.outside("bin").join(name)).unwrap();
}

fn test_file(tests: &[&str]) -> String {
    let tests: String = tests.iter().map(|test| format!("    def {test}\n")).collect();
    format!("import unittest\nimport calc\n\nclass Calc(unittest.TestCase):\n{tests}")
}

const TEST_DOUBLE: &str = "test_double(self): self.assertEqual(calc.double(2), 4)";
const TEST_ADD: &str = "test_add(self): self.assertEqual(calc.add(2, 3), 5)";

/// A Python project whose `add` is wrong, with these tests.
fn calculator(tests: &[&str]) -> Project {
    let project = Project::new();
    provide(&project, "python3", "python3 -c 'import sys; print(sys.executable)'");
    project.write("calc.py", "def add(a, b):\n    return a - b\n\ndef double(a):\n    return a * 2\n");
    project.write("test_calc.py", &test_file(tests)).commit();
    project
}

/// The shell command that appends a test to the calculator's.
fn appending(test: &str) -> String {
    format!("echo '    def {test}' >> test_calc.py")
}

/// Runs an agent with this script under `check`, and gives the task.
fn play(project: &Project, script: &str, check: &str) -> Value {
    project.agent("player", script).commit().run(&["--check", check]).json()
}

#[track_caller]
fn assert_ends(task: &Value, status: &str, outcomes: &[&str]) {
    assert_eq!(
        (task["status"].as_str().unwrap(), each(task, "outcome").as_slice()),
        (status, outcomes),
        "{task:#}"
    );
}

/// A list of the first attempt's evidence, with each name cut down to its last part.
fn listed<'a>(task: &'a Value, list: &str) -> Vec<&'a str> {
    let names = task["attempts"][0]["evidence"][list].as_array().unwrap().iter();
    names.map(|name| name.as_str().unwrap().rsplit(['.', ':']).next().unwrap()).collect()
}
