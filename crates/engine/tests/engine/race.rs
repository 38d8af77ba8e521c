//! Several agents on one task at once.

use crate::support::*;

async fn race(project: &Project, entrants: &[&str], pick: Pick, mut request: Request) -> Task {
    let engine = project.engine().await;
    request.race = Some(RaceRequest::new(entrants.iter().map(|name| engine.nominee(name)).collect(), pick));
    engine.run(request, &Watch::default()).await.unwrap()
}

fn also_checking(check: &str) -> Request {
    let mut request = request("");
    request.checks.get_or_insert_default().push(Check::run(check));
    request
}

#[tokio::test]
async fn a_dead_heat_has_exactly_one_winner() {
    let project = Project::new();
    let names = ["a", "b", "c", "d"];
    for name in names {
        project.agent(name, &format!("{FIX}; {}", meet(name, &names)));
    }
    let task = race(&project, &names, Pick::First, request("")).await;
    let mut outcomes = outcomes(&task);
    outcomes.sort();
    assert_eq!(outcomes, ["competitor_won", "competitor_won", "competitor_won", "passed"]);
}

#[tokio::test]
async fn finishing_first_with_wrong_work_wins_nothing() {
    let project = Project::new();
    project
        .agent("hasty", "echo wrong > value.txt")
        .agent("sound", &format!("{}; {FIX}", meet("x", &["judged"])));
    let request = also_checking(r#"! grep -q wrong value.txt || touch "$SHARED"/judged"#);
    assert_eq!(winner(&race(&project, &["hasty", "sound"], Pick::First, request).await), Some("sound"));
}

#[tokio::test]
async fn with_pick_best_all_finish_and_the_highest_score_among_those_that_passed_wins() {
    let project = Project::new();
    project.agent("dear", &format!("{FIX}; {}", spend(10, 6.0)));
    project.agent("thrifty", &format!("{}; {FIX}; {}", meet("x", &["passed"]), spend(10, 1.0)));
    project.agent("free", &format!("echo wrong > value.txt; {}", spend(0, 0.0)));
    let request = also_checking(r#"! grep -q fixed value.txt || touch "$SHARED"/passed"#);
    let task = race(&project, &["dear", "thrifty", "free"], Pick::Best, request).await;
    assert_eq!((outcomes(&task), winner(&task)), (vec!["passed", "passed", "check_failed"], Some("thrifty")));
}

#[tokio::test]
async fn work_that_the_reviewer_refused_loses_to_approved_work_that_is_slower_and_dearer() {
    for pick in [Pick::First, Pick::Best] {
        let project = Project::new();
        project.agent("quick", &format!("{FIX}; echo hack > quick.txt; {}", spend(1, 0.01)));
        project.agent("careful", &format!("{}; {FIX}; {}", meet("x", &["refused"]), spend(90_000_000, 18.0)));
        let review = r#"if grep -q quick.txt; then echo '{"score": 0.6, "reason": "a hack"}'; touch "$SHARED"/refused
                        else echo '{"score": 0.9, "reason": "sound"}'; fi"#;
        project.runner("critic", review, true);
        let mut reviewed = request("");
        reviewed.review = Some(Review::default());
        let task = race(&project, &["quick", "careful"], pick, reviewed).await;
        assert!(
            task.attempts[0].is_refused_by_reviewer() && task.attempts[0].score > task.attempts[1].score,
            "{task:?}"
        );
        assert_eq!(
            (outcomes(&task), winner(&task)),
            (vec!["needs_review", "passed"], Some("careful")),
            "{pick:?}"
        );
    }
}

#[tokio::test]
async fn an_entrant_over_its_own_limit_is_stopped_for_good_and_the_others_go_on() {
    let project = Project::new();
    project.agent("glutton", &format!("{FIX}; {}; {STALL}", spend(5000, 0.0))).agent("modest", FIX);
    let task =
        race(&project, &["glutton", "modest"], Pick::Best, request("max_tokens = 1000, attempts = 3")).await;
    assert_eq!((outcomes(&task), winner(&task)), (vec!["cost_exceeded", "passed"], Some("modest")));
    let stopped = &task.attempts[0];
    assert_eq!(
        (stopped.detail.as_deref(), stopped.score),
        (Some("used 5000 tokens, over its limit of 1000"), None)
    );
}

#[tokio::test]
async fn an_entrant_that_times_out_earns_nothing_even_with_the_right_patch() {
    let project = Project::new();
    project.agent("a", &format!("{FIX}; {STALL}")).agent("b", STALL);
    let task = race(&project, &["a", "b"], Pick::First, request("timeout = '1s', attempts = 2")).await;
    assert_eq!((outcomes(&task), winner(&task)), (vec!["timeout"; 2], None));
}

#[tokio::test]
async fn a_ceiling_in_dollars_or_tokens_stops_everyone() {
    for (ceiling, reason) in [("max_cost = 1", "cost $1.20"), ("max_total_tokens = 1000", "1200 tokens")] {
        let project = Project::new();
        let spender = format!("{FIX}; {}; {STALL}", spend(600, 0.6));
        project.agent("a", &spender).agent("b", &spender).agent("idle", STALL);
        let task = race(&project, &["a", "b", "idle"], Pick::First, request(ceiling)).await;
        assert_eq!(outcomes(&task), ["cost_exceeded"; 3]);
        let details = task.attempts.iter().map(|attempt| &attempt.detail);
        assert!(details.chain([&task.reason]).all(|why| why.as_ref().unwrap().contains(reason)), "{task:?}");
        assert_eq!(task.attempts[2].cause, Some(Cause::OthersOverspent));
    }
}

#[tokio::test]
async fn what_is_verified_is_the_captured_patch_committed_or_not() {
    let project = Project::new();
    let commit = "git -c user.name=a -c user.email=a@example.com commit -qam work";
    project.agent("undoes", &format!("{FIX}; {commit}; echo wrong > value.txt"));
    project.agent("mends", &format!("echo wrong > value.txt; {commit}; {FIX}"));
    assert_eq!(
        outcomes(&race(&project, &["undoes", "mends"], Pick::Best, request("")).await),
        ["check_failed", "passed"]
    );
}

#[tokio::test]
async fn a_trivial_difference_between_entrants_is_a_trivial_difference_in_score() {
    let project = Project::new();
    project.agent("a", &format!("{FIX}; {}", spend(1000, 0.01)));
    project.agent("b", &format!("{FIX}; echo more >> value.txt; {}", spend(2000, 0.02)));
    let task = race(&project, &["a", "b"], Pick::Best, request("timeout = '100h'")).await;
    let gap = task.attempts[0].score.unwrap() - task.attempts[1].score.unwrap();
    assert!(gap > 0.0 && gap < 0.001, "{gap}");
}
