//! What this crate writes to the debug log: a line for each command, and one for each error that it goes on after.

use std::ffi::OsStr;
use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Instant;

use callboard_core::text::headline;
use serde::de::DeserializeOwned;
use tracing::{Level, Span, debug};

use crate::Env;
use crate::secrets::{self, Mask};

/// The most characters that a line shows of a command or of its stderr.
const MAX_CHARS: usize = 2000;

/// A command that has been started. Its line is written when this is dropped, so a command that is abandoned has one too.
#[derive(Debug)]
pub(crate) struct CommandLog {
    command: String,
    folder: PathBuf,
    started: Instant,
    span: Span,
    status: String,
    stderr: Option<String>,
}

impl CommandLog {
    /// `None` if the debug log is off. `mask` is called only if it is on.
    pub fn start(
        argv: impl IntoIterator<Item = impl AsRef<OsStr>>,
        folder: &Path,
        mask: impl FnOnce() -> Mask,
    ) -> Option<Self> {
        tracing::enabled!(Level::DEBUG).then(|| {
            let argv =
                Vec::from_iter(argv.into_iter().map(|arg| arg.as_ref().to_string_lossy().into_owned()));
            let words = secrets::hide_in_arguments(&argv, &mask()).into_iter().map(|word| {
                let is_plain = !word.is_empty() && !word.contains(|c: char| c <= ' ' || "\"'".contains(c));
                if is_plain { word } else { format!("{word:?}") }
            });
            Self {
                command: headline(&Vec::from_iter(words).join(" "), MAX_CHARS),
                folder: folder.to_owned(),
                started: Instant::now(),
                span: Span::current(),
                status: "stopped".into(),
                stderr: None,
            }
        })
    }

    fn of(command: &Command, env: &Env) -> Option<Self> {
        let argv = [command.get_program()].into_iter().chain(command.get_args());
        Self::start(argv, command.get_current_dir().unwrap_or(Path::new(".")), || secrets::mask(env, None))
    }

    pub fn end(log: Option<Self>, status: impl Display) {
        if let Some(mut log) = log {
            log.status = status.to_string();
        }
    }

    /// Ends with the status of `output`, and with its stderr if it failed.
    pub fn end_with(log: Option<Self>, output: &io::Result<Output>, env: &Env) {
        let Some(mut log) = log else { return };
        log.status = match output {
            Ok(output) => {
                output.status.code().map_or_else(|| output.status.to_string(), |code| code.to_string())
            }
            Err(error) => error.to_string(),
        };
        let failed =
            output.as_ref().ok().filter(|output| !output.status.success() && !output.stderr.is_empty());
        log.stderr =
            failed.map(|output| masked(&String::from_utf8_lossy(&output.stderr), &secrets::mask(env, None)));
    }
}

impl Drop for CommandLog {
    fn drop(&mut self) {
        debug!(
            parent: &self.span,
            command = %self.command,
            folder = %self.folder.display(),
            seconds = self.started.elapsed().as_millis() as f64 / 1000.0,
            status = %self.status,
            stderr = self.stderr,
            "ran"
        );
    }
}

/// Runs `command` to its end and logs it, without the secrets of `env`.
pub(crate) async fn output(command: &mut tokio::process::Command, env: &Env) -> io::Result<Output> {
    let log = CommandLog::of(command.as_std(), env);
    let output = command.output().await;
    CommandLog::end_with(log, &output, env);
    output
}

/// [`output`], for code that is not async.
pub(crate) fn blocking_output(command: &mut Command, env: &Env) -> io::Result<Output> {
    let log = CommandLog::of(command, env);
    let output = command.output();
    CommandLog::end_with(log, &output, env);
    output
}

/// Another program's text as one short line with no secrets.
pub(crate) fn masked(text: &str, mask: &Mask) -> String {
    headline(&secrets::hide_in_log(text, mask).replace(char::is_control, " "), MAX_CHARS)
}

/// Parses a file that may hold secrets. Only the place of an error is logged, because its message can quote a value.
pub(crate) fn parse_private_json<T: DeserializeOwned>(file: &Path) -> Option<T> {
    let parsed = serde_json::from_slice(&std::fs::read(file).ok()?);
    parsed.inspect_err(|error| debug!(file = %file.display(), line = error.line(), "cannot parse")).ok()
}

pub(crate) trait OrLog<T> {
    /// Logs an error as "cannot `action`" and drops it. It is only for errors that hold no secret, such as a file's.
    fn or_log(self, action: &str) -> Option<T>;
}

impl<T, E: Display> OrLog<T> for Result<T, E> {
    fn or_log(self, action: &str) -> Option<T> {
        self.inspect_err(|error| debug!(%error, "cannot {action}")).ok()
    }
}
