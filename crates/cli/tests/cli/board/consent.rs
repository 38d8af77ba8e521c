//! Nobody's quota is spent without their consent.

use serde_json::json;

use super::Team;
use crate::support::*;

const SPENDER: &str = r#"echo "$CALLBOARD_PURPOSE" >> "$SHARED"/calls; echo '{"usage":{"tokens":60}}'
    if test "$CALLBOARD_PURPOSE" = decide; then echo VOLUNTEER; else echo fixed > value.txt; fi"#;

fn owner(team: &Team, name: &str) -> Project {
    let member = team.member(name);
    member.agent("mender", SPENDER).config("volunteer = true");
    member
}

fn inbox(member: &Project) -> Vec<String> {
    let tasks = member.call(&["inbox", "--json"]).exits(0).json();
    tasks.as_array().unwrap().iter().map(|task| task["id"].as_str().unwrap().into()).collect()
}

#[test]
fn by_default_direct_routed_and_volunteered_work_all_wait_in_the_inbox() {
    let team = Team::new();
    let bob = owner(&team, "bob");
    for to in ["mender", "any", "goal"] {
        let (id, calls) = (team.ana.post(&["--to", to]), bob.lines("calls"));
        bob.drain();
        assert_eq!((inbox(&bob), bob.lines("calls")), (vec![id.clone()], calls), "{to}");
        assert!(team.ana.reason(&id).contains("it waits for bob to approve"), "{to}");

        bob.call(&["approve", &id]).exits(0);
        bob.drain();
        assert_eq!((team.ana.status(&id).as_str(), inbox(&bob)), ("done", vec![]), "{to}");
    }
}

#[test]
fn an_owners_own_tasks_just_run() {
    let team = Team::new();
    let bob = owner(&team, "bob");
    let id = bob.post(&[]);
    bob.drain();
    assert_eq!(bob.status(&id), "done");
}

#[test]
fn asking_one_owner_does_not_block_another_and_a_decline_holds() {
    let team = Team::new();
    let (bob, cy) = (owner(&team, "bob"), owner(&team, "cy"));
    cy.call(&["consent", "set", "ana", "allow"]).exits(0);
    let (open_to_all, for_bob) = (team.ana.post(&[]), team.ana.post(&["--member", "Bob"]));
    bob.drain();
    cy.call(&["approve", &for_bob]);
    bob.call(&["decline", &for_bob, "--why", "too big"]).exits(0);

    cy.drain();
    bob.drain();

    assert_eq!(team.ana.task(&open_to_all)["holder"]["owner"], "cy");
    assert!(team.ana.reason(&for_bob).contains("bob declined it: too big"));
    assert_eq!((inbox(&bob), bob.lines("calls")), (vec![], vec![]));
}

#[test]
fn off_costs_no_model_call_and_beats_an_approval() {
    let team = Team::new();
    let bob = owner(&team, "bob");
    let ids = ["mender", "any", "goal"].map(|to| team.ana.post(&["--to", to]));
    bob.call(&["approve", &ids[0]]).exits(0);
    bob.call(&["consent", "set", "ana", "off"]).exits(0);
    bob.drain();
    assert_eq!((inbox(&bob), bob.lines("calls")), (vec![], vec![]));
    bob.call(&["approve", &ids[1]]).exits(1).says("you take no tasks from ana");
}

#[test]
fn at_a_terminal_an_approval_first_shows_what_the_poster_has_added() {
    let team = Team::new();
    let bob = owner(&team, "bob");
    let id = team.ana.post(&["--member", "bob"]);
    team.ana.call(&["reply", &id, "and rewrite everything"]).exits(0);

    bob.at_terminal(&format!("approve {id}"), "\n").exits(1).says("reply: and rewrite everything");
    assert_eq!(inbox(&bob), [id.as_str()]);
    bob.at_terminal(&format!("approve {id}"), "y\n").exits(0);
    assert!(inbox(&bob).is_empty());
}

#[test]
fn allowing_ana_does_not_admit_ariana() {
    let team = Team::new();
    let (bob, ariana) = (owner(&team, "bob"), team.member("Ariana"));
    bob.call(&["consent", "set", "ANA", "allow"]).exits(0);
    let (hers, anas) = (ariana.post(&[]), team.ana.post(&[]));
    bob.drain();
    assert_eq!([bob.status(&hers), bob.status(&anas)], ["open", "done"]);
    bob.call(&["consent", "set", "an", "allow"]).exits(2).says("there is no member `an`");
}

#[test]
fn a_daily_cap_stops_the_attempt_that_passes_it_and_all_after() {
    let team = Team::new();
    let bob = owner(&team, "bob");
    bob.call(&["consent", "set", "ana", "allow", "--daily-tokens", "100"]).exits(0);
    let ids = [(); 3].map(|()| team.ana.post(&["--to", "mender"]));
    bob.drain();
    assert_eq!(ids.each_ref().map(|id| team.ana.status(id)), ["done", "open", "open"]);
    assert_eq!(team.ana.task(&ids[1])["attempts"][0]["outcome"], "cost_exceeded");

    team.helper("cy").agent("mender", SPENDER).drain();
    assert_eq!(ids.map(|id| team.ana.status(&id)), ["done"; 3], "one owner's cap binds no other");
    assert_eq!(
        bob.call(&["consent", "set", "ana", "ask", "--json"]).json()["ana"],
        json!({"consent": "ask", "daily_tokens": 100})
    );
}

#[test]
fn without_a_sandbox_other_members_tasks_need_a_waiver() {
    let team = Team::new();
    let bob = team.helper("bob");
    bob.agent("mender", FIX).config("[sandbox]\nmode = 'off'\n[board]\nunsandboxed = false");
    let (anas, own) = (team.ana.post(&[]), bob.post(&[]));
    bob.drain().says("takes only your own tasks");
    assert_eq!([bob.status(&anas), bob.status(&own)], ["open", "done"]);
}

#[test]
fn another_members_task_is_held_to_the_allowlist_and_its_patch_has_no_secret() {
    if !sandbox_works() {
        return;
    }
    let (team, (port, _)) = (Team::new(), web_server("127.0.0.2", "reached"));
    let bob = team.helper("bob");
    bob.borrow_tool("curl");
    bob.write(".git/info/exclude", ".env")
        .write(".env", "SHOP=hush-0123456789")
        .config("[workspace]\ncopy = ['.env']");
    bob.agent(
        "mender",
        &format!("curl -fs 127.0.0.2:{port} || echo refused; grep -o 'h.*' .env > found; {FIX}"),
    );
    bob.config("[sandbox]\nnetwork = 'shared'");
    let (anas, own) = (team.ana.post(&[]), bob.post(&[]));
    bob.drain();
    assert_eq!([&anas, &own].map(|id| bob.task(id)["attempts"][0]["answer"].clone()), ["refused", "reached"]);
    assert_eq!(team.ana.status(&anas), "needs_review");
    team.ana.call(&["diff", &anas]).exits(0).says("+[secret]");
}

#[test]
fn set_up_on_a_commit_that_another_member_has_pushed_gets_no_credentials() {
    if !sandbox_works() {
        return;
    }
    let team = Team::new();
    let bob = team.helper("bob");
    bob.write("../home/.npmrc", "//a.example.invalid/:_authToken=hush-0123").agent("mender", FIX);
    bob.config("[workspace]\nsetup = 'test ! -e install.sh || sh install.sh'");
    team.ana.git(&["checkout", "-qb", "anas"]);
    team.ana
        .write("install.sh", r#"cat ~/.npmrc > "$SHARED"/seen; true"#)
        .commit()
        .git(&["push", "-q", "origin", "anas"]);
    let id = team.ana.post(&[]);
    bob.drain();
    assert_eq!([bob.status(&id), bob.read(bob.shared("seen"))], ["done", ""]);
}

#[test]
fn a_reply_goes_to_whoever_did_the_work_and_needs_their_consent_anew() {
    let team = Team::new();
    let (bob, cy) = (team.member("bob"), team.member("cy"));
    let script = r#"case "$(cat)" in *SCREEN*) touch more.txt;; *THAT*) echo fixed > value.txt;; *) echo 'Which one?';; esac"#;
    bob.agent("mender", script);
    cy.agent("mender", script).call(&["consent", "set", "ana", "allow"]).exits(0);
    let id = team.ana.post(&[]);
    let approve_and_work = || {
        bob.drain();
        bob.call(&["approve", &id]).exits(0);
        bob.drain();
    };
    approve_and_work();
    team.ana.call(&["inbox"]).says("Which one?");
    bob.call(&["reply", &id, "mine"]).exits(2).says("only ana");

    team.ana.call(&["reply", &id, "THAT one"]).exits(0);
    cy.drain();
    bob.drain();
    assert_eq!(team.ana.status(&id), "open");
    bob.call(&["inbox"]).says("THAT one");
    approve_and_work();
    assert_eq!(team.ana.status(&id), "done");

    // A reply that comes after the approval is not covered by it.
    team.ana.call(&["reply", &id, "one more thing"]).exits(0);
    bob.call(&["approve", &id]).exits(0);
    team.ana
        .write("../shot.txt", "SCREEN")
        .call(&["reply", &id, "see this", "--attach", "../shot.txt"])
        .exits(0);
    bob.drain();
    bob.call(&["inbox"]).says("one more thing").says("see this");
    approve_and_work();
    team.ana.call(&["apply", &id]).exits(0).says("2 files changed");
}

#[test]
fn a_worker_tells_its_owner_once_of_the_tasks_that_wait_for_consent() {
    let team = Team::new();
    let bob = owner(&team, "bob");
    bob.config("[notify]\ncommand = 'cat >> \"$SHARED\"/told'").drain();
    let ids = [team.ana.post(&["--to", "mender"]), team.ana.post(&["--to", "mender"])];
    bob.drain();

    let _worker = super::Running(bob.spawn(&["work"]));
    wait_until("bob is told", || !bob.notifications().is_empty());

    let [told] = bob.notifications().try_into().unwrap();
    assert_eq!(told["title"], "Your consent is wanted for 2 tasks");
    assert!(
        ids.iter().all(|id| told["body"].as_str().unwrap().contains(&format!("{id} from ana"))),
        "{told}"
    );
}
