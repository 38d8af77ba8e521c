//! Which model and login are chosen from a user's files. The suite of real CLIs checks that the launch uses them.

use std::path::PathBuf;

use callboard_core::runner::Billing::{self, Metered, Subscription};
use callboard_core::{Runner, RunnerKind};
use serde_json::json;
use tempfile::TempDir;

use super::Choice;
use crate::Env;
use crate::adapters::identity::choose;
use crate::workspace::files;

struct User {
    home: TempDir,
    runner: Runner,
}

impl User {
    fn of(kind: RunnerKind) -> Self {
        let user = Self { home: TempDir::new().unwrap(), runner: Runner::new(kind) };
        user.write("project/.git/HEAD", "");
        user
    }

    fn project(&self) -> PathBuf {
        self.home.path().canonicalize().unwrap().join("project")
    }

    fn write(&self, path: &str, text: impl ToString) {
        files::replace(&self.home.path().join(path), text.to_string().as_bytes()).unwrap();
    }

    fn choice(&self, variables: &[(&str, &str)]) -> Choice {
        let env: Env =
            variables.iter().copied().chain([("HOME", self.home.path().to_str().unwrap())]).collect();
        choose(&env, &self.runner, &self.project())
    }

    #[track_caller]
    fn pays(&self, variables: &[(&str, &str)], login: &str, billing: Billing) {
        let identity = self.choice(variables).identity;
        assert_eq!((identity.login.as_deref(), identity.billing), (Some(login), billing));
    }

    fn model(&self, variables: &[(&str, &str)]) -> Option<String> {
        self.choice(variables).identity.model
    }
}

#[test]
fn a_key_replaces_claude_s_subscription_only_if_the_user_has_said_so() {
    const KEY: &[(&str, &str)] = &[("ANTHROPIC_API_KEY", "dummy-01234567890123456789")];
    let mut user = User::of(RunnerKind::Claude);
    user.pays(KEY, "ANTHROPIC_API_KEY", Metered);

    let login = json!({"accessToken": "a", "scopes": ["user:inference"], "subscriptionType": "max"});
    user.write(".claude/.credentials.json", json!({"claudeAiOauth": login}));
    user.pays(KEY, "your Claude Max subscription", Subscription);
    assert_eq!(user.choice(KEY).withheld, Some("ANTHROPIC_API_KEY"));

    user.write(".claude.json", json!({"customApiKeyResponses": {"approved": ["01234567890123456789"]}}));
    user.pays(KEY, "ANTHROPIC_API_KEY", Metered);
    user.write(".claude.json", json!({"customApiKeyResponses": {"rejected": ["01234567890123456789"]}}));
    user.pays(KEY, "your Claude Max subscription", Subscription);
    user.runner.pass_env.push("ANTHROPIC_API_KEY".into());
    user.pays(KEY, "ANTHROPIC_API_KEY", Metered);
}

#[test]
fn claude_s_model_and_cloud_may_come_from_the_project_s_settings() {
    let mut user = User::of(RunnerKind::Claude);
    user.write(".claude/settings.json", json!({"model": "haiku"}));
    let env = json!({"CLAUDE_CODE_USE_BEDROCK": 1, "ANTHROPIC_DEFAULT_OPUS_MODEL": "eu.opus"});
    user.write("project/.claude/settings.local.json", json!({"model": "sonnet", "env": env}));
    user.pays(&[], "your AWS account", Metered);
    assert_eq!(user.model(&[]).unwrap(), "sonnet");
    user.runner.args = vec!["--model=opus".into()];
    assert_eq!(user.model(&[]).unwrap(), "eu.opus");
}

#[test]
fn codex_keeps_its_plan_and_takes_a_project_s_model_only_if_it_trusts_the_project() {
    // Its claims are {"https://api.openai.com/auth":{"chatgpt_plan_type":"plus"}}.
    const TOKEN: &str =
        "e30.eyJodHRwczovL2FwaS5vcGVuYWkuY29tL2F1dGgiOnsiY2hhdGdwdF9wbGFuX3R5cGUiOiJwbHVzIn19.x";
    let user = User::of(RunnerKind::Codex);
    user.pays(&[("CODEX_API_KEY", "dummy")], "CODEX_API_KEY", Metered);
    user.write(".codex/auth.json", json!({"OPENAI_API_KEY": null, "tokens": {"id_token": TOKEN}}));
    user.pays(&[("CODEX_API_KEY", "dummy")], "your ChatGPT Plus plan", Subscription);

    user.write(".codex/config.toml", "model = 'mine'");
    user.write("project/.codex/config.toml", "model = 'ours'");
    assert_eq!(user.model(&[]).unwrap(), "mine");
    user.write(".codex/config.toml", format!("projects.{:?}.trust_level = 'trusted'", user.project()));
    assert_eq!(user.model(&[]).unwrap(), "ours");
}

#[test]
fn gemini_s_selected_login_goes_before_a_key_and_a_personal_account_is_doubted() {
    let user = User::of(RunnerKind::Gemini);
    user.pays(&[("GEMINI_API_KEY", "dummy")], "GEMINI_API_KEY", Metered);
    user.write(".gemini/settings.json", json!({"security": {"auth": {"selectedType": "oauth-personal"}}}));
    user.pays(&[("GEMINI_API_KEY", "dummy")], "your Google account", Subscription);
    assert!(user.choice(&[]).doubt.is_some());
    user.write("project/.env", "export GOOGLE_CLOUD_PROJECT='ours' # licensed\nDATABASE_URL=x");
    let choice = user.choice(&[]);
    assert_eq!((choice.doubt, choice.env), (None, [("GOOGLE_CLOUD_PROJECT".into(), "ours".into())].into()));
}

#[test]
fn opencode_gets_the_last_model_that_the_user_picked_and_never_falls_back_on_a_free_one() {
    let user = User::of(RunnerKind::Opencode);
    let recent = [("zai", "glm"), ("novel", "one"), ("opencode", "big-pickle")];
    let recent = recent.map(|(provider, model)| json!({"providerID": provider, "modelID": model}));
    user.write(".local/state/opencode/model.json", json!({"recent": recent}));
    user.write(".cache/opencode/models.json", json!({"novel": {"env": ["ODD_TOKEN"]}}));
    assert_eq!(user.model(&[("ZHIPU_API_KEY", "dummy")]).unwrap(), "zai/glm");
    user.pays(&[("ODD_TOKEN", "dummy")], "ODD_TOKEN", Metered);
    assert!(user.choice(&[("GITHUB_TOKEN", "dummy"), ("OPENCODE_API_KEY", "dummy")]).refusal.is_some());

    user.write("project/opencode.jsonc", "{\"model\": \"openai/gpt\", // ours\n}");
    user.write(".local/share/opencode/auth.json", json!({"openai": {"type": "oauth"}}));
    assert_eq!(user.model(&[("ZHIPU_API_KEY", "dummy")]).unwrap(), "openai/gpt");
    user.pays(&[("OPENAI_API_KEY", "dummy")], "your openai subscription", Subscription);
}

#[test]
fn with_no_model_opencode_needs_to_have_just_one_provider() {
    let user = User::of(RunnerKind::Opencode);
    user.pays(&[("ANTHROPIC_API_KEY", "dummy")], "ANTHROPIC_API_KEY", Metered);
    let refusal = user.choice(&[("ANTHROPIC_API_KEY", "dummy"), ("OPENAI_API_KEY", "dummy")]).refusal;
    assert!(refusal.unwrap().message.ends_with("any of anthropic, openai"));
}
