//! The presets' real CLIs, found on PATH with no runner configured, against the scripted model.
//!
//! Tests with `slow_` in their path run only with `.ci/real-clis --all`.

mod cli;

use std::os::unix::fs::symlink;
use std::path::Path;

use callboard_testkit::{ModelServer, Page, Reply, Request, Tokens, WebServer};
use serde_json::{Value, json};

use self::cli::{Cli, KEY, OTHER, USUAL, cline_providers};
use crate::CALL;
use crate::support::{FIXED, Project, Ran};
use crate::trial::{NO_SANDBOX, SANDBOX, assert_isolated, processes};

macro_rules! for_each_preset {
    ($($module:ident $cli:ident),*) => {$(
        mod $module {
            for_each_preset! {
                $cli:
                is_found_and_fixes_a_bug_in_the_sandbox,
                is_held_to_reading_and_to_a_shell_that_is_off,
                slow_takes_another_model_and_runs_only_checks_without_the_sandbox,
                slow_is_named_by_doctor_and_works_in_each_sandbox_after_use,
                slow_answers_with_no_tools,
                slow_keeps_the_user_s_deny_rule,
                slow_posts_a_subtask,
                slow_is_killed_on_budget,
                slow_calls_no_model_when_signed_out,
                slow_fails_when_its_key_is_refused
            }
        }
    )*};
    ($cli:ident: $($test:ident),*) => {$(
        #[test]
        #[ignore = "run by .ci/real-clis"]
        fn $test() {
            super::$test(super::Cli::$cli);
        }
    )*};
}

for_each_preset!(copilot Copilot, qwen Qwen, slow_cline Cline, slow_droid Droid, slow_vibe Vibe);

/// A project whose PATH has the CLI, and no other agent.
fn installed(cli: Cli, sandbox: &str) -> Project {
    assert_isolated();
    let (project, presets) = (Project::new(), std::env::var("CALLBOARD_REAL_PRESETS").unwrap());
    let folder = match cli {
        Cli::Vibe => "bin",
        // Two of its packages have a program of this name. A global install links this one.
        Cli::Cline => "node_modules/cline/bin",
        _ => "node_modules/.bin",
    };
    for (folder, name) in
        [(format!("{}/{folder}", cli.name()), cli.program()), ("node/bin".into(), "node".into())]
    {
        symlink(Path::new(&presets).join(folder).join(&name), project.outside("bin").join(name)).unwrap();
    }
    project.borrow_tool("bash");
    // Without it, Droid takes its own process for dead and kills each command.
    project.borrow_tool("ps");
    project.write("AGENTS.md", "The project likes short lines.\n").commit();
    project.config(&format!("[sandbox]\n{sandbox}\n[limits]\nattempts = 1\ntimeout = '2m'"));
    project
}

/// The same, with the CLI set up for `server`.
fn signed_in(cli: Cli, sandbox: &str, server: &ModelServer) -> Project {
    let (mut project, setup) = (installed(cli, sandbox), cli.setup(server.url()));
    project.write(&in_home(setup.settings_file), &setup.settings);
    project.write(&in_home(setup.instructions_file), "The user likes plain words.\n");
    project.env.extend(setup.env.into_iter().map(|(name, value)| (name.into(), value)));
    project
}

fn in_home(path: &str) -> String {
    format!("../home/{path}")
}

/// The finished task.
fn run(project: &Project, flags: &[&str]) -> Value {
    let ran = project.run(flags);
    // Shown if the test fails.
    println!("{}{}{}", ran.stderr, ran.stdout, project.call(&["show", "last", "--log"]).stdout);
    ran.json()
}

/// A model that makes the calls which `script` gives for the path of `value.txt`, and then answers.
fn model(script: impl Fn(&str) -> Vec<Reply> + Send + Sync + 'static) -> ModelServer {
    ModelServer::start(move |request| {
        let file = format!("{}/value.txt", workspace(request));
        script(&file).into_iter().nth(request.turn).unwrap_or(Reply::text("All done."))
    })
}

/// The CLIs' tools take whole paths, and each CLI tells the model where it works.
fn workspace(request: &Request) -> String {
    let text = request.body["messages"].to_string();
    let Some(middle) = text.find("/.cache/callboard/") else { return String::new() };
    let start = text[..middle].rfind("/tmp/").unwrap();
    let end = middle + text[middle..].find(|c: char| !c.is_alphanumeric() && !"/.-_".contains(c)).unwrap();
    text[start..end].trim_end_matches(['.', '/']).to_owned()
}

fn last_request(server: &ModelServer) -> Request {
    server.requests().pop().expect("the model was called")
}

/// Cline leaves reasoning out of its figures.
fn tokens(cli: Cli, calls: u64) -> u64 {
    calls * if cli == Cli::Cline { CALL - Tokens::USUAL.reasoning } else { CALL }
}

fn fixing(cli: Cli, command: &'static str) -> ModelServer {
    model(move |file| vec![cli.read(file), cli.edit(file, "broken", "fixed"), cli.shell(command)])
}

fn is_found_and_fixes_a_bug_in_the_sandbox(cli: Cli) {
    let server = fixing(cli, "echo ran-$((6 * 7)); env");
    let mut project = signed_in(cli, SANDBOX, &server);
    let others = ["ANTHROPIC_API_KEY", "GH_TOKEN", "MISTRAL_API_KEY", "OPENAI_API_KEY"];
    project.env.extend(others.map(|name| (name.into(), "for-another-provider".into())));
    let ran = project.call(&["run", "fix the bug", "--check", FIXED]);
    println!("{}", project.call(&["show", "last", "--log"]).stdout);
    let host = server.url().trim_start_matches("http://");
    ran.exits(0)
        .says(&format!("runners found on PATH: {}\n", cli.name()))
        .says(USUAL)
        .says(&format!("at {host}"));

    let task = project.call(&["show", "last", "--json"]).json();
    assert_eq!(task["status"], "done");
    let branch = project.git(&["branch", "--list", "callboard/*", "--format=%(refname)"]);
    assert_eq!(project.git(&["diff", "--name-only", "main", branch.trim()]), "value.txt\n");
    assert_eq!(project.git(&["show", &format!("{}:value.txt", branch.trim())]), "fixed\n");
    assert_eq!(task["attempts"][0]["answer"], "All done.");
    assert_eq!(task["attempts"][0]["usage"]["tokens"], tokens(cli, 4));
    let models = Vec::from_iter(server.requests().iter().map(|request| request.body["model"].clone()));
    assert_eq!(models, [USUAL; 4]);
    let last = last_request(&server);
    assert_eq!(last.headers["authorization"], format!("Bearer {KEY}"));
    assert!(last.mentions("The user likes plain words.") && last.mentions("The project likes short lines."));
    assert!(last.mentions("ran-42") && last.mentions("HOME=") && !last.mentions("for-another-provider"));
    assert_eq!(processes(&project.outside("")), [""; 0]);
}

/// With no sandbox, only the CLI's own controls and the answers to its requests keep the limits.
fn is_held_to_reading_and_to_a_shell_that_is_off(cli: Cli) {
    let server = model(move |file| {
        let edit = cli.edit(file, "broken", "fixed");
        vec![cli.read(file), edit, cli.shell("echo ran-$((6 * 7))"), cli.shell("ls"), cli.read(file)]
    });
    let project = signed_in(cli, NO_SANDBOX, &server);
    project.write("listed-by-the-shell", "").write("value.txt", "broken on purpose\n").commit();
    project.config("[agents.reader]\ndescription = 'Reads'\npermissions = { write = false, shell = false }");
    let task = run(&project, &["--agent", "reader"]);

    assert_eq!(task["attempts"][0]["answer"], "All done.");
    let messages = last_request(&server).body["messages"].take();
    let results = messages.as_array().unwrap().iter().filter(|message| message["role"] == "tool");
    let results: String = results.map(Value::to_string).collect();
    assert!(results.contains("broken on purpose"), "the agent could not read: {results}");
    for trace in ["fixed on purpose", "ran-42", "listed-by-the-shell"] {
        assert!(!results.contains(trace), "{results}");
    }
}

fn slow_takes_another_model_and_runs_only_checks_without_the_sandbox(cli: Cli) {
    let server = model(move |file| {
        let edit = cli.edit(file, "broken", "fixed");
        vec![cli.read(file), edit, cli.shell("sh check.sh"), cli.shell("touch planted")]
    });
    let project = signed_in(cli, NO_SANDBOX, &server);
    project.write("check.sh", &format!("{FIXED} && echo passed-$((6 * 7))")).commit();
    let task = run(&project, &["--check", "sh check.sh", "--model", &cli.model(OTHER)]);

    assert!(server.requests().iter().all(|request| request.body["model"] == OTHER));
    assert!(
        last_request(&server).mentions("passed-42") && last_request(&server).mentions("The project likes")
    );
    assert_eq!(task["status"], "done");
    // The agent went on after its last command was refused.
    assert_eq!(task["attempts"][0]["answer"], "All done.");
    assert_eq!(task["attempts"][0]["usage"]["tokens"], tokens(cli, 5));
    assert!(!project.call(&["diff", "last"]).stdout.contains("planted"));
    // The user's next session starts with the model that they chose.
    let settings = project.read(in_home(cli.setup("").settings_file));
    assert_eq!(settings.matches(USUAL).count(), cli.setup("").settings.matches(USUAL).count(), "{settings}");
}

fn slow_is_named_by_doctor_and_works_in_each_sandbox_after_use(cli: Cli) {
    let server = fixing(cli, "echo ran-$((6 * 7))");
    let project = signed_in(cli, NO_SANDBOX, &server);
    // With no sandbox, this leaves in the home folder what the CLI writes there on its first start.
    let Ran { stdout, .. } = project.call(&["doctor"]).says("opens a session").says(USUAL);
    assert!(!stdout.contains("tested with"), "{stdout}");
    assert_eq!(server.requests().len(), 0);

    project.write("callboard.toml", &project.read("callboard.toml").replace(NO_SANDBOX, SANDBOX));
    let fix = || {
        let task = run(&project, &["--check", FIXED]);
        assert_eq!(task["status"], "done");
        assert_eq!(task["attempts"][0]["usage"]["tokens"], tokens(cli, 4));
        assert!(last_request(&server).mentions("ran-42"));
        assert!(last_request(&server).mentions("The user likes plain words."));
    };
    fix();
    project.break_bubblewrap();
    fix();
}

fn slow_answers_with_no_tools(cli: Cli) {
    // Droid and Vibe still offer their tools, and refuse each use.
    let is_offered = matches!(cli, Cli::Droid | Cli::Vibe);
    let server = model(move |file| Vec::from_iter(is_offered.then(|| cli.read(file))));
    let project = signed_in(cli, SANDBOX, &server);
    project.write("value.txt", "broken on purpose\n").commit();
    project.config("[agents.oracle]\ndescription = 'Answers'\npermissions = { tools = [], write = false }");
    let task = run(&project, &["--agent", "oracle"]);

    assert_eq!(task["attempts"][0]["answer"], "All done.");
    let last = last_request(&server);
    assert!(!last.mentions("broken on purpose"));
    assert!(is_offered || last.tools.is_empty(), "{:?}", last.tools);
}

fn slow_keeps_the_user_s_deny_rule(cli: Cli) {
    let server = fixing(cli, "seq 4242 4243");
    let project = signed_in(cli, SANDBOX, &server);
    let file = in_home(cli.setup("").settings_file);
    let add = |rule: &str| project.write(&file, &project.read(&file).replacen('{', &format!("{{{rule},"), 1));
    match cli {
        Cli::Copilot => {
            let deny = r#"grep -q 4242 && echo '{"permissionDecision": "deny"}'; true"#;
            let hooks = json!({"version": 1, "hooks": {"preToolUse": [{"type": "command", "bash": deny}]}});
            project.write(&in_home(".copilot/hooks/mine.json"), &hooks.to_string())
        }
        Cli::Qwen => add(r#""permissions": {"deny": ["Bash(seq *)"]}"#),
        Cli::Cline => project.write(
            &in_home(".cline/data/settings/global-settings.json"),
            r#"{"disabledTools": ["run_commands"]}"#,
        ),
        Cli::Droid => add(r#""commandDenylist": ["seq"]"#),
        Cli::Vibe => project.write(&file, &format!("{}tools.bash.denylist = ['seq']\n", project.read(&file))),
    };
    assert_eq!(run(&project, &["--check", FIXED])["status"], "done");
    let last = last_request(&server);
    assert_eq!(last.turn, 3);
    assert!(!last.mentions("4242\n4243") && !last.mentions("4242\\n4243"), "the command ran");
}

fn slow_posts_a_subtask(cli: Cli) {
    let server = model(move |_| {
        let post = json!({"task": "fix it", "to": "helper", "checks": ["fixed"]});
        [("post_subtask", post), ("wait_task", json!({"id": "last"}))]
            .into_iter()
            .flat_map(|(tool, arguments)| cli.mcp("callboard-agent", tool, arguments))
            .collect()
    });
    let project = signed_in(cli, SANDBOX, &server);
    // Detection ends once a runner is configured, so the CLI's is written down first.
    project.call(&["init", "--force"]).exits(0);
    project.agent("helper", "echo fixed > value.txt").config(&format!("[checks.fixed]\nrun = '{FIXED}'"));
    // With a list of tools, a request that is not seen to be for Callboard's server is refused.
    project.config(
        "[agents.lead]\ndescription = 'Leads'\npermissions.tools = ['Read', 'Edit', 'mcp__callboard']",
    );
    let task =
        run(&project, &["--agent", "lead", "--attempts", "1", "--check", "grep done \"$CALLBOARD_ANSWER\""]);

    let subtask = &project.call(&["tasks", "--json"]).json()[0];
    assert_eq!([&subtask["ticket"]["parent"], &subtask["status"]], [&task["id"], &json!("done")]);
}

/// The model never ends its turn, so only figures that arrive during the work can stop the attempt.
fn slow_is_killed_on_budget(cli: Cli) {
    let server = ModelServer::start(move |request| match request.turn {
        0..3 => cli.shell(&format!("echo {}", request.turn)),
        _ => Reply::Raw { status: 200, content_type: "text/event-stream", body: Vec::new(), stall: true },
    });
    let project = signed_in(cli, SANDBOX, &server);
    let task = run(&project, &["--check", FIXED, "--max-tokens", &(tokens(cli, 2) - 1).to_string()]);
    assert_eq!(task["attempts"][0]["outcome"], "cost_exceeded");
    assert_eq!(processes(&project.outside("")), [""; 0]);
}

fn slow_calls_no_model_when_signed_out(cli: Cli) {
    let server = ModelServer::script([Reply::text("Nobody chose me.")]);
    let mut project = installed(cli, SANDBOX);
    for vendor in ["ANTHROPIC", "OPENAI"] {
        project.env.push((format!("{vendor}_API_KEY"), "for-another-provider".into()));
        project.env.push((format!("{vendor}_BASE_URL"), server.url().into()));
    }
    let attempt = &run(&project, &["--check", FIXED])["attempts"][0];

    assert_eq!(attempt["outcome"], "runner_error");
    assert!(attempt["detail"].as_str().unwrap().contains(&format!("run `{}", cli.name())));
    assert_eq!(server.requests().len(), 0);
}

fn slow_fails_when_its_key_is_refused(cli: Cli) {
    let server = ModelServer::script([Reply::status(401)]);
    let attempt = &run(&signed_in(cli, SANDBOX, &server), &["--check", FIXED])["attempts"][0];
    assert_eq!(attempt["outcome"], "runner_error");
    assert!(attempt["detail"].as_str().unwrap().contains(&format!("run `{}", cli.name())));
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn slow_cline_keeps_a_token_that_it_refreshed_in_the_sandbox() {
    // One address serves both the tokens and the model.
    let service = WebServer::start(|visit| match visit.path.as_str() {
        "/api/v1/auth/refresh" => Page::ok(json!({"success": true, "data": {
            "accessToken": "dummy-access", "refreshToken": "dummy-new", "expiresAt": "2099-01-01T00:00:00Z",
            "userInfo": {"clineUserId": "a"},
        }})),
        "/chat/completions" => streamed("Signed in."),
        _ => Page::status(404),
    });
    let mut project = installed(Cli::Cline, SANDBOX);
    project.env.push(("CLINE_API_BASE_URL".into(), service.url().into()));
    let auth =
        json!({"accessToken": "workos:a", "refreshToken": "dummy-old", "expiresAt": 1000, "accountId": "a"});
    let account = json!({"provider": "cline", "model": USUAL, "baseUrl": service.url(), "auth": auth});
    let file = in_home(Cli::Cline.setup("").settings_file);
    project.write(&file, &cline_providers(&[account]));

    assert_eq!(run(&project, &[])["attempts"][0]["answer"], "Signed in.");
    assert!(project.read(&file).contains("dummy-new"));
    assert_eq!(token_of_call(&service), "Bearer workos:dummy-access");
}

/// A chat completion.
fn streamed(text: &str) -> Page {
    let choice =
        json!({"index": 0, "delta": {"role": "assistant", "content": text}, "finish_reason": "stop"});
    let events = format!("data: {}\n\ndata: [DONE]\n\n", json!({"id": "a", "choices": [choice]}));
    Page::ok(events).header("content-type", "text/event-stream")
}

fn token_of_call(service: &WebServer) -> String {
    let call = service.visits().into_iter().find(|visit| visit.path == "/chat/completions");
    call.expect("the model was called").headers["authorization"].clone()
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn slow_copilot_uses_its_stored_github_login_and_only_a_model_of_its_plan() {
    let github = WebServer::start(|visit| match visit.path.as_str() {
        "/copilot_internal/user" => Page::ok(json!({
            "login": "ana", "copilot_plan": "individual", "chat_enabled": true,
            "endpoints": {"api": format!("http://{}", visit.headers["host"])},
        })),
        "/models" => Page::ok(json!({"data": [{
            "id": "claude-sonnet-4.6", "name": "Sonnet", "supported_endpoints": ["/chat/completions"],
            "model_picker_enabled": true, "policy": {"state": "enabled"},
            "capabilities": {
                "type": "chat", "supports": {"streaming": true, "tool_calls": true},
                "limits": {"max_prompt_tokens": 128_000, "max_context_window_tokens": 128_000},
            },
        }]})),
        "/chat/completions" => streamed("Signed in."),
        _ => Page::status(404),
    });
    let project = installed(Cli::Copilot, SANDBOX);
    let account = json!({"host": "https://github.com", "login": "ana"});
    let tokens = json!({"https://github.com:ana:github": {"token": "gho_dummy"}});
    let config = json!({"lastLoggedInUser": account, "loggedInUsers": [account], "authTokens": tokens});
    project.write(&in_home(".copilot/config.json"), &config.to_string());
    project.config(&format!(
        "[runners.copilot]\nkind = 'acp'\ncommand = ['copilot', '--acp']\nmodel = 'claude-sonnet-4.6'\n\
         env.COPILOT_DEBUG_GITHUB_API_URL = '{}'",
        github.url()
    ));

    let refused = &run(&project, &["--model", "misspelt"])["attempts"][0];
    assert!(refused["detail"].as_str().unwrap().contains("does not take the model `misspelt`"));
    assert!(github.visits().iter().all(|visit| visit.path != "/chat/completions"));
    assert_eq!(run(&project, &[])["attempts"][0]["answer"], "Signed in.");
    assert_eq!(token_of_call(&github), "Bearer gho_dummy");
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn slow_droid_keeps_a_token_that_it_refreshed_in_the_sandbox() {
    // Unsigned tokens whose claims are {"exp":1,"sub":"a"} and {"exp":4000000000,"sub":"a"}.
    const EXPIRED: &str = "e30.eyJleHAiOjEsInN1YiI6ImEifQ.x";
    const VALID: &str = "e30.eyJleHAiOjQwMDAwMDAwMDAsInN1YiI6ImEifQ.x";
    const SEAL: &str = "const key = Buffer.alloc(32), nonce = Buffer.alloc(16);
        const cipher = crypto.createCipheriv('aes-256-gcm', key, nonce);
        const text = Buffer.concat([cipher.update(process.argv[1]), cipher.final()]);
        fs.writeFileSync('auth.v2.key', key.toString('base64'));
        const parts = [nonce, cipher.getAuthTag(), text];
        fs.writeFileSync('auth.v2.file', parts.map(it => it.toString('base64')).join(':'));";
    let issuer = WebServer::start(|visit| match visit.path.as_str() {
        "/authenticate" => {
            Page::ok(json!({"access_token": VALID, "refresh_token": "dummy-new", "user": {"id": "a"}}))
        }
        _ => Page::status(404),
    });
    let server = fixing(Cli::Droid, "true");
    let mut project = signed_in(Cli::Droid, SANDBOX, &server);
    project.env.retain(|(name, _)| name != "FACTORY_API_KEY");
    project.env.push(("FACTORY_WORKOS_BASE_URL".into(), issuer.url().into()));
    let login = json!({"access_token": EXPIRED, "refresh_token": "dummy-old"}).to_string();
    let mut node = project.program("node");
    Ran::from(
        node.current_dir(project.outside("home/.factory")).args(["-e", SEAL, &login]).output().unwrap(),
    )
    .exits(0);

    assert_eq!(run(&project, &["--check", FIXED])["status"], "done");
    let refreshes = issuer.visits().len();
    assert!(refreshes > 0);
    // The next attempt starts with the token that the first one got.
    assert_eq!(run(&project, &["--check", FIXED])["status"], "done");
    assert_eq!(issuer.visits().len(), refreshes);
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn slow_vibe_does_not_replace_an_unknown_model_with_its_own() {
    let server = ModelServer::script([Reply::text("Nobody chose me.")]);
    let mut project = installed(Cli::Vibe, SANDBOX);
    let mistral =
        format!("name = 'mistral'\napi_base = '{}/v1'\napi_key_env_var = 'MISTRAL_API_KEY'", server.url());
    project.write(
        &in_home(".vibe/config.toml"),
        &format!("active_model = 'misspelt'\n[[providers]]\n{mistral}"),
    );
    project.env.push(("MISTRAL_API_KEY".into(), KEY.into()));
    let attempt = &run(&project, &["--check", FIXED])["attempts"][0];

    assert!(attempt["detail"].as_str().unwrap().contains("does not take the model `misspelt`"));
    assert!(!server.requests().iter().any(|request| request.mentions("fix the bug")));
}
