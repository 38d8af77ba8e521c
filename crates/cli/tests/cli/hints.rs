//! What is offered next can work, and a slip is caught before it costs anything.

use crate::support::*;

/// The commands under "Next".
pub fn offered(ran: &Ran) -> Vec<String> {
    let lines = ran.stdout.split_once("Next\n").map(|(_, next)| next.lines()).into_iter().flatten();
    // The id of the task or team is left out.
    let command = |line: &str| {
        let words = line.split('#').next().unwrap().split_whitespace().skip(1);
        let is_id = |word: &&str| callboard_core::TaskId::from(*word).is_well_formed();
        words.filter(|word| !is_id(word)).collect::<Vec<_>>().join(" ")
    };
    lines.map(command).collect()
}

#[test]
fn show_offers_the_patch_of_the_attempt_that_it_shows_and_never_itself() {
    let project = Project::new();
    project.agent("dev", "echo wrong > value.txt");
    let ran = project.call(&["run", "fix the bug", "--check", FIXED, "--attempts", "2"]).exits(1);
    assert_eq!(offered(&ran), ["diff --attempt 2", "show", "retry"]);
    assert_eq!(offered(&project.call(&["show", "last", "--attempt", "1"])), ["diff --attempt 1", "retry"]);
}

#[test]
fn a_task_with_no_attempt_has_no_logs_to_offer() {
    let project = Project::new();
    project.call(&["post", "fix the bug"]).exits(0);
    assert_eq!(offered(&project.call(&["cancel", "last"]).exits(0)), ["retry"]);
}

#[test]
fn a_task_whose_runner_is_on_hold_offers_to_lift_that() {
    let project = Project::new();
    let ran = project.agent("dev", "exit 75").call(&["run", "fix the bug"]).exits(1);
    assert_eq!(offered(&ran), ["show", "doctor --clear-holds", "retry"]);
}

#[test]
fn a_check_one_keystroke_from_a_configured_name_is_refused_before_any_attempt() {
    let project = Project::new();
    project.agent("dev", FIX).config(&format!("[checks.tests]\nrun = '{FIXED}'"));
    for slip in ["test", "Tests", "tetss"] {
        project.run(&["--check", slip]).exits(2).says("did you mean `tests`?");
    }
    assert_eq!(project.call(&["tasks", "--json"]).json(), serde_json::json!([]));
    project.run(&["--check", "true", "--check", "env test 1"]).exits(0);
}

#[test]
fn a_dry_run_lists_agents_in_the_order_of_their_attempts() {
    let project = Project::new();
    project.agent("a", "exit 1").agent("b", FIX);
    project.run(&["--agent", "a", "--check", FIXED, "--attempts", "4"]).exits(1);
    let dry = ["run", "fix the bug", "--check", FIXED, "--dry-run", "--seed", "1"];
    let preview = project.call(&[&dry[..], &["--json"]].concat()).json();
    assert_eq!([&preview["entrants"][0]["agent"], &preview["order"][0]["agent"]], ["a", "b"]);
    assert!(project.call(&dry).stdout.lines().nth(1).unwrap().starts_with("b "));
}

#[test]
fn a_step_that_nobody_fits_is_told_how_a_plan_names_an_agent() {
    let project = Project::new();
    project.agent("dev", FIX).write("plan.toml", "final = 'bake'\n[steps.bake]\ntask = 'knead sourdough'");
    let ran = project.call(&["plan", "run", "plan.toml"]).exits(1).says("`agent = \"dev\"`");
    assert!(!ran.stdout.contains("--agent"), "{}", ran.stdout);
}
