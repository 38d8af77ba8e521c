use super::*;

#[test]
fn a_plan_that_is_killed_midway_resumes_without_redoing_what_passed() {
    let project = project();
    let spends = r#"echo '{"usage":{"tokens":100}}'"#;
    let steps = [
        step("a", &[], spends),
        step("b", &["a"], &format!("test -s a && {}", after("go"))),
        step("c", &["b"], spends),
    ];
    let mut child = project.plan("c", &steps).start_plan("b");
    signal(&child, "KILL");
    child.wait().unwrap();
    let cut_short = project.last_plan();
    assert_eq!(
        (text(&cut_short["status"]), statuses(&cut_short).as_str()),
        ("failed", "a:done b:failed c:skipped")
    );

    let run = project.write("../shared/go", "").resume(&[]).exits(0).json();
    assert_eq!(
        (&run["id"], &run["steps"]["a"]["task"]),
        (&cut_short["id"], &cut_short["steps"]["a"]["task"])
    );
    assert_eq!((project.steps_run().as_str(), &run["usage"]["tokens"]), ("a b b c", &200.into()));
    assert_eq!(project.git(&["diff", "--name-only", "main", text(&run["branch"])]), "a\nb\nc\n");
    assert_eq!(project.workspaces(), Vec::<std::path::PathBuf>::new());
}

#[test]
fn a_changed_step_is_redone_with_what_depends_on_it_and_a_removed_one_leaves_the_result() {
    let project = project();
    let (a, c, end) = (step("a", &[], "true"), step("c", &["a"], "true"), step("end", &["b", "c"], "true"));
    project.plan(
        "end",
        &[a.clone(), step("b", &["a"], "echo 1 > old"), c.clone(), end.clone(), step("gone", &[], "true")],
    );
    project.run_plan(&[]).exits(0);
    project.resume(&[]).exits(0).says("nothing to resume");

    let roomier = a + "limits = { timeout = '5m' }\n";
    project.plan("end", &[c, roomier, step("b", &["a"], "echo 2 > new"), end]);
    let run = project.call(&["plan", "resume", FILE, "--json"]).exits(0).json();
    assert_eq!(project.steps_run(), "a b b c end end gone");
    assert_eq!(project.git(&["diff", "--name-only", "main", text(&run["branch"])]), "a\nb\nc\nend\nnew\n");
    assert_eq!(project.delivered_branches(), [text(&run["branch"])]);
}

#[test]
fn a_fix_to_the_project_reaches_the_steps_that_still_run() {
    let project = project();
    project.write("check.sh", "false\n").commit();
    let end = checked_step("end", &["a"], "cp input end", "test -s end && sh check.sh");
    project.plan("end", &[step("a", &[], "true"), end]).run_plan(&[]).exits(1);
    project.write("input", "first\n").resume(&[]).exits(1);
    project.write("input", "second\n").write("check.sh", "test -s a\n").commit();
    let run = project.resume(&[]).exits(0).json();
    assert_eq!(
        (project.steps_run().as_str(), project.delivered(&run, "end").as_str()),
        ("a end end end", "second\n")
    );
    assert_eq!(project.git(&["diff", "--name-only", "main", text(&run["branch"])]), "a\nend\n");
    assert_eq!(
        project.git(&["rev-parse", &format!("{}^", text(&run["branch"]))]),
        project.git(&["rev-parse", "main"])
    );
}

#[test]
fn rejecting_a_plan_sends_its_final_step_back_and_rejecting_a_step_redoes_that() {
    let project = project();
    let first =
        project.plan("b", &[step("a", &[], "true"), step("b", &["a"], "true")]).run_plan(&[]).exits(0).json();
    let second = project.call(&["reject", "last", "--why", "too terse", "--json"]).exits(0).json();
    assert_eq!((project.steps_run().as_str(), statuses(&second).as_str()), ("a b b", "a:done b:done"));
    assert!(project.prompt_of("b").contains("too terse"));

    project
        .call(&["reject", text(&first["steps"]["a"]["task"]), "--why", "wrong figures", "--no-rework"])
        .exits(0);
    let third = project.resume(&[]).exits(0).json();
    assert_eq!(project.steps_run(), "a a b b b");
    assert!(project.prompt_of("a").contains("wrong figures"));
    assert_eq!(project.delivered_branches(), [text(&third["branch"])]);
}
