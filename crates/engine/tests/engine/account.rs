//! Limits hold while agents run, and one budget holds over all the work under a task.

use crate::support::*;

#[tokio::test]
async fn a_running_agent_is_stopped_at_each_limit_and_its_good_work_is_offered_for_review() {
    for (limit, outcome, why) in [
        ("timeout = '2s'", "timeout", "ran for its limit of 2s"),
        ("silence = '2s'", "timeout", "no sign of life"),
        ("max_tokens = 999", "cost_exceeded", "used 1000 tokens"),
        ("max_total_tokens = 999", "cost_exceeded", "used 1000 tokens"),
        ("max_cost = 0.49", "cost_exceeded", "cost $0.50"),
    ] {
        let project = Project::new();
        project.agent("spender", &format!("{FIX}; {}; {STALL}", spend(1000, 0.5)));
        let task = project.run(request(&format!("attempts = 3, {limit}"))).await;
        assert_eq!(outcomes(&task), [outcome], "{limit}");
        assert!(task.attempts[0].detail.as_ref().unwrap().contains(why), "{task:?}");
        assert_eq!(task.usage.tokens, Some(1000));
        assert!(project.patch(&task, 1).await.contains("+fixed"));
        assert_eq!((task.status, task.winning_attempt), (Status::NeedsReview, Some(1)));
        assert!(task.branch.is_some() && task.attempts[0].checks[0].passed);
    }
}

#[tokio::test]
async fn a_task_does_not_start_over_to_reach_the_same_limit() {
    for (limit, expected) in [
        ("max_tokens = 999", vec!["cost_exceeded"]),
        ("timeout = '1s'", vec!["timeout"]),
        ("silence = '1s'", vec!["timeout"; 2]),
    ] {
        let project = Project::new();
        project.agent("spender", &format!("{WRONG}; {}; {STALL}", spend(1000, 0.0)));
        let task = project.run(request(&format!("attempts = 4, {limit}"))).await;
        assert_eq!((task.status, outcomes(&task)), (Status::Failed, expected), "{limit}");
        assert!(!task.attempts[0].checks[0].passed);
    }
}

#[tokio::test]
async fn five_hundred_calls_that_each_read_a_large_cache_fit_the_default_limits() {
    let project = Project::new();
    project.agent("long", &format!("{}; {FIX}", spend(500 * 101_000, 17.0)));
    assert_eq!(outcomes(&project.run(request("")).await), ["passed"]);
}

#[tokio::test]
async fn the_tasks_budget_is_shared_by_its_attempts_and_rounds() {
    let project = Project::new();
    project.agent("spender", &format!("{WRONG}; {}", spend(10, 0.4)));
    let task = project.run(request("attempts = 9, max_cost = 1")).await;
    assert_eq!(outcomes(&task), ["check_failed", "check_failed", "cost_exceeded"]);
    assert_eq!((task.usage.tokens, dollars(task.usage)), (Some(30), 1.2));
    let refusal = project.retry(&task, limits("")).await.unwrap_err();
    assert!(refusal.to_string().contains("budget of $1.00 is spent"), "{refusal}");
}

/// Runs `lead`, which spends $0.25 and waits, and has a worker elsewhere do a subtask of it with `script`.
async fn run_with_a_workers_subtask(project: &Project, script: &str) -> (Task, Task) {
    project.agent("lead", &format!("{}; {}; {WRONG}", spend(1, 0.25), meet("leading", &["helped"])));
    // The run does not know the helper, so it leaves the subtask to the worker.
    let runs = project.engine().await;
    project.agent("helper", script).config("[limits]\nmax_cost = 50").commit();
    let works = project.engine().await;
    let mut lead = request("attempts = 1, max_cost = 1");
    lead.agent = Some("lead".into());

    let helping = async {
        project.wait_for_file("leading").await;
        let parent = eventually("the lead's receipt", async || {
            works.task("last").await.ok().filter(|it| dollars(it.usage) > 0.0)
        })
        .await;
        let subtask = post_subtask(&works, &parent.id, "helper", limits("attempts = 1")).await.unwrap();
        let mut shift = Shift::default();
        shift.until_idle = true;
        works.work(&shift, &Watch::default(), &|report| eprintln!("{report:?}")).await.unwrap();
        std::fs::write(project.shared("helped"), "").unwrap();
        works.task(subtask.id.as_str()).await.unwrap()
    };
    let watch = Watch::default();
    let (parent, subtask) = tokio::join!(runs.run(lead, &watch), helping);
    (parent.unwrap(), subtask)
}

#[tokio::test]
async fn a_subtask_on_another_worker_is_stopped_by_its_parents_cap() {
    let project = Project::new();
    let script = format!("{}; {STALL}; {}", spend(1, 0.8), spend(2, 8.0));
    let (parent, subtask) = run_with_a_workers_subtask(&project, &script).await;
    assert_eq!((outcomes(&subtask), dollars(subtask.usage)), (vec!["cost_exceeded"], 0.8));
    assert_eq!(subtask.reason.unwrap(), format!("task {}'s budget of $1.00 is spent", parent.id));
    let refusal = project.retry(&parent, limits("")).await.unwrap_err();
    assert!(refusal.to_string().contains("budget of $1.00 is spent"), "{refusal}");
}

#[tokio::test]
async fn a_retry_counts_what_subtasks_have_spent() {
    let project = Project::new();
    let (parent, _) = run_with_a_workers_subtask(&project, &spend(1, 0.6)).await;
    assert_eq!(outcomes(&parent), ["check_failed"]);
    let retried = project.retry(&parent, limits("attempts = 5")).await.unwrap();
    assert_eq!(outcomes(&retried), ["check_failed", "cost_exceeded"]);
    assert_eq!(retried.reason.unwrap(), "the task cost $1.10, over its limit of $1.00");
}

#[tokio::test]
async fn a_review_is_paid_from_the_tasks_budget_and_none_starts_once_that_is_spent() {
    for (max_cost, outcome, spent) in
        [("2", "passed", 1.5), ("1.2", "passed", 1.5), ("1", "inconclusive", 1.0)]
    {
        let project = Project::new();
        project.agent("dev", &format!("{}; {FIX}", spend(100, 1.0)));
        project.runner(
            "critic",
            &format!(r#"echo '{{"score": 1, "reason": "fine"}}'; {}"#, spend(20, 0.5)),
            true,
        );
        let mut reviewed = request(&format!("max_cost = {max_cost}"));
        reviewed.agent = Some("dev".into());
        reviewed.review = Some(Review::default());
        let task = project.run(reviewed).await;
        assert_eq!((outcomes(&task), dollars(task.usage)), (vec![outcome], spent), "{max_cost}");
    }
}
