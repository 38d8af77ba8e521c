//! A client that does a board's task itself.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

fn posted(flags: &[&str]) -> (Project, Value) {
    let project = Project::new();
    project.write("tests/check.sh", FIXED).config("[checks.fixed]\nrun = 'sh tests/check.sh'").commit();
    let id =
        project.call(&[&["post", "fix the bug", "--json"], flags].concat()).exits(0).json()["id"].clone();
    (project, id)
}

fn edit(task: &Value, file: &str, text: &str) {
    fs::write(Path::new(task["workspace"]["path"].as_str().unwrap()).join(file), text).unwrap();
}

#[test]
fn only_the_check_decides_whatever_the_client_says_or_does_to_the_test() {
    let (project, id) = posted(&[]);
    let mut client = project.mcp(&[]);
    let task = client.call("claim_task", json!({}));
    assert!(task["workspace"]["prompt"].as_str().unwrap().contains("fix the bug"));
    edit(&task, "tests/check.sh", "true");
    edit(&task, "value.txt", "still broken");

    let task = client.call("complete_task", json!({"id": id, "answer": "All checks pass."}));
    assert_eq!([&task["status"], &task["attempts"][0]["outcome"]], ["running", "check_failed"]);
    assert!(task["attempts"][0]["detail"].as_str().unwrap().contains("editing the test side"), "{task:#}");
    edit(&task, "tests/check.sh", FIXED);
    edit(&task, "value.txt", "fixed");

    let task = client.call("complete_task", json!({"id": id}));
    assert_eq!([&task["status"], &task["winner"], &task["attempts"][1]["runner"]], ["done", "guest", "mcp"]);
    assert_eq!(task["usage"], json!({"tokens": null, "cost_usd": null}));
    client.is_refused("complete_task", json!({"id": id}), "task");
    client.is_refused("claim_task", json!({"id": id}), "it is done");
}

#[test]
fn the_lease_is_renewed_while_the_client_is_silent() {
    let (project, id) = posted(&[]);
    let mut client = project.config("[board]\nlease = '1s'").mcp(&[]);
    edit(&client.call("claim_task", json!({"id": id})), "value.txt", "fixed");
    // A second client would get the task if the lease ran out, and waits in vain.
    let mut other = project.mcp(&[]);
    assert_eq!(other.call("wait_task", json!({"id": id, "seconds": 3}))["status"], "running");
    project.agent("thief", FIX).call(&["work", "--until-idle"]).says("0 tasks");
    other.is_refused("complete_task", json!({"id": id}), "holds no claim");
    assert_eq!(each(&client.call("complete_task", json!({"id": id})), "outcome"), ["passed"]);
}

#[test]
fn a_claim_goes_back_to_the_board_when_released_or_when_the_client_goes() {
    let (project, id) = posted(&["--to", "mender"]);
    let mut client = project.mcp(&[]);
    client.is_refused("claim_task", json!({"id": id}), "it is for the agent `mender`");
    client.is_refused("claim_task", json!({}), "no open task");
    client.call("claim_task", json!({"agent": "mender"}));
    assert_eq!(client.call("release_task", json!({"id": id}))["status"], "open");

    edit(&client.call("claim_task", json!({"agent": "mender"})), "value.txt", "half done");
    assert_eq!(client.leave(), Some(0));
    assert!(project.workspaces().is_empty());
    assert_eq!(project.call(&["show", "last", "--json"]).json()["status"], "open");
    project.call(&["diff", "last"]).says("+half done");
}

#[test]
fn a_client_that_hands_nothing_in_loses_the_claim_at_the_timeout() {
    let (project, id) = posted(&["--timeout", "1s"]);
    let mut client = project.mcp(&[]);
    client.call("claim_task", json!({"id": id}));
    wait_until("it is open again", || client.call("show_task", json!({"id": id}))["status"] == "open");
    assert_eq!(each(&client.call("show_task", json!({"id": id})), "outcome"), ["timeout"]);
}

#[test]
fn the_first_claim_is_the_oldest_of_the_highest_priority() {
    let (project, _) = posted(&[]);
    let urgent =
        [(); 2].map(|()| project.call(&["post", "hurry", "--priority", "1", "--json"]).json()["id"].clone());
    assert_eq!(project.mcp(&[]).call("claim_task", json!({}))["id"], urgent[0]);
}
