//! Replies and questions: what the agent is given, and what becomes of the task.

use crate::support::*;

const ASK: &str = r#"echo '{"question":"Whole numbers only?"}'"#;

/// A script that saves its prompt, and does `then` once that holds `word` and `first` until it does.
fn on_word(word: &str, then: &str, first: &str) -> String {
    format!(r#"cat > "$SHARED"/prompt; if grep -q {word} "$SHARED"/prompt; then {then}; else {first}; fi"#)
}

async fn reply(project: &Project, task: &Task, reply: NewReply) -> Task {
    project.engine().await.reply(task, reply, &Watch::default()).await.unwrap()
}

fn prompt(project: &Project) -> String {
    std::fs::read_to_string(project.shared("prompt")).unwrap()
}

async fn passes_and_trials(project: &Project) -> Vec<(String, u64, u64)> {
    let rows = project.engine().await.leaderboard(&Scope::default()).await.unwrap();
    rows.into_iter().map(|row| (row.name.to_string(), row.passes, row.trials)).collect()
}

#[tokio::test]
async fn a_reply_goes_on_from_the_result_and_keeps_one_branch_and_one_record() {
    let project = Project::new();
    project.agent(
        "dev",
        &on_word(
            "EMPTY",
            &format!("{FIXED} && echo handled > empty.txt"),
            &format!("{FIX}; echo I-fixed-it"),
        ),
    );
    let first = project.run(request("")).await;
    let task = reply(&project, &first, NewReply::new("also handle the EMPTY list")).await;

    assert_eq!((task.status, task.winning_attempt, &task.branch), (Status::Done, Some(2), &first.branch));
    let patch = project.patch(&task, 2).await;
    assert!(patch.contains("+fixed") && patch.contains("+handled"), "{patch}");
    let engine = project.engine().await;
    let turn = engine.read(&task.id, 2, Artifact::Turn).await.unwrap().excerpt(9999).await.unwrap();
    assert!(turn.contains("+handled") && !turn.contains("+fixed"), "{turn}");
    assert_eq!(project.git(&["show", &format!("{}:empty.txt", task.branch.unwrap())]).trim(), "handled");
    assert!(["fix the bug", "+fixed", "I-fixed-it"].iter().all(|part| prompt(&project).contains(part)));
    assert_eq!(passes_and_trials(&project).await, [("dev".into(), 1, 1)]);
}

#[tokio::test]
async fn a_reply_that_fails_or_is_only_talked_about_leaves_the_result_standing() {
    for (then, expected) in
        [(WRONG, "check_failed"), ("exit 3", "runner_error"), ("echo It is fine as it is.", "no_change")]
    {
        let project = Project::new();
        project.agent("dev", &on_word("MORE", then, FIX));
        let first = project.run(request("attempts = 1")).await;
        let task = reply(&project, &first, NewReply::new("MORE")).await;
        assert_eq!(outcomes(&task), ["passed", expected]);
        assert_eq!((task.status, task.winning_attempt, task.branch), (Status::Done, Some(1), first.branch));
    }
}

#[tokio::test]
async fn a_question_is_paid_for_once_and_is_no_mark_against_the_agent() {
    for asking in
        [ASK, "echo 'Whole numbers only?'", "echo 'Question: Whole numbers only?'", &format!("{ASK}; exit 1")]
    {
        let project = Project::new();
        project.agent("dev", &on_word("DECIMALS", FIX, asking));
        let asked = project.run(request("attempts = 4")).await;
        assert_eq!((outcomes(&asked), asked.question()), (vec!["asked"], Some("Whole numbers only?")));
        assert_eq!(passes_and_trials(&project).await, [("dev".into(), 0, 0)]);

        let task = reply(&project, &asked, NewReply::new("DECIMALS too")).await;
        assert_eq!((task.status, task.branch), (Status::Done, Some(format!("callboard/{}", task.id))));
        assert!(prompt(&project).contains("Whole numbers only?"));
        assert_eq!(passes_and_trials(&project).await, [("dev".into(), 1, 1)]);
    }
}

#[tokio::test]
async fn a_question_after_a_result_takes_nothing_away_and_can_be_dropped() {
    let project = Project::new();
    project.agent("dev", &on_word("MORE", ASK, FIX));
    let first = project.run(request("")).await;
    let asked = reply(&project, &first, NewReply::new("MORE")).await;
    assert_eq!(
        (asked.status, asked.winning_attempt, &asked.branch),
        (Status::NeedsAnswer, Some(1), &first.branch)
    );
    let dropped = project.engine().await.cancel(&asked.id).await.unwrap();
    assert_eq!(
        (dropped.status, dropped.winning_attempt, dropped.branch),
        (Status::Done, Some(1), first.branch)
    );
}

#[tokio::test]
async fn a_race_goes_on_past_a_question_and_a_reply_can_pick_any_entrant() {
    let project = Project::new();
    project.agent("asker", &on_word("DECIMALS", &format!("{FIX}; touch by-asker"), ASK));
    project.agent("doer", &format!("{FIX}; touch by-doer"));
    let (engine, mut race) = (project.engine().await, request(""));
    race.race = Some(RaceRequest::new(vec![engine.nominee("asker"), engine.nominee("doer")], Pick::Best));
    let raced = project.run(race).await;
    assert_eq!((outcomes(&raced), winner(&raced)), (vec!["asked", "passed"], Some("doer")));

    let task =
        reply(&project, &raced, NewReply { agent: Some("asker".into()), ..NewReply::new("DECIMALS") }).await;
    let patch = project.patch(&task, 3).await;
    assert_eq!(
        (winner(&task), patch.contains("by-asker"), patch.contains("by-doer")),
        (Some("asker"), true, false)
    );
}

#[tokio::test]
async fn another_agent_can_go_on_from_the_work() {
    let project = Project::new();
    project.agent("dev", FIX).agent("writer", &format!("{FIXED} && touch docs.txt"));
    let mut by_dev = request("");
    by_dev.agent = Some("dev".into());
    let first = project.run(by_dev).await;
    let task =
        reply(&project, &first, NewReply { agent: Some("writer".into()), ..NewReply::new("document it") })
            .await;
    assert_eq!((winner(&task), task.result().unwrap().changes.files), (Some("writer"), 2));
}

#[tokio::test]
async fn replies_to_a_running_task_arrive_in_order_once_its_agent_has_ended() {
    let project = Project::new();
    project.agent(
        "dev",
        &on_word("SECOND", "touch more.txt", &format!("{}; {FIX}", meet("working", &["replied"]))),
    );
    let replying = async {
        project.wait_for_file("working").await;
        let running = project.engine().await.task("last").await.unwrap();
        for text in ["FIRST", "SECOND"] {
            assert_eq!(reply(&project, &running, NewReply::new(text)).await.status, Status::Running);
        }
        std::fs::write(project.shared("replied"), "").unwrap();
    };
    let (task, ()) = tokio::join!(project.run(request("")), replying);
    assert_eq!((outcomes(&task), task.result().unwrap().changes.files), (vec!["passed"; 2], 2));
    assert!(prompt(&project).find("FIRST").unwrap() < prompt(&project).find("SECOND").unwrap());
}

#[tokio::test]
async fn two_replies_at_once_both_reach_the_agent() {
    let project = Project::new();
    project.agent("dev", &format!("{FIX}; grep -o 'SAY-[AB]' >> heard.txt; true"));
    let first = project.run(request("")).await;
    tokio::join!(
        reply(&project, &first, NewReply::new("SAY-A")),
        reply(&project, &first, NewReply::new("SAY-B"))
    );
    let task = project.engine().await.task("last").await.unwrap();
    let patch = project.patch(&task, task.winning_attempt.unwrap()).await;
    assert!(
        patch.contains("SAY-A") && patch.contains("SAY-B") && task.waiting_replies().count() == 0,
        "{task:?}"
    );
}

#[tokio::test]
async fn a_reply_that_cannot_be_acted_on_is_refused_and_not_stored() {
    let project = Project::new();
    project.agent("idle", "true").agent("spender", &format!("{FIX}; {}", spend(1, 1.0)));
    let by = |agent: &str| {
        let mut request = request("attempts = 1, max_cost = 1");
        request.agent = Some(agent.into());
        request
    };
    let (idle, spent) = (project.run(by("idle")).await, project.run(by("spender")).await);
    let engine = project.engine().await;
    let with_more = NewReply { limits: limits("max_cost = 9"), ..NewReply::new("more") };
    for (task, reply, why) in [
        (&idle, NewReply::new("more"), "no work to go on from"),
        (&spent, NewReply::new(" \n"), "the reply is empty"),
        (&spent, NewReply::new("more"), "budget of $1.00 is spent"),
        (&spent, NewReply { attempt: Some(7), ..with_more.clone() }, "no attempt 7"),
        (&spent, NewReply { agent: Some("nobody".into()), ..with_more.clone() }, "nobody"),
    ] {
        let refusal = engine.reply(task, reply, &Watch::default()).await.unwrap_err();
        assert!(refusal.to_string().contains(why), "{refusal}");
        assert_eq!(engine.task(task.id.as_str()).await.unwrap(), *task);
    }
}

#[tokio::test]
async fn a_reply_reuses_set_up_unless_other_work_has_had_the_caches() {
    let project = Project::new();
    project.write(".gitignore", "made\n").commit();
    project.agent("dev", &format!(r#"test "$(cat made)" = "$PWD" && {FIX} && date +%N >> turns.txt"#));
    let with_set_up = |name: &str| {
        let mut request = request("");
        request.setup = Some(format!(r#"echo "$PWD" > made; echo {name} >> "$SHARED"/set-ups"#));
        request
    };
    let set_ups = || std::fs::read_to_string(project.shared("set-ups")).unwrap();
    let mut task = project.run(with_set_up("a")).await;
    for _ in 0..2 {
        task = reply(&project, &task, NewReply::new("more")).await;
    }
    assert_eq!((outcomes(&task), set_ups()), (vec!["passed"; 3], "a\n".into()));
    assert_eq!(task.result().unwrap().changes.insertions, 4, "set-up's own file is no part of the work");

    project.run(with_set_up("b")).await;
    task = reply(&project, &task, NewReply::new("more")).await;
    assert_eq!((outcomes(&task), set_ups()), (vec!["passed"; 4], "a\nb\na\n".into()));
}

#[tokio::test]
async fn a_branch_that_the_user_has_built_on_is_left_alone() {
    let project = Project::new();
    project.agent("dev", &on_word("MORE", "touch more.txt", FIX));
    let first = project.run(request("")).await;
    let branch = first.branch.clone().unwrap();
    let own = project.git(&["commit-tree", "-p", &branch, "-m", "Mine", &format!("{branch}^{{tree}}")]);
    project.git(&["branch", "--force", &branch, own.trim()]);
    let task = reply(&project, &first, NewReply::new("MORE")).await;
    assert_eq!((project.git(&["rev-parse", &branch]), task.branch), (own, Some(format!("{branch}-2"))));
}
