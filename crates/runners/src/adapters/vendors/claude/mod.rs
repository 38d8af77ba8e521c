//! Claude Code.

mod events;
mod login;
mod profile;
mod question;
mod settings;

use std::fs;
use std::path::PathBuf;

use callboard_core::runner::Billing;
use callboard_core::{Permissions, Usd};
use serde_json::json;

use self::profile::Profile;
use self::settings::Settings;
use super::settings_file::only;
use super::{Choice, Launch, OverAcp, Reader, Terminal, Vendor, VendorInfo};
use crate::adapters::access::{Access, WEB_TOOLS, WRITING_TOOLS, allows, tool_of};
use crate::adapters::attached::images;
use crate::adapters::{Call, McpServer};
use crate::error::IoContext;
use crate::network::Reach;
use crate::{Env, Error};

/// Not all of `CLAUDE_CODE_*`: inside Claude Code, some of those tie a process to that conversation.
#[rustfmt::skip]
const VARIABLES: &[&str] = &[
    "ANTHROPIC_*", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_*", "CLAUDE_CODE_SKIP_*",
    "CLAUDE_CODE_CLIENT_*", "CLAUDE_CODE_MAX_*", "CLAUDE_CODE_DISABLE_*", "CLAUDE_CODE_SUBAGENT_MODEL",
    "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING", "DISABLE_PROMPT_CACHING*", "API_TIMEOUT_MS",
    "MAX_THINKING_TOKENS", "CLAUDE_CODE_EFFORT_LEVEL", "CLAUDE_CODE_EXTRA_BODY", "CLAUDE_CODE_SHELL",
    "CLAUDE_CODE_API_KEY_HELPER_TTL_MS", "CLAUDE_CODE_CERT_STORE", "CLAUDE_CODE_AUTO_COMPACT_WINDOW",
    "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", "DISABLE_AUTO_COMPACT", "DISABLE_COMPACT", "DISABLE_INTERLEAVED_THINKING",
    "ENABLE_PROMPT_CACHING_*", "ENABLE_TOOL_SEARCH", "BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS",
    "BASH_MAX_OUTPUT_LENGTH", "MCP_TIMEOUT", "MCP_TOOL_TIMEOUT", "MAX_MCP_OUTPUT_TOKENS", "USE_BUILTIN_RIPGREP",
];
const SETTINGS: &[&str] = &[
    "settings.json",
    "CLAUDE.md",
    "agents",
    "commands",
    "hooks",
    "output-styles",
    "plugins",
    "rules",
    "skills",
];
/// What Claude reads in a project, besides [`SETTINGS`] in its `.claude` folder.
const PROJECT_FILES: &[&str] = &["CLAUDE.md", "CLAUDE.local.md", ".mcp.json", LOCAL_SETTINGS];
const LOCAL_SETTINGS: &str = ".claude/settings.local.json";
const PARTIAL_MESSAGES: &str = "--include-partial-messages";
const CREDENTIALS: &str = ".credentials.json";
/// Tools besides `Bash` that run commands.
const OTHER_SHELLS: [&str; 2] = ["Monitor", "PowerShell"];

pub(in crate::adapters) struct Claude;

impl Vendor for Claude {
    fn info(&self) -> VendorInfo {
        VendorInfo {
            package: "@anthropic-ai/claude-code",
            tested: "2.1.358",
            aliases: &["sonnet", "opus"],
            how_to_sign_in: "run `claude auth login`, or set CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`",
            resumes: true,
        }
    }

    fn choose(&self, terminal: &Terminal) -> Choice {
        login::choose(terminal)
    }

    fn login_files(&self, env: &Env) -> Vec<PathBuf> {
        let own = settings::folder(env).map(|folder| folder.join(CREDENTIALS));
        own.into_iter().chain(Profile::find(env).map(|profile| profile.credentials)).collect()
    }

    fn prepare(&self, launch: &mut Launch) -> Result<(), Error> {
        launch.pass(VARIABLES.iter().copied());
        let (choice, settings) = (self.choose(&launch.terminal), Settings::of(&launch.terminal));
        launch.program.withheld.extend(choice.withheld.map(String::from));
        launch.show_files_of(&[
            "CLAUDE_CODE_CLIENT_CERT",
            "CLAUDE_CODE_CLIENT_KEY",
            "ANTHROPIC_IDENTITY_TOKEN_FILE",
        ]);
        launch.allow(&["api.anthropic.com", "claude.ai", "platform.claude.com", "console.anthropic.com"]);
        launch.set("DISABLE_AUTOUPDATER", "1");
        let pays = |profile: &Profile| {
            choice.identity.login.as_ref().is_some_and(|it| it.starts_with(&profile.login()))
        };
        if let Some(profile) = Profile::find(&settings.env).filter(pays) {
            profile.lend(launch)?;
        }
        launch.lend(settings::folder(&launch.env), SETTINGS, &[CREDENTIALS])?;
        if choice.identity.billing != Billing::Metered
            && settings.env.get("CLAUDE_CODE_OAUTH_TOKEN").is_none()
        {
            launch.take_turns_to_refresh(CREDENTIALS, "/claudeAiOauth/expiresAt", ".oauth_refresh.lock");
        }
        launch.pass_keyring();
        lend_project(launch)?;
        if launch.sandboxed {
            // Claude rewrites this file at every start, so it gets a copy. With the variable set, Claude looks for it
            // in its folder.
            let state = settings::state(&launch.env);
            if state.is_object() {
                let state = settings::with_checkout(state, &launch.terminal, &launch.checkout_folders());
                let copy = launch.history.join(".claude.json");
                fs::write(&copy, state.to_string()).cannot("write", &copy)?;
            }
            launch.set("CLAUDE_CONFIG_DIR", &launch.folder.display().to_string());
            if cfg!(target_os = "macos") {
                // Its entry in the keychain is named after its folder, unless this variable gives another name.
                let folder = launch.env.get("CLAUDE_CONFIG_DIR").unwrap_or_default().to_owned();
                launch.set("CLAUDE_SECURESTORAGE_CONFIG_DIR", &folder);
            }
        }

        let uses =
            |clouds: &[&str]| clouds.iter().any(|cloud| settings.is_on(&format!("CLAUDE_CODE_USE_{cloud}")));
        if uses(&["BEDROCK", "MANTLE", "ANTHROPIC_AWS"]) {
            launch.pass_aws();
        }
        if uses(&["VERTEX", "ANTHROPIC_GOOGLE_CLOUD"]) {
            launch.pass_google_cloud();
            launch.pass(["CLOUD_ML_REGION", "VERTEX_REGION_*"]);
        }
        Ok(())
    }

    fn start(&self, launch: &mut Launch, call: &Call, access: &Access) -> Result<Box<dyn Reader>, Error> {
        // Only the partial messages have each call's real output count.
        launch.args(["--print", "--output-format", "stream-json", "--verbose", PARTIAL_MESSAGES]);
        launch.model();
        // Its cap counts list prices, which nobody pays on a subscription.
        if self.choose(&launch.terminal).identity.billing != Billing::Subscription {
            launch.args(["--max-budget-usd", &call.max_cost.max(Usd::from_micros(1)).dollars().to_string()]);
        }
        // `bypassPermissions` is refused to root and by many a company's policy; allowing tools is not.
        launch.args(["--permission-mode", if access.permissions.write { "acceptEdits" } else { "dontAsk" }]);
        let (mut allow, mut deny) = (allowed(access), denied(access));
        let users_own = format!("mcp__{}", McpServer::USERS_OWN);
        deny.push(&users_own);
        if let Some(server) = call.mcp {
            allow.push(format!("mcp__{}", McpServer::NAME));
            let config = json!({"mcpServers": {McpServer::NAME: server.entry()}});
            launch.args(["--mcp-config", &launch.file("mcp.json", &config.to_string())?]);
        }
        // The first slash marks the path as absolute.
        allow.extend(launch.attachments_folder().map(|folder| format!("Read(/{folder}/**)")));
        // With the tool, a refused request for permission reads like a fault. A guarded agent makes many of those.
        let may_ask = call.may_ask() && access.allows(question::TOOL) && !access.guarded;
        let mut settings = json!({});
        if may_ask {
            launch.args(question::FLAGS);
            deny.extend(question::PLAN_TOOLS);
            settings["hooks"] = question::hooks();
        }
        settings["permissions"] = json!({"allow": allow, "deny": deny});
        launch.args(["--settings", &launch.file("settings.json", &settings.to_string())?]);

        if let Some(rules) = &access.permissions.tools {
            let (mcp, built_in): (Vec<&str>, Vec<&str>) =
                rules.iter().map(|rule| tool_of(rule)).partition(|tool| tool.starts_with("mcp__"));
            launch.args(["--tools", &built_in.join(",")]);
            launch.args(mcp.into_iter().all(McpServer::is_named_by).then_some("--strict-mcp-config"));
        }
        launch.args(access.has_no_tools().then_some("--no-session-persistence"));
        if let Some(system) = call.system {
            // Claude's own system prompt is about its tools.
            let flag =
                if access.has_no_tools() { "--system-prompt-file" } else { "--append-system-prompt-file" };
            launch.args([flag, &launch.file("system.md", system)?]);
        }
        if let Some(file) = launch.earlier_session_file()? {
            launch.args(["--resume", &file, "--fork-session"]);
        }
        give_prompt(launch, call)?;
        Ok(Box::new(events::Events::new(launch)))
    }

    fn start_acp(&self, _launch: &mut Launch, _call: &Call, access: &Access) -> Result<OverAcp, Error> {
        let users_own = format!("mcp__{}", McpServer::USERS_OWN);
        let mut options = json!({"disallowedTools": ([denied(access), vec![&users_own]].concat())});
        if let Some(rules) = &access.permissions.tools {
            let (mcp, built_in): (Vec<&str>, Vec<&str>) =
                rules.iter().map(|rule| tool_of(rule)).partition(|tool| tool.starts_with("mcp__"));
            options["tools"] = json!(built_in);
            options["strictMcpConfig"] = json!(mcp.into_iter().all(McpServer::is_named_by));
        }
        let meta = [("claudeCode".to_owned(), json!({"options": options}))];
        Ok(OverAcp { meta: Some(meta.into_iter().collect()), fills_in_variables: true, ..OverAcp::default() })
    }

    fn unenforced(&self, _permissions: &Permissions) -> Vec<String> {
        Vec::new()
    }
}

/// Images need the input to be a message in JSON.
fn give_prompt(launch: &mut Launch, call: &Call) -> Result<(), Error> {
    let mut content = Vec::new();
    for image in images(call.attachments) {
        let source = json!({"type": "base64", "media_type": image.media_type, "data": image.base64()?});
        content.push(json!({"type": "image", "source": source}));
    }
    launch.program.stdin = if content.is_empty() {
        call.prompt.into()
    } else {
        launch.args(["--input-format", "stream-json"]);
        content.push(json!({"type": "text", "text": call.prompt}));
        format!("{}\n", json!({"type": "user", "message": {"role": "user", "content": content}})).into()
    };
    Ok(())
}

fn lend_project(launch: &mut Launch) -> Result<(), Error> {
    launch.lend_project_files(PROJECT_FILES)?;
    launch.lend_project_files(&Vec::from_iter(SETTINGS.iter().map(|name| format!(".claude/{name}"))))?;
    let own = settings::of_project(&launch.terminal);
    launch.program.reach.add(Reach::of_runner_settings(&own["env"].to_string()));
    launch.lend_if_no_checkout(LOCAL_SETTINGS, &only(&own, &["apiKeyHelper", "env", "model"]))
}

/// What runs without asking, beyond what the mode and the user's settings allow.
fn allowed(access: &Access) -> Vec<String> {
    if access.guarded {
        let commands = access.commands.iter().map(|command| command.replace('(', "\\(").replace(')', "\\)"));
        return commands
            .flat_map(|command| [format!("Bash({command})"), format!("Bash({command} *)")])
            .collect();
    }
    let all =
        || ["Bash", "Read"].iter().chain(&WRITING_TOOLS).chain(&WEB_TOOLS).map(|&tool| tool.into()).collect();
    access.permissions.tools.clone().unwrap_or_else(all)
}

fn denied(access: &Access) -> Vec<&str> {
    let switched = ["Bash"].into_iter().chain(WRITING_TOOLS).chain(WEB_TOOLS);
    // Tools that are merely missing from the agent's list are not denied here, because `--tools` removes them.
    let unlisted = Permissions { tools: None, ..access.permissions.clone() };
    let mut denied: Vec<&str> = switched.filter(|tool| !allows(&unlisted, tool)).collect();
    if denied.contains(&"Bash") {
        denied.extend(OTHER_SHELLS);
    }
    denied.extend(access.permissions.denied_tools.iter().map(String::as_str));
    denied
}
