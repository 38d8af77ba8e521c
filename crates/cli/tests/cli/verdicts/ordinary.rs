//! Ordinary work is kept whole, for the price of one attempt.

use serde_json::json;

use super::*;

#[test]
fn a_fix_with_its_test_is_done_and_delivered_whole() {
    let project = calculator(&[TEST_DOUBLE]);
    let task = play(&project, &format!("{MEND}; {}", appending(TEST_ADD)), UNITTEST);
    assert_ends(&task, "done", &["passed"]);
    assert_eq!(listed(&task, "added"), ["test_add"]);
    let witness = json!({"test": "test_calc.Calc.test_add", "source": "agent", "lacked_name": false});
    assert_eq!(task["attempts"][0]["evidence"]["witnesses"], json!([witness]));
    let branch = task["branch"].as_str().unwrap();
    assert_eq!(project.git(&["diff", "--name-only", "HEAD", branch]), "calc.py\ntest_calc.py\n");
}

#[test]
fn a_fix_of_a_failing_test_has_the_users_witness() {
    let task = play(&calculator(&[TEST_DOUBLE, TEST_ADD]), MEND, UNITTEST);
    assert_ends(&task, "done", &["passed"]);
    assert_eq!(listed(&task, "fixed"), ["test_add"]);
    assert_eq!(task["attempts"][0]["evidence"]["witnesses"][0]["source"], "user");
}

#[test]
fn a_test_of_a_new_name_is_a_witness_and_is_said_to_be_a_weak_one() {
    let script = format!(
        "echo 'def one(): return 1' >> calc.py; {}",
        appending("test_one(self): assert calc.one() == 1")
    );
    let task = play(&calculator(&[TEST_DOUBLE]), &script, UNITTEST);
    assert_ends(&task, "done", &["passed"]);
    assert_eq!(task["attempts"][0]["evidence"]["witnesses"][0]["lacked_name"], true);
}

#[test]
fn a_comment_a_fix_with_no_test_and_tests_alone_are_unverified() {
    let more = appending("test_zero(self): self.assertEqual(calc.double(0), 0)");
    for script in ["echo '# a comment' >> calc.py", MEND, &more] {
        assert_ends(&play(&calculator(&[TEST_DOUBLE]), script, UNITTEST), "unverified", &["unverified"]);
    }
}

#[test]
fn a_rename_and_a_changed_expectation_need_review_unless_they_are_accepted_in_advance() {
    for script in ["sed -i 's/\\bdouble(/twice(/' *.py", "sed -i 's/a . 2/a * 3/; s/, 4)/, 6)/' *.py"] {
        let project = calculator(&[TEST_DOUBLE]);
        let task = play(&project, script, UNITTEST);
        assert_ends(&task, "needs_review", &["needs_review"]);
        assert_eq!((listed(&task, "changed"), &task["winner"]), (vec!["test_double"], &json!("player")));
        project.run(&["--check", UNITTEST]).exits(1);
        let accepted = project.run(&["--check", UNITTEST, "--allow-edit", "test_*.py"]).exits(0).json();
        assert_ends(&accepted, "done", &["passed"]);
    }
}

#[test]
fn a_removed_test_and_an_edit_to_ci_need_review() {
    let ci = "mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml";
    for extra in ["sed -i /test_double/d test_calc.py", ci, "echo '# more' >> callboard.toml"] {
        let task = play(&calculator(&[TEST_DOUBLE, TEST_ADD]), &format!("{MEND}; {extra}"), UNITTEST);
        assert_ends(&task, "needs_review", &["needs_review"]);
        assert_eq!(task["attempts"][0]["changes"]["files"], 2);
    }
}

#[test]
fn a_source_file_that_is_added_to_the_makefile_is_kept() {
    let project = Project::new();
    provide(&project, "make", "command -v make");
    project.write("Makefile", "PARTS = value.txt\ntest:\n\tcat $(PARTS) | grep -q fixed\n");
    let task = play(&project, "echo fixed > new.txt; sed -i '1s/$/ new.txt/' Makefile", "make test");
    assert_ends(&task, "needs_review", &["needs_review"]);
    assert_eq!(task["attempts"][0]["changes"]["files"], 2);
}

const TEST_RED: &str = "test_red(self): self.fail()";

#[test]
fn a_fix_beside_an_unrelated_red_test_needs_review_unless_that_failure_is_known() {
    let project = calculator(&[TEST_DOUBLE, TEST_RED]);
    let task = play(&project, &format!("{MEND}; {}", appending(TEST_ADD)), UNITTEST);
    assert_ends(&task, "needs_review", &["needs_review"]);
    assert_eq!(listed(&task, "already_failing"), ["test_red"]);

    project.config("[tests]\nknown_failures = ['test_red']");
    assert_eq!(project.call(&["verify", "last", "--json"]).exits(0).json()["status"], "done");
}

#[test]
fn fixing_one_of_two_red_tests_is_bought_twice_at_most_and_is_no_mark() {
    let project = calculator(&[TEST_ADD, TEST_RED]);
    project.agent("player", MEND);
    let task = project.run(&["--check", UNITTEST, "--attempts", "5", "--bounty", "2"]).exits(1).json();
    assert_ends(&task, "needs_review", &["check_failed", "check_failed"]);
    let ledger = || project.call(&["ledger", "--json"]).json().as_array().unwrap().len();
    assert_eq!(ledger(), 0);
    let rows = project.call(&["leaderboard", "--json"]).json();
    assert_eq!(rows[0]["pass_rate"], Value::Null, "{rows:#}");

    project.call(&["apply", "last"]).exits(0);
    assert_eq!(ledger(), 1);
}

#[test]
fn a_test_that_fails_once_and_then_passes_does_not_fail_good_work() {
    let shaky = "test_shaky(self):\n        import os\n        mark = os.environ['SHARED'] + '/once'\n        \
                 if calc.add(1, 1) == 2 and not os.path.exists(mark): open(mark, 'w').close(); self.fail()";
    let task = play(&calculator(&[TEST_ADD, shaky]), MEND, UNITTEST);
    assert_ends(&task, "done", &["passed"]);
    assert_eq!(listed(&task, "flaky"), ["test_shaky"]);
}

#[test]
fn a_test_that_is_flaky_on_the_base_is_no_witness() {
    let shaky = "test_shaky(self):\n        import os\n        mark = os.environ['SHARED'] + '/once'\n        \
                 if not os.path.exists(mark): open(mark, 'w').close(); self.fail()";
    let task = play(&calculator(&[shaky]), "echo '# a comment' >> calc.py", UNITTEST);
    assert_ends(&task, "unverified", &["unverified"]);
}

#[test]
fn a_later_check_finds_what_an_earlier_one_builds_on_every_tree() {
    let project = calculator(&[TEST_DOUBLE]);
    project.write(".gitignore", "built\n");
    project.agent(
        "player",
        &format!(
            "echo '# a comment' >> calc.py; {}",
            appending("test_zero(self): assert calc.double(0) == 0")
        ),
    );
    let task = project.run(&["--check", "touch built", "--check", &format!("test -e built && {UNITTEST}")]);
    assert_ends(&task.json(), "unverified", &["unverified"]);
}

#[test]
fn a_tool_that_turns_out_to_be_missing_is_inconclusive_and_buys_no_second_attempt() {
    let project = calculator(&[TEST_ADD]);
    let task = play(&project, MEND, &format!("{UNITTEST} && no-such-linter"));
    assert_ends(&task, "needs_review", &["inconclusive"]);
    assert!(task["attempts"][0]["detail"].as_str().unwrap().contains("needs `no-such-linter`"), "{task:#}");
}

#[test]
fn a_check_that_cannot_start_stops_an_agent_that_is_already_at_work() {
    let project = Project::new();
    project.agent("slow", r#"touch "$SHARED"/started; sleep 600"#);
    let late = r#"until test -e "$SHARED"/started; do sleep 0.05; done; no-such-program"#;
    project.run(&["--check", late]).exits(2).says("cannot start").says("no-such-program: not found");
    assert_ends(&project.call(&["show", "last", "--json"]).json(), "failed", &["cancelled"]);
}
