//! Reading every agent file in a folder, each once.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use callboard_core::agent::Format;
use callboard_core::{Agent, Problem};
use serde::Serialize;

use crate::formats::{self, Syntax};
use crate::roster::MAX_AGENTS;

/// A file, or one agent in a file, that is not on the roster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Skipped {
    pub path: PathBuf,
    pub cause: Problem,
    /// `false`: it was never meant to be an agent, like a README.
    pub broken: bool,
}

const MAX_DEPTH: usize = 16;
const NEVER_ENTERED: &[&str] = &[".git", ".callboard", "node_modules", "__MACOSX"];

#[derive(Default)]
pub(crate) struct Scan {
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<Problem>,
    /// How many agents it has read, the broken ones included.
    entries: usize,
    /// The file that took them past the limit. No more is read after it.
    pub overflow: Option<PathBuf>,
    /// Real paths, which makes loops of links and overlapping folders harmless.
    seen: HashSet<PathBuf>,
}

impl Scan {
    /// The agents in a file or under a folder, in file-name order.
    pub fn path(&mut self, path: &Path, format: Option<Format>) -> Vec<Agent> {
        let mut agents = Vec::new();
        let found = path.canonicalize().and_then(|real| Ok((real.metadata()?.is_dir(), real)));
        match found {
            Ok((true, real)) => self.folder(path, real, format, 0, &mut agents),
            Ok((false, real)) => self.file(path, real, format, &mut agents),
            Err(error) => self.unreadable(path, &error),
        }
        agents
    }

    fn file(&mut self, path: &Path, real: PathBuf, format: Option<Format>, agents: &mut Vec<Agent>) {
        if self.overflow.is_none() && self.seen.insert(real) {
            let reading = formats::read(path, format);
            self.entries += reading.agents.len() + reading.skipped.iter().filter(|it| it.broken).count();
            self.overflow = (self.entries > MAX_AGENTS).then(|| path.to_owned());
            self.seen.extend(reading.included.iter().filter_map(|path| path.canonicalize().ok()));
            self.skipped.extend(reading.skipped);
            self.warnings.extend(reading.warnings);
            agents.extend(reading.agents);
        }
    }

    fn folder(
        &mut self,
        path: &Path,
        real: PathBuf,
        format: Option<Format>,
        depth: usize,
        agents: &mut Vec<Agent>,
    ) {
        if depth > MAX_DEPTH {
            return self.unreadable(path, &io::Error::other(format!("more than {MAX_DEPTH} folders deep")));
        }
        if !self.seen.insert(real.clone()) {
            return;
        }
        let listing = path.read_dir().and_then(|entries| {
            entries.map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?)))).collect()
        });
        let mut entries: Vec<_> = match listing {
            Ok(entries) => entries,
            Err(error) => return self.unreadable(path, &error),
        };
        // The other files of a skill are its own reference material.
        let is_skill = |name: &std::ffi::OsStr| name.eq_ignore_ascii_case("SKILL.md");
        if matches!(format, None | Some(Format::Skill)) && entries.iter().any(|(name, _)| is_skill(name)) {
            entries.retain(|(name, _)| is_skill(name));
        }
        // Codex's config goes first, because it claims the files that it names.
        entries.sort_by_cached_key(|(name, _)| (!name.eq_ignore_ascii_case("config.toml"), name.clone()));
        for (name, kind) in entries {
            let child = path.join(&name);
            let (child_real, is_dir) = match kind.is_symlink() {
                true => (child.canonicalize().unwrap_or_else(|_| real.join(&name)), child.is_dir()),
                false => (real.join(&name), kind.is_dir()),
            };
            let name = name.to_string_lossy();
            if is_dir && format != Some(Format::Gemini) && !NEVER_ENTERED.contains(&&*name) {
                self.folder(&child, child_real, format, depth + 1, agents);
            } else if !is_dir && is_candidate(&name, format) {
                self.file(&child, child_real, format, agents);
            }
        }
    }

    fn unreadable(&mut self, path: &Path, error: &io::Error) {
        let cause = Problem::new(format!("cannot be read: {error}"));
        self.skipped.push(Skipped { path: path.to_owned(), cause, broken: true });
    }
}

/// Whether the tool that owns the folder would read this file. Hidden files are editors' leftovers.
fn is_candidate(name: &str, format: Option<Format>) -> bool {
    let Some(syntax) = Syntax::of(Path::new(name)).filter(|_| !name.starts_with('.')) else { return false };
    match format {
        None => true,
        Some(Format::Skill) => name.eq_ignore_ascii_case("SKILL.md"),
        Some(Format::Gemini) => syntax == Syntax::Markdown && !name.starts_with('_'),
        Some(Format::Codex) => syntax == Syntax::Toml,
        Some(Format::Automatosx) => matches!(syntax, Syntax::Json | Syntax::Yaml),
        Some(_) => syntax == Syntax::Markdown,
    }
}
