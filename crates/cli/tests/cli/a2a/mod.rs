//! The `a2a` runner, against scripted agents. One that is built on the official SDK is in the `real_clis` suite.

mod artifacts;
mod failures;
mod roster;

use callboard_testkit::{Page, Visit, WebServer};
use serde_json::{Value, json};

use crate::support::*;

const CARD_PATH: &str = "/.well-known/agent-card.json";

fn card(endpoint: &str) -> Value {
    json!({
        "name": "Polyglot",
        "description": "Works with languages",
        "supportedInterfaces": [{"url": endpoint, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
        "capabilities": {"streaming": true},
        "skills": [{"id": "t", "name": "Translation", "examples": ["translate the greeting into Portuguese"]}],
    })
}

/// An agent with [`card`], which gives every other request to `answer`.
fn agent(answer: impl Fn(&Visit) -> Page + Send + Sync + 'static) -> WebServer {
    WebServer::start(move |visit| match visit.path.as_str() {
        CARD_PATH => Page::ok(card(&format!("http://{}/rpc", visit.headers["host"]))),
        _ => answer(visit),
    })
}

fn result(result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "result": result})
}

fn event(event: Value) -> String {
    format!("data: {}\n\n", result(event))
}

fn events(all: impl IntoIterator<Item = Value>) -> Page {
    Page::ok(all.into_iter().map(event).collect::<String>()).header("content-type", "text/event-stream")
}

fn task(state: &str, artifacts: Value) -> Value {
    json!({"id": "t1", "status": {"state": format!("TASK_STATE_{state}")}, "artifacts": artifacts})
}

/// A stream that completes with one artifact of these parts.
fn completed(parts: Value) -> Page {
    events([json!({"task": task("COMPLETED", json!([{"artifactId": "a", "parts": parts}]))})])
}

fn project_with(server: &WebServer) -> Project {
    let project = Project::new();
    project
        .config(&format!("[limits]\nattempts = 1\n[runners.remote]\nkind = 'a2a'\nurl = '{}'", server.url()));
    project
}

/// The first attempt of the remote agent.
fn attempt(project: &Project, flags: &[&str]) -> Value {
    project.run(&[&["--agent", "remote"], flags].concat()).json()["attempts"][0].take()
}

fn methods(server: &WebServer) -> Vec<String> {
    server.visits().iter().filter_map(|visit| visit.body["method"].as_str().map(String::from)).collect()
}

#[test]
fn a_remote_agent_gets_the_task_and_its_key_and_nothing_that_is_local() {
    let server = agent(|_| completed(json!([{"filename": "value.txt", "text": "wrong"}])));
    let mut project = project_with(&server);
    project.env.push(("REMOTE_KEY".into(), "its-own-key".into()));
    project.config(
        "api_key_env = 'REMOTE_KEY'\nenv.OTHER = 'LOCAL-variable'\n\
         [positions.LOCAL-position]\ngoal = 'LOCAL-goal'\npermissions.denied_tools = ['LOCAL-tool']\n\
         [agents.remote]\nposition = 'LOCAL-position'\npersona = 'LOCAL-persona'",
    );
    project.call(&["note", "add", "LOCAL-note: the bug is in the value", "--kind", "decision"]).exits(0);
    let check = format!("echo LOCAL-output; {FIXED}");
    for _ in 0..2 {
        assert_eq!(attempt(&project, &["--check", &check, "--attempts", "2"])["outcome"], "check_failed");
    }

    let visits = server.visits();
    assert!(!format!("{visits:?}").to_uppercase().contains("LOCAL-"), "{visits:#?}");
    assert!(!visits[0].headers.contains_key("authorization"), "opening a project sent a key");
    let sent: Vec<_> = visits.iter().filter(|visit| visit.path == "/rpc").collect();
    assert_eq!(sent.len(), 4);
    for visit in sent {
        assert_eq!(visit.body["params"]["message"]["parts"], json!([{"text": "fix the bug"}]));
        assert_eq!(
            (&*visit.headers["authorization"], &*visit.headers["a2a-version"]),
            ("Bearer its-own-key", "1.0")
        );
    }
}

#[test]
fn no_redirect_card_or_artifact_leads_to_another_origin() {
    let other = WebServer::start(|_| Page::ok("fixed"));
    let elsewhere = format!("{}/rpc", other.url());
    let redirect = Page::status(307).header("location", &elsewhere);

    let moved = redirect.clone();
    for server in [WebServer::start(move |_| moved.clone()), agent(move |_| redirect.clone())] {
        let attempt = attempt(&project_with(&server), &[]);
        assert!(attempt["detail"].as_str().unwrap().contains("redirects are not followed"), "{attempt}");
    }
    let link = elsewhere.clone();
    let server = WebServer::start(move |visit| match visit.path.as_str() {
        CARD_PATH => Page::ok(card(&link)),
        _ => completed(json!([{"filename": "value.txt", "url": link}])),
    });
    let attempt = attempt(&project_with(&server), &["--check", FIXED]);
    assert_eq!(attempt["outcome"], "check_failed");
    assert_eq!(attempt["answer"], format!("value.txt: {elsewhere}"));
    assert_eq!(other.visits().len(), 0);
}

#[test]
fn a_task_whose_stream_ends_early_is_polled_to_its_end() {
    let server = agent(|visit| match visit.body["method"].as_str() {
        Some("GetTask") => {
            Page::ok(result(task("COMPLETED", json!([{"artifactId": "a", "parts": [{"text": "Olá"}]}]))))
        }
        _ => events([json!({"task": task("WORKING", json!([]))})]),
    });
    let attempt = attempt(&project_with(&server), &[]);
    assert_eq!((&attempt["outcome"], &attempt["answer"]), (&json!("unverified"), &json!("Olá")));
    assert_eq!(attempt["usage"], json!({"tokens": null, "cost_usd": null}));
}

#[test]
fn a_remote_agent_can_volunteer() {
    let server = agent(|visit| match visit.body.to_string().contains("VOLUNTEER") {
        true => events([json!({"message": {"role": "ROLE_AGENT", "parts": [{"text": "VOLUNTEER"}]}})]),
        false => completed(json!([{"filename": "value.txt", "text": "fixed"}])),
    });
    let project = project_with(&server);
    project.config(&format!(
        "[board]\nvolunteer = true\n[agents.remote]\nvolunteer = true\n[checks.fixed]\nrun = '{FIXED}'"
    ));
    project.call(&["post", "translate the greeting", "--to", "goal"]).exits(0);
    project.call(&["work", "--until-idle"]).exits(0);
    let task = project.call(&["show", "last", "--json"]).json();
    assert_eq!((&task["status"], &task["winner"]), (&json!("done"), &json!("remote")));
}

#[test]
fn a_remote_step_of_a_plan_gets_the_answers_that_it_needs() {
    let server = agent(|_| completed(json!([{"text": "Olá"}])));
    let project = project_with(&server);
    project.agent("greeter", &format!("{FIX}; echo Good morning")).write(
        "plan.toml",
        "final = 'translate'\n[steps.greet]\ntask = 'Greet'\nagent = 'greeter'\n\
         [steps.translate]\ntask = 'Translate it'\nagent = 'remote'\nneeds = ['greet']",
    );
    project.call(&["plan", "run", "plan.toml"]);
    let sent = server.visits().pop().unwrap().body.to_string();
    assert!(sent.contains("Translate it") && sent.contains("Good morning"), "{sent}");
}
