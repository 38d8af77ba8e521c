use crate::project::Project;

pub const MODULE: &str = r#"
"""
>>> 1
1
"""
class Box:
    def size(self):
        """
        >>> Box().size()
        2
        """
        return 3

if __name__ == "__main__":
    import doctest
    doctest.testmod()
"#;
const LOADER: &str = "
import doctest, box
def load_tests(loader, tests, pattern):
    tests.addTests([doctest.DocTestSuite(box), doctest.DocFileSuite('guide.txt')])
    return tests
";

fn project() -> Project {
    Project::new(&[("box.py", MODULE), ("guide.txt", ">>> 2\n2\n"), ("test_docs.py", LOADER)]).with_python()
}

#[test]
fn each_docstring_is_a_test_however_it_is_run() {
    let project = project();
    for command in ["python3 -m doctest -o ELLIPSIS box.py guide.txt", "python3 -m unittest"] {
        let run = project.run(command);
        run.assert(&["passed box", "failed box.Box.size", "passed guide.txt"]).assert_code(1);
        run.assert_source("box", "box", "box.py", "");
        run.assert_source("box.Box.size", "box", "box.py", "size");
        run.assert_source("guide.txt", "guide.txt", "guide.txt", "");
        run.assert_output("box.Box.size", "Expected:");
        project.run_only(command, &run, &["guide.txt"]).assert(&["passed guide.txt"]).assert_code(0);
    }
}

#[test]
fn testmod_keeps_its_output_and_its_exit_code() {
    let run = project().run("python3 box.py");
    run.assert(&["passed box", "failed box.Box.size"]).assert_code(0);
    assert!(run.stdout.contains("Expected:"), "{}", run.stdout);
}

#[test]
fn a_module_that_throws_is_unloaded_and_one_that_exits_is_a_fault() {
    let project = project();
    project.write("box.py", "1 / 0");
    project
        .run("python3 -m doctest box.py guide.txt")
        .assert(&["unloaded box", "passed guide.txt"])
        .assert_code(1);
    project.write("box.py", "raise SystemExit(0)");
    project.run("python3 -m doctest box.py guide.txt").assert(&["fault"]).assert_code(0);
}
