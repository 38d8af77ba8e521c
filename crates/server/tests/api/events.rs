use callboard_core::Span;
use callboard_engine::board::{Board, Claims};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::{ANA, Site, json, offer, poll, posting};

const STREAM: &str = "/api/v1/events/stream";

struct Stream {
    response: Response,
    unread: String,
}

impl Stream {
    async fn open(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self { response, unread: String::new() }
    }

    /// The next message's id and data, or `None` once the stream has ended cleanly.
    async fn next(&mut self) -> Option<(String, Value)> {
        while !self.unread.contains("\n\n") {
            self.unread += &String::from_utf8_lossy(&self.response.chunk().await.unwrap()?);
        }
        let message: String = self.unread.drain(..self.unread.find("\n\n")? + 2).collect();
        let field = |name| message.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        Some((field("id: ").into(), serde_json::from_str(field("data: ")).unwrap()))
    }
}

#[tokio::test]
async fn a_stream_starts_now_and_resumes_where_it_broke_off() {
    let site = Site::new().await;
    let post = async || json!(site.client(ANA).post(&posting("fix it"), None).await.unwrap().id);
    post().await;
    let mut stream = Stream::open(site.get(STREAM)).await;
    let seen = post().await;
    let (id, event) = stream.next().await.unwrap();
    assert_eq!((&event["task"], &event["event"]), (&seen, &json!("posted")));
    drop(stream);

    let missed = post().await;
    let mut stream = Stream::open(site.get(&format!("{STREAM}?after=0")).header("last-event-id", &id)).await;
    let (_, event) = stream.next().await.unwrap();
    assert_eq!(event["task"], missed);
    assert_eq!(json(site.get(&format!("/api/v1/events?after={id}"))).await.1, json!([event]));
    let live = post().await;
    assert_eq!(stream.next().await.unwrap().1["task"], live);
}

#[tokio::test]
async fn a_stream_tells_nothing_more_once_its_token_is_revoked() {
    let site = Site::new().await;
    let mut stream =
        Stream::open(site.anonymous(Method::GET, STREAM).bearer_auth(site.add("bo").await)).await;
    site.client(ANA).revoke("bo").await.unwrap();
    site.client(ANA).post(&posting("a secret"), None).await.unwrap();
    assert_eq!(stream.next().await, None);
}

#[tokio::test]
async fn stopping_the_server_ends_streams_cleanly() {
    let site = Site::new().await;
    let mut stream = Stream::open(site.get(STREAM)).await;
    site.stop.cancel();
    assert_eq!(stream.next().await, None);
    site.served.await.unwrap().unwrap();
}

#[tokio::test]
async fn stopping_the_server_answers_a_long_poll() {
    let site = Site::new().await;
    site.client(ANA).offer(&offer()).await.unwrap();
    let body = json!(poll(Some(Span::seconds(25)))).to_string();
    let head = format!(
        "POST /api/v1/workers/next HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {ANA}\r\n\
         expect: 100-continue\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    let mut stream = TcpStream::connect(site.url.trim_start_matches("http://")).await.unwrap();
    stream.write_all(head.as_bytes()).await.unwrap();
    // Being asked for the body shows that the request is in hand.
    stream.read_u8().await.unwrap();
    stream.write_all(body.as_bytes()).await.unwrap();
    site.stop.cancel();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).await.unwrap();
    assert!(reply.ends_with(r#"{"next":"idle"}"#), "{reply}");
}
