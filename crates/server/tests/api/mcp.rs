//! MCP over HTTP: whose tools a token gets, and what a request must get past.

use callboard_engine::board::{Board, Claims, Teams};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::{ANA, Site, asking, offer, refusal, running};
use crate::teams::{agents_token, scene};

fn request(site: &Site, method: &str, params: Value) -> RequestBuilder {
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    site.anonymous(Method::POST, "/mcp")
        .header("accept", "application/json, text/event-stream")
        .json(&message)
}

async fn ask(site: &Site, token: &str, method: &str, params: Value) -> Value {
    let response = request(site, method, params).bearer_auth(token).send().await.unwrap();
    assert!(response.headers().get("mcp-session-id").is_none());
    let text = response.text().await.unwrap();
    let last = text.lines().filter_map(|line| line.strip_prefix("data:")).next_back();
    serde_json::from_str(last.unwrap_or(&text)).unwrap_or_else(|_| panic!("{text}"))
}

/// The structured result, held to the tool's schema, or else the complaint.
async fn call(site: &Site, token: &str, tool: &str, arguments: Value) -> Value {
    let result =
        ask(site, token, "tools/call", json!({"name": tool, "arguments": arguments})).await["result"].take();
    let Some(value) = result.get("structuredContent") else { return result["content"][0]["text"].clone() };
    let tools = ask(site, token, "tools/list", json!({})).await;
    let listed =
        tools["result"]["tools"].as_array().unwrap().iter().find(|listed| listed["name"] == tool).unwrap();
    jsonschema::validate(&listed["inputSchema"], &arguments).unwrap();
    jsonschema::validate(&listed["outputSchema"], value).unwrap();
    value.clone()
}

#[tokio::test]
async fn it_needs_a_live_token_and_refuses_other_sites() {
    let site = Site::new().await;
    let (gone, list) = (site.add("gone").await, || request(&site, "tools/list", json!({})));
    assert!(ask(&site, &gone, "tools/list", json!({})).await["result"]["tools"].is_array());
    site.client(ANA).revoke("gone").await.unwrap();

    assert_eq!(refusal(list()).await, "401 unauthorized");
    assert_eq!(refusal(list().bearer_auth(gone)).await, "401 unauthorized");
    assert_eq!(
        refusal(list().bearer_auth(ANA).header("origin", "http://other.example")).await,
        "403 forbidden"
    );
    assert_eq!(refusal(list().bearer_auth(ANA).header("host", "other.example")).await, "403 forbidden");
    assert_eq!(refusal(site.get("/mcp")).await, "405 method_not_allowed");
}

#[tokio::test]
async fn a_member_can_post_work_and_cannot_have_the_server_run_anything() {
    let site = Site::new().await;
    let bo = site.add("bo").await;
    site.client(ANA).offer(&offer()).await.unwrap();
    for tool in ["run_task", "race_task", "claim_task", "complete_task", "apply_task"] {
        let reply = ask(&site, &bo, "tools/call", json!({"name": tool, "arguments": {"task": "t"}})).await;
        assert_eq!(reply["error"]["code"], -32602, "{tool}");
    }
    let complaint = call(&site, &bo, "post_task", json!({"task": "t", "checks": ["touch x"]})).await;
    assert!(complaint.as_str().unwrap().contains("cannot carry a command"));

    assert_eq!(call(&site, &bo, "list_agents", json!({})).await["agents"][0]["owner"], "ana");
    assert_eq!(call(&site, &bo, "recommend_agent", json!({"task": "t"})).await["abstained"], true);
    let posting = json!({"task": "t", "to": "dev", "key": "k", "limits": {"timeout": "1m", "max_cost": 0.5}});
    let task = call(&site, &bo, "post_task", posting.clone()).await;
    assert_eq!(task["reason"], "it waits for ana to approve");
    assert_eq!(call(&site, &bo, "post_task", posting).await["id"], task["id"]);
    assert_eq!(call(&site, &bo, "list_tasks", json!({"status": "open"})).await["tasks"][0]["poster"], "bo");
    assert_eq!(call(&site, &bo, "cancel_task", json!({"id": task["id"]})).await["status"], "cancelled");
}

#[tokio::test]
async fn a_member_answers_and_asks_with_files_that_never_come_from_the_servers_disk() {
    let site = Site::new().await;
    let id = asking(&site.client(ANA)).await;
    assert_eq!(call(&site, ANA, "show_task", json!({"id": id})).await["question"], "Which one?");
    let answer = |file: Value| json!({"id": id, "text": "That one", "attachments": [file]});
    let picture = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/images/dashboard.png");
    let complaint = call(&site, ANA, "reply_task", answer(json!({"image_path": picture}))).await;
    assert!(complaint.as_str().unwrap().contains("cannot read your files"), "{complaint}");
    let complaint = call(&site, ANA, "reject_task", json!({"id": id})).await;
    assert!(complaint.as_str().unwrap().contains("no result to reject"), "{complaint}");

    let task = call(&site, ANA, "reply_task", answer(json!({"name": "a.bin", "base64": "/w=="}))).await;
    assert_eq!(task["status"], "open");
    assert_eq!(task["thread"][1], json!({"kind": "reply", "text": "That one", "attachments": ["a.bin"]}));

    let asked = call(&site, ANA, "ask_question", json!({"question": "where is the parser?"})).await;
    let asked = site.client(ANA).task(asked["id"].as_str().unwrap()).await.unwrap();
    assert_eq!(json!(asked.spec.purpose), "ask");
}

#[tokio::test]
async fn an_attempts_token_gets_an_agents_tools_for_as_long_as_its_lease() {
    let site = Site::new().await;
    let (board, lease) = (site.client(ANA), running(&site.client(ANA)).await);
    let agent = board.attempt_token(&lease).await.unwrap();

    let subtask = call(&site, &agent, "post_subtask", json!({"task": "a part"})).await;
    let listed = call(&site, &agent, "list_subtasks", json!({})).await;
    assert_eq!(
        listed["tasks"].as_array().unwrap().iter().map(|task| &task["id"]).collect::<Vec<_>>(),
        [&subtask["id"]]
    );
    assert!(
        call(&site, &agent, "cancel_task", json!({"id": lease.task}))
            .await
            .as_str()
            .unwrap()
            .contains("only ana")
    );
    for tool in ["leaderboard", "reply_task", "reject_task", "apply_task"] {
        assert_eq!(
            ask(&site, &agent, "tools/call", json!({"name": tool})).await["error"]["code"],
            -32602,
            "{tool}"
        );
    }

    assert_eq!(
        call(&site, &agent, "write_thread", json!({"text": "hello"})).await,
        "this attempt is on no team"
    );

    board.release(&lease, "stopped", None).await.unwrap();
    assert_eq!(refusal(request(&site, "tools/list", json!({})).bearer_auth(agent)).await, "401 unauthorized");
}

#[tokio::test]
async fn a_teammate_writes_to_its_thread_and_shared_state_and_hands_in_deliverables() {
    let (site, team, ana, bo) = scene().await;
    let dev = agents_token(&ana, &bo, team.label()).await;
    let call = async |tool, arguments| call(&site, &dev, tool, arguments).await;

    assert_eq!(call("write_thread", json!({"text": "@lead which port?"})).await["mentions"], json!(["lead"]));
    let thread = call("read_thread", json!({})).await;
    let last = thread["messages"].as_array().unwrap().last().unwrap();
    assert_eq!([&last["author"], &last["text"]], ["bo/dev", "@lead which port?"]);

    assert_eq!(call("write_state", json!({"version": 0, "value": {"port": 80}})).await["version"], 1);
    let stale = call("write_state", json!({"version": 0, "value": {"port": 81}})).await;
    assert!(
        stale.as_str().unwrap().contains("version 1") && stale.as_str().unwrap().ends_with(r#"{"port":80}"#)
    );
    assert_eq!(
        call("read_state", json!({})).await,
        json!({"version": 1, "value": {"port": 80}, "author": "bo/dev"})
    );

    for refused in ["https://a.b/<id>", "one\n[STATE 1] {}", " "] {
        assert!(call("deliver", json!({"target": refused})).await.is_string(), "{refused}");
    }
    assert_eq!(
        call("deliver", json!({"target": "https://a.b/c_d"})).await["delivered"],
        json!(["https://a.b/c_d"])
    );
    call("deliver", json!({"target": "https://a.b/c_e", "correction": true})).await;
    let rows = ana.team(team.as_str()).await.unwrap().deliverables;
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| (&*row.author, &*row.current.target))),
        [("bo/dev", "https://a.b/c_e")]
    );
}
