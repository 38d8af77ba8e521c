//! `backup` and `restore`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::board::Running;
use crate::support::*;

/// A project with a note and a finished run, which started from uncommitted work, and the path of its backup.
fn backed_up() -> (Project, String) {
    let project = Project::new();
    project.agent("mender", FIX).commit().write("draft.txt", "uncommitted\n");
    project.run(&["--check", FIXED]).exits(0);
    project.call(&["note", "add", "Sessions stay in Postgres"]).exits(0);
    let file = project.outside("first.backup").display().to_string();
    project.call(&["backup", &file]).exits(0).says("1 task, 1 note");
    (project, file)
}

fn stored(project: &Project) -> [Value; 2] {
    [&["tasks", "--json"][..], &["note", "list", "--topic", "project", "--json"]].map(|args| {
        let listed = project.call(args).exits(0).json();
        listed
            .as_array()
            .unwrap()
            .iter()
            .map(|row| json!([row["id"], row["attempts"], row["text"]]))
            .collect()
    })
}

fn database(project: &Project) -> Vec<u8> {
    fs::read(project.state().join("history.db")).unwrap()
}

#[test]
fn in_a_fresh_clone_a_restored_task_is_verified_from_the_uncommitted_work_that_it_started_from() {
    let (project, file) = backed_up();
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let clone = Project::folder();
    fs::remove_file(clone.dir.join("callboard.toml")).unwrap();
    clone.git(&["clone", "-q", "--no-local", "--single-branch", project.dir.to_str().unwrap(), "."]);

    let restored = clone.call(&["restore", &file, "--json"]).exits(0).json();
    assert_eq!(
        json!([restored["tasks"], restored["replaced"], restored["missing_bases"]]),
        json!([1, null, 0])
    );
    assert_eq!(stored(&clone), stored(&project));
    assert_eq!(clone.git(&["status", "--porcelain"]), "");
    clone.call(&["verify", "last", "--check", &format!("test -f draft.txt && {FIXED}")]).exits(0);
    clone.git(&["--git-dir=.git/callboard/project/git", "fsck", "--no-dangling"]);
}

#[test]
fn a_repository_that_lacks_the_commits_gets_the_patches_and_the_notes_with_a_warning() {
    let (project, file) = backed_up();
    let other = Project::folder();
    other.git(&["init", "-q"]);
    other.write("value.txt", "broken\n").write("other.txt", "").commit();
    other.call(&["restore", &file]).exits(0).says("commits that this repository lacks");
    assert_eq!(stored(&other), stored(&project));
    other.call(&["apply", "last"]).exits(0);
    assert_eq!(other.read("value.txt"), "fixed\n");
    other.call(&["gc"]).exits(0);
}

#[test]
fn a_base_whose_history_git_has_dropped_does_not_stop_a_backup() {
    let (project, _) = backed_up();
    fs::rename(project.state(), project.dir.join(".callboard")).unwrap();
    for gone in [".git", ".callboard/git/pins"] {
        fs::remove_dir_all(project.dir.join(gone)).unwrap();
    }
    project.write(".callboard/.gitignore", "*").git(&["init", "-q"]);
    project.commit().run(&["--check", FIXED]).exits(0);
    project.call(&["backup", "../second.backup"]).exits(0).says("2 tasks");
}

#[test]
fn outside_a_repository_the_delivered_branches_come_back_too() {
    let (project, other) = (Project::folder(), Project::folder());
    let task = project.agent("mender", FIX).run(&["--check", FIXED]).exits(0).json();
    let file = other.outside("plain.backup").display().to_string();
    project.call(&["backup", &file]).exits(0);
    other.call(&["restore", &file]).exits(0);
    let delivered = format!("{}:value.txt", task["branch"].as_str().unwrap());
    assert_eq!(other.git(&["--git-dir=.callboard/git", "show", &delivered]), "fixed\n");
}

#[test]
fn a_backup_does_not_disturb_a_run_and_that_run_can_be_retried_after_a_restore() {
    let project = Project::new();
    let waits = r#"touch "$SHARED"/started; until test -e "$SHARED"/go; do sleep 0.05; done"#;
    project.agent("mender", &format!("{waits}; {FIX}"));
    let mut run = Running(project.spawn(&["run", "fix the bug", "--check", FIXED]));
    wait_until("the agent starts", || project.shared("started").exists());
    project.call(&["backup", "../midway.backup"]).exits(0);
    project.call(&["restore", "../midway.backup", "--replace"]).exits(1).says("the board is in use");
    fs::write(project.shared("go"), "").unwrap();
    assert!(run.0.wait().unwrap().success());

    fs::remove_dir_all(project.state()).unwrap();
    project.call(&["restore", "../midway.backup"]).exits(0);
    let task = project.call(&["show", "last", "--json"]).json();
    assert_eq!((&task["status"], each(&task, "outcome")), (&json!("failed"), vec!["lease_lost"]));
    project.call(&["retry", "last"]).exits(0);
}

#[test]
fn a_history_is_replaced_only_when_asked_and_can_then_be_had_back() {
    let (project, file) = backed_up();
    let earlier = stored(&project);
    project.run(&["--check", FIXED]).exits(0);
    let later = stored(&project);
    project.call(&["restore", &file]).exits(1).says("--replace");
    assert_eq!(stored(&project), later);

    let restored = project.call(&["restore", &file, "--replace", "--json"]).exits(0).json();
    assert_eq!(stored(&project), earlier);
    let aside = format!("sqlite:{}/history.db", restored["replaced"].as_str().unwrap());
    project.call(&["backup", "../undo.backup", "--database", &aside]).exits(0);
    project.call(&["restore", "../undo.backup", "--replace"]).exits(0);
    assert_eq!(stored(&project), later);
    project.call(&["verify", "last"]).exits(0);
}

#[test]
fn a_damaged_history_is_set_aside_as_it_is() {
    let (project, file) = backed_up();
    let before = stored(&project);
    project.write(".git/callboard/project/history.db", &"rubbish ".repeat(999));
    project.call(&["backup", "../second.backup"]).exits(1);
    project.call(&["restore", &file]).exits(1).says("--replace");
    let restored = project.call(&["restore", &file, "--replace", "--json"]).exits(0).json();
    assert!(
        project.read(format!("{}/history.db", restored["replaced"].as_str().unwrap())).starts_with("rubbish")
    );
    assert_eq!(stored(&project), before);
}

#[test]
fn a_damaged_foreign_or_newer_file_is_refused_and_nothing_changes() {
    let (project, file) = backed_up();
    let (good, before) = (fs::read(&file).unwrap(), database(&project));
    let flipped = |at: usize| {
        let mut bytes = good.clone();
        bytes[at] ^= 1;
        (bytes, "is damaged")
    };
    let in_patch = good.windows(6).position(|bytes| bytes == b"+fixed").unwrap();
    let mut bad = Vec::from([17, 40, in_patch, good.len() - 40, good.len() - 1].map(flipped));
    bad.extend([18, 100, good.len() / 2, good.len() - 1].map(|end| (good[..end].to_vec(), "cut short")));
    bad.extend([
        ([&good[..], b"\n"].concat(), "is damaged"),
        (Vec::new(), "not a Callboard backup"),
        (b"\x1f\x8b\x08\xff".to_vec(), "not a Callboard backup"),
        (before.clone(), "--database sqlite:"),
        (b"callboard backup 2\n".to_vec(), "newer version"),
    ]);
    for (bytes, complaint) in bad {
        fs::write(&file, bytes).unwrap();
        project.call(&["restore", &file, "--replace"]).exits(2).says(complaint);
    }
    project.call(&["restore", "missing.backup"]).exits(2).says("cannot read missing.backup");
    assert!(database(&project) == before);
}

#[test]
fn a_backup_overwrites_nothing_unasked_and_never_what_it_copies() {
    let (mut project, file) = backed_up();
    project.call(&["backup", "value.txt"]).exits(2).says("--force");
    assert_eq!(project.read("value.txt"), "broken\n");
    project.call(&["backup", &file, "--force"]).exits(0);
    project
        .call(&["backup", ".git/callboard/project/history.db", "--force"])
        .exits(2)
        .says("among the files");
    project.call(&["backup", "../shared", "--force"]).exits(2).says("not a plain file");
    project.call(&["backup", "nowhere/a.backup"]).exits(2).says("there is no folder nowhere");
    project.call(&["backup", "a.backup", "--database", "sqlite:typo.db"]).exits(2).says("no file typo.db");
    assert!(!project.dir.join("typo.db").exists());
    Project::new().call(&["backup", "a.backup"]).exits(2).says("nothing to back up");

    project.env.push(("CALLBOARD_URL".into(), "http://127.0.0.1:9".into()));
    project.call(&["backup", "a.backup"]).exits(2).says("do not go through a server");
    project.call(&["restore", &file, "--replace"]).exits(2).says("do not go through a server");
}
