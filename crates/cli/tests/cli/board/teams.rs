use super::*;
use crate::team::columns;

const PLAN: &str = "final = 'b'\n[steps.a]\ntask = 'start the notes'\nagent = 'writer'\n\
                    [steps.b]\ntask = 'fix the bug'\nposition = 'dev'\nneeds = 'a'\ncheck = 'fixed'";

#[test]
fn another_owners_agent_works_and_replies_only_with_consent_and_uses_its_token_as_a_teammate() {
    let board = Team::new();
    let (ana, bob) = (&board.ana, board.member("bob"));
    ana.config("[team]\ncooldown = '1ms'").chair("me", "twin = true", &[PLAN]);
    ana.seat("writer", "description = 'Writes'", "work) echo begun > notes.txt;;");
    let work = format!(
        "work) {FIX}; cp notes.txt mine.txt; c=\"$CALLBOARD_PROGRAM\"
         \"$c\" team say last '[DELIVERABLE] mine.txt' >&2; \"$c\" team state --set '[7]' --version 0 >&2
         \"$c\" team accept 2> \"$SHARED/refused\"; echo Fixed.;; reply) cat mine.txt;;"
    );
    bob.seat("dev", "description = 'Fixes bugs'\nposition = 'dev'", &work);
    ana.start_team(&["--teammate", "bob/dev"]).exits(2).says("no worker of bob's offers");
    let _worker = bob.worker();
    wait_until("bob's agent is on offer", || ana.call(&["workers"]).stdout.contains("dev"));

    let approve_next = |calls_so_far: usize| {
        let inbox = || bob.call(&["inbox", "--json"]).json();
        wait_until("bob is asked", || inbox()[0].is_object());
        assert_eq!(bob.calls("").len(), calls_so_far, "his agent ran before he approved");
        bob.call(&["approve", inbox()[0]["id"].as_str().unwrap()]).exits(0);
    };
    let team = ana.spawn(&[
        "team",
        "start",
        "fix the bug",
        "--teammate",
        "writer",
        "--teammate",
        "bob/dev",
        "--bounty",
        "1",
        "--json",
    ]);
    approve_next(0);
    let team = Ran::from(team.wait_with_output().unwrap()).exits(0).json();
    assert_eq!(columns(&team["deliverables"], &["target", "author"]), ["mine.txt bob/dev"]);
    assert_eq!(team["shared_state"]["author"], "bob/dev");
    assert!(bob.prompt("refused").contains("an attempt's token"));

    let said = ana.spawn(&["team", "say", "last", "@dev what do the notes say?", "--json"]);
    approve_next(1);
    let said = Ran::from(said.wait_with_output().unwrap()).exits(0).json();
    assert_eq!(columns(&said["replies"], &["author", "text"]), ["bob/dev begun"]);
    assert_eq!(bob.calls(""), ["dev work", "dev reply"]);

    let id = team["id"].as_str().unwrap();
    bob.team(&["say", id, "hello"]).exits(2).says("not on team");
    assert_eq!(
        columns(&ana.team(&["accept"]).exits(0).json()["contributions"], &["replies", "bounty_usd"]),
        ["0 0.0", "1 1.0"]
    );
    assert_eq!(columns(&bob.call(&["ledger", "--json"]).json(), &["agent", "owner"]), ["dev bob"]);
    ana.call(&["apply", id]).exits(0);
    assert_eq!(ana.read("mine.txt"), "begun\n");
}
