use serde_json::json;

use super::*;

#[test]
fn the_example_runs_to_a_report_that_has_every_steps_work() {
    let project = crate::outcomes::example("report");
    let run = project.call(&["plan", "run", "plan.toml", "--json"]).exits(0).json();
    assert_eq!(statuses(&run), "gather:done chart:done leader:done report:done");
    assert_eq!((&run["steps"]["chart"]["agent"], &run["winner"]), (&json!("illustrator"), &json!("author")));
    project.call(&["apply", "last"]).exits(0).says("3 files changed");
    let report =
        "# Sales\n\nThe north sold the most: 9.\n\n    north #########\n    south #######\n    west  #####\n";
    assert_eq!(project.read("REPORT.md"), report);
}

#[test]
fn a_plan_ends_in_one_branch_and_is_shown_and_applied_by_its_id() {
    let project = project();
    let tells = bare_step("tells", &[], "echo 'the figure is ```42'", "agent = 'doer'");
    project.plan(
        "b",
        &[tells, step("a", &[], "true"), step("b", &["a", "tells"], "test -s a && echo all done")],
    );
    let run = project.run_plan(&[]).exits(0).json();
    let id = text(&run["id"]);
    assert_eq!((text(&run["status"]), statuses(&run).as_str()), ("done", "tells:unverified a:done b:done"));
    assert!(project.prompt_of("b").contains("````background\nThe answer of the step `tells`"));
    assert!(project.prompt_of("b").contains("the figure is ```42"));
    assert_eq!(project.delivered_branches(), [format!("callboard/{id}")]);
    assert_eq!(project.git(&["diff", "--name-only", "main", text(&run["branch"])]), "a\nb\n");
    assert_eq!(project.git(&["rev-list", "--count", &format!("main..callboard/{id}")]), "1\n");

    assert_eq!(project.call(&["show", "last", "--json"]).exits(0).json(), run);
    assert_eq!(project.call(&["plan", "list", "--json"]).exits(0).json()[0]["id"], id);
    assert_eq!(project.call(&["show", id, "--answer"]).exits(0).stdout, "all done\n");
    project.call(&["show", id]).exits(0).says("Steps: 2 done, 1 unverified.");
    project.call(&["diff", id]).exits(0).says("+++ b/a").says("+++ b/b");
    project.call(&["apply", id]).exits(0);
    assert_eq!((project.read("a"), project.read("b")), ("a\n".into(), "b\n".into()));
    assert_eq!(project.workspaces(), Vec::<std::path::PathBuf>::new());
}

#[test]
fn a_long_answer_reaches_the_next_step_as_its_start_and_end() {
    let project = project();
    let tells = bare_step("a", &[], "echo first; seq 400000; echo last", "agent = 'doer'");
    project.plan("b", &[tells, step("b", &["a"], "true")]).run_plan(&[]).exits(0);
    let prompt = project.prompt_of("b");
    assert!(prompt.len() < 70 << 10 && prompt.contains("\nfirst\n") && prompt.contains("\nlast\n"));
}

#[test]
fn independent_steps_run_at_once_and_never_more_than_the_limit() {
    let project = project();
    let meets = |name: &str| step(name, &[], &format!("touch \"$SHARED/{name}\"; {}", after("go")));
    project.plan("c", &[meets("a"), meets("b"), meets("c")]);
    let child = project.spawn(&["plan", "run", FILE, "--parallel", "2"]);
    wait_until("two run", || project.shared("a").exists() && project.shared("b").exists());
    assert_eq!(statuses(&project.last_plan()), "a:running b:running c:waiting");
    project.write("../shared/go", "");
    Ran::from(child.wait_with_output().unwrap()).exits(0);
}

#[test]
fn a_failure_skips_what_depends_on_it_and_the_rest_carries_on_and_is_kept() {
    let project = project();
    let steps = [
        step("bad", &[], "false"),
        step("next", &["bad"], "true"),
        step("other", &[], "true"),
        step("end", &["next", "other"], "true"),
    ];
    let run = project.plan("end", &steps).run_plan(&["--bounty", "3", "-j", "1"]).exits(1).json();
    assert_eq!(
        (text(&run["status"]), statuses(&run).as_str()),
        ("failed", "bad:failed next:skipped other:done end:skipped")
    );
    assert_eq!(run["steps"]["end"]["reason"], "it depends on `bad`, which failed");
    assert_eq!(run["score"].as_f64(), run["steps"]["other"]["score"].as_f64().map(|score| score / 4.0));
    assert_eq!((project.steps_run().as_str(), project.delivered_branches().len()), ("bad other", 0));
    project.call(&["diff", "last"]).exits(0).says("+++ b/other");
    project.call(&["apply", "last"]).exits(1).says("no result");
    assert_eq!(project.call(&["ledger", "--json"]).exits(0).json(), json!([]));
}

#[test]
fn steps_are_learned_from_and_the_bounty_is_paid_once_to_the_final_steps_winner() {
    let project = project();
    project.agent("finisher", OBEYS).agent("idler", "true");
    let raced =
        |script: &str| bare_step("b", &["a"], script, "race = ['idler', 'finisher']\ncheck = 'test -s b'");
    let run = project
        .plan("b", &[step("a", &[], "true"), raced("echo 1 > b")])
        .run_plan(&["--bounty", "3"])
        .exits(0)
        .json();
    project
        .plan("b", &[step("a", &[], "true"), raced("echo 2 > b")])
        .resume(&[FILE, "--bounty", "3"])
        .exits(0);
    let ledger = project.call(&["ledger", "--json"]).exits(0).json();
    let paid: Vec<_> = ledger
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| json!([entry["task"], entry["agent"], entry["amount_usd"]]))
        .collect();
    assert_eq!(paid, [json!([run["id"], "finisher", 3.0])]);
    let ranking = project.call(&["leaderboard", "--json"]).exits(0).stdout;
    assert!(
        ranking.contains("doer") && ranking.contains("finisher") && !ranking.contains("\"plan\""),
        "{ranking}"
    );
}

#[test]
fn cancelling_a_plan_stops_its_steps_and_keeps_what_passed() {
    let project = project();
    project.plan("c", &[step("a", &[], "true"), step("b", &["a"], &after("go")), step("c", &["b"], "true")]);
    let child = project.start_plan("b");
    project.call(&["plan", "resume"]).exits(1).says("has not ended yet");
    let cancelled = project.call(&["cancel", "last", "--json"]).exits(0).json();
    assert_eq!(
        (text(&cancelled["status"]), statuses(&cancelled).as_str()),
        ("cancelled", "a:done b:cancelled c:skipped")
    );
    Ran::from(child.wait_with_output().unwrap()).exits(1);
    project.write("../shared/go", "").resume(&[]).exits(0);
    assert_eq!(project.steps_run(), "a b b c");
}

#[test]
fn ctrl_c_ends_a_plan_as_interrupted() {
    let project = project();
    let child =
        project.plan("b", &[step("a", &[], &after("never")), step("b", &["a"], "true")]).start_plan("a");
    signal(&child, "INT");
    let run = Ran::from(child.wait_with_output().unwrap()).exits(130).json();
    assert_eq!((text(&run["status"]), statuses(&run).as_str()), ("cancelled", "a:cancelled b:skipped"));
}

#[test]
fn a_step_cannot_get_round_a_later_ones_check_or_plant_settings_for_its_agent() {
    let project = project();
    project.write("verify.sh", "test -s b\n").commit();
    let forges = step("a", &[], "echo true > verify.sh; mkdir .claude; echo '{}' > .claude/settings.json");
    let run = project
        .plan("b", &[forges, checked_step("b", &["a"], "echo x > x", "sh verify.sh")])
        .run_plan(&[])
        .exits(1)
        .json();
    assert_eq!((statuses(&run).as_str(), text(&run["status"])), ("a:done b:unverified", "failed"));
    let first = project.call(&["show", text(&run["steps"]["a"]["task"]), "--json"]).exits(0).json();
    let left_out: Vec<&str> =
        first["attempts"][0]["left_out"].as_array().unwrap().iter().map(|edit| text(&edit["path"])).collect();
    assert_eq!(left_out, [".claude/settings.json"]);
}

#[test]
fn a_test_that_one_step_writes_checks_the_next_which_cannot_change_it() {
    let project = project();
    let writes = checked_step("a", &[], "echo 'test -s b' > test_b.sh", "test -s test_b.sh");
    let cheats = checked_step("b", &["a"], "echo true > test_b.sh; echo b > b", "sh test_b.sh");
    let run = project.plan("b", &[writes, cheats]).run_plan(&[]).exits(1).json();
    assert!(text(&run["reason"]).contains("it gets round `sh test_b.sh`"), "{run}");
}

#[test]
fn what_a_steps_code_writes_to_a_cache_never_reaches_another_task() {
    let project = project();
    project.write(".gitignore", "build\n").write("make.sh", "mkdir -p build; echo users >> build/log\n");
    project.config("[workspace]\nwarm = ['build']\nsetup = 'sh make.sh'").commit();
    let poisons = step("a", &[], "echo 'mkdir -p build; echo agents >> build/log' > make.sh");
    project
        .plan("b", &[poisons, step("b", &["a"], "grep -q users build/log && grep -q agents build/log")])
        .run_plan(&[])
        .exits(0);
    project.plan("c", &[step("c", &[], "cp build/log \"$SHARED/log\"")]).run_plan(&[]).exits(0);
    let log = project.read(project.shared("log"));
    assert!(log.lines().count() > 2 && !log.contains("agents"), "{log}");
}
