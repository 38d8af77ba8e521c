use callboard_core::Status;
use callboard_engine::board::{Board, Claims};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::*;

fn rpc(site: &Site, token: &str, method: &str, params: Value) -> RequestBuilder {
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    site.anonymous(Method::POST, "/a2a").bearer_auth(token).header("a2a-version", "1.0").json(&call)
}

/// Its result, or else its error's code.
async fn call(site: &Site, token: &str, method: &str, params: Value) -> Value {
    let (_, mut reply) = json(rpc(site, token, method, params)).await;
    if reply["error"].is_null() { reply["result"].take() } else { reply["error"]["code"].take() }
}

fn sending(id: &str, parts: Value) -> Value {
    let message = json!({"messageId": id, "role": "ROLE_USER", "parts": parts});
    json!({"message": message, "configuration": {"returnImmediately": true}})
}

fn text(id: &str) -> Value {
    sending(id, json!([{"text": "fix the parser"}]))
}

#[tokio::test]
async fn the_card_is_public_and_everything_else_is_behind_the_guards() {
    let site = Site::new().await;
    let (_, card) = json(site.anonymous(Method::GET, "/.well-known/agent-card.json")).await;
    let card: a2a::AgentCard = serde_json::from_value(card).unwrap();
    assert_eq!(card.supported_interfaces[0].url, format!("{}/a2a", site.url));

    assert_eq!(refusal(site.anonymous(Method::POST, "/a2a").json(&text("a"))).await, "401 unauthorized");
    assert_eq!(refusal(rpc(&site, "wrong", "SendMessage", text("a"))).await, "401 unauthorized");
    let from_a_page = rpc(&site, ANA, "SendMessage", text("a")).header("origin", "https://example.com");
    assert_eq!(refusal(from_a_page).await, "403 forbidden");
    assert_eq!(site.client(ANA).tasks(&Default::default()).await.unwrap(), []);
}

#[tokio::test]
async fn a_message_posts_one_task_however_often_it_is_sent() {
    let site = Site::new().await;
    let mut request = sending("a", json!([{"text": "fix it"}, {"data": {"line": 3}}]));
    request["message"]["contextId"] = "talk".into();
    request["metadata"] = json!({"callboard": {"to": "dev", "priority": 5, "limits": {"attempts": 2}}});
    let sent = call(&site, ANA, "SendMessage", request.clone()).await["task"].take();
    assert_eq!(call(&site, ANA, "SendMessage", request).await["task"]["id"], sent["id"]);
    assert_eq!(
        (&sent["contextId"], &sent["status"]["state"]),
        (&json!("talk"), &json!("TASK_STATE_SUBMITTED"))
    );

    let task = site.client(ANA).task(sent["id"].as_str().unwrap()).await.unwrap();
    assert_eq!(task.spec.text, "fix it\n\n```json\n{\"line\":3}\n```");
    assert_eq!((task.poster.as_str(), task.ticket.unwrap().priority), ("ana", 5));

    call(&site, ANA, "SendMessage", text("b")).await;
    let first = call(&site, ANA, "ListTasks", json!({"pageSize": 1})).await;
    let second = call(&site, ANA, "ListTasks", json!({"pageToken": first["nextPageToken"]})).await;
    assert_eq!((&first["totalSize"], &second["tasks"][0]["id"]), (&json!(2), &sent["id"]));
    assert_eq!(call(&site, ANA, "ListTasks", json!({"contextId": "talk"})).await["totalSize"], 1);
}

#[tokio::test]
async fn what_the_board_cannot_take_is_refused_with_the_protocol_s_own_error() {
    let site = Site::new().await;
    let ended = running(&site.client(ANA)).await;
    site.client(ANA).record(&ended, &failed()).await.unwrap();
    let with = |table: &str, key: &str, value: Value| {
        let mut request = text("a");
        request[table][key] = value;
        request
    };
    for (request, code) in [
        (sending("a", json!([])), -32602),
        (sending("", json!([{"text": "fix"}])), -32602),
        (sending("a", json!([{"url": format!("{}/healthz", site.url)}])), -32005),
        (sending("a", json!([{"raw": "/w=="}])), -32602),
        (sending("a", json!([{"text": "fix"}, {"raw": "/w==", "filename": ".."}])), -32602),
        (with("metadata", "callboard", json!({"checks": ["cargo test"]})), -32602),
        (with("metadata", "callboard", json!({"position": "dev"})), -32602),
        (with("metadata", "callboard", json!({"prority": 1})), -32602),
        (with("configuration", "taskPushNotificationConfig", json!({"url": site.url})), -32003),
        (with("message", "taskId", json!("last")), -32001),
        (with("message", "taskId", json!(ended.task)), -32004),
    ] {
        assert_eq!(call(&site, ANA, "SendMessage", request.clone()).await, code, "{request}");
    }
    assert_eq!(call(&site, ANA, "ListTasks", json!({})).await["totalSize"], 1);
}

#[tokio::test]
async fn a_question_is_input_required_and_a_message_that_names_the_task_answers_it_once() {
    let site = Site::new().await;
    let (bo, ana) = (site.add("bo").await, site.client(ANA));
    let id = asking(&ana).await;
    let status = call(&site, ANA, "GetTask", json!({"id": id})).await["status"].take();
    assert_eq!(
        [&status["state"], &status["message"]["parts"][0]["text"]],
        ["TASK_STATE_INPUT_REQUIRED", "Which one?"]
    );

    let mut answer =
        sending("b", json!([{"text": "That one"}, {"text": "it broke", "filename": "logs/build.log"}]));
    answer["message"]["taskId"] = json!(id);
    for (field, value) in [("contextId", json!("another")), ("parts", json!([{"text": " "}]))] {
        let mut wrong = answer.clone();
        wrong["message"][field] = value;
        assert_eq!(call(&site, ANA, "SendMessage", wrong).await, -32602, "{field}");
    }
    for _ in 0..2 {
        assert_eq!(call(&site, &bo, "SendMessage", answer.clone()).await, -32600);
        let task = call(&site, ANA, "SendMessage", answer.clone()).await["task"].take();
        assert_eq!([&task["id"], &task["status"]["state"]], [id.as_str(), "TASK_STATE_SUBMITTED"]);
    }
    let [reply] = &ana.task(id.as_str()).await.unwrap().replies[..] else { panic!("it was not stored once") };
    assert_eq!([&reply.text, &reply.attachments[0].name], ["That one", "build.log"]);
    assert_eq!(ana.read_attachment(&id, &reply.attachments[0].digest).await.unwrap(), b"it broke");
    let history = call(&site, ANA, "GetTask", json!({"id": id, "historyLength": 2})).await["history"].take();
    let said = history.as_array().unwrap().iter().map(|message| &message["parts"][0]["text"]);
    assert_eq!(Vec::from_iter(said), ["Which one?", "That one"]);
}

#[tokio::test]
async fn a_task_that_waits_for_an_answer_can_be_cancelled() {
    let site = Site::new().await;
    let id = asking(&site.client(ANA)).await;
    assert_eq!(
        call(&site, ANA, "CancelTask", json!({"id": id})).await["status"]["state"],
        "TASK_STATE_CANCELED"
    );
}

#[tokio::test]
async fn only_its_poster_cancels_a_task_and_only_before_it_has_ended() {
    let site = Site::new().await;
    let (bo, ana) = (site.add("bo").await, site.client(ANA));
    let lease = running(&ana).await;
    ana.record(&lease, &failed()).await.unwrap();
    assert_eq!(call(&site, ANA, "CancelTask", json!({"id": lease.task})).await, -32002);
    assert_eq!(call(&site, ANA, "SubscribeToTask", json!({"id": lease.task})).await, -32004);

    let id = json!({"id": call(&site, ANA, "SendMessage", text("a")).await["task"]["id"]});
    assert_eq!(call(&site, &bo, "CancelTask", id.clone()).await, -32002);
    for _ in 0..2 {
        assert_eq!(
            call(&site, ANA, "CancelTask", id.clone()).await["status"]["state"],
            "TASK_STATE_CANCELED"
        );
    }
}

#[tokio::test]
async fn an_attempt_s_token_posts_only_subtasks_and_sees_no_other_task() {
    let site = Site::new().await;
    let ana = site.client(ANA);
    let lease = running(&ana).await;
    let (token, other) =
        (ana.attempt_token(&lease).await.unwrap(), ana.post(&posting("other"), None).await.unwrap());

    assert_eq!(call(&site, &token, "GetTask", json!({"id": other.id})).await, -32001);
    let sent = call(&site, &token, "SendMessage", text("a")).await;
    let subtask = ana.task(sent["task"]["id"].as_str().unwrap()).await.unwrap();
    assert_eq!((subtask.status, subtask.ticket.unwrap().parent), (Status::Open, Some(lease.task)));
}

#[tokio::test]
async fn a_stream_ends_when_its_token_is_revoked() {
    let site = Site::new().await;
    let (bo, ana) = (site.add("bo").await, site.client(ANA));
    let lease = running(&ana).await;
    let stream = rpc(&site, &bo, "SubscribeToTask", json!({"id": lease.task})).send().await.unwrap();
    ana.revoke("bo").await.unwrap();
    ana.record(&lease, &failed()).await.unwrap();
    let events = stream.text().await.unwrap();
    assert!(events.contains("TASK_STATE_WORKING") && !events.contains("TASK_STATE_FAILED"), "{events}");
}

#[tokio::test]
async fn a_call_with_no_version_is_told_which_header_to_send() {
    let site = Site::new().await;
    let call = json!({"jsonrpc": "2.0", "id": 7, "method": "SendMessage", "params": text("a")});
    let (_, reply) = json(site.anonymous(Method::POST, "/a2a").bearer_auth(ANA).json(&call)).await;
    assert_eq!(
        (&reply["id"], &reply["error"]["code"]),
        (&json!(7), &json!(a2a::error_code::VERSION_NOT_SUPPORTED))
    );
    assert!(reply["error"]["message"].as_str().unwrap().contains("`A2A-Version: 1.0`"), "{reply}");
}
