use callboard_core::attempt::{Artifact, Verdict};
use callboard_core::board::Consent;
use callboard_core::task::Ending;
use callboard_core::{Attempt, Event, Outcome, Status, TaskSpec, Usd};
use callboard_store::Error;

use crate::support::*;

#[tokio::test]
async fn an_expired_lease_reopens_the_task_and_fences_its_worker_out() {
    for board in boards().await {
        let old = board.running(new("a", "coder")).await;
        board.report(&old, attempt(1, None, 3)).await.unwrap();
        assert!(!board.renew(&old, LEASE, later(10)).await.unwrap());
        assert_eq!(board.next_expiry().await.unwrap(), Some(later(40)));
        assert_eq!(board.expire(later(39)).await.unwrap(), 0);
        assert_eq!(board.expire(later(40)).await.unwrap(), 1);
        assert_eq!(board.next_expiry().await.unwrap(), None);
        assert!(matches!(board.record(&old, &failed(), NOW).await, Err(Error::LeaseLost(_))));

        let claim = board.next("ana").await.unwrap();
        assert_eq!((claim.task.round, claim.task.attempts[0].outcome), (1, Some(Outcome::LeaseLost)));
        assert!(matches!(board.holder(&old).await, Err(Error::LeaseLost(_))));
        assert!(matches!(board.release(&old, "late", None, NOW).await, Err(Error::LeaseLost(_))));
        assert_eq!(board.holder(&claim.lease).await.unwrap(), ana());
        let rewritten = board.report(&claim.lease, attempt(1, Some(Outcome::Passed), 0)).await;
        assert!(matches!(rewritten, Err(Error::NotYours(_))));
        let overwritten = board.write_artifact(&claim.lease, 1, Artifact::Patch, 0, b"x").await;
        assert!(matches!(overwritten, Err(Error::NotYours(_))));
    }
}

#[tokio::test]
async fn attempts_and_lost_leases_are_capped_across_workers() {
    for board in boards().await {
        for (id, outcome, claims) in [
            ("tried", Some(Outcome::CheckFailed), 4),
            ("interrupted", Some(Outcome::Cancelled), 9),
            ("limited", Some(Outcome::RateLimited), 9),
            ("lost", None, 4),
        ] {
            board.put(new(id, "coder")).await;
            let mut claimed = 0;
            while claimed < 9
                && let Some(claim) = board.next("ana").await
            {
                claimed += 1;
                if outcome.is_some() {
                    board.report(&claim.lease, attempt(claimed, outcome, 0)).await.unwrap();
                    board.release(&claim.lease, "stopped", None, NOW).await.unwrap();
                }
                board.expire(later(30)).await.unwrap();
            }
            assert_eq!(claimed, claims, "{id}");
            assert_eq!(board.request_cancel(&id.into(), NOW).await.is_ok(), claims == 9, "{id}");
        }
    }
}

#[tokio::test]
async fn a_lost_lease_keeps_a_result_and_honours_a_cancellation() {
    for board in boards().await {
        for (id, outcome) in [("a", Outcome::Passed), ("b", Outcome::Unverified), ("c", Outcome::Passed)] {
            let lease = board.running(new(id, "coder")).await;
            board.report(&lease, attempt(1, Some(outcome), 0)).await.unwrap();
        }
        board.request_cancel(&"c".into(), NOW).await.unwrap();
        assert_eq!(board.expire(later(30)).await.unwrap(), 3);
        let statuses = [board.status("a").await, board.status("b").await, board.status("c").await];
        assert_eq!(statuses, [Status::Done, Status::Unverified, Status::Cancelled]);
        assert_eq!(board.get("a").await.winning_attempt, Some(1));
    }
}

#[tokio::test]
async fn a_task_run_by_its_poster_waits_a_day_for_its_own_machine_and_then_fails() {
    for board in boards().await {
        let old = board.start(&"a".into(), &TaskSpec::default(), &claimant(), NOW).await.unwrap();
        assert_eq!(board.next_expiry().await.unwrap(), Some(later(86_430)));
        board.report(&old, attempt(1, None, 0)).await.unwrap();
        let lease = board.take_over(&old.task, &claimant(), NOW).await.unwrap();
        board.report(&lease, attempt(1, Some(Outcome::LeaseLost), 0)).await.unwrap();
        board.renew(&lease, LEASE, later(10)).await.unwrap();
        assert_eq!(board.expire(later(86_439)).await.unwrap(), 0);
        assert_eq!(board.expire(later(86_440)).await.unwrap(), 1);
        assert_eq!(board.status("a").await, Status::Failed);
        assert!(matches!(board.reopen(&lease.task, &Default::default(), NOW).await, Err(Error::NotYours(_))));
    }
}

#[tokio::test]
async fn a_holder_cannot_speak_for_the_board_or_the_poster() {
    for board in boards().await {
        board.ben_grants(Consent::Allow, None).await;
        board.put(new("a", "coder")).await;
        let lease = board.next("ben").await.unwrap().lease;
        let boastful = Attempt {
            owner: Some("cy".into()),
            verdict: Some(Verdict::Applied),
            ..attempt(1, Some(Outcome::CheckFailed), 5)
        };
        for _ in 0..2 {
            board.report(&lease, boastful.clone()).await.unwrap();
        }
        let spec =
            TaskSpec { setup: Some("make".into()), bounty: Some(Usd::from_micros(9)), ..TaskSpec::default() };
        board.record(&lease, &Event::Specified { spec: spec.into() }, NOW).await.unwrap();
        let (task, last) = (board.get("a").await, board.last_event().await.unwrap());
        assert_eq!((&task.attempts[0].owner, &task.attempts[0].verdict), (&Some("ben".into()), &None));
        assert_eq!(task.spec, TaskSpec { setup: Some("make".into()), ..new("a", "coder").spec });
        assert_eq!(board.tokens_today(&ben(), &ana(), NOW).await.unwrap(), 5);

        for event in [
            Event::Posted,
            Event::Judged { attempt: 1, verdict: Verdict::Applied },
            Event::Ended { ending: Ending::Done { attempt: 1, branch: None } },
            Event::Ended { ending: Ending::Unverified { attempt: 2, branch: None } },
            Event::AttemptEnded { attempt: attempt(1, Some(Outcome::Passed), 0).into() },
            Event::AttemptStarted { attempt: Attempt { round: 2, ..attempt(2, None, 0) }.into() },
            Event::Progress { attempt: 1, text: String::new(), seconds: 0.0, usage: tokens(0) },
        ] {
            assert!(matches!(board.record(&lease, &event, NOW).await, Err(Error::NotYours(_))), "{event:?}");
        }
        assert_eq!((board.get("a").await, board.last_event().await.unwrap()), (task, last));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn writes_that_race_under_one_lease_are_all_kept_and_only_one_ends_it() {
    for board in boards().await {
        let lease = board.running(new("a", "coder")).await;
        let reports =
            (1..=12).map(|number| board.report(&lease, attempt(number, Some(Outcome::RateLimited), 1)));
        futures_util::future::try_join_all(reports).await.unwrap();
        assert_eq!(board.get("a").await.attempts.len(), 12);
        assert_eq!(board.tokens_today(&ana(), &ana(), NOW).await.unwrap(), 12);

        let end = failed();
        let ends = futures_util::future::join_all((0..8).map(|_| board.record(&lease, &end, NOW))).await;
        assert_eq!(ends.iter().filter(|result| result.is_ok()).count(), 1);
        assert_eq!(board.events(Some(&lease.task), 0, 99).await.unwrap().len(), 15);
        assert!(board.counts().await.unwrap().contains(&(Status::Failed, 1)));
    }
}
