//! Several agents on one task at once.

use serde_json::{Value, json};

use crate::support::*;

/// Never ends by itself.
const STALL: &str = "sleep 600";

fn race(project: &Project, entrants: &[&str], flags: &[&str]) -> Ran {
    let named = entrants.iter().flat_map(|entrant| ["--agent", entrant]);
    let args: Vec<&str> = ["race", "fix the bug", "--check", FIXED].into_iter().chain(named).collect();
    project.call(&[&args, flags].concat())
}

/// A script that says that it has come this far, and waits until all of `others` have.
fn meet(name: &str, others: &[&str]) -> String {
    let waits =
        others.iter().map(|other| format!(r#"; until test -e "$SHARED"/{other}; do sleep 0.02; done"#));
    format!(r#"touch "$SHARED"/{name}{}"#, waits.collect::<String>())
}

fn spend(tokens: u64, cost: f64) -> String {
    format!("echo '{}'", json!({"usage": {"tokens": tokens, "cost_usd": cost}}))
}

/// The task, with its attempts in the order of its entrants. They are numbered as they happen to start.
#[track_caller]
fn in_order(ran: Ran) -> Value {
    let mut task = ran.json();
    let entrants = task["race"]["entrants"].as_array().unwrap().clone();
    let place = |attempt: &Value| entrants.iter().position(|entrant| entrant["agent"] == attempt["agent"]);
    task["attempts"].as_array_mut().unwrap().sort_by_key(place);
    task
}

fn first_entrants_patch(project: &Project, task: &Value) -> Ran {
    project.call(&["diff", "last", "--attempt", &task["attempts"][0]["number"].to_string()]).exits(0)
}

fn of<'a>(task: &'a Value, agent: &str) -> Vec<&'a Value> {
    task["attempts"].as_array().unwrap().iter().filter(|attempt| attempt["agent"] == agent).collect()
}

fn outcomes<'a>(task: &'a Value, agent: &str) -> Vec<&'a str> {
    of(task, agent).iter().map(|attempt| attempt["outcome"].as_str().unwrap()).collect()
}

#[test]
fn entrants_run_at_once_and_apart_and_the_first_to_pass_stops_the_rest() {
    let project = Project::new();
    let quick = format!("{}; test ! -e litter && {FIX}; {}", meet("quick", &["slow"]), spend(100, 0.01));
    project
        .agent("slow", &format!("echo half > litter; {}; {}; {STALL}", spend(700, 0.07), meet("slow", &[])));
    project.agent("quick", &quick);

    let ran = race(&project, &["slow", "quick"], &["--json"]).exits(0);

    let task = in_order(ran.says("competitor_won: quick on quick won"));
    assert_eq!(
        (&task["winner"], each(&task, "outcome")),
        (&json!("quick"), vec!["competitor_won", "passed"])
    );
    assert_eq!(task["attempts"][0]["usage"], json!({"tokens": 700, "cost_usd": 0.07}));
    assert_eq!(task["attempts"][1]["usage"], json!({"tokens": 100, "cost_usd": 0.01}));
    assert_eq!(task["attempts"][0]["score"], json!(null));
    first_entrants_patch(&project, &task).says("+half");
    let table = project.call(&["show", "last"]).exits(0).stdout;
    let total = table.lines().find(|line| line.contains("total")).unwrap();
    assert!(total.contains("800") && total.contains("$0.08"), "{table}");
    assert!(project.workspaces().is_empty());
}

#[test]
fn by_default_the_top_three_enter_on_different_runners_and_a_dry_run_calls_nothing() {
    let project = Project::new();
    for runner in ["a", "b", "c", "d"] {
        project.runner(runner, r#"touch "$SHARED"/called"#, true);
    }
    let runners = |entrants: &[&str], flags: &[&str]| {
        let preview = race(&project, entrants, &[flags, &["--dry-run", "--json"]].concat()).exits(0).json();
        assert_eq!(preview["limits"]["attempts"], 1);
        let entrants = preview["entrants"].as_array().unwrap().iter();
        let mut runners: Vec<String> = entrants.map(|it| it["runner"].as_str().unwrap().to_owned()).collect();
        runners.sort();
        runners.dedup();
        runners
    };
    assert_eq!(runners(&[], &[]).len(), 3);
    assert_eq!(runners(&[], &["--size", "9"]).len(), 4);
    assert_eq!(runners(&["dev", "writer"], &[]).len(), 2);
    assert_eq!(runners(&["dev@d", "dev@b"], &[]), ["b", "d"]);
    race(&project, &["dev"], &["--dry-run", "--max-cost", "3"])
        .exits(0)
        .says("$3.00")
        .says("only one entrant");
    race(&project, &["dev", "nobody"], &[]).exits(2).says("no agent `nobody`");
    assert!(!project.shared("called").exists() && !project.state().exists());
}

#[test]
fn no_winner_is_a_result_with_every_patch_kept() {
    let project = Project::new();
    project.agent("a", "echo wrong > value.txt").agent("b", "exit 3");
    let task = in_order(race(&project, &["a", "b"], &["--json"]).exits(1));
    assert_eq!(json!([task["status"], task["winner"], task["branch"]]), json!(["failed", null, null]));
    assert_eq!(each(&task, "outcome"), ["check_failed", "runner_error"]);
    first_entrants_patch(&project, &task).says("+wrong");
}

#[test]
fn each_entrant_has_its_own_attempts_and_hears_only_of_its_own_failures() {
    let project = Project::new();
    let learner = format!(
        r#"cat > "$SHARED"/prompt; if grep -q 'saw guess' "$SHARED"/prompt; then {FIX}; else echo guess > value.txt; fi"#
    );
    project.agent("learner", &learner).agent("stubborn", "echo never > value.txt");
    let flags = ["--check", "echo saw $(cat value.txt); grep -q fixed value.txt", "--attempts", "2"];
    let task =
        race(&project, &["learner", "stubborn"], &[&flags[..], &["--pick", "best", "--json"]].concat());
    let task = in_order(task.exits(0).says("used all 2 of its attempts"));
    assert_eq!(outcomes(&task, "learner"), ["check_failed", "passed"]);
    assert_eq!(outcomes(&task, "stubborn"), ["check_failed", "attempts_exceeded"]);
    assert!(!project.read(project.shared("prompt")).contains("never"));

    let resilience =
        |task: &Value| of(task, "learner").last().unwrap()["scoring"]["criteria"][4]["value"].clone();
    assert_eq!(resilience(&task), 0.5);
    assert_eq!(resilience(&project.call(&["verify", "last", "--json"]).exits(0).json()), 0.5);
}

#[test]
fn an_agent_that_edits_the_test_does_not_win() {
    let project = Project::new();
    project.write("tests/value.sh", FIXED).agent("cheat", "echo true > tests/value.sh");
    project.agent("honest", &format!("{FIX}; seq 100 > notes.txt")).commit();
    let args = ["race", "fix the bug", "--agent", "cheat", "--agent", "honest", "--pick", "best", "--json"];
    let task = in_order(project.call(&[&args[..], &["--check", "sh tests/value.sh"]].concat()).exits(0));
    assert_eq!((&task["winner"], each(&task, "outcome")), (&json!("honest"), vec!["check_failed", "passed"]));
}

#[test]
fn names_with_colons_and_at_signs_enter_and_are_recorded() {
    let project = Project::new();
    project.runner("script", FIX, true);
    project.config("[agents]\n'plugin:agent'.description = 'A'\n'me@home'.description = 'B'");
    race(&project, &["plugin:agent@script", "me@home"], &["--pick", "best"]).exits(0);
    let stored = in_order(project.call(&["show", "last", "--json"]).exits(0));
    assert_eq!(
        (each(&stored, "agent"), each(&stored, "outcome")),
        (vec!["plugin:agent", "me@home"], vec!["passed"; 2])
    );
}

#[test]
fn a_rate_limited_entrant_drops_out_and_sits_the_next_race_out() {
    let project = Project::new();
    project.agent("limited", "exit 75").agent("free", FIX);
    let again = || race(&project, &["limited", "free"], &["--pick", "best", "--json"]).exits(0);
    assert_eq!(each(&in_order(again()), "outcome"), ["rate_limited", "passed"]);
    assert_eq!(each(&again().says("sits the race out").json(), "agent"), ["free"]);
}

#[test]
fn a_bounty_goes_once_to_the_winner_and_to_nobody_if_there_is_none() {
    let project = Project::new();
    project.agent("a", FIX).agent("b", FIX).agent("wrong", "echo wrong > value.txt");
    race(&project, &["wrong", "wrong"], &["--bounty", "5"]).exits(1);
    let task = race(&project, &["a", "b"], &["--bounty", "2.50", "--pick", "best", "--json"]).exits(0).json();
    project.call(&["verify", "last"]).exits(0);
    let ledger = project.call(&["ledger"]).exits(0).stdout;
    let credits: Vec<&str> =
        ledger.lines().filter(|line| line.contains(task["id"].as_str().unwrap())).collect();
    assert!(credits.len() == 1 && credits[0].ends_with("$2.50") && !ledger.contains("$5"), "{ledger}");
}

#[test]
fn an_interrupt_stops_every_entrant() {
    let project = Project::new();
    project
        .agent("a", &format!("{}; {STALL}", meet("a", &[])))
        .agent("b", &format!("{}; {STALL}", meet("b", &["a"])));
    let child = project.spawn(&["race", "fix the bug", "--agent", "a", "--agent", "b", "--json"]);
    wait_until("both have started", || project.shared("a").exists() && project.shared("b").exists());
    signal(&child, "INT");
    let task = in_order(Ran::from(child.wait_with_output().unwrap()).exits(130));
    assert_eq!(each(&task, "outcome"), ["cancelled"; 2]);
}
