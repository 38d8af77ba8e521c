//! What a kill or a finished task leaves lying about, and what removes it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::mpsc;

use super::super::{Running, Team};
use crate::support::*;

fn own_refs(project: &Project, kind: &str) -> usize {
    project
        .git(&["--git-dir", ".git/callboard/project/git", "for-each-ref", &format!("refs/{kind}")])
        .lines()
        .count()
}

#[test]
fn gc_forgets_the_snapshots_of_old_posts_and_empty_folders_and_keeps_what_is_needed() {
    let project = Project::new();
    project.agent("mender", FIX).post(&["--to", "mender"]);
    project.drain();
    let waiting = project.write("value.txt", "edited\n").post(&["--to", "mender"]);
    let caches = project.outside("home/.cache/callboard");
    fs::create_dir_all(caches.join("0123456789ab/tasks")).unwrap();
    project.write("../home/.cache/callboard/ba9876543210/tasks/at-work/file", "");

    project.call(&["gc"]).exits(0);
    assert_eq!(own_refs(&project, "posted"), 2);
    project.call(&["gc", "--older-than", "1ms"]).exits(0);

    assert_eq!((own_refs(&project, "posted"), own_refs(&project, "bases")), (1, 0));
    assert_eq!(names(&caches), ["ba9876543210"]);
    project.drain();
    assert_eq!(project.status(&waiting), "unverified");
}

#[test]
fn gc_forgets_the_bases_of_a_servers_tasks() {
    let team = Team::new();
    let bob = team.helper("bob");
    team.ana.post(&[]);
    bob.agent("mender", FIX).drain();
    bob.call(&["gc"]).exits(0);
    assert_eq!(own_refs(&bob, "bases"), 1);
    bob.call(&["gc", "--older-than", "1ms"]).exits(0);
    assert_eq!(own_refs(&bob, "bases"), 0);
}

#[test]
fn the_subtasks_of_a_killed_run_are_cancelled() {
    let project = Project::new();
    let script = r#""$CALLBOARD_PROGRAM" post later --to goal && touch "$SHARED"/posted; sleep 600"#;
    let run = Running(project.agent("mender", script).spawn(&["run", "fix the bug"]));
    wait_until("it has posted", || project.shared("posted").exists());
    drop(run);
    assert_eq!(
        Vec::from_iter(project.all_tasks().iter().map(|task| &task["status"])),
        ["cancelled", "failed"]
    );
}

#[test]
fn a_workspace_that_an_earlier_recovery_set_aside_is_not_taken_for_an_empty_one() {
    let project = Project::new();
    project.agent("mender", &format!(r#"{FIX}; touch "$SHARED"/worked; sleep 600"#));
    let run = Running(project.spawn(&["run", "fix the bug"]));
    wait_until("it has worked", || project.shared("worked").exists());
    drop(run);
    let folder = project.workspaces().remove(0);
    let kept = format!("{}-1-unsaved", folder.display());
    fs::rename(folder.join("1/agent/work"), &kept).unwrap();

    let attempt = &project.task("last")["attempts"][0];

    assert!(
        attempt["detail"].as_str().unwrap().ends_with(&kept) && attempt["changes"]["files"] == 0,
        "{attempt}"
    );
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}

/// A hub that sends half of each file. It leaves its first download hanging, which it tells, and breaks off the others.
fn halting_hub() -> (String, mpsc::Receiver<TcpStream>) {
    let (tell, hanging) = mpsc::channel();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut tell = Some(tell);
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let is_get =
                Vec::from_iter(lines.take_while(|line| !line.is_empty())).concat().starts_with("GET");
            let head = format!(
                "etag: {0}\r\nx-repo-commit: {0}\r\ncontent-length: 8\r\nconnection: close",
                "a".repeat(40)
            );
            write!(stream, "HTTP/1.1 200 OK\r\n{head}\r\n\r\n{}", if is_get { "half" } else { "" }).unwrap();
            if let Some(tell) = tell.take_if(|_| is_get) {
                tell.send(stream).unwrap();
            }
        }
    });
    (url, hanging)
}

#[test]
fn half_of_a_model_is_never_used_and_does_not_pile_up() {
    let mut project = Project::new();
    project.agent("first", FIX).agent("second", FIX).config("[routing]\nscorer = 'hybrid'");
    let (hub, hanging) = halting_hub();
    project.env = vec![("HF_HUB_OFFLINE".into(), "0".into()), ("HF_ENDPOINT".into(), hub)];
    let killed = Running(project.spawn(&["route", "fix the bug"]));
    let _hanging = hanging.recv().unwrap();
    drop(killed);

    project.run(&["--check", FIXED]).exits(0).says("cannot download the model");

    assert!(!project.outside("home/.cache/huggingface").exists());
}
