//! Claude Code's prompt hook. Claude Code waits for a hook, adds its output to the prompt, and erases the prompt
//! if it exits with 2. So this only hands the prompt to a background process, prints nothing, and succeeds.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use callboard_core::log::OrLog;
use callboard_core::notes::{Author, Topic, Turn};
use callboard_engine::file;
use serde::Deserialize;

use crate::commands::note::is_inside_attempt;

const MAX_INPUT_BYTES: u64 = 16 << 20;

#[derive(Deserialize)]
struct Submitted {
    prompt: String,
    cwd: Option<PathBuf>,
}

/// Whether this process was meant to be the hook, even if its arguments are wrong.
pub fn is_called() -> bool {
    std::env::args_os().collect::<Vec<_>>().windows(2).any(|pair| pair[0] == "usher" && pair[1] == "hook")
}

pub fn hook(dir: Option<&Path>, topic: Option<&Topic>) -> ExitCode {
    // Inside an attempt the prompt was written by Callboard, and the usher has already seen its task.
    if !is_inside_attempt() {
        pass_on(dir, topic);
    }
    ExitCode::SUCCESS
}

fn pass_on(dir: Option<&Path>, topic: Option<&Topic>) -> Option<()> {
    let mut input = Vec::new();
    io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut input).or_log("read the hook's input")?;
    let input = file::decode(&input).ok_or("it is not text").or_log("read the hook's input")?;
    // The parser's own message could quote the prompt, which must not reach the log.
    let submitted = serde_json::from_str(&input).map_err(|_| "it is not a JSON object with a `prompt`");
    let Submitted { prompt, cwd } = submitted.or_log("read the hook's input")?;
    // The text is shortened to fit in a pipe's buffer, so that writing it does not wait for the child.
    let turn = Turn { topic: Topic::of_project(None), text: prompt, by: Author::User }.shortened();

    let mut observe = Command::new(std::env::current_exe().or_log("find this program")?);
    observe.args(["usher", "observe", "-"]).args(topic.map(|topic| format!("--topic={topic}")));
    observe.current_dir(dir.or(cwd.as_deref()).unwrap_or(".".as_ref())).process_group(0);
    observe.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    tracing::debug!(command = ?observe, "starting a command, without waiting for it");
    let child = observe.spawn().or_log("start `usher observe`")?;
    child.stdin?.write_all(turn.text.as_bytes()).or_log("pass the prompt on")
}
