//! Running git for Callboard's own purposes.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use callboard_core::Problem;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};
use tokio_util::sync::CancellationToken;

use super::{files, leftovers};
use crate::awake::Stopwatch;
use crate::error::{IoContext, NO_SPACE};
use crate::log::CommandLog;
use crate::{Env, Error, faults, platform, secrets};

/// Settings that keep Callboard's calls from running hooks, a file monitor or housekeeping, in any repository.
const SETTINGS: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.safecrlf=false",
    "gc.auto=0",
];

/// Callboard parses git's messages, so they have to be in English. Filters keep the user's character set.
const OVERRIDES: [(&str, &str); 3] =
    [("LANGUAGE", "C"), ("GIT_OPTIONAL_LOCKS", "0"), ("GIT_TERMINAL_PROMPT", "0")];

/// How long a stop waits before it interrupts git. Ctrl-C reaches git by itself, and a second one would cut short a hook that
/// is clearing up.
const INTERRUPT_DELAY: Duration = Duration::from_millis(200);

/// The starts of git's own variables that are passed on. The others select a repository or change git's output.
const PASSED_ON: &[&str] = &[
    "GIT_ASKPASS",
    "GIT_AUTHOR_",
    "GIT_CEILING_DIRECTORIES",
    "GIT_COMMITTER_",
    "GIT_CONFIG_",
    "GIT_LFS_",
    "GIT_SSH",
    "GIT_SSL_",
];

/// A way of calling git: where, with which repository, index and settings.
#[derive(Clone, Debug)]
pub(super) struct Git {
    dir: PathBuf,
    env: BTreeMap<OsString, OsString>,
    /// All of Callboard's variables, whose secrets are kept out of the log.
    full_env: Env,
    settings: Vec<OsString>,
    last_args: Vec<OsString>,
    time_limit: Option<Duration>,
}

impl Git {
    /// Git as the user has it set up, in `dir`. Their filters, remotes and signing may need any of their variables.
    pub fn new(env: &Env, dir: &Path) -> Self {
        let is_passed_on =
            |name: &str| !name.starts_with("GIT_") || PASSED_ON.iter().any(|start| name.starts_with(start));
        Self::with_variables(env, dir, is_passed_on)
    }

    /// As [`Git::new`], with the user's hooks and in their language, as if they had typed the command.
    pub fn with_hooks(env: &Env, dir: &Path) -> Self {
        let mut git = Self::new(env, dir);
        git.settings.clear();
        for name in OVERRIDES.map(|(name, _)| name) {
            match env.get(name) {
                Some(value) => git.env.insert(name.into(), value.into()),
                None => git.env.remove(OsStr::new(name)),
            };
        }
        git
    }

    /// Git with none of the user's settings.
    pub fn plain(env: &Env, dir: &Path) -> Self {
        Self::with_variables(env, dir, |name| ["PATH", "HOME", "TMPDIR"].contains(&name))
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .set("core.attributesFile", "/dev/null")
    }

    fn with_variables(env: &Env, dir: &Path, is_passed_on: fn(&str) -> bool) -> Self {
        let inherited = env.iter().filter(|(name, _)| is_passed_on(name));
        let git = Self {
            dir: dir.to_owned(),
            env: inherited.map(|(name, value)| (name.into(), value.into())).collect(),
            full_env: env.clone(),
            settings: SETTINGS.iter().map(OsString::from).collect(),
            last_args: Vec::new(),
            time_limit: None,
        };
        OVERRIDES.into_iter().fold(git, |git, (name, value)| git.env(name, value))
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.into(), value.as_ref().to_owned());
        self
    }

    pub fn set(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        self.settings.push([key.as_ref(), value.as_ref()].join(OsStr::new("=")));
        self
    }

    pub fn index(self, file: &Path) -> Self {
        self.env("GIT_INDEX_FILE", file)
    }

    pub fn work_tree(self, dir: &Path) -> Self {
        Self { dir: dir.to_owned(), ..self }.env("GIT_WORK_TREE", dir)
    }

    /// Adds an argument after those of the call. Unlike them, it need not be UTF-8.
    pub fn then(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.last_args.push(arg.as_ref().to_owned());
        self
    }

    /// Has git killed, with all that it started, if it takes longer than `limit`.
    pub fn within(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }

    pub async fn run(&self, args: &[&str]) -> Result<Vec<u8>, Error> {
        self.call(args, Stdio::null(), &[], Stdio::piped()).await
    }

    /// Its output as text, less the last newline.
    pub async fn line(&self, args: &[&str]) -> Result<String, Error> {
        self.run(args).await.map(text)
    }

    pub async fn feed(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>, Error> {
        self.call(args, Stdio::piped(), input, Stdio::piped()).await
    }

    pub async fn read_from(&self, args: &[&str], input: &Path) -> Result<Vec<u8>, Error> {
        self.call(args, File::open(input).cannot("read", input)?.into(), &[], Stdio::piped()).await
    }

    pub async fn write_to(&self, args: &[&str], input: &[u8], output: &Path) -> Result<(), Error> {
        let file = File::create(output).cannot("write", output)?;
        self.call(args, Stdio::piped(), input, file.into()).await.map(drop)
    }

    /// For a command that says no by exiting 1, and prints its result either way.
    pub async fn yes_or_no(&self, args: &[&str]) -> Result<(bool, Vec<u8>), Error> {
        let output = self.output(args, Stdio::null(), &[], Stdio::piped()).await?;
        match output.status.code() {
            Some(code @ (0 | 1)) if !output.stdout.is_empty() => Ok((code == 0, output.stdout)),
            _ => Err(self.failure(args, &output)),
        }
    }

    /// For a command that answers by its exit code. A death by a signal and a full disk are still errors.
    pub async fn exit_code(&self, args: &[&str]) -> Result<i32, Error> {
        let output = self.output(args, Stdio::null(), &[], Stdio::piped()).await?;
        match output.status.code() {
            Some(code) if code == 0 || !self.failure(args, &output).is_disk_full() => Ok(code),
            _ => Err(self.failure(args, &output)),
        }
    }

    async fn call(&self, args: &[&str], stdin: Stdio, input: &[u8], stdout: Stdio) -> Result<Vec<u8>, Error> {
        let output = self.output(args, stdin, input, stdout).await?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(args, &output)) }
    }

    /// Runs git in Callboard's own process group, where it can use the terminal. `None` if `stop` has interrupted it.
    pub async fn attended(
        &self,
        args: &[&str],
        stdin: Stdio,
        stderr: File,
        stop: &CancellationToken,
    ) -> Result<Option<Output>, Error> {
        let (child, log) =
            self.spawn(args, |command| command.stdin(stdin).stdout(Stdio::piped()).stderr(stderr))?;
        let id = child.id();
        let stopped = async {
            stop.cancelled().await;
            tokio::time::sleep(INTERRUPT_DELAY).await;
            // Git does not pass a signal on to its hook.
            id.into_iter().for_each(platform::interrupt);
        };
        tokio::select! {
            output = child.wait_with_output() => {
                CommandLog::end_with(log, &output, &self.full_env);
                output.map(Some).cannot("run git in", &self.dir)
            }
            () = stopped => Ok(None),
        }
    }

    fn spawn(
        &self,
        args: &[&str],
        connect: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<(Child, Option<CommandLog>), Error> {
        faults::step().cannot("run git in", &self.dir)?;
        // For a bare name and a PATH of its own, the standard library has to copy this whole process to start it.
        let mut command = Command::new(self.full_env.which("git", &self.dir).unwrap_or_else(|| "git".into()));
        command
            .args(self.settings.iter().flat_map(|setting| ["-c".as_ref(), setting.as_os_str()]))
            .args(args)
            .args(&self.last_args);
        command.current_dir(&self.dir).env_clear().envs(&self.env).envs([leftovers::mark()]);
        // The log leaves out the settings, which would make up most of each line.
        let argv =
            ["git"].iter().chain(args).map(OsStr::new).chain(self.last_args.iter().map(OsString::as_os_str));
        let mut log = CommandLog::start(argv, &self.dir, || secrets::mask(&self.full_env, None));
        match connect(&mut command).spawn().inspect_err(|error| CommandLog::end(log.take(), error)) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound && self.dir.is_dir() => {
                Err(Problem::new("git is not on PATH").hint("install git 2.34 or later").into())
            }
            spawned => Ok((spawned.cannot("run git in", &self.dir)?, log)),
        }
    }

    async fn output(
        &self,
        args: &[&str],
        stdin: Stdio,
        input: &[u8],
        stdout: Stdio,
    ) -> Result<Output, Error> {
        // Git gets a process group of its own, so that Ctrl-C cannot interrupt the saving of an agent's work.
        let (mut child, log) = self.spawn(args, |command| {
            command.process_group(0).stdin(stdin).stdout(stdout).stderr(Stdio::piped())
        })?;
        let pipe = child.stdin.take();
        let write = async {
            if let Some(mut pipe) = pipe {
                // If git stops reading, its exit status says why.
                let _ = pipe.write_all(input).await;
            }
        };
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let finished = async {
            let output = tokio::join!(write, child.wait_with_output()).1;
            CommandLog::end_with(log, &output, &self.full_env);
            output.cannot("run git in", &self.dir)
        };
        let Some(limit) = self.time_limit else { return finished.await };
        let stopwatch = Stopwatch::start();
        tokio::select! {
            output = finished => output,
            () = stopwatch.reach(limit) => {
                // It may have ended just now.
                let _ = group.map(|group| kill_process_group(group, Signal::KILL));
                let stderr = format!("it did not end within {} seconds", limit.as_secs());
                Err(Error::Git { command: args.first().copied().unwrap_or_default().to_owned(), stderr })
            }
        }
    }

    fn failure(&self, args: &[&str], output: &Output) -> Error {
        let mut stderr = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        // On a full disk, git often says only that it was unable to write.
        let named =
            ["GIT_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"].map(|name| self.env.get(OsStr::new(name)));
        let mut places = named.into_iter().flatten().map(Path::new).chain([self.dir.as_path()]);
        if !stderr.contains(NO_SPACE) && places.any(files::is_disk_full) {
            stderr += &format!(" ({NO_SPACE})");
        }
        Error::Git { command: args.first().copied().unwrap_or_default().to_owned(), stderr }
    }
}

/// The fields of output written with `-z`.
pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split_inclusive(|&byte| byte == 0).map(|field| field.strip_suffix(b"\0").unwrap_or(field))
}

/// Paths as input for `-z --stdin`.
pub(super) fn fields_of(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<u8> {
    joined(paths, 0)
}

pub(super) fn lines_of(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<u8> {
    joined(paths, b'\n')
}

fn joined(paths: impl IntoIterator<Item = impl AsRef<Path>>, end: u8) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [path.as_ref().as_os_str().as_bytes(), &[end]].concat()).collect()
}

/// Output as text, less the last newline.
pub(super) fn text(output: Vec<u8>) -> String {
    String::from_utf8_lossy(&output).trim_end_matches('\n').to_owned()
}

/// Whether `word` can be an object's id, and so cannot be an option or a path.
pub(super) fn is_id(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(super) fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
