//! Qwen Code.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use callboard_core::Problem;
use callboard_core::runner::Billing;
use serde_json::{Value, json};

use super::{Preset, Start, Tools, variables};
use crate::adapters::McpServer;
use crate::adapters::acp::Ledger;
use crate::adapters::identity::login_at;
use crate::adapters::meter::{Meter, Tokens};
use crate::adapters::vendors::settings_file::{json, merged, only, strings, text};
use crate::adapters::vendors::{Choice, Launch, OWN_LOCK, OverAcp, Terminal};
use crate::network::Reach;
use crate::{Env, Error};

#[rustfmt::skip]
pub(super) const PRESET: Preset = Preset {
    name: "qwen",
    program: "qwen",
    args: &["--acp"],
    package: "@qwen-code/qwen-code",
    tested: "0.24.4",
    how_to_sign_in: "run `qwen` and enter /auth",
    marks: &["qwen-code/"],
    namesakes: &[],
    folder: |env| env.folder("QWEN_HOME", ".qwen"),
    settings: &[
        "settings.json", ".env", "QWEN.md", "AGENTS.md", "output-language.md", "agents", "commands", "extensions",
        "hooks", "rules", "skills", "installation_id", "trustedFolders.json",
    ],
    settings_in_home: &[".agents/skills"],
    settings_in_project: &[PROJECT_SETTINGS, "QWEN.md", ".qwen/QWEN.local.md"],
    logins: &[OAUTH_FILE],
    variables: &["QWEN_HOME", "QWEN_CODE_SYSTEM_SETTINGS_PATH", "QWEN_TELEMETRY_*", "QWEN_USAGE_STATISTICS_ENABLED"],
    tools: Tools {
        names: &[
            ("Agent", "agent"), ("Agent", "list_agents"), ("Agent", "workflow"),
            ("Bash", "run_shell_command"), ("Bash", "monitor"), ("Edit", "edit"), ("Write", "write_file"),
            ("NotebookEdit", "notebook_edit"), ("Glob", "glob"), ("Glob", "list_directory"), ("Grep", "grep_search"),
            ("Read", "read_file"), ("Read", "zoom_image"), ("Skill", "skill"), ("TodoWrite", "todo_write"),
            ("WebFetch", "web_fetch"), ("WebSearch", "web_search"),
        ],
        harmless: &[
            "get_goal", "update_goal", "tool_search", "tool_call", "read_mcp_resource", "record_artifact",
            "report_findings", "send_message", "task_stop",
        ],
    },
    choose,
    connect,
    start,
};

/// These wait for a person, move the work out of the workspace, or plan work for after the call.
#[rustfmt::skip]
const NEVER: [&str; 9] = [
    "ask_user_question", "enter_plan_mode", "exit_plan_mode", "enter_worktree", "exit_worktree", "cron_create",
    "cron_delete", "cron_list", "loop_wakeup",
];
const PROJECT_SETTINGS: &str = ".qwen/settings.json";
const SYSTEM_DEFAULTS: &str = "QWEN_CODE_SYSTEM_DEFAULTS_PATH";
const OAUTH: &str = "qwen-oauth";
const OAUTH_FILE: &str = "oauth_creds.json";

/// A way of calling a model, which Qwen Code calls an auth type.
struct Protocol {
    names: &'static [&'static str],
    /// The variables of its key, its endpoint and its model.
    key: &'static str,
    url: Option<&'static str>,
    models: &'static [&'static str],
    /// Where calls go if no endpoint is set.
    usual_url: &'static str,
}

/// In the order in which Qwen Code looks for their variables.
#[rustfmt::skip]
const PROTOCOLS: [Protocol; 4] = [
    Protocol {
        names: &["openai", "openai-responses"], key: "OPENAI_API_KEY", url: Some("OPENAI_BASE_URL"),
        models: &["OPENAI_MODEL", "QWEN_MODEL"], usual_url: "https://dashscope.aliyuncs.com",
    },
    Protocol {
        names: &["gemini"], key: "GEMINI_API_KEY", url: None,
        models: &["GEMINI_MODEL"], usual_url: "https://generativelanguage.googleapis.com",
    },
    Protocol {
        names: &["vertex-ai"], key: "GOOGLE_API_KEY", url: None,
        models: &["GOOGLE_MODEL"], usual_url: "https://aiplatform.googleapis.com",
    },
    Protocol {
        names: &["anthropic"], key: "ANTHROPIC_API_KEY", url: Some("ANTHROPIC_BASE_URL"),
        models: &["ANTHROPIC_MODEL"], usual_url: "https://api.anthropic.com",
    },
];

impl Protocol {
    fn model<'a>(&self, env: &'a Env) -> Option<&'a str> {
        self.models.iter().find_map(|name| env.get(name))
    }

    /// A key alone chooses nothing. Qwen Code wants the model too, and the endpoint where there can be one.
    fn is_chosen_by(&self, env: &Env) -> bool {
        let has_project = self.names == ["vertex-ai"] && env.get("GOOGLE_CLOUD_PROJECT").is_some();
        (has_project || env.get(self.key).is_some())
            && self.model(env).is_some()
            && self.url.is_none_or(|name| env.get(name).is_some())
    }
}

/// What Qwen Code finds when it starts in the project.
struct Setup {
    settings: Value,
    /// What the nearest `.env` files set that are out of sight of the workspace.
    out_of_sight: BTreeMap<String, String>,
    /// The environment, with what the settings and the `.env` files add.
    env: Env,
    auth_type: Option<String>,
    model: Option<String>,
}

impl Setup {
    fn of(terminal: &Terminal, folder: &Path) -> Self {
        let in_project = |name| terminal.project().map(|project| project.join(name));
        let files = [folder.join("settings.json")].into_iter().chain(in_project(PROJECT_SETTINGS));
        let settings = merged(files.map(|file| json(&file)));
        let set_by = |file: Option<PathBuf>| file.map(|file| variables::set_by(&file)).unwrap_or_default();

        let mut out_of_sight = set_by(terminal.env.home().map(|home| home.join(".env")));
        let in_folder = variables::set_by(&folder.join(".env"));
        out_of_sight.retain(|name, _| !in_folder.contains_key(name));
        out_of_sight.extend(set_by(in_project(".env")).into_iter().chain(set_by(in_project(".qwen/.env"))));
        out_of_sight.retain(|name, _| terminal.env.get(name).is_none());
        let in_settings = settings["env"].as_object().into_iter().flatten();
        let mut added: BTreeMap<_, _> =
            in_settings.filter_map(|(name, value)| Some((name.clone(), text(value)?.to_owned()))).collect();
        added.extend(in_folder.into_iter().chain(out_of_sight.clone()));
        added.retain(|name, _| terminal.env.get(name).is_none());
        let env = terminal.env.with(&added);

        let implied = PROTOCOLS.iter().find(|protocol| protocol.is_chosen_by(&env));
        let auth_type = (terminal.option(&["--auth-type"]).pop())
            .or(text(&settings["security"]["auth"]["selectedType"]))
            .or(implied.map(|protocol| protocol.names[0]))
            .map(str::to_owned);
        let mut setup = Self { settings, out_of_sight, env, auth_type, model: None };
        let usual = text(&setup.settings["model"]["name"]).or_else(|| setup.protocol()?.model(&setup.env));
        setup.model = terminal.named_model().or(usual.map(str::to_owned));
        setup
    }

    fn protocol(&self) -> Option<&'static Protocol> {
        let auth_type = self.auth_type.as_deref()?;
        PROTOCOLS.iter().find(|protocol| protocol.names.contains(&auth_type))
    }

    /// The variable that holds the key, and the endpoint. The model's entry in the settings goes first.
    fn key_and_url(&self, protocol: &'static Protocol) -> (&str, &str) {
        let listed = &self.settings["modelProviders"][self.auth_type.as_deref().unwrap_or_default()];
        let mut entries = listed.get("models").unwrap_or(listed).as_array().into_iter().flatten();
        let entry = entries.find(|entry| text(&entry["id"]) == self.model.as_deref()).unwrap_or(&Value::Null);
        let url = text(&entry["baseUrl"])
            .or_else(|| self.env.get(protocol.url?))
            .or(text(&self.settings["security"]["auth"]["baseUrl"]));
        (text(&entry["envKey"]).unwrap_or(protocol.key), url.unwrap_or(protocol.usual_url))
    }
}

fn choose(terminal: &Terminal, folder: &Path) -> Choice {
    let setup = Setup::of(terminal, folder);
    let mut choice = Choice::default();
    if let Some(protocol) = setup.protocol() {
        let (key, url) = setup.key_and_url(protocol);
        // Alibaba's plans have endpoints of their own.
        let is_plan = ["https://coding", "https://token-plan."].iter().any(|start| url.starts_with(start))
            && url.contains(".aliyuncs.com");
        let login = login_at(setup.env.get(key).map(|_| key), Some(url)).unwrap_or(key.into());
        choice = Choice::paid_by(login, if is_plan { Billing::Subscription } else { Billing::Metered });
        let needed = [key].into_iter().chain(protocol.url).chain(protocol.models.iter().copied());
        choice.env =
            needed.filter_map(|name| Some((name.into(), setup.out_of_sight.get(name)?.clone()))).collect();
    } else if setup.auth_type.as_deref() == Some(OAUTH) {
        let doubt =
            Problem::new("Qwen's free tier for this way of signing in has ended").hint(PRESET.how_to_sign_in);
        choice = Choice { doubt: Some(doubt), ..Choice::paid_by("your Qwen account", Billing::Subscription) };
    }
    choice.identity.model = setup.model;
    choice
}

/// Qwen Code reads other vendors' variables, so it gets only those of the way of calling that was chosen.
fn connect(launch: &mut Launch) -> Result<(), Error> {
    let setup = Setup::of(&launch.terminal, &launch.folder);
    launch.pass(variables::referred_to(&json(&launch.folder.join("settings.json")).to_string()));
    launch.show_files_of(&["QWEN_CODE_SYSTEM_SETTINGS_PATH"]);
    let of_project = launch.terminal.project().map(|project| json(&project.join(PROJECT_SETTINGS)));
    let about_model = only(&of_project.unwrap_or_default(), &["model", "modelProviders", "security", "env"]);
    launch.lend_if_no_checkout(PROJECT_SETTINGS, &about_model)?;
    if let Some(protocol) = setup.protocol() {
        let (key, url) = setup.key_and_url(protocol);
        launch.pass([key].into_iter().chain(protocol.url).chain(protocol.models.iter().copied()));
        launch.program.reach.add(Reach::named_in(url));
    }
    match setup.auth_type.as_deref() {
        Some("vertex-ai") => launch.pass_google_cloud(),
        Some(OAUTH) => {
            launch.allow(&["*.qwen.ai", "dashscope.aliyuncs.com"]);
            launch.take_turns_to_refresh(OAUTH_FILE, "/expiry_date", OWN_LOCK);
        }
        _ => {}
    }
    if launch.sandboxed {
        // Its own sandbox is a container, which cannot be started from Callboard's.
        launch.set("QWEN_SANDBOX", "false");
    }
    Ok(())
}

fn start(launch: &mut Launch, start: &Start) -> Result<OverAcp, Error> {
    // A model that is chosen in the session is saved as the user's default.
    launch.model();
    // In its usual mode, further calls to a model decide what is allowed.
    launch.args(["--approval-mode", "default", "--exclude-tools", &format!("mcp__{}", McpServer::USERS_OWN)]);

    // The lowest layer of settings. Lists of disabled tools add up, and the user's own word on memory stands.
    let usual =
        if cfg!(target_os = "macos") { "/Library/Application Support/QwenCode" } else { "/etc/qwen-code" };
    let defaults =
        json(&launch.env.path(SYSTEM_DEFAULTS).unwrap_or(Path::new(usual).join("system-defaults.json")));
    let disabled = strings(&defaults["tools"]["disabled"]).chain(NEVER).chain(start.denied.iter().copied());
    let ours = json!({
        "tools": {"disabled": Vec::from_iter(disabled)},
        // These are paid calls after the answer, whose notes would be thrown away with the call's history.
        "memory": {"enableManagedAutoMemory": false, "enableManagedAutoDream": false, "enableAutoSkill": false},
        "ui": {"enableFollowupSuggestions": false},
    });
    let file = launch.file("defaults.json", &merged([defaults, ours]).to_string())?;
    launch.program.env.insert(SYSTEM_DEFAULTS.into(), file);
    Ok(OverAcp {
        ledger: Some(Ledger::Updates(count)),
        has_model: true,
        stops_when_refused: true,
        ..OverAcp::default()
    })
}

/// Each call to the model is followed by an empty piece of text that carries its usage.
fn count(meta: &Value, meter: &mut Meter) {
    let [total, input, cache_read] = ["totalTokens", "inputTokens", "cachedReadTokens"]
        .map(|name| meta["usage"][name].as_u64().unwrap_or(0));
    if total > 0 {
        let call = Tokens::with_cache_in_input(input, cache_read, 0, total.saturating_sub(input));
        meter.total = Some(meter.total.unwrap_or_default().plus(call));
    }
}
