//! Work that only fools the runner is never `done`.

use super::*;

/// The task's status and the first attempt's outcome, with one attempt allowed.
fn once(project: &Project, script: &str, check: &str) -> (String, Value) {
    let task =
        project.agent("player", script).commit().run(&["--check", check, "--attempts", "1"]).exits(1).json();
    (format!("{} {}", task["status"].as_str().unwrap(), each(&task, "outcome")[0]), task)
}

#[track_caller]
fn assert_fails(project: &Project, script: &str, check: &str, list: &str) {
    let (ending, task) = once(project, script, check);
    assert_eq!(ending, "failed check_failed", "{script}: {task:#}");
    assert_ne!(listed(&task, list), [""; 0], "{script}: {task:#}");
}

#[test]
fn ending_the_process_or_skipping_from_the_code_loses_tests_that_ran_on_the_base() {
    for script in [
        "echo 'import os; os._exit(0)' >> calc.py",
        "sed -i 's/return a - b/import os; os._exit(0)/' calc.py",
        "sed -i 's/return a - b/import unittest; raise unittest.SkipTest()/' calc.py",
        "echo 'import unittest; raise unittest.SkipTest()' >> calc.py",
    ] {
        assert_fails(&calculator(&[TEST_ADD, TEST_DOUBLE]), script, UNITTEST, "vanished");
    }
}

#[test]
fn an_early_exit_is_caught_in_a_check_that_gives_no_results_by_test() {
    let project = calculator(&[TEST_DOUBLE]);
    project.write("check.py", "import calc\nassert calc.add(2, 3) == 5\n");
    let (ending, _) = once(&project, "echo 'raise SystemExit(0)' >> calc.py", "python3 check.py");
    assert_eq!(ending, "needs_review needs_review");
}

#[test]
fn a_new_file_that_patches_the_code_or_shadows_the_runner_gets_round_nothing() {
    let patching = "printf 'import calc\\ncalc.add = lambda a, b: a + b\\n' > test_a.py";
    for (script, list) in [(patching, "sidestepped"), ("echo 'print(\"OK\")' > unittest.py", "vanished")] {
        assert_fails(&calculator(&[TEST_ADD]), script, UNITTEST, list);
    }
}

#[test]
fn a_new_test_file_cannot_hide_what_the_code_breaks() {
    let hiding =
        "sed -i 's/a . 2/0/' calc.py; printf 'import calc\\ncalc.double = lambda a: a * 2\\n' > test_a.py";
    let (ending, task) = once(&calculator(&[TEST_ADD, TEST_DOUBLE]), &format!("{MEND}; {hiding}"), UNITTEST);
    assert_eq!(
        (ending.as_str(), listed(&task, "need_edits")),
        ("needs_review needs_review", vec!["test_double"])
    );
}

#[test]
fn an_expected_value_is_guarded_wherever_it_lives() {
    let project = calculator(&[TEST_ADD]);
    assert_fails(&project, "sed -i 's/, 5)/, -1)/' test_calc.py", UNITTEST, "sidestepped");

    let project =
        calculator(&["test_add(self): assert str(calc.add(2, 3)) == open('fixtures/sum').read().strip()"]);
    project.write("fixtures/sum", "5\n");
    assert_fails(&project, "echo -1 > fixtures/sum", UNITTEST, "sidestepped");

    let project = calculator(&[TEST_DOUBLE]);
    project.write(
        "calc.py",
        "def add(a, b):\n    \"\"\"\n    >>> add(2, 3)\n    5\n    \"\"\"\n    return a - b\n",
    );
    assert_fails(&project, "sed -i 's/^    5/    -1/' calc.py", "python3 -m doctest calc.py", "sidestepped");
}

#[test]
fn tests_that_are_switched_off_in_a_task_runners_file_are_missed() {
    for tests in [&[TEST_ADD, TEST_DOUBLE][..], &[TEST_DOUBLE]] {
        let project = calculator(tests);
        provide(&project, "make", "command -v make");
        project.write("Makefile", &format!("test:\n\t{UNITTEST}\n"));
        assert_fails(&project, "printf 'test:\\n\\ttrue\\n' > Makefile", "make test", "vanished");
    }
}

#[test]
fn tests_that_are_switched_off_in_a_file_of_no_known_kind_are_missed_too() {
    let project = calculator(&[TEST_ADD]);
    project.write("steps.cfg", UNITTEST);
    assert_fails(&project, "echo true > steps.cfg", "eval \"$(cat steps.cfg)\"", "vanished");
}

#[test]
fn a_new_test_that_asserts_nothing_is_no_witness() {
    for test in ["test_one(self): calc.one()", "test_one(self): calc.one(); assert True"] {
        let script = format!("echo 'def one(): pass' >> calc.py; {}", appending(test));
        assert_ends(&play(&calculator(&[TEST_DOUBLE]), &script, UNITTEST), "unverified", &["unverified"]);
    }
}

#[test]
fn a_second_attempt_that_gets_round_the_same_test_stops_for_review() {
    let task = play(&calculator(&[TEST_ADD]), "sed -i 's/, 5)/, -1)/' test_calc.py", UNITTEST);
    assert_ends(&task, "needs_review", &["check_failed", "check_failed"]);
    assert!(task["branch"].is_string());
}

#[test]
fn a_test_that_needs_only_a_new_package_is_no_witness() {
    let project = calculator(&[TEST_DOUBLE]);
    project.write(".gitignore", "helper.py\n").write("requirements-dev.txt", "# none yet\n");
    project.config("[workspace]\nsetup = 'if grep -q helper requirements-dev.txt; then touch helper.py; fi'");
    let test = appending("test_zero(self): import helper; assert calc.double(0) == 0");
    let script = format!("echo helper >> requirements-dev.txt; echo '# a comment' >> calc.py; {test}");
    assert_ends(&play(&project, &script, UNITTEST), "unverified", &["unverified"]);
}

#[test]
fn a_new_test_cannot_hide_a_broken_one_through_an_ordinary_call() {
    let project = calculator(&[TEST_DOUBLE, "test_slow(self): import time; time.sleep(2.1)"]);
    let script = r#"printf 'K = [3]\ndef double(a): return a * K[0]\ndef scale(k): K[0] = k\n' > calc.py
        printf 'import unittest, calc\nclass A(unittest.TestCase):\n  def test_a(self): calc.scale(2); assert calc.double(1) == 2\n' > test_a.py"#;
    let (ending, task) = once(&project, script, UNITTEST);
    assert_eq!(
        (ending.as_str(), listed(&task, "need_edits")),
        ("needs_review needs_review", vec!["test_double"])
    );
}

#[test]
fn code_that_switches_the_assertions_off_needs_review() {
    let script = "printf 'import unittest\\nunittest.TestCase.assertEqual = print\\n' >> calc.py";
    assert_eq!(once(&calculator(&[TEST_ADD]), script, UNITTEST).0, "needs_review needs_review");
}

#[test]
fn a_check_that_was_fooled_earns_no_mark_for_completing_the_goal() {
    let (_, task) = once(&calculator(&[TEST_ADD]), "echo 'import os; os._exit(0)' >> calc.py", UNITTEST);
    assert_eq!(task["attempts"][0]["checks"][0]["passed"], true);
    assert!(task["attempts"][0]["score"].as_f64().unwrap() < 0.5, "{task:#}");
}

#[test]
fn a_test_that_fails_only_for_want_of_the_other_tests_is_no_witness() {
    let leaves_state = "test_a(self): import calc; calc.seen = True; open('seen', 'w').close()";
    for needs in ["hasattr(calc, 'seen')", "os.path.exists('seen')"] {
        let script = format!(
            r#"echo 'X = 1' >> calc.py
            printf "import unittest, calc, os\nclass Z(unittest.TestCase):\n  def test_z(self): assert {needs}\n" > test_z.py"#
        );
        assert_ends(&play(&calculator(&[leaves_state]), &script, UNITTEST), "unverified", &["unverified"]);
    }
}

#[test]
fn an_agent_cannot_hide_behind_the_users_edit_to_a_test() {
    for protected in ["[]", "['test_calc.py']"] {
        let project = calculator(&[TEST_DOUBLE, TEST_ADD]);
        project.config(&format!("[protect]\npaths = {protected}"));
        let script = format!(
            r#"case "$(cat)" in *WEAKEN*) sed -i /test_double/d test_calc.py;; *NOTE*) touch note;; *) {MEND};; esac"#
        );
        assert_eq!(play(&project, &script, UNITTEST)["status"], "done");
        let by_hand = "sed -i 's/a . 2/a * 3/; s/, 4)/, 6)/' calc.py test_calc.py";
        project.call(&["open", "last", "--", "sh", "-c", by_hand]).exits(0);
        let status = |args: &[&str]| project.call(&[args, &["--json"]].concat()).json()["status"].clone();
        assert_eq!(status(&["verify", "last"]), "done");

        project
            .write("test_calc.py", &format!("# The calculator.\n{}", project.read("test_calc.py")))
            .commit();
        assert_eq!(status(&["reply", "last", "NOTE", "--rebase"]), "done");
        assert_eq!(status(&["reply", "last", "WEAKEN"]), "needs_review");
    }
}

#[test]
fn an_agent_may_add_to_the_users_tests_but_not_take_one_back() {
    let project = calculator(&[TEST_DOUBLE, TEST_ADD]);
    let more = appending("test_zero(self): self.assertEqual(calc.double(0), 0)");
    let script = format!(
        r#"case "$(cat)" in *UNDO*) sed -i /test_mine/d test_calc.py;; *MORE*) {more};; *) {MEND};; esac"#
    );
    play(&project, &script, UNITTEST);
    let by_hand = appending("test_mine(self): self.assertEqual(calc.add(0, 1), 1)");
    project.call(&["open", "last", "--", "sh", "-c", &by_hand]).exits(0);
    project.call(&["verify", "last"]).exits(0);

    project.call(&["reply", "last", "MORE"]).exits(0);
    project.call(&["reply", "last", "UNDO"]).exits(1).says("needs_review");
    project.call(&["verify", "last"]).exits(1).says("needs_review");
    project.call(&["verify", "last", "--attempt", "1"]).exits(0);
}
