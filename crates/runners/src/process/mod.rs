//! The one place that starts agents, set-up commands and checks.

mod supervisor;
pub(crate) mod temporary;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use callboard_core::TaskId;
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use tokio::time::timeout;

pub use self::supervisor::supervise_if_asked;
pub use self::temporary::CHECK_TMPDIR_PREFIX;
use crate::error::IoContext;
use crate::log::{CommandLog, OrLog};
use crate::sandbox::Sandbox;
use crate::workspace::{files, overlay};
use crate::{Env, Error, platform, secrets};

/// Set on every process, so that it can be found even if its supervisor was killed.
const MARK_VARIABLE: &str = "CALLBOARD_PROCESS";

/// The folders that one agent or one verification has to itself.
#[derive(Clone, Debug)]
pub struct Cell {
    pub task: TaskId,
    /// Holds the folders below. It is not visible from the sandbox.
    pub root: PathBuf,
    /// Where programs start: the checkout, or a folder in it.
    pub dir: PathBuf,
    /// What the checkout needs to read elsewhere, such as borrowed git objects.
    pub read: Vec<PathBuf>,
    /// Variables for every program that runs in it.
    pub env: BTreeMap<String, String>,
    /// The user's own folder, of which the checkout is a copy.
    pub copy_of: Option<PathBuf>,
    /// Shared build output that the sandbox shows in the checkout, from the bottom up.
    pub layers: Vec<PathBuf>,
}

impl Cell {
    /// Makes the folders of a cell under `root`. Programs start in `dir` of its checkout.
    pub fn create(task: TaskId, root: PathBuf, dir: &str) -> Result<Self, Error> {
        let dir = root.join("work").join(dir).components().collect();
        let cell = Self {
            task,
            root,
            dir,
            read: Vec::new(),
            env: BTreeMap::new(),
            copy_of: None,
            layers: Vec::new(),
        };
        for folder in [cell.checkout(), cell.scratch(), cell.home(), cell.tmp()] {
            std::fs::create_dir_all(&folder).cannot("create", folder)?;
        }
        Ok(cell)
    }

    pub fn checkout(&self) -> PathBuf {
        self.root.join("work")
    }

    /// The file that programs see at `path` in the checkout, which may be in a lower layer.
    pub(crate) fn find(&self, path: &Path) -> Option<PathBuf> {
        overlay::find(&[self.layers.as_slice(), &[self.checkout()]].concat(), path)
    }

    /// Whether something has removed it, as clearing the cache folder does.
    pub fn has_vanished(&self) -> bool {
        !self.scratch().exists() || !self.checkout().exists()
    }

    /// Frees what programs have left in their private folders. No program can start in the cell afterwards.
    pub async fn free_private_folders(&self) -> Result<(), Error> {
        files::remove_tree(self.tmp()).await?;
        files::remove_tree(self.caches()).await
    }

    /// For files that Callboard hands to a program. It is read-only in the sandbox.
    pub fn scratch(&self) -> PathBuf {
        self.root.join("scratch")
    }

    /// The package caches of sandboxed programs.
    pub fn caches(&self) -> PathBuf {
        self.root.join("caches")
    }

    /// What sandboxed programs see as the home folder.
    pub fn home(&self) -> PathBuf {
        self.caches().join("home")
    }

    pub(crate) fn tmp(&self) -> PathBuf {
        self.root.join("tmp")
    }
}

/// A program to start, and what it needs beyond what every program gets.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub argv: Vec<String>,
    pub stdin: Vec<u8>,
    /// Its stdin is left open, for [`Process::take_stdin`], and gets nothing by itself.
    pub converses: bool,
    pub env: BTreeMap<String, String>,
    /// Variables to pass on beyond the allowlist. A trailing `*` matches any ending.
    pub pass_env: Vec<String>,
    /// Paths that it may read in the sandbox. Those that do not exist are skipped.
    pub read: Vec<PathBuf>,
    /// Paths that it may also write.
    pub write: Vec<PathBuf>,
    /// Folders that the sandbox replaces, each by the second of its pair. `read` and `write` go on top.
    pub replace: Vec<(PathBuf, PathBuf)>,
    /// The sandbox keeps it from writing to the checkout.
    pub read_only: bool,
    /// It has the network even if the sandbox's is turned off.
    pub needs_network: bool,
    /// It starts a sandbox of its own.
    pub nests_sandbox: bool,
}

impl Program {
    pub fn shell(command: &str) -> Self {
        Self { argv: vec!["/bin/sh".into(), "-c".into(), command.into()], ..Self::default() }
    }
}

#[derive(Clone, Debug)]
pub struct Spawner {
    /// An executable that calls [`supervise_if_asked`].
    pub supervisor: PathBuf,
    pub env: Env,
    /// Variables that every program gets beyond the allowlist.
    pub pass_env: Vec<String>,
    pub sandbox: Option<Sandbox>,
}

impl Spawner {
    /// The variables of this process that every program gets.
    pub fn passed_on(&self) -> BTreeMap<String, String> {
        self.env.allowed(self.pass_env.iter())
    }

    /// The variables that every program in `cell` gets.
    pub fn variables(&self, cell: &Cell) -> BTreeMap<String, String> {
        self.passed_on().into_iter().chain(cell.env.clone()).collect()
    }

    pub fn spawn(&self, cell: &Cell, program: Program) -> Result<Process, Error> {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        let serial = STARTED.fetch_add(1, Ordering::Relaxed);
        let mark = format!("{}/{}/{serial}/", cell.task, std::process::id());

        let mut env = self.env.allowed(self.pass_env.iter().chain(&program.pass_env));
        let mut argv: Vec<OsString> = Vec::new();
        if let Some(sandbox) = &self.sandbox {
            argv = sandbox.wrap(&self.env, cell, &program)?;
            Sandbox::adjust(&mut env);
        }
        argv.extend(program.argv.iter().map(OsString::from));

        let log = CommandLog::start(&program.argv, &cell.dir, || self.log_mask(cell, &program));
        let spawned = tokio::process::Command::new(&self.supervisor)
            .arg0(supervisor::NAME)
            .arg(std::process::id().to_string())
            .args(argv)
            .current_dir(&cell.dir)
            .env_clear()
            .envs(env)
            .env("PWD", &cell.dir)
            .env("CALLBOARD_TASK", cell.task.as_str())
            .envs(&cell.env)
            .envs(program.env)
            .env(MARK_VARIABLE, &mark)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child = match spawned {
            Ok(child) => child,
            Err(error) => {
                CommandLog::end(log, &error);
                return Err(error).cannot("start a program in", &cell.dir);
            }
        };

        if let Some(mut stdin) = child.stdin.take_if(|_| !program.converses) {
            // A program is free not to read its input, so a broken pipe is no error.
            tokio::spawn(async move { stdin.write_all(&program.stdin).await });
        }
        Ok(Process { stdout: child.stdout.take(), stderr: child.stderr.take(), child, mark, code: None, log })
    }

    /// Hides the known secrets, and the value of each variable that the user set or passed on for `program`.
    fn log_mask(&self, cell: &Cell, program: &Program) -> secrets::Mask {
        let usual = self.env.allowed(std::iter::empty());
        let passed = self.env.allowed(self.pass_env.iter().chain(&program.pass_env));
        let is_given = |name: &str| {
            program.env.contains_key(name) || (passed.contains_key(name) && !usual.contains_key(name))
        };
        secrets::mask_also(&self.env.with(&cell.env).with(&program.env), None, is_given)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Output {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    /// The program and all of its descendants are gone. Death by a signal is 128 plus its number.
    Exit(i32),
}

/// A running program. Dropping it stops it.
#[derive(Debug)]
pub struct Process {
    child: Child,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    mark: String,
    code: Option<i32>,
    log: Option<CommandLog>,
}

impl Process {
    /// The stdin of a program that [converses](Program::converses). Waiting for output would close it.
    pub fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.child.stdin.take()
    }

    /// The next piece of output, and [`Output::Exit`] after the last. Safe to cancel.
    pub async fn next(&mut self) -> Output {
        // A descendant that cannot be killed could hold a pipe open for ever.
        const LAST_OUTPUT: Duration = Duration::from_millis(200);
        loop {
            if let Some(code) = self.code {
                let output = read_either(&mut self.stdout, &mut self.stderr);
                return timeout(LAST_OUTPUT, output).await.ok().flatten().unwrap_or(Output::Exit(code));
            }
            tokio::select! {
                Some(output) = read_either(&mut self.stdout, &mut self.stderr) => return output,
                status = self.child.wait() => {
                    let status = status.or_log("wait for a program");
                    let code = status.and_then(|status| status.code()).unwrap_or_else(|| {
                        // The supervisor itself was killed, so the program's descendants may still be running.
                        sweep_marked(&self.mark);
                        128 + status.and_then(|status| status.signal()).unwrap_or_default()
                    });
                    CommandLog::end(self.log.take(), code);
                    self.code = Some(code);
                }
            }
        }
    }

    /// Kills the program and its descendants. [`Process::next`] says when they are gone.
    pub fn stop(&self) {
        if let Some(pid) = self.child.id().and_then(|pid| Pid::from_raw(pid.cast_signed())) {
            // It may have ended already, and it may have been paused.
            let _ = kill_process(pid, Signal::TERM).and_then(|()| kill_process(pid, Signal::CONT));
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

/// `None` once both pipes are closed.
async fn read_either(stdout: &mut Option<ChildStdout>, stderr: &mut Option<ChildStderr>) -> Option<Output> {
    tokio::select! {
        Some(bytes) = read(stdout) => Some(Output::Stdout(bytes)),
        Some(bytes) = read(stderr) => Some(Output::Stderr(bytes)),
        else => None,
    }
}

/// Reads what is there, and closes the pipe at its end.
async fn read(pipe: &mut Option<impl AsyncRead + Unpin>) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(64 << 10);
    if let Some(1..) = pipe.as_mut()?.read_buf(&mut bytes).await.or_log("read a program's output") {
        return Some(bytes);
    }
    *pipe = None;
    None
}

/// Frees the private temporary folders of all the cells under a task's `folder`, whose programs have ended.
pub fn free_temporary_folders(folder: &Path) -> Result<(), Error> {
    let is_cell = |root: &PathBuf| root.join("work").is_dir() && root.join("scratch").is_dir();
    let near = walkdir::WalkDir::new(folder).max_depth(2).into_iter().flatten();
    let folders = near.filter(|entry| entry.file_type().is_dir()).map(walkdir::DirEntry::into_path);
    let cells: Vec<PathBuf> = folders.filter(is_cell).collect();
    let outermost =
        cells.iter().filter(|root| !cells.iter().any(|other| other != *root && root.starts_with(other)));
    outermost.into_iter().try_for_each(|root| {
        temporary::remove(root).or_log("remove a check's temporary folder");
        files::remove(&root.join("tmp"))
    })
}

pub fn is_gone(process: u32) -> bool {
    let id = i32::try_from(process).ok().and_then(rustix::process::Pid::from_raw);
    id.is_some_and(|id| rustix::process::test_kill_process(id) == Err(rustix::io::Errno::SRCH))
}

/// Kills whatever `process` started for a task, in case the supervisors were killed along with it.
pub fn sweep(task: &TaskId, process: u32) {
    sweep_marked(&format!("{task}/{process}/"));
}

fn sweep_marked(mark: &str) {
    let variable = format!("{MARK_VARIABLE}={mark}");
    while platform::kill_all(None, |entry| entry.as_encoded_bytes().starts_with(variable.as_bytes())) > 0 {
        std::thread::sleep(Duration::from_millis(2));
    }
}
