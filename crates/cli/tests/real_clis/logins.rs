//! Which login and which model the real CLIs send their requests with. Every token is a dummy.

use std::fs;
use std::time::Duration;

use callboard_testkit::{ModelServer, Reply};
use serde_json::json;

use crate::acp::over_acp;
use crate::cli::Cli;
use crate::shell;
use crate::trial::{CHECK, SANDBOX, Trial, write};

/// Unsigned tokens whose claims are {"exp":1} and {"exp":4000000000}.
const EXPIRED: &str = "e30.eyJleHAiOjF9.x";
const VALID: &str = "e30.eyJleHAiOjQwMDAwMDAwMDB9.x";

fn fixing_model() -> ModelServer {
    ModelServer::script([shell("env; sed -i s/-/+/ sum.sh"), Reply::text("It adds now.")])
}

/// Claude with a subscription and an exported key, to which the user gave this answer in the terminal.
pub fn subscriber(server: &ModelServer, answer: &str) -> Trial {
    let trial = Trial::new(Cli::Claude, SANDBOX, server);
    let login = json!({
        "accessToken": "dummy-subscription", "refreshToken": "dummy-refresh", "expiresAt": 4_000_000_000_000_u64,
        "scopes": ["user:inference", "user:profile"], "subscriptionType": "max",
    });
    write(&trial.home().join(trial.setup.login_file), &json!({"claudeAiOauth": login}).to_string());
    write(
        &trial.home().join(".claude.json"),
        &json!({"customApiKeyResponses": {answer: ["dummy"]}}).to_string(),
    );
    trial
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn claude_stays_on_its_subscription_which_is_not_billed_and_meets_no_cap() {
    for acp in [false, true] {
        let server = fixing_model();
        let trial = subscriber(&server, "rejected");
        let trial = if acp { over_acp(trial, Cli::Claude) } else { trial };
        let task = trial.run(&["--check", CHECK, "--max-cost", "0.0001"]);

        assert_eq!(task["status"], "done");
        assert_eq!(task["attempts"][0]["usage"]["cost_usd"], 0.0);
        let headers = &server.requests()[0].headers;
        assert_eq!(
            (&*headers["authorization"], headers.get("x-api-key")),
            ("Bearer dummy-subscription", None)
        );
    }
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn claude_bills_a_key_that_the_user_approved() {
    let server = fixing_model();
    let task = subscriber(&server, "approved").run(&["--check", CHECK]);
    assert!(task["attempts"][0]["usage"]["cost_usd"].as_f64().unwrap() > 0.0);
    assert_eq!(server.requests()[0].headers["x-api-key"], "dummy");
}

/// The headers' names are among the strings of Claude Code 2.1.358.
#[test]
#[ignore = "run by .ci/real-clis"]
fn claude_s_overage_is_billed() {
    const OVERAGE: &[(&str, &str)] = &[
        ("anthropic-ratelimit-unified-status", "rejected"),
        ("anthropic-ratelimit-unified-reset", "4000000000"),
        ("anthropic-ratelimit-unified-overage-status", "allowed"),
    ];
    let replies = [shell("sed -i s/-/+/ sum.sh"), Reply::text("It adds now.")];
    let server = ModelServer::script(replies.map(|reply| Reply::Headed(OVERAGE, reply.into())));
    let task = subscriber(&server, "rejected").run(&["--check", CHECK]);
    assert_eq!(task["status"], "done");
    assert!(task["attempts"][0]["usage"]["cost_usd"].as_f64().unwrap() > 0.0);
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn claude_s_console_profile_signs_it_in_and_other_profiles_stay_hidden() {
    let server = ModelServer::script([shell("cat ~/.config/anthropic/*/other.json"), Reply::text("Done.")]);
    let mut trial = Trial::new(Cli::Claude, SANDBOX, &server);
    trial.setup.env.retain(|(name, _)| *name != "ANTHROPIC_API_KEY");
    let folder = trial.home().join(".config/anthropic");
    let config = json!({"version": "1.0", "authentication": {"type": "user_oauth", "client_id": "dummy"}});
    write(&folder.join("configs/default.json"), &config.to_string());
    for name in ["default", "other"] {
        let tokens = json!({
            "version": "1.0", "type": "oauth_token", "access_token": format!("dummy-{name}"),
            "refresh_token": "dummy", "expires_at": 4_000_000_000_u64,
        });
        write(&folder.join(format!("credentials/{name}.json")), &tokens.to_string());
    }
    trial.run(&["--check", CHECK]);

    let request = &server.requests()[1];
    assert_eq!(request.headers["authorization"], "Bearer dummy-default");
    assert!(!request.mentions("dummy-other"));
    assert!(trial.doctor()[0]["message"].as_str().unwrap().contains("Console profile `default`"));
}

/// Codex, signed in to ChatGPT with this access token.
fn chatgpt_user(server: &ModelServer, token: &str) -> Trial {
    let trial = Trial::new(Cli::Codex, SANDBOX, server);
    let settings = trial.setup.settings.replace("env_key = 'SCRIPTED_KEY'", "requires_openai_auth = true");
    let settings = format!("chatgpt_base_url = '{}'\n{settings}", server.url());
    write(&trial.home().join(trial.setup.settings_file), &settings);
    let tokens =
        json!({"id_token": token, "access_token": token, "refresh_token": "dummy-old", "account_id": "a"});
    let login = json!({"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"});
    write(&trial.home().join(trial.setup.login_file), &login.to_string());
    trial
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn codex_uses_an_exported_key_only_if_the_runner_names_it() {
    for (config, token) in [("", VALID), ("pass_env = ['CODEX_API_KEY']", "dummy-key")] {
        let server = fixing_model();
        let mut trial = chatgpt_user(&server, VALID);
        trial.setup.env.push(("CODEX_API_KEY", "dummy-key".into()));
        trial.config = config.into();
        trial.run(&["--check", CHECK]);
        assert_eq!(server.requests()[0].headers["authorization"], format!("Bearer {token}"));
    }
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn codex_s_entrants_in_a_race_spend_a_refresh_token_once() {
    let issuer = ModelServer::start(|_| {
        std::thread::sleep(Duration::from_secs(2));
        let body = json!({"access_token": VALID, "refresh_token": "dummy-new"}).to_string().into_bytes();
        Reply::Raw { status: 200, content_type: "application/json", body, stall: false }
    });
    let server = fixing_model();
    let mut trial = chatgpt_user(&server, EXPIRED);
    trial.config = format!(
        "env.CODEX_REFRESH_TOKEN_URL_OVERRIDE = '{}/responses'\n\
         [agents.one]\ndescription = 'Fixes'\n[agents.two]\ndescription = 'Fixes'",
        issuer.url()
    );
    trial.configure();
    trial.callboard(&["race", "make sum.sh add", "--agent", "one", "--agent", "two", "--check", CHECK]);

    assert_eq!(server.requests().iter().filter(|request| request.turn == 0).count(), 2);
    assert_eq!(issuer.requests().len(), 1);
    assert!(fs::read_to_string(trial.home().join(trial.setup.login_file)).unwrap().contains("dummy-new"));
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn gemini_gets_its_key_from_the_project_s_env_file_and_nothing_else_from_it() {
    let server = fixing_model();
    let mut trial = Trial::new(Cli::Gemini, SANDBOX, &server);
    trial.setup.env.retain(|(name, _)| *name != "GEMINI_API_KEY");
    write(&trial.project().join(".gitignore"), ".env\n");
    write(&trial.project().join(".env"), "GEMINI_API_KEY=dummy-from-file\nOTHER=not-for-agents\n");

    assert_eq!(trial.run(&["--check", CHECK])["status"], "done");
    let request = &server.requests()[1];
    assert_eq!(request.headers["x-goog-api-key"], "dummy-from-file");
    assert!(!request.mentions("not-for-agents"));
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn claude_uses_the_endpoint_and_the_token_that_the_project_s_settings_name() {
    let (users, projects) = (ModelServer::script([Reply::status(500)]), fixing_model());
    let mut trial = Trial::new(Cli::Claude, SANDBOX, &users);
    let settings = json!({"env": {"ANTHROPIC_BASE_URL": projects.url(), "ANTHROPIC_AUTH_TOKEN": "dummy-token-0123456789"}});
    trial.setup.env.retain(|(name, _)| *name != "ANTHROPIC_API_KEY");
    write(&trial.project().join(".claude/settings.local.json"), &settings.to_string());
    write(&trial.project().join(".gitignore"), ".claude\n");
    trial.run(&["--check", CHECK]);

    assert_eq!(projects.requests()[0].headers["authorization"], "Bearer dummy-token-0123456789");
    let host = projects.url().trim_start_matches("http://");
    assert_eq!(
        trial.doctor()[0]["message"],
        format!("claude 2.1.358, sonnet: ANTHROPIC_AUTH_TOKEN at {host}")
    );
    assert_eq!(users.requests().len(), 0);
}

/// OpenCode with no model in any config, and Z.AI's address pointed at the scripted model.
fn zai_user(server: &ModelServer) -> Trial {
    let mut trial = Trial::new(Cli::Opencode, SANDBOX, server);
    trial.setup.model = "";
    trial.setup.env.extend([("ZHIPU_API_KEY", "dummy-zai".into()), ("TEAM", "ours".into())]);
    let options = json!({"baseURL": format!("{}/v1", server.url()), "headers": {"x-team": "{env:TEAM}"}});
    let config = json!({"provider": {"zai": {"options": options}}});
    write(&trial.home().join(trial.setup.settings_file), &config.to_string());
    trial
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn opencode_uses_the_model_that_was_picked_in_the_terminal_with_its_provider_s_variables() {
    for acp in [false, true] {
        let server = fixing_model();
        let trial = if acp { over_acp(zai_user(&server), Cli::Opencode) } else { zai_user(&server) };
        let state = json!({"recent": [{"providerID": "zai", "modelID": "glm-4.6v-flash"}]});
        write(&trial.home().join(".local/state/opencode/model.json"), &state.to_string());

        assert_eq!(trial.run(&["--check", CHECK])["status"], "done");
        let request = server.requests().pop().unwrap();
        assert_eq!(request.body["model"], "glm-4.6v-flash");
        assert_eq!(
            [&request.headers["authorization"], &request.headers["x-team"]],
            ["Bearer dummy-zai", "ours"]
        );
    }
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn opencode_uses_the_default_model_of_its_only_provider_and_is_refused_with_none() {
    let server = fixing_model();
    let trial = zai_user(&server);
    assert_eq!(trial.run(&["--check", CHECK])["status"], "done");

    write(&trial.home().join(trial.setup.settings_file), "{}");
    let finding = &trial.doctor()[0];
    assert_eq!(finding["health"], "warning");
    assert!(finding["message"].as_str().unwrap().contains("a free one"));
}
