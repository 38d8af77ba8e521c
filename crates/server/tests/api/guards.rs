use callboard_core::task::MAX_TASK_BYTES;
use callboard_engine::board::Board;
use callboard_engine::board::wire::MAX_BODY_BYTES;
use callboard_server::Settings;
use reqwest::Method;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::{ANA, Site, json, posting, refusal, running};

#[tokio::test]
async fn only_the_servers_own_names_and_pages_are_answered() {
    let site = Site::with(Settings { hosts: vec!["Board.example".into()], ..Settings::default() }).await;
    for (host, origin, status) in [
        ("localhost:7411", None, 200),
        ("[::1]:7411", None, 200),
        ("board.example", Some("https://board.example"), 200),
        ("localhost:7411", Some("http://localhost:7411"), 200),
        ("rebound.example", None, 403),
        ("board.example.rebound.example", None, 403),
        ("192.0.2.1", None, 403),
        ("localhost:7411", Some("http://localhost:3000"), 403),
        ("localhost:7411", Some("https://other.example"), 403),
        ("localhost:7411", Some("null"), 403),
    ] {
        for path in ["/healthz", "/api/v1/tasks"] {
            let request = site.get(path).header("host", host);
            let request = origin.iter().fold(request, |request, origin| request.header("origin", *origin));
            assert_eq!(json(request).await.0, status, "{path} {host} {origin:?}");
        }
    }
}

#[tokio::test]
async fn every_kind_of_mistake_gets_an_error_of_one_shape() {
    let site = Site::new().await;
    let post = |body: &'static str| site.request(Method::POST, "/api/v1/tasks").body(body);
    for (request, expected) in [
        (site.get("/api/v1/nothing"), "404 not_found"),
        (site.get("/api/v1/tasks/0123456789"), "404 not_found"),
        (site.request(Method::DELETE, "/api/v1/tasks"), "405 method_not_allowed"),
        (site.get("/api/v1/tasks?stauts=open"), "400 invalid"),
        (site.get("/api/v1/tasks?limit=201"), "400 invalid"),
        (site.get("/api/v1/events?limit=0"), "400 invalid"),
        (site.get("/api/v1/tasks/a/attempts/one/artifacts/log"), "400 invalid"),
        (post(""), "400 invalid"),
        (post(r#"["fix it"]"#), "400 invalid"),
        (post(r#"{"task": "fix it"} and more"#), "400 invalid"),
        (post(r#"{"task": "fix it"}"#).header("idempotency-key", ""), "400 invalid"),
    ] {
        assert_eq!(refusal(request).await, expected);
    }
    let (_, body) = json(post(r#"{"task": "fix it", "limits": {"timeout": "soon"}}"#)).await;
    assert!(body["error"]["message"].as_str().unwrap().contains("limits.timeout: `soon`"), "{body}");
    let wrong_method = site.request(Method::DELETE, "/api/v1/tasks").send().await.unwrap();
    assert!(wrong_method.headers()["allow"].to_str().unwrap().contains("POST"));
}

#[tokio::test]
async fn the_longest_task_fits_however_it_is_escaped() {
    let site = Site::new().await;
    let text = "\u{1}".repeat(MAX_TASK_BYTES);
    assert!(site.client(ANA).post(&posting(&text), None).await.unwrap().spec.text == text);
    let longer = posting(&"a".repeat(MAX_TASK_BYTES + 1));
    assert_eq!(refusal(site.request(Method::POST, "/api/v1/tasks").json(&longer)).await, "400 invalid");
}

#[tokio::test]
async fn a_body_that_is_too_large_or_has_no_token_is_refused_without_waiting_for_its_end() {
    let site = Site::new().await;
    let (token, over) = (format!("authorization: Bearer {ANA}\r\n"), MAX_BODY_BYTES + 1);
    for (rest, status) in [
        (format!("{token}content-length: {over}\r\n\r\n"), "413"),
        (format!("{token}transfer-encoding: chunked\r\n\r\n{over:x}\r\n{}", " ".repeat(over)), "413"),
        ("content-length: 100\r\n\r\n".into(), "401"),
    ] {
        let mut stream = TcpStream::connect(site.url.trim_start_matches("http://")).await.unwrap();
        stream
            .write_all(format!("POST /api/v1/tasks HTTP/1.1\r\nhost: localhost\r\n{rest}").as_bytes())
            .await
            .unwrap();
        let mut line = [0; 12];
        stream.read_exact(&mut line).await.unwrap();
        assert_eq!(String::from_utf8_lossy(&line), format!("HTTP/1.1 {status}"));
    }
}

#[tokio::test]
async fn one_tokens_rate_does_not_hold_up_another() {
    let site = Site::with(Settings { requests_per_minute: 2, ..Settings::default() }).await;
    for _ in 0..2 {
        assert_eq!(json(site.get("/api/v1/me")).await.0, 200);
    }
    let response = site.get("/api/v1/me").send().await.unwrap();
    let wait: u32 = response.headers()["retry-after"].to_str().unwrap().parse().unwrap();
    assert!(response.status() == 429 && (1..=30).contains(&wait), "{response:?}");
    site.client(&site.add("bo").await).me().await.unwrap();
}

#[tokio::test]
async fn wrong_tokens_stop_an_address_from_trying_more_but_not_those_already_at_work() {
    let site = Site::new().await;
    site.client(ANA).me().await.unwrap();
    let mut wrong = 0;
    let guess = |token: String| refusal(site.anonymous(Method::GET, "/api/v1/me").bearer_auth(token));
    while guess(format!("wrong-{wrong}")).await == "401 unauthorized" {
        wrong += 1;
        assert!(wrong < 1000);
    }
    assert!(wrong >= 60, "{wrong}");
    assert_eq!(json(site.get("/api/v1/me")).await.0, 200);
}

#[tokio::test]
async fn a_failed_database_is_reported_to_the_operator_and_not_described_to_callers() {
    let site = Site::new().await;
    site.service.close().await;
    for path in ["/healthz", "/api/v1/tasks"] {
        let (status, body) = json(site.get(path)).await;
        assert_eq!(
            (status, body["error"]["message"].as_str()),
            (503, Some("the server cannot use its database"))
        );
        assert!(
            site.reports
                .lock()
                .unwrap()
                .iter()
                .any(|report| report.starts_with(&format!("GET {path}: the history")))
        );
    }
}

#[tokio::test]
async fn metrics_count_tasks_workers_and_requests_by_the_routes_template() {
    let site = Site::new().await;
    let lease = running(&site.client(ANA)).await;
    site.client(ANA).task(lease.task.as_str()).await.unwrap();
    refusal(site.get("/made-up")).await;
    let text = site.get("/metrics").send().await.unwrap().text().await.unwrap();
    for line in [
        r#"callboard_tasks{status="running"} 1"#,
        r#"callboard_tasks{status="open"} 0"#,
        "callboard_workers 1",
        r#"callboard_http_requests_total{method="GET",route="/api/v1/tasks/{id}",status="200"} 1"#,
        r#"callboard_http_requests_total{method="GET",route="unmatched",status="404"} 1"#,
        r#"callboard_http_request_duration_seconds_count{method="POST",route="/api/v1/tasks"} 1"#,
    ] {
        assert!(text.lines().any(|have| have == line), "{line} is not in\n{text}");
    }
}
