use crate::project::Project;

const ALL: &str = r#"
import unittest
import code_under_test

class T(unittest.TestCase):
    def test_bad(self): self.assertEqual(1, 2)
    def test_good(self): pass
    @unittest.skip("no")
    def test_skip(self): pass
    @unittest.expectedFailure
    def test_known(self): self.fail()
    def test_sub(self):
        for n in range(3):
            with self.subTest(n=n): self.assertNotEqual(n, 1)

if __name__ == "__main__":
    unittest.main()
"#;
const RESULTS: &[&str] = &[
    "failed test_all.T.test_bad",
    "passed test_all.T.test_good",
    "skipped test_all.T.test_skip",
    "known test_all.T.test_known",
    "failed test_all.T.test_sub",
];
const ONE: &str = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n";

fn project() -> Project {
    Project::new(&[("test_all.py", ALL), ("code_under_test.py", "")]).with_python()
}

#[test]
fn every_way_to_start_it_gives_the_same_results() {
    let project = project();
    let own_runner = "python3 -c 'import unittest as u, sys
sys.exit(not u.TextTestRunner(failfast=True).run(u.TestLoader().discover(\".\")).wasSuccessful())'";
    for command in [
        "python3 -m unittest",
        "python3 -m unittest -f test_all",
        "python3 test_all.py",
        "python3 -m test_all",
        "PYTHONPATH=. python3 -W error -m unittest discover -b",
        own_runner,
    ] {
        let run = project.run(command);
        run.assert(RESULTS).assert_code(1);
        run.assert_source("test_all.T.test_sub", "test_all", "test_all.py", "test_sub");
        run.assert_output("test_all.T.test_bad", "1 != 2");
        run.assert_output("test_all.T.test_sub", "n=1");
        assert!(run.stderr.contains("Ran 5 tests"), "{}", run.stderr);
    }
}

#[test]
fn a_module_that_cannot_be_imported_is_unloaded_under_the_suite_of_its_tests() {
    let project = Project::new(&[("tests/__init__.py", ""), ("tests/test_b.py", ONE)]).with_python();
    for source in ["import missing", "raise ValueError('missing')"] {
        project.write("tests/test_a.py", source);
        for arguments in
            ["", "tests.test_a tests.test_b", "tests/test_a.py tests.test_b", "tests.test_a.T tests.test_b"]
        {
            let run = project.run(&format!("python3 -B -m unittest {arguments}"));
            run.assert(&["unloaded tests.test_a", "passed tests.test_b.T.test_a"]).assert_code(1);
            run.assert_output("tests.test_a", "missing");
        }
    }
}

#[test]
fn a_script_that_cannot_import_is_unloaded() {
    let project = project();
    project.write("code_under_test.py", "import missing");
    project.run("python3 test_all.py").assert(&["unloaded test_all"]).assert_code(1);
}

#[test]
fn a_failed_class_fixture_is_unloaded_and_a_skipped_module_is_missing() {
    let fixture = format!("{ONE}    @classmethod\n    def setUpClass(cls): 1 / 0\n");
    let skipped = format!("{ONE}raise unittest.SkipTest('no')");
    let project = Project::new(&[("test_a.py", &fixture), ("test_b.py", &skipped)]).with_python();
    project.run("python3 -m unittest").assert(&["unloaded test_a"]).assert_code(1);
}

#[test]
fn an_early_exit_is_a_fault() {
    let project = project();
    for (code, command) in [
        ("import os; os._exit(0)", "python3 -B -m unittest"),
        ("import os; os._exit(0)", "python3 -B test_all.py"),
        ("import sys; sys.exit(0)", "python3 -B -m unittest test_all"),
        ("import sys; sys.exit(0)", "python3 -B test_all.py"),
    ] {
        project.write("code_under_test.py", code);
        project.run(command).assert(&["fault"]).assert_code(0);
    }
}

#[test]
fn the_results_before_an_exit_or_a_stop_are_kept() {
    for (stop, last) in
        [("import os; os._exit(0)", None), ("self._outcome.result.stop()", Some("passed test_a.T.test_b"))]
    {
        let source = format!("{ONE}    def test_b(self): {stop}\n    def test_c(self): pass\n");
        let expected: Vec<_> = ["passed test_a.T.test_a", "fault"].into_iter().chain(last).collect();
        Project::new(&[("test_a.py", &source)]).with_python().run("python3 -m unittest").assert(&expected);
    }
}

#[test]
fn a_runner_inside_a_test_is_neither_counted_nor_narrowed() {
    let outer = r#"
import subprocess, unittest
class T(unittest.TestCase):
    def test_outer(self):
        import test_all
        result = unittest.TextTestRunner().run(unittest.TestLoader().loadTestsFromModule(test_all))
        self.assertEqual(result.testsRun, 5)
        child = subprocess.run(["python3", "-m", "unittest", "-f", "test_all"], capture_output=True)
        self.assertIn(b"Ran 1 test", child.stderr)
"#;
    let project = project();
    project.write("outer.py", outer);
    let run = project.run("python3 -m unittest outer");
    run.assert(&["passed outer.T.test_outer"]);
    project
        .run_only("python3 -m unittest outer", &run, &["outer.T.test_outer"])
        .assert(&["passed outer.T.test_outer"]);
}

#[test]
fn a_narrowed_run_reaches_every_runner_of_the_command() {
    let project = project();
    project.write("other.py", ONE);
    let all = project.run("python3 test_all.py; python3 -m unittest other");
    let command = "python3 test_all.py && python3 -m unittest other";
    project.run_only(command, &all, &["other.T.test_a"]).assert(&["passed other.T.test_a"]);
    project
        .run_only(command, &all, &["test_all.T.test_bad", "other.T.test_a"])
        .assert(&["failed test_all.T.test_bad", "passed other.T.test_a"]);
}

#[test]
fn a_test_that_runs_twice_is_numbered() {
    let project = Project::new(&[("sub/test_a.py", ONE)]).with_python();
    let command = "cd sub && python3 -m unittest && python3 -m unittest";
    let both = ["passed test_a.T.test_a", "passed test_a.T.test_a #2"];
    let run = project.run(command);
    run.assert(&both).assert_source("test_a.T.test_a", "test_a", "sub/test_a.py", "test_a");
    project.run_only(command, &run, &["test_a.T.test_a #2"]).assert(&both);
}

#[test]
fn a_name_with_the_checkouts_path_is_stable_and_can_be_selected() {
    let source = format!("{ONE}setattr(T, 'test_' + __file__, lambda self: None)");
    let project = Project::new(&[("test_a.py", &source)]).with_python();
    let all = project.run("python3 -m unittest");
    let run = project.run_only("python3 -m unittest", &all, &["test_a.T.test_<checkout>/test_a.py"]);
    assert_eq!(run.test("test_a.T.test_<checkout>/test_a.py").file.as_deref(), Some("test_a.py"));
}

#[test]
fn asking_for_help_starts_no_run() {
    assert_eq!(project().run("python3 -m unittest --help").report, None);
}
