//! The client, when the way to the server is not clear.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use callboard_core::board::Role;
use callboard_core::{Event, Status};
use callboard_engine::Error;
use callboard_engine::board::{Board, Claims, Client, Filter};
use serde_json::json;
use tokio::io::{AsyncReadExt, copy, copy_bidirectional};
use tokio::net::{TcpSocket, TcpStream};

use crate::support::{ANA, Site, attempt, failed, listen, posting, running};

/// A port that is ours, and that refuses connections.
fn dead_end() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    (socket, url)
}

/// A client whose first `lost` requests reach the site, and whose replies to them do not come back.
async fn losing_replies(site: &Site, lost: usize) -> Client {
    let ((listener, url), address) = (listen().await, site.url.trim_start_matches("http://").to_owned());
    tokio::spawn(async move {
        for connection in 0.. {
            let (mut near, _) = listener.accept().await.unwrap();
            let mut far = TcpStream::connect(&address).await.unwrap();
            if connection < lost {
                let (mut replies, mut requests) = far.split();
                tokio::select! { _ = copy(&mut near, &mut requests) => {}, _ = replies.read_u8() => {} }
            } else {
                tokio::spawn(async move { copy_bidirectional(&mut near, &mut far).await });
            }
        }
    });
    Client::new(&url, ANA).unwrap()
}

/// A client of a server that answers its nth request with `reply(n)`, and the count of those.
async fn scripted(reply: fn(usize) -> Response) -> (Client, Arc<AtomicUsize>) {
    let ((listener, url), requests) = (listen().await, Arc::new(AtomicUsize::new(0)));
    let count = requests.clone();
    let router =
        Router::new().fallback(move || std::future::ready(reply(count.fetch_add(1, Ordering::SeqCst))));
    tokio::spawn(axum::serve(listener, router).into_future());
    (Client::new(&url, ANA).unwrap(), requests)
}

#[tokio::test]
async fn a_server_that_cannot_be_reached_is_named_and_the_token_is_not() {
    let (_socket, url) = dead_end();
    let client = Client::new(&url, ANA).unwrap();
    let Err(Error::Unavailable(problem)) = client.me().await else { panic!("nobody is there") };
    assert!(problem.message.starts_with(&format!("cannot reach the board at {url}: ")), "{problem}");
    assert!(!format!("{client:?} {problem:?}").contains(ANA));
}

#[test]
fn a_bad_address_or_token_is_refused_without_being_quoted() {
    for (url, token) in [
        ("secret", "t"),
        ("ftp://localhost/secret", "t"),
        ("http://me:secret@localhost", "t"),
        ("http://localhost?token=secret", "t"),
        ("http://localhost", "secret\nline"),
        ("http://localhost", " "),
    ] {
        assert!(!format!("{:?}", Client::new(url, token).unwrap_err()).contains("secret"));
    }
}

#[tokio::test]
async fn the_next_server_is_tried_and_then_kept() {
    let (site, (_socket, dead)) = (Site::new().await, dead_end());
    let client = Client::new(&format!("{dead}, {}/", site.url), ANA).unwrap();
    client.add_member("bo", Role::Member).await.unwrap();
    assert_eq!(client.url(), site.url);
}

#[tokio::test]
async fn a_lost_reply_neither_posts_twice_nor_loses_an_ending() {
    let site = Site::new().await;
    let lease = running(&site.client(ANA)).await;
    losing_replies(&site, 1).await.record(&lease, &failed()).await.unwrap();
    losing_replies(&site, 3)
        .await
        .patient(Duration::from_secs(60))
        .post(&posting("once"), None)
        .await
        .unwrap();
    let tasks = site.client(ANA).tasks(&Filter::default()).await.unwrap();
    assert_eq!(tasks.iter().map(|task| task.status).collect::<Vec<_>>(), [Status::Open, Status::Failed]);
}

#[tokio::test]
async fn an_event_whose_reply_is_lost_is_stored_once() {
    let site = Site::new().await;
    let (board, lease) = (site.client(ANA), running(&site.client(ANA)).await);
    let (after, usage) = (site.service.last_event().await.unwrap(), Default::default());
    let mut spec = Box::new(board.task(lease.task.as_str()).await.unwrap().spec);
    spec.setup = Some("make".into());
    let mut ended = attempt();
    ended.end(callboard_core::Outcome::NoChange, "it changed nothing");
    let sent = [
        Event::Specified { spec },
        Event::Preparing { text: "setting up".into() },
        Event::Warning { text: "there is no check".into() },
        Event::AttemptStarted { attempt: attempt() },
        Event::Progress { attempt: 1, text: "working".into(), seconds: 0.1, usage },
        Event::Progress { attempt: 1, text: "checking".into(), seconds: 0.1, usage },
        Event::WorkSaved { attempt: attempt() },
        Event::AttemptEnded { attempt: ended },
    ];
    for event in &sent {
        losing_replies(&site, 1).await.record(&lease, event).await.unwrap();
    }
    let stored = board.events(Some(&lease.task), after, 99, Duration::ZERO).await.unwrap();
    let kinds = |events: Vec<&Event>| Vec::from_iter(events.into_iter().map(std::mem::discriminant));
    assert_eq!(kinds(stored.iter().map(|stored| &stored.event).collect()), kinds(sent.iter().collect()));
}

#[tokio::test]
async fn a_lost_reply_does_not_hide_a_lost_lease() {
    let site = Site::new().await;
    let lease = running(&site.client(ANA)).await;
    site.client(ANA).release(&lease, "stopping", None).await.unwrap();
    let result = losing_replies(&site, 1).await.record(&lease, &failed()).await;
    assert!(matches!(result, Err(Error::LeaseLost(task)) if task == lease.task));
}

#[tokio::test]
async fn a_call_that_is_not_safe_to_repeat_says_that_it_may_have_worked() {
    let site = Site::new().await;
    let client = losing_replies(&site, 1).await.patient(Duration::from_secs(60));
    let Err(Error::Unavailable(problem)) = client.add_member("bo", Role::Member).await else { panic!() };
    assert!(problem.hint.unwrap().contains("may have taken effect"));
}

#[tokio::test]
async fn a_plain_client_tries_twice_and_waits_as_it_is_told() {
    let (client, requests) =
        scripted(|_| (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]).into_response()).await;
    let started = Instant::now();
    assert!(matches!(client.me().await, Err(Error::Unavailable(_))));
    assert!(started.elapsed() >= Duration::from_secs(1));
    assert_eq!(requests.load(Ordering::SeqCst), 2);
}

#[tokio::test]
async fn a_patient_client_outlasts_a_proxys_errors() {
    let reply = |n| if n < 3 { StatusCode::BAD_GATEWAY.into_response() } else { "[]".into_response() };
    assert_eq!(scripted(reply).await.0.patient(Duration::from_secs(60)).members().await.unwrap(), []);
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (client, requests) = scripted(|_| Redirect::temporary("/elsewhere").into_response()).await;
    assert!(client.me().await.unwrap_err().problem().hint.unwrap().contains("redirects"));
    assert_eq!(requests.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn an_id_that_could_name_another_path_is_an_error() {
    let reply = |_| {
        let event = json!({"seq": 1, "task": "../../home", "at": "2027-01-01T00:00:00Z", "event": "posted"});
        axum::Json([event]).into_response()
    };
    let error = scripted(reply).await.0.events(None, 0, 10, Duration::ZERO).await.unwrap_err();
    assert!(error.to_string().contains("a task id that no board makes"), "{error}");
}
