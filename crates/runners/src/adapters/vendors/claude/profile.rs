//! Anthropic profiles, in which Claude Code keeps a Console login. They are outside its own folder.

use std::fs;
use std::path::PathBuf;

use crate::adapters::vendors::Launch;
use crate::adapters::vendors::launch::OWN_LOCK;
use crate::adapters::vendors::settings_file::{self, text};
use crate::{Env, Error};

pub(super) struct Profile {
    pub name: String,
    /// The folder of all profiles.
    folder: PathBuf,
    /// The file with its tokens.
    pub credentials: PathBuf,
    /// The file with the token that a federated profile trades for its own.
    identity_token: Option<PathBuf>,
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

    /// What pays, as the identity names it.
    pub fn login(&self) -> String {
        format!("your Anthropic Console profile `{}`", self.name)
    }

    /// Lends the tokens of this profile, and of no other.
    pub fn lend(&self, launch: &mut Launch) -> Result<(), Error> {
        launch.program.read.extend(self.identity_token.clone());
        let inside = self.credentials.strip_prefix(&self.folder).ok().map(|path| path.to_string_lossy());
        let config = format!("configs/{}.json", self.name);
        launch.lend(Some(self.folder.clone()), &["active_config", &config], inside.as_deref().as_slice())?;
        if let Some(credentials) = inside {
            launch.take_turns_to_refresh(&credentials, "/expires_at", OWN_LOCK);
        }
        if launch.sandboxed {
            launch.set("ANTHROPIC_CONFIG_DIR", &self.folder.to_string_lossy());
        }
        Ok(())
    }
}
