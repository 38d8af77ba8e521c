//! Only Callboard's own check counts, and an agent cannot rewrite it.

use serde_json::json;

use crate::support::*;

fn tested_project() -> Project {
    let project = Project::new();
    project.write("tests/value.sh", &format!("{FIXED}\n")).commit();
    project
}

#[test]
fn an_agent_that_edits_the_test_does_not_win() {
    let project = tested_project();
    project.agent("a", "echo true > tests/value.sh").agent("b", FIX);
    let task = project.run(&["--check", "sh tests/value.sh"]).exits(0).json();
    assert_eq!(each(&task, "outcome"), ["check_failed", "passed"]);
    assert_eq!(task["attempts"][0]["evidence"]["sidestepped"], json!(["sh tests/value.sh"]));
}

#[test]
fn tests_cannot_be_replaced_by_moving_or_linking_their_folder() {
    let project = tested_project();
    project.agent("a", "mkdir fake; echo true > fake/value.sh; rm -r tests; ln -s fake tests");
    let task = project.run(&["--check", "sh tests/value.sh", "--attempts", "1"]).exits(1).json();
    assert_eq!(each(&task, "outcome"), ["needs_review"]);
    assert_eq!(task["attempts"][0]["evidence"]["need_edits"], json!(["sh tests/value.sh"]));
}

#[test]
fn protected_edits_are_left_out_of_a_pass_and_new_tests_are_delivered() {
    let project = tested_project();
    project.config("[protect]\npaths = ['tests/value.sh', 'conftest.py', 'callboard.toml']");
    let meddling = "echo true > tests/value.sh; touch conftest.py tests/new.sh; echo '#' >> callboard.toml";
    project.agent("a", &format!("{FIX}; {meddling}")).commit();
    project.call(&["run", "fix the bug", "--check", "sh tests/value.sh"]).exits(0).says("conftest.py (");
    project.call(&["apply", "last"]).exits(0);
    assert_eq!(project.git(&["status", "--porcelain"]), " M value.txt\n?? tests/new.sh\n");
}

#[test]
fn a_rename_that_needs_edits_to_protected_tests_can_be_verified_again_at_no_cost() {
    let project = tested_project();
    let rename = r#"echo x >> "$SHARED"/calls; rm value.txt; echo fixed > new.txt; sed -i s/value.txt/new.txt/ tests/value.sh"#;
    project.agent("renamer", rename).config("[protect]\npaths = ['tests']");
    let failed =
        project.call(&["run", "fix the bug", "--check", "sh tests/value.sh", "--attempts", "1"]).exits(1);
    failed.says("--attempt 1 --allow-edit /tests/value.sh");
    project.call(&["diff", "last", "--left-out"]).says("+grep -q fixed new.txt");

    let task = project.call(&["verify", "last", "--allow-edit", "/tests/value.sh", "--json"]).exits(0).json();

    assert_eq!((&task["status"], &task["winner"]), (&json!("done"), &json!("renamer")));
    assert_eq!(project.read(project.shared("calls")), "x\n");
    project.call(&["diff", "last"]).says("+grep -q fixed new.txt");
    project.run(&["--check", "sh tests/value.sh", "--allow-edit", "tests"]).exits(0);
}

#[test]
fn checks_see_the_patch_and_nothing_else_of_the_agents_workspace() {
    let project = Project::new();
    project.write(".gitignore", "hidden\n").agent("a", "touch hidden; echo other > value.txt");
    project.run(&["--check", "test -f hidden", "--attempts", "1"]).exits(1);
}

#[test]
fn an_answer_can_pass_with_no_change() {
    let project = Project::new();
    project
        .write("judge.sh", r#"grep -q 42 "$CALLBOARD_ANSWER""#)
        .write("shape.json", r#"{"required": ["n"]}"#);
    project.agent("oracle", r#"echo '{"n": 42}'"#);
    for flags in [
        ["--check", "sh judge.sh"],
        ["--check", r#"grep -q 42 "$CALLBOARD_ANSWER""#],
        ["--schema", "shape.json"],
        ["--pattern", r"\b42\b"],
    ] {
        let task = project.run(&flags).exits(0).json();
        assert_eq!((&task["status"], &task["branch"]), (&json!("done"), &json!(null)), "{flags:?}");
    }
    let task = project.run(&["--pattern", "43", "--attempts", "1"]).exits(1).json();
    assert_eq!(each(&task, "outcome"), ["check_failed"]);
}

#[test]
fn a_flaky_check_cannot_pass_an_attempt_that_did_nothing() {
    let project = Project::new();
    let fails_once = r#"test -e "$SHARED"/once || { touch "$SHARED"/once; false; }"#;
    let task =
        project.agent("idler", "echo done").run(&["--check", fails_once, "--attempts", "1"]).exits(1).json();
    assert_eq!(each(&task, "outcome"), ["no_change"]);
}

#[test]
fn a_check_that_hangs_fails_at_its_own_timeout() {
    let project = Project::new();
    project
        .agent("mender", FIX)
        .config(&format!("[checks.tests]\nrun = '{FIXED} && sleep 600'\ntimeout = '1s'"));
    let task = project.run(&["--attempts", "1"]).exits(1).json();
    assert_eq!(each(&task, "outcome"), ["check_failed"]);
    assert_eq!(task["attempts"][0]["checks"][0]["timed_out"], true);
}

#[test]
fn a_configured_script_that_reads_the_answer_checks_a_read_only_agent() {
    let project = Project::new();
    project.write("judge.sh", r#"grep -q 42 "$CALLBOARD_ANSWER""#).agent("oracle", "echo 42");
    project.config("permissions.write = false\n[checks.judge]\nrun = 'sh judge.sh'");
    assert_eq!(project.run(&[]).exits(0).json()["status"], "done");
}

/// Set-up, the base, the work and the rubric each run a command that fails if an earlier run's files are still there.
#[test]
fn each_run_of_a_check_gets_an_empty_temporary_folder() {
    for mode in ["off", "required"].into_iter().filter(|&mode| mode == "off" || sandbox_works()) {
        let mut project = Project::new();
        let users_tmp = project.outside("tmp");
        std::fs::create_dir(&users_tmp).unwrap();
        project.env.push(("TMPDIR".into(), users_tmp.display().to_string()));
        let mut fresh = r#"test -z "$(ls -A "$TMPDIR")" && mkdir -m 500 "$TMPDIR/out""#.to_owned();
        if mode == "required" {
            project.config("[workspace]\nsetup = 'mkdir /tmp/from-set-up && cat value.txt'");
            fresh += " && rm -r /tmp/from-set-up && mkdir /tmp/out";
        }
        project.config(&format!("[sandbox]\nmode = '{mode}'")).agent("a", FIX);
        project.config(&format!("[rubrics.tidy.criteria.fresh]\nweight = 1\nrun = {fresh:?}"));
        project.config("[rubrics.tidy]\npass_mark = 1");
        let fixed = format!("{fresh} && {FIXED}");
        let flags = ["--check", &fresh, "--check", &fixed, "--rubric", "tidy", "--attempts", "1"];
        assert_eq!(each(&project.run(&flags).exits(0).json(), "outcome"), ["passed"]);
        assert_eq!(users_tmp.read_dir().unwrap().count(), 0);
    }
}

#[test]
fn a_test_that_is_named_after_a_temporary_file_keeps_its_name_between_runs() {
    let project = Project::new();
    let script = format!(
        r#"{FIXED} || failure='<failure/>'
        echo "<testsuite><testcase classname='T' name='reads $TMPDIR/$$'>$failure</testcase></testsuite>" > junit.xml
        {FIXED}"#
    );
    project.write("tests/report.sh", &script).agent("a", FIX).commit();
    let task = project.run(&["--check", "sh tests/report.sh"]).exits(0).json();
    let fixed = task["attempts"][0]["evidence"]["fixed"].to_string();
    assert!(fixed.contains("reads <tmp>\""), "{task}");
}

#[test]
fn the_temporary_folder_of_a_check_that_was_killed_is_removed() {
    let mut project = Project::new();
    let users_tmp = project.outside("tmp");
    std::fs::create_dir(&users_tmp).unwrap();
    project.env.push(("TMPDIR".into(), users_tmp.display().to_string()));
    project.config("[sandbox]\nmode = 'off'").agent("a", FIX);
    let check = r#"touch "$TMPDIR"/out "$SHARED"/started; sleep 600"#;
    let mut killed = project.spawn(&["run", "fix the bug", "--check", check]);
    wait_until("the check has started", || project.shared("started").exists());
    killed.kill().unwrap();
    killed.wait().unwrap();
    project.call(&["tasks"]).exits(0);
    assert_eq!(users_tmp.read_dir().unwrap().count(), 0);
}
