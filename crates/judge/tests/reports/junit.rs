//! Runners that write JUnit XML.

use crate::project::{Project, find};

const REPORT: &str = r#"<?xml version="1.0"?>
<testsuites><testsuite name="a.BoxTest">
  <testcase classname="a.BoxTest" name="good(int)[1]"/>
  <testcase classname="a.BoxTest" name="bad()"><failure message="boom">at a.BoxTest</failure></testcase>
  <testcase classname="a.BoxTest" name="skip"><skipped/></testcase>
  <testcase classname="a.Broken" name="initializationError"><error message="no"/></testcase>
</testsuite></testsuites>"#;
const RESULTS: &[&str] = &[
    "passed a.BoxTest.good(int)[1]",
    "failed a.BoxTest.bad()",
    "skipped a.BoxTest.skip",
    "unloaded a.Broken",
];

fn project() -> Project {
    Project::new(&[("old.xml", REPORT), ("src/test/java/a/BoxTest.java", "")])
        .with_programs(&["cp", "mkdir", "mkfifo", "ln"])
}

#[test]
fn only_a_report_that_the_run_wrote_counts() {
    let project = project();
    assert_eq!(
        project.run("echo '<project/>' > pom.xml; mkdir node_modules; cp old.xml node_modules").report,
        None
    );
    let run = project.run("cp old.xml new.xml");
    run.assert(RESULTS).assert_output("a.BoxTest.bad()", "boom");
    run.assert_source("a.BoxTest.good(int)[1]", "a.BoxTest", "src/test/java/a/BoxTest.java", "good");
    assert_eq!(project.run("true").report, None);
    project.run("cp old.xml new.xml").assert(RESULTS);
}

#[test]
fn a_report_is_read_with_colour_codes_a_doctype_or_in_utf_16() {
    let project = project().with_programs(&["iconv"]);
    project.write("coloured", &REPORT.replace("boom", "\x1b[31mboom&#27;[0m&#x0;"));
    project.write("typed", &REPORT.replace("<testsuites>", "<!DOCTYPE testsuites><testsuites>"));
    for command in ["cp coloured a.xml", "cp typed b.xml", "iconv -f UTF-8 -t UTF-16 old.xml > c.xml"] {
        project.run(command).assert(RESULTS).assert_output("a.BoxTest.bad()", "boom");
    }
}

#[test]
fn beside_a_hooked_runner_only_the_reports_of_a_java_build_count() {
    let project = project().with_python();
    project.write("test_a.py", "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n");
    project.run("python3 -m unittest; cp old.xml made.xml").assert(&["passed test_a.T.test_a"]);
    project
        .run("python3 -m unittest; mkdir -p build/test-results/test; cp old.xml build/test-results/test/TEST-a.xml")
        .assert(&[RESULTS, &["passed test_a.T.test_a"]].concat());
}

#[test]
fn a_report_that_is_cut_too_deep_or_no_regular_file_is_a_fault() {
    let project = project();
    project.write("cut", &REPORT[..200]);
    project.write("deep", &format!("{}{}", "<testsuite>".repeat(100_000), "</testsuite>".repeat(100_000)));
    for command in
        ["cp cut a.xml", "cp deep b.xml", ": > TEST-c.xml", "mkfifo TEST-d.xml", "ln -s old.xml junit.xml"]
    {
        project.run(command).assert(&["fault"]);
    }
}

#[test]
#[ignore = "needs PHPUnit"]
fn phpunit_is_asked_for_a_report() {
    let source = r#"<?php
class BoxTest extends PHPUnit\Framework\TestCase {
    function testBad() { $this->assertSame(1, 2); }
    /** @dataProvider sizes */
    function testGood($size) { $this->assertSame(1, $size); }
    static function sizes() { return ["one" => [1]]; }
    function testSkip() { $this->markTestSkipped(); }
}"#;
    let project = Project::new(&[("tests/BoxTest.php", source)]).with_programs(&["php", "phpunit"]);
    let through_php = format!("php -d memory_limit=-1 '{}' tests", find("phpunit").display());
    for command in ["phpunit --stop-on-failure tests", &through_php, "phpunit --log-junit mine.xml tests"] {
        let run = project.run(command);
        run.assert(&[
            "failed BoxTest.testBad",
            r#"passed BoxTest.testGood with data set "one""#,
            "skipped BoxTest.testSkip",
        ]);
        run.assert_code(1).assert_source("BoxTest.testBad", "BoxTest", "tests/BoxTest.php", "testBad");
    }
    project.write("tests/BoxTest.php", &source.replace("$this->assertSame(1, 2)", "exit(0)"));
    project.run("phpunit tests").assert(&["fault"]).assert_code(0);
}
