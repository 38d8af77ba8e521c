//! Runs and races that a client starts, and what becomes of them when it goes.

use serde_json::{Value, json};

use super::Client;
use crate::support::*;

/// Does its work and never ends. Its sleep is told from other tests' by the shared folder in its name.
const STUCK: &str = r#"echo fixed > value.txt; echo "$CALLBOARD_URL" > "$SHARED"/url; touch "$SHARED"/started; sh -c 'sleep 600; :' "$SHARED"/stuck"#;

fn start_stuck(project: &Project) -> (Client, Value) {
    let mut client = project.agent("a", STUCK).mcp(&[]);
    let task = client.call("run_task", json!({"task": "fix the bug", "checks": [FIXED]}));
    assert_eq!(task["status"], "running");
    wait_until("the agent runs", || project.shared("started").exists());
    (client, task["id"].clone())
}

#[track_caller]
fn assert_cancelled_with_nothing_left(project: &Project) {
    let listing = std::process::Command::new("ps").args(["-axww", "-o", "args="]).output().unwrap().stdout;
    assert!(!String::from_utf8_lossy(&listing).contains(project.shared("stuck").to_str().unwrap()));
    assert!(project.workspaces().is_empty());
    assert_eq!(project.call(&["show", "last", "--json"]).json()["status"], "cancelled");
    project.call(&["diff", "last"]).says("+fixed");
}

#[test]
fn a_run_gives_its_id_at_once_then_progress_and_a_verified_result() {
    let project = Project::new();
    let mut client = project
        .agent("a", &format!(r#"until test -e "$SHARED"/go; do sleep 0.01; done; {FIX}; echo mended"#))
        .mcp(&[]);
    let id = client.call("run_task", json!({"task": "fix the bug", "checks": [FIXED]}))["id"].clone();
    assert_eq!(client.call("wait_task", json!({"id": id, "seconds": 0}))["status"], "running");
    client.notifications.clear();
    project.write("../shared/go", "");

    let task = client.call("wait_task", json!({"id": id}));
    assert_eq!([&task["status"], &task["winner"], &task["answer"]], ["done", "a", "mended"]);
    let progress: Vec<_> = client.notifications.iter().map(|note| &note["params"]).collect();
    assert_eq!(progress.last().unwrap()["message"], "done");
    assert!(progress.is_sorted_by(|a, b| a["progress"].as_f64() < b["progress"].as_f64()));
    assert!(client.call("get_diff", json!({"id": id}))["patch"].as_str().unwrap().contains("+fixed"));
    assert_eq!(client.call("leaderboard", json!({"by": "runner"}))["rows"][0]["wins"], 1);
    assert_eq!(client.call("list_tasks", json!({"status": "done"}))["tasks"][0]["id"], id);
    assert_eq!(project.read("value.txt"), "broken\n");
}

#[test]
fn a_race_is_won_by_the_work_that_passes_and_a_long_patch_comes_in_parts() {
    let project = Project::new();
    project.agent("wrong", "echo nope > value.txt").agent("right", &format!("{FIX}; seq 20000 > long.txt"));
    let mut client = project.mcp(&[]);
    let race =
        json!({"task": "fix the bug", "agents": ["wrong", "right"], "pick": "best", "checks": [FIXED]});
    let id = client.call("race_task", race)["id"].clone();
    let task = client.call("wait_task", json!({"id": id}));
    assert_eq!(task["winner"], "right");
    let loser = 1 + each(&task, "outcome").iter().position(|&outcome| outcome == "check_failed").unwrap();
    assert_eq!(client.call("get_diff", json!({"id": id, "attempt": loser}))["is_result"], false);

    let (mut parts, mut offset) = (Vec::new(), json!(0));
    while !offset.is_null() {
        let part = client.call("get_diff", json!({"id": id, "offset": offset}));
        parts.push(part["patch"].as_str().unwrap().to_owned());
        offset = part["next_offset"].clone();
    }
    assert!(parts.len() > 2);
    assert_eq!(parts.concat(), project.call(&["diff", "last"]).stdout);
}

#[test]
fn cancelling_returns_once_the_processes_are_gone() {
    let project = Project::new();
    let (mut client, id) = start_stuck(&project);
    assert_eq!(client.call("cancel_task", json!({"id": id}))["status"], "cancelled");
    assert_cancelled_with_nothing_left(&project);
}

#[test]
fn a_run_ends_with_its_client_and_its_work_is_kept() {
    for (name, code) in [(None, 0), (Some("TERM"), 130)] {
        let project = Project::new();
        let (mut client, id) = start_stuck(&project);
        client.request("tools/call", json!({"name": "wait_task", "arguments": {"id": id}}));
        if let Some(name) = name {
            signal(&client.server, name);
            wait_until("it has stopped", || client.server.try_wait().unwrap().is_some());
        }
        assert_eq!(client.leave(), Some(code));
        assert_cancelled_with_nothing_left(&project);
    }
}

#[test]
fn the_next_client_saves_the_work_of_one_that_was_killed() {
    let project = Project::new();
    let (client, id) = start_stuck(&project);
    let socket = project.read(project.shared("url")).trim().replace("unix:", "");
    drop(client);
    assert!(std::path::Path::new(&socket).exists());

    let diff = project.mcp(&[]).call("get_diff", json!({"id": id}));
    assert!(diff["patch"].as_str().unwrap().contains("+fixed"));
    assert!(project.workspaces().is_empty() && !std::path::Path::new(&socket).exists());
}

#[test]
fn a_client_cannot_start_runs_without_end() {
    let project = Project::new();
    let mut client = project.agent("a", "sleep 600").mcp(&[]);
    let ids = [(); 8].map(|()| client.call("run_task", json!({"task": "fix the bug"}))["id"].clone());
    client.is_refused("run_task", json!({"task": "fix the bug"}), "8 tasks are already running");
    client.call("cancel_task", json!({"id": ids[0]}));
    client.call("run_task", json!({"task": "fix the bug"}));
    assert_eq!(client.leave(), Some(0));
}
