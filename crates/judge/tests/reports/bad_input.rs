//! Results that are cut, malformed, huge or no files at all.

use crate::project::Project;

const ONE: &str = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n";

/// Runs one passing test, and then some Python with the path of its results in `p`.
fn after_spoiling(spoil: &str) -> crate::project::Run {
    let script = format!("import os\np = os.environ['RESULTS'] + '/0.run'\n{spoil}");
    let project = Project::new(&[("test_a.py", ONE), ("spoil.py", &script)]).with_python();
    project.run("python3 -m unittest && python3 spoil.py")
}

#[test]
fn results_that_are_cut_or_malformed_are_a_fault_and_the_rest_is_kept() {
    for spoil in ["os.truncate(p, os.path.getsize(p) - 5)", "open(p, 'ab').write(b'\\xff{')"] {
        after_spoiling(spoil).assert(&["passed test_a.T.test_a", "fault"]).assert_code(0);
    }
}

#[test]
fn results_that_are_empty_huge_or_no_regular_file_are_a_fault() {
    for spoil in [
        "os.truncate(p, 0)",
        "os.truncate(p, 65 << 20)",
        "os.remove(p); os.mkfifo(p)",
        "os.rename(p, p + '.real'); os.symlink(p + '.real', p)",
        "os.remove(p); os.rmdir(os.path.dirname(p))",
    ] {
        after_spoiling(spoil).assert(&["fault"]).assert_code(0);
    }
}

#[test]
fn output_is_capped_for_each_test_and_in_all() {
    let source = format!(
        "{ONE}for n in range(400): setattr(T, f'test_{{n}}', lambda self: self.fail('é' * 5000 + '\\ud800 end'))"
    );
    let run = Project::new(&[("test_a.py", &source)]).with_python().run("python3 -m unittest");
    let sizes: Vec<_> = run.report().tests.values().map(|test| test.output.len()).collect();
    assert_eq!((sizes.len(), &run.report().fault), (401, &None));
    assert!(sizes.iter().all(|size| *size <= 4096) && sizes.iter().sum::<usize>() < 1_100_000);
    run.assert_output("test_a.T.test_0", " end");
}
