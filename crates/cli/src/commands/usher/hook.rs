//! Claude Code's prompt hook. Its output would be injected, its exit code 2 would erase the prompt, and the user
//! waits for it. So it only passes the prompt to a process of its own, and leaves that behind.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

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
    // An attempt's prompt is Callboard's own, and its task has been heard already.
    if !is_inside_attempt() {
        pass_on(dir, topic);
    }
    ExitCode::SUCCESS
}

fn pass_on(dir: Option<&Path>, topic: Option<&Topic>) -> Option<()> {
    let mut input = Vec::new();
    io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut input).ok()?;
    let Submitted { prompt, cwd } = serde_json::from_str(&file::decode(&input)?).ok()?;
    // Short enough for a pipe to take without being read.
    let turn = Turn { topic: Topic::of_project(None), text: prompt, by: Author::User }.shortened();

    let mut observe = Command::new(std::env::current_exe().ok()?);
    observe.args(["usher", "observe", "-"]).args(topic.map(|topic| format!("--topic={topic}")));
    observe.current_dir(dir.or(cwd.as_deref()).unwrap_or(".".as_ref())).process_group(0);
    let child = observe.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()?;
    child.stdin?.write_all(turn.text.as_bytes()).ok()
}
