//! Sending a result back, or verifying it again, loses nothing by accident.

use serde_json::Value;

use crate::support::*;

fn fixed() -> (Project, Value) {
    let project = Project::new();
    let task = project.agent("dev", FIX).run(&["--check", FIXED]).exits(0).json();
    (project, task)
}

fn branches(project: &Project) -> String {
    project.git(&["branch", "--list", "callboard/*"]).trim().to_owned()
}

#[test]
fn a_read_only_agents_answer_is_still_its_work_when_it_is_verified_again() {
    for (flags, code) in [(&["--no-check"][..], 0), (&["--check", "false", "--attempts", "1"], 1)] {
        let project = Project::new();
        project.agent("reader", "echo It is in value.txt").config("position = 'researcher'");
        project.run(&[&["--agent", "reader"], flags].concat()).exits(code);
        let task = project.call(&["verify", "last", "--no-check", "--json"]).exits(0).json();
        assert_eq!(task["status"], "unverified");
    }
    let project = Project::new();
    project.agent("idler", "echo All done").run(&["--no-check", "--attempts", "1"]).exits(1);
    project.call(&["verify", "last"]).exits(1).says("it changed nothing");
}

#[test]
fn a_rejection_with_a_flag_that_cannot_be_used_changes_nothing() {
    let (project, task) = fixed();
    project.config(
        "[runners.gone]\nkind = 'command'\ncommand = ['no-such-program']\n[agents.lost]\nrunner = 'gone'",
    );
    for (flags, cause) in [
        (&["--why", "no", "--agent", "typo"][..], "no agent `typo`"),
        (&["--why", "no", "--agent", "lost"], "cannot start"),
        (&["--why", "no", "--pattern", "("], "pattern"),
        (&["--agent", "dev"], "add --why"),
        (&["--why", "no", "--no-rework", "--attempts", "2"], "callboard retry"),
    ] {
        project.call(&[&["reject", "last"], flags].concat()).exits(2).says(cause);
        assert_eq!(project.call(&["show", "last", "--json"]).json()["status"], "done", "{flags:?}");
        assert_eq!(branches(&project), task["branch"]);
    }
}

#[test]
fn a_posted_task_keeps_its_result_if_it_cannot_be_sent_back_as_asked() {
    let project = Project::new();
    project.agent("dev", FIX).config(&format!("[checks.fixed]\nrun = '{FIXED}'"));
    project.call(&["post", "fix the bug"]).exits(0);
    project.call(&["work", "--until-idle"]).exits(0);
    project
        .call(&["reject", "last", "--why", "no", "--agent", "dev"])
        .exits(2)
        .says("nothing but the limits");
    assert_eq!(project.call(&["reject", "last", "--why", "no", "--json"]).exits(0).json()["status"], "open");
}

#[test]
fn an_interrupted_verification_leaves_the_result_and_its_branch() {
    let (project, task) = fixed();
    let check = format!(r#"{FIXED} && touch "$SHARED"/checking && sleep 600"#);
    let verify = project.spawn(&["verify", "last", "--check", &check]);
    wait_until("the check runs", || project.shared("checking").exists());
    signal(&verify, "INT");
    Ran::from(verify.wait_with_output().unwrap()).exits(130).says("the earlier result stands");
    assert_eq!(project.call(&["show", "last", "--json"]).exits(0).json()["status"], "done");
    assert_eq!(branches(&project), task["branch"]);
}

#[test]
fn a_retry_counts_its_own_attempts_and_the_table_tells_the_rounds_apart() {
    let project = Project::new();
    project.agent("dev", WRONG);
    let first = project.call(&["run", "fix the bug", "--check", FIXED, "--attempts", "2"]).exits(1);
    assert!(!first.says("in 2 attempts").stdout.contains("round"));
    let again = project.call(&["retry", "last"]).exits(1).says("in 2 more attempts").says("round");
    let rows = again.stdout.lines().filter(|line| line.contains(" dev "));
    let rounds: Vec<_> = rows.filter_map(|row| row.split_whitespace().nth(1)).collect();
    assert_eq!(rounds, ["1", "1", "2", "2"]);
}

#[test]
fn a_mistyped_check_or_a_spent_budget_leaves_the_result_standing() {
    let project = Project::new();
    project.agent("a", &crate::learning::costing(0.5, FIX)).run(&["--check", FIXED]).exits(0);
    let task = project.call(&["show", "--json"]).exits(0).json();
    assert_eq!(task["status"], "done");
    project.call(&["verify", "last", "--check", "sh test/t.sh"]).exits(2).says("cannot start");
    project.call(&["reject", "last", "--why", "no", "--check", "sh test/t.sh"]).exits(2).says("cannot start");
    project
        .call(&["reject", "last", "--why", "no", "--max-cost", "0.1"])
        .exits(1)
        .says("no more can be tried");
    assert_eq!(project.call(&["show", "--json"]).exits(0).json(), task);
    assert_eq!(branches(&project), task["branch"]);
    assert!(project.workspaces().is_empty());
}
