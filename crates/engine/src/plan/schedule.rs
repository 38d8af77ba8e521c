//! Starting each step when its needs are met, and skipping what can no longer start.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use callboard_core::attempt::Verdict;
use callboard_core::part::{Brief, WorkId};
use callboard_core::plan::{Plan, Schedule, StartingPoint, StepState, StepStatus};
use callboard_core::{Attempt, Error, Event, Task};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::OnceCell;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::PlanHooks;
use super::assemble::AllWork;
use super::step::ReadyStep;
use crate::lineage::Lineage;
use crate::posting::PostingBase;
use crate::round::{Job, Made, Maker, Round, Services};
use crate::stop::StopReason;
use crate::watch::Watch;

/// Makes a plan's attempt by running its steps.
pub(super) struct PlanMaker<'a> {
    pub round: &'a Round<'a>,
    pub services: Services<'a>,
    pub plan: &'a Plan,
    pub starting_point: StartingPoint,
    pub hooks: &'a dyn PlanHooks,
    /// The watch of its steps.
    pub watch: Watch,
    pub lineage: tokio::sync::Mutex<Lineage<'a>>,
    /// The tasks of earlier rounds by their keys, newest first.
    pub earlier: HashMap<String, Vec<Task>>,
    /// By their keys, so that steps which meet the same conflict share its resolution.
    pub resolutions: Mutex<HashMap<String, Arc<OnceCell<Task>>>>,
    /// Where posted steps start from, once one is posted.
    pub posting_base: OnceCell<PostingBase>,
}

/// What became of a step.
#[derive(Clone, Debug, Default)]
pub(super) struct StepResult {
    pub state: StepState,
    pub work: Option<WorkId>,
}

#[async_trait]
impl Maker for PlanMaker<'_> {
    async fn make(&self, job: &Job<'_>, attempt: &mut Attempt) -> Result<Made, Error> {
        let Round { task, account, .. } = self.round;
        self.hooks.began(&task.id).await?;
        let working = async {
            let (reports, inbox) = unbounded_channel();
            let (results, reported) = tokio::join!(self.schedule(reports), self.report_all(inbox));
            let results = reported.and(results)?;
            Ok::<_, Error>((self.merge_all(&results).await?, results))
        };
        let (merged, results) = job
            .with_sum_as_receipt(attempt, account, task.usage, "running its steps", Box::pin(working))
            .await??;
        attempt.score = Some(callboard_core::plan::score(results.iter().map(|result| &result.state)));
        match merged {
            AllWork::Complete(tree, last) => {
                let end = Box::pin(self.judge_merged(job, attempt, &last, &tree, &results)).await?;
                Ok(Made::Assembled(tree, end))
            }
            AllWork::Partial(tree, end) => Ok(Made::Assembled(tree, end)),
        }
    }
}

impl<'a> PlanMaker<'a> {
    pub async fn new(
        round: &'a Round<'a>,
        plan: &'a Plan,
        starting_point: StartingPoint,
        tasks: Vec<Task>,
        hooks: &'a dyn PlanHooks,
    ) -> Result<Self, Error> {
        let mut earlier: HashMap<String, Vec<Task>> = HashMap::new();
        for task in tasks {
            earlier.entry(task.spec.part_of.clone().unwrap_or_default().key).or_default().push(task);
        }
        Ok(Self {
            services: round.services,
            lineage: Lineage::on(round.services.connection, &starting_point.base).await?.into(),
            watch: round.watch_for_parts(),
            resolutions: Mutex::default(),
            posting_base: OnceCell::new(),
            round,
            plan,
            starting_point,
            hooks,
            earlier,
        })
    }

    /// The steps make progress only while this polls them, so it awaits nothing else. `reports` takes what is to be stored.
    async fn schedule(&self, reports: UnboundedSender<(usize, StepState)>) -> Result<Vec<StepResult>, Error> {
        let mut results = vec![StepResult::default(); self.plan.steps.len()];
        let (mut schedule, mut queue) = (Schedule::new(self.plan), VecDeque::new());
        let (mut running, mut trouble) = (FuturesUnordered::new(), None);
        let mut still_posted: HashMap<&str, &Task> = HashMap::new();
        for (key, tasks) in &self.earlier {
            still_posted.extend(
                tasks.iter().find(|task| !task.status.is_finished()).map(|task| (key.as_str(), task)),
            );
        }
        let mut cancellations = FuturesUnordered::new();
        loop {
            while let Some(place) = schedule.next_ready() {
                let ready = self.ready_step(place, &results);
                if let Some(task) = self.passed_before(&ready.key) {
                    results[place] =
                        StepResult { state: StepState::default().following(task), work: task.work() };
                    let _ = reports.send((place, results[place].state.clone()));
                    schedule.pass(place);
                } else if let Some(task) = still_posted.remove(ready.key.as_str()) {
                    running.push(Box::pin(self.run_step(ReadyStep { under_way: Some(task), ..ready })));
                } else {
                    queue.push_back(ready);
                }
            }
            // What an earlier round left on the board, and the plan no longer asks for.
            for (_, task) in still_posted.drain() {
                cancellations.push(Box::pin(self.cancel_task(task)));
            }
            while running.len() < self.plan.at_once()
                && !self.watch.stop.is_cancelled()
                && let Some(ready) = queue.pop_front()
            {
                running.push(Box::pin(self.run_step(ready)));
            }
            let (place, result) = tokio::select! {
                Some(ended) = running.next() => ended,
                Some(_) = cancellations.next() => continue,
                else => return trouble.map_or(Ok(results), Err),
            };
            match result {
                Ok(result) => results[place] = result,
                Err(error) => {
                    self.give_up(&error);
                    trouble.get_or_insert(error);
                }
            }
            if results[place].work.is_some() {
                schedule.pass(place);
            } else if !self.watch.stop.is_cancelled() {
                let reason = format!(
                    "it depends on `{}`, which {}",
                    self.name(place),
                    what_happened(&results[place].state)
                );
                for skipped in schedule.fail(place) {
                    results[skipped].state = StepState::without_task(StepStatus::Skipped, &reason);
                    let _ = reports.send((skipped, results[skipped].state.clone()));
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
        self.round.stop.raise(StopReason::Fault(error.to_string()));
    }

    /// Reports the steps that were skipped, or had passed before.
    async fn report_all(&self, mut inbox: UnboundedReceiver<(usize, StepState)>) -> Result<(), Error> {
        while let Some((place, state)) = inbox.recv().await {
            self.report(place, &state).await.inspect_err(|error| self.give_up(error))?;
        }
        Ok(())
    }

    pub async fn report(&self, place: usize, state: &StepState) -> Result<(), Error> {
        let name = self.name(place);
        self.round.writer.record(Event::Step { name: name.to_owned(), state: state.clone().into() }).await?;
        self.hooks.changed(name, state).await
    }
}

/// What happened to a step that has no result, to follow its name.
pub(super) fn what_happened(state: &StepState) -> &'static str {
    match state.status {
        StepStatus::NeedsAnswer => "waits for an answer",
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
