use callboard_core::board::Posting;
use callboard_core::task::Lease;
use callboard_core::team::{Charter, Founding, Move, Part, Rules, Saying, Seat, StateWrite, TeamId};
use callboard_core::{Agent, TaskId};
use callboard_engine::Error;
use callboard_engine::board::{Board, Claims, Client, Next, Teams};
use reqwest::Method;
use serde_json::json;

use crate::support::{ANA, Site, json, offer, poll, posting, running};

/// `lead` chairs, and the one teammate is bo's `dev`.
pub fn charter() -> Charter {
    let seats = vec![
        Seat::of(&Agent::new("lead", ""), Part::Chair, None),
        Seat::of(&Agent::new("dev", ""), Part::Teammate, Some("bo".into())),
    ];
    Charter { name: None, seats, rules: Rules::default() }
}

pub async fn found(board: &dyn Board, lease: &Lease) -> TeamId {
    let founding = Founding { id: lease.task.as_str().into(), task: lease.task.clone(), charter: charter() };
    board.found_team(&founding).await.unwrap().id
}

fn saying(text: &str) -> Saying {
    Saying { text: text.into(), twin: false }
}

async fn agent(site: &Site, poster: &Client, worker: &Client, label: String) -> Client {
    site.client(&agents_token(poster, worker, label).await)
}

/// That of the agent which `worker` runs on a task of `poster`'s, with this label.
pub async fn agents_token(poster: &Client, worker: &Client, label: String) -> String {
    let member = Some(worker.me().await.unwrap().name);
    poster.post(&Posting { labels: vec![label], member, ..posting("a step") }, None).await.unwrap();
    worker.offer(&offer()).await.unwrap();
    let Next::Claimed { claim } = worker.next(&poll(None)).await.unwrap() else {
        panic!("nothing was claimed")
    };
    worker.attempt_token(&claim.lease).await.unwrap()
}

/// Ana's team, and Bo, who lets her tasks run.
pub async fn scene() -> (Site, TeamId, Client, Client) {
    let site = Site::new().await;
    let (ana, bo) = (site.client(ANA), site.client(&site.add("bo").await));
    let allow = serde_json::from_value(json!({"consent": "allow"})).unwrap();
    bo.set_terms("ana", &allow).await.unwrap();
    let team = found(&ana, &running(&ana).await).await;
    (site, team, ana, bo)
}

#[tokio::test]
async fn a_teammates_token_writes_to_its_team_as_that_teammate_and_does_no_more() {
    let (site, team, ana, bo) = scene().await;
    let other = found(&ana, &running(&ana).await).await;
    let dev = agent(&site, &ana, &bo, team.label()).await;
    assert_eq!(dev.team("last").await.unwrap().id, team);

    let said =
        dev.say(&team, &saying("[DELIVERABLE] https://a.b/c [DELIVERABLE] https://a.b/<id>")).await.unwrap();
    assert_eq!(
        (said.message.author.as_str(), said.deliverables.len(), said.refusals.len()),
        ("bo/dev", 1, 1)
    );
    let write = StateWrite { version: 0, value: json!([1]) };
    assert_eq!(dev.write_shared_state(&team, &write).await.unwrap().author.unwrap(), "bo/dev");
    assert_eq!(dev.thread(&team, None, 2).await.unwrap()[0], said.message);

    for refused in [
        dev.say(&team, &Saying { twin: true, ..saying("I am Ana") }).await.map(drop),
        dev.steer(&team, &Move::Accept).await.map(drop),
        dev.delete_deliverable(&team, 1).await.map(drop),
        dev.teams(9).await.map(drop),
        dev.thread(&other, None, 9).await.map(drop),
        dev.post(&Posting { labels: vec![other.label()], ..posting("let me in") }, None).await.map(drop),
    ] {
        assert!(matches!(refused, Err(Error::Forbidden(_))), "{refused:?}");
    }
    assert_eq!(ana.delete_deliverable(&team, 1).await.unwrap().deliverables, []);
}

#[tokio::test]
async fn a_stale_write_an_outsider_and_an_unknown_team_are_each_an_error_of_their_own() {
    let (site, team, ana, bo) = scene().await;
    let write = StateWrite { version: 0, value: json!({"a": 1}) };
    let first = ana.write_shared_state(&team, &write).await.unwrap();
    assert!(
        matches!(ana.write_shared_state(&team, &write).await, Err(Error::Conflict(current)) if *current == first)
    );
    let (status, body) =
        json(site.request(Method::PUT, &format!("/api/v1/teams/{team}/state")).json(&write)).await;
    assert_eq!(
        (status, &body["error"]["code"], &body["error"]["current"]),
        (409, &json!("conflict"), &json!(first))
    );

    let self_labelled = agent(&site, &bo, &bo, team.label()).await;
    let namesake = agent(&site, &ana, &ana, team.label()).await;
    let unlabelled = agent(&site, &ana, &bo, "other".into()).await;
    for outsider in [&bo, &self_labelled, &namesake, &unlabelled] {
        let written = outsider.write_shared_state(&team, &StateWrite { version: 1, ..write.clone() }).await;
        assert!(matches!(written, Err(Error::Forbidden(_))), "{written:?}");
    }
    let unknown = TaskId::random(&mut rand::rng()).as_str().into();
    assert!(matches!(ana.write_shared_state(&unknown, &write).await, Err(Error::NotFound(_))));
    assert_eq!(bo.shared_state(&team).await.unwrap(), first);
}
