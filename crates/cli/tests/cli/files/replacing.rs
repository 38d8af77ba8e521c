//! Applying one attempt of a task after another.

use serde_json::{Value, json};

use crate::support::*;

/// A race whose entrants each fix `value.txt` in their own way, and add a file named after them. Gives the names of
/// the winner and of the other entrant, with the number of that one's attempt.
fn race(project: &Project) -> (String, String, String) {
    for name in ["ada", "bea"] {
        project.agent(name, &format!("echo fixed by {name} > value.txt; date +%N >> {name}.txt"));
    }
    project.commit();
    let args =
        ["race", "fix the bug", "--agent", "ada", "--agent", "bea", "--pick", "best", "--check", FIXED];
    let task = project.call(&[&args[..], &["--json"]].concat()).exits(0).json();
    let other = task["attempts"].as_array().unwrap().iter().find(|it| it["agent"] != task["winner"]).unwrap();
    let name = |value: &Value| value.as_str().unwrap().to_owned();
    (name(&task["winner"]), name(&other["agent"]), other["number"].to_string())
}

#[track_caller]
fn assert_has_only(project: &Project, name: &str) {
    assert_eq!(project.read("value.txt"), format!("fixed by {name}\n"));
    for entrant in ["ada", "bea"] {
        assert_eq!(project.dir.join(format!("{entrant}.txt")).exists(), entrant == name, "{entrant}");
    }
}

fn verdicts(task: &Value, agent: &str) -> Vec<Value> {
    let own = task["attempts"].as_array().unwrap().iter().filter(|attempt| attempt["agent"] == agent);
    own.map(|attempt| attempt["verdict"]["kind"].clone()).collect()
}

#[test]
fn an_entrant_takes_the_place_of_the_one_that_was_applied_and_is_what_a_rejection_is_about() {
    let project = Project::new();
    let (winner, other, number) = race(&project);
    project.call(&["apply", "last"]).exits(0);
    project.write("mine.txt", "my own");
    project
        .call(&["apply", "last", "--attempt", &number])
        .exits(0)
        .says(&format!("by {winner}, which you had"));
    assert_has_only(&project, &other);
    project.call(&["tasks", "--applied"]).says(&format!("applied #{number} by {other}"));

    let task =
        project.call(&["reject", "last", "--why", "too clever", "--no-rework", "--json"]).exits(0).json();
    assert_eq!([verdicts(&task, &winner), verdicts(&task, &other)], [[Value::Null], [json!("rejected")]]);
    project.call(&["tasks", "--applied"]).says("rejected, applied");

    let task = project.call(&["retry", "last", "--agent", &winner, "--json"]).exits(0).json();
    assert_eq!(task["winning_attempt"], 3);
    project.call(&["apply", "last"]).exits(0);
    assert_has_only(&project, &winner);
    assert_eq!(project.read("mine.txt"), "my own");
}

#[test]
fn a_commit_takes_out_an_entrant_that_was_applied_or_committed() {
    for first in [&["apply", "last"][..], &["apply", "last", "--commit"]] {
        let project = Project::new();
        let (_, other, number) = race(&project);
        project.git(&["config", "user.name", "Ana"]);
        project.git(&["config", "user.email", "ana@example.com"]);
        project.call(first).exits(0);
        project.call(&["apply", "last", "--attempt", &number, "--commit"]).exits(0);
        assert_has_only(&project, &other);
        assert_eq!(project.git(&["status", "--porcelain"]).trim(), "");
    }
}

#[test]
fn a_reply_goes_on_from_the_entrant_that_was_applied() {
    let project = Project::new();
    let (_, other, number) = race(&project);
    project.call(&["apply", "last", "--attempt", &number]).exits(0);
    let task = project.call(&["reply", "last", "once more", "--json"]).exits(0).json();
    let turn = &task["attempts"][2];
    assert_eq!((turn["agent"].as_str().unwrap(), turn["continues"].to_string()), (other.as_str(), number));
}

#[test]
fn the_entrant_that_was_applied_is_the_one_that_is_shown_and_committed() {
    let project = Project::new();
    let (_, other, number) = race(&project);
    project.git(&["config", "user.name", "Ana"]);
    project.git(&["config", "user.email", "ana@example.com"]);
    project.call(&["apply", "last", "--attempt", &number]).exits(0);

    assert_eq!(project.call(&["diff"]).stdout, project.call(&["diff", "last", "--attempt", &number]).stdout);
    project.call(&["apply", "last"]).exits(0).says("which you applied");
    project.call(&["apply", "last", "--commit"]).exits(0);

    assert_has_only(&project, &other);
    assert_eq!(project.git(&["status", "--porcelain"]).trim(), "");
}

#[test]
fn the_entrant_that_was_applied_is_the_one_that_is_verified_and_edited() {
    for edit in ["true", "touch by-hand"] {
        let project = Project::new();
        let (_, other, number) = race(&project);
        project.call(&["apply", "last", "--attempt", &number]).exits(0);
        project.call(&["open", "last", "--", "sh", "-c", edit]).exits(0);
        if edit != "true" {
            project.call(&["reply", "last", "once more"]).exits(0);
        }
        let task = project.call(&["verify", "last", "--json"]).exits(0).json();
        match edit {
            "true" => assert_eq!(each(&task, "agent")[2], other),
            _ => assert_eq!(task["attempts"][3]["continues"], 3),
        }
    }
}
