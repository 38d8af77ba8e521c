//! OpenAI's Codex CLI.

mod config;
mod events;
mod login;
mod mcp;

use std::path::PathBuf;

use callboard_core::Permissions;
use callboard_core::runner::Billing;

use self::config::Config;
use super::launch::OWN_LOCK;
use super::settings_file::{merged, names, text};
use super::{Choice, Launch, OverAcp, Reader, Terminal, Vendor, VendorInfo};
use crate::adapters::access::{Access, WRITING_TOOLS, allows, rules};
use crate::adapters::side_files::entries;
use crate::adapters::{Call, McpServer};
use crate::network::Reach;
use crate::{Env, Error};

const SETTINGS: &[&str] = &[
    "config.toml",
    "AGENTS.md",
    "AGENTS.override.md",
    "agents",
    "hooks",
    "hooks.json",
    "prompts",
    "rules",
    "skills",
];
const PROJECT_FILES: &[&str] = &["AGENTS.md", "AGENTS.override.md", ".agents/skills"];
/// The features that give a tool, besides the shell.
const OTHER_TOOLS: [&str; 7] =
    ["apps", "goals", "image_generation", "multi_agent", "plugins", "sleep_tool", "view_image"];
/// The tools that have a switch of their own.
const SWITCHED: [&str; 3] = ["Bash", "WebFetch", "WebSearch"];

pub(in crate::adapters) struct Codex;

impl Vendor for Codex {
    fn info(&self) -> VendorInfo {
        VendorInfo {
            package: "@openai/codex",
            tested: "0.177.3",
            aliases: &[],
            how_to_sign_in: "run `codex login`, or set CODEX_API_KEY",
            resumes: true,
        }
    }

    fn choose(&self, terminal: &Terminal) -> Choice {
        login::choose(terminal)
    }

    fn login_files(&self, env: &Env) -> Vec<PathBuf> {
        Vec::from_iter(config::folder(env).map(|folder| folder.join("auth.json")))
    }

    fn prepare(&self, launch: &mut Launch) -> Result<(), Error> {
        launch.lend(config::folder(&launch.env), SETTINGS, &["auth.json"])?;
        let profiles = entries(&launch.folder).into_iter();
        for profile in profiles.filter(|path| path.to_string_lossy().ends_with(".config.toml")) {
            launch.show_settings(profile);
        }
        // The official installer puts Codex there, with the `rg` and the `bwrap` that it looks for beside itself.
        let installed =
            launch.env.home().map(|home| home.join(".codex")).into_iter().chain([launch.folder.clone()]);
        launch.program.read.extend(installed.map(|folder| folder.join("packages")));
        launch.show_settings_in_home(&[".agents/skills"]);
        launch.lend_project_files(PROJECT_FILES)?;
        launch.lend_project_files(&Vec::from_iter(SETTINGS.iter().map(|name| format!(".codex/{name}"))))?;
        let choice = self.choose(&launch.terminal);
        if choice.identity.billing == Billing::Subscription {
            launch.take_turns_to_refresh("auth.json", "/tokens/access_token", OWN_LOCK);
        }
        launch.pass(["CODEX_HOME", "CODEX_CA_CERTIFICATE", "OPENAI_*", login::KEY, login::ACCESS_TOKEN]);
        launch.program.withheld.extend(choice.withheld.map(String::from));
        launch.show_files_of(&["CODEX_CA_CERTIFICATE"]);
        launch.allow(&["api.openai.com", "auth.openai.com", "chatgpt.com"]);
        launch.pass_keyring();
        let config = Config::of(&launch.terminal);
        launch.pass(config.provider_variables());
        launch.program.reach.add(Reach::of_runner_settings(&config.provider().to_string()));
        if config.provider_name().contains("bedrock") {
            launch.pass_aws();
        }
        Ok(())
    }

    fn start(&self, launch: &mut Launch, call: &Call, access: &Access) -> Result<Box<dyn Reader>, Error> {
        let mode = confine(launch, access);
        launch.args(["exec", "--json", "--skip-git-repo-check", "--sandbox", mode]);
        launch.model();
        configure(launch, access);
        if let Some(server) = call.mcp {
            launch.args(["--config", &mcp::setting(server)]);
        }
        let mut events = events::Events::new(launch.dir, launch.history.join("sessions"));
        let prompt = [launch.image_args("--image", call.attachments)?, vec!["-".into()]].concat();
        if let Some(earlier) = &launch.earlier {
            earlier.restore(&launch.history)?;
            earlier.lines().for_each(|line| events.note_earlier(&line));
            // A thread's id is the key of its prompt cache, and only `resume` keeps that. It adds to the thread's own
            // file, which is a copy only in the sandbox.
            let command = if launch.sandboxed { "resume" } else { "fork" };
            launch.last_args = [vec![command.into(), earlier.id.clone()], prompt].concat();
        } else {
            launch.args(prompt);
        }
        Ok(Box::new(events))
    }

    fn start_acp(&self, launch: &mut Launch, _call: &Call, access: &Access) -> Result<OverAcp, Error> {
        let mode = confine(launch, access);
        launch.args(["--config", &format!("sandbox_mode=\"{mode}\"")]);
        configure(launch, access);
        Ok(OverAcp::metered_by(events::Events::new(launch.dir, launch.history.join("sessions"))))
    }

    fn unenforced(&self, permissions: &Permissions) -> Vec<String> {
        let is_switched = |rule: &&str| {
            SWITCHED.contains(rule)
                || McpServer::is_named_by(rule)
                || (WRITING_TOOLS.contains(rule) && !may_write(permissions))
        };
        let denied = permissions.denied_tools.iter().map(String::as_str).filter(|rule| !is_switched(rule));
        let mut rules: Vec<&str> =
            rules(permissions).filter(|rule| rule.contains('(')).chain(denied).collect();
        rules.sort_unstable();
        rules.dedup();
        let mut gaps: Vec<String> =
            rules.iter().map(|rule| format!("the rule `{rule}` (Codex has no such control)")).collect();
        if has_shell(permissions) && !allows(permissions, "Bash") {
            gaps.push("no shell (Codex reads files through it, so it keeps one that cannot write)".into());
        }
        gaps
    }
}

/// Decides whether Codex uses its own sandbox, and returns the mode for it.
fn confine(launch: &mut Launch, access: &Access) -> &'static str {
    // Codex has no list of commands. Its guard is a sandbox of its own, which is also what can keep
    // its commands off the network while the model stays within reach. Not every system lets one
    // sandbox start inside another, so it is left off wherever Callboard's does the job.
    let writes = may_write(&access.permissions);
    let held_by_callboard = launch.sandboxed && has_shell(&access.permissions);
    let nests = access.offline && launch.can_nest;
    let confined = access.guarded || nests || !(writes || held_by_callboard);
    let mode = match (confined, writes) {
        (false, _) => "danger-full-access",
        (true, true) => "workspace-write",
        (true, false) => "read-only",
    };
    launch.program.read_only |= !writes;
    launch.program.nests_sandbox = nests;
    mode
}

fn configure(launch: &mut Launch, access: &Access) {
    // Unlike `--disable`, a setting is no error in a release that lacks the feature.
    let mut settings = vec!["approval_policy=\"never\"".to_owned()];
    let config = Config::of(&launch.terminal);
    // The project's config may name the model, and a question is asked outside the project.
    if let Some(model) = text(&config.all["model"]).filter(|_| launch.terminal.named_model().is_none()) {
        settings.push(format!("model={}", toml::Value::from(model)));
    }
    // Codex ignores the config, the hooks and the rules in a folder that it has not been told to trust.
    let mut trusted = launch.checkout_folders();
    if config.trusts_project && launch.may_trust(&[".codex"]) {
        let level = toml::Table::from_iter([("trust_level".into(), "trusted".into())]);
        let projects =
            trusted.iter().map(|folder| (folder.to_string_lossy().into_owned(), level.clone().into()));
        settings.push(format!("projects={}", toml::Value::Table(projects.collect())));
    } else {
        trusted.clear();
    }
    let loaded = merged(trusted.iter().map(|folder| config::of_folder(folder)).chain([config.all]));
    let servers: Vec<&str> = names(&loaded["mcp_servers"]).collect();
    if access.offline {
        settings.push("sandbox_workspace_write.network_access=false".into());
    }
    if !access.allows("WebSearch") {
        settings.push("web_search=\"disabled\"".into());
    }
    if !has_shell(&access.permissions) {
        settings.push("features.shell_tool=false".into());
    }
    if let Some(tools) = &access.permissions.tools {
        settings.extend(OTHER_TOOLS.map(|feature| format!("features.{feature}=false")));
        let is_listed = |server: &&str| tools.iter().any(|tool| tool.starts_with(&format!("mcp__{server}")));
        let unlisted = servers.iter().copied().filter(|server| !is_listed(server));
        settings.extend(unlisted.map(|server| format!("mcp_servers.{server}.enabled=false")));
    }
    if servers.contains(&McpServer::USERS_OWN) {
        settings.push(format!("mcp_servers.{}.enabled=false", McpServer::USERS_OWN));
    }
    // Codex marks `--config` as deprecated, but has no other way to take most of these.
    launch.args(settings.iter().flat_map(|setting| ["--config", setting]));
}

fn may_write(permissions: &Permissions) -> bool {
    ["Edit", "Write", "Bash"].iter().any(|tool| allows(permissions, tool)) && permissions.write
}

/// Whether the agent gets a shell. Codex reads files only through the shell, so a read-only agent gets one too, and a
/// sandbox keeps it from writing.
fn has_shell(permissions: &Permissions) -> bool {
    allows(permissions, "Bash") || (allows(permissions, "Read") && !may_write(permissions))
}
