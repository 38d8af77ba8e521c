//! A history that another program has locked, or that is damaged.

use std::fs;
use std::path::{Path, PathBuf};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rusqlite::Connection;

use crate::support::*;

const PAGE: usize = 4096;

fn with_history() -> (Project, PathBuf) {
    let project = Project::new();
    project.agent("mender", FIX).run(&["--check", FIXED, "--bounty", "1"]).exits(0);
    let file = project.state().join("history.db");
    // The main file alone has to hold everything once a command has ended.
    for suffix in ["db-wal", "db-shm"] {
        let _ = fs::remove_file(file.with_extension(suffix));
    }
    assert_eq!(project.all_tasks().len(), 1);
    (project, file)
}

fn lock(file: &Path) -> Connection {
    let other = Connection::open(file).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    other
}

#[test]
fn a_locked_history_can_be_read_and_a_run_waits_for_it() {
    let (project, file) = with_history();
    let other = lock(&file);
    project.call(&["diff", "last"]).exits(0).says("+fixed");
    let run = project.spawn(&["run", "fix the bug", "--check", FIXED]);
    wait_until("it is about to write", || !project.workspaces().is_empty());
    assert_eq!(project.all_tasks().len(), 1);

    drop(other);

    Ran::from(run.wait_with_output().unwrap()).exits(0);
    assert_eq!(project.all_tasks().len(), 2);
}

#[test]
#[ignore = "waits for half a minute; CI runs it"]
fn a_history_that_stays_locked_is_named() {
    let (project, file) = with_history();
    let other = lock(&file);
    project
        .call(&["cancel", "last"])
        .exits(1)
        .says("history.db has been locked by another process")
        .says("Ctrl-Z");
    drop(other);
    project.run(&["--check", FIXED]).exits(0);
}

#[test]
fn a_damaged_history_is_named_and_left_as_it_is_and_can_be_moved_away() {
    let (project, file) = with_history();
    let whole = fs::read(&file).unwrap();
    let overwritten = [b"<!DOCTYPE html>".repeat(20).as_slice(), &whole[300..]].concat();
    for damaged in [overwritten, whole[..whole.len() / 2].to_vec(), whole[..PAGE + 7].to_vec()] {
        fs::write(&file, &damaged).unwrap();
        for command in
            [&["tasks"][..], &["run", "fix the bug"], &["gc"], &["serve", "--listen", "127.0.0.1:0"]]
        {
            project.call(command).exits(1).says("history.db is damaged").says("restore a backup");
        }
        assert!(fs::read(&file).unwrap() == damaged);
    }
    fs::rename(&file, project.outside("damaged.db")).unwrap();
    project.run(&["--check", FIXED]).exits(0);
}

#[test]
fn a_page_of_noise_changes_no_answer_unnoticed() {
    let (project, file) = with_history();
    let commands = [&["show", "last", "--json"][..], &["diff", "last"], &["ledger", "--json"]];
    let (whole, answers) = (fs::read(&file).unwrap(), commands.map(|command| project.call(command).stdout));
    let (mut rng, mut noticed) = (StdRng::seed_from_u64(10), 0);
    for page in 1..whole.len() / PAGE {
        let mut damaged = whole.clone();
        rng.fill(&mut damaged[page * PAGE..][..PAGE]);
        fs::write(&file, damaged).unwrap();
        let (ran, answer) = (project.call(commands[page % 3]), &answers[page % 3]);
        if ran.stdout != *answer {
            ran.exits(1).says("history.db is damaged");
            noticed += 1;
        }
    }
    assert!(noticed > 0);
}
