//! Looking at a folder of the user's, to tell which commands it needs.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use super::relative;
use crate::Env;
use crate::log::{self, OrLog};

#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub dir: &'a Path,
    /// The top of the user's folder, above which nothing is looked for.
    pub top: &'a Path,
    pub env: &'a Env,
}

impl<'a> Site<'a> {
    pub fn has(self, name: &str) -> bool {
        self.dir.join(name).exists()
    }

    pub fn read(self, name: &str) -> Option<String> {
        read(self.dir, name)
    }

    pub fn mentions(self, name: &str, text: &str) -> bool {
        self.read(name).is_some_and(|file| file.contains(text))
    }

    pub fn json(self, name: &str) -> Option<Value> {
        serde_json::from_str(&self.read(name)?).or_log("parse a manifest")
    }

    pub fn is_installed(self, program: &str) -> bool {
        self.env.which(program, self.dir).is_some()
    }

    /// This folder and those above it, as far as the top.
    pub fn upwards(self) -> impl Iterator<Item = Self> {
        self.dir
            .ancestors()
            .take_while(move |dir| dir.starts_with(self.top))
            .map(move |dir| Self { dir, ..self })
    }

    /// The path of `other` from this folder, quoted for the shell.
    pub fn way_to(self, other: &Path) -> String {
        quoted(&relative(self.dir, other).to_string_lossy())
    }

    /// A command for this folder that runs `command` in `other`.
    pub fn run_in(self, other: &Path, command: &str) -> String {
        if other == self.dir {
            command.to_owned()
        } else {
            format!("(cd {} && {command})", self.way_to(other))
        }
    }

    /// The script `wrapper` from this folder or one above it, or else `program`.
    pub fn wrapper_or(self, wrapper: &str, program: &str) -> String {
        let Some(found) = self.upwards().find(|site| site.has(wrapper)) else { return program.to_owned() };
        let script = found.dir.join(wrapper);
        let path = if found.dir == self.dir { format!("./{wrapper}") } else { self.way_to(&script) };
        if self.is_installed(&script.to_string_lossy()) { path } else { format!("sh {path}") }
    }

    /// Whether git ignores `path`, so that no checkout will have it.
    pub fn is_ignored(self, path: &Path) -> bool {
        let Some(git) = self.env.which("git", self.top) else { return false };
        let mut git = Command::new(git);
        git.current_dir(self.top).args(["check-ignore", "-q", "--"]).arg(path).stdin(Stdio::null());
        git.env_clear().envs(self.env.allowed([].iter()));
        log::blocking_output(&mut git, self.env).is_ok_and(|output| output.status.success())
    }
}

/// A word that the shell takes as it is, and that no program takes for an option.
pub(super) fn quoted(word: &str) -> String {
    let word = if word.starts_with('-') { format!("./{word}") } else { word.to_owned() };
    shlex::try_quote(&word).unwrap_or_default().into_owned()
}

pub(crate) fn read(dir: &Path, name: impl AsRef<Path>) -> Option<String> {
    Some(encoding_rs::UTF_8.decode(&fs::read(dir.join(name)).ok()?).0.into_owned())
}

/// The names in a folder, sorted.
pub(super) fn names_in(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}
