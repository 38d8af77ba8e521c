//! Running the binary in a project of its own.

#[path = "../../../engine/tests/engine/project.rs"]
mod project;

use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use callboard_engine::Options;
use serde_json::Value;

pub use self::project::*;

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.stdout, self.stderr))
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let found = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(found, "no {text:?} in stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }
}

impl Project {
    /// The folder of its history.
    pub fn state(&self) -> PathBuf {
        self.dir.join(if self.dir.join(".git").exists() { ".git/callboard/project" } else { ".callboard" })
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_callboard"));
        command.args(args);
        command
    }

    pub fn options(&self) -> Options {
        self.options_with(env!("CARGO_BIN_EXE_callboard").as_ref())
    }

    pub fn call(&self, args: &[&str]) -> Ran {
        self.command(args).output().unwrap().into()
    }

    pub fn spawn(&self, args: &[&str]) -> Child {
        self.command(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Runs the task "fix the bug" with `--json`.
    pub fn run(&self, flags: &[&str]) -> Ran {
        self.call(&[&["run", "fix the bug", "--json"], flags].concat())
    }
}

/// One field of each of a task's attempts.
pub fn each<'a>(task: &'a Value, field: &str) -> Vec<&'a str> {
    task["attempts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|attempt| attempt[field].as_str().unwrap_or("null"))
        .collect()
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn signal(child: &Child, name: &str) {
    let sent = Command::new("/bin/sh").args(["-c", &format!("kill -{name} {}", child.id())]).status();
    assert!(sent.unwrap().success());
}

/// Whether bubblewrap works here. CI must have it, so that the sandbox's tests cannot be skipped there.
pub fn sandbox_works() -> bool {
    let trial = Command::new("bwrap")
        .args(["--unshare-pid", "--ro-bind", "/", "/", "--proc", "/proc", "true"])
        .output();
    let works = trial.is_ok_and(|output| output.status.success());
    assert!(works || std::env::var_os("CI").is_none(), "CI needs a working bubblewrap");
    works
}
