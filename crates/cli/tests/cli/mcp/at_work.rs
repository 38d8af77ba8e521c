//! What an agent in a plain run can do with its line to the board, and what it cannot.

use std::path::Path;

use serde_json::{Value, json};

use super::hello;
use crate::support::*;

const CALLBOARD: &str = r#""$CALLBOARD_PROGRAM""#;

/// A line of shell that makes these requests of `callboard mcp`, and saves the replies in the shared `file`.
fn over_mcp(file: &str, requests: &[(&str, Value)]) -> String {
    let opening = [("initialize", hello())];
    let lines = opening.iter().chain(requests).enumerate().map(|(id, (method, params))| {
        format!("echo '{}'; ", json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
    });
    let (lines, file) = (lines.collect::<String>(), format!(r#""$SHARED"/{file}"#));
    let wait = format!("until test $(wc -l < {file}) -gt {}; do sleep 0.01; done", requests.len());
    format!(": > {file}; ({lines}{wait}) | {CALLBOARD} mcp >> {file}")
}

fn replies(project: &Project, file: &str) -> Vec<Value> {
    let mut replies: Vec<Value> =
        project.read(project.shared(file)).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    replies.sort_by_key(|reply| reply["id"].as_u64());
    replies.split_off(1)
}

fn tasks(project: &Project) -> Vec<Value> {
    project.call(&["tasks", "--json"]).exits(0).json().as_array().unwrap().clone()
}

#[test]
fn a_run_does_the_subtask_that_its_agent_waits_for_from_its_own_base() {
    let sandboxed = sandbox_works().then_some("mode = 'required'\nnetwork = false");
    for sandbox in ["mode = 'off'"].into_iter().chain(sandboxed) {
        let project = Project::new();
        let post = over_mcp(
            "posted",
            &[("tools/call", json!({"name": "post_subtask", "arguments": {"task": "translate the word"}}))],
        );
        project.agent("lead", &format!("{post}; {CALLBOARD} wait last && {CALLBOARD} diff last | git apply"));
        project.runner("copier", "cp draft.txt value.txt", false);
        project.config(&format!(
            "[agents.helper]\ndescription = 'Translates a word'\nrunner = 'copier'\n[sandbox]\n{sandbox}"
        ));
        project.write("draft.txt", "fixed, and not committed\n");

        let ran =
            project.run(&["--agent", "lead", "--check", FIXED]).exits(0).says("helper on copier is at work");
        let subtask = &tasks(&project)[0];
        assert_eq!([&subtask["winner"], &subtask["ticket"]["parent"]], [&json!("helper"), &ran.json()["id"]]);
        assert_eq!(replies(&project, "posted")[0]["result"]["structuredContent"]["id"], subtask["id"]);
        assert!(project.workspaces().is_empty());
    }
}

#[test]
fn an_agent_can_neither_approve_nor_pass_nor_see_other_tasks() {
    let project = Project::new();
    let other = project.call(&["post", "someone else's", "--to", "ghost", "--json"]).json()["id"].clone();
    let call = |tool: &str| ("tools/call", json!({"name": tool, "arguments": {"id": other}}));
    let requests = [
        ("tools/list", json!({})),
        call("complete_task"),
        call("run_task"),
        call("show_task"),
        call("cancel_task"),
    ];
    let id = other.as_str().unwrap();
    let commands =
        [&format!("approve {id}"), "inbox", "consent set x allow", "work --until-idle", "member add x"]
            .map(|command| format!(r#"{CALLBOARD} {command} 2>> "$SHARED"/refusals; "#));
    project.agent(
        "a",
        &format!(
            "{}; {}echo wrong > value.txt; echo It passed.",
            over_mcp("replies", &requests),
            commands.concat()
        ),
    );

    let task = project.run(&["--check", FIXED, "--attempts", "1"]).exits(1).json();
    assert_eq!(each(&task, "outcome"), ["check_failed"]);
    let replies = replies(&project, "replies");
    let tools: Vec<_> =
        replies[0]["result"]["tools"].as_array().unwrap().iter().map(|tool| &tool["name"]).collect();
    assert_eq!(tools, ["post_subtask", "wait_task", "show_task", "cancel_task", "get_diff", "list_subtasks"]);
    assert_eq!([&replies[1]["error"]["code"], &replies[2]["error"]["code"]], [-32602; 2]);
    assert!(replies[3..].iter().all(|reply| reply.to_string().contains("only its own task and subtasks")));
    let refusals = project.read(project.shared("refusals"));
    assert_eq!(refusals.matches("an attempt's token").count(), commands.len(), "{refusals}");
    assert_eq!(project.call(&["show", id, "--json"]).json()["status"], "open");
}

#[test]
fn the_token_is_in_no_record_and_no_check_and_the_line_goes_with_the_attempt() {
    let project = Project::new();
    let script = r#"echo "$CALLBOARD_TOKEN" > "$SHARED"/token; echo "$CALLBOARD_URL" > "$SHARED"/url; env; env >&2; exit 1"#;
    project.agent("a", &format!("{FIX}; {script}"));
    let ran = project.run(&["--check", r#"env >> "$SHARED"/check; false"#, "--attempts", "1"]);
    let [token, url] = ["token", "url"].map(|name| project.read(project.shared(name)).trim().to_owned());

    let log = project.call(&["show", "last", "--log"]).says("CALLBOARD_TOKEN=[secret]").stdout;
    project.call(&["verify", "last"]);
    assert!(token.len() > 32);
    assert!(![log, ran.stdout, ran.stderr, project.read(project.shared("check"))].concat().contains(&token));
    assert!(!Path::new(url.strip_prefix("unix:").unwrap()).parent().unwrap().exists());
}

#[test]
fn a_run_with_a_result_finishes_its_subtasks_and_leaves_none_open() {
    let project = Project::new();
    project.agent(
        "lead",
        &format!("{CALLBOARD} post more --to helper; {CALLBOARD} post more --to helpr; {FIX}"),
    );
    project.agent("helper", "touch more.txt");
    project.run(&["--agent", "lead", "--check", FIXED]).exits(0).says("did you mean `helper`?");
    let statuses: Vec<_> = tasks(&project).iter().map(|task| task["status"].clone()).collect();
    assert_eq!(statuses, ["cancelled", "unverified", "done"]);
}

#[test]
fn a_run_that_fails_or_is_interrupted_stops_its_subtasks() {
    for ending in ["exit 1", "sleep 600"] {
        let project = Project::new();
        let post = format!("{CALLBOARD} post more --to helper; ");
        project.agent(
            "lead",
            &format!(r#"{post}{post}until test -e "$SHARED"/started; do sleep 0.01; done; {ending}"#),
        );
        project.agent("helper", r#"touch "$SHARED"/started; sleep 600"#);
        let mut run = project.spawn(&["run", "fix the bug", "--agent", "lead", "--attempts", "1"]);
        if ending != "exit 1" {
            wait_until("both are posted", || {
                project.shared("started").exists() && tasks(&project).len() == 3
            });
            signal(&run, "INT");
        }
        run.wait().unwrap();
        assert!(
            tasks(&project)[..2].iter().all(|task| task["status"] == "cancelled"),
            "{:?}",
            tasks(&project)
        );
        assert!(project.workspaces().is_empty());
    }
}

#[test]
fn subtasks_spend_their_runs_budget() {
    let project = Project::new();
    let spend = |dollars: f64| format!(r#"echo '{{"usage":{{"tokens":1,"cost_usd":{dollars}}}}}'"#);
    project.agent("lead", &format!("{CALLBOARD} post more --to helper --wait; {}; sleep 600", spend(0.5)));
    project.agent("helper", &format!("{}; touch more.txt", spend(0.75)));
    let task = project.run(&["--agent", "lead", "--check", FIXED, "--max-cost", "1"]).exits(1);
    let task = task.says("with its subtasks, the task has used $1.25").json();
    assert_eq!(each(&task, "outcome"), ["cost_exceeded"]);
    assert_eq!(task["reason"], "the task cost $1.25, over its limit of $1.00");
}

#[test]
fn a_worker_with_one_job_does_the_subtask_that_its_agent_waits_for() {
    let project = Project::new();
    project
        .agent("lead", &format!("{CALLBOARD} post more --to helper --wait && {FIX}"))
        .agent("helper", "touch more.txt");
    project.call(&["post", "fix the bug", "--to", "lead"]).exits(0);
    project.call(&["work", "--until-idle"]).exits(0).says("Worked on 2 tasks, 2 with a result");
}

#[test]
fn an_entrant_cannot_read_its_rivals_patch() {
    let project = Project::new();
    let own = r#""$CALLBOARD_TASK""#;
    let wait = r#"until test -e "$SHARED"/checked; do sleep 0.01; done"#;
    let check = format!(r#"{FIXED} && touch "$SHARED"/checked"#);
    project
        .agent("a", FIX)
        .agent("b", &format!(r#"{wait}; {CALLBOARD} diff {own} 2> "$SHARED"/refusal | git apply"#));
    let task = project.call(&[
        "race", "fix it", "--agent", "a", "--agent", "b", "--pick", "best", "--check", &check, "--json",
    ]);
    assert_eq!(each(&task.json(), "outcome").iter().filter(|&&outcome| outcome == "passed").count(), 1);
    assert!(project.read(project.shared("refusal")).contains("cannot read the work of a race"));
}
