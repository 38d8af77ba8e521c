//! However a round goes, it keeps what was earned and leaves nothing behind.

use crate::support::*;

#[tokio::test]
async fn a_run_delivers_a_branch_and_leaves_the_users_files_and_no_workspace() {
    let project = Project::new();
    project.agent("dev", FIX);
    let task = project.run(request("")).await;
    assert_eq!((task.status, winner(&task)), (Status::Done, Some("dev")));
    assert_eq!(project.git(&["show", &format!("{}:value.txt", task.branch.unwrap())]), "fixed\n");
    assert_eq!(project.read("value.txt"), "broken\n");
    assert!(project.workspaces().is_empty());
}

#[tokio::test]
async fn a_reviewer_that_is_out_of_service_costs_one_attempt_and_teaches_nothing() {
    let project = Project::new();
    project.agent("dev", FIX).runner("critic", "echo Service unavailable >&2; exit 1", true);
    let mut reviewed = request("attempts = 4");
    reviewed.agent = Some("dev".into());
    reviewed.review = Some(Review::default());
    let task = project.run(reviewed).await;
    assert_eq!((task.status, outcomes(&task)), (Status::NeedsReview, vec!["inconclusive"]));
    let record = project.engine().await.board().await.unwrap().track_record().await.unwrap();
    assert!(!record.knows(&"dev".into()));
}

#[tokio::test]
async fn a_verification_that_is_stopped_leaves_the_earlier_result_with_its_checks_and_its_branch() {
    let hang = format!(r#"touch "$SHARED"/hanging; {STALL}"#);
    // It is stopped while the work is checked, by the same check or a new one, and before there is an attempt.
    let second_time = format!(r#"{FIXED} && if test -e "$SHARED"/again; then {hang}; fi"#);
    let in_set_up = format!(r#"if test -e "$SHARED"/again; then {hang}; fi"#);
    for (check, setup, new_check) in
        [(&*second_time, "", None), (FIXED, "", Some(&second_time)), (FIXED, &*in_set_up, None)]
    {
        let project = Project::new();
        project.agent("dev", FIX);
        let mut first = request("");
        first.checks = Some(vec![Check::run(check)]);
        first.setup = Some(setup.into());
        let done = project.run(first).await;
        let engine = project.engine().await;
        engine.apply(&done, None).await.unwrap();
        std::fs::write(project.shared("again"), "").unwrap();

        let watch = Watch::default();
        let mut rework = Rework::default();
        rework.checks = new_check.map(|check| vec![Check::run(check)]);
        let interrupting = async {
            project.wait_for_file("hanging").await;
            watch.stop.cancel();
        };
        let after = tokio::join!(engine.verify(&done, None, rework, &watch), interrupting).0.unwrap();

        assert_eq!(
            (after.status, after.winning_attempt, &after.branch),
            (Status::Done, Some(1), &done.branch)
        );
        assert_eq!(after.spec, done.spec);
        assert!(after.has_earlier_result() && !after.is_undecided());
        project.git(&["rev-parse", "--verify", done.branch.as_ref().unwrap()]);
    }
}

#[tokio::test]
async fn a_verification_that_fails_takes_the_result_away_and_keeps_its_checks() {
    let project = Project::new();
    let done = project.agent("dev", FIX).run(request("")).await;
    let mut rework = Rework::default();
    rework.checks = Some(vec![Check::run("grep -q broken value.txt")]);
    let after = project.engine().await.verify(&done, None, rework.clone(), &Watch::default()).await.unwrap();
    assert_eq!((after.status, after.branch, Some(after.spec.checks)), (Status::Failed, None, rework.checks));
    assert_eq!(project.git(&["branch", "--list", "callboard/*"]), "");
}

#[tokio::test]
async fn a_rejected_result_does_not_come_back_when_the_next_round_is_stopped() {
    let project = Project::new();
    let script = format!(
        r#"if test -e "$SHARED"/again; then {}; {STALL}; fi; {FIX}; touch "$SHARED"/again"#,
        meet("hanging", &[])
    );
    let done = project.agent("dev", &script).run(request("")).await;
    let (engine, watch) = (project.engine().await, Watch::default());
    let rejected = engine.reject(&done, None).await.unwrap();
    // Applying its patch by its number does not make it the result again.
    let (rejected, _) = engine.apply(&rejected, Some(1)).await.unwrap();
    let interrupting = async {
        project.wait_for_file("hanging").await;
        watch.stop.cancel();
    };
    let after = tokio::join!(engine.retry(&rejected, Rework::default(), &watch), interrupting).0.unwrap();
    assert_eq!((after.status, after.winning_attempt), (Status::Cancelled, None));
}
