//! Running the binary in a project of its own.

#[path = "../../../engine/tests/engine/project.rs"]
mod project;

use std::io::Write;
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

    /// Runs Callboard with these arguments, written for a shell, at a terminal where the user types `keys`.
    pub fn at_terminal(&self, args: &str, keys: &str) -> Ran {
        if !self.outside("bin/script").exists() {
            self.borrow_tool("script");
        }
        let line = format!("{} {args}", env!("CARGO_BIN_EXE_callboard"));
        let mut command = self.program("script");
        command.args(["-qec", &line, "/dev/null"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut keyboard = child.stdin.take().unwrap();
        keyboard.write_all(keys.as_bytes()).unwrap();
        child.wait_with_output().unwrap().into()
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

impl Project {
    /// Makes bubblewrap fail as it does on Ubuntu 24.04, so that Landlock is used.
    pub fn break_bubblewrap(&self) -> &Self {
        self.tool("bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    }

    /// Gives sandboxed programs a network of their own that reaches the outside, if `wanted`.
    pub fn use_pasta(&self, wanted: bool) -> &Self {
        if wanted && self.borrow_tool("pasta") {
            let findings = self.call(&["doctor", "--quick"]).stdout;
            assert!(!findings.contains("pasta"), "{findings}");
        }
        self
    }

    /// Puts a shell script on the project's PATH.
    pub fn tool(&self, name: &str, script: &str) -> &Self {
        let file = self.outside("bin").join(name);
        let _ = std::fs::remove_file(&file);
        std::fs::write(&file, format!("#!/bin/sh\n{script}\n")).unwrap();
        std::fs::set_permissions(file, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        self
    }
}

/// A new project for each backend of Linux: bubblewrap, and Landlock.
pub fn with_each_backend() -> impl Iterator<Item = Project> {
    let with_bubblewrap = sandbox_works().then(Project::new);
    with_bubblewrap.into_iter().chain(std::iter::once_with(|| {
        let project = Project::new();
        project.break_bubblewrap();
        project
    }))
}

/// Answers every request to a free port of `address` with `body`. Gives the port, and the heads of the requests.
pub fn web_server(address: &str, body: &'static str) -> (u16, std::sync::mpsc::Receiver<String>) {
    use std::io::{BufRead, BufReader, Write};
    let listener = std::net::TcpListener::bind((address, 0)).unwrap();
    let (port, (tell, heads)) = (listener.local_addr().unwrap().port(), std::sync::mpsc::channel());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let _ = tell.send(Vec::from_iter(lines).join("\n"));
            let _ = write!(
                stream,
                "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
                body.len()
            );
        }
    });
    (port, heads)
}
