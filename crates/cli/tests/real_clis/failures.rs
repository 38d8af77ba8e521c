//! How the real CLIs' failures are named. The servers' replies are made up, in the shapes that the CLIs' source reads.

use std::sync::atomic::{AtomicUsize, Ordering};

use callboard_testkit::{ModelServer, Reply};
use serde_json::{Value, json};

use crate::cli::Cli;
use crate::logins::subscriber;
use crate::shell;
use crate::support::web_server;
use crate::trial::{CHECK, SANDBOX, Trial, write};

for_each_cli! {
    waits_out_a_dropped_connection => drop_the_connection;
}

fn raw(status: u16, content_type: &'static str, body: String) -> Reply {
    Reply::Raw { status, content_type, body: body.into_bytes(), stall: false }
}

fn event(data: Value) -> Reply {
    raw(200, "text/event-stream", format!("data: {data}\n\n"))
}

#[track_caller]
fn assert_fails(trial: &Trial, words: &str) {
    let attempt = &trial.run(&["--check", CHECK])["attempts"][0];
    assert_eq!(attempt["outcome"], "runner_error");
    assert!(attempt["detail"].as_str().unwrap().contains(words), "{}", attempt["detail"]);
}

fn drop_the_connection(cli: Cli) {
    let drops = AtomicUsize::new(0);
    let server = ModelServer::start(move |request| match request.turn {
        0 => shell("sed -i s/-/+/ sum.sh"),
        _ if drops.fetch_add(1, Ordering::Relaxed) < 3 => Reply::HangUp,
        _ => Reply::text("It adds now."),
    });
    assert_eq!(Trial::new(cli, SANDBOX, &server).run(&["--check", CHECK])["status"], "done");
    assert_eq!(server.requests().len(), 5);
}

/// OpenCode is left out, since nothing shortens its minutes of retries.
#[test]
#[ignore = "run by .ci/real-clis"]
fn a_connection_that_does_not_come_back_is_named_as_lost() {
    for cli in [Cli::Claude, Cli::Codex, Cli::Gemini] {
        let server = ModelServer::script([shell("sleep 1"), Reply::HangUp]);
        let mut trial = Trial::new(cli, SANDBOX, &server);
        trial.config = "env.CLAUDE_CODE_MAX_RETRIES = '1'".into();
        let settings = match cli {
            Cli::Codex => {
                format!("{}request_max_retries = 0\nstream_max_retries = 1\n", trial.setup.settings)
            }
            Cli::Gemini => trial.setup.settings.replacen('{', r#"{"general": {"maxAttempts": 2},"#, 1),
            _ => trial.setup.settings.clone(),
        };
        write(&trial.home().join(trial.setup.settings_file), &settings);
        assert_fails(&trial, "the connection was lost");
    }
}

/// The headers' names are among the strings of Claude Code 2.1.358, which words the failure itself.
#[test]
#[ignore = "run by .ci/real-clis"]
fn claude_is_not_retried_when_its_credits_have_run_out() {
    const NO_CREDIT: &[(&str, &str)] = &[
        ("anthropic-ratelimit-unified-status", "rejected"),
        ("anthropic-ratelimit-unified-representative-claim", "five_hour"),
        ("anthropic-ratelimit-unified-overage-status", "rejected"),
        ("anthropic-ratelimit-unified-overage-disabled-reason", "out_of_credits"),
    ];
    let server = ModelServer::script([Reply::Headed(NO_CREDIT, Reply::status(429).into())]);
    assert_fails(&subscriber(&server, "rejected"), "; add credit");
    assert_eq!(server.requests().len(), 1);
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn codex_is_not_retried_when_its_account_is_turned_away() {
    const NO_CREDIT: &[(&str, &str)] =
        &[("x-codex-rate-limit-reached-type", "workspace_owner_credits_depleted")];
    let refusal = |kind| raw(429, "application/json", json!({"error": {"type": kind}}).to_string());
    let overloaded =
        json!({"type": "response.failed", "response": {"error": {"code": "server_is_overloaded"}}});
    for (reply, advice) in [
        (Reply::Headed(NO_CREDIT, refusal("usage_limit_reached").into()), "; add credit"),
        (refusal("usage_not_included"), "; sign in with an account"),
        (event(overloaded), "; try again later"),
    ] {
        let server = ModelServer::script([reply]);
        assert_fails(&Trial::new(Cli::Codex, SANDBOX, &server), advice);
        assert_eq!(server.requests().len(), 1);
    }
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn gemini_s_personal_account_is_told_what_to_do() {
    const INELIGIBLE: &str = r#"{"ineligibleTiers": [{"reasonCode": "UNSUPPORTED_CLIENT", "tierId": "free-tier",
        "reasonMessage": "This client is no longer supported for Gemini Code Assist for individuals."}]}"#;
    let (port, _requests) = web_server("127.0.0.1", INELIGIBLE);
    let mut trial = Trial::new(Cli::Gemini, SANDBOX, &ModelServer::script([Reply::status(500)]));
    let settings = trial.setup.settings.replace("gemini-api-key", "oauth-personal");
    write(&trial.home().join(trial.setup.settings_file), &settings);
    trial.config = format!(
        "env.CODE_ASSIST_ENDPOINT = 'http://127.0.0.1:{port}'\n\
         env.GOOGLE_GENAI_USE_GCA = 'true'\nenv.GOOGLE_CLOUD_ACCESS_TOKEN = 'dummy'"
    );
    assert_fails(&trial, "individuals; set GEMINI_API_KEY");
    assert_eq!(trial.doctor()[1]["health"], "warning");
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn gemini_s_blocked_reply_is_no_success() {
    let blocked =
        json!({"candidates": [{"content": {"role": "model", "parts": []}, "finishReason": "SAFETY"}]});
    let server = ModelServer::script([shell("echo '# half done' >>sum.sh"), event(blocked)]);
    assert_fails(&Trial::new(Cli::Gemini, SANDBOX, &server), "safety");
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn opencode_s_cut_reply_is_no_success() {
    let cut = json!({"id": "1", "choices": [{"index": 0, "delta": {"content": "Now I"}, "finish_reason": "length"}]});
    let server = ModelServer::script([shell("echo '# half done' >>sum.sh"), event(cut)]);
    assert_fails(&Trial::new(Cli::Opencode, SANDBOX, &server), "did not finish (length)");
}
