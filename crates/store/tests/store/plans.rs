use callboard_core::board::Consent;
use callboard_core::leaderboard::Scope;
use callboard_core::plan::{Plan, StartingPoint, Step, StepState, StepStatus};
use callboard_core::task::Lease;
use callboard_core::{Event, TaskSpec, Usd};
use callboard_store::Error;

use crate::support::{Board, NOW, ben, boards, claimant, failed, new};

fn plan() -> Plan {
    let steps = ["z", "a"].map(|name| (name.to_owned(), Step { task: "work".into(), ..Step::default() }));
    Plan { last: "a".into(), steps: steps.into(), ..Plan::default() }
}

fn spec() -> TaskSpec {
    TaskSpec { text: "plan".into(), is_plan: true, bounty: Some(Usd::from_micros(7)), ..TaskSpec::default() }
}

impl Board {
    /// A plan of ana's, whose final step is the posted task `far`.
    async fn planned(&self) -> Lease {
        let lease = self.start(&"p".into(), &spec(), &claimant(), NOW).await.unwrap();
        self.put_plan(&lease, &plan(), &StartingPoint::default(), NOW).await.unwrap();
        self.put(new("far", "coder")).await;
        let state = StepState { status: StepStatus::Open, task: Some("far".into()), ..StepState::default() };
        self.record(&lease, &Event::Step { name: "a".into(), state: state.into() }, NOW).await.unwrap();
        lease
    }

    async fn steps(&self) -> Vec<String> {
        let run = self.plan(&"p".into()).await.unwrap().unwrap();
        run.steps.iter().map(|(name, step)| format!("{name}:{}", step.status)).collect()
    }
}

#[tokio::test]
async fn a_step_is_as_its_task_is_until_the_next_round_and_an_old_lease_changes_nothing() {
    for board in boards().await {
        let old = board.planned().await;
        assert_eq!(board.steps().await, ["z:waiting", "a:open"]);
        let claim = board.next("ana").await.unwrap();
        board.record(&old, &failed(), NOW).await.unwrap();
        assert_eq!(board.steps().await, ["z:skipped", "a:running"]);
        board.pass(&claim.lease).await;
        assert_eq!(board.steps().await, ["z:skipped", "a:done"]);
        assert_eq!(board.ledger(9).await.unwrap(), [], "the plan is not done");

        let lease = board.restart(&"p".into(), &spec(), &claimant(), NOW).await.unwrap();
        board.put_plan(&lease, &plan(), &StartingPoint::default(), NOW).await.unwrap();
        let late = Event::Step { name: "z".into(), state: Box::default() };
        assert!(matches!(board.record(&old, &late, NOW).await, Err(Error::LeaseLost(_))));
        assert_eq!(board.steps().await, ["z:waiting", "a:waiting"]);
        assert_eq!(board.plans(9).await.unwrap(), [board.get("p").await]);
    }
}

#[tokio::test]
async fn a_done_plan_pays_the_owner_of_its_final_steps_winner_and_is_no_evidence_itself() {
    for board in boards().await {
        let lease = board.planned().await;
        board.ben_grants(Consent::Allow, None).await;
        board.pass(&board.next("ben").await.unwrap().lease).await;
        board.pass(&lease).await;
        let ledger = board.ledger(9).await.unwrap();
        let paid: Vec<_> = ledger
            .iter()
            .map(|paid| (paid.task.as_str(), paid.owner.clone(), paid.amount_usd.micros()))
            .collect();
        assert_eq!(paid, [("p", Some(ben()), 7)]);
        assert_eq!(board.track_record(&"ana".into()).await.unwrap(), Default::default());
    }
}

#[tokio::test]
async fn a_plans_bounty_is_among_the_earnings_of_the_agent_that_was_paid() {
    for board in boards().await {
        let lease = board.planned().await;
        board.pass(&board.next("ana").await.unwrap().lease).await;
        board.pass(&lease).await;
        let [row] = &board.totals(&Scope::default()).await.unwrap()[..] else { panic!("one agent worked") };
        assert_eq!((row.contests, row.wins, row.earnings), (1, 1, Usd::from_micros(7)));
    }
}

#[tokio::test]
async fn a_worker_cannot_make_a_plan_of_the_task_that_it_holds() {
    for board in boards().await {
        let lease = board.running(new("t", "coder")).await;
        board.record(&lease, &Event::Specified { spec: spec().into() }, NOW).await.unwrap();
        let refused = board.put_plan(&lease, &plan(), &StartingPoint::default(), NOW).await;
        assert!(matches!(refused, Err(Error::NotAPlan(_))), "{refused:?}");
    }
}
