//! The tokens in a CLI's own login files. Its agent's shell can read them, and so may print one.

use callboard_core::Runner;
use serde_json::Value;

use super::identity::vendor_of;
use super::presets::{Preset, set_by};
use super::vendors::settings_file;
use crate::Env;
use crate::secrets::{Secrets, is_secret};

/// A shorter key is a word that a local model's server ignores, such as `lm-studio`.
const MIN_TOKEN_BYTES: usize = 16;

/// The keys and tokens that the CLI of `runner` has stored at this moment.
pub(crate) fn stored_by(runner: &Runner, env: &Env) -> Secrets {
    let env = env.with(&runner.env);
    let files = match (vendor_of(runner), Preset::of(runner)) {
        (Some(vendor), _) => vendor.login_files(&env),
        (None, Some(preset)) => preset.login_files(&env),
        (None, None) => Vec::new(),
    };
    let mut secrets = Secrets::default();
    for file in files {
        if file.ends_with(".env") {
            set_by(&file)
                .into_iter()
                .for_each(|(name, value)| add_tokens(&name, &value.into(), &mut secrets));
        } else {
            add_tokens("", &settings_file::json(&file), &mut secrets);
        }
    }
    secrets
}

/// Adds the strings in `value` whose names show them to be secrets. A login also holds scopes, names and addresses.
fn add_tokens(name: &str, value: &Value, secrets: &mut Secrets) {
    // OpenCode calls its tokens `access` and `refresh`.
    let is_named = |text: &str| is_secret(name, text) || ["access", "refresh"].contains(&name);
    // A setting may also refer to a variable, as `$NAME` or `{env:NAME}`.
    let is_token =
        |text: &str| is_named(text) && text.len() >= MIN_TOKEN_BYTES && !text.starts_with(['$', '{']);
    match value {
        Value::String(text) if is_token(text) => secrets.extend([text.clone()]),
        Value::Array(items) => items.iter().for_each(|item| add_tokens(name, item, secrets)),
        Value::Object(fields) => fields.iter().for_each(|(name, field)| add_tokens(name, field, secrets)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use callboard_core::RunnerKind;

    use super::*;

    #[test]
    fn a_runner_has_the_tokens_of_its_own_login_and_of_no_other() {
        let home = tempfile::tempdir().unwrap();
        let acp = |program: &str| Runner { command: vec![program.into()], ..Runner::new(RunnerKind::Acp) };
        let logins = [
            (
                Runner::new(RunnerKind::Claude),
                ".claude/.credentials.json",
                r#"{"claudeAiOauth": {"accessToken": "SECRET", "scopes": ["user:inference"]}}"#,
            ),
            (
                acp("codex-acp"),
                ".codex/auth.json",
                r#"{"tokens": {"refresh_token": "SECRET"}, "last_refresh": "2027-01-02T08:00:00Z"}"#,
            ),
            (
                Runner::new(RunnerKind::Gemini),
                ".gemini/oauth_creds.json",
                r#"{"access_token": "SECRET", "token_type": "Bearer"}"#,
            ),
            (
                Runner::new(RunnerKind::Opencode),
                ".local/share/opencode/auth.json",
                r#"{"openai": {"type": "oauth", "access": "SECRET"}, "local": {"key": "not-needed"}}"#,
            ),
            (
                acp("qwen"),
                ".qwen/oauth_creds.json",
                r#"{"refresh_token": "SECRET", "apiKey": "$MY_OPENAI_API_KEY"}"#,
            ),
            (acp("vibe-acp"), ".vibe/.env", "MISTRAL_API_KEY='SECRET'\nEDITOR=my-own-editor\n"),
        ];
        let token = |place: usize| format!("The-token-with-number-{place}");
        for (place, (_, file, text)) in logins.iter().enumerate() {
            fs::create_dir_all(home.path().join(file).with_file_name("")).unwrap();
            fs::write(home.path().join(file), text.replace("SECRET", &token(place))).unwrap();
        }
        let env = Env::from_iter([("HOME", home.path().to_str().unwrap())]);
        for (place, (runner, file, _)) in logins.iter().enumerate() {
            assert_eq!(Vec::from_iter(stored_by(runner, &env).iter()), [token(place)], "{file}");
        }
        assert!(stored_by(&Runner::new(RunnerKind::Command), &env).is_empty());
    }
}
