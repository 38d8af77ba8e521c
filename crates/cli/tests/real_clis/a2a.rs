//! The official A2A SDK for Python, as a remote agent and as a client of the board.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::support::{FIX, FIXED, Project, Ran, each, signal, wait_until};
use crate::trial::assert_isolated;

const TOKEN: &str = "the-first-members-token";

/// A process that is killed when the test ends, however it ends.
struct Running(Child);

impl Running {
    /// With its first line of output.
    fn start(command: &mut Command) -> (Self, String) {
        let mut running = Self(command.stdout(Stdio::piped()).spawn().unwrap());
        let line = BufReader::new(running.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        (running, line)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn python(script: &str) -> Command {
    assert_isolated();
    let mut python = Command::new(std::env::var("CALLBOARD_REAL_PYTHON").expect(".ci/real-clis sets it"));
    python.arg("-B").arg(format!("{}/tests/real_clis/python/{script}", env!("CARGO_MANIFEST_DIR")));
    python
}

fn work_with_a_remote_agent(binding: &str, version: &str) {
    for manner in ["streaming", "polling"] {
        let project = Project::new();
        let mut agent = python("a2a_agent.py");
        let (_agent, url) = Running::start(agent.args([binding, version, manner]).arg(project.shared("")));
        project.config(&format!("[runners.sdk]\nkind = 'a2a'\nurl = '{url}'"));
        wait_until("it serves its card", || project.call(&["doctor"]).stdout.contains("a2a: Mender"));

        let task =
            project.call(&["run", "mend the broken value", "--check", FIXED, "--json"]).exits(0).json();
        assert_eq!((each(&task, "agent"), each(&task, "answer")), (vec!["sdk"], vec!["Mended."]), "{manner}");
        project.call(&["diff", "last"]).says("-broken\n+fixed\n");

        let dawdling = project.spawn(&["run", "dawdle", "--agent", "sdk", "--json"]);
        wait_until("it is at work", || project.call(&["show", "last", "--log"]).stdout.contains("Dawdling"));
        signal(&dawdling, "INT");
        assert_eq!(each(&Ran::from(dawdling.wait_with_output().unwrap()).json(), "outcome"), ["cancelled"]);
        assert!(project.shared("cancelled").exists(), "{manner}");
    }
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn the_sdk_is_a_remote_agent_over_json_rpc() {
    work_with_a_remote_agent("JSONRPC", "1.0");
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn the_sdk_is_a_remote_agent_over_http_and_json() {
    work_with_a_remote_agent("HTTP+JSON", "1.0");
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn the_sdk_is_a_remote_agent_in_version_0_3() {
    work_with_a_remote_agent("JSONRPC", "0.3");
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn the_sdk_is_a_client_that_sends_streams_gets_cancels_and_answers() {
    let mut project = Project::new();
    project.agent("fixer", &format!("{FIX}; echo Fixed.")).agent("sleeper", "sleep 600");
    let asks = r#"echo '{"question":"Which bug?"}'"#;
    project.agent("asker", &format!("if grep -q shot.gif; then {FIX}; echo Fixed.; else {asks}; fi"));
    project.config(&format!("[checks.fixed]\nrun = '{FIXED}'")).commit();
    project.env.push(("CALLBOARD_TOKEN".into(), TOKEN.into()));
    let (_server, greeting) =
        Running::start(&mut project.command(&["serve", "--json", "--listen", "127.0.0.1:0"]));
    let url = serde_json::from_str::<Value>(&greeting).unwrap()["url"].as_str().unwrap().to_owned();
    project.env.push(("CALLBOARD_URL".into(), url.clone()));
    let _worker = Running(project.command(&["work"]).stdout(Stdio::null()).spawn().unwrap());

    Ran::from(python("a2a_client.py").args([&url, TOKEN]).output().unwrap()).exits(0);
    let tasks = project.call(&["tasks", "--json"]).json();
    let statuses: Vec<_> = tasks.as_array().unwrap().iter().map(|task| &task["status"]).collect();
    assert_eq!(statuses, ["done", "cancelled", "done", "done"]);
}
