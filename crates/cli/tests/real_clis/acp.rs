//! Real ACP agents, against the scripted model.

use std::sync::mpsc;

use callboard_testkit::{ModelServer, Reply};
use serde_json::{Value, json};

use crate::cli::Cli;
use crate::trial::{CHECK, NO_SANDBOX, SANDBOX, Trial, folder, processes};
use crate::{CALL, script_a_fix, shell};

for_each_cli! {
    fixes_a_bug_in_the_sandbox => |cli| fix_a_bug(cli, SANDBOX);
    fixes_a_bug_without_the_sandbox => |cli| fix_a_bug(cli, NO_SANDBOX);
    leaves_no_process_when_it_is_stopped => stop;
    is_offered_no_tools_when_it_has_none => answer_without_tools;
    is_reported_as_signed_out => sign_out;
}

pub fn over_acp(mut trial: Trial, cli: Cli) -> Trial {
    let [clis, adapters] =
        ["CALLBOARD_REAL_CLIS", "CALLBOARD_REAL_ACP"].map(|name| std::env::var(name).unwrap());
    trial.acp = Some(match cli {
        Cli::Claude => vec![format!("{adapters}/claude-agent-acp")],
        Cli::Codex => vec![format!("{adapters}/codex-acp")],
        Cli::Gemini => vec![format!("{clis}/gemini"), "--acp".into()],
        Cli::Opencode => vec![format!("{clis}/opencode"), "acp".into()],
    });
    trial
}

fn fix_a_bug(cli: Cli, sandbox: &'static str) {
    let (trial, _server, attempt) = script_a_fix(cli, sandbox, |trial| over_acp(trial, cli));
    // Codex announces no tool call for a command that its own sandbox denies within 150 ms.
    let before = if (cli, sandbox) == (Cli::Codex, NO_SANDBOX) { "Working on it." } else { "" };
    let answer = attempt["answer"].as_str().unwrap();
    assert_eq!(answer.strip_prefix(before).unwrap_or(answer), "It adds now.");
    // OpenCode reports only its last call, which is no receipt.
    let tokens = if cli == Cli::Opencode { Value::Null } else { json!(5 * CALL) };
    assert_eq!(attempt["usage"]["tokens"], tokens);
    assert_eq!(processes(trial.root()), [""; 0]);
    assert!(trial.callboard(&["doctor"]).contains("opens a session"));
}

fn stop(cli: Cli) {
    let root = folder();
    let (path, (seen, while_running)) = (root.path().to_owned(), mpsc::channel());
    let (server_seen, stalled) = (
        seen.clone(),
        Reply::Raw { status: 200, content_type: "text/event-stream", body: Vec::new(), stall: true },
    );
    let server = ModelServer::start(move |request| match request.turn {
        0 => shell("setsid -f sleep 600 </dev/null >/dev/null 2>&1; sleep 0.5"),
        _ => {
            let _ = server_seen.send(processes(&path));
            stalled.clone()
        }
    });
    let mut trial = over_acp(Trial::in_folder(root, cli, NO_SANDBOX, &server), cli);
    trial.config = "unguarded = true".into();
    let (task, running) = std::thread::scope(|scope| {
        let run = scope.spawn(|| {
            let task = trial.run(&["--check", CHECK]);
            seen.send(Vec::new()).unwrap();
            task
        });
        let running = while_running.recv().unwrap();
        trial.callboard(&["cancel", "last"]);
        (run.join().unwrap(), running)
    });

    assert!(running.contains(&"sleep 600 ".into()), "no daemon was started");
    assert_eq!(task["attempts"][0]["outcome"], "cancelled");
    if matches!(cli, Cli::Codex | Cli::Gemini) {
        assert_eq!(task["attempts"][0]["usage"]["tokens"], CALL);
    }
    assert_eq!(processes(trial.root()), [""; 0]);
}

fn sign_out(cli: Cli) {
    let server = ModelServer::script([Reply::status(401)]);
    let mut trial = over_acp(Trial::new(cli, SANDBOX, &server), cli);
    trial.config = "env.CLAUDE_CODE_MAX_RETRIES = '0'".into();
    let attempt = &trial.run(&["--check", CHECK])["attempts"][0];

    assert_eq!(attempt["outcome"], "runner_error");
    assert!(attempt["detail"].as_str().unwrap().contains(&format!("run `{}", trial.setup.name)));
}

fn answer_without_tools(cli: Cli) {
    let server = ModelServer::script([Reply::text("Use a plus.")]);
    let mut trial = over_acp(Trial::new(cli, SANDBOX, &server), cli);
    trial.config =
        "[agents.oracle]\ndescription = 'Answers'\npermissions = { tools = [], write = false }".into();
    let task = trial.run(&["--agent", "oracle"]);

    assert_eq!(task["attempts"][0]["answer"], "Use a plus.");
    assert_eq!(task["attempts"][0]["usage"]["tokens"], CALL);
    // The Codex in its ACP agent has no switch for these. To use one would end the call.
    let unswitched = ["update_plan", "request_user_input", "apply_patch", "view_image"];
    let left: &[&str] = if cli == Cli::Codex { &unswitched } else { &[] };
    assert_eq!(server.requests().pop().unwrap().tools, left);
}
