//! What the probe must leave as it is.

use std::os::unix::fs::PermissionsExt;

use crate::project::Project;

const ONE: &str = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n";

#[test]
fn a_missing_program_stays_missing() {
    let project = Project::new(&[]).with_python();
    for command in ["pytest", "go test", "cargo test", "node --test", "PATH=${PATH%:*} python3"] {
        let run = project.run(command);
        run.assert_code(127);
        assert!(run.stderr.contains("not found") && run.report.is_none(), "{run:?}");
    }
    assert_eq!(project.run("command -v pytest go cargo").stdout, "");
}

#[test]
fn a_version_managers_shim_that_searches_path_again_does_not_loop() {
    let manager = "#!/bin/sh\nIFS=:\nfor d in $PATH; do\n\
        [ \"$d\" != \"${0%/*}\" ] && [ -x \"$d/python3\" ] && exec \"$d/python3\" \"$@\"\ndone\n";
    let mut project = Project::new(&[("manager/python3", manager), ("test_a.py", ONE)]).with_python();
    let folder = project.checkout.join("manager");
    std::fs::set_permissions(folder.join("python3"), std::fs::Permissions::from_mode(0o755)).unwrap();
    project.env.get_mut("PATH").unwrap().insert_str(0, &format!("{}:", folder.display()));
    project.run("python3 -m unittest").assert(&["passed test_a.T.test_a"]);
}

#[test]
fn a_python_program_keeps_its_own_sitecustomize_and_search_path() {
    let project = Project::new(&[("lib/sitecustomize.py", "mine = 7")]).with_python();
    let program =
        "import sitecustomize, sys, unittest, doctest; print(sitecustomize.mine, 'probe' in str(sys.path))";
    let run = project.run(&format!("PYTHONPATH=lib python3 -c \"{program}\""));
    assert_eq!((&*run.stdout, &*run.stderr, &run.report), ("7 False\n", "", &None));
}

#[test]
fn callboards_own_virtual_environment_needs_neither_path_nor_pythonpath() {
    let line = r#"import os, sys; p = os.environ.get("CALLBOARD_PYTHON_HOOK"); p and exec(compile(open(p).read(), p, "exec"), {"__file__": p, "__name__": "callboard_hook"})"#;
    let project = Project::new(&[("test_a.py", ONE), ("line", line)]).with_python().with_programs(&["cp"]);
    project.run("python3 -m venv --without-pip .venv && cd .venv/lib/*/site-packages && cp ../../../../line hook.pth").assert_code(0);
    for command in ["PYTHONPATH=src .venv/bin/python -m unittest", ".venv/bin/python -m unittest"] {
        project.run(command).assert(&["passed test_a.T.test_a"]).assert_code(0);
    }
}

#[test]
fn a_file_that_shadows_the_runner_gives_no_report() {
    let run =
        Project::new(&[("test_a.py", ONE), ("unittest.py", "")]).with_python().run("python3 -m unittest");
    assert_eq!(run.assert_code(0).report, None);
}
