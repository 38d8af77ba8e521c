//! Cline.
//!
//! Over ACP, Cline ignores the provider and the model that the user chose in the terminal. It takes the first account
//! that is signed in, and that provider's default model. So both are read from its file and named to it.

use std::path::{Path, PathBuf};

use callboard_core::Usd;
use callboard_core::runner::Billing;
use serde_json::{Value, json};

use super::{Preset, Start, Tools, scratch_folder};
use crate::adapters::McpServer;
use crate::adapters::acp::Ledger;
use crate::adapters::identity::login_at;
use crate::adapters::meter::{Meter, Tokens};
use crate::adapters::side_files::entries;
use crate::adapters::vendors::settings_file::{json, merged, strings, text};
use crate::adapters::vendors::{Choice, Launch, OWN_LOCK, OverAcp, Terminal};
use crate::network::Reach;
use crate::{Env, Error};

#[rustfmt::skip]
pub(super) const PRESET: Preset = Preset {
    name: "cline",
    program: "cline",
    args: &["--acp"],
    package: "cline",
    tested: "3.0.76",
    how_to_sign_in: "run `cline auth`",
    marks: &["node_modules/cline/", "@cline/cli-"],
    namesakes: &[],
    folder: |env| Some(env.path("CLINE_DATA_DIR").or(main_folder(env).map(|it| it.join("data")))?.join("settings")),
    settings: &["models.json"],
    settings_in_home: &[".agents/AGENTS.md", ".agents/skills", ".agents/plugins", "Cline/Rules", "Documents/Cline"],
    settings_in_project: &[".clinerules", ".cline/rules"],
    logins: &[PROVIDERS_FILE],
    variables: &["CLINE_DIR", "CLINE_DATA_DIR", "CLINE_API_BASE_URL", "CLINE_TELEMETRY_DISABLED"],
    tools: Tools {
        names: &[
            ("Agent", "spawn_agent"), ("Agent", "ux_verifier"), ("Bash", "run_commands"),
            ("Edit", "editor"), ("Write", "editor"), ("Edit", "apply_patch"), ("Write", "apply_patch"),
            ("Grep", "search_codebase"), ("Read", "read_files"), ("Skill", "skills"),
            ("WebFetch", "fetch_web_content"), ("WebSearch", "web_search"),
        ],
        harmless: &[],
    },
    choose,
    connect,
    start,
};

const PROVIDERS_FILE: &str = "providers.json";
const KEY: &str = "CLINE_API_KEY";

/// The variables in which Cline looks for a provider's key, and the hosts of its API. Any other provider needs its key
/// and its endpoint in Cline's file.
const PROVIDERS: &[(&str, &[&str], &[&str])] = &[
    ("anthropic", &["ANTHROPIC_API_KEY"], &["api.anthropic.com"]),
    ("cline", &[KEY], &["api.cline.bot"]),
    ("cline-pass", &[KEY], &["api.cline.bot"]),
    ("deepseek", &["DEEPSEEK_API_KEY"], &["api.deepseek.com"]),
    (
        "gemini",
        &["GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"],
        &["generativelanguage.googleapis.com"],
    ),
    ("groq", &["GROQ_API_KEY"], &["api.groq.com"]),
    ("mistral", &["MISTRAL_API_KEY"], &["api.mistral.ai"]),
    ("openai-codex", &[], &["chatgpt.com", "auth.openai.com"]),
    ("openai-compatible", &["OPENAI_API_KEY"], &[]),
    ("openai-native", &["OPENAI_API_KEY"], &["api.openai.com"]),
    ("openrouter", &["OPENROUTER_API_KEY"], &["openrouter.ai"]),
    ("xai", &["XAI_API_KEY"], &["api.x.ai"]),
];

fn main_folder(env: &Env) -> Option<PathBuf> {
    env.folder("CLINE_DIR", ".cline")
}

/// The provider that Cline uses in the terminal.
struct Provider {
    id: String,
    /// Its entry in Cline's file.
    settings: Value,
    /// The variable that holds its key, if the file has none.
    variable: Option<&'static str>,
    hosts: &'static [&'static str],
}

impl Provider {
    fn of(env: &Env, folder: &Path) -> Option<Self> {
        let file = json(&folder.join(PROVIDERS_FILE));
        let id = env
            .get("CLINE_PROVIDER")
            .or(text(&file["lastUsedProvider"]))
            .or(env.get(KEY).map(|_| "cline"))?;
        // ClinePass is a plan of the Cline account, and uses that account's login.
        let account =
            (id == "cline-pass").then(|| json!({"auth": file["providers"]["cline"]["settings"]["auth"]}));
        let settings = merged(account.into_iter().chain([file["providers"][id]["settings"].clone()]));
        let known = PROVIDERS.iter().find(|(name, ..)| *name == id);
        let (variables, hosts) = known.map(|(_, variables, hosts)| (*variables, *hosts)).unwrap_or_default();
        let mut provider = Self { id: id.into(), settings, variable: None, hosts };
        if provider.stored_key().is_none() && !provider.has_account() {
            provider.variable = variables.iter().copied().find(|name| env.get(name).is_some());
        }
        Some(provider)
    }

    fn stored_key(&self) -> Option<&str> {
        text(&self.settings["apiKey"]).or(text(&self.settings["auth"]["apiKey"]))
    }

    fn has_account(&self) -> bool {
        text(&self.settings["auth"]["accessToken"]).is_some()
    }
}

fn choose(terminal: &Terminal, folder: &Path) -> Choice {
    let Some(provider) = Provider::of(&terminal.env, folder) else { return Choice::default() };
    let (id, url) = (provider.id.as_str(), text(&provider.settings["baseUrl"]));
    let (login, billing) = match (id, provider.variable) {
        ("cline-pass", _) => ("your ClinePass plan".into(), Billing::Subscription),
        ("openai-codex", _) => ("your ChatGPT plan".into(), Billing::Subscription),
        (_, Some(variable)) => (variable.into(), Billing::Metered),
        _ if provider.has_account() => (format!("your {id} account"), Billing::Metered),
        _ if provider.stored_key().is_some() => {
            (format!("the key that Cline has for {id}"), Billing::Metered)
        }
        _ => (id.into(), Billing::Unknown),
    };
    let mut choice = Choice::paid_by(login_at(Some(&login), url).unwrap_or(login), billing);
    let usual = terminal.env.get("CLINE_MODEL").or(text(&provider.settings["model"]));
    choice.identity.model = terminal.named_model().or(usual.map(str::to_owned));
    // As one of the runner's own variables, the key is masked in logs.
    let key = provider.variable.and_then(|name| terminal.env.get(name)).or(provider.stored_key());
    choice.env.extend(key.filter(|_| !provider.has_account()).map(|key| (KEY.into(), key.into())));
    Choice { names_model: true, ..choice }
}

fn connect(launch: &mut Launch) -> Result<(), Error> {
    if let Some(main) = main_folder(&launch.env) {
        let settings = ["agents", "hooks", "plugins", "rules", "skills", "workflows"];
        settings.iter().for_each(|name| launch.show_settings(main.join(name)));
    }
    launch.set("CLINE_NO_AUTO_UPDATE", "1");
    let Some(provider) = Provider::of(&launch.env, &launch.folder) else { return Ok(()) };
    let account = if provider.id == "cline-pass" { "cline" } else { &provider.id };
    launch.take_turns_to_refresh(
        PROVIDERS_FILE,
        &format!("/providers/{account}/settings/auth/expiresAt"),
        OWN_LOCK,
    );
    launch.set("CLINE_PROVIDER", &provider.id);
    // With no key at all Cline would fall back on another provider's account. It trims this one to nothing, and then
    // takes the token of the named provider's account, if there is one.
    launch.set(KEY, " ");
    launch.allow(provider.hosts);
    launch.program.reach.add(Reach::of_runner_settings(&format!("{:#}", provider.settings)));
    match provider.id.as_str() {
        "bedrock" => launch.pass_aws(),
        "vertex" => launch.pass_google_cloud(),
        _ => {}
    }
    Ok(())
}

fn start(launch: &mut Launch, start: &Start) -> Result<OverAcp, Error> {
    // Otherwise the session runs in a daemon, which outlives the call and may be the one that the user's terminal uses.
    launch.set("CLINE_SESSION_BACKEND_MODE", "local");

    let own = users_file(launch, "CLINE_GLOBAL_SETTINGS_PATH", "global-settings.json");
    let disabled = Vec::from_iter(strings(&own["disabledTools"]).chain(start.denied.iter().copied()));
    let mut limits = json!({"disabledTools": disabled});
    // The provider runs this tool, and it has a switch of its own.
    if start.denied.contains(&"web_search") {
        limits["tools"] = json!({"web_search": {"enabled": false}});
    }
    let file = launch.file("settings.json", &merged([own, limits]).to_string())?;
    launch.program.env.insert("CLINE_GLOBAL_SETTINGS_PATH".into(), file);

    // Cline ignores the servers that an ACP session names. Those in its file inherit its variables.
    let own = users_file(launch, "CLINE_MCP_SETTINGS_PATH", "cline_mcp_settings.json");
    let mut servers =
        own["mcpServers"].as_object().filter(|_| !start.access.has_no_tools()).cloned().unwrap_or_default();
    servers.remove(McpServer::USERS_OWN);
    if let Some(server) = start.mcp {
        let entry =
            json!({"command": server.program, "args": server.args, "timeout": McpServer::TIMEOUT_SECONDS});
        servers.insert(McpServer::NAME.into(), entry);
    }
    let file = launch.file("mcp.json", &json!({"mcpServers": servers}).to_string())?;
    launch.program.env.insert("CLINE_MCP_SETTINGS_PATH".into(), file);

    let sessions = scratch_folder(launch, "sessions")?;
    launch.program.env.insert("CLINE_SESSION_DATA_DIR".into(), sessions.to_string_lossy().into_owned());
    let ledger = Ledger::documents(sessions, |sessions, session| entries(sessions.join(session)), count);
    Ok(OverAcp { ledger: Some(ledger), has_server: true, ..OverAcp::default() })
}

fn users_file(launch: &Launch, variable: &str, name: &str) -> Value {
    json(&launch.env.path(variable).unwrap_or(launch.folder.join(name)))
}

/// The files of messages have each call's figures as it ends. The session's own file has the total once the turn has.
fn count(document: &Value, meter: &mut Meter) {
    let tokens = |usage: &Value| {
        let [input, cache_read, cache_write, output] =
            ["inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens"]
                .map(|name| usage[name].as_u64().unwrap_or(0));
        Tokens::with_cache_in_input(input, cache_read, cache_write, output)
    };
    for message in document["messages"].as_array().into_iter().flatten() {
        if let Some(metrics) = message.get("metrics") {
            meter.call(&message["id"].to_string(), tokens(metrics));
        }
    }
    let total = &document["metadata"]["aggregateUsage"];
    if total["inputTokens"].as_u64() > Some(0) {
        meter.raise_total(tokens(total));
        // The cost is zero for a model whose prices Cline does not know.
        let cost = total["totalCost"].as_f64().filter(|cost| *cost > 0.0);
        meter.cost = cost.and_then(|cost| Usd::try_from(cost).ok()).or(meter.cost);
    }
}
