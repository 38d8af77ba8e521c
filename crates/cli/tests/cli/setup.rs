//! Starting with nothing, and being told what is wrong.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::json;

use crate::support::*;

/// Puts a script of that name on the test's PATH.
fn install(project: &Project, name: &str, script: &str) {
    let file = project.outside("bin").join(name);
    fs::write(&file, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
}

fn unconfigured_project() -> Project {
    let project = Project::new();
    fs::remove_file(project.dir.join("callboard.toml")).unwrap();
    project.write("Makefile", "test:\n\tgrep -q fixed value.txt\n");
    install(&project, "make", FIXED);
    // A stand-in for the vendor's CLI, whose cheap model gets it wrong.
    let result = json!({"type": "result", "subtype": "success", "is_error": false, "result": "ok"});
    install(
        &project,
        "claude",
        &format!("case \"$*\" in *sonnet*) echo other > value.txt;; *) {FIX};; esac; echo '{result}'"),
    );
    project
}

#[test]
fn with_no_config_it_says_what_it_chose_and_escalates_from_cheap_to_strong() {
    let project = unconfigured_project();
    let task =
        project.run(&[]).exits(0).says("runners found on PATH").says("checking with `make test`").json();
    assert_eq!(each(&task, "outcome"), ["check_failed", "passed"]);
    assert_ne!(task["attempts"][0]["runner"], task["attempts"][1]["runner"]);
}

#[test]
fn init_writes_down_the_same_choices_and_never_overwrites() {
    let project = unconfigured_project();
    let preview = || project.run(&["--dry-run", "--agent", "standard"]).exits(0).json();
    let before = preview();
    project.call(&["init"]).exits(0);
    let after = preview();
    assert_eq!((&after["entrants"], &after["checks"][0]["run"]), (&before["entrants"], &json!("make test")));
    project.call(&["init"]).exits(2).says("exists already");
}

#[test]
fn every_commented_setting_that_init_writes_is_valid() {
    let project = Project::new();
    project.call(&["init", "--force"]).exits(0);
    let text = project.read("callboard.toml");
    let settings = text.lines().map(|line| {
        line.strip_prefix("# ").filter(|rest| rest.starts_with('[') || rest.contains(" = ")).unwrap_or(line)
    });
    project.write("callboard.toml", &settings.collect::<Vec<_>>().join("\n"));
    project.call(&["tasks"]).exits(0);
}

#[test]
fn with_no_runner_the_error_says_how_to_get_one() {
    let project = Project::new();
    project.run(&[]).exits(2).says("there is no runner").says("npm install");
    project.call(&["doctor"]).exits(1).says("npm install");
}

#[test]
fn a_config_typo_is_pointed_at() {
    let project = Project::new();
    project.runner("sonnet", "true", true).config("[agents.reviewer]\nrunner = \"sonet\"");
    let ran = project.run(&[]).exits(2);
    assert_eq!(
        ran.stderr,
        "error: agent `reviewer` names the runner `sonet`, which is not defined\n  \
         --> callboard.toml:6:10\n \
         hint: did you mean `sonnet`?\n"
    );
    assert_eq!(ran.json()["error"]["location"]["line"], 6);
    assert_eq!(ran.json()["error"]["code"], "invalid");
    assert_eq!(Project::new().call(&["show", "zzz", "--json"]).exits(2).json()["error"]["code"], "not_found");
}

#[test]
fn bad_input_is_named_and_stores_nothing() {
    let project = Project::new();
    project.agent("mender", FIX).config("[runners.gone]\nkind = 'command'\ncommand = ['no-such-tool']");
    project.config("[agents.ghost]\nrunner = 'gone'").write("huge.txt", &"x".repeat(3 << 20));
    project.run(&["--agent", "mendr"]).exits(2).says("did you mean `mender`?");
    project.run(&["--agent", "ghost"]).exits(2).says("no-such-tool");
    assert!(
        project.run(&["--attempts", "many"]).exits(2).json()["error"]["message"]
            .as_str()
            .unwrap()
            .contains("many")
    );
    project.run(&["--allow-edit", "a[b"]).exits(2).says("a[b");
    project.run(&["--pattern", "("]).exits(2).says("its pattern is wrong");
    project.call(&["run", " \n"]).exits(2).says("the task is empty");
    project.call(&["run", "--file", "missing.txt"]).exits(2).says("cannot read missing.txt");
    project.call(&["run", "--file", "huge.txt"]).exits(2).says("longer than 1 MiB");
    project.call(&["-C", "nowhere", "tasks"]).exits(2).says("cannot enter nowhere");
    assert!(!project.state().exists());
}

#[test]
fn the_task_may_come_from_stdin_as_windows_writes_it() {
    let project = Project::new();
    let mut run = project.agent("mender", FIX).command(&["run", "-", "--json"]);
    let mut run = run.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    run.stdin.take().unwrap().write_all("\u{feff}fix the bug\r\nin café\r\n".as_bytes()).unwrap();
    assert_eq!(Ran::from(run.wait_with_output().unwrap()).exits(0).json()["task"], "fix the bug\nin café");
}
