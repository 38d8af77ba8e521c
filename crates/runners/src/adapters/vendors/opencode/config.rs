//! OpenCode's config, as its layers add up.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::Env;
use crate::adapters::vendors::Terminal;
use crate::adapters::vendors::settings_file::{self, merged, strings, text};
use crate::project::normalized;

/// Config that goes on top of the user's files.
pub(super) const INLINE: &str = "OPENCODE_CONFIG_CONTENT";

const FILES: [&str; 2] = ["opencode.json", "opencode.jsonc"];

/// Where a company puts the config that goes over all other.
const MANAGED: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/opencode" } else { "/etc/opencode" };

/// OpenCode replaces each of these by the text of a file, or by the value of a variable.
static FILE_REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{file:([^}]+)\}").expect("the pattern is valid"));
static VARIABLE_REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{env:([^}]+)\}").expect("the pattern is valid"));

pub(super) struct Config {
    /// Its references to files have absolute paths.
    pub all: Value,
    /// The files that any layer refers to. OpenCode does not start if one is missing.
    pub referenced: Vec<PathBuf>,
    /// The folders that may hold agents' files, the weakest first.
    folders: Vec<PathBuf>,
}

impl Config {
    pub fn of(terminal: &Terminal) -> Self {
        let env = &terminal.env;
        let global = folder(env, "XDG_CONFIG_HOME", ".config");
        let is_off = matches!(env.get("OPENCODE_DISABLE_PROJECT_CONFIG"), Some("1" | "true"));
        let project = if is_off { &[][..] } else { &terminal.folders };
        let hidden = project.iter().rev().cloned().chain(env.home()).map(|folder| folder.join(".opencode"));
        let more: Vec<PathBuf> = hidden.chain(env.path("OPENCODE_CONFIG_DIR")).collect();
        let files_in = |folder: &PathBuf| FILES.map(|name| folder.join(name));

        let mut files = Vec::from_iter(global.as_ref().map(|folder| folder.join("config.json")));
        files.extend(global.iter().flat_map(files_in).chain(env.path("OPENCODE_CONFIG")));
        files.extend(project.iter().chain(&more).flat_map(files_in));
        let read = |file: PathBuf| Some((fs::read_to_string(&file).ok()?, file.parent()?.to_owned()));
        let inline =
            env.get(INLINE).map(|text| (text.into(), terminal.project().unwrap_or(Path::new("/")).into()));
        let managed = files_in(&MANAGED.into()).into_iter().filter_map(read);

        let mut referenced = Vec::new();
        let layers = files.into_iter().filter_map(read).chain(inline).chain(managed).map(|(text, folder)| {
            let text = FILE_REFERENCE.replace_all(&text, |found: &Captures| {
                let path = normalized(&env.expand_home(&found[1]).unwrap_or_else(|| folder.join(&found[1])));
                referenced.push(path.clone());
                format!("{{file:{}}}", path.display())
            });
            settings_file::parse_json(&text, "OpenCode's config")
        });
        let all = merged(layers);
        Self { all, referenced, folders: global.into_iter().chain(more).collect() }
    }

    /// The agent of OpenCode's that a session starts with.
    pub fn agent<'a>(&'a self, terminal: &Terminal<'a>) -> &'a str {
        terminal.option(&["--agent"]).pop().or(text(&self.all["default_agent"])).unwrap_or("build")
    }

    /// The model of that agent, or else the config's own.
    pub fn model(&self, terminal: &Terminal) -> Option<String> {
        let agent = self.agent(terminal);
        let files =
            self.folders.iter().rev().flat_map(|folder| {
                ["agents", "agent"].map(|name| folder.join(name).join(format!("{agent}.md")))
            });
        let in_file = files.filter_map(|file| fs::read_to_string(file).ok()).find_map(|text| {
            let (front, _) = text.strip_prefix("---")?.split_once("\n---")?;
            let model = front.lines().find_map(|line| line.strip_prefix("model:"))?;
            Some(model.trim().trim_matches(['"', '\'']).to_owned())
        });
        let in_config = text(&self.all["agent"][agent]["model"]).or(text(&self.all["model"]));
        let model = in_file.as_deref().or(in_config)?;
        let model = VARIABLE_REFERENCE.replace_all(model, |found: &Captures| {
            terminal.env.get(&found[1]).unwrap_or_default().to_owned()
        });
        Some(model.into_owned()).filter(|model| !model.is_empty())
    }

    pub fn allows(&self, provider: &str) -> bool {
        let lists = |list: &str| strings(&self.all[list]).any(|listed| listed == provider);
        !lists("disabled_providers")
            && (self.all["enabled_providers"].is_null() || lists("enabled_providers"))
    }
}

/// OpenCode's folder in one of the XDG folders.
pub(super) fn folder(env: &Env, variable: &str, usual: &str) -> Option<PathBuf> {
    Some(env.folder(variable, usual)?.join("opencode"))
}

/// The variables that a part of the config refers to.
pub(super) fn variables_in(part: &Value) -> Vec<String> {
    VARIABLE_REFERENCE.captures_iter(&part.to_string()).map(|found| found[1].to_owned()).collect()
}
