//! Claude Code's settings, and the state that it keeps in `.claude.json`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::Env;
use crate::adapters::side_files::entries;
use crate::adapters::vendors::Terminal;
use crate::adapters::vendors::settings_file::{self, merged};

/// Where a company puts the settings that go over all others.
const MANAGED: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/ClaudeCode" } else { "/etc/claude-code" };

pub(super) struct Settings {
    pub all: Value,
    /// The terminal's environment, with the variables that the settings set on top.
    pub env: Env,
}

impl Settings {
    pub fn of(terminal: &Terminal) -> Self {
        let users = folder(&terminal.env).map(|folder| settings_file::json(&folder.join("settings.json")));
        let parts = entries(Path::new(MANAGED).join("managed-settings.d"));
        let managed = [Path::new(MANAGED).join("managed-settings.json")].into_iter().chain(parts);
        let managed = managed.map(|file| settings_file::json(&file));
        let all = merged(users.into_iter().chain([of_project(terminal)]).chain(managed));
        let variables = all["env"].as_object().into_iter().flatten().map(|(name, value)| {
            (name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        });
        Self { env: terminal.env.with(&variables.collect()), all }
    }

    pub fn is_on(&self, variable: &str) -> bool {
        self.env
            .get(variable)
            .is_some_and(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase()))
    }
}

/// The project's shared settings, with the user's local ones on top.
pub(super) fn of_project(terminal: &Terminal) -> Value {
    let shared = terminal.project().map(|project| project.join(".claude/settings.json"));
    let ends = terminal.folders.first().into_iter().chain(terminal.folders.last());
    let local = ends.map(|folder| folder.join(".claude/settings.local.json"));
    merged(shared.into_iter().chain(local).map(|file| settings_file::json(&file)))
}

pub(super) fn folder(env: &Env) -> Option<PathBuf> {
    env.folder("CLAUDE_CONFIG_DIR", ".claude")
}

/// `state`, in which the checkout's `folders` have the user's answers and MCP servers for the project.
pub(super) fn with_checkout(mut state: Value, terminal: &Terminal, folders: &[PathBuf]) -> Value {
    let record = |folder: &Path| state["projects"].get(&*folder.to_string_lossy());
    let known_as = terminal.known_as();
    let mut own = merged(known_as.iter().rev().filter_map(|folder| record(folder).cloned()));
    // Trust in a folder covers all that is in it.
    let mut above = known_as.iter().flat_map(|folder| folder.ancestors()).filter_map(record);
    own["hasTrustDialogAccepted"] = above.any(|record| record["hasTrustDialogAccepted"] == true).into();
    // The records of other projects hold their servers' keys, and are of no use here.
    state["projects"] = folders.iter().map(|folder| (folder.to_string_lossy(), own.clone())).collect();
    state
}

/// The account, the user's answers about keys and folders, and the user's MCP servers.
pub(super) fn state(env: &Env) -> Value {
    let file = env.folder("CLAUDE_CONFIG_DIR", "").map(|folder| folder.join(".claude.json"));
    file.map(|file| settings_file::json(&file)).unwrap_or_default()
}
