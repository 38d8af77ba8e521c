//! Access ends when it is taken away, and a restore does not bring it back.

use serde_json::json;

use super::{Team, serve};
use crate::support::*;

#[test]
fn a_revoked_members_work_stops_and_the_next_to_have_the_name_must_ask() {
    let team = Team::new();
    let (bob, mut flo) = (team.member("bob"), team.member("flo"));
    bob.call(&["consent", "set", "flo", "allow"]).exits(0);
    let _worker = bob.agent("mender", r#"echo ran >> "$SHARED"/calls; sleep 600"#).worker();
    let ids = [(); 3].map(|()| flo.post(&[]));
    wait_until("one runs", || bob.lines("calls").len() == 1);

    team.ana.call(&["member", "revoke", "flo"]).exits(0);

    wait_until("all are cancelled", || ids.iter().all(|id| bob.status(id) == "cancelled"));
    flo.env[1].1 = team.ana.ask(&["member", "add", "flo"])["token"].as_str().unwrap().into();
    flo.call(&["retry", &ids[1]]).exits(0);
    wait_until("bob is asked", || bob.ask(&["inbox"])[0]["id"] == ids[1]);
    assert_eq!(bob.lines("calls").len(), 1);
}

#[test]
fn a_restore_ends_again_the_tokens_that_have_ended_even_if_the_database_is_lost() {
    let team = Team::new();
    let (mut bob, mut cy, mut flo) = (team.member("bob"), team.member("cy"), team.member("flo"));
    let id = flo.post(&[]);
    team.origin.call(&["backup", "../board.backup"]).exits(0);
    team.ana.call(&["member", "revoke", "flo"]).exits(0);
    let tokens =
        [(); 2].map(|()| team.ana.ask(&["member", "token", "bob"])["token"].as_str().unwrap().to_owned());
    let Team { server, origin, .. } = team;
    drop(server);
    std::fs::write(origin.state().join("history.db"), "noise ".repeat(1000)).unwrap();
    let (moved, first_token) =
        (format!("sqlite:{}", origin.outside("moved.db").display()), bob.env[1].1.clone());

    for (flags, database) in [(&["--replace"][..], None), (&["--database", &moved], Some(moved.as_str()))] {
        let restored = origin.ask(&[&["restore", "../board.backup"], flags].concat());
        assert_eq!(restored["ended_tokens"], json!(["bob", "flo"]));
        let (_server, url) = serve(&origin, "127.0.0.1:0", database);
        for member in [&mut bob, &mut cy, &mut flo] {
            member.env[0].1.clone_from(&url);
        }
        flo.call(&["tasks"]).exits(2).says("revoked");
        assert_eq!(cy.status(&id), "cancelled");
        for (token, code) in [(&first_token, 2), (&tokens[0], 2), (&tokens[1], 0)] {
            bob.env[1].1.clone_from(token);
            bob.call(&["tasks"]).exits(code);
        }
    }
}

#[test]
fn a_restored_board_whose_only_admin_has_been_revoked_since_gets_a_new_first_member() {
    let mut team = Team::new();
    team.origin.call(&["backup", "../board.backup"]).exits(0);
    team.ana.env[1].1 = team.ana.ask(&["member", "add", "dee", "--admin"])["token"].as_str().unwrap().into();
    team.ana.call(&["member", "revoke", "ana"]).exits(0);
    let Team { server, origin, mut ana, .. } = team;
    drop(server);
    origin.call(&["restore", "../board.backup", "--replace"]).exits(0).says("ana's token was revoked");

    let (_server, url) = serve(&origin, "127.0.0.1:0", None);

    ana.env = vec![("CALLBOARD_URL".into(), url), ("CALLBOARD_TOKEN".into(), super::ADMIN_TOKEN.into())];
    ana.call(&["member", "add", "dee", "--admin"]).exits(0);
}

#[test]
fn the_tasks_and_consent_of_a_member_whom_an_earlier_version_revoked_end_with_the_upgrade() {
    let (home, mut ana) = (Project::new(), Project::folder());
    let file = home.outside("old.db");
    std::fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/0.1.0/history.db"), &file).unwrap();
    // There ana allows bob's tasks, and one of cy's waits for her. With no admin left, the server makes her one again.
    let revoke =
        "UPDATE members SET token_hash = NULL WHERE name IN ('bob', 'cy'); UPDATE members SET admin = 0";
    rusqlite::Connection::open(&file).unwrap().execute_batch(revoke).unwrap();

    let (_server, url) = serve(&home, "127.0.0.1:0", Some(&format!("sqlite:{}", file.display())));

    ana.env = vec![("CALLBOARD_URL".into(), url), ("CALLBOARD_TOKEN".into(), super::ADMIN_TOKEN.into())];
    assert_eq!([ana.status("2kqc8afsak"), ana.status("k45jj8bkcp")], ["cancelled", "open"]);
    ana.call(&["member", "add", "bob"]).exits(0);
    assert_eq!(ana.ask(&["consent", "list"])["bob"]["consent"], "ask");
}
