//! Random histories, each played on the store and on a model, which must agree after every step.

mod rules;

use std::cell::RefCell;
use std::collections::HashSet;

use callboard_core::attempt::Verdict;
use callboard_core::leaderboard::Scope;
use callboard_core::task::{Ending, Lease};
use callboard_core::{Attempt, Event, Outcome, Status, TaskId, Usd};
use callboard_store::{Error, Payment, Which};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use self::rules::{LIMIT, Model, Seen, Try};
use crate::support::*;

/// The last has no bounty.
const TASKS: [(&str, Option<u64>); 3] = [("a", Some(7)), ("b", Some(1_000_000)), ("c", None)];

#[derive(Clone, Debug)]
enum Step {
    Claim,
    /// A write under the task's latest lease, or the one before.
    Write {
        stale: bool,
        write: Write,
        twice: bool,
    },
    Wait(i64),
    Cancel,
    Reopen,
    Reject,
    Apply,
}

#[derive(Clone, Debug)]
enum Write {
    Report(Option<Outcome>),
    /// Names as the result the attempt this far before the next.
    Deliver(u32),
    Fail,
    Ask,
    Renew,
    Release,
}

fn steps() -> impl Strategy<Value = Vec<(usize, Step)>> {
    use Outcome::*;
    let outcome = prop::sample::select(&[
        Passed,
        Passed,
        Unverified,
        Unverified,
        NeedsReview,
        NeedsReview,
        CheckFailed,
        RateLimited,
        Cancelled,
    ]);
    let write = prop_oneof![
        6 => prop::option::weighted(0.8, outcome).prop_map(Write::Report),
        3 => (1..3u32).prop_map(Write::Deliver),
        1 => Just(Write::Fail),
        1 => Just(Write::Ask),
        1 => Just(Write::Renew),
        2 => Just(Write::Release),
    ];
    let write = (prop::bool::weighted(0.1), write, prop::bool::weighted(0.2));
    let step = prop_oneof![
        5 => Just(Step::Claim),
        12 => write.prop_map(|(stale, write, twice)| Step::Write { stale, write, twice }),
        1 => prop::sample::select(&[1, 15, 29, 30]).prop_map(Step::Wait),
        1 => Just(Step::Cancel),
        3 => Just(Step::Reopen),
        2 => Just(Step::Reject),
        2 => Just(Step::Apply),
    ];
    prop::collection::vec((prop_oneof![4 => Just(0), 1 => 1..TASKS.len()], step), 0..120)
}

/// Whether it was allowed. A failure of the database is no refusal.
fn allowed<T>(result: Result<T, Error>) -> bool {
    match result {
        Ok(_) => true,
        Err(Error::LeaseLost(_) | Error::WrongStatus { .. } | Error::NotYours(_)) => false,
        Err(error) => panic!("{error}"),
    }
}

struct Play {
    board: Board,
    models: Vec<Model>,
    now: i64,
    /// Oldest first.
    ledger: Vec<Payment>,
    last_event: i64,
}

impl Play {
    async fn on(board: Board) -> Self {
        for (id, bounty) in TASKS {
            let mut task = new(id, "coder");
            task.spec.bounty = bounty.map(Usd::from_micros);
            task.spec.limits.attempts = (LIMIT as u32).try_into().unwrap();
            board.put(task).await;
        }
        let last_event = board.last_event().await.unwrap();
        Self { board, models: vec![Model::posted(); TASKS.len()], now: 0, ledger: Vec::new(), last_event }
    }

    /// Gives whether the store and the model each allowed it.
    async fn take(&mut self, at: usize, step: &Step) -> (bool, bool) {
        let (board, model, id, now) =
            (&self.board, &mut self.models[at], TaskId::from(TASKS[at].0), later(self.now));
        let result = model.seen.result;
        match step {
            Step::Claim => {
                let claim = board.claim(&ana(), &offer(), Which::Task(id), now).await.unwrap();
                let is_allowed = model.claim(self.now);
                (claim.is_some_and(|claim| claim.lease.epoch == model.epoch), is_allowed)
            }
            Step::Write { stale, write, twice } => {
                let lease = Lease { task: id, epoch: model.epoch - i64::from(*stale) };
                let (before, was_allowed) =
                    (model.clone(), allowed(send(board, &lease, write, model, now).await));
                if *twice {
                    // As after a lost reply.
                    let stored = board.last_event().await.unwrap();
                    allowed(send(board, &lease, write, &before, now).await);
                    assert_eq!(board.last_event().await.unwrap(), stored, "{write:?} was stored twice");
                }
                (was_allowed, model.is_held_under(lease.epoch) && apply(model, write, self.now))
            }
            Step::Wait(seconds) => {
                self.now += seconds;
                let due =
                    self.models.iter_mut().map(|model| model.expire(self.now)).filter(|due| *due).count();
                (self.board.expire(later(self.now)).await.unwrap() == due, true)
            }
            Step::Cancel => (allowed(board.request_cancel(&id, now).await), model.cancel()),
            Step::Reopen => (allowed(board.reopen(&id, &Default::default(), now).await), model.reopen()),
            Step::Reject => {
                let judged =
                    board.judge(&id, result.unwrap_or(1), Verdict::Rejected { why: None }, now).await;
                (allowed(judged), model.reject())
            }
            Step::Apply => {
                let Some(number) = result else { return (false, false) };
                model.apply();
                (allowed(board.judge(&id, number, Verdict::Applied, now).await), true)
            }
        }
    }

    async fn compare(&mut self, was_allowed: bool) {
        for ((id, _), model) in TASKS.iter().zip(&self.models) {
            let task = self.board.get(id).await;
            let attempts =
                task.attempts.iter().map(|attempt| Try { round: attempt.round, outcome: attempt.outcome });
            let seen = Seen {
                status: task.status,
                round: task.round,
                attempts: attempts.collect(),
                result: task.winning_attempt,
            };
            assert_eq!(seen, model.seen, "task {id}");
        }
        for (status, count) in self.board.counts().await.unwrap() {
            assert_eq!(
                count as usize,
                self.models.iter().filter(|model| model.seen.status == status).count()
            );
        }
        let last_event = self.board.last_event().await.unwrap();
        assert!(was_allowed || last_event == self.last_event, "a refusal left an event");
        self.last_event = last_event;

        let ledger = Vec::from_iter(self.board.ledger(99).await.unwrap().into_iter().rev());
        assert!(ledger.starts_with(&self.ledger), "the ledger was rewritten");
        let mut paid = Vec::from_iter(
            ledger.iter().map(|entry| (entry.task.as_str(), entry.attempt, entry.amount_usd.micros())),
        );
        paid.sort_unstable();
        let owed = TASKS
            .iter()
            .zip(&self.models)
            .filter_map(|((id, bounty), model)| Some((*id, model.paid?, (*bounty)?)));
        assert_eq!(paid, Vec::from_iter(owed));
        self.ledger = ledger;
    }
}

fn named(model: &Model, back: u32) -> u32 {
    model.current_attempt().saturating_sub(back).max(1)
}

async fn send(
    board: &Board,
    lease: &Lease,
    write: &Write,
    model: &Model,
    now: jiff::Timestamp,
) -> Result<(), Error> {
    let event = match *write {
        Write::Renew => return board.renew(lease, LEASE, now).await.map(drop),
        Write::Release => return board.release(lease, "stopped", None, now).await,
        Write::Fail => failed(),
        Write::Ask => Event::Ended { ending: Ending::NeedsAnswer { question: "Which?".into() } },
        Write::Report(outcome) => {
            let attempt =
                Attempt { round: model.seen.round, ..attempt(model.current_attempt(), outcome, 3) }.into();
            if outcome.is_some() {
                Event::AttemptEnded { attempt }
            } else {
                Event::AttemptStarted { attempt }
            }
        }
        Write::Deliver(back) => {
            let (attempt, branch) = (named(model, back), None);
            let ending = match model.outcome_in_round(attempt) {
                Some(Outcome::Passed) => Ending::Done { attempt, branch },
                Some(Outcome::NeedsReview) => Ending::NeedsReview { attempt, branch },
                _ => Ending::Unverified { attempt, branch },
            };
            Event::Ended { ending }
        }
    };
    board.record(lease, &event, now).await.map(drop)
}

fn apply(model: &mut Model, write: &Write, now: i64) -> bool {
    match *write {
        Write::Report(outcome) => model.report(outcome),
        Write::Deliver(back) => return model.deliver(named(model, back)),
        Write::Fail => model.stop(Status::Failed),
        Write::Ask => model.ask(),
        Write::Renew => model.renew(now),
        Write::Release => model.release(),
    }
    true
}

#[test]
fn any_history_leaves_the_tasks_and_the_ledger_as_the_rules_say() {
    let (runtime, moves) = (tokio::runtime::Runtime::new().unwrap(), RefCell::new(HashSet::new()));
    let config = ProptestConfig {
        cases: 72,
        rng_seed: RngSeed::Fixed(10),
        failure_persistence: None,
        ..Default::default()
    };
    let play = async |steps: Vec<(usize, Step)>| {
        for board in boards().await {
            let mut play = Play::on(board).await;
            for (at, step) in &steps {
                let before = play.models[*at].seen.status;
                let (by_store, by_model) = play.take(*at, step).await;
                assert_eq!(by_store, by_model, "{step:?} when {before}");
                play.compare(by_store).await;
                moves.borrow_mut().insert((before, play.models[*at].seen.status));
            }
            let earned: Usd =
                play.board.totals(&Scope::default()).await.unwrap().iter().map(|row| row.earnings).sum();
            assert_eq!(earned, play.ledger.iter().map(|entry| entry.amount_usd).sum());
            play.board.close().await;
        }
        Ok(())
    };
    // A question after a result is too rare in random histories.
    for outcome in [Outcome::Passed, Outcome::Unverified, Outcome::NeedsReview] {
        for last in [Step::Cancel, Step::Reject] {
            let write = |write| Step::Write { stale: false, write, twice: false };
            let result = [Step::Claim, write(Write::Report(Some(outcome))), write(Write::Deliver(1))];
            let question = [Step::Reopen, Step::Claim, write(Write::Ask), last];
            runtime
                .block_on(play(result.into_iter().chain(question).map(|step| (0, step)).collect()))
                .unwrap();
        }
    }
    TestRunner::new(config).run(&steps(), |steps| runtime.block_on(play(steps))).unwrap();

    // The histories have made every move of the state machine, and no other.
    for (from, to) in
        Status::ALL.iter().flat_map(|&from| Status::ALL.map(|to| (from, to))).filter(|(from, to)| from != to)
    {
        assert_eq!(moves.borrow().contains(&(from, to)), from.can_become(to), "from {from} to {to}");
    }
}
