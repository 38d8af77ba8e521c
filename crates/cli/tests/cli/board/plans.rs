use serde_json::json;

use super::*;
use crate::plan::{FILE, OBEYS, after, bare_step, statuses, step, text};

/// A step for Bob's agent, which is checked by his check `fixed`.
fn bobs(name: &str, needs: &[&str], script: &str) -> String {
    bare_step(name, needs, script, "post = 'bobs'\ncheck = 'fixed'")
}

/// Ana runs plans, and Bob has an agent for them.
fn team() -> (Team, Project) {
    let team = Team::new();
    team.ana.agent("doer", OBEYS).agent("merger", "sed -i '/^[<=>]/d' top");
    let bob = team.member("bob");
    bob.agent("bobs", OBEYS).config("[limits]\nattempts = 1");
    (team, bob)
}

fn posted_step(project: &Project, name: &str) -> String {
    let mut task = None;
    wait_until("the step is posted", || {
        task = project.call(&["plan", "show", "--json"]).json()["steps"][name]["task"]
            .as_str()
            .map(String::from);
        task.is_some()
    });
    task.unwrap()
}

#[test]
fn another_members_worker_gets_the_answers_and_merged_changes_once_its_owner_consents() {
    let (team, bob) = team();
    let ana = &team.ana;
    let steps = [
        step("top", &[], "true"),
        step("left", &["top"], "echo left >> top; echo the word is swordfish"),
        step("right", &["top"], "echo right >> top"),
        bobs("far", &["left", "right"], &format!("cat top left right > seen; {FIX}")),
        step("end", &["far"], FIXED),
    ];
    let running = ana.plan("end", &steps).spawn(&[
        "plan",
        "run",
        FILE,
        "--json",
        "--resolver",
        "merger",
        "--bounty",
        "2",
    ]);
    let far = posted_step(ana, "far");
    bob.drain();
    assert_eq!(
        statuses(&bob.call(&["show", text(&ana.last_plan()["id"]), "--json"]).json()),
        "top:done left:done right:done far:open end:waiting"
    );
    bob.call(&["approve", &far]).exits(0);
    bob.drain();

    let run = Ran::from(running.wait_with_output().unwrap()).exits(0).json();
    assert_eq!(ana.delivered(&run, "seen"), "top\nleft\nright\nleft\nright\n");
    assert!(bob.prompt_of("far").contains("the word is swordfish"));
    assert_eq!((&run["steps"]["far"]["owner"], ana.delivered_branches().len()), (&json!("bob"), 1));
    assert_eq!((bob.steps_run().as_str(), bob.delivered_branches().len()), ("far", 0));
    bob.call(&["plan", "resume", text(&run["id"])]).exits(1).says("not yours to run");
}

#[test]
fn a_worker_refuses_earlier_work_that_changes_what_it_protects() {
    let (team, bob) = team();
    bob.config("[protect]\npaths = ['guarded']").call(&["consent", "set", "ana", "allow"]).exits(0);
    let plants = step("plants", &[], "echo '{}' > .mcp.json") + "allow_edit = '.mcp.json'\n";
    let steps =
        [step("guarded", &[], "true"), plants, bobs("one", &["guarded"], FIX), bobs("two", &["plants"], FIX)];
    let running = team.ana.plan("one", &steps).spawn(&["plan", "run", FILE]);
    let (one, two) = (posted_step(&team.ana, "one"), posted_step(&team.ana, "two"));
    bob.drain();
    assert!(bob.reason(&one).contains("changes protected files: guarded"), "{}", bob.reason(&one));
    assert!(bob.reason(&two).contains("changes protected files: .mcp.json"), "{}", bob.reason(&two));
    assert_eq!(bob.steps_run(), "");
    team.ana.call(&["cancel", "last"]).exits(0);
    Ran::from(running.wait_with_output().unwrap()).exits(1);
    assert_eq!([bob.status(&one), bob.status(&two)], ["cancelled", "cancelled"]);
}

#[test]
fn posted_steps_count_towards_the_budget_while_they_run() {
    let (team, bob) = team();
    bob.call(&["consent", "set", "ana", "allow"]).exits(0);
    let holds = format!(r#"echo '{{"usage":{{"tokens":60}}}}'; {}"#, after("never"));
    let _worker = bob.worker();
    let steps = [bobs("far", &[], &holds), step("near", &[], &holds), step("end", &["far", "near"], "true")];
    let run = team.ana.plan("end", &steps).run_plan(&["--max-total-tokens", "100"]).exits(1).json();
    assert_eq!(
        (statuses(&run).as_str(), &run["usage"]["tokens"]),
        ("far:failed near:failed end:skipped", &json!(120))
    );
    // The plan and the worker both count, and either may be the first to stop it.
    assert!(["cancelled", "failed"].contains(&&*bob.status(text(&run["steps"]["far"]["task"]))));
}

#[test]
fn a_posted_step_outlives_a_killed_plan_and_is_taken_up_again_or_withdrawn() {
    let project = crate::plan::project();
    project.config(&format!("[checks.fixed]\nrun = '{FIXED}'"));
    project.config("[agents.eager]\ndescription = 'step goal far'\nvolunteer = true\nrunner = 'eager'");
    project.runner(
        "eager",
        &format!("test $CALLBOARD_PURPOSE = decide && echo VOLUNTEER && exit; {OBEYS}"),
        false,
    );
    let (a, far) =
        (step("a", &[], "true"), bare_step("far", &["a"], &format!("test -s a && {FIX}"), "post = 'goal'"));
    project.plan("far", &[a.clone(), far.clone(), bare_step("stray", &[], FIX, "post = 'doer'")]);
    let mut killed = project.spawn(&["plan", "run", FILE]);
    let (first, stray) = (posted_step(&project, "far"), posted_step(&project, "stray"));
    signal(&killed, "KILL");
    killed.wait().unwrap();

    let resumed = project.plan("far", &[a, far]).spawn(&["plan", "resume", FILE, "--json"]);
    wait_until("the stray step is withdrawn", || project.status(&stray) == "cancelled");
    project.drain();
    let run = Ran::from(resumed.wait_with_output().unwrap()).exits(0).json();
    assert_eq!((text(&run["steps"]["far"]["task"]), project.steps_run().as_str()), (first.as_str(), "a far"));
    assert_eq!(project.delivered_branches(), [text(&run["branch"])]);
}

#[test]
fn the_posted_steps_of_a_killed_plan_still_share_its_budget() {
    let spends = r#"echo '{"usage":{"tokens":60}}'"#;
    // One after another, the third finds nothing left. At once, each hears of the others and stops.
    for (jobs, script) in [("1", format!("{spends}; {FIX}")), ("2", format!("{spends}; sleep 600"))] {
        let (project, names) = (crate::plan::project(), ["a", "b", "c"]);
        project.plan("c", &names.map(|name| bare_step(name, &[], &script, "post = 'doer'")));
        let mut killed = project.spawn(&["plan", "run", FILE, "--max-total-tokens", "100"]);
        let steps = names.map(|name| posted_step(&project, name));
        killed.kill().and_then(|()| killed.wait()).unwrap();

        project.call(&["work", "--until-idle", "--jobs", jobs]).exits(0);

        let steps = steps.map(|id| project.task(&id));
        let used = steps.iter().filter_map(|step| step["usage"]["tokens"].as_u64());
        assert_eq!(used.sum::<u64>(), 120, "{jobs} at once");
        assert!(steps.iter().any(|step| step["reason"] == "the plan's budget of 100 tokens is spent"));
    }
}

#[test]
fn a_posted_step_that_nobody_takes_in_time_fails_with_the_reason() {
    let project = crate::plan::project();
    let run = project
        .plan("a", &[bare_step("a", &[], FIX, "post = 'any'\nwait = '50ms'")])
        .run_plan(&[])
        .exits(1)
        .json();
    assert_eq!(run["steps"]["a"]["reason"], "no worker took it in 50ms: no worker is on the board");
}

#[test]
fn a_step_fails_at_once_when_the_member_that_it_is_for_declines_it() {
    let (team, bob) = team();
    team.ana.plan("a", &[bare_step("a", &[], FIX, "post = 'bobs'\nmember = 'bob'")]);
    let run = std::thread::scope(|scope| {
        let run = scope.spawn(|| team.ana.run_plan(&[]).exits(1).json());
        bob.call(&["decline", &posted_step(&team.ana, "a"), "--why", "too big"]).exits(0);
        run.join().unwrap()
    });
    assert!(run["steps"]["a"]["reason"].as_str().unwrap().contains("bob declined it: too big"), "{run}");
}
