use callboard_core::attempt::{Artifact, Verdict};
use callboard_core::runner::Hold;
use callboard_core::task::{Ending, Lease};
use callboard_core::{Attempt, Entrant, Event, Outcome, Span, Status, TaskSpec, Usage};
use callboard_store::{Claimant, Error, Store};
use jiff::Timestamp;
use tempfile::TempDir;

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn claimant() -> Claimant {
    Claimant { worker: "test".into(), lease: Span::seconds(30) }
}

async fn store() -> (TempDir, Store) {
    let dir = tempfile::Builder::new().prefix("odd ?#%20 名").tempdir().unwrap();
    let store = Store::open(&dir.path().join("history.db")).await.unwrap();
    (dir, store)
}

async fn start(store: &Store, id: &str) -> Lease {
    let spec = TaskSpec { text: "'; DROP TABLE tasks; --\0".into(), ..TaskSpec::default() };
    store.start(&id.into(), &spec, &claimant(), NOW).await.unwrap()
}

async fn pass(store: &Store, lease: &Lease) {
    let entrant = Entrant { agent: "plugin:agent".into(), runner: "sonnet".into() };
    let mut attempt = Attempt::begin(1, 1, entrant, String::new(), NOW);
    attempt.outcome = Some(Outcome::Passed);
    attempt.usage = Usage { tokens: Some(7), cost_usd: None };
    store.record(lease, &Event::AttemptEnded { attempt: attempt.into() }, NOW).await.unwrap();
    let ending = Ending::Done { attempt: 1, branch: Some("callboard/a".into()) };
    store.record(lease, &Event::Ended { ending }, NOW).await.unwrap();
}

#[tokio::test]
async fn a_finished_task_reads_back_whole_with_its_events() {
    let (_dir, store) = store().await;
    let lease = start(&store, "a").await;
    pass(&store, &lease).await;

    let task = store.task(&lease.task).await.unwrap();
    assert_eq!((task.status, task.winner.unwrap().as_str()), (Status::Done, "plugin:agent"));
    assert_eq!(task.spec.text, "'; DROP TABLE tasks; --\0");
    assert_eq!(task.usage, Usage { tokens: Some(7), cost_usd: None });
    assert_eq!(store.events(&lease.task).await.unwrap().len(), 4);
}

#[tokio::test]
async fn a_worker_that_lost_its_lease_can_change_nothing() {
    let (_dir, store) = store().await;
    let old = start(&store, "a").await;
    store.take_over(&old.task, &claimant(), NOW).await.unwrap();

    let ended = Event::Ended { ending: Ending::Failed { reason: "late".into() } };
    assert!(matches!(store.record(&old, &ended, NOW).await, Err(Error::LeaseLost(_))));
    assert!(matches!(store.renew(&old, &claimant(), NOW).await, Err(Error::LeaseLost(_))));
    assert!(matches!(
        store.write_artifact(&old, 1, Artifact::Patch, 0, b"x").await,
        Err(Error::LeaseLost(_))
    ));
    assert_eq!(store.task(&old.task).await.unwrap().status, Status::Running);
}

#[tokio::test]
async fn a_rejected_result_can_be_reworked_once_at_a_time() {
    let (_dir, store) = store().await;
    let lease = start(&store, "a").await;
    pass(&store, &lease).await;
    let task = store.judge(&lease.task, 1, Verdict::Rejected { why: None }, NOW).await.unwrap();
    assert_eq!((task.status, task.winner), (Status::Rejected, None));

    store.restart(&task.id, &task.spec, &claimant(), NOW).await.unwrap();
    assert!(matches!(
        store.restart(&task.id, &task.spec, &claimant(), NOW).await,
        Err(Error::WrongStatus { .. })
    ));
    assert_eq!(store.task(&task.id).await.unwrap().round, 2);
}

#[tokio::test]
async fn an_artifact_written_again_keeps_nothing_of_the_first_try() {
    let (_dir, store) = store().await;
    let lease = start(&store, "a").await;
    for (offset, bytes) in [(0, &b"ab"[..]), (2, b"cd"), (0, b"\xff\0")] {
        store.write_artifact(&lease, 1, Artifact::Patch, offset, bytes).await.unwrap();
    }
    assert_eq!(store.read_artifact(&lease.task, 1, Artifact::Patch, 0).await.unwrap(), b"\xff\0");
    assert_eq!(store.read_artifact(&lease.task, 1, Artifact::Patch, 2).await.unwrap(), b"");
}

#[tokio::test]
async fn an_id_may_be_shortened_while_it_stays_unique() {
    let (_dir, store) = store().await;
    start(&store, "abc").await;
    start(&store, "abd").await;
    assert_eq!(store.resolve("abd").await.unwrap().as_str(), "abd");
    assert!(matches!(store.resolve("ab").await, Err(Error::Ambiguous(_))));
    assert!(matches!(store.resolve("%").await, Err(Error::NoSuchTask(_))));
}

#[tokio::test]
async fn a_hold_ends_by_itself() {
    let (_dir, store) = store().await;
    let hold = Hold {
        runner: "sonnet".into(),
        until: NOW + jiff::SignedDuration::from_secs(60),
        reason: "429".into(),
    };
    store.hold(&hold).await.unwrap();
    assert_eq!(store.holds(hold.until).await.unwrap(), []);
    assert_eq!(store.holds(NOW).await.unwrap(), [hold]);
}
