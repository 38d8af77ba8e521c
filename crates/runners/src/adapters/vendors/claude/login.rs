//! Which model and which of its many logins Claude Code uses. The order is the one that `claude auth status` shows.

use callboard_core::runner::Billing;
use serde_json::Value;

use super::profile::Profile;
use super::settings::{self, Settings};
use crate::adapters::identity::login_at;
use crate::adapters::vendors::choice::{LoginCheck, plan_name};
use crate::adapters::vendors::settings_file::{self, strings, text};
use crate::adapters::vendors::{Choice, Terminal};
use crate::secrets;

const KEY: &str = "ANTHROPIC_API_KEY";
const BASE_URL: &str = "ANTHROPIC_BASE_URL";

/// It is only for stored logins: unlike a run, this command ignores the variables in a project's settings.
const ASK: LoginCheck = LoginCheck::Ask(&["auth", "status"]);

/// The switches that send every call to a cloud, and who pays then.
const CLOUDS: [(&str, &str); 6] = [
    ("CLAUDE_CODE_USE_BEDROCK", "your AWS account"),
    ("CLAUDE_CODE_USE_MANTLE", "your AWS account"),
    ("CLAUDE_CODE_USE_ANTHROPIC_AWS", "your AWS account"),
    ("CLAUDE_CODE_USE_VERTEX", "your Google Cloud project"),
    ("CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "your Google Cloud project"),
    ("CLAUDE_CODE_USE_FOUNDRY", "your Microsoft Foundry resource"),
];

pub(super) fn choose(terminal: &Terminal) -> Choice {
    let settings = Settings::of(terminal);
    let mut choice = match CLOUDS.iter().find(|(switch, _)| settings.is_on(switch)) {
        Some((_, account)) => Choice::paid_by(*account, Billing::Metered),
        None => at_anthropic(terminal, &settings),
    };
    let usual = settings.env.get("ANTHROPIC_MODEL").or(text(&settings.all["model"]));
    let model = terminal.named_model().or(usual.map(str::to_owned));
    // A variable such as ANTHROPIC_DEFAULT_SONNET_MODEL gives an alias another meaning.
    choice.identity.model = model.map(|model| {
        let meaning = settings.env.get(&format!("ANTHROPIC_DEFAULT_{}_MODEL", model.to_uppercase()));
        meaning.map_or(model, str::to_owned)
    });
    let secrets = secrets::mask(&settings.env, None).secrets();
    Choice { secrets, ..choice }
}

fn at_anthropic(terminal: &Terminal, settings: &Settings) -> Choice {
    let state = settings::state(&terminal.env);
    let other = other_login(settings, &state);
    let uses_key = settings.env.get(KEY).is_some_and(|key| {
        // With `--print` Claude uses any key that it finds. In a terminal it asks first, and records the answer under
        // the key's last 20 characters.
        let ending = key.trim().get(key.trim().len().saturating_sub(20)..);
        let answered = |answer| strings(&state["customApiKeyResponses"][answer]).any(|it| Some(it) == ending);
        let is_chosen = terminal.runner_names(KEY) || text(&settings.all["env"][KEY]).is_some();
        // A key beside another endpoint is meant for that endpoint, which should not get the subscription's token.
        let replaces_nothing = other.is_none() || settings.env.get(BASE_URL).is_some();
        is_chosen || answered("approved") || (replaces_nothing && !answered("rejected"))
    });
    let mut choice = match settings.env.get("ANTHROPIC_AUTH_TOKEN") {
        Some(_) => Choice::paid_by("ANTHROPIC_AUTH_TOKEN", Billing::Metered),
        None if uses_key => Choice::paid_by(KEY, Billing::Metered),
        None => other.unwrap_or(Choice { login_check: ASK, ..Choice::default() }),
    };
    choice.identity.login = login_at(choice.identity.login.as_deref(), settings.env.get(BASE_URL));
    Choice { withheld: (!uses_key).then_some(KEY), ..choice }
}

/// The login that Claude uses when it has no key in its environment.
fn other_login(settings: &Settings, state: &Value) -> Option<Choice> {
    if text(&settings.all["apiKeyHelper"]).is_some() {
        return Some(Choice::paid_by("the key from your `apiKeyHelper`", Billing::Metered));
    }
    if settings.env.get("CLAUDE_CODE_OAUTH_TOKEN").is_some() {
        let login = "the Claude subscription of CLAUDE_CODE_OAUTH_TOKEN";
        return Some(Choice::paid_by(login, Billing::Subscription));
    }
    let console = |profile: &Profile| Choice::paid_by(profile.login(), Billing::Metered);
    let profile = Profile::find(&settings.env);
    let stored_key = text(&state["primaryApiKey"]).map(|_| "the API key of your Anthropic Console login");
    (profile.as_ref().filter(|profile| profile.comes_first).map(console))
        .or_else(|| subscription(settings))
        .or_else(|| Some(Choice::paid_by(stored_key?, Billing::Metered)))
        .or_else(|| in_keychain(settings, state))
        .or_else(|| profile.as_ref().map(console))
        .map(|stored| Choice { login_check: ASK, ..stored })
}

fn subscription(settings: &Settings) -> Option<Choice> {
    let credentials = settings_file::json(&settings::folder(&settings.env)?.join(super::CREDENTIALS));
    let login = &credentials["claudeAiOauth"];
    text(&login["accessToken"])?;
    strings(&login["scopes"]).find(|scope| *scope == "user:inference")?;
    Some(match text(&login["subscriptionType"]).and_then(plan_name) {
        // Some Enterprise plans are billed by use, and the login does not say which.
        Some(plan) if plan == "Enterprise" => {
            Choice::paid_by("your Claude Enterprise plan", Billing::Unknown)
        }
        Some(plan) => Choice::paid_by(format!("your Claude {plan} subscription"), Billing::Subscription),
        None => Choice::paid_by("your Claude subscription", Billing::Subscription),
    })
}

/// A login whose tokens are in the system's keychain. Only the description of its account can be read.
fn in_keychain(settings: &Settings, state: &Value) -> Option<Choice> {
    let is_sealed = settings::folder(&settings.env)?.join(".credentials.json.sealed").exists();
    let account = state.get("oauthAccount").filter(|_| cfg!(target_os = "macos") || is_sealed)?;
    Some(if text(&account["billingType"]).is_some_and(|billing| billing.ends_with("_subscription")) {
        Choice::paid_by("your Claude subscription", Billing::Subscription)
    } else {
        Choice::paid_by("the Claude login in your keychain", Billing::Unknown)
    })
}
