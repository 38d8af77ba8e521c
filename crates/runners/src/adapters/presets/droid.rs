//! Factory's Droid.
//!
//! Over ACP, Droid ignores its options for the model, the tools and the level of autonomy. It does read a file of
//! settings for one process, whose hooks and lists are added to the user's.

use std::fs;
use std::path::{Path, PathBuf};

use callboard_core::runner::Billing;
use serde_json::{Value, json};

use super::{Preset, Start, Tools, variables};
use crate::Error;
use crate::adapters::McpServer;
use crate::adapters::acp::Ledger;
use crate::adapters::identity::login_at;
use crate::adapters::meter::{Meter, Tokens};
use crate::adapters::side_files::entries;
use crate::adapters::vendors::settings_file::{json, merged, strings, text};
use crate::adapters::vendors::{Choice, Launch, OverAcp, Terminal};

#[rustfmt::skip]
pub(super) const PRESET: Preset = Preset {
    name: "droid",
    program: "droid",
    args: &["exec", "--output-format", "acp"],
    package: "@factory/cli",
    tested: "0.215.0",
    how_to_sign_in: "run `droid` and enter /login, or set FACTORY_API_KEY, which a sandbox on Linux needs if the \
                     login is in the keyring",
    marks: &["node_modules/droid/bin/droid", "@factory/cli"],
    // The National Archives' DROID identifies the formats of files.
    namesakes: &["nationalarchives", "droid-command-line"],
    folder: |env| Some(env.folder("FACTORY_HOME_OVERRIDE", "")?.join(".factory")),
    settings: &[
        "settings.json", "settings.local.json", "config.json", "hooks.json", "mcp.json", "AGENTS.md", "commands",
        "hooks", "plugins", "skills", "auth.v2.key", "droids",
    ],
    settings_in_home: &[".agents/skills"],
    settings_in_project: &[".factory/settings.json", ".factory/settings.local.json"],
    logins: &LOGINS,
    variables: &[
        KEY, "FACTORY_HOME_OVERRIDE", "FACTORY_API_BASE_URL*", "FACTORY_WORKOS_BASE_URL",
        "FACTORY_DISABLE_KEYRING", "FACTORY_AIRGAP_ENABLED",
    ],
    tools: Tools {
        names: &[
            ("Agent", "Task"), ("Bash", "Execute"), ("Edit", "Edit"), ("Edit", "ApplyPatch"), ("Write", "ApplyPatch"),
            ("Write", "Create"), ("Write", "GenerateImage"), ("Write", "GenerateDroid"), ("Glob", "Glob"),
            ("Glob", "LS"), ("Grep", "Grep"), ("Read", "Read"), ("Skill", "Skill"), ("TodoWrite", "TodoWrite"),
            ("WebFetch", "FetchUrl"), ("WebSearch", "WebSearch"),
        ],
        harmless: &["ToolSearch", "TaskOutput", "TaskStop", "ExitSpecMode"],
    },
    choose,
    connect,
    start,
};

/// It goes before a stored login, in the terminal too.
const KEY: &str = "FACTORY_API_KEY";
/// The encrypted login, by where its key is kept: in `auth.v2.key`, in the keyring or in the keychain.
const LOGINS: [&str; 3] = ["auth.v2.file", "auth.v2.keyring", "auth.v2.loginkeychain"];

/// The user's settings, and then the project's.
fn layers(terminal: &Terminal, folder: &Path) -> Vec<Value> {
    let folders =
        [folder.to_owned()].into_iter().chain(terminal.folders.iter().map(|it| it.join(".factory")));
    folders.flat_map(|it| ["settings.json", "settings.local.json"].map(|name| json(&it.join(name)))).collect()
}

fn choose(terminal: &Terminal, folder: &Path) -> Choice {
    let settings = merged(layers(terminal, folder));
    let usual = text(&settings["sessionDefaultSettings"]["model"]).or(text(&settings["model"]));
    let model = terminal.named_model().or(usual.map(str::to_owned));
    // Factory bills what goes beyond a plan's allowance, and Droid does not say when that is.
    let mut choice = match model.as_deref().filter(|model| model.starts_with("custom:")) {
        Some(id) => {
            let mut custom = settings["customModels"].as_array().into_iter().flatten();
            let url = custom.find(|entry| entry["id"] == id).and_then(|entry| text(&entry["baseUrl"]));
            Choice::paid_by(
                login_at(Some("the custom model's key"), url).unwrap_or_default(),
                Billing::Metered,
            )
        }
        None if terminal.env.get(KEY).is_some() => Choice::paid_by(KEY, Billing::Unknown),
        None if LOGINS.iter().any(|name| folder.join(name).exists()) => {
            Choice::paid_by("your Factory account", Billing::Unknown)
        }
        None => Choice::default(),
    };
    choice.identity.model = model;
    // A model that Droid does not know is then an error. As a mere setting it would give way to one of Factory's.
    Choice { names_model: true, ..choice }
}

fn connect(launch: &mut Launch) -> Result<(), Error> {
    for name in ["settings.json", "settings.local.json", "mcp.json"] {
        launch.pass(variables::referred_to(&json(&launch.folder.join(name)).to_string()));
    }
    launch.pass_keyring();
    // WorkOS refreshes the login.
    launch.allow(&["api.factory.ai", "api.eu.factory.ai", "api.workos.com"]);
    launch.set("FACTORY_DROID_AUTO_UPDATE_ENABLED", "false");
    Ok(())
}

fn start(launch: &mut Launch, start: &Start) -> Result<OverAcp, Error> {
    // A denied command needs a person's consent, which Callboard must not give for them. A blocked one never runs.
    let layers = layers(&launch.terminal, &launch.folder);
    let blocked = Vec::from_iter(layers.iter().flat_map(|layer| strings(&layer["commandDenylist"])));
    let users_server = format!("{}___.*", McpServer::USERS_OWN);
    let denied = Vec::from_iter(start.denied.iter().copied().chain([users_server.as_str()]));
    let refusal =
        json!({"type": "command", "command": "echo 'This agent may not use that tool.' >&2; exit 2"});
    let settings = json!({
        "sessionDefaultSettings": {"interactionMode": "auto", "autonomyLevel": "off"},
        "commandBlocklist": blocked,
        "hooks": {"PreToolUse": [{"matcher": format!("^({})$", denied.join("|")), "hooks": [refusal]}]},
    });
    let file = launch.file("settings.json", &settings.to_string())?;
    launch.program.env.insert("FACTORY_RUNTIME_SETTINGS_PATH".into(), file);
    // Otherwise the model of this session becomes the user's default.
    launch.set("FACTORY_DISABLE_SETTINGS_PERSISTENCE", "true");
    let ledger = Ledger::documents(launch.history.join("sessions"), session_file, count);
    // A sandbox without mounts shows Droid's folder through a link, and Droid reads no instructions through one.
    let is_linked = launch.sandboxed && !launch.can_nest;
    let instructions = is_linked.then(|| fs::read_to_string(launch.folder.join("AGENTS.md")).ok()).flatten();
    Ok(OverAcp { ledger: Some(ledger), instructions, stops_when_refused: true, ..OverAcp::default() })
}

/// Sessions are kept in a folder for each working directory.
fn session_file(sessions: &Path, session: &str) -> Vec<PathBuf> {
    entries(sessions).iter().map(|folder| folder.join(format!("{session}.settings.json"))).collect()
}

/// The inclusive figures cover subagents. Input leaves out the cache.
fn count(session: &Value, meter: &mut Meter) {
    let [input, cache_read, cache_write, output] =
        ["inputTokens", "cacheReadTokens", "cacheCreationTokens", "outputTokens"]
            .map(|name| session["inclusiveTokenUsage"][name].as_u64().unwrap_or(0));
    let tokens = Tokens { input, cache_read, cache_write, output };
    if tokens != Tokens::default() {
        meter.raise_total(tokens);
    }
}
