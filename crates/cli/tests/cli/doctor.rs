//! What `doctor` finds of commands and of the usher.

use crate::support::*;

/// Each finding about `subject`, as its health and its message.
fn findings(settings: &str, subject: &str) -> Vec<String> {
    let project = Project::new();
    project.agent("dev", FIX).config(settings).write("empty/README", "");
    let report = project.call(&["doctor", "--json", "--quick"]).exits(0).json();
    let about = report["findings"].as_array().unwrap().iter().filter(|finding| finding["subject"] == subject);
    about
        .map(|it| format!("{} {}", it["health"].as_str().unwrap(), it["message"].as_str().unwrap()))
        .collect()
}

#[test]
fn a_commands_program_is_looked_for_unless_it_is_the_shells_own() {
    let checks = "[checks]\na.run = 'grpe x'\nb.run = 'cd src'\nc.run = 'A=1 grep x'\nd.run = 'grep x'";
    assert_eq!(
        findings(checks, "check"),
        ["warning grpe x: the program `grpe` was not found", "ok cd src", "ok A=1 grep x", "ok grep x"]
    );
    assert!(findings("[workspace]\nsetup = './gone.sh'", "set-up")[0].starts_with("warning"));
    assert!(findings("[workspace]\nsetup = ' '", "set-up").is_empty());
}

#[test]
fn the_usher_is_described_and_its_reranker_is_tried() {
    assert_eq!(findings("[usher]\njudge = 'dev'", "usher"), ["ok on; `dev` judges"]);
    assert_eq!(findings("[usher]\nenabled = false", "usher"), ["note turned off in the config"]);
    for (name, health) in [("empty", "warning"), ("no such", "warning"), ("some/model", "note")] {
        let found = findings(&format!("[usher]\nreranker = '{name}'"), "reranker");
        assert!(found[0].starts_with(health), "{found:?}");
    }
}
