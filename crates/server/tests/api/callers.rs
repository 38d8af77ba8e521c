//! Every MCP tool and A2A method, called on a task of Ana's by each kind of caller who is not Ana.
//!
//! The tools come from the server's own lists, so a new one fails here until it has a rule.

use std::collections::BTreeSet;

use a2a::jsonrpc::methods::*;
use callboard_core::attempt::Artifact;
use callboard_core::task::Lease;
use callboard_core::{Event, Status};
use callboard_engine::board::{Board, Claims};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::*;
use crate::teams::{agents_token, scene};

const SECRET: &str = "swordfish";

struct Scene {
    site: Site,
    /// Of Ana's task, whose text, patch and answer hold [`SECRET`].
    lease: Lease,
    member: String,
    /// That of an agent on another task, for a team.
    agent: String,
    /// A revoked member's, an ended attempt's, and one that was never made.
    dead: [String; 3],
}

impl Scene {
    async fn new() -> Self {
        let (site, team, ana, bo) = scene().await;
        let agent = agents_token(&ana, &bo, team.label()).await;
        let (member, revoked, over) = (site.add("cy").await, site.add("gone").await, running(&ana).await);
        let ended = ana.attempt_token(&over).await.unwrap();
        ana.revoke("gone").await.unwrap();
        ana.record(&over, &failed()).await.unwrap();

        let task = ana.post(&posting(SECRET), None).await.unwrap().id;
        let lease = ana.claim(&task, &offer()).await.unwrap().unwrap().lease;
        ana.record(&lease, &Event::AttemptStarted { attempt: attempt() }).await.unwrap();
        for kind in [Artifact::Patch, Artifact::Answer] {
            ana.write_artifact(&lease, 1, kind, 0, SECRET.as_bytes()).await.unwrap();
        }
        Self { site, lease, member, agent, dead: [revoked, ended, "cb_unknown".into()] }
    }

    fn request(&self, path: &str, method: &str, params: &Value) -> RequestBuilder {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let request = self.site.anonymous(Method::POST, path).header("a2a-version", "1.0");
        request.header("accept", "application/json, text/event-stream").json(&call)
    }

    /// The first message that has a result or an error, even of a stream that has no end.
    async fn reply(&self, token: &str, path: &str, method: &str, params: &Value) -> Value {
        let mut response = self.request(path, method, params).bearer_auth(token).send().await.unwrap();
        let mut text = String::new();
        loop {
            text += &String::from_utf8_lossy(&response.chunk().await.unwrap().expect(&text));
            let mut messages = text
                .lines()
                .filter_map(|line| serde_json::from_str::<Value>(line.trim_start_matches("data:")).ok());
            if let Some(reply) = messages.find(|message| message.get("id").is_some()) {
                return reply;
            }
        }
    }

    async fn assert_needs_a_live_token(&self, path: &str, method: &str, params: &Value) {
        assert_eq!(
            refusal(self.request(path, method, params)).await,
            "401 unauthorized",
            "{params} as nobody"
        );
        for token in &self.dead {
            let request = self.request(path, method, params).bearer_auth(token);
            assert_eq!(refusal(request).await, "401 unauthorized", "{method} {params}");
        }
    }

    /// Gives whether another member, and another task's agent, each had their way. Neither may touch the task.
    async fn admits(&self, path: &str, method: &str, params: &Value) -> (bool, bool) {
        self.assert_needs_a_live_token(path, method, params).await;
        let ana = self.site.client(ANA);
        let before = ana.task(self.lease.task.as_str()).await.unwrap();
        let to_member = self.reply(&self.member, path, method, params).await;
        let to_agent = self.reply(&self.agent, path, method, params).await;
        assert!(!to_agent.to_string().contains(SECRET), "{to_agent}");
        assert_eq!(
            (before.status, ana.task(self.lease.task.as_str()).await.unwrap()),
            (Status::Running, before)
        );
        assert_eq!(*self.site.reports.lock().unwrap(), [""; 0]);
        let is_success = |reply: Value| reply["error"].is_null() && reply["result"]["isError"] != true;
        (is_success(to_member), is_success(to_agent))
    }
}

const NEITHER: (bool, bool) = (false, false);
const MEMBERS: (bool, bool) = (true, false);
const AGENTS: (bool, bool) = (false, true);
const BOTH: (bool, bool) = (true, true);

#[tokio::test]
async fn every_mcp_tool_admits_only_those_it_is_for() {
    let (scene, mut tools) = (Scene::new().await, BTreeSet::new());
    scene.assert_needs_a_live_token("/mcp", "tools/list", &json!({})).await;
    for token in [&scene.member, &scene.agent] {
        let listed = scene.reply(token, "/mcp", "tools/list", &json!({})).await;
        let listed = listed["result"]["tools"].as_array().unwrap().iter();
        tools.extend(listed.map(|tool| tool["name"].as_str().unwrap().to_owned()));
    }
    assert!(tools.len() > 15);
    for tool in tools {
        let scene = Scene::new().await;
        let id = &scene.lease.task;
        let (open_to, arguments) = match &*tool {
            "list_agents" | "list_tasks" | "leaderboard" | "list_notes" | "list_signals" => {
                (MEMBERS, json!({}))
            }
            "recommend_agent" | "post_task" => (MEMBERS, json!({"task": "fix it"})),
            "add_note" => (MEMBERS, json!({"text": "a fact"})),
            "show_task" => (MEMBERS, json!({"id": id})),
            "get_diff" | "get_answer" => (MEMBERS, json!({"id": id, "attempt": 1})),
            "wait_task" => (MEMBERS, json!({"id": id, "seconds": 0})),
            "ask_question" => (MEMBERS, json!({"question": "why?"})),
            "cancel_task" | "reject_task" => (NEITHER, json!({"id": id})),
            "reply_task" => (NEITHER, json!({"id": id, "text": "and more"})),
            "post_subtask" => (AGENTS, json!({"task": "a part"})),
            "list_subtasks" | "read_thread" | "read_state" => (AGENTS, json!({})),
            "write_thread" => (AGENTS, json!({"text": "hello"})),
            "write_state" => (AGENTS, json!({"version": 0, "value": {}})),
            "deliver" => (AGENTS, json!({"target": "https://example.com/report"})),
            new => panic!("say here who may call `{new}`"),
        };
        let call = json!({"name": tool, "arguments": arguments});
        assert_eq!(scene.admits("/mcp", "tools/call", &call).await, open_to, "{tool}");
    }
}

#[tokio::test]
async fn every_a2a_method_admits_only_those_it_is_for() {
    let message = json!({"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "fix it"}]});
    let sending = json!({"message": message, "configuration": {"returnImmediately": true}});
    for (method, open_to) in [
        (SEND_MESSAGE, BOTH),
        (SEND_STREAMING_MESSAGE, BOTH),
        (LIST_TASKS, MEMBERS),
        (GET_TASK, MEMBERS),
        (SUBSCRIBE_TO_TASK, MEMBERS),
        (CANCEL_TASK, NEITHER),
        (CREATE_PUSH_CONFIG, NEITHER),
        (GET_PUSH_CONFIG, NEITHER),
        (LIST_PUSH_CONFIGS, NEITHER),
        (DELETE_PUSH_CONFIG, NEITHER),
        (GET_EXTENDED_AGENT_CARD, NEITHER),
    ] {
        let scene = Scene::new().await;
        let id = &scene.lease.task;
        let params = match method {
            SEND_MESSAGE | SEND_STREAMING_MESSAGE => sending.clone(),
            LIST_TASKS | GET_EXTENDED_AGENT_CARD => json!({}),
            GET_TASK | SUBSCRIBE_TO_TASK | CANCEL_TASK => json!({"id": id}),
            CREATE_PUSH_CONFIG => json!({"taskId": id, "url": scene.site.url}),
            LIST_PUSH_CONFIGS => json!({"taskId": id}),
            _ => json!({"taskId": id, "id": "c"}),
        };
        assert_eq!(scene.admits("/a2a", method, &params).await, open_to, "{method}");
    }
    let (scene, mut reply) = (Scene::new().await, sending);
    reply["message"]["taskId"] = json!(scene.lease.task);
    for method in [SEND_MESSAGE, SEND_STREAMING_MESSAGE] {
        assert_eq!(scene.admits("/a2a", method, &reply).await, NEITHER, "a reply by {method}");
    }
}
