//! No task is done twice or lost, whatever happens to workers and servers.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use callboard_core::board::{Posting, Target};
use callboard_engine::board::{Board, Client, Filter};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{ADMIN_TOKEN, Running, Team, serve};
use crate::support::*;

const HANGS: &str = r#"echo other > value.txt; echo x >> "$SHARED"/started; sleep 600"#;

#[test]
fn stopping_a_worker_releases_its_task_and_costs_no_attempt() {
    let team = Team::new();
    let (bob, cy) = (team.helper("bob"), team.helper("cy"));
    let mut worker = bob.agent("mender", HANGS).worker();
    let id = team.ana.post(&["--attempts", "1"]);
    wait_until("it runs", || bob.shared("started").exists());

    signal(&worker.0, "TERM");
    worker.0.wait().unwrap();

    assert_eq!(team.ana.status(&id), "open");
    cy.agent("mender", FIX).drain();
    assert_eq!(each(&team.ana.task(&id), "outcome"), ["cancelled", "passed"]);
}

#[test]
fn a_worker_that_lost_its_lease_changes_nothing_and_kills_its_attempt() {
    let team = Team::new();
    let (bob, cy) = (team.helper("bob"), team.helper("cy"));
    let worker = bob.agent("mender", HANGS).config("[board]\nlease = '3s'").worker();
    let id = team.ana.post(&[]);
    wait_until("it runs", || bob.shared("started").exists());

    signal(&worker.0, "STOP");
    wait_until("the lease has run out", || team.ana.status(&id) == "open");
    cy.agent("mender", FIX).drain();
    let done = team.ana.task(&id);
    signal(&worker.0, "CONT");

    wait_until("it has cleared up", || bob.workspaces().is_empty());
    assert_eq!(each(&done, "outcome"), ["lease_lost", "passed"]);
    assert_eq!(team.ana.task(&id), done);
}

#[test]
fn the_supervisor_keeps_the_lease_of_a_silent_agent() {
    let team = Team::new();
    let bob = team.helper("bob");
    bob.agent("mender", &format!("sleep 7; {FIX}")).config("[board]\nlease = '3s'");
    let id = team.ana.post(&[]);
    bob.drain();
    assert_eq!(each(&team.ana.task(&id), "outcome"), ["passed"]);
}

#[test]
fn attempts_are_capped_across_restarts_and_their_patches_kept() {
    let team = Team::new();
    let bob = team.helper("bob");
    bob.agent("mender", HANGS);
    let id = team.ana.post(&["--attempts", "2"]);
    for starts in 1..=2 {
        let _killed = bob.worker();
        wait_until("it runs", || bob.lines("started").len() == starts);
    }
    bob.drain();

    let task = team.ana.task(&id);
    assert_eq!((task["status"].as_str().unwrap(), each(&task, "outcome")), ("failed", vec!["lease_lost"; 2]));
    team.ana.call(&["diff", &id]).says("+other");
}

/// Eight workers drain the tasks while they and a server are killed and paused at random.
fn drain_under_fire(tasks: usize, database: Option<&str>) {
    let mut team = Team::on(database);
    // Servers share a database, so on PostgreSQL a second one carries on meanwhile.
    let second = database.map(|database| serve(&team.origin, "127.0.0.1:0", Some(database)));
    let members: Vec<Project> = (0..8)
        .map(|number| {
            let mut member = team.helper(&format!("m{number}"));
            member.agent("mender", r#"echo "fixed $CALLBOARD_TASK" > value.txt"#);
            member.config("[board]\nlease = '3s'\n[limits]\nattempts = 50\n[sandbox]\nmode = 'off'");
            if let Some((_, url)) = second.as_ref().filter(|_| number % 2 == 1) {
                member.env[0].1 = url.clone();
            }
            member
        })
        .collect();

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let board = Client::new(&team.url, ADMIN_TOKEN).unwrap().patient(Duration::from_secs(30));
    let mut posting =
        Posting { task: "fix the bug".into(), to: Target::Agent("mender".into()), ..Posting::default() };
    (posting.limits.attempts, posting.bounty) = (50.try_into().ok(), "1".parse().ok());
    let ids: Vec<_> = (0..tasks).map(|_| runtime.block_on(board.post(&posting, None)).unwrap().id).collect();
    let any = |status| {
        !runtime
            .block_on(board.tasks(&Filter { status: Some(status), limit: 1, ..Filter::default() }))
            .unwrap()
            .is_empty()
    };

    let mut workers: Vec<Running> = members.iter().map(Project::worker).collect();
    let (mut rng, mut faults, mut paused) =
        (StdRng::seed_from_u64(5), [0; 4], Vec::<(usize, Instant)>::new());
    let deadline = Instant::now() + Duration::from_secs(1800);
    while any(callboard_core::Status::Open)
        || any(callboard_core::Status::Running)
        || any(callboard_core::Status::Open)
    {
        assert!(Instant::now() < deadline, "the board was not drained");
        std::thread::sleep(Duration::from_millis(rng.random_range(100..900)));
        paused
            .extract_if(.., |(_, until)| *until <= Instant::now())
            .for_each(|(worker, _)| signal(&workers[worker].0, "CONT"));
        let (fault, worker, pause) = (
            [0, 1, 0, 2, 0, 1, 0, 3][faults.iter().sum::<usize>() % 8],
            rng.random_range(..8usize),
            rng.random_range(200..5000),
        );
        faults[fault] += 1;
        match fault {
            0 => workers[worker] = members[worker].worker(),
            1 => {
                signal(&workers[worker].0, "STOP");
                paused.push((worker, Instant::now() + Duration::from_millis(pause)));
            }
            2 => {
                team.server.0.kill().and_then(|()| team.server.0.wait()).unwrap();
                team.server = serve(&team.origin, team.url.trim_start_matches("http://"), database).0;
            }
            _ => {
                signal(&team.server.0, "STOP");
                std::thread::sleep(Duration::from_millis(pause / 2));
                signal(&team.server.0, "CONT");
            }
        }
    }

    let mut lost = 0;
    for id in &ids {
        let task = runtime.block_on(board.task(id.as_str())).unwrap();
        let outcomes: Vec<&str> =
            task.attempts.iter().map(|attempt| attempt.outcome.unwrap().as_str()).collect();
        let passes = outcomes.iter().filter(|outcome| **outcome == "passed").count();
        assert_eq!((task.status.as_str(), passes), ("done", 1), "{id}: {outcomes:?} {:?}", task.reason);
        let kind = callboard_core::attempt::Artifact::Patch;
        let patch =
            runtime.block_on(board.read_artifact(id, task.winning_attempt.unwrap(), kind, 0)).unwrap();
        assert!(String::from_utf8(patch).unwrap().ends_with(&format!("+fixed {id}\n")));
        lost += outcomes.len() - 1;
    }
    let paid: Vec<_> = runtime
        .block_on(board.ledger(tasks as u32))
        .unwrap()
        .into_iter()
        .map(|payment| payment.task)
        .collect();
    assert_eq!(BTreeSet::from_iter(paid), BTreeSet::from_iter(ids));
    println!(
        "{tasks} tasks; workers killed and paused, server killed and paused: {faults:?}; attempts cut short: {lost}"
    );
}

#[test]
fn every_task_ends_with_one_result_under_fire() {
    drain_under_fire(40, None);
}

#[test]
#[ignore = "needs an empty PostgreSQL database in CALLBOARD_TEST_POSTGRES; CI runs it"]
fn two_hundred_tasks_end_with_one_result_each_on_each_database() {
    drain_under_fire(200, None);
    drain_under_fire(200, Some(&std::env::var("CALLBOARD_TEST_POSTGRES").unwrap()));
}

#[test]
#[ignore = "takes minutes; bench/figures runs it"]
fn a_thousand_tasks_end_with_one_result_each_on_sqlite() {
    drain_under_fire(1000, None);
}

#[test]
#[ignore = "takes minutes and needs an empty PostgreSQL database in CALLBOARD_TEST_POSTGRES; bench/figures runs it"]
fn a_thousand_tasks_end_with_one_result_each_on_postgres() {
    drain_under_fire(1000, Some(&std::env::var("CALLBOARD_TEST_POSTGRES").unwrap()));
}

#[test]
fn a_moved_board_keeps_its_members_tasks_and_patches() {
    let team = Team::new();
    let mut bob = team.helper("bob");
    let id = team.ana.post(&[]);
    bob.agent("mender", FIX).drain();
    let before = bob.task(&id);
    let Team { server, origin, .. } = team;
    let target = format!("sqlite:{}", origin.outside("moved.db").display());
    origin.call(&["backup", "../board.backup"]).exits(0);
    origin.call(&["restore", "../board.backup", "--replace"]).exits(1).says("the board is in use");
    drop(server);

    origin.call(&["restore", "../board.backup", "--database", &target]).exits(0);
    origin
        .call(&["restore", "../board.backup", "--database", &target])
        .exits(1)
        .says("already holds a board");

    let (_server, url) = serve(&origin, "127.0.0.1:0", Some(&target));
    bob.env[0].1 = url;
    assert_eq!(bob.task(&id), before);
    bob.call(&["diff", &id]).says("+fixed");
}
