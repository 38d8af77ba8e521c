//! `post` and `work` with no server.

use crate::support::*;

#[test]
fn posted_tasks_are_done_by_priority_from_what_the_user_saw() {
    let project = Project::new();
    project.agent("mender", &format!(r#"echo "$CALLBOARD_TASK $(cat draft)" >> "$SHARED"/order; {FIX}"#));
    project.config(&format!("[checks.fixed]\nrun = '{FIXED}'")).write("draft", "posted");
    let (low, high) = (project.post(&["--to", "mender"]), project.post(&["--priority", "5"]));
    project.write("draft", "later");

    project.drain();

    assert_eq!(project.lines("order"), [format!("{high} posted"), format!("{low} posted")]);
    let branch = project.task(&high)["branch"].as_str().unwrap().to_owned();
    assert_eq!(project.git(&["show", &format!("{branch}:value.txt")]), "fixed\n");
    assert!(project.workspaces().is_empty());
}

#[test]
fn an_idle_worker_is_woken_by_a_post_from_another_process() {
    let project = Project::new();
    let _worker = project.agent("mender", FIX).worker();
    wait_until("it offers", || project.call(&["workers"]).stdout.contains("mender"));
    project.call(&["post", "fix the bug", "--wait"]).exits(0).says("unverified");
}

#[test]
fn a_post_names_a_check_and_never_carries_a_command() {
    let project = Project::new();
    project.call(&["post", "fix the bug", "--check", "touch pwned"]).exits(2).says("cannot carry a command");
    project.call(&["post", "fix the bug", "--check", "true"]).exits(2).says("has no check `true`");
}

#[test]
fn posting_twice_with_one_key_makes_one_task() {
    let project = Project::new();
    assert_eq!(project.post(&["--key", "nightly"]), project.post(&["--key", "nightly"]));
    project.call(&["post", "something else", "--key", "nightly"]).exits(1);
}

#[test]
fn an_open_task_is_cancelled_at_once() {
    let project = Project::new();
    let id = project.post(&[]);
    assert_eq!(project.call(&["cancel", &id, "--json"]).exits(0).json()["status"], "cancelled");
}
