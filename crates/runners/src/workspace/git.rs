//! Running git for Callboard's own purposes.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use callboard_core::Problem;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::{files, leftovers};
use crate::error::{IoContext, NO_SPACE};
use crate::{Env, Error};

/// No hook, monitor or housekeeping runs on Callboard's account, in anyone's repository.
const SETTINGS: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.safecrlf=false",
    "gc.auto=0",
    "commit.gpgSign=false",
];

/// A way of calling git: where, with which repository, index and settings.
#[derive(Clone, Debug)]
pub(super) struct Git {
    dir: PathBuf,
    env: BTreeMap<OsString, OsString>,
    settings: Vec<OsString>,
}

impl Git {
    /// Git as the user has it set up, in `dir`. Variables that select a repository are not inherited.
    pub fn new(env: &Env, dir: &Path) -> Self {
        let inherited = env.iter().filter(|(name, _)| {
            matches!(
                name.as_str(),
                "PATH" | "HOME" | "XDG_CONFIG_HOME" | "TMPDIR" | "GIT_CEILING_DIRECTORIES"
            ) || name.starts_with("GIT_CONFIG_")
        });
        let git = Self {
            dir: dir.to_owned(),
            env: inherited.map(|(name, value)| (name.into(), value.into())).collect(),
            settings: SETTINGS.iter().map(OsString::from).collect(),
        };
        git.env("LC_ALL", "C").env("GIT_OPTIONAL_LOCKS", "0").env("GIT_TERMINAL_PROMPT", "0")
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

    pub async fn run(&self, args: &[&str]) -> Result<Vec<u8>, Error> {
        self.call(args, Stdio::null(), &[], Stdio::piped()).await
    }

    /// Its output as text, less the last newline.
    pub async fn line(&self, args: &[&str]) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.run(args).await?).trim_end_matches('\n').to_owned())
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
    pub async fn verdict(&self, args: &[&str]) -> Result<(bool, Vec<u8>), Error> {
        let output = self.output(args, Stdio::null(), &[], Stdio::piped()).await?;
        match output.status.code() {
            Some(code @ (0 | 1)) if !output.stdout.is_empty() => Ok((code == 0, output.stdout)),
            _ => Err(self.failure(args, &output)),
        }
    }

    async fn call(&self, args: &[&str], stdin: Stdio, input: &[u8], stdout: Stdio) -> Result<Vec<u8>, Error> {
        let output = self.output(args, stdin, input, stdout).await?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(args, &output)) }
    }

    async fn output(
        &self,
        args: &[&str],
        stdin: Stdio,
        input: &[u8],
        stdout: Stdio,
    ) -> Result<Output, Error> {
        let mut command = Command::new("git");
        command
            .args(self.settings.iter().flat_map(|setting| ["-c".as_ref(), setting.as_os_str()]))
            .args(args);
        // In a group of its own, so that Ctrl-C cannot cut short the saving of an agent's work.
        command.current_dir(&self.dir).env_clear().envs(&self.env).envs([leftovers::mark()]).process_group(0);
        let mut child = match command.stdin(stdin).stdout(stdout).stderr(Stdio::piped()).spawn() {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound && self.dir.is_dir() => {
                return Err(Problem::new("git is not on PATH").hint("install git 2.34 or later").into());
            }
            spawned => spawned.cannot("run git in", &self.dir)?,
        };
        let pipe = child.stdin.take();
        let write = async {
            if let Some(mut pipe) = pipe {
                // If git stops reading, its exit status says why.
                let _ = pipe.write_all(input).await;
            }
        };
        let ((), output) = tokio::join!(write, child.wait_with_output());
        output.cannot("run git in", &self.dir)
    }

    fn failure(&self, args: &[&str], output: &Output) -> Error {
        let mut stderr = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        // Git often says only that it was unable to write.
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

pub(super) fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The path in an entry of `ls-files --stage`.
pub(super) fn listed_path(entry: &[u8]) -> Option<&[u8]> {
    entry.splitn(2, |&byte| byte == b'\t').nth(1)
}
