//! A worker that is cut off or has the wrong time, and a database that restarts.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use callboard_engine::{Shift, Watch};
use jiff::{SignedDuration, Timestamp};

use super::super::Team;
use super::audit::processes;
use crate::plan::{after, text};
use crate::support::*;

/// A way to the server. It holds its connections, or `None` while it is cut.
#[derive(Clone)]
struct Cable(Arc<Mutex<Option<Vec<TcpStream>>>>);

impl Cable {
    fn to(url: &str) -> (Self, String) {
        let (listener, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), url.replace("http://", ""));
        let (cable, url) = (
            Self(Arc::new(Mutex::new(Some(Vec::new())))),
            format!("http://{}", listener.local_addr().unwrap()),
        );
        let links = cable.0.clone();
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let mut links = links.lock().unwrap();
                let (Some(links), Ok(far)) = (links.as_mut(), TcpStream::connect(&server)) else { continue };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    std::thread::spawn(move || {
                        std::io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Both))
                    });
                }
                links.extend([near, far]);
            }
        });
        (cable, url)
    }

    fn cut(&self) {
        self.0
            .lock()
            .unwrap()
            .take()
            .into_iter()
            .flatten()
            .for_each(|link| drop(link.shutdown(Shutdown::Both)));
    }

    fn mend(&self) {
        *self.0.lock().unwrap() = Some(Vec::new());
    }
}

#[test]
fn a_worker_cut_off_for_longer_than_its_lease_stops_its_agent_says_so_and_carries_on() {
    let team = Team::new();
    let (mut bob, cy, (cable, url)) = (team.helper("bob"), team.helper("cy"), Cable::to(&team.url));
    bob.env[0].1 = url;
    bob.agent("mender", &format!(r#"mkdir "$SHARED"/started && sleep 600; {FIX}"#));
    let _worker = bob.config("[board]\nlease = '3s'").logging_worker();
    let id = team.ana.post(&["--bounty", "1"]);
    wait_until("it runs", || bob.shared("started").exists());

    cable.cut();
    wait_until("the lease has run out", || team.ana.status(&id) == "open");
    wait_until("only the worker is left", || processes(&bob).len() == 1);
    cy.agent("mender", FIX).drain();
    let done = team.ana.task(&id);
    cable.mend();

    wait_until("it says so", || bob.worker_said(&format!("this worker lost its lease on task {id}")));
    assert!(bob.worker_said("attempt 1: lease_lost") && bob.workspaces().is_empty());
    assert_eq!((each(&done, "outcome"), team.ana.task(&id)), (vec!["lease_lost", "passed"], done.clone()));
    assert_eq!(
        team.ana.call(&["post", "fix the bug", "--wait", "--json"]).exits(0).json()["holder"]["owner"],
        "bob"
    );
}

#[test]
fn a_workers_clock_has_no_say_in_its_lease_or_in_the_record() {
    let team = Team::new();
    let bob = team.helper("bob");
    bob.agent("mender", &format!("sleep 4; {FIX}")).config("[board]\nlease = '3s'");
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for years in [-10, 10] {
        let (before, id) = (Timestamp::now(), team.ana.post(&["--bounty", "1"]));
        runtime.block_on(async {
            let engine = bob.engine(SignedDuration::from_hours(years * 365 * 24)).await;
            let mut shift = Shift::default();
            shift.until_idle = true;
            Box::pin(engine.work(&shift, &Watch::default(), &|_| {})).await.unwrap();
        });

        let (task, ledger) = (team.ana.task(&id), team.ana.call(&["ledger", "--json"]).json());
        assert_eq!(each(&task, "outcome"), ["passed"]);
        for time in [&task["attempts"][0]["started_at"], &task["updated_at"], &ledger[0]["at"]] {
            assert!((before..Timestamp::now()).contains(&text(time).parse().unwrap()), "{time}");
        }
    }
    assert_eq!(team.ana.call(&["leaderboard", "--since", "1h", "--json"]).exits(0).json()[0]["wins"], 2);
}

#[test]
#[ignore = "stops the PostgreSQL of .ci/postgres, whose database must be empty; CI runs it"]
fn a_board_outlives_restarts_and_crashes_of_postgres() {
    let variable = |name| std::env::var(name).unwrap();
    let pg_ctl = |args: &[&str]| {
        assert!(Command::new(variable("CALLBOARD_TEST_POSTGRES_CTL")).args(args).status().unwrap().success())
    };
    let team = Team::on(Some(&variable("CALLBOARD_TEST_POSTGRES")));
    let (ana, bob) = (&team.ana, team.helper("bob"));
    let script = format!(r#"echo x >> "$SHARED"/began; {}; rm "$SHARED"/go; {FIX}"#, after("go"));
    let _worker = bob.agent("mender", &script).logging_worker();

    for (round, mode) in (1..).zip(["fast", "immediate"]) {
        let id = ana.post(&["--bounty", "1"]);
        wait_until("it runs", || bob.lines("began").len() == round);
        pg_ctl(&["stop", "--mode", mode]);
        bob.write("../shared/go", "");
        ana.call(&["post", "fix the bug"]).exits(1).says("the server cannot use its database");
        wait_until("the agent has work to hand in", || !bob.shared("go").exists());
        pg_ctl(&["start"]);

        wait_until("it is done", || bob.worker_said(&format!("{id} done")));
        assert_eq!(each(&ana.task(&id), "outcome"), ["passed"]);
        ana.call(&["diff", &id]).says("+fixed");
        let ledger = ana.call(&["ledger", "--json"]).json();
        assert_eq!((ana.all_tasks().len(), ledger.as_array().unwrap().len()), (round, round));
    }
}
