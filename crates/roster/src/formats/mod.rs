//! Other tools' agent files, turned into agents.

mod data;
mod examples;
mod fields;
mod front_matter;
mod limits;
mod markdown;
mod syntax;
mod tool_configs;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use callboard_core::agent::{Format, Hints, Origin};
use callboard_core::problem::Location;
use callboard_core::{Agent, Permissions, Problem};

pub(crate) use self::fields::same_key;
use self::fields::{Fields, Node};
use self::syntax::ParseError;
pub(crate) use self::tool_configs::claude_plugins;
use crate::Skipped;
use crate::roster::MAX_AGENTS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Syntax {
    Markdown,
    Yaml,
    Toml,
    Json,
    JsonLines,
}

impl Syntax {
    pub fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "md" | "markdown" => Self::Markdown,
            "yaml" | "yml" => Self::Yaml,
            "toml" => Self::Toml,
            "json" | "jsonc" => Self::Json,
            "jsonl" | "ndjson" => Self::JsonLines,
            _ => return None,
        })
    }

    /// JSON files may be larger, because large rosters are exported as JSON. The other formats are written by hand.
    fn max_megabytes(self) -> u64 {
        if matches!(self, Self::Json | Self::JsonLines) { 64 } else { 2 }
    }
}

/// What one file holds.
#[derive(Debug, Default)]
pub(crate) struct Reading {
    path: PathBuf,
    /// The line that problems are reported at.
    line: usize,
    pub agents: Vec<Agent>,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<Problem>,
    /// Files that were read as a part of this one.
    pub included: Vec<PathBuf>,
}

/// Reads a file as `format`, or as whatever its name and contents suggest.
pub(crate) fn read(path: &Path, format: Option<Format>) -> Reading {
    let mut reading = Reading { path: path.to_owned(), line: 1, ..Reading::default() };
    if let Err(fault) = reading.parse(format) {
        reading.line = fault.line;
        reading.skip(fault.message);
    }
    reading
}

/// A file's text with Unix line ends, and whether every byte of it could be decoded.
fn load(path: &Path, syntax: Syntax) -> Result<(String, bool), ParseError> {
    let fault = |message| ParseError { message, line: 1 };
    let max = syntax.max_megabytes() << 20;
    let read = || {
        let size = path.metadata().and_then(|file| match file.is_file() {
            true => Ok(file.len()),
            false => Err(std::io::Error::other("not a regular file")),
        })?;
        let mut bytes = Vec::with_capacity(size.min(max) as usize + 1);
        File::open(path)?.take(max + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = read().map_err(|error| fault(format!("cannot be read: {error}")))?;
    if bytes.len() as u64 > max {
        return Err(fault(format!("larger than {} MiB", syntax.max_megabytes())));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed && syntax != Syntax::JsonLines {
        let line = text.split('\u{FFFD}').next().map_or(1, |good| good.split('\n').count());
        return Err(ParseError { message: NOT_UTF8.to_owned(), line });
    }
    let text = if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into() };
    Ok((text, !malformed))
}

const NOT_UTF8: &str = "not UTF-8 text; save it as UTF-8";

impl Reading {
    fn parse(&mut self, format: Option<Format>) -> Result<(), ParseError> {
        let Some(syntax) = Syntax::of(&self.path) else {
            self.skip("not a .md, .yaml, .toml, .json or .jsonl file");
            return Ok(());
        };
        let (text, intact) = load(&self.path, syntax)?;
        match syntax {
            Syntax::Markdown => markdown::read(self, &text, format)?,
            Syntax::JsonLines => data::read_lines(self, &text, intact),
            Syntax::Toml => tool_configs::read_codex(self, &syntax::toml(&text)?, format),
            Syntax::Yaml => data::read(self, &syntax::yaml(&text)?, format),
            Syntax::Json => data::read(self, &syntax::json(&text)?, format),
        }
        Ok(())
    }

    fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(message).at(Location { path: self.path.clone(), line: self.line, column: 1 })
    }

    fn warn(&mut self, message: String, hint: &str) {
        self.warnings.push(self.problem(message).hint(hint));
    }

    /// Whether it already holds more than a roster can, so that reading on would only fill memory.
    fn is_full(&self) -> bool {
        self.agents.len() + self.skipped.len() > MAX_AGENTS
    }

    fn skip(&mut self, cause: impl Into<String>) {
        if self.is_full() {
            return;
        }
        self.skipped.push(Skipped { path: self.path.clone(), cause: self.problem(cause), broken: true });
    }

    /// Records a file that was never meant to be an agent.
    fn pass_over(&mut self, cause: &str) {
        self.skipped.push(Skipped { path: self.path.clone(), cause: self.problem(cause), broken: false });
    }

    /// The file's name, without its extension and Copilot's suffixes.
    fn stem(&self) -> String {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        match stem.rsplit_once('.') {
            Some((name, suffix)) if same_key(suffix, "agent") || same_key(suffix, "chatmode") => {
                name.to_owned()
            }
            _ => stem.into_owned(),
        }
    }

    /// Adds an agent with the fields that mean the same in every format; `finish` sets the others.
    fn add(&mut self, id: &str, fields: Fields<'_>, format: Format, finish: impl FnOnce(&mut Agent)) {
        if self.is_full() {
            return;
        }
        if id.trim().is_empty() || id.contains(char::is_control) {
            return self.skip(format!("{id:?} is not a usable name"));
        }
        if let Some(key) = fields.contradiction() {
            return self.skip(format!("agent `{id}` has `{key}` twice, with different values"));
        }
        let permissions = limits::read(fields, format).unwrap_or_else(|key| {
            let message = format!("`{key}` of agent `{id}` cannot be understood, so it gets no tools");
            self.warn(message, "correct the value, or remove it");
            Permissions::no_tools()
        });
        let mut all_set = |wanted: &[(&str, bool)]| {
            wanted.iter().all(|(key, wanted)| self.flag(id, fields, key, *wanted) == *wanted)
        };
        let mut agent = Agent {
            name: fields.text("display_name"),
            position: fields.text("position"),
            role: fields.text("role"),
            team: fields.text("team"),
            category: fields.text("category"),
            capabilities: fields.terms("capabilities"),
            expertise: fields.terms("expertise"),
            skills: fields.terms("skills"),
            hints: Hints {
                examples: fields.texts("examples"),
                not_for: fields.texts("not_for"),
                keywords: fields.terms("keywords"),
                ..Hints::default()
            },
            runner: fields.text("runner").map(Into::into),
            model: fields.text("model").filter(|model| !same_key(model, "inherit")),
            permissions,
            enabled: all_set(&[("enabled", true), ("disable", false)]),
            auto_route: all_set(&[
                ("auto_route", true),
                ("infer", true),
                ("disable-model-invocation", false),
            ]),
            origin: Origin { format, path: Some(self.path.clone()) },
            ..Agent::new(id, fields.text("description").unwrap_or_default())
        };
        finish(&mut agent);
        agent.name = agent.name.filter(|name| name != id);
        self.agents.push(agent);
    }

    /// Reads a boolean field. Every default is the permissive value, so a value that cannot be read gets the opposite.
    fn flag(&mut self, id: &str, fields: Fields<'_>, key: &str, default: bool) -> bool {
        match fields.get(key) {
            None | Some(Node::Null) => default,
            Some(node) => node.as_flag().unwrap_or_else(|| {
                let message =
                    format!("`{key}` of agent `{id}` cannot be understood, so it counts as {}", !default);
                self.warn(message, "write `true` or `false`");
                !default
            }),
        }
    }
}

/// An id that can be typed, for a display name such as `Recipe Agent`.
fn slug(name: &str) -> String {
    name.split_whitespace().collect::<Vec<_>>().join("-").to_lowercase()
}
