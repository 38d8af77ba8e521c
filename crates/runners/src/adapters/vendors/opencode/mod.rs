//! OpenCode.

mod events;

use callboard_core::Permissions;
use serde_json::{Map, Value, json};

use super::{Launch, Login, OverAcp, Reader, Vendor, VendorInfo};
use crate::Error;
use crate::adapters::access::{Access, allows};
use crate::adapters::{Call, McpServer};
use crate::log::parse_private_json;

/// With no model named, OpenCode picks a provider by the keys that it finds.
#[rustfmt::skip]
const USUAL_KEYS: &[&str] = &[
    "OPENCODE_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY", "GEMINI_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
];
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "opencode.json", "opencode.jsonc", "config.json", "AGENTS.md", "agent", "agents", "command", "commands",
    "plugin", "plugins", "skill", "skills", "tool", "tools",
];

/// The hosts of the providers whose address the user's config does not have to give.
const APIS: &[(&str, &str)] = &[
    ("anthropic", "api.anthropic.com"),
    ("deepseek", "api.deepseek.com"),
    ("github-copilot", "*.githubcopilot.com"),
    ("google", "generativelanguage.googleapis.com"),
    ("groq", "api.groq.com"),
    ("mistral", "api.mistral.ai"),
    ("openai", "api.openai.com auth.openai.com chatgpt.com"),
    ("opencode", "opencode.ai"),
    ("openrouter", "openrouter.ai"),
    ("xai", "api.x.ai"),
];

/// Config that goes on top of the user's files.
const INLINE_CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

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
        VendorInfo { package: "opencode-ai", aliases: &[], how_to_sign_in: "run `opencode auth login`" }
    }

    fn prepare(&self, launch: &mut Launch) -> Result<(), Error> {
        let folder = |launch: &Launch, name, usual| Some(launch.env.folder(name, usual)?.join("opencode"));
        launch.lend(folder(launch, "XDG_CONFIG_HOME", ".config"), SETTINGS, &[])?;
        launch.lend(folder(launch, "XDG_STATE_HOME", ".local/state"), &["model.json"], &[])?;
        launch.lend(folder(launch, "XDG_DATA_HOME", ".local/share"), &[], &["auth.json"])?;
        let elsewhere = ["OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR"].map(|name| launch.env.path(name));
        launch.program.read.extend(elsewhere.into_iter().flatten());

        launch.pass([
            "OPENCODE_CONFIG*",
            "OPENCODE_DISABLE_*",
            "OPENCODE_AUTH_CONTENT",
            "OPENCODE_MODELS_URL",
        ]);
        launch.pass(keys(launch));
        let apis = APIS.iter().filter(|(name, _)| provider(launch).is_none_or(|provider| provider == *name));
        let hosts = Vec::from_iter(apis.flat_map(|(_, hosts)| hosts.split(' ')).chain(["models.dev"]));
        launch.allow(&hosts);
        match provider(launch) {
            Some("amazon-bedrock") => launch.pass_aws(),
            Some(provider) if provider.starts_with("google-vertex") => launch.pass_google_cloud(),
            _ => {}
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

    /// It also has free models and providers that need no key, so it is never known to be signed out.
    fn login(&self, launch: &Launch) -> Login {
        let logins: Map<String, Value> =
            parse_private_json(&launch.folder.join("auth.json")).unwrap_or_default();
        let stored = logins.into_iter().map(|(name, _)| name);
        let stored = stored.filter(|name| provider(launch).is_none_or(|provider| provider == name));
        let set = keys(launch).into_iter().filter(|key| launch.env.get(key).is_some());
        let found: Vec<String> = stored.chain(set).collect();
        if found.is_empty() { Login::Unknown } else { Login::Known(Some(found.join(", "))) }
    }

    fn unenforced(&self, permissions: &Permissions) -> Vec<String> {
        let mut gaps = super::scoped_rules(permissions);
        if allows(permissions, "Edit") != allows(permissions, "Write") {
            gaps.push("only one of Edit and Write (OpenCode allows both or neither)".into());
        }
        gaps
    }
}

fn configure(launch: &mut Launch, call: &Call, access: &Access) {
    let mut permission = permission(access);
    if let Some(config) = call.mcp.and_then(|server| with_server(launch.env.get(INLINE_CONFIG), server)) {
        permission.insert(format!("{}_*", McpServer::NAME), json!("allow"));
        launch.program.env.insert(INLINE_CONFIG.into(), config.to_string());
    }
    launch.program.env.insert("OPENCODE_PERMISSION".into(), Value::from(permission).to_string());
}

/// The user's inline config with `server` added, which inherits its variables. `None` if that cannot be read.
fn with_server(own: Option<&str>, server: &McpServer) -> Option<Value> {
    let mut config: Map<String, Value> = serde_json_lenient::from_str(own.unwrap_or("{}"))
        .inspect_err(|_| tracing::debug!("cannot parse {INLINE_CONFIG}"))
        .ok()?;
    let servers = config.entry("mcp").or_insert(json!({})).as_object_mut()?;
    let command: Vec<String> =
        [server.program.to_string_lossy().into_owned()].into_iter().chain(server.args.clone()).collect();
    let timeout = 1000 * McpServer::TIMEOUT_SECONDS;
    servers.insert(McpServer::NAME.into(), json!({"type": "local", "command": command, "timeout": timeout}));
    servers.insert(McpServer::USERS_OWN.into(), json!({"enabled": false}));
    Some(config.into())
}

fn provider<'a>(launch: &Launch<'a>) -> Option<&'a str> {
    Some(launch.runner.model.as_ref()?.split_once('/')?.0)
}

/// The variables that may hold the key of the runner's provider.
fn keys(launch: &Launch) -> Vec<String> {
    match provider(launch) {
        None => USUAL_KEYS.iter().map(|&key| key.into()).collect(),
        Some("google") => vec!["GEMINI_API_KEY".into(), "GOOGLE_GENERATIVE_AI_API_KEY".into()],
        Some(provider) => vec![format!("{}_API_KEY", provider.to_uppercase().replace('-', "_"))],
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
