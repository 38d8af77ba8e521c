//! Jest, Vitest and Mocha.

use std::os::unix::fs::symlink;

use crate::node_test::with_node;
use crate::project::{Project, installed};

const A: &str = r#"
it("bad", () => { throw new Error("boom"); });
describe("group (1)", () => {
  it("good", () => {});
  it("good", () => {});
  it.skip("skip", () => {});
});
"#;
const RESULTS: &[&str] = &[
    "failed test/a.test.js > bad",
    "passed test/a.test.js > group (1) > good",
    "passed test/a.test.js > group (1) > good #2",
    "skipped test/a.test.js > group (1) > skip",
    "passed test/b.test.js > one",
];
const RUNNERS: [&str; 3] = ["jest", "vitest run --globals", "mocha"];

fn project() -> Project {
    let files = [("package.json", "{}"), ("test/a.test.js", A), ("test/b.test.js", "it('one', () => {});")];
    let project = with_node(Project::new(&files)).with_path(installed("js/node_modules/.bin"));
    symlink(installed("js/node_modules"), project.checkout.join("node_modules")).unwrap();
    project
}

#[test]
#[ignore = "needs Jest, Vitest and Mocha"]
fn each_reports_all_tests_through_npm_despite_bail() {
    let project = project().with_programs(&["npm", "sh"]);
    for script in ["jest --bail -i", "vitest --globals --bail 1", "mocha --bail", "mocha --parallel --jobs 2"]
    {
        let script = format!("NODE_OPTIONS=--no-warnings {script}");
        project.write("package.json", &format!(r#"{{"scripts": {{"test": "{script}"}}}}"#));
        let run = project.run("npm test --offline --no-update-notifier");
        run.assert(RESULTS).assert_code(1);
        run.assert_source("test/a.test.js > group (1) > good", "test/a.test.js", "test/a.test.js", "good");
        run.assert_output("test/a.test.js > bad", "boom");
        assert!(format!("{}{}", run.stdout, run.stderr).contains("boom"), "{run:?}");
    }
}

#[test]
#[ignore = "needs Jest, Vitest and Mocha"]
fn the_users_own_reporters_still_run() {
    let project = project();
    project.write(
        "vitest.config.mjs",
        "export default { test: { reporters: ['junit'], outputFile: 'junit.xml' } }",
    );
    project.run("vitest run --globals").assert(RESULTS);
    assert!(project.checkout.join("junit.xml").exists());
    project.write("mine.js", "module.exports = class { onRunComplete() { console.log('mine'); } }");
    project.write("jest.config.js", "module.exports = { reporters: ['./mine.js'] }");
    assert_eq!(project.run("jest").assert(RESULTS).stdout, "mine\n");
    assert!(project.run("mocha --reporter tap").assert(RESULTS).stdout.contains("not ok 1"));
}

#[test]
#[ignore = "needs Jest and Vitest"]
fn declared_failures_are_known() {
    let project = project();
    for (runner, modifier) in [("jest", "failing"), ("vitest run --globals", "fails")] {
        project.write(
            "c.test.js",
            &format!("it.todo('later'); it.{modifier}('known', () => {{ throw new Error(); }});"),
        );
        project
            .run(&format!("{runner} c.test"))
            .assert(&["known c.test.js > later", "known c.test.js > known"])
            .assert_code(0);
    }
}

#[test]
#[ignore = "needs Jest, Vitest and Mocha"]
fn a_file_that_throws_is_unloaded_and_an_early_exit_is_no_pass() {
    let project = project();
    for runner in RUNNERS {
        let command = format!("{runner} test/b.test.js");
        project.write("test/b.test.js", "throw new Error('at import');");
        project
            .run(&command)
            .assert(&["unloaded test/b.test.js"])
            .assert_code(1)
            .assert_output("test/b.test.js", "at import");
        project.write("test/b.test.js", "it('one', () => process.exit(0));");
        // Vitest turns the exit into an error.
        project.run(&command).assert(&[if runner.starts_with("vitest") {
            "failed test/b.test.js > one"
        } else {
            "fault"
        }]);
    }
    assert_eq!(
        project.run("jest --listTests && vitest list --globals && mocha --version").assert_code(0).report,
        None
    );
}

#[test]
#[ignore = "needs Jest, Vitest and Mocha"]
fn a_narrowed_run_has_only_the_selected_tests_and_reaches_later_runners() {
    let project = project();
    for runner in RUNNERS {
        let all = project.run(runner);
        let command = format!("{runner} test/b.test.js && {runner}");
        let run = project.run_only(&command, &all, &["test/a.test.js > group (1) > good #2"]);
        let ran = run
            .report()
            .tests
            .iter()
            .filter(|(_, test)| test.status != callboard_core::verdict::TestStatus::Skipped);
        let ran: Vec<_> = ran.map(|(name, _)| name.as_str()).collect();
        assert_eq!(
            ran,
            ["test/a.test.js > group (1) > good", "test/a.test.js > group (1) > good #2"],
            "{run:?}"
        );
        assert_eq!(run.assert_code(0).report().fault, None);
    }
}
