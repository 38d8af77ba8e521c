//! The `openai` runner against a scripted endpoint.

use callboard_core::runner::{Prices, Purpose};
use callboard_core::{Permissions, Runner, RunnerKind, Usage, Usd};
use callboard_runners::adapters::{self, Call, Failure, Update};
use callboard_runners::process::{Cell, Spawner};
use callboard_testkit::{ModelServer, Reply};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

const WORD: &str = "data: {\"choices\":[{\"delta\":{\"content\":\"word \"}}]}\n\n";

struct Asked {
    answer: String,
    usage: Usage,
    failure: Option<Failure>,
}

fn runner(url: &str) -> Runner {
    Runner {
        base_url: Some(format!("{url}/v1/")),
        model: Some("small".into()),
        api_key_env: Some("THE_KEY".into()),
        ..Runner::new(RunnerKind::Openai)
    }
}

fn raw(content_type: &'static str, body: impl Into<Vec<u8>>) -> Reply {
    Reply::Raw { status: 200, content_type, body: body.into(), stall: false }
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn stream(chunks: &[Value]) -> String {
    chunks.iter().map(|chunk| format!("data: {chunk}\n\n")).chain(["data: [DONE]\n\n".into()]).collect()
}

/// Stops the call once it has used more than `max_tokens`.
async fn ask_within(runner: &Runner, max_tokens: u64) -> Asked {
    ask_with(runner, max_tokens, &[]).await
}

async fn ask_with(runner: &Runner, max_tokens: u64, attachments: &[adapters::Attached]) -> Asked {
    let folder = tempfile::tempdir().unwrap();
    let cell = Cell::create("task".into(), folder.path().into(), "").unwrap();
    let env = [("THE_KEY", "dummy")].into_iter().collect();
    let spawner = Spawner { supervisor: "/no/process/is/started".into(), env, ..Spawner::default() };
    let answer_file = folder.path().join("answer");
    let call = Call {
        runner,
        agent: &"writer".into(),
        purpose: Purpose::Work,
        prompt: "Say hello",
        system: Some("Be brief"),
        permissions: &Permissions::default(),
        check_commands: &[],
        max_cost: Usd::from_micros(1_000_000),
        answer_file: &answer_file,
        mcp: None,
        attachments,
        session: None,
    };
    let stop = CancellationToken::new();
    let mut on_update = |update| {
        if matches!(update, Update::Usage(usage) if usage.tokens > Some(max_tokens)) {
            stop.cancel();
        }
    };
    let reply = adapters::call(&spawner, &cell, call, &stop, &mut on_update).await.unwrap();
    Asked {
        answer: std::fs::read_to_string(answer_file).unwrap(),
        usage: reply.usage,
        failure: reply.failure,
    }
}

async fn ask(server: &ModelServer) -> Asked {
    ask_within(&runner(server.url()), u64::MAX).await
}

#[tokio::test]
async fn a_streamed_answer_comes_with_its_exact_usage_and_price() {
    let server = ModelServer::script([Reply::text("Grüß dich, 世界")]);
    let usd = |dollars: f64| Usd::try_from(dollars).unwrap();
    let mut runner = runner(server.url());
    runner.params.insert("temperature".into(), json!(0.5));
    runner.prices =
        Some(Prices { input: usd(1.0), output: usd(10.0), cache_read: Some(usd(0.1)), cache_write: None });
    let asked = ask_within(&runner, u64::MAX).await;
    assert_eq!((asked.answer.as_str(), asked.failure), ("Grüß dich, 世界", None));
    assert_eq!(asked.usage, Usage { tokens: Some(1234), cost_usd: Some(usd(0.00064)), list_cost_usd: None });

    let request = &server.requests()[0];
    assert_eq!(request.path, "/v1/chat/completions");
    assert_eq!(request.headers["authorization"], "Bearer dummy");
    let messages =
        json!([{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Say hello"}]);
    assert_eq!((&request.body["messages"], &request.body["temperature"]), (&messages, &json!(0.5)));
}

#[tokio::test]
async fn streaming_can_be_turned_off() {
    let server = ModelServer::script([Reply::text("all at once")]);
    let mut runner = runner(server.url());
    runner.params.insert("stream".into(), json!(false));
    let asked = ask_within(&runner, u64::MAX).await;
    assert_eq!((asked.answer.as_str(), asked.usage.tokens), ("all at once", Some(1234)));
    assert_eq!(server.requests()[0].body.get("stream_options"), None);
}

#[tokio::test]
async fn a_server_that_does_not_stream_is_understood() {
    let body = r#"{"choices":[{"message":{"content":"hi"}}],"usage":{"prompt_tokens":5,"completion_tokens":1,"total_tokens":9,"cost":0.25}}"#;
    let asked = ask(&ModelServer::script([raw("application/json", body)])).await;
    assert_eq!(asked.answer, "hi");
    assert_eq!(
        asked.usage,
        Usage { tokens: Some(9), cost_usd: Some(Usd::from_micros(250_000)), list_cost_usd: None }
    );
}

#[tokio::test]
async fn an_event_may_span_lines_and_the_last_need_not_be_closed() {
    let body = "\u{feff}data: {\"choices\":\r\ndata: [{\"delta\":{\"content\":\"hi\"}}]}\r\n\r\n: ping\n\ndata: [DONE]";
    let asked = ask(&ModelServer::script([raw("text/event-stream", body)])).await;
    assert_eq!((asked.answer.as_str(), asked.failure), ("hi", None));
}

#[tokio::test]
async fn a_server_that_refuses_to_count_leaves_the_usage_unknown() {
    let server = ModelServer::start(|request| match request.body.get("stream_options") {
        Some(_) => Reply::Raw {
            status: 422,
            content_type: "text/plain",
            body: "extra: stream_options".into(),
            stall: false,
        },
        None => Reply::text("one two three"),
    });
    let asked = ask(&server).await;
    assert_eq!(
        (asked.answer.as_str(), asked.usage, asked.failure),
        ("one two three", Usage::default(), None)
    );
}

#[tokio::test]
async fn a_runaway_reply_is_stopped_and_what_came_is_kept() {
    let body = WORD.repeat(3).into();
    let server = ModelServer::script([Reply::Raw {
        status: 200,
        content_type: "text/event-stream",
        body,
        stall: true,
    }]);
    let asked = ask_within(&runner(server.url()), 2).await;
    assert_eq!(
        (asked.answer.as_str(), asked.usage.tokens, asked.failure),
        ("word word word ", Some(3), None)
    );
}

#[tokio::test]
async fn a_brief_rate_limit_is_waited_out() {
    let server = ModelServer::start(|request| match request.number {
        0 | 1 => Reply::Refuse { status: 429, retry_after: Some(0) },
        _ => Reply::text("at last"),
    });
    assert_eq!(ask(&server).await.answer, "at last");
}

#[tokio::test]
async fn a_long_rate_limit_is_reported_at_once_with_its_reset() {
    let server = ModelServer::script([Reply::Refuse { status: 429, retry_after: Some(3600) }]);
    let Some(Failure::RateLimited { reset: Some(reset), .. }) = ask(&server).await.failure else { panic!() };
    assert!((3500..=3600).contains(&reset.duration_since(Timestamp::now()).as_secs()));
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn each_way_of_failing_is_named() {
    let events = "text/event-stream";
    let error = format!("{WORD}data: {{\"error\":{{\"message\":\"out of memory\"}}}}\n\n");
    let ending = |reason| {
        raw(events, stream(&[json!({"choices": [{"delta": {"content": "Do"}, "finish_reason": reason}]})]))
    };
    let cases = [
        (
            Reply::status(401),
            "SignedOut(\"401 Unauthorized: Unauthorized (invalid_request_error); check THE_KEY",
        ),
        (Reply::status(404), "Unusable(\"404 Not Found: Not Found"),
        (Reply::Refuse { status: 429, retry_after: Some(0) }, "RateLimited"),
        (Reply::Refuse { status: 503, retry_after: Some(0) }, "Crashed(\"503"),
        (raw("text/html", "<h1>Welcome</h1>"), "Unusable(\"the reply is not a chat completion"),
        (
            raw(events, stream(&[json!({"error": {"code": 429, "message": "try again in 1h"}})])),
            "RateLimited",
        ),
        (
            raw(events, format!("data: {{\"choices\": Do not\n\n{WORD}data: [DONE]")),
            "Crashed(\"a part of the reply",
        ),
        (ending("length"), "Unusable(\"the answer was cut off"),
        (ending("content_filter"), "Unusable(\"the provider's content filter"),
        (raw(events, stream(&[delta(json!({"refusal": "No."}))])), "Unusable(\"the model refused: No."),
        (raw(events, error), "Crashed(\"out of memory"),
        (raw(events, vec![0xff; 5 << 20]), "Crashed(\"the endpoint sent more than 4 MiB"),
        (
            raw(events, format!("data: {}", "x".repeat(5 << 20))),
            "Crashed(\"the endpoint sent more than 4 MiB",
        ),
    ];
    // Some are tried again after a pause, so they run side by side.
    let asking = cases.map(async |(reply, expected)| {
        let failure = format!("{:?}", ask(&ModelServer::script([reply])).await.failure.unwrap());
        assert!(failure.starts_with(expected), "{failure}");
    });
    futures_util::future::join_all(asking).await;
}

#[tokio::test]
async fn no_shape_of_chunk_loses_text() {
    // Mistral's parts are as in BerriAI/litellm#16272, and Perplexity's cost is as in BerriAI/litellm#17887.
    let body = stream(&[
        delta(json!({"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]})),
        delta(json!({"content": [{"type": "text", "text": "Do "}]})),
        json!({"choices": [{"index": null, "delta": {"content": "not ", "reasoning": {}}, "message": {"content": "Do not "}}],
               "usage": {"prompt_tokens": 5.0, "completion_tokens": null, "cost": {"total_cost": 0.25}}}),
        json!({"choices": [{"delta": {"content": "merge this."}, "finish_reason": 0}], "usage": {}, "error": null}),
    ]);
    let asked = ask(&ModelServer::script([raw("text/event-stream", body)])).await;
    assert_eq!((asked.answer.as_str(), asked.failure), ("Do not merge this.", None));
    assert_eq!((asked.usage.tokens, asked.usage.cost_usd), (Some(5), Some(Usd::from_micros(250_000))));
}

#[tokio::test]
async fn reasoning_counts_toward_the_limit_in_any_form_and_is_no_part_of_the_answer() {
    for piece in
        [json!({"reasoning": "hm"}), json!({"reasoning_content": "hm"}), json!({"content": "<think>"})]
    {
        let body = format!("data: {}\n\n", delta(piece)).repeat(3).into();
        let server = ModelServer::script([Reply::Raw {
            status: 200,
            content_type: "text/event-stream",
            body,
            stall: true,
        }]);
        let asked = ask_within(&runner(server.url()), 2).await;
        assert_eq!((asked.answer.as_str(), asked.usage.tokens), ("", Some(3)));
    }
}

#[tokio::test]
async fn a_reply_that_breaks_off_is_asked_for_again_and_leaves_nothing_in_the_answer() {
    let server = ModelServer::start(|request| match request.number {
        0 => raw("text/event-stream", WORD),
        _ => Reply::text("whole"),
    });
    let asked = ask(&server).await;
    assert_eq!((asked.answer.as_str(), asked.failure), ("whole", None));
}

#[tokio::test]
async fn an_endpoint_that_refuses_connections_is_unusable() {
    let unheard = tokio::net::TcpSocket::new_v4().unwrap();
    unheard.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", unheard.local_addr().unwrap());
    let Some(Failure::Unusable(message)) = ask_within(&runner(&url), 0).await.failure else { panic!() };
    assert!(message.starts_with(&format!("cannot reach {url}: Connection refused")), "{message}");
}

#[tokio::test]
async fn without_its_key_nothing_is_sent() {
    let server = ModelServer::script([Reply::text("unheard")]);
    let asked =
        ask_within(&Runner { api_key_env: Some("OTHER_KEY".into()), ..runner(server.url()) }, 0).await;
    assert!(asked.failure.unwrap().message().starts_with("OTHER_KEY is not set"));
    assert_eq!((asked.answer.len(), server.requests().len()), (0, 0));
}

#[tokio::test]
async fn an_image_is_sent_as_a_part_and_left_out_for_a_model_that_refuses_it() {
    let server = ModelServer::start(|request| {
        let body = json!({"error": {"message": "image input is not supported"}}).to_string().into();
        let refusal = Reply::Raw { status: 500, content_type: "application/json", body, stall: false };
        if request.mentions("image_url") { refusal } else { Reply::text("Hello") }
    });
    let image = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&image, "GIF89a").unwrap();
    let attached = adapters::Attached { path: image.path().into(), image_type: Some("image/gif") };
    assert_eq!(ask_with(&runner(server.url()), u64::MAX, &[attached]).await.answer, "Hello");
    let prompts =
        Value::from_iter(server.requests().iter().map(|it| it.body["messages"][1]["content"].clone()));
    let part = json!({"type": "image_url", "image_url": {"url": "data:image/gif;base64,R0lGODlh"}});
    assert_eq!(prompts, json!([[{"type": "text", "text": "Say hello"}, part], "Say hello"]));
}
