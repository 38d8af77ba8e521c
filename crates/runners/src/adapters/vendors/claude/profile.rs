//! Anthropic profiles, in which Claude Code keeps a Console login. They are outside its own folder.

use std::fs;
use std::path::PathBuf;

use crate::Env;
use crate::adapters::vendors::settings_file::{self, text};

pub(super) struct Profile {
    pub name: String,
    /// The folder of all profiles.
    pub folder: PathBuf,
    /// The file with its tokens.
    pub credentials: PathBuf,
    /// The file with the token that a federated profile trades for its own.
    pub identity_token: Option<PathBuf>,
    /// Whether it is used even when there is a claude.ai login.
    pub comes_first: bool,
}

impl Profile {
    /// The profile that is named or active, if it can sign in.
    pub fn find(env: &Env) -> Option<Self> {
        let usual = || Some(env.folder("XDG_CONFIG_HOME", ".config")?.join("anthropic"));
        let folder = env.path("ANTHROPIC_CONFIG_DIR").or_else(usual)?;
        let named = env.get("ANTHROPIC_PROFILE");
        let active = fs::read_to_string(folder.join("active_config")).unwrap_or_default();
        let name = named.or(Some(active.trim()).filter(|name| !name.is_empty())).unwrap_or("default");
        let config = settings_file::json(&folder.join(format!("configs/{name}.json")));
        let authentication = &config["authentication"];
        let is_users = text(&authentication["type"])? == "user_oauth";
        let credentials = text(&authentication["credentials_path"])
            .map_or_else(|| folder.join(format!("credentials/{name}.json")), PathBuf::from);
        (!is_users || credentials.is_file()).then(|| Self {
            name: name.to_owned(),
            folder,
            credentials,
            identity_token: text(&authentication["identity_token"]["path"]).map(PathBuf::from),
            comes_first: named.is_some() || !is_users,
        })
    }
}
