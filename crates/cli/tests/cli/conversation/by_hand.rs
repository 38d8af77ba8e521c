//! `open`, and `verify` taking in the edits that are made there.

use std::fs;
use std::path::PathBuf;

use super::on_word;
use crate::support::*;

/// A finished task, whose agent writes `more.txt` when it is told MORE. Gives the opened folder too.
fn opened() -> (Project, PathBuf) {
    let project = Project::new();
    project
        .write(".gitignore", "made\n")
        .commit()
        .agent("dev", &on_word("MORE", "echo agent > more.txt", FIX));
    project.run(&["--check", FIXED, "--setup", r#"touch made; echo >> "$SHARED"/set-ups"#]).exits(0);
    let folder = project.call(&["open", "last", "--json"]).exits(0).json()["path"].as_str().unwrap().into();
    (project, folder)
}

#[test]
fn edits_in_an_opened_folder_join_the_result_as_the_users_own() {
    let (project, folder) = opened();
    let branch = project.call(&["show", "--json"]).json()["branch"].clone();
    project
        .call(&[
            "open",
            "last",
            "--",
            "sh",
            "-c",
            &format!("test -e made && {FIXED} && echo mine > note.txt; exit 7"),
        ])
        .exits(7);
    assert!(folder.join("note.txt").exists());

    let task = project.call(&["verify", "last", "--json"]).exits(0).json();
    assert_eq!((each(&task, "agent"), &task["branch"]), (vec!["dev", "you"], &branch));
    assert_eq!(project.git(&["show", &format!("{}:note.txt", branch.as_str().unwrap())]).trim(), "mine");
    assert_eq!(project.call(&["leaderboard", "--json"]).json().as_array().unwrap().len(), 1);
    assert_eq!(fs::read(project.shared("set-ups")).unwrap().len(), 1);

    let task = project.call(&["reply", "last", "MORE", "--json"]).exits(0).json();
    assert_eq!(each(&task, "agent"), ["dev", "you", "dev"]);
    project.call(&["apply", "last"]).exits(0).says("3 files changed");
    project.call(&["gc"]).exits(0);
    assert!(!folder.exists());
}

#[test]
fn edits_outlast_gc_and_a_reply_and_are_then_joined_with_its_work() {
    let (project, folder) = opened();
    fs::write(folder.join("note.txt"), "mine").unwrap();
    project.call(&["reply", "last", "MORE"]).exits(0).says("does not get your edits");
    project.call(&["apply", "last"]).exits(0).says("lacks your edits");
    project.call(&["gc", "--older-than", "1ms"]).exits(0).says("stays");
    assert_eq!(project.call(&["open", "last"]).stdout.trim(), folder.to_str().unwrap());

    project.call(&["verify", "last"]).exits(0);
    project.call(&["diff"]).says("+mine").says("+agent").says("+fixed");
}

#[test]
fn edits_that_conflict_or_fail_change_nothing_and_stay_where_they_are() {
    let (project, folder) = opened();
    fs::write(folder.join("more.txt"), "mine\n").unwrap();
    project.call(&["reply", "last", "MORE"]).exits(0);
    project.call(&["verify", "last"]).exits(1).says("conflict with attempt 2 in more.txt");

    project.call(&["open", "last", "--", "sh", "-c", WRONG]).exits(0);
    project.call(&["verify", "last", "--attempt", "1"]).exits(1).says("attempt 2 stands");
    project.call(&["open", "last", "--", "sh", "-c", FIX]).exits(0);
    project.call(&["verify", "last", "--attempt", "1"]).exits(0);
    assert!(!project.call(&["diff"]).says("+mine").stdout.contains("+agent"));
}

#[test]
fn a_repository_that_the_user_cloned_into_the_folder_is_never_harmed() {
    let (project, folder) = opened();
    project.call(&["open", "last", "--", "git", "init", "-q", "inner"]).exits(0);
    fs::write(folder.join("inner/file"), "x").unwrap();
    project.call(&["verify", "last"]).exits(1).says("a git repository of its own");
    project.call(&["gc", "--older-than", "1ms"]).exits(0);
    assert!(folder.join("inner/.git").exists());
}
