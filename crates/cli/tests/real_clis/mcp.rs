//! MCP with clients that are not ours: the official Python SDK, and the vendors' CLIs.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;

use serde_json::Value;

use super::*;
use crate::support::{Project, Ran};

const SERVER: &str = "callboard-agent";
const TOKEN: &str = "the-first-members-token";
const LISTED: &str = "permissions.tools = ['Read', 'Edit', 'mcp__callboard']";
const HELPER: &str = "[runners.sed]\nkind = 'command'\ncommand = ['sed', '-i', 's/-/+/', 'sum.sh']\n\
                      [agents.helper]\ndescription = 'Makes sum.sh add'\nrunner = 'sed'\n\
                      [checks.sums]\nrun = 'test $(sh sum.sh 2 3) = 5'\n";

for_each_cli! {
    posts_a_subtask_in_the_sandbox => |cli| post_a_subtask(cli, SANDBOX, "", itself);
    posts_a_subtask_without_the_sandbox => |cli| post_a_subtask(cli, NO_SANDBOX, "", itself);
    posts_a_subtask_if_its_list_of_tools_allows => |cli| {
        post_a_subtask(cli, SANDBOX, LISTED, itself)
    };
    posts_a_subtask_over_acp_in_the_sandbox => |cli| post_a_subtask(cli, SANDBOX, LISTED, acp::over_acp);
    posts_a_subtask_over_acp_without_the_sandbox => |cli| post_a_subtask(cli, NO_SANDBOX, "", acp::over_acp);
    posts_a_subtask_to_a_shared_board => post_to_a_shared_board;
    connects_on_stdio_as_the_manual_says => |cli| follow_the_manual(cli, 0);
    connects_over_http_as_the_manual_says => |cli| follow_the_manual(cli, 1);
}

fn tool(server: &str, name: &str, arguments: Value) -> Reply {
    Reply::tool(Tool::Mcp { server: server.into(), name: name.into(), arguments })
}

fn itself(trial: Trial, _: Cli) -> Trial {
    trial
}

fn post_a_subtask(cli: Cli, sandbox: &'static str, permissions: &str, run: fn(Trial, Cli) -> Trial) {
    let root = folder();
    let (path, (seen, while_running)) = (root.path().to_owned(), mpsc::channel());
    let server = ModelServer::start(move |request| match request.turn {
        0 => tool(SERVER, "post_subtask", json!({"task": "make it add", "to": "helper", "checks": ["sums"]})),
        1 => tool(SERVER, "wait_task", json!({"id": "last"})),
        2 => tool(SERVER, "get_diff", json!({"id": "last"})),
        3 => {
            seen.send(processes(&path)).unwrap();
            tool("callboard", "show_task", json!({"id": "none"}))
        }
        _ => Reply::text("The helper has it."),
    });
    let mut trial = run(Trial::in_folder(root, cli, sandbox, &server), cli);
    set_up(&trial, 0, "");
    trial.config = format!("{HELPER}[agents.lead]\ndescription = 'Leads'\n{permissions}");
    let task = trial.run(&["--agent", "lead", "--check", "grep helper \"$CALLBOARD_ANSWER\""]);

    let subtask = &serde_json::from_str::<Value>(&trial.callboard(&["tasks", "--json"])).unwrap()[0];
    assert_eq!([&subtask["ticket"]["parent"], &subtask["status"]], [&task["id"], &json!("done")]);
    assert_eq!(task["status"], "done");
    let last = server.requests().pop().unwrap();
    assert!(last.mentions(&format!("+{FIXED}")), "the agent did not get the subtask's patch");
    assert!(!last.mentions("`callboard tasks` lists them"), "the user's own server answered");
    let running = while_running.try_recv().unwrap();
    assert!(running.iter().any(|line| line.contains("mcp --attempt")), "{running:?}");
    assert!(!running.concat().contains("cb_"), "a token is on a command line");
    assert_eq!(processes(trial.root()), [""; 0]);
}

fn post_to_a_shared_board(cli: Cli) {
    let model = ModelServer::script([
        tool(SERVER, "post_subtask", json!({"task": "make it add", "to": "helper", "checks": ["sums"]})),
        tool(SERVER, "wait_task", json!({"id": "last"})),
        Reply::text("The helper has it."),
    ]);
    let (mut trial, home) = (Trial::new(cli, SANDBOX, &model), Project::new());
    let (_server, url) = serve(&home);
    trial.setup.env.extend([("CALLBOARD_URL", url), ("CALLBOARD_TOKEN", TOKEN.into())]);
    trial.config = format!("{HELPER}[agents.lead]\ndescription = 'Leads'");
    trial.run(&["--agent", "lead", "--check", "grep helper \"$CALLBOARD_ANSWER\""]);

    let subtask = &serde_json::from_str::<Value>(&trial.callboard(&["tasks", "--json"])).unwrap()[0];
    assert_eq!([&subtask["status"], &subtask["winner"]], ["done", "helper"]);
    assert!(model.requests()[2].mentions("passed"), "the agent did not see the subtask end");
}

/// A shell in the trial's project, with the CLIs and `callboard` on its PATH.
fn shell_in(trial: &Trial, line: &str, url: &str) -> Ran {
    let callboard = std::path::Path::new(env!("CARGO_BIN_EXE_callboard")).parent().unwrap().display();
    let [clis, path] = ["CALLBOARD_REAL_CLIS", "PATH"].map(|name| std::env::var(name).unwrap());
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", line]).current_dir(trial.root().join("project")).env_clear().stdin(Stdio::null());
    shell
        .env("PATH", format!("{clis}:{callboard}:{path}"))
        .env("HOME", trial.home())
        .env("npm_config_offline", "true");
    shell.envs([("CALLBOARD_URL", url), ("CALLBOARD_TOKEN", TOKEN)]).envs(trial.setup.env.clone());
    Ran::from(shell.output().unwrap()).exits(0)
}

/// Runs the manual's `nth` line for the trial's CLI.
fn set_up(trial: &Trial, nth: usize, url: &str) {
    let start = format!("{} mcp add ", trial.setup.name);
    let mut lines = include_str!("../../../../docs/mcp.md").lines().filter(|line| line.starts_with(&start));
    // Callboard's own PATH does not have it.
    let program = format!(" {} mcp", env!("CARGO_BIN_EXE_callboard"));
    shell_in(trial, &lines.nth(nth).unwrap().replace(" callboard mcp", &program), url);
}

fn follow_the_manual(cli: Cli, nth: usize) {
    let model = ModelServer::script([
        tool("callboard", "post_task", json!({"task": "from the CLI"})),
        Reply::text("Posted."),
    ]);
    let (trial, home) = (Trial::new(cli, NO_SANDBOX, &model), Project::new());
    let server = (nth == 1).then(|| serve(&home));
    let url = server.as_ref().map_or("", |(_, url)| url);
    set_up(&trial, nth, url);
    let ask = match cli {
        Cli::Claude => "claude --print --allowedTools=mcp__callboard",
        Cli::Codex => {
            "codex exec --skip-git-repo-check -c mcp_servers.callboard.required=true \
             -c 'mcp_servers.callboard.default_tools_approval_mode=\"approve\"'"
        }
        Cli::Gemini => "GEMINI_CLI_TRUST_WORKSPACE=true gemini --approval-mode yolo",
        Cli::Opencode => "opencode run --title Test",
    };
    shell_in(&trial, &format!("echo Post it | {ask} --model {}", trial.setup.model), url);
    shell_in(&trial, "callboard tasks", url).says("from the CLI");
}

/// Claude Code is the user's own agent here, and a script is the agent that it works with.
#[test]
#[ignore = "run by .ci/real-clis"]
fn claude_takes_a_task_through_a_question_an_answer_and_a_reply_and_applies_it() {
    const TALKER: &str = r#"case "$(cat)" in
        *"write a note"*) echo "It adds." > NOTES ;;
        *"Plus, please"*) sed -i s/-/+/ sum.sh ;;
        *) echo '{"question":"Which sign is wanted?"}' ;;
    esac"#;
    let on_task = |name| tool("callboard", name, json!({"id": "last"}));
    let reply = |text| tool("callboard", "reply_task", json!({"id": "last", "text": text}));
    let model = ModelServer::script([
        tool("callboard", "run_task", json!({"task": "mend sum.sh", "agent": "talker", "checks": [CHECK]})),
        on_task("wait_task"),
        reply("Plus, please"),
        on_task("wait_task"),
        reply("Now write a note"),
        on_task("wait_task"),
        tool("callboard", "get_diff", json!({"id": "last", "last_turn": true})),
        on_task("apply_task"),
        Reply::text("Applied."),
    ]);
    let mut trial = Trial::new(Cli::Claude, NO_SANDBOX, &model);
    trial.config = format!(
        "[runners.script]\nkind = 'command'\ncommand = ['sh', '-c', {TALKER:?}]\n\
         [agents.talker]\ndescription = 'Asks first'\nrunner = 'script'"
    );
    trial.configure();
    set_up(&trial, 0, "");
    let ask =
        format!("echo Mend it | claude --print --allowedTools=mcp__callboard --model {}", trial.setup.model);
    shell_in(&trial, &ask, "").says("Applied.");

    let requests = model.requests();
    let after = |calls: usize| requests.iter().rfind(|request| request.turn == calls).unwrap();
    assert!(after(2).mentions("Which sign is wanted?") && !after(1).mentions("Which sign is wanted?"));
    assert!(after(7).mentions("+It adds.") && !after(7).mentions(&format!("+{FIXED}")));
    shell_in(&trial, "cat sum.sh NOTES", "").says(&format!("{FIXED}\nIt adds.\n"));
    let task: Value = serde_json::from_str(&trial.callboard(&["show", "last", "--json"])).unwrap();
    assert_eq!(support::each(&task, "outcome"), ["asked", "passed", "passed"]);
    assert_eq!(task["attempts"][2]["verdict"]["kind"], "applied");
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn serve(project: &Project) -> (Running, String) {
    let mut serve = project.command(&["serve", "--json", "--listen", "127.0.0.1:0"]);
    let mut server = Running(serve.env("CALLBOARD_TOKEN", TOKEN).stdout(Stdio::piped()).spawn().unwrap());
    let greeting = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (server, serde_json::from_str::<Value>(&greeting).unwrap()["url"].as_str().unwrap().into())
}

/// What the SDK saw, in each of the protocol's two eras.
fn with_the_sdk(over_http: bool, check: impl Fn(&Value)) {
    for (mode, protocol) in [("auto", "2026-07-28"), ("legacy", "2025-11-25")] {
        let mut project = Project::new();
        project.write("sum.sh", BUGGY).config(HELPER).commit();
        let (mut args, mut running) =
            (vec!["stdio".to_owned(), env!("CARGO_BIN_EXE_callboard").into()], Vec::new());
        if over_http {
            let (server, url) = serve(&project);
            args = vec!["http".into(), format!("{url}/mcp"), TOKEN.into()];
            project.env = vec![("CALLBOARD_URL".into(), url), ("CALLBOARD_TOKEN".into(), TOKEN.into())];
            running.extend([Running(project.spawn(&["work"])), server]);
            support::wait_until("it offers its agent", || {
                project.call(&["workers"]).stdout.contains("helper")
            });
        }
        let mut python = Command::new(std::env::var("CALLBOARD_REAL_PYTHON").expect(".ci/real-clis sets it"));
        python
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real_clis/python/mcp_client.py"))
            .arg(mode)
            .args(args);
        let callboard = project.command(&[]);
        python
            .current_dir(&project.dir)
            .env_clear()
            .envs(callboard.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let seen = Ran::from(python.output().unwrap()).exits(0).json();

        assert_eq!(seen["protocol"], protocol);
        assert_eq!(
            [&seen["agents"]["agents"][0]["id"], &seen["recommendation"]["recommended"]],
            ["helper"; 2]
        );
        assert_eq!([&seen["task"]["status"], &seen["cancelled"]["status"]], ["done", "cancelled"]);
        assert!(!seen["progress"].as_array().unwrap().is_empty());
        assert!(seen["diff"]["patch"].as_str().unwrap().contains(FIXED));
        assert_eq!(seen["leaderboard"]["rows"][0]["wins"], 1);
        assert_eq!([&seen["bad_argument_is_error"], &seen["unknown_tool"]], [&json!(true), &json!(-32602)]);
        let (note, signal) = (&seen["notes"]["notes"][0], &seen["signals"]["signals"][0]);
        assert_eq!(note["tier"], "faded");
        assert_eq!([&signal["note"], &signal["text"]], [&note["id"], &note["text"]]);
        check(&seen);
    }
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn the_sdk_runs_and_claims_tasks_on_stdio() {
    with_the_sdk(false, |seen| {
        assert_eq!([&seen["completed"]["status"], &seen["completed"]["winner"]], ["done", "guest"])
    });
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn the_sdk_posts_a_task_over_http() {
    with_the_sdk(true, |seen| assert!(!seen["tools"].as_array().unwrap().contains(&json!("run_task"))));
}
