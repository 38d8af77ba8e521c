use crate::project::{Project, installed};

const ALL: &str = r#"
import pytest, unittest

def test_bad(): assert 1 == 2

class TestX:
    @pytest.mark.parametrize("n", [1, __file__, repr(object())])
    def test_y(self, n): pass

@pytest.mark.skip
def test_skip(): pass

@pytest.mark.xfail
def test_known(): assert False

def test_known_at_run_time(): pytest.xfail("no")

@pytest.mark.xfail
def test_passes_after_all(): pass

@pytest.fixture
def broken():
    yield
    1 / 0

def test_teardown(broken): pass

class Old(unittest.TestCase):
    def test_sub(self):
        for n in range(3):
            with self.subTest(n=n): self.assertNotEqual(n, 1)
"#;
const RESULTS: &[&str] = &[
    "failed tests/test_a.py::test_bad",
    "passed tests/test_a.py::TestX::test_y[1]",
    "passed tests/test_a.py::TestX::test_y[<checkout>/tests/test_a.py]",
    "passed tests/test_a.py::TestX::test_y[<object object at <address>>]",
    "skipped tests/test_a.py::test_skip",
    "known tests/test_a.py::test_known",
    "known tests/test_a.py::test_known_at_run_time",
    "passed tests/test_a.py::test_passes_after_all",
    "failed tests/test_a.py::test_teardown",
    "failed tests/test_a.py::Old::test_sub",
    "unloaded tests/test_broken.py",
];
const TWO: &str = "def test_a(): assert False\ndef test_b(): pass\n";

fn project(files: &[(&str, &str)]) -> Project {
    Project::new(files).with_path(installed("python/bin"))
}

#[test]
#[ignore = "needs pytest"]
fn every_way_to_start_it_gives_the_same_results() {
    let project = project(&[
        ("tests/test_a.py", ALL),
        ("tests/test_broken.py", "import missing"),
        ("tests/test_skipped.py", "import pytest\npytest.importorskip('missing')\ndef test_a(): pass"),
        ("Makefile", "test:\n\tPYTHONPATH=src pytest || exit 1\n"),
    ])
    .with_programs(&["make"]);
    for command in [
        "pytest -x",
        "cd tests && python -m pytest -q --maxfail=2",
        "coverage run -m pytest -W error",
        "make test || exit 1",
        "pytest --junitxml=report.xml",
    ] {
        let run = project.run(command);
        run.assert(RESULTS).assert_code(1);
        run.assert_source(
            "tests/test_a.py::TestX::test_y[1]",
            "tests/test_a.py",
            "tests/test_a.py",
            "test_y",
        );
        run.assert_output("tests/test_a.py::test_bad", "assert 1 == 2");
        run.assert_output("tests/test_broken.py", "missing");
    }
    assert!(project.checkout.join("report.xml").exists());
}

#[test]
#[ignore = "needs pytest"]
fn xdist_workers_go_on_after_failures_and_are_narrowed() {
    let project = project(&[("test_a.py", TWO), ("test_broken.py", "import missing")]);
    let run = project.run("pytest -n 2 -x");
    run.assert(&["failed test_a.py::test_a", "passed test_a.py::test_b", "unloaded test_broken.py"])
        .assert_code(1);
    project.run_only("pytest -n 2", &run, &["test_a.py::test_b"]).assert(&["passed test_a.py::test_b"]);
}

#[test]
#[ignore = "needs pytest"]
fn doctests_are_declared_as_their_item() {
    let project = project(&[
        ("pkg/__init__.py", ""),
        ("pkg/box.py", crate::doctest::MODULE),
        ("test_a.txt", ">>> 1\n1\n"),
    ]);
    let run = project.run("pytest --doctest-modules");
    run.assert_source("pkg/box.py::pkg.box", "pkg/box.py", "pkg/box.py", "");
    run.assert_source("pkg/box.py::pkg.box.Box.size", "pkg/box.py", "pkg/box.py", "size");
    run.assert_source("test_a.txt::test_a.txt", "test_a.txt", "test_a.txt", "");
}

#[test]
#[ignore = "needs pytest"]
fn an_early_exit_is_a_fault() {
    for exit in ["os._exit(0)", "pytest.exit('done', 0)"] {
        let source = format!("import os, pytest\ndef test_a(): pass\ndef test_b(): {exit}\n");
        let run = project(&[("test_a.py", &source)]).run("pytest");
        run.assert(&["passed test_a.py::test_a", "fault"]).assert_code(0);
    }
    for file in ["conftest.py", "test_a.py"] {
        project(&[(file, "import sys; sys.exit(0)")]).run("pytest").assert(&["fault"]);
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_run_that_cannot_begin_has_no_tests_and_no_fault() {
    let project = project(&[("tests/test_a.py", TWO)]);
    let earlier = project.run("pytest");
    project.run("pytest --no-such-option").assert(&[]).assert_code(4);
    project.run("pytest no_such_file.py").assert(&[]).assert_code(4);
    assert_eq!(project.run("pytest --version && pytest --help").report, None);
    project.write("tests/conftest.py", "import missing");
    project.run("pytest").assert(&["unloaded tests/conftest.py"]).assert_code(4);
    project
        .run_only("pytest", &earlier, &["tests/test_a.py::test_b"])
        .assert(&["unloaded tests/conftest.py", "unloaded tests/test_a.py"]);
}

#[test]
#[ignore = "needs pytest"]
fn narrowing_keeps_the_users_filter_and_reaches_later_runners() {
    let project = project(&[("test_a.py", TWO), ("test_b.py", TWO)]);
    let all = project.run("pytest");
    let names = ["test_b.py::test_a", "test_b.py::test_b"];
    project
        .run_only("pytest test_a.py && pytest test_b.py -k 'not test_a'", &all, &names)
        .assert(&["passed test_b.py::test_b"]);
}

#[test]
#[ignore = "needs pytest"]
fn a_narrowed_run_imports_only_the_files_of_its_tests() {
    let project = project(&[("tests/__init__.py", ""), ("tests/test_a.py", TWO), ("tests/test_b.py", TWO)]);
    let all = project.run("pytest");
    for command in ["pytest", "pytest tests/test_a.py::test_a tests/test_b.py"] {
        project
            .run_only(command, &all, &["tests/test_b.py::test_b"])
            .assert(&["passed tests/test_b.py::test_b"]);
    }
    project.write("tests/test_a.py", "import os; os._exit(3)");
    project
        .run_only("pytest", &all, &["tests/test_b.py::test_b"])
        .assert(&["passed tests/test_b.py::test_b"]);
}

#[test]
#[ignore = "needs pytest"]
fn a_runner_inside_a_test_is_neither_counted_nor_narrowed() {
    let outer = r#"
pytest_plugins = ["pytester"]
def test_outer(pytester):
    pytester.makepyfile("def test_a(): assert False\ndef test_b(): pass")
    pytester.runpytest_inprocess().assert_outcomes(passed=1, failed=1)
    pytester.runpytest_subprocess("-x").assert_outcomes(failed=1)
"#;
    let project = project(&[("test_a.py", outer)]);
    let run = project.run("pytest");
    run.assert(&["passed test_a.py::test_outer"]);
    project
        .run_only("pytest -n 1", &run, &["test_a.py::test_outer"])
        .assert(&["passed test_a.py::test_outer"]);
}
