use std::time::Duration;

use callboard_core::board::StanceKind;
use callboard_store::Change;
use tokio::sync::broadcast::Receiver;
use tokio::time::timeout;

use crate::support::*;

async fn hears(changes: &mut Receiver<Change>, wanted: Change) {
    let heard = timeout(Duration::from_secs(60), async { while changes.recv().await.unwrap() != wanted {} });
    heard.await.unwrap_or_else(|_| panic!("{wanted:?} did not come"));
}

#[tokio::test]
async fn changes_reach_this_store_and_others() {
    for board in boards().await {
        let other = board.place.connect().await;
        let mut subscribers = [board.subscribe(), other.subscribe()];
        let mut all_hear = async |change: Change| {
            for changes in &mut subscribers {
                hears(changes, change.clone()).await;
            }
        };
        board.put(new("any", "any")).await;
        all_hear(Change::Work(None)).await;
        all_hear(Change::Events).await;
        let lease = board.running(new("a", "coder")).await;
        all_hear(Change::Work(Some("coder".into()))).await;
        board.says("ben", "any", StanceKind::Approved).await;
        all_hear(Change::Work(None)).await;
        board.request_cancel(&lease.task, NOW).await.unwrap();
        all_hear(Change::Task(lease.task.clone())).await;
        board.expire(later(30)).await.unwrap();
        all_hear(Change::Task(lease.task)).await;
    }
}

#[tokio::test]
async fn a_store_that_closes_at_once_has_still_told_of_its_events() {
    for board in boards().await {
        let mut changes = board.subscribe();
        if board.place.url.starts_with("postgres") {
            hears(&mut changes, Change::Events).await;
        }
        let other = board.place.connect().await;
        other.start(&"a".into(), &Default::default(), &claimant(), NOW).await.unwrap();
        other.close().await;
        hears(&mut changes, Change::Events).await;
        assert!(other.ping().await.is_err());
    }
}

#[tokio::test]
async fn a_store_recovers_from_losing_its_connections() {
    let Some(place) = Place::postgres().await else { return };
    let board = Board::at(place).await;
    let mut changes = board.subscribe();
    hears(&mut changes, Change::Work(None)).await;
    let cut = "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
               WHERE application_name = current_setting('application_name') AND pid <> pg_backend_pid()";
    board.place.client().await.batch_execute(cut).await.unwrap();
    hears(&mut changes, Change::Work(None)).await;
    board.place.connect().await.post(&new("a", "coder"), NOW).await.unwrap();
    hears(&mut changes, Change::Work(Some("coder".into()))).await;
    assert!(board.next("ana").await.is_some());
}

#[tokio::test]
async fn a_reader_waits_for_an_event_that_has_a_number_and_passes_one_that_was_undone() {
    let Some(place) = Place::postgres().await else { return };
    let (board, mut after) = (Board::at(place).await, 0);
    let slow = board.place.client().await;
    for (end, wanted) in [("COMMIT", 2), ("ROLLBACK", 1)] {
        let insert =
            r#"BEGIN; INSERT INTO events (task_id, at, body) VALUES ('slow', 0, '{"event":"posted"}')"#;
        slow.batch_execute(insert).await.unwrap();
        board.put(new(end, "coder")).await;
        let (events, _) = tokio::join!(board.events(None, after, 9), async {
            let waits = "SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))";
            while slow.query(waits, &[]).await.unwrap().is_empty() {}
            slow.batch_execute(end).await.unwrap();
        });
        assert_eq!(events.unwrap().len(), wanted);
        after = board.last_event().await.unwrap();
    }
}
