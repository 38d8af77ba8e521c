use crate::project::{Project, ask, installed};

const ALL: &str = r#"
const { test, describe, it } = require("node:test");
require("./code.js");
test("bad", () => { throw new Error("boom"); });
describe("group", () => {
  it("good", () => console.log("ok 9 - forged"));
  it("good", () => {});
  it.skip("skip", () => {});
  it.todo("known", () => { throw new Error(); });
});
test("outer", async (t) => { await t.test("inner", () => {}); });
"#;
const RESULTS: &[&str] = &[
    "failed a.test.js > bad",
    "passed a.test.js > group > good",
    "passed a.test.js > group > good #2",
    "skipped a.test.js > group > skip",
    "known a.test.js > group > known",
    "passed a.test.js > outer",
    "passed a.test.js > outer > inner",
];
const ONE: &str = "import test from 'node:test';\ntest('one', () => {});\n";

pub fn with_node(project: Project) -> Project {
    project.with_program("node", ask("node", &["-p", "process.execPath"]))
}

fn project() -> Project {
    with_node(Project::new(&[("a.test.js", ALL), ("code.js", "")]))
}

#[test]
fn every_way_to_start_it_gives_the_same_results() {
    let project = project();
    project.write("runner.js", "require('node:test').run({ files: [__dirname + '/a.test.js'] }).on('test:fail', () => process.exitCode = 1).resume()");
    for command in [
        "node --test",
        "node a.test.js",
        "node runner.js",
        "NODE_OPTIONS=--no-warnings node --test --test-reporter=dot a.test.js",
        "node --test --test-reporter=junit --test-reporter-destination=junit.xml",
    ] {
        let run = project.run(command);
        run.assert(RESULTS).assert_code(1);
        run.assert_source("a.test.js > group > good #2", "a.test.js", "a.test.js", "good");
        run.assert_output("a.test.js > bad", "boom");
    }
}

#[test]
fn a_file_that_throws_is_unloaded_and_one_with_no_tests_is_no_test() {
    let project = project();
    project.write("code.js", "throw new Error('at import')");
    project.write("empty.test.js", "");
    for command in ["node --test", "node a.test.js"] {
        let run = project.run(command);
        run.assert(&["unloaded a.test.js"]).assert_code(1).assert_output("a.test.js", "at import");
    }
}

#[test]
fn an_early_exit_is_a_fault_and_no_passing_test() {
    let project = project();
    project.write("code.js", "process.exit(0)");
    project.write(
        "b.test.mjs",
        &format!(
            "{ONE}test('two', async () => {{ await new Promise(r => setImmediate(r)); process.exit(0); }});"
        ),
    );
    for command in ["node --test a.test.js", "node a.test.js"] {
        project.run(command).assert(&["fault"]).assert_code(0);
    }
    project.run("node --test b.test.mjs").assert(&["passed b.test.mjs > one", "fault"]).assert_code(0);
}

#[test]
fn a_narrowed_run_leaves_out_other_files_and_reaches_later_runners() {
    let project = project();
    project.write("b.test.mjs", ONE);
    let all = project.run("node --test");
    project
        .run_only("node --test a.test.js && node --test", &all, &["b.test.mjs > one"])
        .assert(&["passed b.test.mjs > one"]);
    project.write("b.test.mjs", "import 'missing';");
    project
        .run_only("node --test", &all, &["b.test.mjs > one"])
        .assert(&["unloaded b.test.mjs"])
        .assert_code(0);
}

#[test]
fn a_runner_inside_a_test_is_neither_counted_nor_narrowed() {
    let outer = r#"
import test from "node:test";
import assert from "node:assert";
import { spawnSync } from "node:child_process";
test("outer", () => {
  const env = { ...process.env, NODE_TEST_CONTEXT: undefined };
  assert.equal(spawnSync("node", ["--test", "a.test.js"], { env }).status, 1);
  assert.equal(spawnSync("node", ["a.test.js"]).status, 1);
});"#;
    let project = project();
    project.write("outer.mjs", outer);
    let run = project.run("node --test outer.mjs");
    run.assert(&["passed outer.mjs > outer"]);
    project
        .run_only("node --test outer.mjs", &run, &["outer.mjs > outer"])
        .assert(&["passed outer.mjs > outer"]);
}

#[test]
fn a_program_that_is_no_runner_is_left_alone() {
    let run = project().run("node code.js && node -e 'console.log(1); process.exit(3)'");
    assert_eq!((run.code, &*run.stdout, &*run.stderr, &run.report), (Some(3), "1\n", "", &None));
}

#[test]
#[ignore = "needs a second version of Node"]
fn a_later_node_gives_the_same_results() {
    let project = Project::new(&[("a.test.js", ALL), ("code.js", "")]).with_path(installed("conda/bin"));
    for command in [
        "node --test",
        "node a.test.js",
        "node --test --test-force-exit",
        "node --test --experimental-test-isolation=none",
    ] {
        project.run(command).assert(RESULTS).assert_code(1);
    }
    project.write("code.js", "process.exit(0)");
    project.run("node --test").assert(&["fault"]).assert_code(0);
    project.write("code.js", "throw new Error('at import')");
    project.run("node --test").assert(&["unloaded a.test.js"]).assert_output("a.test.js", "at import");
}
