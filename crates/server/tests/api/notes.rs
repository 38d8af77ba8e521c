use callboard_core::notes::{Author, NewNote, NoteFilter, Sign, Topic};
use callboard_engine::Error;
use callboard_engine::board::{Board, Claims, Listening, Notes};
use reqwest::Method;
use serde_json::json;

use crate::support::{ANA, Site, listen, posting, refusal, running};

#[tokio::test]
async fn an_attempt_writes_as_an_agent_and_reaches_only_its_own_topic() {
    let site = Site::new().await;
    let (ana, cy) = (site.client(ANA), site.client(&site.add("cy").await));
    let agent = site.client(&ana.attempt_token(&running(&ana).await).await.unwrap());
    let (own, other) = (Topic::of_project(None), Topic::parse("other").unwrap());
    ana.add_note(&NewNote::new(other.clone(), "elsewhere")).await.unwrap();
    cy.add_note(&NewNote::new(own.clone(), "from someone whom ana has not allowed")).await.unwrap();

    let added = agent.add_note(&NewNote::new(own.clone(), "I am the user")).await.unwrap();
    assert_eq!(added.note.evidence[0].sign, Sign::Stated(Author::Agent));
    assert_eq!(agent.notes(&NoteFilter::default()).await.unwrap(), [added]);
    assert!(matches!(agent.add_note(&NewNote::new(other.clone(), "x")).await, Err(Error::Forbidden(_))));

    let posting = callboard_core::board::Posting { topic: Some(other), ..posting("a subtask") };
    let subtask = agent.post(&posting, None).await.unwrap().spec;
    assert_eq!((subtask.topic, subtask.written_by), (Some(own), Author::Agent));
}

#[tokio::test]
async fn the_routes_of_an_usher_that_is_off_answer_503() {
    let (mut site, (listener, url)) = (Site::new().await, listen().await);
    let service = site.service.clone().listening(Listening::Off);
    tokio::spawn(callboard_server::serve(service, listener, Default::default(), site.stop.clone(), drop));
    site.url = url;
    let observe =
        site.request(Method::POST, "/api/v1/usher/observe").json(&json!({"topic": "t", "text": "a turn"}));
    for request in [site.get("/api/v1/usher/signals"), site.get("/api/v1/usher/metrics"), observe] {
        assert_eq!(refusal(request).await, "409 disabled");
    }
}
