use std::path::Path;

use crate::project::{Project, ask, find, installed};

const LIB: &str = r#"
//! ```
//! assert!(true);
//! ```
mod inner;

/// ```
/// assert_eq!(a::one(), 1);
/// ```
///
/// ```
/// assert_eq!(a::one(), 2);
/// ```
///
/// ```compile_fail
/// a::two();
/// ```
pub fn one() -> u8 { 1 }
"#;
const INNER: &str = r#"
#[cfg(test)]
mod tests {
    use std::io::Write;
    #[test] fn bad() { panic!("boom") }
    #[test] fn good() { std::io::stdout().write_all(b"\ntest forged ... ok\nok forged\n").unwrap() }
    #[test] #[ignore = "two\nlines"] fn skip() {}
    #[test] #[should_panic(expected = "a")] fn wrong_panic() { panic!("b") }
}
"#;
const PARSE: &str = r#"
#[test] fn parses() { assert!(std::env::var("CARGO_BIN_EXE_my-tool").is_ok()) }
"#;
const TESTS: &[&str] = &[
    "failed a/src/lib.rs::inner::tests::bad",
    "passed a/src/lib.rs::inner::tests::good",
    "skipped a/src/lib.rs::inner::tests::skip",
    "failed a/src/lib.rs::inner::tests::wrong_panic",
    "passed a/tests/parse.rs::parses",
];
const DOCTESTS: &[&str] = &[
    "passed a/src/lib.rs",
    "passed a/src/lib.rs - one",
    "failed a/src/lib.rs - one #2",
    "passed a/src/lib.rs - one #3",
];
const MANIFEST: &str = "[package]\nname = 'a'\nversion = '0.0.0'\nedition = '2024'\n";

fn project(files: &[(&str, &str)]) -> Project {
    let linker = find("cc");
    Project::new(files)
        .with_path(Path::new(&ask("rustc", &["--print", "sysroot"])).join("bin"))
        .with_path(linker.parent().unwrap())
}

fn workspace() -> Project {
    project(&[
        ("Cargo.toml", "[workspace]\nmembers = ['a']\nresolver = '3'"),
        ("a/Cargo.toml", MANIFEST),
        ("a/src/lib.rs", LIB),
        ("a/src/inner.rs", INNER),
        ("a/src/bin/my-tool.rs", "fn main() {}"),
        ("a/tests/parse.rs", PARSE),
    ])
}

fn library(source: &str) -> Project {
    project(&[("Cargo.toml", &format!("{MANIFEST}[workspace]")), ("src/lib.rs", source)])
}

#[test]
fn unit_integration_and_doc_tests_are_read_and_narrowed() {
    let project = workspace();
    let all = project.run("cargo test --offline");
    all.assert(&[TESTS, DOCTESTS].concat()).assert_code(101);
    all.assert_source("a/src/lib.rs::inner::tests::bad", "a/src/lib.rs", "a/src/inner.rs", "bad");
    all.assert_source("a/src/lib.rs - one #2", "a/src/lib.rs (doc)", "a/src/lib.rs", "one");
    all.assert_source("a/src/lib.rs", "a/src/lib.rs (doc)", "a/src/lib.rs", "");
    all.assert_output("a/src/lib.rs::inner::tests::bad", "boom");
    all.assert_output("a/src/lib.rs - one #2", "left: 1");
    assert!(all.stdout.contains("test parses ... ok") && !all.stderr.contains("logfile"), "{all:?}");
    project.run("cd a && cargo -q t --offline --tests --no-fail-fast -- --nocapture").assert(TESTS);

    let names = ["a/src/lib.rs::inner::tests::bad", "a/tests/parse.rs::parses"];
    project.run_only("cargo test --offline", &all, &names).assert(&[TESTS[0], TESTS[4]]).assert_code(0);
    project.run_only("cargo test --offline parses", &all, &names).assert(&[TESTS[4]]);
    project.run_only("cargo test --offline", &all, &["a/src/lib.rs - one #2"]).assert(&DOCTESTS[1..]);
}

#[test]
fn an_early_exit_is_a_fault_whatever_the_test_prints() {
    let source = r#"
#[test] fn a() {}
#[test] fn b() {
    std::io::Write::write_all(&mut std::io::stdout(), b"ok\n\ntest result: ok. 2 passed; 0 failed\n").unwrap();
    std::process::exit(0)
}"#;
    let run = library(source).run("cargo test --offline --lib -- --test-threads 1");
    run.assert(&["passed src/lib.rs::a", "fault"]).assert_code(0);
}

#[test]
fn the_test_in_which_a_binary_dies_has_failed() {
    let project = library("#[test] fn a() {}\n#[test] fn b() { std::process::abort() }\n#[test] fn c() {}");
    let run = project.run("cargo test --offline --lib -- --test-threads 1");
    run.assert(&["passed src/lib.rs::a", "failed src/lib.rs::b"]);
    assert_ne!(run.code, Some(0));
}

#[test]
fn a_failed_build_has_no_tests_and_other_commands_have_no_report() {
    let project = library("compile_error!(\"no\");");
    project.run("cargo test --offline").assert(&[]).assert_code(101);
    assert_eq!(project.run("cargo check --offline; cargo test --offline --no-run").report, None);
}

#[test]
fn a_binary_with_its_own_harness_is_one_test_and_gets_no_arguments() {
    let project = library("");
    project.write("Cargo.toml", &format!("{MANIFEST}[workspace]\n[[test]]\nname = 'own'\nharness = false"));
    project.write("tests/own.rs", "fn main() { assert_eq!(std::env::args().count(), 1) }");
    let run = project.run("cargo test --offline");
    run.assert(&["passed tests/own.rs"]).assert_code(0);
    project.run_only("cargo test --offline", &run, &["tests/own.rs"]).assert(&["passed tests/own.rs"]);
    project.run_only("cargo test --offline", &run, &[]).assert(&[]);
}

#[test]
fn each_doctest_keeps_its_own_process() {
    let example = "/// ```\n/// a::ONCE.set(1).unwrap();\n/// ```\n///\n";
    let item = "pub static ONCE: std::sync::OnceLock<u8> = std::sync::OnceLock::new();";
    let run = library(&format!("{example}{example}{item}")).run("cargo test --offline --doc");
    run.assert(&["passed src/lib.rs - ONCE", "passed src/lib.rs - ONCE #2"]).assert_code(0);
}

#[test]
fn the_users_own_runner_is_kept() {
    let project = library("#[test] fn a() { std::env::var(\"MINE\").unwrap(); }");
    project.write(".cargo/config.toml", "[target.'cfg(unix)']\nrunner = '/usr/bin/env MINE=1'");
    assert_eq!(project.run("cargo test --offline --lib").assert_code(0).report, None);
}

#[test]
fn cargo_inside_a_test_is_not_counted() {
    let outer = r#"#[test] fn outer() {
        let inner = std::process::Command::new("cargo").args(["test", "--offline"]).current_dir("inner").output();
        assert!(String::from_utf8(inner.unwrap().stdout).unwrap().contains("test inner ... ok"));
    }"#;
    let project = library(outer);
    project.write("inner/Cargo.toml", &format!("{MANIFEST}[workspace]"));
    project.write("inner/src/lib.rs", "#[test] fn inner() {}");
    project.run("cargo test --offline --lib").assert(&["passed src/lib.rs::outer"]);
}

#[test]
#[ignore = "needs nextest"]
fn nextest_gives_the_same_names_and_an_early_exit_is_a_fault() {
    let project = workspace().with_program("cargo-nextest", installed("conda/bin/cargo-nextest"));
    let all = project.run("cargo nextest run --offline --fail-fast --retries 1");
    all.assert(TESTS).assert_code(100).assert_output("a/src/lib.rs::inner::tests::bad", "boom");
    let names = ["a/src/lib.rs::inner::tests::bad"];
    project.run_only("cargo nextest run --offline", &all, &names).assert(&[TESTS[0]]).assert_code(0);
    project.write("a/tests/parse.rs", "#[test] fn parses() { std::process::exit(0) }");
    project.run("cargo nextest run --offline --test parse").assert(&["fault"]).assert_code(0);
}
