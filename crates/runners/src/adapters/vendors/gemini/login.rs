//! Which model and which login Gemini uses. The way of signing in that its settings select goes before any key.

use callboard_core::Problem;
use callboard_core::runner::Billing;

use super::settings::{self, Settings};
use crate::Env;
use crate::adapters::failure::GOOGLE_ACCOUNT_ADVICE;
use crate::adapters::identity::login_at;
use crate::adapters::vendors::choice::LoginCheck;
use crate::adapters::vendors::settings_file::text;
use crate::adapters::vendors::{Choice, Terminal};

const KEY: &str = "GEMINI_API_KEY";
const BASE_URL: &str = "GOOGLE_GEMINI_BASE_URL";

/// The ways of signing in that use Google Cloud's own credentials.
pub(super) const CLOUD_METHODS: [&str; 3] = ["vertex-ai", "compute-default-credentials", "cloud-shell"];

pub(super) fn choose(terminal: &Terminal) -> Choice {
    let settings = Settings::of(terminal);
    let from_file = settings.variables_from_file(terminal);
    let env = terminal.env.with(&from_file);
    let mut choice = match method(&settings, &env) {
        Some("oauth-personal") => google_account(&env),
        Some("vertex-ai") if env.get("GOOGLE_API_KEY").is_some() => {
            Choice::paid_by("GOOGLE_API_KEY on Vertex AI", Billing::Metered)
        }
        Some("vertex-ai") => Choice::paid_by("your Google Cloud project", Billing::Metered),
        Some("gemini-api-key" | "gateway") => {
            let key = if env.get(KEY).is_some() { KEY } else { "the API key that Gemini has stored" };
            let login = login_at(Some(key), env.get(BASE_URL));
            Choice::paid_by(login.unwrap_or_default(), Billing::Metered)
        }
        Some(_) => Choice::paid_by("this machine's Google Cloud credentials", Billing::Unknown),
        None => Choice { login_check: LoginCheck::SignedOut, ..Choice::default() },
    };
    let has = |name| settings::folder(&env).is_some_and(|folder| folder.join(name).exists());
    choice.needs_keyring = !has("gemini-credentials.json")
        && match method(&settings, &env) {
            Some("oauth-personal") => !has("oauth_creds.json"),
            Some("gemini-api-key") => env.get(KEY).is_none(),
            _ => false,
        };
    let usual = env.get("GEMINI_MODEL").or(text(&settings.all["model"]["name"]));
    choice.identity.model = terminal.named_model().or(usual.map(str::to_owned));
    Choice { env: from_file, ..choice }
}

/// The way of signing in, by Gemini's name for it.
pub(super) fn method<'a>(settings: &'a Settings, env: &Env) -> Option<&'a str> {
    let is_on = |name| env.get(name) == Some("true");
    let implied = [
        (is_on("GOOGLE_GENAI_USE_GCA"), "oauth-personal"),
        (is_on("GOOGLE_GENAI_USE_VERTEXAI"), "vertex-ai"),
        (env.get(BASE_URL).is_some(), "gateway"),
        (env.get(KEY).is_some(), "gemini-api-key"),
        (is_on("CLOUD_SHELL") || is_on("GEMINI_CLI_USE_COMPUTE_ADC"), "compute-default-credentials"),
    ];
    text(&settings.all["security"]["auth"]["selectedType"])
        .or(implied.into_iter().find_map(|(applies, method)| applies.then_some(method)))
}

/// Only accounts with a Code Assist licence are still served, and those name their Google Cloud project.
fn google_account(env: &Env) -> Choice {
    let has_project = env.get("GOOGLE_CLOUD_PROJECT").or(env.get("GOOGLE_CLOUD_PROJECT_ID")).is_some();
    let doubt = (!has_project).then(|| {
        Problem::new("with no GOOGLE_CLOUD_PROJECT this looks like a personal account, which Gemini CLI no longer serves")
            .hint(GOOGLE_ACCOUNT_ADVICE)
    });
    Choice { doubt, ..Choice::paid_by("your Google account", Billing::Subscription) }
}
