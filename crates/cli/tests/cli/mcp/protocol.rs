//! What holds for every tool.

use serde_json::json;

use crate::support::*;

#[test]
fn every_tool_is_described_with_plain_schemas_and_is_in_the_manual() {
    let manual = include_str!("../../../../../docs/mcp.md");
    let (project, mut at_work) = (Project::new(), Project::new());
    at_work.env =
        vec![("CALLBOARD_URL".into(), "unix:/unused".into()), ("CALLBOARD_TOKEN".into(), "t".into())];
    for tool in [project.mcp(&["--automatosx"]).tools(), at_work.mcp(&["--attempt"]).tools()].concat() {
        assert!(manual.contains(&format!("`{}`", tool["name"].as_str().unwrap())), "{tool}");
        assert!(
            tool["description"].is_string() && tool["annotations"]["readOnlyHint"].is_boolean(),
            "{tool}"
        );
        assert_eq!([&tool["inputSchema"]["type"], &tool["outputSchema"]["type"]], ["object"; 2], "{tool}");
        let input = tool["inputSchema"].to_string();
        assert!(
            !["$ref", "anyOf", "oneOf", "\"null\"", "\"format\""].iter().any(|odd| input.contains(odd)),
            "{tool}"
        );
    }
}

#[test]
fn bad_arguments_are_told_to_the_model_and_an_unknown_tool_to_the_client() {
    let project = Project::new();
    let mut client = project.agent("a", FIX).mcp(&[]);
    client.is_refused("run_task", json!({}), "missing field `task`");
    client.is_refused("run_task", json!({"task": " ", "agent": null}), "the task is empty");
    client.is_refused(
        "run_task",
        json!({"task": "t", "limits": {"max_cots": 1}}),
        "unknown field `max_cots`",
    );
    client.is_refused("run_task", json!({"task": "t", "limits": {"timeout": "soon"}}), "`limits.timeout`");
    client.is_refused("run_task", json!({"task": "t", "agent": "standart"}), "did you mean `standard`?");
    client.is_refused("post_task", json!({"task": "t", "checks": ["rm -r ."]}), "cannot carry a command");
    client.is_refused("race_task", json!({"task": "t", "agents": vec!["a"; 9]}), "at most 8 entrants");
    client.is_refused("show_task", json!({"id": "nope"}), "nope");
    for unknown in ["approve", "ax_agent_recommend", "post_subtask"] {
        assert_eq!(client.ask("tools/call", json!({"name": unknown}))["error"]["code"], -32602);
    }
    assert_eq!(client.call("list_tasks", json!({})), json!({"tasks": []}));
    assert_eq!(client.leave(), Some(0));
}

#[test]
fn a_broken_config_is_a_tools_error_until_it_is_mended_and_looking_leaves_no_files() {
    let project = Project::new();
    let mut client = project.config("[agents").mcp(&[]);
    client.is_refused("list_agents", json!({}), "callboard.toml:1");
    project.write("callboard.toml", "").agent("late", FIX);
    assert!(client.call("list_agents", json!({})).to_string().contains("\"late\""));
    assert_eq!(client.call("leaderboard", json!({})), json!({"rows": []}));
    assert!(!project.state().exists());
}

#[test]
fn a_cancelled_wait_is_not_answered_and_its_task_goes_on() {
    let project = Project::new();
    let mut client = project.mcp(&[]);
    let id = client.call("post_task", json!({"task": "fix the bug"}))["id"].clone();
    let params =
        json!({"name": "wait_task", "arguments": {"id": id, "seconds": 300}, "_meta": {"progressToken": 7}});
    let waiting = client.request("tools/call", params);
    assert_eq!(client.receive()["params"], json!({"progressToken": 7, "progress": 1.0, "message": "posted"}));
    client.send(json!({"method": "notifications/cancelled", "params": {"requestId": waiting}}));

    assert_eq!(
        client.call("wait_task", json!({"id": id, "seconds": 0}))["reason"],
        "no worker is on the board"
    );
    assert_eq!(client.call("cancel_task", json!({"id": id}))["status"], "cancelled");
    assert!(
        client.notifications.iter().all(|message| message["id"] != waiting),
        "{:?}",
        client.notifications
    );
}
