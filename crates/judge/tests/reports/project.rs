//! A tiny project, and runs of a check in it with a cleared environment.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use callboard_core::verdict::{Report, TestResult, TestStatus};
use callboard_judge::reports::{Probe, Selection, Site};
use tempfile::TempDir;

pub struct Project {
    root: TempDir,
    pub checkout: PathBuf,
    pub env: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub report: Option<Report>,
}

/// Finds a program on the PATH of the tests themselves.
pub fn find(program: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let found = std::env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file());
    found.unwrap_or_else(|| panic!("{program} is not on PATH"))
}

/// What a program prints, such as the real path behind a version manager's shim.
pub fn ask(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// A path in the folder that `.ci/test-runners` fills.
pub fn installed(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("CALLBOARD_TEST_RUNNERS").expect("run this with .ci/test-runners"))
        .join(path)
}

impl Project {
    /// Its PATH starts empty, and its paths have a space and a quote.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let mut env = BTreeMap::from([("CI".to_owned(), "true".to_owned())]);
        for (variable, folder) in [("PATH", "bin"), ("HOME", "home"), ("TMPDIR", "tmp")] {
            fs::create_dir(root.path().join(folder)).unwrap();
            env.insert(variable.to_owned(), root.path().join(folder).display().to_string());
        }
        let checkout = root.path().join("the user's checkout");
        fs::create_dir(&checkout).unwrap();
        let project = Self { root, checkout, env };
        for (path, text) in files {
            project.write(path, text);
        }
        project
    }

    pub fn with_python(self) -> Self {
        self.with_program("python3", ask("python3", &["-c", "import sys; print(sys.executable)"]))
    }

    pub fn with_program(self, name: &str, real: impl AsRef<Path>) -> Self {
        symlink(real, self.root.path().join("bin").join(name)).unwrap();
        self
    }

    pub fn with_programs(self, names: &[&str]) -> Self {
        names.iter().fold(self, |project, name| project.with_program(name, find(name)))
    }

    pub fn with_path(mut self, folder: impl AsRef<Path>) -> Self {
        self.env.get_mut("PATH").unwrap().push_str(&format!(":{}", folder.as_ref().display()));
        self
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.checkout.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn run(&self, command: &str) -> Run {
        self.run_with(command, None)
    }

    /// Runs only the named tests of an earlier run.
    pub fn run_only(&self, command: &str, earlier: &Run, names: &[&str]) -> Run {
        let tests = names.iter().map(|name| (name.to_string(), earlier.test(name).clone())).collect();
        self.run_with(command, Some(&Selection { tests }))
    }

    /// The command finds the results folder in `$RESULTS`.
    fn run_with(&self, command: &str, only: Option<&Selection>) -> Run {
        let folder = |prefix| tempfile::Builder::new().prefix(prefix).tempdir_in(self.root.path()).unwrap();
        let tools = folder("the \"probe's\" tools");
        let results = folder("the \"probe's\" results");
        let site = Site {
            checkout: &self.checkout,
            dir: &self.checkout,
            tools: tools.path(),
            results: results.path(),
            env: &self.env,
        };
        let probe = Probe::install(&site, only).unwrap();
        let output = Command::new("/bin/sh")
            .args(["-c", command])
            .current_dir(&self.checkout)
            .env_clear()
            .envs(&self.env)
            .envs(probe.variables())
            .env("RESULTS", results.path())
            .stdin(Stdio::null())
            .output()
            .unwrap();
        Run {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            report: probe.read(),
        }
    }
}

impl Run {
    #[track_caller]
    pub fn report(&self) -> &Report {
        self.report.as_ref().unwrap_or_else(|| panic!("no report: {self:#?}"))
    }

    #[track_caller]
    pub fn test(&self, name: &str) -> &TestResult {
        self.report().tests.get(name).unwrap_or_else(|| panic!("no test {name}: {self:#?}"))
    }

    /// Compares the whole report with lines such as `passed NAME`, `unloaded SUITE` and `fault`, in any order.
    #[track_caller]
    pub fn assert(&self, expected: &[&str]) -> &Self {
        let report = self.report();
        let word = |status| match status {
            TestStatus::Passed => "passed",
            TestStatus::Failed => "failed",
            TestStatus::Skipped => "skipped",
            TestStatus::KnownFailure => "known",
        };
        let mut lines: Vec<_> =
            report.tests.iter().map(|(name, test)| format!("{} {name}", word(test.status))).collect();
        lines.extend(report.unloaded.keys().map(|suite| format!("unloaded {suite}")));
        lines.extend(report.fault.iter().map(|_| "fault".to_owned()));
        lines.sort();
        let mut expected = expected.to_vec();
        expected.sort_unstable();
        assert_eq!(
            lines, expected,
            "{:?}\n{:?}\n{}\n{}",
            report.fault, report.unloaded, self.stdout, self.stderr
        );
        self
    }

    #[track_caller]
    pub fn assert_code(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn assert_source(&self, name: &str, suite: &str, file: &str, declared_as: &str) {
        let test = self.test(name);
        assert_eq!(
            (&*test.suite, test.file.as_deref(), &*test.declared_as),
            (suite, Some(file), declared_as)
        );
    }

    #[track_caller]
    pub fn assert_output(&self, name: &str, part: &str) {
        let output = self.report().unloaded.get(name).unwrap_or_else(|| &self.test(name).output);
        assert!(output.contains(part), "{output}");
    }
}
