//! OpenCode.

mod config;
mod events;
mod model;
mod providers;

use std::collections::BTreeSet;

use callboard_core::Permissions;
use serde_json::{Map, Value, json};

use self::model::{Models, Selection};
use self::providers::Catalog;
use super::launch::OWN_LOCK;
use super::settings_file::{self, merged, only};
use super::{Choice, Launch, OverAcp, Reader, Terminal, Vendor, VendorInfo};
use crate::Error;
use crate::adapters::access::{Access, allows};
use crate::adapters::side_files::entries;
use crate::adapters::{Call, McpServer};
use crate::network::Reach;

const PROJECT_FILES: &[&str] = &[
    "AGENTS.md",
    "CLAUDE.md",
    "opencode.json",
    "opencode.jsonc",
    ".opencode",
    ".agents/skills",
    ".claude/skills",
];
/// What OpenCode reads in the home folder, besides its own XDG folders.
const IN_HOME: &[&str] = &[".opencode", ".agents/skills", ".claude/CLAUDE.md", ".claude/skills"];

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
        }
    }

    fn choose(&self, terminal: &Terminal) -> Choice {
        Models::of(terminal).choose()
    }

    fn prepare(&self, launch: &mut Launch) -> Result<(), Error> {
        let folder = |launch: &Launch, name, usual| config::folder(&launch.env, name, usual);
        // Its config folder holds no history, and its files may refer to anything in it.
        let own = folder(launch, "XDG_CONFIG_HOME", ".config");
        let settings = Vec::from_iter(own.iter().flat_map(entries));
        let settings = Vec::from_iter(settings.iter().filter_map(|path| path.file_name()?.to_str()));
        launch.lend(own, &settings, &[])?;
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
    let mut permission = permission(access);
    if let Some(server) = call.mcp {
        // The server inherits OpenCode's variables.
        let command = [&[server.program.to_string_lossy().into_owned()], server.args.as_slice()].concat();
        let entry =
            json!({"type": "local", "command": command, "timeout": 1000 * McpServer::TIMEOUT_SECONDS});
        add_config(
            launch,
            json!({"mcp": {McpServer::NAME: entry, McpServer::USERS_OWN: {"enabled": false}}}),
        );
        permission.insert(format!("{}_*", McpServer::NAME), json!("allow"));
    }
    launch.program.env.insert("OPENCODE_PERMISSION".into(), Value::from(permission).to_string());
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

fn own_name(tool: &str) -> &str {
    TOOLS.iter().find(|(known, _)| *known == tool).map_or(tool, |(_, own)| own)
}

/// The last rule that matches wins, so `*` comes first. A question would end the run, so none is asked.
fn permission(access: &Access) -> Map<String, Value> {
    let listed = access.permissions.tools.is_some();
    let tools = access.named_and(TOOLS.iter().map(|(tool, _)| *tool));
    let mut rules = Map::new();
    if listed {
        rules.insert("*".into(), json!("deny"));
    }
    for name in tools.iter().map(|tool| own_name(tool)) {
        if !tools.iter().any(|tool| own_name(tool) == name && access.allows(tool)) {
            rules.insert(name.into(), json!("deny"));
        } else if name == "bash" && access.guarded {
            // OpenCode has no guard of its own: its shell runs anything.
            let allowed =
                access.commands.iter().flat_map(|command| [command.clone(), format!("{command} *")]);
            let patterns =
                [("*".into(), "deny")].into_iter().chain(allowed.map(|pattern| (pattern, "allow")));
            rules.insert(name.into(), patterns.collect());
        } else if listed || name == "bash" || name == "edit" {
            rules.insert(name.into(), json!("allow"));
        }
    }
    rules.insert("external_directory".into(), json!(if access.guarded { "deny" } else { "allow" }));
    // Subagents' tokens are reported nowhere, so no budget would hold them.
    rules.insert("task".into(), json!("deny"));
    rules
}
