//! Goal tasks, and what it costs to decide on them.

use serde_json::json;

use super::Team;
use crate::support::*;

/// An agent that answers `reply` when asked, and does `work` when it gets the task.
fn asked(reply: &str, work: &str) -> String {
    format!(
        r#"echo "$CALLBOARD_AGENT $CALLBOARD_PURPOSE" >> "$SHARED"/calls
        if test "$CALLBOARD_PURPOSE" = decide; then cat > "$SHARED"/question; echo '{{"usage":{{"tokens":5}}}}'; {reply}; else {work}; fi"#
    )
}

fn volunteer(reply: &str, work: &str) -> Project {
    let project = Project::new();
    project
        .config(&format!("[checks.fixed]\nrun = '{FIXED}'"))
        .agent("mender", &asked(reply, work))
        .config("volunteer = true");
    project
}

#[test]
fn a_volunteer_is_asked_once_and_the_claim_and_receipt_say_so() {
    let project = volunteer("echo '**Volunteer.**'", FIX);
    let id = project.post(&["--to", "goal"]);
    project.drain();
    let task = project.task(&id);
    assert_eq!((&task["status"], &task["holder"]["volunteered"]), (&json!("done"), &json!(true)));
    assert_eq!(task["questions"][0]["usage"]["tokens"], 5);
    assert_eq!(project.lines("calls"), ["mender decide", "mender work"]);
    assert!(project.read(project.shared("question")).contains("```capabilities\nFixes bugs\n```"));
}

#[test]
fn named_and_routed_tasks_and_clear_misfits_cost_no_question() {
    let project = volunteer("echo VOLUNTEER", FIX);
    project.post(&["--to", "mender"]);
    project.post(&["--to", "any"]);
    let misfit = project.post_text("translate a poem", &["--to", "goal"]);
    project.drain();
    assert_eq!(project.lines("calls"), ["mender work"; 2]);
    assert!(project.reason(&misfit).contains("none of them fits it"));
}

#[test]
fn a_real_pass_is_remembered_and_an_error_is_not() {
    for (reply, questions) in
        [("echo 'I might volunteer'", 1), ("echo VOLUNTEER; exit 1", 2), ("sleep 600", 2)]
    {
        let project = volunteer(reply, FIX);
        let timeout = if reply.starts_with("sleep") { "2s" } else { "60s" };
        let id = project.config(&format!("[board]\nquestion_timeout = '{timeout}'")).post(&["--to", "goal"]);
        project.drain();
        project.drain();
        let task = project.task(&id);
        assert_eq!(
            (&task["status"], task["questions"].as_array().unwrap().len()),
            (&json!("open"), questions),
            "{reply}"
        );
    }
}

#[test]
fn an_agent_gets_at_most_three_questions_in_a_round() {
    let project = volunteer("echo PASS", FIX);
    (0..5).for_each(|_| drop(project.post(&["--to", "goal"])));
    project.drain();
    assert_eq!(project.lines("calls").len(), 3);
    project.drain();
    assert_eq!(project.lines("calls").len(), 5);
}

#[test]
fn the_best_fit_is_asked_first() {
    let project = volunteer("echo VOLUNTEER", FIX);
    project.config(
        "[agents.parser]\ndescription = 'Fixes bugs in the date parser'\nrunner = 'mender'\nvolunteer = true",
    );
    project.post_text("fix the bug in the date parser", &["--to", "goal"]);
    project.drain();
    assert_eq!(project.lines("calls"), ["parser decide", "parser work"]);
}

#[test]
fn after_two_tries_a_goal_is_left_for_someone_else() {
    let team = Team::new();
    let (bob, cy) = (team.helper("bob"), team.helper("cy"));
    bob.agent("mender", &asked("echo VOLUNTEER", "echo other > value.txt")).config("volunteer = true");
    cy.agent("mender", &asked("echo VOLUNTEER", FIX)).config("volunteer = true");
    let id = team.ana.post(&["--to", "goal"]);

    bob.drain();
    assert_eq!(bob.lines("calls"), ["mender decide", "mender work", "mender work"]);
    cy.drain();
    assert_eq!(each(&team.ana.task(&id), "outcome"), ["check_failed", "check_failed", "passed"]);
}

#[test]
fn the_owners_switches_on_the_server_override_the_config_of_a_running_worker() {
    let team = Team::new();
    let bob = team.helper("bob");
    bob.agent("mender", &asked("echo VOLUNTEER", FIX));
    let id = team.ana.post_text("translate a poem", &["--to", "goal"]);
    bob.drain();
    bob.call(&["volunteer", "on", "--agent", "MENDER", "--capabilities", "translates poems"]).exits(0);
    bob.call(&["volunteer", "off"]).exits(0);
    team.ana.call(&["volunteer", "on"]).exits(0);
    bob.drain();
    assert_eq!(bob.lines("calls"), [""; 0]);

    let _worker = bob.worker();
    wait_until("it offers", || bob.call(&["workers"]).stdout.contains("mender"));
    bob.call(&["volunteer", "config"]).exits(0);
    team.ana.call(&["wait", &id]).exits(0);
    assert!(bob.read(bob.shared("question")).contains("translates poems"));
}
