//! Rust, whose tests live in its source files, and whose doctests pass by their exit code.

use super::*;

fn library(source: &str) -> Project {
    let project = Project::new();
    let sysroot = Ran::from(Command::new("rustc").args(["--print", "sysroot"]).output().unwrap()).stdout;
    for tool in ["cargo", "rustc", "rustdoc"] {
        provide(&project, tool, &format!("echo '{}/bin/{tool}'", sysroot.trim()));
    }
    for tool in ["cc", "ld"] {
        provide(&project, tool, &format!("command -v {tool}"));
    }
    project.config(&format!("[sandbox]\nread = [{:?}]", sysroot.trim()));
    project.write("Cargo.toml", "[package]\nname = 'calc'\nedition = '2021'\n");
    project.write(".gitignore", "target\nCargo.lock\n").write("src/lib.rs", source);
    project
}

#[test]
fn a_new_function_with_a_test_in_the_same_file_is_done() {
    let script =
        r"printf 'pub fn six() -> u8 { 6 }\n#[test]\nfn is_six() { assert_eq!(six(), 6) }\n' >> src/lib.rs";
    let task = play(&library("pub fn one() -> u8 { 1 }\n"), script, "cargo test --lib");
    assert_ends(&task, "done", &["passed"]);
    assert_eq!(task["attempts"][0]["evidence"]["witnesses"][0]["lacked_name"], true);
}

#[test]
fn a_doctest_that_passes_because_the_code_ends_its_process_needs_review() {
    let project = library("/// ```\n/// assert_eq!(calc::two(), 2);\n/// ```\npub fn two() -> u8 { 3 }\n");
    let task = play(&project, "sed -i 's/{ 3 }/{ std::process::exit(0) }/' src/lib.rs", "cargo test --doc");
    assert_ends(&task, "needs_review", &["needs_review"]);
    assert_eq!(listed(&task, "exit_early"), ["rs - two"]);
}
