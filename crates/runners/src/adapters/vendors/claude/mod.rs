//! Claude Code.

mod events;
mod login;
mod profile;
mod settings;

use std::fs;

use callboard_core::runner::Billing;
use callboard_core::{Permissions, Usd};
use serde_json::json;

use self::settings::Settings;
use super::{Choice, Launch, OverAcp, Reader, Terminal, Vendor, VendorInfo};
use crate::Error;
use crate::adapters::access::{Access, WEB_TOOLS, WRITING_TOOLS, allows, tool_of};
use crate::adapters::{Call, McpServer};
use crate::error::IoContext;

/// Not all of `CLAUDE_CODE_*`: inside Claude Code, some of those tie a process to that conversation.
#[rustfmt::skip]
const VARIABLES: &[&str] = &[
    "ANTHROPIC_*", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_*", "CLAUDE_CODE_SKIP_*",
    "CLAUDE_CODE_CLIENT_*", "CLAUDE_CODE_MAX_*", "CLAUDE_CODE_DISABLE_*", "CLAUDE_CODE_SUBAGENT_MODEL",
    "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING", "DISABLE_PROMPT_CACHING*", "API_TIMEOUT_MS",
    "MAX_THINKING_TOKENS",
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
/// Tools besides `Bash` that run commands.
const OTHER_SHELLS: [&str; 2] = ["Monitor", "PowerShell"];

pub(in crate::adapters) struct Claude;

impl Vendor for Claude {
    fn info(&self) -> VendorInfo {
        VendorInfo {
            package: "@anthropic-ai/claude-code",
            tested: "2.1.358",
            aliases: &["sonnet", "opus"],
            how_to_sign_in: "run `claude auth login`, or set ANTHROPIC_API_KEY",
        }
    }

    fn choose(&self, terminal: &Terminal) -> Choice {
        login::choose(terminal)
    }

    fn prepare(&self, launch: &mut Launch) -> Result<(), Error> {
        launch.pass(VARIABLES.iter().copied());
        launch.program.withheld.extend(self.choose(&launch.terminal).withheld.map(String::from));
        launch.show_files_of(&[
            "CLAUDE_CODE_CLIENT_CERT",
            "CLAUDE_CODE_CLIENT_KEY",
            "ANTHROPIC_IDENTITY_TOKEN_FILE",
        ]);
        launch.allow(&["api.anthropic.com", "claude.ai", "platform.claude.com", "console.anthropic.com"]);
        launch.set("DISABLE_AUTOUPDATER", "1");
        launch.lend(launch.env.folder("CLAUDE_CONFIG_DIR", ".claude"), SETTINGS, &[".credentials.json"])?;
        if launch.sandboxed {
            // This file names the account but also MCP servers, and Claude rewrites it at every start,
            // so it gets a copy. With the variable set, Claude looks for it in its folder.
            let state = launch.env.folder("CLAUDE_CONFIG_DIR", "").unwrap_or_default().join(".claude.json");
            if state.is_file() {
                fs::copy(&state, launch.history.join(".claude.json")).cannot("copy", &state)?;
            }
            launch.set("CLAUDE_CONFIG_DIR", &launch.folder.display().to_string());
            if cfg!(target_os = "macos") {
                // Its entry in the keychain is named after its folder, unless this variable gives another name.
                let folder = launch.env.get("CLAUDE_CONFIG_DIR").unwrap_or_default().to_owned();
                launch.set("CLAUDE_SECURESTORAGE_CONFIG_DIR", &folder);
                launch.pass_keyring();
            }
        }

        let settings = Settings::of(&launch.terminal);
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
        launch.args(["--print", "--output-format", "stream-json", "--verbose", "--include-partial-messages"]);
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
        let settings = json!({"permissions": {"allow": allow, "deny": deny}});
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
        launch.program.stdin = call.prompt.into();
        Ok(Box::new(events::Events::new(launch.dir)))
    }

    fn start_acp(&self, launch: &mut Launch, _call: &Call, access: &Access) -> Result<OverAcp, Error> {
        // ACP does not show its retries, and the usual ten take three minutes.
        let retries = launch.env.get("CLAUDE_CODE_MAX_RETRIES").unwrap_or("6").to_owned();
        launch.set("CLAUDE_CODE_MAX_RETRIES", &retries);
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
