//! What the user does with a result.

use serde_json::json;

use crate::support::*;

fn numbered_lines() -> String {
    (1..=9).map(|line| format!("line {line}\n")).collect()
}

fn finished_project() -> Project {
    let project = Project::new();
    project.write("long.txt", &numbered_lines());
    project.agent("mender", &format!("{FIX}; sed -i 's/line 5/five/' long.txt")).commit();
    project.run(&["--check", FIXED]).exits(0);
    project
}

#[test]
fn apply_merges_with_later_edits_and_stages_nothing() {
    let project = finished_project();
    project.write("long.txt", &numbered_lines().replace("line 3", "three"));
    project.call(&["apply", "last"]).exits(0);
    assert_eq!(
        project.read("long.txt"),
        numbered_lines().replace("line 3", "three").replace("line 5", "five")
    );
    assert_eq!(project.git(&["status", "--porcelain"]), " M long.txt\n M value.txt\n");
    project.call(&["apply", "last"]).exits(0).says("already");
}

#[test]
fn a_conflict_names_its_file_and_applies_nothing() {
    let project = finished_project();
    project.write("value.txt", "mine\n");
    project.call(&["apply", "last"]).exits(1).says("conflicts with your files").says("value.txt");
    assert_eq!((project.read("value.txt"), project.read("long.txt")), ("mine\n".into(), numbered_lines()));

    std::fs::remove_file(project.dir.join("value.txt")).unwrap();
    project.call(&["apply", "last"]).exits(1).says("value.txt");
    assert_eq!(project.read("long.txt"), numbered_lines());
}

#[test]
fn a_failed_task_is_applied_only_by_naming_the_attempt() {
    let project = Project::new();
    project.agent("a", "echo other > value.txt").run(&["--check", FIXED, "--attempts", "1"]).exits(1);
    project.call(&["apply", "last"]).exits(1).says("has no result to apply");
    project.call(&["apply", "last", "--attempt", "1"]).exits(0).says("did not pass");
    assert_eq!(project.read("value.txt"), "other\n");
}

#[test]
fn reject_reworks_the_task_with_the_feedback() {
    let project = Project::new();
    project.agent(
        "mender",
        &format!("if grep -q 'say please'; then echo fixed please > value.txt; else {FIX}; fi"),
    );
    project.run(&["--check", FIXED, "--attempts", "1"]).exits(0);

    let task = project.call(&["reject", "last", "--why", "say please", "--json"]).exits(0).json();

    assert_eq!(task["attempts"][0]["verdict"], json!({"kind": "rejected", "why": "say please"}));
    project.call(&["diff", "last"]).says("+fixed please");
    assert_eq!(project.git(&["branch", "--list", "callboard/*"]).trim(), task["branch"]);
    assert_eq!(project.call(&["reject", "last", "--json"]).exits(0).json()["status"], "rejected");
    project.call(&["diff", "last", "--attempt", "1"]).says("+fixed\n");
}

#[test]
fn show_has_the_attempts_the_check_output_and_the_log() {
    let project = Project::new();
    project.agent("a", "echo pondering >&2; echo other > value.txt");
    let task = project.run(&["--check", "cat value.txt; false", "--attempts", "1"]).json();
    let prefix = &task["id"].as_str().unwrap()[..4];
    project.call(&["show", prefix]).exits(0).says("check_failed").says("  other\n").says("pondering");
    project.call(&["show", "nope"]).exits(2).says("there is no task `nope`");
    project.call(&["cancel", prefix]).exits(1).says("has already ended, as failed");
}

#[test]
fn gc_removes_applied_branches_and_old_logs_and_keeps_patches() {
    let project = Project::new();
    project.agent("mender", &format!("echo pondering >&2; {FIX}"));
    let [applied, built_on, waiting] = [(); 3].map(|()| project.run(&["--check", FIXED]).exits(0).json());
    project.git(&["branch", "-f", built_on["branch"].as_str().unwrap(), "main"]);
    for task in [&applied, &built_on] {
        project.call(&["apply", task["id"].as_str().unwrap()]).exits(0);
    }

    let collected = project.call(&["gc", "--older-than", "1ms", "--json"]).exits(0).json();

    assert_eq!((&collected["branches"], &collected["logs"]), (&json!([applied["branch"]]), &json!(3)));
    project.git(&["rev-parse", waiting["branch"].as_str().unwrap(), built_on["branch"].as_str().unwrap()]);
    project.call(&["diff", applied["id"].as_str().unwrap()]).says("+fixed");
}

#[test]
fn looking_at_an_empty_history_leaves_no_files() {
    let project = Project::new();
    project.call(&["tasks"]).exits(0).says("No tasks");
    assert!(!project.state().exists());
}
