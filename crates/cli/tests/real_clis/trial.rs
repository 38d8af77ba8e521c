//! A project with a bug, a home folder with one CLI set up, and `callboard` run in them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use callboard_testkit::ModelServer;
use serde_json::Value;
use tempfile::TempDir;

use crate::cli::{Cli, Setup};

pub const BUGGY: &str = "echo $(($1 - $2))";
pub const FIXED: &str = "echo $(($1 + $2))";
pub const CHECK: &str = "make check";

pub struct Trial {
    root: TempDir,
    pub setup: Setup,
    /// More lines for the runner's table and, after them, more tables.
    pub config: String,
    /// The command of its ACP agent, to run in place of the CLI.
    pub acp: Option<Vec<String>>,
    /// The CLI's program, in place of the one from npm.
    pub program: Option<PathBuf>,
    /// Lines for the `[sandbox]` table.
    sandbox: &'static str,
}

pub const SANDBOX: &str = "mode = 'required'";
pub const NO_SANDBOX: &str = "mode = 'off'";

impl Trial {
    pub fn new(cli: Cli, sandbox: &'static str, server: &ModelServer) -> Self {
        Self::in_folder(folder(), cli, sandbox, server)
    }

    pub fn in_folder(root: TempDir, cli: Cli, sandbox: &'static str, server: &ModelServer) -> Self {
        assert_isolated();
        let trial = Self {
            root,
            setup: cli.setup(server.url()),
            config: String::new(),
            acp: None,
            program: None,
            sandbox,
        };
        write(&trial.home().join(trial.setup.settings_file), &trial.setup.settings);
        write(&trial.project().join("sum.sh"), &format!("{BUGGY}\n"));
        write(
            &trial.project().join("Makefile"),
            "check:\n\t@test `sh sum.sh 2 3` = 5 && echo passed-`expr 6 \\* 7`\n",
        );
        trial
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn home(&self) -> PathBuf {
        self.root().join("home")
    }

    pub fn project(&self) -> PathBuf {
        self.root().join("project")
    }

    pub fn configure(&self) {
        let Setup { name, model, .. } = self.setup;
        let clis = std::env::var("CALLBOARD_REAL_CLIS").expect(".ci/real-clis sets it");
        let (kind, command) = match &self.acp {
            Some(command) => ("acp", command.clone()),
            None => (
                name,
                vec![self.program.as_ref().map_or(format!("{clis}/{name}"), |it| it.display().to_string())],
            ),
        };
        let model = if model.is_empty() { String::new() } else { format!("model = '{model}'") };
        let config = format!(
            "[sandbox]\n{}\n[limits]\nattempts = 1\ntimeout = '2m'\n\
             [runners.vendor]\nkind = '{kind}'\n{model}\ncommand = {command:?}\n\
             env.npm_config_offline = 'true'\n{}",
            self.sandbox, self.config
        );
        write(&self.project().join("callboard.toml"), &config);
    }

    /// The finished task.
    pub fn run(&self, flags: &[&str]) -> Value {
        self.configure();
        let task = self.callboard(&[&["run", "sum.sh subtracts; make it add", "--json"], flags].concat());
        let task: Value = serde_json::from_str(&task).unwrap();
        // Shown if the test fails.
        println!("{task:#}\n{}", self.callboard(&["show", task["id"].as_str().unwrap(), "--log"]));
        task
    }

    /// What `doctor` says of the runner.
    pub fn doctor(&self) -> Vec<Value> {
        self.configure();
        let report: Value = serde_json::from_str(&self.callboard(&["doctor", "--quick", "--json"])).unwrap();
        let findings = report["findings"].as_array().unwrap().iter();
        findings.filter(|finding| finding["subject"] == "runner vendor").cloned().collect()
    }

    /// Its stdout.
    pub fn callboard(&self, args: &[&str]) -> String {
        let output = Command::new(env!("CARGO_BIN_EXE_callboard"))
            .args(args)
            .current_dir(self.project())
            .env_clear()
            .env("PATH", std::env::var("PATH").unwrap())
            .env("HOME", self.home())
            .env("HF_HUB_OFFLINE", "1")
            .env("DATABASE_PASSWORD", "not-for-agents")
            .envs(self.setup.env.clone())
            .output()
            .unwrap();
        println!("{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

pub fn assert_isolated() {
    let routes = fs::read_to_string("/proc/net/route").unwrap();
    assert!(routes.lines().count() <= 1, "run this suite with .ci/real-clis, which takes the network away");
}

/// Not under /tmp, which Codex's own sandbox leaves writable.
pub fn folder() -> TempDir {
    tempfile::Builder::new().prefix("callboard-").tempdir_in("/var/tmp").unwrap()
}

pub fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// The command lines of the processes whose home folder is under `root`.
pub fn processes(root: &Path) -> Vec<String> {
    let text =
        |path: PathBuf| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).replace('\0', " ");
    let all = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let ours =
        all.filter(|process| text(process.join("environ")).contains(&format!("HOME={}", root.display())));
    ours.map(|process| text(process.join("cmdline"))).collect()
}

/// How many files under `root` have this name.
pub fn files_named(root: &Path, name: &str) -> usize {
    let entries = fs::read_dir(root).into_iter().flatten().flatten();
    let count = |entry: fs::DirEntry| match entry.file_type() {
        Ok(kind) if kind.is_dir() => files_named(&entry.path(), name),
        _ => usize::from(entry.file_name() == name),
    };
    entries.map(count).sum()
}
