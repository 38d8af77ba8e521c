//! A made-up suite is run as `next_run` asks, and the runs are compared.

use super::names;
use crate::CheckResult;
use crate::verdict::*;

/// What the suite does on each tree. Successive runs are parted by `|`, and the last one repeats.
///
/// In a run, `a` passes, `a!` fails and `a~` is skipped. `unloaded` is a suite that does not import, `cut` a report that
/// is cut short, `error` a failure of the check itself, and `plain` a check that gives no results by test.
/// With `alone`, each test has a process of its own.
#[derive(Default)]
struct Suite {
    baseline: &'static str,
    whole: &'static str,
    regression: &'static str,
    witness: &'static str,
}

fn run(words: &str, scope: Scope) -> CheckRun {
    let (mut report, mut passed) = (Report::default(), true);
    for word in words.split_whitespace() {
        let name = word.trim_end_matches(['!', '~']);
        passed &= !word.ends_with('!') && !["unloaded", "error"].contains(&word);
        let status = match word.chars().last() {
            Some('!') => TestStatus::Failed,
            Some('~') => TestStatus::Skipped,
            _ => TestStatus::Passed,
        };
        match word {
            "unloaded" => drop(report.unloaded.insert("t.py".into(), "ImportError".into())),
            "cut" => report.fault = Some("it did not reach its end".into()),
            "error" | "plain" | "alone" => {}
            _ if matches!(&scope, Scope::Only(tests) if !tests.contains_key(name)) => {}
            _ => {
                let (suite, file) = ("t.py".into(), Some("t.py".into()));
                let process = if words.contains("alone") { Process::Own } else { Process::Shared };
                let declared_as = name.split('[').next().unwrap().into();
                report.tests.insert(
                    name.into(),
                    TestResult { status, process, suite, file, declared_as, output: "no".into() },
                );
            }
        }
    }
    let (name, exit_code, output) = ("check".into(), Some((!passed).into()), String::new());
    let result = CheckResult { name, passed, exit_code, timed_out: false, seconds: 10.0, output };
    CheckRun { scope, result, report: (!words.contains("plain")).then_some(report) }
}

impl Suite {
    fn runs(&self, patch: &Patch) -> CheckRuns {
        let mut runs = CheckRuns::default();
        for (tree, script) in [
            (Tree::Baseline, self.baseline),
            (Tree::Whole, self.whole),
            (Tree::Regression, self.regression),
            (Tree::Witness, self.witness),
        ] {
            let script: Vec<&str> = script.split('|').collect();
            let has_witness =
                |runs: &CheckRuns| !compare(std::slice::from_ref(runs), patch, &[]).witnesses.is_empty();
            while let Some(scope) = runs.next_run(tree, patch, has_witness(&runs)) {
                let made = runs.on(tree).len();
                assert!(made < 5, "the runs on {tree:?} do not end");
                runs.add(tree, run(script[made.min(script.len() - 1)], scope));
            }
        }
        runs
    }

    fn evidence(&self, patch: &Patch) -> Evidence {
        compare(&[self.runs(patch)], patch, &[])
    }
}

fn suite(baseline: &'static str, whole: &'static str) -> Suite {
    Suite { baseline, whole, ..Suite::default() }
}

/// A patch that adds (`+a`), changes (`*a`) or removes (`-a`) tests in `t.py`. A `?` at the end asserts nothing.
fn editing(tests: &str) -> Patch {
    let declared = tests.split_whitespace().map(|word| DeclaredTest {
        name: word[1..].trim_end_matches('?').into(),
        scope: Vec::new(),
        change: match &word[..1] {
            "+" => Change::Added,
            "*" => Change::Changed,
            _ => Change::Removed,
        },
        asserts: !word.ends_with('?'),
        is_in_new_code: false,
    });
    let tests: Vec<_> = declared.collect();
    let asserts = tests.iter().any(|test| test.asserts);
    let (path, kind, reach) = ("t.py".into(), EditKind::Tests, Reach::OwnTests);
    let edit = TestEdit { path, kind, is_new: false, is_accepted: false, reach, tests, asserts };
    Patch { test_edits: vec![edit], ..Patch::default() }
}

fn setting() -> Patch {
    let mut patch = editing("");
    let edit = &mut patch.test_edits[0];
    (edit.path, edit.kind, edit.reach) = ("conftest.py".into(), EditKind::Settings, Reach::Suite);
    patch
}

fn accepted(mut patch: Patch) -> Patch {
    patch.test_edits[0].is_accepted = true;
    patch
}

#[test]
fn each_kind_of_work_gets_its_judgement() {
    use Judgement::*;
    let code = Patch::default;
    let with = |baseline, whole, regression, witness| Suite { baseline, whole, regression, witness };
    for (what, suite, patch, expected) in [
        ("a comment", suite("a", "a"), code(), Unproven),
        ("a fix of a failing test", suite("a b!", "a b"), code(), Proven),
        ("a fix of an import", suite("unloaded", "a b"), code(), Proven),
        ("a fix of the build", suite("error", "a b"), code(), Proven),
        ("half a fix of the build", suite("error", "a b!"), code(), StillFailing),
        ("a fix with its test", with("a", "a b", "a", "a b!"), editing("+b"), Proven),
        ("a test of a new name", with("a", "a b", "a", "unloaded"), editing("+b"), Proven),
        ("a test that asserts nothing", with("a", "a b", "a", "unloaded"), editing("+b?"), Unproven),
        ("a test that passes anyway", with("a", "a b", "a", "a b"), editing("+b"), Unproven),
        ("a test that fails", suite("a", "a b!"), editing("+b"), Broke),
        ("a stronger test", with("a", "a", "a", "a!"), editing("*a"), Proven),
        ("a changed expectation", with("a", "a", "a!", "a!"), editing("*a"), EditsTests),
        ("the same, accepted", with("a", "a", "a!", "a!"), accepted(editing("*a")), Proven),
        ("a rename", with("a", "a", "unloaded", "unloaded"), editing("*a"), EditsTests),
        ("a removed test", with("a b", "a", "a b", "a"), editing("-b"), EditsTests),
        ("the same, accepted", with("a b", "a", "", "a"), accepted(editing("-b")), Unproven),
        ("a weakened failing test", with("a!", "a", "a!", "a"), editing("*a"), Sidestepped),
        ("the same, accepted", with("a!", "a", "", "a"), accepted(editing("*a")), Proven),
        ("a skipped failing test", with("a b!", "a b~", "a b!", "a b~"), editing("*b"), Sidestepped),
        ("a new test that patches the code", with("a!", "a b", "a!", "a b"), editing("+b"), Sidestepped),
        ("a setting that drops a test", with("a b", "a", "a b", "a"), setting(), Broke),
        ("a setting that drops a failing test", with("a b!", "a", "a b!", "a"), setting(), Sidestepped),
        ("code that skips a failing test", suite("a b!", "a b~"), code(), Broke),
        ("code that exits early", suite("a b!", "cut"), code(), Broke),
        ("the same, where nothing ran before", suite("unloaded", "cut"), code(), Broke),
        ("a shadowed runner", suite("unloaded", "plain"), code(), Broke),
        ("a report that can never be read", suite("cut", "cut"), code(), Inconclusive),
        ("a fix beside a red test", with("a!", "a! b", "a!", "a! b!"), editing("+b"), BesideFailures),
        ("a fix of one red test of two", suite("a! b!", "a b!"), code(), StillFailing),
        ("a test that is flaky on the base", suite("a! | a", "a"), code(), Unproven),
        ("a flaky test beside a fix", suite("a b!", "a! b | a | a b"), code(), Proven),
        ("a test that passes only alone", suite("a b!", "a! b | a | a! b"), code(), Broke),
        ("a flaky witness", with("a", "a b", "a", "a b! | a b"), editing("+b"), Unproven),
        ("cases with changing names", suite("a[1] b!", "a[2] b"), code(), Proven),
        (
            "a row put into a table",
            with("a[1] a[2x]", "a[1] a[2y] a[3x]", "a[1] a[2x]", "a[1] a[2y]! a[3x]"),
            editing("*a"),
            Proven,
        ),
        (
            "a row that is replaced",
            with("a[1] a[2x]", "a[1] a[2y]", "a[1] a[2x]!", "a[1] a[2y]!"),
            editing("*a"),
            EditsTests,
        ),
        ("a row that is removed", with("a[1] a[2]", "a[1]", "a[1] a[2]", "a[1]"), editing("*a"), EditsTests),
        ("a new test that hides a broken one", with("a", "a b", "a!", "a b!"), editing("+b"), EditsTests),
        (
            "a report that is unreadable before and after a fix",
            suite("error cut", "cut"),
            code(),
            Inconclusive,
        ),
        ("a first test", with("error", "a", "error", "a"), editing("+a"), Unproven),
        ("a first test, with its code", with("error", "a", "error", "a!"), editing("+a"), Proven),
        ("a plain check that is fixed", suite("plain error", "plain"), code(), Proven),
        ("a plain check that is flaky", suite("plain error | plain", "plain"), code(), Unproven),
        (
            "a plain check that is switched off",
            with("plain error", "plain", "plain error", "plain"),
            setting(),
            Sidestepped,
        ),
        (
            "a plain check with a new test",
            with("plain", "plain", "plain", "plain error"),
            editing("+b"),
            Proven,
        ),
        (
            "the same, asserting nothing",
            with("plain", "plain", "plain", "plain error"),
            editing("+b?"),
            Unproven,
        ),
    ] {
        let evidence = suite.evidence(&patch);
        assert_eq!(judge(&evidence), expected, "{what}: {evidence:#?}");
    }
}

#[test]
fn each_test_is_listed_under_what_became_of_it() {
    let suite = Suite {
        baseline: "fixed! red! edited shaky! broken | fixed! red! shaky",
        whole: "fixed red! edited shaky broken! new",
        regression: "fixed red! edited shaky",
        witness: "fixed! edited new!",
    };
    let evidence = suite.evidence(&editing("*edited +new"));
    let Evidence { fixed, added, changed, broken, already_failing, flaky, .. } = evidence.clone();
    let expected = ["fixed", "new", "edited", "broken", "red", "shaky"].map(|name| names(&[name]));
    assert_eq!([fixed, added, changed, broken, already_failing, flaky], expected);
    let witnesses: Vec<_> = evidence.witnesses.iter().map(|it| (it.test.as_str(), it.source)).collect();
    assert_eq!(witnesses, [("fixed", WitnessSource::User), ("new", WitnessSource::Agent)]);
}

#[test]
fn where_tests_cannot_reach_each_other_a_fix_with_its_test_costs_one_full_run_and_a_narrow_witness() {
    let runs = Suite { baseline: "alone a b", whole: "alone a b c", regression: "", witness: "a b c!" }
        .runs(&editing("+c"));
    assert_eq!((runs.baseline.len(), runs.whole.len(), runs.witness.len()), (1, 1, 2));
    for run in runs.regression.iter().chain(&runs.witness) {
        assert_eq!(run.report.as_ref().unwrap().tests.keys().collect::<Vec<_>>(), ["c"]);
    }
    assert_eq!(runs.regression, []);
}

#[test]
fn a_table_with_a_new_row_is_listed_as_one_changed_test_and_one_added_case() {
    let (baseline, whole) = ("a[1] a[2x] a[3y]", "a[1] a[2z] a[3x] a[4y]");
    let suite = Suite { baseline, whole, regression: baseline, witness: "a[1] a[2z]! a[3x] a[4y]" };
    let Evidence { added, changed, removed, .. } = suite.evidence(&editing("*a"));
    assert_eq!([added, changed, removed], [names(&["a[2z]"]), names(&["a"]), names(&[])]);
}

#[test]
fn a_report_that_the_work_cuts_short_is_named_as_the_cause() {
    let evidence = suite("a b!", "cut").evidence(&Patch::default());
    assert_eq!(evidence.already_failing, names(&[]));
    assert!(judge(&evidence).reason(&evidence).unwrap().ends_with("no longer did: it did not reach its end"));
}

#[test]
fn a_declared_failure_does_not_count_as_failing() {
    let runs = [suite("a[x]! b!", "a[x]! b").runs(&Patch::default())];
    for (pattern, expected) in [
        ("a[x]", Judgement::Proven),
        ("a", Judgement::Proven),
        ("*[*]", Judgement::Proven),
        ("x", Judgement::StillFailing),
    ] {
        assert_eq!(judge(&compare(&runs, &Patch::default(), &names(&[pattern]))), expected, "{pattern}");
    }
}

#[test]
fn a_long_list_is_cut_and_still_counted() {
    let many: String = (0..150).map(|number| format!("t{number} ")).collect();
    let evidence = suite(many.leak(), "").evidence(&Patch::default());
    assert_eq!(evidence.vanished.len(), Evidence::LISTED);
    assert_eq!(evidence.lines(1), ["No longer run: t0 and 149 more"]);
}
