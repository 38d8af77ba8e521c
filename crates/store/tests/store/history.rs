use callboard_core::attempt::{Artifact, Verdict};
use callboard_core::runner::Hold;
use callboard_core::task::{Ending, Lease};
use callboard_core::{Event, Outcome, Status, TaskSpec, Usage};
use callboard_store::{Error, Store};

use crate::support::*;

async fn start(store: &Store, id: &str) -> Lease {
    let spec = TaskSpec { text: "'; DROP TABLE tasks; --\0".into(), ..TaskSpec::default() };
    store.start(&id.into(), &spec, &claimant(), NOW).await.unwrap()
}

#[tokio::test]
async fn a_finished_task_reads_back_whole_with_its_events() {
    for store in boards().await {
        let lease = start(&store, "a").await;
        store.pass(&lease).await;

        let task = store.task(&lease.task).await.unwrap();
        assert_eq!((task.status, task.winner.unwrap().as_str()), (Status::Done, "plugin:agent"));
        assert_eq!(task.spec.text, "'; DROP TABLE tasks; --\0");
        assert_eq!(task.usage, Usage { tokens: Some(7), cost_usd: None, list_cost_usd: None });
        assert_eq!(store.events(Some(&lease.task), 0, 9).await.unwrap().len(), 4);
    }
}

#[tokio::test]
async fn a_worker_that_lost_its_lease_can_change_nothing() {
    for store in boards().await {
        let old = start(&store, "a").await;
        store.take_over(&old.task, &claimant(), NOW).await.unwrap();

        let ended = Event::Ended { ending: Ending::Failed { reason: "late".into() } };
        assert!(matches!(store.record(&old, &ended, NOW).await, Err(Error::LeaseLost(_))));
        assert!(matches!(store.renew(&old, LEASE, NOW).await, Err(Error::LeaseLost(_))));
        assert!(matches!(
            store.write_artifact(&old, 1, Artifact::Patch, 0, b"x").await,
            Err(Error::LeaseLost(_))
        ));
        assert_eq!(store.task(&old.task).await.unwrap().status, Status::Running);
    }
}

#[tokio::test]
async fn a_rejected_result_can_be_reworked_once_at_a_time() {
    for store in boards().await {
        let lease = start(&store, "a").await;
        store.pass(&lease).await;
        let task = store.judge(&lease.task, 1, Verdict::Rejected { why: None }, NOW).await.unwrap();
        assert_eq!((task.status, task.winner), (Status::Rejected, None));

        store.restart(&task.id, &task.spec, &claimant(), NOW).await.unwrap();
        assert!(matches!(
            store.restart(&task.id, &task.spec, &claimant(), NOW).await,
            Err(Error::WrongStatus { .. })
        ));
        assert_eq!(store.task(&task.id).await.unwrap().round, 2);
    }
}

#[tokio::test]
async fn rejecting_an_attempt_that_is_not_the_result_changes_nothing() {
    for store in boards().await {
        let lease = start(&store, "a").await;
        for number in [1, 2] {
            store.report(&lease, attempt(number, Some(Outcome::Passed), 7)).await.unwrap();
        }
        let ending = Ending::Done { attempt: 2, branch: Some("callboard/a".into()) };
        store.record(&lease, &Event::Ended { ending }, NOW).await.unwrap();
        let before = store.get("a").await;
        let reject = |number| store.judge(&lease.task, number, Verdict::Rejected { why: None }, NOW);
        assert!(matches!(reject(1).await, Err(Error::NotTheResult { number: 1, .. })));
        assert!(matches!(reject(3).await, Err(Error::NoSuchAttempt { number: 3, .. })));
        assert_eq!(store.get("a").await, before);
    }
}

#[tokio::test]
async fn an_artifact_written_again_keeps_nothing_of_the_first_try() {
    for store in boards().await {
        let lease = start(&store, "a").await;
        for (offset, bytes) in [(0, &b"ab"[..]), (2, b"cd"), (0, b"\xff\0")] {
            store.write_artifact(&lease, 1, Artifact::Patch, offset, bytes).await.unwrap();
        }
        assert_eq!(store.read_artifact(&lease.task, 1, Artifact::Patch, 0).await.unwrap(), b"\xff\0");
        assert_eq!(store.read_artifact(&lease.task, 1, Artifact::Patch, 2).await.unwrap(), b"");
    }
}

#[tokio::test]
async fn an_id_may_be_shortened_while_it_stays_unique() {
    for store in boards().await {
        start(&store, "abc").await;
        start(&store, "abd").await;
        assert_eq!(store.resolve("abd").await.unwrap().as_str(), "abd");
        assert!(matches!(store.resolve("ab").await, Err(Error::Ambiguous(_))));
        assert!(matches!(store.resolve("%").await, Err(Error::NoSuchTask(_))));
    }
}

#[tokio::test]
async fn a_hold_ends_by_itself() {
    for store in boards().await {
        let hold = Hold {
            runner: "sonnet".into(),
            until: NOW + jiff::SignedDuration::from_secs(60),
            reason: "429".into(),
        };
        store.hold(&hold).await.unwrap();
        assert_eq!(store.holds(hold.until).await.unwrap(), []);
        assert_eq!(store.holds(NOW).await.unwrap(), [hold]);
    }
}
