//! Codex's config, as its layers add up.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::Env;
use crate::adapters::vendors::Terminal;
use crate::adapters::vendors::settings_file::{self, merged, only, text};

pub(super) struct Config {
    pub all: Value,
    /// Whether the user has told Codex to trust the project, without which it ignores the project's `.codex`.
    pub trusts_project: bool,
}

impl Config {
    pub fn of(terminal: &Terminal) -> Self {
        let folder = folder(&terminal.env).unwrap_or_default();
        let profile = terminal.option(&["--profile", "-p"]).pop().map(|name| format!("{name}.config.toml"));
        let names = ["config.toml".to_owned()].into_iter().chain(profile);
        let files = ["/etc/codex/config.toml".into()].into_iter().chain(names.map(|name| folder.join(name)));
        let users = merged(files.map(|file: PathBuf| settings_file::toml(&file)));

        let trust_in = |place: &PathBuf| text(&users["projects"][&*place.to_string_lossy()]["trust_level"]);
        let trusts_project = terminal.known_as().iter().find_map(trust_in) == Some("trusted");
        // A project may name a model, but not a provider.
        let projects = terminal.folders.iter().filter(|_| trusts_project);
        let projects = projects.map(|folder| only(&of_folder(folder), &["model"]));
        let overrides = terminal.option(&["--config", "-c"]).into_iter().filter_map(parse_override);
        Self { all: merged([users].into_iter().chain(projects).chain(overrides)), trusts_project }
    }

    pub fn provider_name(&self) -> &str {
        text(&self.all["model_provider"]).unwrap_or("openai")
    }

    /// The user's definition of the provider. It is null for one that is built in.
    pub fn provider(&self) -> &Value {
        &self.all["model_providers"][self.provider_name()]
    }

    /// The variables that the provider's key and headers come from.
    pub fn provider_variables(&self) -> impl Iterator<Item = &str> {
        let headers = self.provider()["env_http_headers"].as_object().into_iter().flat_map(|it| it.values());
        headers.chain([&self.provider()["env_key"]]).filter_map(text)
    }
}

pub(super) fn folder(env: &Env) -> Option<PathBuf> {
    env.folder("CODEX_HOME", ".codex")
}

/// The config that one of a project's folders holds.
pub(super) fn of_folder(folder: &Path) -> Value {
    settings_file::toml(&folder.join(".codex/config.toml"))
}

/// Reads `key=value`. As in Codex, a value that is not TOML is a string.
fn parse_override(setting: &str) -> Option<Value> {
    let (key, value) = setting.split_once('=')?;
    let quoted = || toml::from_str(&format!("{key}={}", toml::Value::from(value)));
    toml::from_str(setting).or_else(|_| quoted()).ok()
}
