use std::time::Duration;

use callboard_core::attempt::Artifact;
use callboard_core::board::{Consent, Posting, Target, Terms};
use callboard_core::{Event, Span, Status};
use callboard_engine::Error;
use callboard_engine::board::wire::MAX_TASKS;
use callboard_engine::board::{Board, Claims, Filter, MAX_PIECE_BYTES, Next};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{ANA, Site, attempt, failed, json, offer, poll, posting, refusal, running};

#[tokio::test]
async fn following_the_links_gives_each_task_once_even_as_more_are_posted() {
    let site = Site::new().await;
    let post = |text: String, label: &str| {
        json(site.request(Method::POST, "/api/v1/tasks").json(&json!({"task": text, "labels": [label]})))
    };
    for n in 0..4 {
        post(n.to_string(), "a&b c").await;
        post("another".into(), "other").await;
    }
    let (mut next, mut pages) =
        (Some("/api/v1/tasks?label=a%26b+c&poster=Ana&limit=2".to_owned()), Vec::new());
    while let Some(path) = next {
        let response = site.get(&path).send().await.unwrap();
        let link = response.headers().get("link").map(|link| link.to_str().unwrap());
        next = link.map(|link| link[1..].strip_suffix(">; rel=\"next\"").unwrap().to_owned());
        let tasks: Vec<Value> = response.json().await.unwrap();
        pages.push(tasks.iter().map(|task| task["task"].clone()).collect::<Vec<_>>());
        post("late".into(), "a&b c").await;
    }
    assert_eq!(pages, [["3", "2"], ["1", "0"]]);
}

#[tokio::test]
async fn the_client_lists_more_than_a_page() {
    let site = Site::new().await;
    let local = site.service.sign_in(ANA).await.unwrap();
    for n in 0..MAX_TASKS + 2 {
        local.post(&posting(&n.to_string()), None).await.unwrap();
    }
    for limit in [0, MAX_TASKS + 1, u32::MAX] {
        let filter = Filter { limit, ..Filter::default() };
        assert!(
            site.client(ANA).tasks(&filter).await.unwrap() == local.tasks(&filter).await.unwrap(),
            "{limit}"
        );
    }
}

#[tokio::test]
async fn a_key_posts_once_for_each_member() {
    let site = Site::new().await;
    let post = |token: &str, text: &str| {
        let request = site.anonymous(Method::POST, "/api/v1/tasks").bearer_auth(token);
        request.header("idempotency-key", "k").body(json!({"task": text}).to_string())
    };
    let ((status, first), (_, second)) = tokio::join!(json(post(ANA, "fix it")), json(post(ANA, "fix it")));
    assert_eq!((status, &first["id"]), (201, &second["id"]));
    assert_eq!(refusal(post(ANA, "something else")).await, "409 refused");
    assert_ne!(json(post(&site.add("bo").await, "fix it")).await.1["id"], first["id"]);
    assert_eq!(json(site.get("/api/v1/tasks")).await.1.as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn the_start_of_an_id_is_enough() {
    let site = Site::new().await;
    let task = site.client(ANA).post(&posting("fix it"), None).await.unwrap();
    let (_, body) =
        json(site.request(Method::POST, &format!("/api/v1/tasks/{}/cancel", &task.id.as_str()[..4]))).await;
    assert_eq!((&body["id"], &body["status"]), (&json!(task.id), &json!("cancelled")));
    assert_eq!(json(site.request(Method::POST, "/api/v1/tasks/last/reopen")).await.1["status"], "open");
}

#[tokio::test]
async fn an_artifact_comes_back_whole_as_bytes_that_no_browser_runs() {
    let site = Site::new().await;
    let (board, page) = (site.client(ANA), b"<script>\0\xff");
    let (lease, filler) = (running(&board).await, vec![b'x'; MAX_PIECE_BYTES]);
    board.record(&lease, &Event::AttemptStarted { attempt: attempt() }).await.unwrap();
    board.write_artifact(&lease, 1, Artifact::Log, 0, page).await.unwrap();
    board.write_artifact(&lease, 1, Artifact::Log, page.len() as u64, &filler).await.unwrap();

    let path = |attempt| format!("/api/v1/tasks/{}/attempts/{attempt}/artifacts/log", lease.task);
    let response = site.get(&path(1)).send().await.unwrap();
    assert_eq!(response.headers()["content-type"], "application/octet-stream");
    assert_eq!(response.headers()["x-content-type-options"], "nosniff");
    assert!(response.bytes().await.unwrap() == [&page[..], &filler].concat());
    assert_eq!(refusal(site.get(&path(2))).await, "404 not_found");
}

#[tokio::test]
async fn allowing_ana_does_not_admit_ariana() {
    let site = Site::new().await;
    let (owner, ariana) = (site.client(&site.add("bo").await), site.client(&site.add("Ariana").await));
    owner.set_terms("Ana", &Terms { consent: Consent::Allow, daily_tokens: None }).await.unwrap();
    owner.offer(&offer()).await.unwrap();
    let waiting = ariana.post(&posting("spend bo's quota"), None).await.unwrap();
    assert!(matches!(owner.next(&poll(None)).await.unwrap(), Next::Idle));
    assert_eq!(owner.inbox().await.unwrap()[0].id, waiting.id);

    let allowed = site.client(ANA).post(&posting("fix it"), None).await.unwrap();
    assert!(
        matches!(owner.next(&poll(None)).await.unwrap(), Next::Claimed { claim } if claim.task.id == allowed.id)
    );
}

#[tokio::test]
async fn not_even_an_admin_can_write_with_another_members_lease() {
    let site = Site::new().await;
    let (bo, ana) = (site.client(&site.add("bo").await), site.client(ANA));
    let lease = running(&bo).await;
    assert!(matches!(ana.record(&lease, &failed()).await, Err(Error::Forbidden(_))));
    assert!(matches!(ana.release(&lease, "mine now", None).await, Err(Error::Forbidden(_))));
    assert_eq!(bo.task(lease.task.as_str()).await.unwrap().status, Status::Running);
}

#[tokio::test]
async fn waiting_workers_are_woken_by_a_post_and_by_a_cancellation() {
    let site = Site::new().await;
    let (board, poll, posting) = (site.client(ANA), poll(Some(Span::seconds(25))), posting("fix it"));
    board.offer(&offer()).await.unwrap();
    let (next, _) = tokio::join!(board.next(&poll), board.post(&posting, None));
    let Next::Claimed { claim } = next.unwrap() else { panic!("the worker was not woken") };
    let (requested, _) = tokio::join!(
        board.cancel_requested(&claim.lease, Duration::from_secs(25)),
        board.cancel(&claim.task.id)
    );
    assert!(requested.unwrap());
}

#[tokio::test]
async fn an_offer_is_not_refused_because_a_task_is_cancelled_while_it_is_being_routed() {
    let site = Site::new().await;
    let (board, mut ids, mut offer) = (site.client(ANA), Vec::new(), offer());
    offer.agents[0].fallback = true;
    for _ in 0..30 {
        ids.push(board.post(&Posting { to: Target::Any, ..posting("fix it") }, None).await.unwrap().id);
    }
    let latest = site.service.last_event().await.unwrap();
    let (offered, ()) = tokio::join!(board.offer(&offer), async {
        // The routing of the first shows that all of them have been read.
        board.events(None, latest, 1, Duration::from_secs(25)).await.unwrap();
        board.cancel(&ids[29]).await.unwrap();
    });
    offered.unwrap();
    assert_eq!(*site.reports.lock().unwrap(), [""; 0]);
}
