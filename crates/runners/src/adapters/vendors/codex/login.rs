//! Which model and which login Codex uses.

use callboard_core::runner::Billing;

use super::config::{self, Config};
use crate::adapters::identity::login_at;
use crate::adapters::vendors::choice::{LoginCheck, plan_name};
use crate::adapters::vendors::settings_file::{self, text};
use crate::adapters::vendors::{Choice, Terminal, tokens};

/// `codex exec` puts this before any stored login, whereas Codex in a terminal ignores it.
pub(super) const KEY: &str = "CODEX_API_KEY";
pub(super) const ACCESS_TOKEN: &str = "CODEX_ACCESS_TOKEN";

pub(super) fn choose(terminal: &Terminal) -> Choice {
    let config = Config::of(terminal);
    let (name, provider) = (config.provider_name(), config.provider());
    let is_local = terminal.arguments().any(|word| word == "--oss");
    let mut choice = match text(&provider["env_key"]) {
        _ if is_local => Choice::paid_by("a local model server", Billing::Unknown),
        Some(key) if terminal.env.get(key).is_some() => Choice::paid_by(key, Billing::Metered),
        Some(_) => Choice { login_check: LoginCheck::SignedOut, ..Choice::default() },
        None if name == "openai" || provider["requires_openai_auth"] == true => at_openai(terminal, &config),
        None if name.contains("bedrock") => Choice::paid_by("your AWS account", Billing::Metered),
        None => Choice::paid_by(format!("the provider `{name}`"), Billing::Unknown),
    };
    let url = if name == "openai" { &config.all["openai_base_url"] } else { &provider["base_url"] };
    choice.identity.login = login_at(choice.identity.login.as_deref(), text(url).filter(|_| !is_local));
    choice.identity.model = terminal.named_model().or(text(&config.all["model"]).map(str::to_owned));
    choice
}

fn at_openai(terminal: &Terminal, config: &Config) -> Choice {
    let other = match terminal.env.get(ACCESS_TOKEN) {
        Some(_) => Some(Choice::paid_by(ACCESS_TOKEN, Billing::Unknown)),
        None => stored(terminal, config),
    };
    let has_key = terminal.env.get(KEY).is_some();
    match other {
        Some(other) if !(has_key && terminal.runner_names(KEY)) => Choice { withheld: Some(KEY), ..other },
        _ if has_key => Choice::paid_by(KEY, Billing::Metered),
        _ => Choice { login_check: ASK, ..Choice::default() },
    }
}

const ASK: LoginCheck = LoginCheck::Ask(&["login", "status"]);

/// What `codex login` has stored.
fn stored(terminal: &Terminal, config: &Config) -> Option<Choice> {
    let auth = settings_file::json(&config::folder(&terminal.env)?.join("auth.json"));
    let has_key = match text(&auth["auth_mode"]) {
        Some(mode) => mode == "apikey",
        None => text(&auth["OPENAI_API_KEY"]).is_some(),
    };
    // On Linux the sandbox hides the keyring, so a key is the way to sign in there.
    let in_keychain = cfg!(target_os = "macos")
        && matches!(text(&config.all["cli_auth_credentials_store"]), Some("keyring" | "auto"));
    let choice = if has_key {
        Choice::paid_by("the API key that Codex has stored", Billing::Metered)
    } else if let Some(token) = text(&auth["tokens"]["id_token"]) {
        let claims = tokens::claims(token).unwrap_or_default();
        match text(&claims["https://api.openai.com/auth"]["chatgpt_plan_type"]).unwrap_or_default() {
            plan if plan.contains("usage_based") => {
                Choice::paid_by("your ChatGPT workspace", Billing::Metered)
            }
            plan => {
                let plan = plan_name(plan).map(|plan| plan + " ").unwrap_or_default();
                Choice::paid_by(format!("your ChatGPT {plan}plan"), Billing::Subscription)
            }
        }
    } else if in_keychain || auth.get("auth_mode").is_some() {
        Choice::paid_by("the login that Codex has stored", Billing::Unknown)
    } else {
        return None;
    };
    Some(Choice { login_check: ASK, ..choice })
}
