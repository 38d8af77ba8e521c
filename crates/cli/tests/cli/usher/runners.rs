//! The usher's calls to a judge and to an extractor.

use serde_json::json;

use super::*;

/// A project with a faded note, whose id is given, and a runner for the usher that keeps its prompts.
fn with_runner(script: &str, settings: &str) -> (Project, String) {
    let project = Project::new();
    let script =
        format!(r#"echo "purpose $CALLBOARD_PURPOSE" >> "$SHARED"/asked; cat >> "$SHARED"/asked; {script}"#);
    project.runner("cheap", &script, false).config(&format!("[usher]\n{settings}"));
    let id = project.faded(NOTE);
    (project, id)
}

fn reply(project: &Project, notes: Value) {
    std::fs::write(project.shared("reply"), json!({"notes": notes}).to_string()).unwrap();
}

const REPLIES: &str = r#"echo '{"usage":{"tokens":100,"cost_usd":0.01}}'; cat "$SHARED"/reply"#;

#[test]
fn a_judge_picks_from_the_shortlist_on_a_receipt_until_the_days_budget_is_spent() {
    let (project, id) = with_runner(REPLIES, "judge = 'cheap'\ndaily_cost = 0.02");
    let unlisted = project.faded("Backups go to Helsinki");
    assert_eq!(project.observe("bake some bread"), json!(null));
    reply(&project, json!([{"id": unlisted}]));
    assert_eq!(project.observe(TURN), json!(null));
    reply(&project, json!([{"id": "invented"}, {"id": id, "reason": "it says how"}]));
    assert_eq!(project.observe(TURN)["reason"], "it says how");
    let asked = project.read(project.shared("asked"));
    assert!(asked.starts_with("purpose recall\n"));
    assert!(asked.contains(&format!("```turn\n{TURN}\n```\n\n```notes\n{id}: {NOTE}\n```")), "{asked}");

    assert_eq!(project.observe(TURN), json!(null));
    let metrics = project.ask(&["usher", "metrics"]);
    assert_eq!(
        json!([metrics["calls"], metrics["usage"], metrics["skipped"]]),
        json!([2, {"tokens": 200, "cost_usd": 0.02}, {"out_of_budget": 1}])
    );
}

#[test]
fn a_judge_that_fails_means_no_signal_and_one_that_is_rate_limited_is_left_alone() {
    for (script, cause, calls) in [
        ("echo perhaps", "not the JSON asked for", 2),
        ("echo broken >&2; exit 3", "broken", 2),
        ("sleep 600", "no answer in", 2),
        ("exit 75", "runner `cheap`", 1),
    ] {
        let timeout = if script.starts_with("sleep") { "200ms" } else { "1m" };
        let (project, _) = with_runner(script, &format!("judge = 'cheap'\ntimeout = '{timeout}'"));
        project.call(&["usher", "observe", TURN]).exits(0).says("No signal").says(cause);
        assert_eq!(project.observe(TURN), json!(null));
        assert_eq!(project.ask(&["usher", "metrics"])["calls"], calls, "{script}");
    }
}

#[test]
fn a_judge_that_hangs_does_not_hold_up_a_task_and_the_turn_is_judged_later() {
    let script = format!(r#"test -e "$SHARED"/reply || sleep 100000; {REPLIES}"#);
    let (project, id) = with_runner(&script, "judge = 'cheap'\ntimeout = '20h'");
    project.agent("mender", &format!(r#"until grep -qs notes "$SHARED"/asked; do sleep 0.05; done; {FIX}"#));
    let mut run = project.spawn(&["run", TURN, "--agent", "mender", "--check", FIXED]);
    wait_until("the run ends", || run.try_wait().unwrap().is_some());
    Ran::from(run.wait_with_output().unwrap()).exits(0);

    reply(&project, json!([{"id": id}]));
    assert_eq!(project.ask(&["usher", "signals"])[0]["note"], id);
    assert_eq!(project.ask(&["usher", "metrics"])["calls"], 2);
}

#[test]
fn an_extracted_note_has_the_users_weight_only_in_the_users_words() {
    let (project, _) = with_runner(REPLIES, "extract = 'cheap'");
    reply(
        &project,
        json!([{"kind": "decision", "text": "We deploy on Mondays"}, {"text": "use Redis"}, {"text": ""}]),
    );
    project.call(&["usher", "observe", "Never use Redis. We deploy on Mondays.", "--topic", "new"]).exits(0);
    let notes = project.ask(&["note", "list", "--topic", "new"]);
    let notes: Vec<_> =
        notes.as_array().unwrap().iter().map(|note| json!([note["kind"], note["confidence"]])).collect();
    assert_eq!(notes, [json!(["fact", 0.1]), json!(["decision", 0.4])]);

    project.config("judge = 'chep'");
    project.call(&["note", "list"]).exits(2).says("did you mean `cheap`?");
}

#[test]
fn a_runner_that_is_asked_outside_any_workspace_finds_its_script_in_the_project() {
    let project = Project::new();
    project.write("extract.sh", r#"echo '{"notes": [{"text": "We deploy on Mondays"}]}'"#);
    project
        .config("[runners.own]\nkind = 'command'\ncommand = ['sh', 'extract.sh']\n[usher]\nextract = 'own'");
    project.call(&["usher", "observe", "We deploy on Mondays."]).exits(0);
    assert_eq!(project.ask(&["note", "list"])[0]["text"], "We deploy on Mondays");
}
