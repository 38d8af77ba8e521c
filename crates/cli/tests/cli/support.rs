//! A project in a temporary folder, with a home and a PATH of its own.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use callboard_engine::{Options, Server};
use serde_json::Value;
use tempfile::TempDir;

/// All that is on a test's PATH, so that no agent of this machine can be detected.
const TOOLS: &str = "git sh bwrap cat chmod cp env grep head kill ln ls mkdir mv printf rm sed seq setsid sleep \
                     test touch tr true false wc yes basename dirname uname sort date";

pub struct Project {
    temp: TempDir,
    pub dir: PathBuf,
    /// More variables for every command.
    pub env: Vec<(String, String)>,
}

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
    /// A folder that is not a repository, holding only a config with no agent.
    pub fn folder() -> Self {
        let temp = tempfile::Builder::new().prefix("callboard test ").tempdir().unwrap();
        let project =
            Self { dir: temp.path().canonicalize().unwrap().join("project"), temp, env: Vec::new() };
        for folder in ["project", "home", "bin", "shared"] {
            fs::create_dir(project.outside(folder)).unwrap();
        }
        for tool in TOOLS.split_whitespace() {
            project.borrow_tool(tool);
        }
        // In the user's config, so that a test is free to write the project's.
        let settings = format!(
            "[sandbox]\nwrite = [{:?}]\npass_env = ['SHARED']\n[routing]\nscorer = 'lexical'\n",
            project.outside("shared")
        );
        project.write("../home/.config/callboard/callboard.toml", &settings).write("callboard.toml", "");
        project
    }

    /// A repository with one commit, in which `value.txt` says `broken`.
    pub fn new() -> Self {
        let project = Self::folder();
        project.git(&["init", "-q", "-b", "main"]);
        project.write("value.txt", "broken\n").commit();
        project
    }

    /// Puts a program of this machine on the project's PATH, if it has it. CI must, so that no test is skipped there.
    pub fn borrow_tool(&self, tool: &str) -> bool {
        let path = std::env::var_os("PATH").unwrap();
        let found = std::env::split_paths(&path).map(|folder| folder.join(tool)).find(|file| file.exists());
        assert!(found.is_some() || std::env::var_os("CI").is_none(), "CI needs {tool}");
        found.map(|found| symlink(found, self.outside("bin").join(tool)).unwrap()).is_some()
    }

    /// The folder of its history.
    pub fn state(&self) -> PathBuf {
        self.dir.join(if self.dir.join(".git").exists() { ".git/callboard/project" } else { ".callboard" })
    }

    /// A path beside the project.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.temp.path().canonicalize().unwrap().join(name)
    }

    /// A file that agents and checks can write even in the sandbox, as `"$SHARED"/name`.
    pub fn shared(&self, name: &str) -> PathBuf {
        self.outside("shared").join(name)
    }

    pub fn write(&self, path: &str, text: &str) -> &Self {
        let file = self.dir.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&fs::read(self.dir.join(path)).unwrap()).into_owned()
    }

    /// Adds to the project's config.
    pub fn config(&self, toml: &str) -> &Self {
        self.write("callboard.toml", &format!("{}{toml}\n", self.read("callboard.toml")))
    }

    /// Adds an agent that "fixes bugs" by running a shell script, on a runner of the same name.
    pub fn agent(&self, name: &str, script: &str) -> &Self {
        self.runner(name, script, false)
            .config(&format!("[agents.{name}]\ndescription = 'Fixes bugs'\nrunner = '{name}'"))
    }

    pub fn runner(&self, name: &str, script: &str, general: bool) -> &Self {
        let command = serde_json::json!(["sh", "-c", script]);
        self.config(&format!("[runners.{name}]\nkind = 'command'\ncommand = {command}\ngeneral = {general}"))
    }

    pub fn commit(&self) -> &Self {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-qm", "commit"]);
        self
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let mut git = self.program("git");
        git.args([
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.com",
            "-c",
            "protocol.file.allow=always",
        ]);
        Ran::from(git.args(args).output().unwrap()).exits(0).stdout
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.dir).env_clear().stdin(Stdio::null());
        command
            .env("PATH", self.outside("bin"))
            .env("HOME", self.outside("home"))
            .env("SHARED", self.outside("shared"));
        command.env("HF_HUB_OFFLINE", "1").envs(self.env.iter().cloned());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_callboard"));
        command.args(args);
        command
    }

    /// For an engine in this process, with the environment that a command gets.
    pub fn options(&self) -> Options {
        let command = self.command(&[]);
        let mut options = Options::from_process(&self.dir).unwrap();
        options.env =
            command.get_envs().filter_map(|(name, value)| name.to_str().zip(value?.to_str())).collect();
        options.server = Server::from_env(&options.env);
        options.supervisor = command.get_program().into();
        options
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

    /// The files and folders under the workspaces of tasks.
    pub fn workspaces(&self) -> Vec<PathBuf> {
        let entries =
            |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
        entries(self.outside("home/.cache/callboard"))
            .flat_map(|project| entries(project.join("tasks")))
            .collect()
    }
}

/// The check that [`FIX`] satisfies.
pub const FIXED: &str = "grep -q fixed value.txt";
pub const FIX: &str = "echo fixed > value.txt";
/// A wrong change that differs each time, since a task stops once two attempts make the same one.
pub const WRONG: &str = "date +wrong%s%N > value.txt";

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
