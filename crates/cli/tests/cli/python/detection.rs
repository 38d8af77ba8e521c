//! The commands that a Python project gets with no config.

use super::*;

#[test]
fn tests_for_unittest_run_without_pytest_or_an_install() {
    for root in ["src", "lib", "."] {
        Calc::at("home/calc", root).is_judged_rightly(&[]);
    }
}

#[test]
fn doctor_knows_the_commands_of_an_environment_that_is_not_active() {
    let calc = Calc::new();
    calc.project.config("[checks]\ntests.run = 'pytest'");
    assert!(calc.project.call(&["doctor"]).stdout.contains("`pytest` was not found"));
    calc.venv(".venv");
    calc.project.write(".venv/bin/pytest", "");
    assert!(!calc.project.call(&["doctor"]).stdout.contains("was not found"));
}
