//! What the owner is told of how a team stands, and who is who on it.

use super::*;
use crate::hints::offered;

#[test]
fn show_says_what_has_become_of_a_tasks_team() {
    let project = office(&[PLAN], FIX);
    project.start_team(&[]).exits(0);
    let shown = project.call(&["show", "last"]).says("its team is in review").says("accept its work");
    assert_eq!(offered(&shown), ["team show", "diff", "apply", "apply --commit", "team rework --why \"…\""]);
    project.at_terminal("team cancel", "\n").exits(1).says("for good?");
    project.call(&["show", "last"]).says("its team is in review");
    project.at_terminal("team cancel", "yes\n").exits(0);
    let shown = project.call(&["show", "last"]).says("its team was cancelled");
    assert_eq!(offered(&shown), ["team show", "diff", "apply", "apply --commit"]);
}

#[test]
fn accepting_work_that_failed_its_checks_says_so() {
    let project = office(&[PLAN], FIX);
    project.start_team(&["--check", "false", "--attempts", "1"]).exits(1);
    assert!(!project.call(&["show", "last"]).stdout.contains("accept its work"));
    project.call(&["team", "show"]).says("although it did not pass");
    project
        .call(&["team", "accept"])
        .exits(0)
        .says("did not pass the task's checks")
        .says("accepted without passing");
    project.call(&["show", "last"]).says("accepted all the same");
}

#[test]
fn steps_are_numbered_by_their_plan_once_there_are_several() {
    let project =
        office(&[PLAN, "final = 'notes'\n[steps.notes]\ntask = 'add a line'\nagent = 'writer'"], FIX);
    project.start_team(&[]).exits(0);
    let shown = project.call(&["team", "rework", "--why", "more"]).exits(0).says("plan  step").stdout;
    let rows = shown.lines().map(|line| line.split_whitespace().take(2).collect::<Vec<_>>());
    assert_eq!(
        rows.filter(|row| row.ends_with(&["notes"])).collect::<Vec<_>>(),
        [["1", "notes"], ["2", "notes"]]
    );
}

#[test]
fn a_teammate_goes_by_its_name_and_a_name_that_is_nobodys_gets_a_hint() {
    let project = office(&["final = 'a'\n[steps.a]\ntask = 'x'\nagent = '小明'"], FIX);
    project.seat("ming", "name = '小明'", "");
    let team = project.start_team(&["--teammate", "小明", "--no-check"]).exits(0).json();
    assert_eq!(columns(&team["steps"], &["teammate"]), ["ming"]);
    project.team(&["say", "last", "@mign hello", "--no-wait"]).exits(0).says("did you mean `ming`?");
    assert_eq!(project.team(&["say", "last", "@小明 hello", "--no-wait"]).exits(0).stderr, "");
}

#[test]
fn reviewing_always_pays_for_no_review_of_a_plan_a_review_or_a_reply() {
    let project = office(&[PLAN], FIX);
    project.runner("critic", r#"echo '{"score": 1}'"#, true).config("[review]\nalways = true");
    project.start_team(&[]).exits(0);
    project.team(&["say", "last", "@dev hello"]).exits(0);
    let tasks = project.call(&["tasks", "--json"]).json();
    let mut reviewed = columns(&tasks, &["purpose", "review"]);
    reviewed.sort();
    reviewed.dedup();
    reviewed.retain(|row| row != "work false");
    assert_eq!(reviewed, ["plan false", "reply false", "review false", "work true"]);
}
