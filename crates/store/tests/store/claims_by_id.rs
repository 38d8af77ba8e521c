use callboard_core::board::Consent;
use callboard_store::Which;
use futures_util::future::join_all;

use crate::support::*;

async fn takes(board: &Board, owner: &str, id: &str) -> bool {
    board.claim(&owner.into(), &offer(), Which::Task(id.into()), NOW).await.unwrap().is_some()
}

#[tokio::test]
async fn a_claim_by_id_keeps_to_names_repositories_and_consent() {
    for board in boards().await {
        let mut elsewhere = new("elsewhere", "any");
        elsewhere.ticket.repository = Some("blog".into());
        for task in [
            elsewhere,
            new("other", "stranger"),
            new("named", "coder"),
            new("any", "any"),
            new("goal", "goal"),
        ] {
            board.put(task).await;
        }
        assert!(!takes(&board, "ben", "any").await);
        board.ben_grants(Consent::Allow, None).await;
        for (id, taken) in [
            ("elsewhere", false),
            ("other", false),
            ("missing", false),
            ("named", true),
            ("any", true),
            ("goal", true),
        ] {
            assert_eq!(takes(&board, "ben", id).await, taken, "{id}");
        }
    }
}

#[tokio::test]
async fn of_many_who_claim_one_id_one_wins() {
    for board in boards().await {
        board.put(new("a", "any")).await;
        let won = join_all((0..8).map(|_| takes(&board, "ana", "a"))).await;
        assert_eq!(won.into_iter().filter(|&won| won).count(), 1);
    }
}
