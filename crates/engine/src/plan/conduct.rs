//! Starting each step when its needs are met, and skipping what can no longer start.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use callboard_core::attempt::Verdict;
use callboard_core::part::{Brief, WorkId};
use callboard_core::plan::{Footing, Plan, Schedule, StepState, StepStatus};
use callboard_core::{Attempt, Entrant, Event, Outcome, Task, Usage};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::OnceCell;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::step::Turn;
use super::{PlanHooks, Round};
use crate::job::{Desk, Halt, Lapse};
use crate::lineage::Lineage;
use crate::posting::Place;
use crate::{Budget, Engine, Error, Watch};

/// How often what the steps have spent is stored on the plan's own task.
const TICK: Duration = Duration::from_secs(1);

pub(super) struct Conductor<'a> {
    pub desk: &'a Desk<'a>,
    pub halt: &'a Halt,
    pub plan: &'a Plan,
    pub footing: Footing,
    /// The plan's own task as this round found it, with the spec that was made on this machine.
    pub task: Task,
    pub hooks: &'a dyn PlanHooks,
    /// For the steps: it has the plan's budget.
    pub watch: Watch,
    pub budget: Budget,
    pub lineage: tokio::sync::Mutex<Lineage<'a>>,
    /// The tasks of earlier rounds by their keys, newest first.
    pub earlier: HashMap<String, Vec<Task>>,
    /// By their keys, so that steps which meet the same conflict share its resolution.
    pub resolutions: Mutex<HashMap<String, Arc<OnceCell<Task>>>>,
    /// Where posted steps start from, once one is posted.
    pub place: OnceCell<Place>,
    began: Instant,
}

/// What became of a step.
#[derive(Clone, Debug, Default)]
pub(super) struct Fate {
    pub state: StepState,
    pub work: Option<WorkId>,
}

impl<'a> Conductor<'a> {
    pub(super) async fn new(desk: &'a Desk<'a>, halt: &'a Halt, round: Round<'a>) -> Result<Self, Error> {
        let Round { plan, footing, spec, earlier: tasks, notes, hooks } = round;
        desk.board.put_plan(&desk.lease, plan, &footing).await?;
        desk.watch.tell(&desk.lease.task, &Event::Planned { steps: plan.steps.len() });
        for note in notes {
            desk.record(note).await?;
        }
        let budget = Budget::new("the plan", spec.limits.max_cost, spec.limits.max_total_tokens);
        let (watch, mut earlier) = (desk.watch.within(budget.clone()), HashMap::<_, Vec<Task>>::new());
        for task in tasks {
            watch.charge(&task.id, task.usage);
            earlier.entry(task.spec.part_of.clone().unwrap_or_default().key).or_default().push(task);
        }
        // What the steps' subtasks used is on record only in the plan's own receipts.
        let task = Task { spec, ..desk.task().await? };
        watch.charge(&task.id, task.usage.saturating_sub(budget.spent()));
        Ok(Self {
            lineage: Lineage::on(desk.engine, &footing.base).await?.into(),
            resolutions: Mutex::default(),
            place: OnceCell::new(),
            began: Instant::now(),
            desk,
            halt,
            plan,
            footing,
            task,
            hooks,
            watch,
            budget,
            earlier,
        })
    }

    pub fn engine(&self) -> &'a Engine {
        self.desk.engine
    }

    /// Runs the steps, and hands in their merged work as this round's one attempt.
    pub async fn conduct(self) -> Result<Lapse, Error> {
        let number = self.task.attempts.last().map_or(1, |last| last.number + 1);
        let mut attempt =
            assembly(number, self.task.round, "plan", "the merged work of its steps", self.engine());
        self.desk.record(Event::AttemptStarted { attempt: attempt.clone().into() }).await?;
        self.hooks.began(&self.task.id).await?;

        let stopping = async {
            self.halt.token.cancelled().await;
            self.watch.stop.cancel();
            std::future::pending().await
        };
        let working = async {
            let (reports, inbox) = unbounded_channel();
            let (fates, reported) = tokio::join!(self.schedule(reports), self.report_all(inbox));
            (attempt.usage, attempt.seconds) = self.receipt();
            self.assemble(&mut attempt, &reported.and(fates)?).await
        };
        let ended = CancellationToken::new();
        let (assembled, _) = tokio::join!(
            async {
                let _ended = ended.drop_guard_ref();
                tokio::select! { assembled = Box::pin(working) => assembled, never = stopping => never }
            },
            self.keep_accounts(number, &ended),
        );
        assembled?;
        (attempt.usage, attempt.seconds) = self.receipt();
        self.desk.record(Event::AttemptEnded { attempt: attempt.clone().into() }).await?;
        Ok(Lapse::Final(attempt.detail.unwrap_or_default()))
    }

    /// It awaits nothing but the steps, which would stall meanwhile, clocks and leases included.
    async fn schedule(&self, reports: UnboundedSender<(usize, StepState)>) -> Result<Vec<Fate>, Error> {
        let mut fates = vec![Fate::default(); self.plan.steps.len()];
        let (mut schedule, mut queue) = (Schedule::new(self.plan), VecDeque::new());
        let (mut running, mut trouble) = (FuturesUnordered::new(), None);
        let mut strays: HashMap<&str, &Task> = HashMap::new();
        for (key, tasks) in &self.earlier {
            strays.extend(
                tasks.iter().find(|task| !task.status.is_finished()).map(|task| (key.as_str(), task)),
            );
        }
        let mut dismissals = FuturesUnordered::new();
        loop {
            while let Some(place) = schedule.next_ready() {
                let turn = self.turn(place, &fates);
                if let Some(task) = self.passed_before(&turn.key) {
                    fates[place] = Fate { state: StepState::default().following(task), work: task.work() };
                    let _ = reports.send((place, fates[place].state.clone()));
                    schedule.pass(place);
                } else if let Some(task) = strays.remove(turn.key.as_str()) {
                    running.push(Box::pin(self.take_turn(Turn { under_way: Some(task), ..turn })));
                } else {
                    queue.push_back(turn);
                }
            }
            // What an earlier round left on the board, and the plan no longer asks for.
            for (_, task) in strays.drain() {
                dismissals.push(Box::pin(self.dismiss(&task.id)));
            }
            while running.len() < self.plan.at_once()
                && !self.watch.stop.is_cancelled()
                && let Some(turn) = queue.pop_front()
            {
                running.push(Box::pin(self.take_turn(turn)));
            }
            let (place, fate) = tokio::select! {
                Some(ended) = running.next() => ended,
                Some(_) = dismissals.next() => continue,
                else => return trouble.map_or(Ok(fates), Err),
            };
            match fate {
                Ok(fate) => fates[place] = fate,
                Err(error) => {
                    self.give_up(&error);
                    trouble.get_or_insert(error);
                }
            }
            if fates[place].work.is_some() {
                schedule.pass(place);
            } else if !self.watch.stop.is_cancelled() {
                let reason =
                    format!("it depends on `{}`, which {}", self.name(place), mishap(&fates[place].state));
                for skipped in schedule.fail(place) {
                    fates[skipped].state = StepState::without_task(StepStatus::Skipped, &reason);
                    let _ = reports.send((skipped, fates[skipped].state.clone()));
                }
            }
        }
    }

    pub fn name(&self, place: usize) -> &'a str {
        self.plan.steps.get_index(place).map_or("", |(name, _)| name)
    }

    pub fn passed_before(&self, key: &str) -> Option<&Task> {
        self.earlier.get(key)?.iter().find(|task| task.status.has_result())
    }

    fn give_up(&self, error: &Error) {
        self.halt.raise(Outcome::LeaseLost, error.to_string());
        self.watch.stop.cancel();
    }

    /// Reports the steps that took no turn.
    async fn report_all(&self, mut inbox: UnboundedReceiver<(usize, StepState)>) -> Result<(), Error> {
        while let Some((place, state)) = inbox.recv().await {
            self.report(place, &state).await.inspect_err(|error| self.give_up(error))?;
        }
        Ok(())
    }

    pub async fn report(&self, place: usize, state: &StepState) -> Result<(), Error> {
        let name = self.name(place);
        self.desk.record(Event::Step { name: name.to_owned(), state: state.clone().into() }).await?;
        self.hooks.changed(name, state).await
    }

    /// What this round has used, with anything that a crash kept off the earlier ones, and its seconds.
    fn receipt(&self) -> (Usage, f64) {
        (self.budget.spent().saturating_sub(self.task.usage), self.began.elapsed().as_secs_f64())
    }

    async fn keep_accounts(&self, attempt: u32, ended: &CancellationToken) {
        let mut stored = Usage::default();
        while ended.run_until_cancelled(sleep(TICK)).await.is_some() {
            let (usage, seconds) = self.receipt();
            let progress = Event::Progress { attempt, text: "running its steps".into(), seconds, usage };
            // The steps' own receipts are what counts, so a figure that is lost here does no harm.
            if usage != stored && self.desk.record(progress).await.is_ok() {
                stored = usage;
            }
        }
    }
}

/// An attempt that no agent makes.
pub(super) fn assembly(number: u32, round: u32, maker: &str, why: &str, engine: &Engine) -> Attempt {
    let entrant = Entrant { agent: maker.into(), runner: "callboard".into() };
    Attempt { assembled: true, ..Attempt::begin(number, round, entrant, why.into(), engine.now()) }
}

/// What happened to a step that has no result, to follow its name.
pub(super) fn mishap(state: &StepState) -> &'static str {
    match state.status {
        StepStatus::Failed => "failed",
        StepStatus::Cancelled => "was cancelled",
        StepStatus::Rejected => "was rejected",
        _ => "was skipped",
    }
}

/// What the user said when they turned down work on `task`.
pub(super) fn feedback(task: &Task) -> Vec<Brief> {
    let said = task.attempts.iter().filter_map(|attempt| match &attempt.verdict {
        Some(Verdict::Rejected { why }) => why.clone(),
        _ => None,
    });
    said.map(|text| Brief { about: "Why the user rejected an earlier result".into(), text }).collect()
}
