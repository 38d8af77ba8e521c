//! What is read whole has a limit.

use callboard_core::board::Offer;
use callboard_store::Error;
use futures_util::future::join_all;

use crate::support::*;

#[tokio::test]
async fn the_inbox_shows_the_first_two_hundred_by_priority_and_age() {
    for board in boards().await {
        for number in 0..202 {
            let mut task = new(&number.to_string(), "stranger");
            (task.ticket.member, task.ticket.priority) = (Some(ben()), i32::from(number == 201));
            board.put(task).await;
        }
        let inbox = board.inbox(&ben()).await.unwrap();
        let shown = ids(&inbox);
        assert_eq!((shown.len(), shown[0], shown[1], shown[199]), (200, "201", "0", "198"));
    }
}

#[tokio::test]
async fn a_member_has_at_most_a_thousand_workers_at_a_time() {
    for board in boards().await {
        let put = async |owner, number: u32, now| {
            let offer = Offer { worker: number.to_string(), ..offer() };
            board.put_offer(&owner, &offer, later(10), now).await
        };
        for first in (0..1000).step_by(10) {
            let tenth = join_all((first..first + 10).map(|number| put(ana(), number, NOW))).await;
            assert!(tenth.iter().all(Result::is_ok));
        }
        assert!(matches!(put(ana(), 1000, NOW).await, Err(Error::Capped(_))));
        put(ana(), 0, NOW).await.unwrap();
        put(ben(), 1000, NOW).await.unwrap();
        put(ana(), 1000, later(10)).await.unwrap();
    }
}
