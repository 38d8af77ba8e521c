use crate::project::{Project, installed};

const A: &str = r#"package a
import ("fmt"; "testing")
func TestBad(t *testing.T) { t.Error("boom <\"é\">") }
func TestGood(t *testing.T) { fmt.Println("--- PASS: TestForged (0.00s)") }
func TestSkip(t *testing.T) { t.Skip() }
func TestTable(t *testing.T) { t.Run("one two", func(t *testing.T) { t.Parallel() }) }
"#;
const RESULTS: &[&str] = &[
    "failed m/a.TestBad",
    "passed m/a.TestGood",
    "skipped m/a.TestSkip",
    "passed m/a.TestTable",
    "passed m/a.TestTable/one_two",
];

fn project(files: &[(&str, &str)]) -> Project {
    let mut project = Project::new(files).with_path(installed("conda/bin"));
    project.write("go.mod", "module m\n\ngo 1.20\n");
    let cache = installed("go-cache").display().to_string();
    for (name, value) in
        [("GOCACHE", &*cache), ("CGO_ENABLED", "0"), ("GOPROXY", "off"), ("GOTOOLCHAIN", "local")]
    {
        project.env.insert(name.to_owned(), value.to_owned());
    }
    project
}

#[test]
#[ignore = "needs Go"]
fn every_way_to_start_it_gives_the_same_results_and_its_usual_output() {
    let project = project(&[("a/a_test.go", A), ("none/none.go", "package none\nfunc F() int { return 1 }")]);
    for (command, shown, hidden) in [
        ("go test -failfast ./...", "boom <\"é\">\n", "TestSkip"),
        ("go test -cover -bench . ./...", "coverage:", "TestSkip"),
        ("cd a && go test -v", "--- SKIP: TestSkip", "Action"),
        ("go -C a test -json", r#""Action":"skip""#, "\n--- SKIP"),
        ("go test -C a -race=false .", "FAIL\tm/a", "=== RUN"),
    ] {
        let run = project.run(command);
        run.assert(RESULTS).assert_code(1).assert_output("m/a.TestBad", "boom");
        run.assert_source("m/a.TestTable/one_two", "m/a", "a/a_test.go", "TestTable");
        assert!(run.stdout.contains(shown) && !run.stdout.contains(hidden), "{}", run.stdout);
    }
    assert_eq!(project.run("go vet ./none && go test -list . ./a").report, None);
}

#[test]
#[ignore = "needs Go"]
fn a_second_run_does_not_come_from_the_cache() {
    let project = project(&[("a/a_test.go", A)]);
    let run = project.run("go test -run Good ./a && go test -run Good ./a");
    assert!(!run.assert_code(0).stdout.contains("cached"), "{}", run.stdout);
}

#[test]
#[ignore = "needs Go"]
fn a_package_that_does_not_build_or_start_is_unloaded() {
    let project = project(&[("a/a_test.go", A)]);
    for code in ["var x = missing", "func init() { panic(\"missing\") }"] {
        project.write("a/a.go", &format!("package a\n{code}\n"));
        project.run("go test ./...").assert(&["unloaded m/a"]).assert_code(1).assert_output("m/a", "missing");
    }
}

#[test]
#[ignore = "needs Go"]
fn an_early_exit_is_a_fault() {
    let project =
        project(&[("a/a_test.go", A), ("a/a.go", "package a\nimport \"os\"\nfunc init() { os.Exit(0) }\n")]);
    project.run("go test ./...").assert(&["fault"]).assert_code(0);
}

#[test]
#[ignore = "needs Go"]
fn the_test_in_which_a_package_dies_has_failed() {
    for death in ["panic(1)", "os.Exit(1)", "time.Sleep(time.Hour)"] {
        let source = format!(
            "package a\nimport (\"os\"; \"testing\"; \"time\")\nvar _, _ = os.Args, time.Now\n\
             func TestA(t *testing.T) {{}}\nfunc TestB(t *testing.T) {{ {death} }}\nfunc TestC(t *testing.T) {{}}\n"
        );
        let run = project(&[("a_test.go", &source)]).run("go test -timeout 3s");
        run.assert(&["passed m.TestA", "failed m.TestB"]).assert_code(1);
    }
}

#[test]
#[ignore = "needs Go"]
fn narrowing_keeps_the_users_filter_and_reaches_later_runners() {
    let project = project(&[("a/a_test.go", A)]);
    let all = project.run("go test ./...");
    project.run_only("go test -run Bad ./a && go test ./a", &all, &["m/a.TestTable/one_two"]).assert(&[
        "failed m/a.TestBad",
        "passed m/a.TestTable",
        "passed m/a.TestTable/one_two",
    ]);
    project.run_only("go test ./a", &all, &[]).assert(&[]).assert_code(0);
}
