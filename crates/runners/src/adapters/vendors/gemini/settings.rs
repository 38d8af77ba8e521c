//! Gemini's settings, the user's trust in the project, and the `.env` file that Gemini loads.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::VARIABLES;
use crate::Env;
use crate::adapters::vendors::Terminal;
use crate::adapters::vendors::settings_file::{self, merged};
use crate::env::matches_any;

/// Where a company puts its defaults, and the settings that go over all others.
const SYSTEM: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/GeminiCli" } else { "/etc/gemini-cli" };

/// All that Gemini takes from a `.env` file in a folder that is not trusted.
const UNTRUSTED_VARIABLES: &[&str] =
    &["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"];

pub(super) struct Settings {
    pub all: Value,
    /// The project's own layer. It is null unless the project is trusted.
    pub of_project: Value,
    pub trusts_project: bool,
}

impl Settings {
    pub fn of(terminal: &Terminal) -> Self {
        let system = |variable, name| {
            settings_file::json(&terminal.env.path(variable).unwrap_or_else(|| Path::new(SYSTEM).join(name)))
        };
        let defaults = system("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", "system-defaults.json");
        let enforced = system("GEMINI_CLI_SYSTEM_SETTINGS_PATH", "settings.json");
        let users = folder(&terminal.env).map(|folder| settings_file::json(&folder.join("settings.json")));
        let below = merged([defaults].into_iter().chain(users));
        let trusts_project = is_trusted(terminal, &merged([below.clone(), enforced.clone()]));
        let file = terminal.project().filter(|_| trusts_project).map(|it| it.join(".gemini/settings.json"));
        let of_project = file.map(|file| settings_file::json(&file)).unwrap_or_default();
        Self { all: merged([below, of_project.clone(), enforced]), of_project, trusts_project }
    }

    /// Gemini's own variables in the first `.env` file from the project upwards, except those that are set already.
    /// The rest of that file is the project's, and stays out of the agent's reach.
    pub fn variables_from_file(&self, terminal: &Terminal) -> BTreeMap<String, String> {
        let home = terminal.env.folder("GEMINI_CLI_HOME", "");
        let folders = terminal.project().into_iter().flat_map(Path::ancestors).chain(home.as_deref());
        let ignores_local = self.all["advanced"]["ignoreLocalEnv"] == true;
        let mut files = folders.flat_map(|folder| {
            let own = self.trusts_project.then(|| folder.join(".gemini/.env"));
            let plain = (!ignores_local || Some(folder) == home.as_deref()).then(|| folder.join(".env"));
            own.into_iter().chain(plain)
        });
        let text = files.find_map(|file| fs::read_to_string(file).ok()).unwrap_or_default();
        let wanted = if self.trusts_project { VARIABLES } else { UNTRUSTED_VARIABLES };
        // The variables that move Gemini's own files have been read before it gets to this one.
        let is_wanted = |name: &str| {
            matches_any(wanted, name) && !name.starts_with("GEMINI_CLI_") && terminal.env.get(name).is_none()
        };
        let variables = text.lines().filter_map(assignment).filter(|(name, _)| is_wanted(name));
        variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }
}

pub(super) fn folder(env: &Env) -> Option<PathBuf> {
    env.folder("GEMINI_CLI_HOME", "").map(|home| home.join(".gemini"))
}

/// Of the rules in `trustedFolders.json` that cover the project, the one with the longest path decides.
fn is_trusted(terminal: &Terminal, settings: &Value) -> bool {
    match terminal.env.get("GEMINI_CLI_TRUST_WORKSPACE") {
        Some("false") => return false,
        Some("true") => return true,
        _ if settings["security"]["folderTrust"]["enabled"] == false => return true,
        _ => {}
    }
    let Some((project, folder)) = terminal.project().zip(folder(&terminal.env)) else { return false };
    let rules = settings_file::json(&folder.join("trustedFolders.json"));
    let covering = rules.as_object().into_iter().flatten().filter(|(path, level)| {
        let mut places = Path::new(path).ancestors().skip(usize::from(*level == "TRUST_PARENT"));
        places.next().and_then(|place| place.canonicalize().ok()).is_some_and(|it| project.starts_with(it))
    });
    covering.max_by_key(|(path, _)| path.len()).is_some_and(|(_, level)| level != "DO_NOT_TRUST")
}

/// The name and the value in a line of a `.env` file.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
    let value = value.trim();
    let value = match value.chars().next()? {
        quote @ ('"' | '\'' | '`') => value[1..].split(quote).next()?,
        _ => value.split('#').next()?.trim_end(),
    };
    Some((name.trim(), value))
}
