//! OpenCode.

mod config;
mod events;
mod model;
mod permission;
mod providers;

use std::collections::BTreeSet;
use std::path::PathBuf;

use callboard_core::Permissions;
use serde_json::{Value, json};

use self::config::Config;
use self::model::{Models, Selection};
use self::providers::Catalog;
use super::launch::OWN_LOCK;
use super::settings_file::{self, merged, only};
use super::{Choice, Launch, OverAcp, Reader, Terminal, Vendor, VendorInfo};
use crate::adapters::access::{Access, allows};
use crate::adapters::side_files::entries;
use crate::adapters::{Call, McpServer};
use crate::network::Reach;
use crate::{Env, Error};

const PROJECT_FILES: &[&str] = &[
    "AGENTS.md",
    "CLAUDE.md",
    "opencode.json",
    "opencode.jsonc",
    ".opencode",
    ".agents/skills",
    ".claude/skills",
];
/// What OpenCode reads in the home folder, besides its own folders.
const IN_HOME: &[&str] = &[".agents/skills", ".claude/CLAUDE.md", ".claude/skills"];

/// Claude Code's name for each of OpenCode's permissions.
const TOOLS: &[(&str, &str)] = &[
    ("Bash", "bash"),
    ("Edit", "edit"),
    ("Glob", "glob"),
    ("Grep", "grep"),
    ("Read", "read"),
    ("Skill", "skill"),
    ("TodoWrite", "todowrite"),
    ("WebFetch", "webfetch"),
    ("WebSearch", "websearch"),
    ("Write", "edit"),
];

pub(in crate::adapters) struct Opencode;

impl Vendor for Opencode {
    fn info(&self) -> VendorInfo {
        VendorInfo {
            package: "opencode-ai",
            tested: "1.19.5",
            aliases: &[],
            how_to_sign_in: "run `opencode auth login`",
            // Its sessions are rows of one database, which it has to be started twice more to export and import.
            resumes: false,
        }
    }

    fn choose(&self, terminal: &Terminal) -> Choice {
        Models::of(terminal).choose()
    }

    fn login_files(&self, env: &Env) -> Vec<PathBuf> {
        Vec::from_iter(config::folder(env, "XDG_DATA_HOME", ".local/share").map(|it| it.join("auth.json")))
    }

    fn prepare(&self, launch: &mut Launch) -> Result<(), Error> {
        let folder = |launch: &Launch, name, usual| config::folder(&launch.env, name, usual);
        // These hold no history, and their files may refer to anything in them. It also writes there when it starts.
        let installed = launch.env.home().map(|home| home.join(".opencode")).filter(|folder| folder.is_dir());
        for own in installed.into_iter().chain(folder(launch, "XDG_CONFIG_HOME", ".config")) {
            let settings = entries(&own);
            let settings = Vec::from_iter(settings.iter().filter_map(|path| path.file_name()?.to_str()));
            launch.lend(Some(own), &settings, &[])?;
        }
        launch.show_settings_in_home(IN_HOME);
        launch.lend_project_files(PROJECT_FILES)?;
        launch.lend(folder(launch, "XDG_STATE_HOME", ".local/state"), &["model.json"], &[])?;
        launch.lend(folder(launch, "XDG_DATA_HOME", ".local/share"), &[], &["auth.json"])?;
        let elsewhere = ["OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR"].map(|name| launch.env.path(name));
        elsewhere.into_iter().flatten().for_each(|path| launch.show_settings(path));

        launch.pass([
            "OPENCODE_CONFIG*",
            "OPENCODE_DISABLE_*",
            "OPENCODE_AUTH_CONTENT",
            "OPENCODE_MODELS_URL",
            "OPENCODE_MODELS_PATH",
        ]);
        launch.allow(&["models.dev", "models.opencode.ai"]);
        // With the terminal's catalog it knows the same models, which its built-in one may be too old for.
        if let Some(catalog) = Catalog::file(&launch.env).filter(|_| launch.sandboxed) {
            launch.set("OPENCODE_MODELS_PATH", &catalog.to_string_lossy());
            launch.program.read.push(catalog);
        }
        let terminal = launch.terminal.clone();
        let models = Models::of(&terminal);
        launch.program.read.extend(models.config.referenced.clone());
        // The project's config refers to its files from the checkout, where those that git ignores are missing.
        let project = terminal.project();
        let in_project = models.config.referenced.iter().filter_map(|file| file.strip_prefix(project?).ok());
        launch.lend_project_files(&Vec::from_iter(in_project))?;
        launch.lend_if_no_checkout("opencode.json", &only(&models.config.all, &["provider"]))?;
        // Where there is no model to select, the call has been refused already.
        if let Ok(selection) = models.select() {
            hold_to(launch, &models, selection);
        }
        launch.set("OPENCODE_DISABLE_AUTOUPDATE", "1");
        Ok(())
    }

    fn start(&self, launch: &mut Launch, call: &Call, access: &Access) -> Result<Box<dyn Reader>, Error> {
        // Without a title it would ask a model for one, and not report those tokens.
        launch.args(["run", "--format", "json", "--title", "Callboard"]);
        // Only its log shows that it is retrying.
        launch.args(["--print-logs", "--log-level", "ERROR"]);
        launch.model();
        launch.args(launch.image_args("--file", call.attachments)?);
        configure(launch, call, access);
        Ok(Box::new(events::Events::new(launch.dir)))
    }

    fn start_acp(&self, launch: &mut Launch, call: &Call, access: &Access) -> Result<OverAcp, Error> {
        configure(launch, call, access);
        Ok(OverAcp { counts_last_call_only: true, ..OverAcp::default() })
    }

    fn unenforced(&self, permissions: &Permissions) -> Vec<String> {
        let mut gaps = super::scoped_rules(permissions);
        if allows(permissions, "Edit") != allows(permissions, "Write") {
            gaps.push("only one of Edit and Write (OpenCode allows both or neither)".into());
        }
        gaps
    }
}

/// Gives OpenCode the selected model, and turns off every provider that the user has not named for this work.
fn hold_to(launch: &mut Launch, models: &Models, Selection { provider, model }: Selection) {
    launch.take_turns_to_refresh("auth.json", &format!("/{provider}/expires"), OWN_LOCK);
    let all = &models.config.all;
    let side_models = [&all["small_model"], &all["agent"]["compaction"]["model"]];
    let side_providers = side_models.into_iter().filter_map(|model| Some(model.as_str()?.split_once('/')?.0));
    let mut enabled = BTreeSet::from_iter(side_providers.chain([provider.as_str()]));
    enabled.retain(|provider| models.config.allows(provider));
    enabled.iter().for_each(|provider| open_to(launch, models, provider));
    let mut config = json!({"enabled_providers": enabled});
    if let Some(model) = model {
        config["model"] = model.into();
    }
    add_config(launch, config);
}

/// Passes the variables of `provider`, and lets OpenCode reach it.
fn open_to(launch: &mut Launch, models: &Models, provider: &str) {
    launch.pass(models.variables(provider));
    launch.allow(&providers::hosts(provider));
    let own = &models.config.all["provider"][provider];
    launch.program.reach.add(Reach::named_in(models.catalog.url(provider).unwrap_or_default()));
    launch.program.reach.add(Reach::of_runner_settings(&own.to_string()));
    if provider == "amazon-bedrock" {
        launch.pass_aws();
    } else if provider.starts_with("google-vertex") {
        launch.pass_google_cloud();
    }
}

fn configure(launch: &mut Launch, call: &Call, access: &Access) {
    let config = Config::of(&launch.terminal);
    let mut rules = permission::rules(access);
    if let Some(folder) = launch.attachments_folder().filter(|_| access.guarded) {
        rules.insert("external_directory".into(), json!({"*": "deny", format!("{folder}/*"): "allow"}));
    }
    if let Some(server) = call.mcp {
        // The server inherits OpenCode's variables.
        let command = [&[server.program.to_string_lossy().into_owned()], server.args.as_slice()].concat();
        let entry =
            json!({"type": "local", "command": command, "timeout": 1000 * McpServer::TIMEOUT_SECONDS});
        add_config(launch, json!({"mcp": {McpServer::NAME: entry}}));
        rules.insert(format!("{}_*", McpServer::NAME), json!("allow"));
    }
    if config.all["mcp"].get(McpServer::USERS_OWN).is_some() {
        add_config(launch, json!({"mcp": {McpServer::USERS_OWN: {"enabled": false}}}));
    }
    let agent = config.agent(&launch.terminal);
    add_config(
        launch,
        json!({"agent": {agent: {"permission": permission::for_agent(&rules, &config.all, agent)}}}),
    );
    launch.program.env.insert("OPENCODE_PERMISSION".into(), Value::from(rules).to_string());
}

/// Lays `more` over the inline config. One that cannot be read is left as it is, for OpenCode to refuse.
fn add_config(launch: &mut Launch, more: Value) {
    let so_far = launch.program.env.get(config::INLINE).map(String::as_str).filter(|text| !text.is_empty());
    let so_far = so_far.or(launch.env.get(config::INLINE)).unwrap_or("{}");
    let so_far = settings_file::parse_json(so_far, config::INLINE);
    if so_far.is_object() {
        launch.program.env.insert(config::INLINE.into(), merged([so_far, more]).to_string());
    }
}
