//! A project in a temporary folder, with a home and a PATH of its own. The binary's tests use it too.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use callboard_engine::{Options, Server};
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

/// The check that [`FIX`] satisfies.
pub const FIXED: &str = "grep -q fixed value.txt";
pub const FIX: &str = "echo fixed > value.txt";
/// A wrong change that differs each time, since a task stops once two attempts make the same one.
pub const WRONG: &str = "date +wrong%s%N > value.txt";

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
        let output = git.args(args).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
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

    /// The files and folders under the workspaces of tasks.
    pub fn workspaces(&self) -> Vec<PathBuf> {
        let entries =
            |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
        entries(self.outside("home/.cache/callboard"))
            .flat_map(|project| entries(project.join("tasks")))
            .collect()
    }

    /// For an engine in this process, with the environment that the project's programs get.
    pub fn options_with(&self, supervisor: &Path) -> Options {
        let command = self.program("git");
        let mut options = Options::from_process(&self.dir).unwrap();
        options.env =
            command.get_envs().filter_map(|(name, value)| name.to_str().zip(value?.to_str())).collect();
        options.server = Server::from_env(&options.env);
        options.supervisor = supervisor.into();
        options
    }
}
