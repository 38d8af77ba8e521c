//! Where the history is, who can read it, and what it survives.

use std::fs::{self, File};

use super::*;
use crate::board::Running;

fn with_a_task() -> (Project, String) {
    let project = Project::new();
    let task = project.agent("mender", FIX).commit().write("draft", "").make_result();
    (project, task["id"].as_str().unwrap().to_owned())
}

#[test]
fn it_survives_git_clean_and_the_loss_of_the_cache_and_is_private() {
    let (project, id) = with_a_task();
    let work =
        fs::read_dir(project.outside("home/.cache/callboard")).unwrap().next().unwrap().unwrap().path();
    let places = [project.state(), project.state().join("history.db"), work];
    assert_eq!(places.map(|place| project.mode(place)), [0o700, 0o600, 0o700]);

    project.sh("git clean -qxffd; rm -r ../home/.cache");

    project.call(&["verify", &id, "--check", "test -f draft"]).exits(0);
}

#[test]
fn in_a_plain_folder_it_is_private_too_and_moves_when_that_becomes_a_repository() {
    let project = Project::folder();
    project.write(".callboard/.gitignore", "*\n").agent("mender", FIX).make_result();
    assert_eq!(project.mode(".callboard"), 0o700);
    project.sh("git init -q; git add -A; git commit -qm first");
    project.call(&["tasks"]).exits(0).says("the history has moved");
    project.sh("git clean -qxfd");
    project.call(&["apply", "last"]).exits(0);
}

#[test]
fn a_project_that_is_moved_or_copied_keeps_it() {
    let (project, id) = with_a_task();
    project.sh("cp -r . ../copy; mv \"$PWD\" ../moved; mkdir ../project");
    for dir in ["../moved", "../copy"] {
        project.call(&["-C", dir, "verify", &id, "--check", "test -f draft && git log -p"]).exits(0);
        project.sh(&format!("rm -rf {dir}"));
    }
}

#[test]
fn each_project_in_a_repository_has_its_own_which_follows_a_rename() {
    let project = Project::new();
    project.agent("mender", FIX).sh("mkdir app other; cp callboard.toml app; cp callboard.toml other");
    project.commit().run(&["-C", "app", "--no-check"]).exits(0);
    project.git(&["mv", "app", "service"]);
    let count = |dir| project.call(&["-C", dir, "tasks", "--json"]).json().as_array().unwrap().len();
    assert_eq!([".", "other", "service"].map(count), [0, 0, 1]);
}

#[test]
fn a_copy_never_touches_a_run_of_the_original_whether_that_is_alive_or_dead() {
    let project = Project::new();
    project.agent("mender", &format!("{FIX}; {WAITS}"));
    let use_a_copy = || {
        copy_tree(&project.dir, &project.outside("copy"));
        project.call(&["-C", "../copy", "tasks"]).exits(0).says("failed");
        project.call(&["-C", "../copy", "gc", "--older-than", "1ms"]).exits(0);
    };
    project.run_around(&["--check", FIXED], |_| use_a_copy()).exits(0);

    project.sh(r#"rm "$SHARED"/*"#);
    let run = Running(project.spawn(&["run", "fix the bug"]));
    wait_until("it has worked", || project.shared("worked").exists());
    drop(run);
    use_a_copy();
    project.call(&["diff", "last"]).says("+fixed");
}

#[test]
fn worktrees_share_it_and_last_is_each_ones_own() {
    let (project, first) = with_a_task();
    project.git(&["worktree", "add", "-q", "../linked"]);
    let last = |dir| project.call(&["-C", dir, "show", "--json"]).exits(0).json()["id"].clone();
    assert_eq!(last("../linked"), first);

    let second = project.run(&["-C", "../linked", "--no-check"]).exits(0).json()["id"].clone();

    assert_eq!([last("."), last("../linked")], [first.into(), second.clone()]);
    project.call(&["-C", "../linked", "apply", "last"]).exits(0);
    assert_eq!([project.read("value.txt"), project.read("../linked/value.txt")], ["broken\n", "fixed\n"]);
    project.git(&["worktree", "remove", "--force", "../linked"]);
    project.call(&["verify", second.as_str().unwrap()]).exits(0);
}

#[test]
fn no_history_of_an_earlier_version_is_lost_where_there_are_several() {
    let (project, first) = with_a_task();
    project.git(&["worktree", "add", "-q", "../linked"]);
    project.sh("mv .git/callboard/project ../first");
    let second = project.make_result()["id"].clone();
    project.sh("mv .git/callboard/project ../linked/.callboard; cp -a ../first .callboard");

    assert_eq!(project.call(&["-C", "../linked", "show", "--json"]).exits(0).json()["id"], second);
    assert_eq!(project.task("last")["id"], first);

    project.make_result();
    project.sh("cp -a ../first .callboard");
    project.call(&["tasks"]).exits(0).says("set aside");
    assert_eq!(project.all_tasks().len(), 2);
    assert_eq!(project.sh("ls .git/callboard/set-aside-*/history.db | wc -l"), "1\n");
}

#[test]
fn it_is_not_moved_from_under_an_earlier_version_that_is_running() {
    let (project, id) = with_a_task();
    project.sh("mv .git/callboard/project .callboard");
    let held = File::open(project.dir.join(".callboard/board.lock")).unwrap();
    held.lock_shared().unwrap();
    project.call(&["tasks"]).exits(1).says("an earlier Callboard is still using");
    held.unlock().unwrap();
    project.call(&["show", &id]).exits(0);
}
