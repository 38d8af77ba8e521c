//! From one member's post to another's machine and back.

use serde_json::json;

use super::Team;
use crate::support::*;

#[test]
fn the_patch_log_and_receipt_come_back_for_the_poster_to_apply() {
    let team = Team::new();
    let bob = team.helper("bob");
    bob.agent("mender", &format!(r#"{FIX}; echo pondering >&2; echo '{{"usage":{{"tokens":12}}}}'"#));
    let id = team.ana.post(&["--check", "fixed", "--label", "bug"]);

    bob.drain();

    let task = team.ana.task(&id);
    assert_eq!(
        (&task["status"], &task["usage"]["tokens"], &task["branch"]),
        (&json!("done"), &json!(12), &json!(null))
    );
    team.ana.call(&["show", &id]).says("verified on bob's machine").says("pondering");
    team.ana.call(&["apply", &id]).exits(0);
    assert_eq!((team.ana.read("value.txt"), bob.read("value.txt")), ("fixed\n".into(), "broken\n".into()));
    assert_eq!(team.ana.call(&["tasks", "--label", "bug", "--json"]).json()[0]["id"], id);
    assert_eq!(team.ana.call(&["leaderboard", "--json"]).json()[0]["owner"], "bob");
    assert_eq!(bob.git(&["branch", "--list", "callboard/*"]), "");
}

#[test]
fn a_run_is_recorded_on_the_server_and_nobody_else_can_run_its_commands() {
    let team = Team::new();
    let bob = team.helper("bob");
    let task = bob.agent("mender", FIX).run(&["--check", FIXED]).exits(0).json();
    let id = task["id"].as_str().unwrap();
    team.ana.call(&["diff", id]).says("+fixed");
    team.ana.call(&["verify", id]).exits(1).says("not yours to run");
    team.origin.call(&["verify", id]).exits(1).says("not yours to run");
    team.ana.call(&["reject", id]).exits(2).says("only bob");
}

#[test]
fn rejecting_a_posted_task_sends_the_feedback_to_the_next_worker() {
    let team = Team::new();
    let bob = team.helper("bob");
    bob.agent(
        "mender",
        &format!("if grep -q 'say please'; then echo fixed please > value.txt; else {FIX}; fi"),
    );
    let id = team.ana.post(&[]);
    bob.drain();
    assert_eq!(
        team.ana.call(&["reject", &id, "--why", "say please", "--json"]).exits(0).json()["status"],
        "open"
    );
    bob.drain();
    team.ana.call(&["diff", &id]).says("+fixed please");
}

#[test]
fn any_is_routed_among_all_members_agents() {
    let team = Team::new();
    let (bob, cy) = (team.helper("bob"), team.helper("cy"));
    bob.runner("r", FIX, false).config("[agents.styling]\ndescription = 'Writes CSS layouts'\nrunner = 'r'");
    cy.runner("r", FIX, false).config("[agents.database]\ndescription = 'Tunes SQL queries'\nrunner = 'r'");
    let _workers = [bob.worker(), cy.worker()];
    wait_until("both offer", || team.ana.call(&["workers", "--json"]).json().as_array().unwrap().len() == 2);

    let task = team.ana.call(&["post", "tune the slow SQL query", "--wait", "--json"]).exits(0).json();

    assert_eq!((&task["winner"], &task["holder"]["owner"]), (&json!("database"), &json!("cy")));
    assert!(team.ana.reason(&team.ana.post_text("xyzzy plugh", &[])).contains("no agent on offer fits it"));
}

#[test]
fn a_task_that_nobody_can_take_says_why() {
    let team = Team::new();
    let bob = team.helper("bob");
    bob.agent("mender", r#"touch "$SHARED"/ran"#);
    let (ghost, unknown) = (team.ana.post(&["--to", "ghost"]), team.ana.post(&["--check", "nightly"]));
    let mut stranger = Project::folder();
    stranger.git(&["init", "-q"]);
    stranger.write("other", "").commit();
    stranger.env = team.ana.env.clone();
    let elsewhere = stranger.post(&["--to", "mender"]);

    bob.drain();

    assert_eq!(team.ana.reason(&ghost), "no worker offers the agent `ghost`");
    assert!(team.ana.reason(&unknown).contains("bob's worker gave up: the config has no check `nightly`"));
    let _worker = bob.worker();
    wait_until("it is explained", || team.ana.reason(&elsewhere) == "bob's worker is for another repository");
    assert!(!bob.shared("ran").exists());
}

#[test]
fn a_commit_runs_only_once_it_is_on_the_workers_remote() {
    let team = Team::new();
    let bob = team.helper("bob");
    bob.agent("mender", "cat hint > value.txt");
    team.ana.write("hint", "fixed\n").commit();
    let id = team.ana.call(&["post", "fix the bug", "--json"]).says("is not pushed").json()["id"]
        .as_str()
        .unwrap()
        .to_owned();
    // A branch of unread agents' work vouches for nothing.
    team.ana.git(&["push", "-q", "origin", "HEAD:callboard/x"]);
    bob.drain();
    assert!(team.ana.reason(&id).contains("is on no branch of the worker's remote"));

    team.ana.git(&["push", "-q", "origin", "HEAD:feature"]);
    team.ana.call(&["retry", &id]).exits(0);
    bob.drain();
    assert_eq!(team.ana.status(&id), "done");
    assert!(!bob.git(&["branch", "-r"]).contains("feature"));
}

#[test]
fn another_members_limits_can_only_lower_the_owners() {
    let team = Team::new();
    let bob = team.helper("bob");
    bob.agent("mender", "echo other > value.txt").config("[limits]\nattempts = 2");
    let (more, fewer) = (team.ana.post(&["--attempts", "9"]), team.ana.post(&["--attempts", "1"]));
    bob.drain();
    assert_eq!([&more, &fewer].map(|id| each(&team.ana.task(id), "outcome").len()), [2, 1]);
}

#[test]
fn only_the_poster_or_an_admin_cancels_and_it_stops_the_worker() {
    let team = Team::new();
    let (bob, cy) = (team.member("bob"), team.member("cy"));
    let _worker = bob.agent("mender", r#"touch "$SHARED"/started; sleep 600"#).worker();
    let id = bob.post(&[]);
    wait_until("it runs", || bob.shared("started").exists());
    cy.call(&["cancel", &id]).exits(2).says("or an admin");
    assert_eq!(each(&team.ana.call(&["cancel", &id, "--json"]).exits(0).json(), "outcome"), ["cancelled"]);
}

#[test]
fn a_revoked_token_stops_working_and_only_admins_manage_members() {
    let team = Team::new();
    let bob = team.member("bob");
    bob.call(&["member", "add", "eve"]).exits(2).says("only an admin");
    team.ana.call(&["member", "revoke", "bob"]).exits(0);
    bob.call(&["tasks"]).exits(2).says("revoked");
}

#[test]
fn an_agent_posts_subtasks_under_its_posters_consent_until_the_depth_cap() {
    let team = Team::new();
    let bob = team.helper("bob");
    let callboard = env!("CARGO_BIN_EXE_callboard");
    let script = format!(
        r#"{callboard} post again --to mender 2>> "$SHARED"/errors; {callboard} inbox 2>> "$SHARED"/errors; {FIX}"#
    );
    bob.agent("mender", &script);
    let id = team.ana.post(&[]);

    bob.drain();

    assert_eq!(team.ana.task("last")["id"], id, "`last` is what she posted, and no subtask of it");
    let tasks = team.ana.call(&["tasks", "--json"]).json();
    let seen: Vec<_> = tasks
        .as_array()
        .unwrap()
        .iter()
        .map(|task| json!([task["ticket"]["depth"], task["poster"], task["status"]]))
        .collect();
    assert_eq!(seen, [3, 2, 1, 0].map(|depth| json!([depth, "ana", "done"])));
    assert_eq!(bob.read(bob.shared("errors")).matches("can only post subtasks").count(), 4);
}

#[test]
fn cancelling_cascades_to_subtasks() {
    let team = Team::new();
    let bob = team.helper("bob");
    let script = format!(
        r#"{} post later --to ghost; touch "$SHARED"/started; sleep 600"#,
        env!("CARGO_BIN_EXE_callboard")
    );
    let _worker = bob.agent("mender", &script).worker();
    let id = team.ana.post(&[]);
    wait_until("it has posted", || bob.shared("started").exists());
    team.ana.call(&["cancel", &id]).exits(0);
    assert_eq!(
        team.ana.call(&["tasks", "--status", "cancelled", "--json"]).json().as_array().unwrap().len(),
        2
    );
}

#[test]
fn a_slip_in_a_name_or_a_folder_is_pointed_out() {
    let team = Team::new();
    let bob = team.helper("bob");
    let _worker = bob.agent("mender", FIX).worker();
    wait_until("it offers", || bob.call(&["workers"]).stdout.contains("mender"));
    let id = team.ana.post(&["--to", "MENDER"]);
    assert_eq!(team.ana.reason(&id), "no worker offers the agent `MENDER`, though one offers `mender`");
    bob.call(&["volunteer", "on", "--agent", "mendr"]).exits(0).says("did you mean `mender`?");

    let mut elsewhere = Project::folder();
    elsewhere.env = team.ana.env.clone();
    elsewhere.call(&["post", "fix the bug", "--to", "nobody"]).exits(0).says("names no repository");
}
