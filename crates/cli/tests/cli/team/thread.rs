use serde_json::json;

use super::*;

#[test]
fn three_mentions_make_three_replies_and_no_mention_makes_one_by_the_chair() {
    let project = office(&[PLAN], FIX);
    project.seat("小明", "description = '测试'", "reply) echo edited > value.txt; cat notes.txt;;").seat(
        "Ann Lee",
        "description = 'Tests'",
        "",
    );
    project.start_team(&[]).exits(0);
    assert_eq!(project.calls("reply"), [""; 0]);

    let said = project
        .team(&["say", "last", "@DEV, @ann lee 请@小明看. writer is at writer@example.com"])
        .exits(0)
        .json();
    let mut replies = columns(&said["replies"], &["author", "text"]);
    replies.sort();
    assert_eq!(replies, ["Ann Lee Fine.", "dev Fine.", "小明 fixed"]);
    assert_eq!(project.calls("reply").len(), 3);
    assert!(project.prompt("dev.reply").contains("```message\nadmin: @DEV, @ann lee"));
    project.call(&["team", "say", "last", "Is it done?"]).exits(0).says("me (chair)");
    assert_eq!(project.calls("reply")[3..], ["me reply"]);
    assert_eq!(
        columns(&project.team(&["show", "-n", "2"]).json()["thread"], &["text"]),
        ["Is it done?", "Fine."]
    );
}

#[test]
fn a_turn_waits_through_no_process_a_cap_and_a_cooldown_unless_the_twin_covers_it() {
    let project = office(&[PLAN], FIX);
    project.write("callboard.toml", &project.read("callboard.toml").replace("'1ms'", "'700ms'"));
    project.start_team(&["--replies", "1"]).exits(0);
    for text in ["@dev one", "@dev two", "@dev three", "Anyone?"] {
        project.team(&["say", "last", text, "--no-wait"]).exits(0);
    }
    let said = project.team(&["say", "last", "I am on it", "--twin", "--no-wait"]).exits(0).json();
    assert_eq!(columns(&said["turns"], &["who"]), ["dev"; 3]);

    project.call(&["team", "resume"]).exits(0).says("cap on replies, which is 1");
    assert_eq!(project.calls("reply").len(), 1);
    assert_eq!(project.team(&["resume", "--replies", "9"]).exits(0).json()["turns"], json!([]));
    assert_eq!(project.calls("reply"), ["dev reply"; 3]);
}

#[test]
fn agents_that_keep_waking_each_other_are_stopped() {
    let project = office(&[PLAN], &format!("{FIX}; echo @ping"));
    project.seat("ping", "description = 'a'", "reply) echo @pong;;").seat(
        "pong",
        "description = 'b'",
        "reply) echo @ping;;",
    );
    let team = project.start_team(&[]).exits(0).json();
    assert_eq!(project.calls("reply"), ["ping reply", "pong reply", "ping reply", "pong reply"]);
    assert_eq!(columns(&team["turns"], &["who"]), ["ping"]);
}

#[test]
fn the_running_team_answers_a_message_while_its_steps_go_on() {
    let project = office(
        &[PLAN],
        &format!("until grep -q 'writer reply' \"$SHARED/calls\"; do sleep 0.02; done; {FIX}"),
    );
    let team = project.spawn(&["team", "start", "fix the bug"]);
    wait_until("the step runs", || !project.calls("dev work").is_empty());
    project.team(&["say", "last", "@writer keep it short"]).exits(0);
    Ran::from(team.wait_with_output().unwrap()).exits(0).says("@writer keep it short");
    assert_eq!(project.calls("reply").len(), 1);
    assert!(project.prompt("writer.work").contains("keep it short"));
}

#[test]
fn what_does_not_exist_goes_back_to_its_author_and_the_rest_is_recorded() {
    let handed = "echo \"[DELIVERABLE] https://example.com/<id> [DELIVERABLE] $(cat \"$SHARED/commit\")\"; \
                  echo '[DELIVERABLE] ../value.txt [DELIVERABLE] https://example.com/a_b'";
    let project = office(
        &[PLAN],
        &format!("{FIX}; {handed};; reply) echo 'Correction: [DELIVERABLE] https://example.com/7'"),
    );
    let commit = project.git(&["rev-parse", "HEAD"]);
    std::fs::write(project.shared("commit"), &commit).unwrap();
    project.start_team(&["--replies", "1"]).exits(0);
    let prompt = project.prompt("dev.reply");
    assert!(prompt.contains("`https://example.com/<id>` holds a placeholder"), "{prompt}");
    project
        .call(&["team", "show"])
        .says("there is no path `../value.txt`")
        .says("replaces https://example.com/a_b");

    let rows = project.team(&["deliverables"]).exits(0).json();
    let wanted =
        ["link https://example.com/7".into(), format!("commit {}", commit.trim()), "path notes.txt".into()];
    assert_eq!(columns(&rows, &["kind", "target"]), wanted);
    assert_eq!(
        columns(&project.team(&["deliverables", "--delete", "2"]).exits(0).json(), &["number"]),
        ["1", "3"]
    );
    project.team(&["deliverables", "--delete", "2"]).exits(2);
}

#[test]
fn shared_state_reaches_later_steps_refuses_a_stale_write_and_can_be_turned_off() {
    let project = office(&[PLAN], &format!("{FIX}; echo '[STATE 0] {{\"cause\": \"typo\"}}'"));
    project.start_team(&[]).exits(0);
    assert!(project.prompt("writer.work").contains("at version 1:\n{\"cause\":\"typo\"}"));
    let stale = project.team(&["state", "--set", "{}", "--version", "0"]).exits(1).json();
    assert_eq!(stale["error"]["current"], json!({"version": 1, "value": {"cause": "typo"}, "author": "dev"}));
    assert_eq!(project.team(&["state", "--set", "[1]", "--version", "1"]).exits(0).json()["version"], 2);
    project.team(&["state", "--set", "{", "--version", "2"]).exits(2).says("takes JSON");
    project.team(&["state", "zzz"]).exits(2).says("no team `zzz`");

    project.start_team(&["--no-shared-state"]).exits(0);
    assert!(!project.prompt("writer.work").contains("[STATE 1]"));
    project.team(&["state"]).exits(1).says("turned shared state off");
}

#[test]
fn with_no_server_a_teammate_uses_its_token_and_its_subtasks_count_as_the_teams_spending() {
    let work = format!(
        "{FIX}; c=\"$CALLBOARD_PROGRAM\"; \"$c\" team state --set '[1]' --version 0 >&2
         \"$c\" team say last '[DELIVERABLE] metaapp://<pinId>' 2> \"$SHARED/refusal\" >&2
         \"$c\" team show > \"$SHARED/shown\"; \"$c\" post 'look it over' --to helper --wait >&2"
    );
    let project = office(&[PLAN], &work);
    project.seat("helper", "description = 'Helps'", &format!("work) {FIX};;"));
    let team = project.start_team(&["--teammate", "dev", "--teammate", "writer"]).exits(0).json();
    assert_eq!([&team["shared_state"]["author"], &team["usage"]["tokens"]], [&json!("dev"), &json!(500)]);
    assert!(project.prompt("refusal").contains("holds a placeholder"));
    assert!(project.prompt("shown").contains("The plan:"));
    assert_eq!(project.calls("reply"), [""; 0]);
}

#[test]
fn a_named_team_remembers_its_owners_decisions_and_its_agents_once_their_work_is_accepted() {
    const AGENTS: &str = "Invoices are rounded half to even";
    let project =
        office(&[PLAN], &format!("{FIX}; test -e \"$SHARED/me.review\" || echo '[DECISION] {AGENTS}'"));
    project.config("[teams.billing]");
    let first = project.start_team(&["--team", "billing"]).exits(0).json();
    let first = first["id"].as_str().unwrap();
    project
        .team(&["say", first, "How are invoices rounded, half to even?\n**[Decision]** We ship on Fridays"])
        .exits(0);
    let signals = project.call(&["usher", "signals", "--topic", "team:billing", "--json"]).exits(0).json();
    assert_eq!(columns(&signals, &["text"]), [format!("{AGENTS} (about: fix the bug and write it up)")]);

    project.start_team(&["--team", "billing"]).exits(0);
    let prompt = project.prompt("me.plan");
    assert!(prompt.contains("We ship on Fridays") && !prompt.contains(AGENTS), "{prompt}");
    project.team(&["accept", first]).exits(0);
    project.start_team(&["--team", "billing"]).exits(0);
    assert!(project.prompt("me.plan").contains(AGENTS) && project.prompt("writer.work").contains(AGENTS));
}
