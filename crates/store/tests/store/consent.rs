use callboard_core::Event;
use callboard_core::board::StanceKind::{Approved, Asked, Declined, Passed};
use callboard_core::board::{Consent, Offer, OwnerSettings, Question, Terms};
use callboard_store::{Error, Which};

use crate::support::*;

#[tokio::test]
async fn consent_and_stance_decide_what_is_listed_and_claimed() {
    let stances = [&[][..], &[Asked], &[Approved], &[Declined], &[Approved, Passed], &[Approved, Asked]];
    for board in boards().await {
        for consent in [None, Some(Consent::Allow), Some(Consent::Ask), Some(Consent::Off)] {
            if let Some(consent) = consent {
                board.ben_grants(consent, None).await;
            }
            for said in stances {
                let id = format!("{consent:?} {said:?}");
                board.put(new(&id, "goal")).await;
                for &kind in said {
                    board.says("ben", &id, kind).await;
                }
                let refused = said.contains(&Declined) || said.contains(&Passed);
                let (may, to_ask) = match consent.unwrap_or_default() {
                    Consent::Allow => (!refused, false),
                    Consent::Ask => (!refused && said.contains(&Approved), said.is_empty()),
                    Consent::Off => (false, false),
                };
                let goals = board.goals(&ben(), &offer(), &[], 99, NOW).await.unwrap();
                let listed =
                    goals.iter().find(|goal| goal.task.id.as_str() == id).map(|goal| goal.needs_consent);
                assert_eq!(listed, (may || to_ask).then_some(to_ask), "{id}");
                assert_eq!(board.volunteer("ben", &offer(), &id).await.is_some(), may, "{id}");
            }
        }
    }
}

#[tokio::test]
async fn a_task_waits_in_the_inbox_and_blocks_no_other_owner() {
    for board in boards().await {
        let mut direct = new("direct", "stranger");
        direct.ticket.member = Some(ben());
        for task in [new("a", "coder"), new("b", "writer"), new("c", "coder"), direct] {
            board.put(task).await;
        }
        assert_eq!(board.next("ben").await, None);
        assert_eq!(ids(&board.inbox(&ben()).await.unwrap()), ["direct"]);
        for asked in [3, 0] {
            assert_eq!(board.ask_owner(&ben(), &offer(), NOW).await.unwrap(), asked);
        }
        assert_eq!(board.next("ana").await.unwrap().task.id.as_str(), "a");
        board.says("ben", "c", Approved).await;
        board.says("ben", "direct", Declined).await;
        assert_eq!(ids(&board.inbox(&ben()).await.unwrap()), ["b"]);
        assert_eq!(board.next("cy").await, None);
        assert_eq!(board.next("ben").await.unwrap().task.id.as_str(), "c");
        board.ben_grants(Consent::Off, None).await;
        assert_eq!(board.inbox(&ben()).await.unwrap(), []);
    }
}

#[tokio::test]
async fn a_worker_with_no_sandbox_takes_only_its_owners_tasks() {
    for board in boards().await {
        let bare = Offer { serves_others: false, ..offer() };
        board.put(new("a", "coder")).await;
        assert_eq!(board.ask_owner(&ben(), &bare, NOW).await.unwrap(), 0);
        board.ben_grants(Consent::Allow, None).await;
        board.says("ben", "a", Approved).await;
        assert_eq!(board.claim(&ben(), &bare, Which::Assigned, NOW).await.unwrap(), None);
        assert!(board.claim(&ana(), &bare, Which::Assigned, NOW).await.unwrap().is_some());
    }
}

#[tokio::test]
async fn questions_and_live_progress_use_up_the_days_tokens() {
    for board in boards().await {
        board.ben_grants(Consent::Allow, Some(100)).await;
        board.put(new("a", "coder")).await;
        board.put(new("b", "coder")).await;
        let question = Question {
            owner: ben(),
            entrant: entrant(),
            volunteered: Some(true),
            reply: "VOLUNTEER\0".into(),
            seconds: 1.0,
            usage: tokens(10),
        };
        board.record_question(&"a".into(), &question, NOW).await.unwrap();
        let claim = board.next("ben").await.unwrap();
        assert_eq!((claim.daily_left, claim.task.questions), (Some(90), vec![question]));

        board.report(&claim.lease, attempt(1, None, 0)).await.unwrap();
        for used in [40, 90] {
            let progress =
                Event::Progress { attempt: 1, text: String::new(), seconds: 1.0, usage: tokens(used) };
            board.record(&claim.lease, &progress, NOW).await.unwrap();
        }
        assert_eq!(board.tokens_today(&ben(), &ana(), NOW).await.unwrap(), 100);
        assert_eq!(board.get("a").await.usage, tokens(100));
        assert_eq!(board.next("ben").await, None);
        let tomorrow = board.claim(&ben(), &offer(), Which::Assigned, later(86_400)).await.unwrap();
        assert_eq!(tomorrow.unwrap().daily_left, Some(100));
    }
}

#[tokio::test]
async fn terms_and_settings_are_each_owners_own() {
    for board in boards().await {
        board.ben_grants(Consent::Off, Some(5)).await;
        let terms = Terms { consent: Consent::Off, daily_tokens: Some(5) };
        assert_eq!(board.terms(&ben()).await.unwrap(), [(ana(), terms)].into());
        assert_eq!(board.terms(&ana()).await.unwrap(), [].into());
        for name in ["an", "ana\0"] {
            assert!(matches!(
                board.set_terms(&ben(), &name.into(), &terms).await,
                Err(Error::NoSuchMember(_))
            ));
        }
        let settings = OwnerSettings { volunteer: Some(false), ..OwnerSettings::default() };
        board.set_settings(&ben(), &settings).await.unwrap();
        assert_eq!(board.settings(&ben()).await.unwrap(), settings);
        assert_eq!(board.settings(&ana()).await.unwrap(), OwnerSettings::default());
    }
}
