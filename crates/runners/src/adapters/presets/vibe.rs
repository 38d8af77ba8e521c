//! Mistral Vibe.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use callboard_core::runner::Billing;
use serde_json::{Value, json};

use super::{Preset, Start, Tools, scratch_folder, variables};
use crate::Error;
use crate::adapters::acp::Ledger;
use crate::adapters::identity::login_at;
use crate::adapters::meter::{Meter, Tokens};
use crate::adapters::vendors::settings_file::{self, strings, text};
use crate::adapters::vendors::{Choice, Launch, OverAcp, Terminal};
use crate::error::IoContext;
use crate::network::Reach;

#[rustfmt::skip]
pub(super) const PRESET: Preset = Preset {
    name: "vibe",
    program: "vibe-acp",
    args: &[],
    package: "mistral-vibe",
    tested: "3.0.2",
    how_to_sign_in: "run `vibe --setup`, or set MISTRAL_API_KEY, which a sandbox on Linux needs if the key is in the \
                     keyring",
    marks: &["vibe.acp.entrypoint", "mistral-vibe/"],
    namesakes: &[],
    folder: |env| env.folder("VIBE_HOME", ".vibe"),
    settings: &[
        CONFIG, ".env", "AGENTS.md", "hooks.toml", "agents", "plugins", "prompts", "skills", "tools",
        "managed_config_cache.json", "model_catalog_cache.json",
    ],
    settings_in_home: &[".agents/skills"],
    settings_in_project: &[".vibe"],
    logins: &[],
    variables: &["VIBE_*"],
    tools: Tools {
        names: &[
            ("Agent", "task"), ("Bash", "bash"), ("Edit", "edit"), ("Write", "write_file"), ("Grep", "grep"),
            ("Read", "read_file"), ("Skill", "skill"), ("TodoWrite", "todo"),
            ("WebFetch", "web_fetch"), ("WebSearch", "web_search"),
        ],
        harmless: &["*"],
    },
    choose,
    connect,
    start,
};

const CONFIG: &str = "config.toml";
const TRUST: &str = "trusted_folders.toml";
const MODEL: &str = "VIBE_ACTIVE_MODEL";

/// The model that Vibe uses in the project, and its provider.
struct Setup {
    model: Option<String>,
    is_mistral: bool,
    /// The variable that holds the provider's key. A local server needs none.
    key: Option<String>,
    url: String,
}

impl Setup {
    fn of(terminal: &Terminal, folder: &Path) -> Self {
        let of_project =
            terminal.folders.iter().rev().map(|it| it.join(".vibe").join(CONFIG)).find(|it| it.is_file());
        let files =
            of_project.filter(|_| !is_distrusted(terminal, folder)).into_iter().chain([folder.join(CONFIG)]);
        // The project's settings go before the user's.
        let layers: Vec<Value> = files.map(|file| settings_file::toml(&file)).collect();
        let entries =
            |list| layers.iter().flat_map(move |layer| layer[list].as_array().into_iter().flatten());

        let usual = terminal.env.get(MODEL).or(layers.iter().find_map(|layer| text(&layer["active_model"])));
        let model = terminal.runner.model.as_deref().or(usual);
        let entry = entries("models").find(|entry| text(&entry["alias"]).or(text(&entry["name"])) == model);
        let built_in = if model == Some("local") { "llamacpp" } else { "mistral" };
        let name = entry.and_then(|entry| text(&entry["provider"])).unwrap_or(built_in);
        let (key, url) = match entries("providers").find(|provider| provider["name"] == name) {
            Some(provider) => {
                (text(&provider["api_key_env_var"]), text(&provider["api_base"]).unwrap_or_default())
            }
            None if name == "llamacpp" => (None, "http://127.0.0.1:8080"),
            None => (Some("MISTRAL_API_KEY"), "https://api.mistral.ai"),
        };
        Self {
            model: model.map(Into::into),
            is_mistral: name == "mistral",
            key: key.map(Into::into),
            url: url.into(),
        }
    }
}

/// Whether the user has told Vibe not to trust the project. The decision for the nearest folder counts.
fn is_distrusted(terminal: &Terminal, folder: &Path) -> bool {
    let decisions = settings_file::toml(&folder.join(TRUST));
    let is_in = |list, place: &Path| strings(&decisions[list]).any(|listed| Path::new(listed) == place);
    let mut places = terminal.project().into_iter().flat_map(Path::ancestors);
    let decided = places.find(|place| is_in("trusted", place) || is_in("untrusted", place));
    decided.is_some_and(|place| !is_in("trusted", place))
}

fn choose(terminal: &Terminal, folder: &Path) -> Choice {
    let setup = Setup::of(terminal, folder);
    let stored = variables::set_by(&folder.join(".env"));
    // A key of Mistral's may belong to a plan, or be billed by use.
    let billing = if setup.is_mistral { Billing::Unknown } else { Billing::Metered };
    let mut choice = match setup.key.as_deref() {
        // The key may be in the keyring, which only Vibe can tell.
        Some(key) if terminal.env.get(key).is_none() && !stored.contains_key(key) => Choice::default(),
        key => Choice::paid_by(login_at(key, Some(&setup.url)).unwrap_or_default(), billing),
    };
    choice.identity.model = setup.model;
    // The session is then checked for this model. Vibe replaces one that it does not know with Mistral's default.
    Choice { names_model: true, ..choice }
}

fn connect(launch: &mut Launch) -> Result<(), Error> {
    let setup = Setup::of(&launch.terminal, &launch.folder);
    launch.pass(setup.key);
    launch.pass_keyring();
    launch.program.reach.add(Reach::named_in(&setup.url));
    if setup.is_mistral {
        // An organisation's enforced settings come from the first, and the key's plan from the second.
        launch.allow(&["chat.mistral.ai", "console.mistral.ai"]);
    }
    Ok(())
}

fn start(launch: &mut Launch, start: &Start) -> Result<OverAcp, Error> {
    make_home(launch)?;
    let access = start.access;
    let mut settings = vec![
        ("VIBE_DISABLED_TOOLS", disabled_tools(launch, start)),
        // A title costs a call, which goes to Mistral if Vibe has a key for it, whatever the session's provider is.
        ("VIBE_SESSION_LOGGING__GENERATE_TITLES", "false".into()),
    ];
    settings.extend(launch.runner.model.clone().map(|model| (MODEL, model)));
    if access.guarded {
        // Its usual agent edits without asking.
        settings
            .extend([("VIBE_DEFAULT_AGENT", "ask".into()), ("VIBE_BYPASS_TOOL_PERMISSIONS", "false".into())]);
    }
    if !access.allows("Agent") {
        settings.push(("VIBE_ENABLE_SUBAGENTS", "false".into()));
    }
    // Connectors run on Mistral's side, and its web tools are among them.
    if !access.allows("WebFetch") || !access.allows("WebSearch") {
        settings.push(("VIBE_ENABLE_CONNECTORS", "false".into()));
    }
    launch.program.env.extend(settings.into_iter().map(|(name, value)| (name.to_owned(), value)));
    Ok(OverAcp { ledger: Some(Ledger::Updates(count)), ..OverAcp::default() })
}

/// Vibe adds the variable's list to those in its files.
fn disabled_tools(launch: &Launch, start: &Start) -> String {
    let own = settings_file::parse_json(
        launch.env.get("VIBE_DISABLED_TOOLS").unwrap_or("[]"),
        "VIBE_DISABLED_TOOLS",
    );
    json!(Vec::from_iter(strings(&own).chain(start.denied.iter().copied()))).to_string()
}

/// Vibe reads a project's instructions and settings only in a folder that its own file lists as trusted, and the
/// workspace is new each time. So it gets a folder for this call, with the user's settings and such a file.
fn make_home(launch: &mut Launch) -> Result<(), Error> {
    let home = scratch_folder(launch, "vibe")?;
    for name in PRESET.settings.iter().filter(|name| launch.folder.join(name).exists()) {
        let (own, lent) = (launch.folder.join(name), home.join(name));
        // Vibe rewrites this file when it migrates it, or when a model is chosen.
        let made = if *name == CONFIG { fs::copy(&own, &lent).map(drop) } else { symlink(&own, &lent) };
        made.cannot("write", &lent)?;
    }
    if !is_distrusted(&launch.terminal, &launch.folder) && launch.may_trust(PRESET.settings_in_project) {
        let list = json!(launch.checkout_folders());
        fs::write(home.join(TRUST), format!("trusted = {list}\n")).cannot("write in", &home)?;
    }
    launch.program.env.insert("VIBE_HOME".into(), home.to_string_lossy().into_owned());
    Ok(())
}

/// Each update of the context's size carries the session's totals.
fn count(meta: &Value, meter: &mut Meter) {
    let [input, cache_read, output] =
        ["promptTokens", "cachedTokens", "completionTokens"].map(|name| meta[name].as_u64().unwrap_or(0));
    if input > 0 {
        meter.raise_total(Tokens::with_cache_in_input(input, cache_read, 0, output));
    }
}
