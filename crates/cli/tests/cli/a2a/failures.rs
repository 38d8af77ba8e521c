use super::*;

fn ended(state: &str) -> Page {
    let status =
        json!({"state": format!("TASK_STATE_{state}"), "message": {"parts": [{"text": "Which dialect?"}]}});
    events([json!({"task": {"id": "t1", "status": status}})])
}

#[test]
fn a_huge_or_broken_reply_is_an_outcome_that_names_its_cause() {
    let filler = "x".repeat(1 << 20);
    let chunk = |parts: Value| {
        event(
            json!({"artifactUpdate": {"taskId": "t1", "append": true, "artifact": {"artifactId": "a", "parts": parts}}}),
        )
    };
    let two_files = json!([{"filename": "a", "text": "x"}, {"filename": "b", "text": "x"}]);
    let error = json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32603, "message": "No luck"}});
    for (page, outcome, cause) in [
        (Page::ok("").endless(&filler), "runner_error", "more than 4 MiB"),
        (events([]).endless(&filler), "runner_error", "more than 4 MiB"),
        (events([]).endless(&chunk(json!([{"text": filler}]))), "runner_error", "more than 64 MiB"),
        (events([]).endless(&chunk(two_files)), "runner_error", "1000 files"),
        (completed(json!([{"url": "/endless"}])), "runner_error", "more than 64 MiB"),
        (Page::ok("<html>"), "runner_error", "not A2A"),
        (Page::ok("[".repeat(100_000)), "runner_error", "not A2A"),
        (Page::ok(result(json!({"task": 3}))), "runner_error", "not A2A"),
        (events([]), "runner_error", "no task and no message"),
        (Page::ok(error), "runner_error", "No luck"),
        (Page::status(500), "runner_error", "500"),
        (Page::status(401), "runner_error", "set the runner's `api_key_env`"),
        (Page::status(429).header("retry-after", "3600"), "rate_limited", "429"),
        (ended("FAILED"), "runner_error", "it failed: Which dialect?"),
        (ended("INPUT_REQUIRED"), "asked", "Which dialect?"),
    ] {
        let download = Page::ok("").endless(&filler);
        let server = agent(move |visit| match visit.body["method"].as_str() {
            Some("SendStreamingMessage") => page.clone(),
            Some(_) => Page::status(404),
            None => download.clone(),
        });
        let attempt = attempt(&project_with(&server), &[]);
        assert_eq!(attempt["outcome"], outcome, "{cause}: {attempt}");
        assert!(attempt["detail"].as_str().unwrap().contains(cause), "{cause}: {attempt}");
    }
}

#[test]
fn a_slow_task_times_out_and_is_cancelled_even_if_that_hangs_too() {
    let server = agent(|visit| match visit.body["method"].as_str() {
        Some("CancelTask") => Page::ok("").endless(""),
        _ => events([json!({"task": task("WORKING", json!([]))})]).endless(""),
    });
    let project = project_with(&server);
    assert_eq!(attempt(&project, &["--timeout", "5s"])["outcome"], "timeout");
    assert_eq!(methods(&server), ["SendStreamingMessage", "CancelTask"]);
    project.call(&["show", "last", "--log"]).says("may work on");
}

#[test]
fn doctor_tells_what_is_wrong_with_a_card() {
    let grpc = card("/rpc").to_string().replace("JSONRPC", "GRPC");
    for (page, finding) in [
        (Page::ok(card("/rpc")), "a2a: Polyglot (1 skill, over JSON-RPC)"),
        (Page::ok(format!("\u{feff}{}", card("/rpc"))), "a2a: Polyglot"),
        (Page::ok(grpc), "offers neither"),
        (Page::ok("<html>"), "its card cannot be read"),
        (Page::ok("").endless(""), "did not come within"),
        (Page::status(404), "agent-card.json answered 404"),
    ] {
        let server = WebServer::start(move |_| page.clone());
        project_with(&server).call(&["doctor"]).says(finding);
    }
}
