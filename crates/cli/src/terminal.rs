//! Results go to stdout, and everything else to stderr.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use callboard_core::Problem;
use console::{Style, style};
use serde::Serialize;

use crate::failure::{Ended, Exit};
use crate::render::{clean, quote};

#[derive(Clone, Debug)]
pub struct Terminal {
    pub json: bool,
    /// How the user would call Callboard again on this project.
    program: String,
}

impl Terminal {
    pub fn new(json: bool, dir: Option<&Path>) -> Self {
        let dir = dir.map(|dir| format!(" -C {}", quote(&dir.to_string_lossy())));
        Self { json, program: format!("callboard{}", dir.unwrap_or_default()) }
    }

    /// A command line for the user to type next.
    pub fn command(&self, args: &str) -> String {
        format!("{} {args}", self.program)
    }

    /// Prints a result: `value` with `--json`, and otherwise `text`.
    pub fn print(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> io::Result<()> {
        if self.json {
            self.print_json(value)
        } else {
            writeln!(io::stdout().lock(), "{}", text().trim_end())
        }
    }

    /// Prints the result of a command that has succeeded.
    pub fn finish(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Ended {
        self.print(value, text)?;
        Ok(Exit::Success)
    }

    /// Prints one line of JSON, or an indented document on a terminal.
    pub fn print_json(&self, value: &impl Serialize) -> io::Result<()> {
        let text = if console::user_attended() {
            serde_json::to_string_pretty(value)
        } else {
            serde_json::to_string(value)
        };
        writeln!(io::stdout().lock(), "{}", text?)
    }

    pub fn note(&self, text: &str) {
        self.line(&labelled("note:", Style::new().cyan(), text));
    }

    pub fn warn(&self, text: &str) {
        self.line(&labelled("warning:", Style::new().yellow(), text));
    }

    pub fn error(&self, problem: &Problem) {
        self.explain("error:", Style::new().red(), problem);
    }

    /// A warning, with its place and hint.
    pub fn caution(&self, problem: &Problem) {
        self.explain("warning:", Style::new().yellow(), problem);
    }

    fn explain(&self, label: &str, color: Style, problem: &Problem) {
        self.line(&labelled(label, color, &problem.message));
        if let Some(location) = &problem.location {
            let here = std::env::current_dir().unwrap_or_default();
            let mut location = location.clone();
            location.path = location.path.strip_prefix(here).unwrap_or(&location.path).to_owned();
            self.line(&format!("  {} {}", style("-->").blue().for_stderr(), clean(&location.to_string())));
        }
        if let Some(hint) = &problem.hint {
            self.line(&labelled(" hint:", Style::new().cyan(), hint));
        }
    }

    /// Whether a person can be asked something: this is no script, and no job in the background.
    pub fn is_attended(&self) -> bool {
        let is_in_front = || rustix::termios::tcgetpgrp(io::stdin()) == Ok(rustix::process::getpgrp());
        !self.json && io::stdin().is_terminal() && io::stderr().is_terminal() && is_in_front()
    }

    /// Whether the user says yes to `question`.
    pub async fn confirms(&self, question: &str) -> bool {
        self.line(&format!("{question} [y/N]"));
        typed_line().await.is_some_and(|answer| ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
    }

    /// Prints on stderr. A failure is ignored, so that a closed stderr does not stop work that is being paid for.
    pub fn line(&self, text: &str) {
        let _ = writeln!(io::stderr().lock(), "{text}");
    }
}

fn labelled(label: &str, color: Style, text: &str) -> String {
    let indent = format!("\n{}", " ".repeat(label.len() + 1));
    format!("{} {}", color.bold().for_stderr().apply_to(label), clean(text).replace('\n', &indent))
}

/// The next line that the user types.
pub async fn typed_line() -> Option<String> {
    // This is no task of the runtime, whose shutdown would wait for the line after Ctrl-C.
    let (tell, typed) = tokio::sync::oneshot::channel();
    std::thread::spawn(|| tell.send(io::stdin().lines().next()));
    typed.await.ok()??.ok()
}
