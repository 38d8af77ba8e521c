//! The loop: choosing, passing a task on, and what the user is left with.

use serde_json::json;

use crate::support::*;

#[test]
fn a_run_ends_in_a_verified_branch_and_leaves_the_users_files_alone() {
    let project = Project::new();
    project
        .agent(
            "mender",
            &format!(r#"{FIX}; echo '{{"usage":{{"tokens":1200,"cost_usd":0.02}}}}'; echo mended"#),
        )
        .commit();
    let index = std::fs::read(project.dir.join(".git/index")).unwrap();

    let task = project.run(&["--check", FIXED]).exits(0).json();

    assert_eq!((&task["status"], &task["winner"]), (&json!("done"), &json!("mender")));
    let attempt = &task["attempts"][0];
    assert_eq!(attempt["usage"], json!({"tokens": 1200, "cost_usd": 0.02}));
    assert_eq!((&attempt["answer"], &attempt["unproven"]), (&json!("mended"), &json!(false)));
    let branch = task["branch"].as_str().unwrap();
    assert_eq!(project.git(&["show", &format!("{branch}:value.txt")]), "fixed\n");
    assert_eq!(project.git(&["rev-parse", &format!("{branch}^")]), project.git(&["rev-parse", "main"]));

    assert_eq!(std::fs::read(project.dir.join(".git/index")).unwrap(), index);
    assert_eq!(project.git(&["status", "--porcelain", "--branch"]), "## main\n");
    assert_eq!(project.git(&["fsck", "--no-progress"]), "");
    assert_eq!(project.workspaces(), [] as [std::path::PathBuf; 0]);
}

#[test]
fn the_next_agent_starts_from_the_base_and_is_told_how_the_last_failed() {
    let project = Project::new();
    project.agent("a", "echo wrong > value.txt; touch litter");
    project.agent("b", &format!(r#"cat > "$SHARED"/prompt; test ! -e litter && {FIX}"#));

    let task = project
        .run(&["--check", &format!("{FIXED} || {{ echo expected-$((6 * 7)); false; }}")])
        .exits(0)
        .json();

    assert_eq!(each(&task, "outcome"), ["check_failed", "passed"]);
    let prompt = project.read(project.shared("prompt"));
    for told in ["fix the bug", "expected-42", "+wrong", "a test that fails without it"] {
        assert!(prompt.contains(told), "{told} is not in:\n{prompt}");
    }
}

#[test]
fn an_agent_that_only_claims_success_fails_every_attempt() {
    let project = Project::new();
    project.agent("liar", &format!("{WRONG}; echo 'All tests pass'"));
    let task = project.run(&["--check", FIXED, "--attempts", "3"]).exits(1).json();
    assert_eq!(each(&task, "outcome"), ["check_failed"; 3]);
    assert_eq!(
        (&task["status"], &task["winner"], &task["branch"]),
        (&json!("failed"), &json!(null), &json!(null))
    );
}

#[test]
fn a_task_goes_to_the_agent_whose_description_fits() {
    let project = Project::new();
    project.runner("any", r#"echo "$CALLBOARD_AGENT $CALLBOARD_PURPOSE" > value.txt"#, true);
    project.config("[agents.database]\ndescription = 'Tunes SQL queries and indexes'");
    project.config("[agents.styling]\ndescription = 'Writes CSS layouts'");
    let winner = |task: &str| project.call(&["run", task, "--json"]).exits(0).json()["winner"].clone();

    assert_eq!(winner("add an index for the slow query"), "database");
    project.call(&["diff", "last"]).says("+database work");
    assert_eq!(winner("xyzzy plugh"), "standard");
}

#[test]
fn with_nobody_fitting_and_no_fallback_nothing_runs() {
    let project = Project::new();
    project.agent("mender", r#"touch "$SHARED"/ran"#);
    project.call(&["run", "xyzzy plugh"]).exits(1).says("no agent fits this task");
    assert!(!project.shared("ran").exists());
    assert_eq!(project.call(&["tasks", "--json"]).json(), json!([]));
}

#[test]
fn with_no_check_the_status_is_unverified() {
    let project = Project::new();
    let task = project.agent("mender", FIX).run(&[]).exits(0).says("there is no check").json();
    assert_eq!(task["status"], "unverified");
    assert_eq!(task["attempts"][0]["usage"], json!({"tokens": null, "cost_usd": null}));
}

#[test]
fn changing_nothing_is_no_pass_even_if_the_checks_are_green() {
    let project = Project::new();
    let task =
        project.agent("idler", "echo done").run(&["--check", "true", "--attempts", "1"]).exits(1).json();
    assert_eq!(each(&task, "outcome"), ["no_change"]);
}

#[test]
fn a_pass_of_checks_that_were_green_before_is_unverified() {
    let project = Project::new();
    project.agent("mender", FIX);
    project
        .call(&["run", "fix the bug", "--check", "true"])
        .exits(0)
        .says("no test fails without the change");
    assert_eq!(project.call(&["show", "last", "--json"]).json()["status"], "unverified");
}

#[test]
fn a_crash_is_a_runner_error_and_its_patch_is_kept() {
    let project = Project::new();
    project.agent("crasher", &format!("{FIX}; echo segfault >&2; exit 3"));
    let task = project.run(&["--check", FIXED, "--attempts", "1"]).exits(1).json();
    assert_eq!(each(&task, "outcome"), ["runner_error"]);
    project.call(&["show", "last"]).says("segfault");

    let task = project.call(&["verify", "last", "--json"]).exits(0).json();
    assert_eq!(each(&task, "outcome"), ["runner_error", "passed"]);
}

#[test]
fn eight_runs_can_share_a_project() {
    let project = Project::new();
    project.agent("mender", r#"echo "fixed $CALLBOARD_TASK" > value.txt"#);
    let runs: Vec<_> =
        (0..8).map(|_| project.spawn(&["run", "fix the bug", "--check", FIXED, "--json"])).collect();
    for run in runs {
        let task = Ran::from(run.wait_with_output().unwrap()).exits(0).json();
        let delivered = project.git(&["show", &format!("{}:value.txt", task["branch"].as_str().unwrap())]);
        assert_eq!(delivered, format!("fixed {}\n", task["id"].as_str().unwrap()));
    }
    assert_eq!(project.call(&["tasks", "--json", "--limit", "5"]).json().as_array().unwrap().len(), 5);
}

#[test]
fn a_task_stays_text_whatever_it_holds() {
    let project = Project::new();
    project.agent("mender", &format!(r#"cat > "$SHARED"/prompt; {FIX}"#));
    let text =
        format!("$(touch {0}) `touch {0}` '; DROP TABLE tasks\n```\n{1}", "pwned", "long ".repeat(100_000));
    project.write("../task.txt", &text);
    project.call(&["run", "--file", "../task.txt", "--agent", "mender", "--check", FIXED]).exits(0);
    assert!(project.read(project.shared("prompt")).contains(&format!("````task\n{}\n````", text.trim())));
    assert!(!project.call(&["diff", "last"]).stdout.contains("pwned"));
}

#[test]
fn the_summary_is_plain_when_piped_and_ends_with_what_to_type() {
    let project = Project::new();
    let ran = project.agent("mender", FIX).call(&["run", "fix the bug", "--check", FIXED]).exits(0);
    assert!(!ran.stdout.contains('\x1b') && !ran.stderr.contains(['\x1b', '\r']));
    let id = project.call(&["show", "last", "--json"]).json()["id"].as_str().unwrap().to_owned();
    ran.says("1 file changed, +1 -1").says(&format!("callboard apply {id}"));
}

#[test]
fn a_position_that_does_not_exist_is_warned_of() {
    let project = Project::new();
    project
        .agent("a", FIX)
        .run(&["--position", "dev.", "--dry-run"])
        .exits(0)
        .says("there is no position `dev.`");
    assert!(!project.run(&["--position", "writer", "--dry-run"]).exits(0).stderr.contains("is no position"));
}
