//! Over any tree of subtasks, retries and restarts, the receipts add up to the account, and no cap is passed by more than
//! one report for each live attempt.

use std::collections::HashMap;
use std::num::NonZeroUsize;

use callboard_core::budget::{BudgetId, BudgetTree};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tokio::task::{JoinHandle, LocalSet, spawn_local};

use crate::support::*;

const SEEDS: u64 = 6;
const MOVES: usize = 25;
/// The most tokens that one report adds.
const MAX_REPORT: u64 = 30;
/// An agent that runs each line of shell that the test sends it.
const PUPPET: &str = r#"while true; do
    if mv "$SHARED/$CALLBOARD_TASK" "$SHARED/$CALLBOARD_TASK.taken" 2>/dev/null; then . "$SHARED/$CALLBOARD_TASK.taken"; fi
    sleep 0.01
done"#;

/// An engine at work, which shares nothing with the others but the database.
struct Process {
    watch: Watch,
    ended: JoinHandle<()>,
}

impl Process {
    async fn start(project: &Project, work: impl AsyncFnOnce(&Engine, &Watch) + 'static) -> Self {
        let (engine, watch) = (project.engine().await, Watch::default());
        Self { watch: watch.clone(), ended: spawn_local(async move { work(&engine, &watch).await }) }
    }

    async fn worker(project: &Project) -> Self {
        let mut shift = Shift::default();
        shift.jobs = NonZeroUsize::new(6).unwrap();
        Self::start(project, async move |engine, watch| {
            engine
                .work(&shift, watch, &|report| {
                    if let Report::Warning(text) = report {
                        eprintln!("{text}")
                    }
                })
                .await
                .unwrap()
        })
        .await
    }

    async fn stop(self) {
        self.watch.stop.cancel();
        self.ended.await.unwrap();
    }
}

/// The tasks as the board has them, added up without the engine's help.
#[derive(Debug)]
struct Tasks(Vec<Task>);

impl Tasks {
    async fn read(engine: &Engine) -> Self {
        Self(engine.tasks(&Filter::default()).await.unwrap())
    }

    fn get(&self, id: &TaskId) -> &Task {
        self.0.iter().find(|task| task.id == *id).unwrap()
    }

    fn spent_under(&self, task: &Task) -> u64 {
        let subtasks = self.0.iter().filter(|other| other.parent() == Some(&task.id));
        task.usage.tokens.unwrap_or(0) + subtasks.map(|subtask| self.spent_under(subtask)).sum::<u64>()
    }

    fn is_over_a_cap(&self, task: &Task) -> bool {
        self.spent_under(task) > cap(task)
            || task.parent().is_some_and(|parent| self.is_over_a_cap(self.get(parent)))
    }

    fn live(&self) -> Vec<&Task> {
        self.0.iter().filter(|task| outcomes(task).last() == Some(&"running")).collect()
    }

    /// Waits until every task has ended or has an attempt running, and none that is over a cap still runs.
    async fn settled(engine: &Engine) -> Self {
        eventually("all work over a cap to stop", async || {
            let tasks = Self::read(engine).await;
            let live = tasks.live();
            let is_settled = |task: &Task| {
                task.status.is_finished() || (live.contains(&task) && !tasks.is_over_a_cap(task))
            };
            let is_settled = !tasks.0.is_empty() && tasks.0.iter().all(is_settled);
            is_settled.then_some(tasks)
        })
        .await
    }
}

fn cap(task: &Task) -> u64 {
    task.spec.limits.max_total_tokens.get()
}

fn send(project: &Project, task: &Task, line: &str) {
    std::fs::write(project.shared("draft"), line).unwrap();
    std::fs::rename(project.shared("draft"), project.shared(task.id.as_str())).unwrap();
}

/// Has the running attempts of `tasks` all report at once. Each report is on a receipt, unless a cap stopped its agent first.
async fn report(project: &Project, engine: &Engine, tasks: &[&Task], rng: &mut StdRng) {
    let mut totals = HashMap::new();
    for task in tasks {
        let attempt = task.attempts.last().unwrap();
        let total = attempt.usage.tokens.unwrap_or(0) + rng.random_range(1..=MAX_REPORT);
        send(project, task, &spend(total, 0.0));
        totals.insert(&task.id, (attempt.number, total));
    }
    eventually("the reports to be stored", async || {
        let now = Tasks::read(engine).await;
        let is_counted = |(id, (number, total)): (&&TaskId, &(u32, u64))| {
            let attempt = now.get(id).attempt(*number).unwrap();
            attempt.usage.tokens == Some(*total)
                || (attempt.outcome.is_some() && now.0.iter().any(|task| now.is_over_a_cap(task)))
        };
        totals.iter().all(is_counted).then_some(())
    })
    .await;
    Tasks::settled(engine).await;
    tasks.iter().for_each(|task| drop(std::fs::remove_file(project.shared(task.id.as_str()))));
}

/// Says how many tasks the tree had, and whether one of its caps was passed.
async fn play(seed: u64) -> (usize, bool) {
    let rng = &mut StdRng::seed_from_u64(seed);
    let project = &Project::new();
    project.agent("puppet", PUPPET).commit();
    let engine = &project.engine().await;
    let random_limits = |rng: &mut StdRng, most: u64| {
        limits(&format!("attempts = 1, max_total_tokens = {}", rng.random_range(most / 3..most)))
    };
    let mut first = request("");
    first.limits = random_limits(rng, 400);
    let mut run =
        Process::start(project, async |engine, watch| drop(engine.run(first, watch).await.unwrap())).await;
    let mut tasks = Tasks::settled(engine).await;
    let root = tasks.0[0].id.clone();
    let mut worker = Process::worker(project).await;

    for _ in 0..MOVES {
        let live = tasks.live();
        let one = live.choose(rng).copied();
        match (rng.random_range(0..10), one) {
            (0..=2, Some(task)) => report(project, engine, &[task], rng).await,
            (3..=4, Some(_)) => report(project, engine, &live, rng).await,
            (5..=7, Some(parent)) if live.len() < 5 => {
                match post_subtask(engine, &parent.id, "puppet", random_limits(rng, 150)).await {
                    Ok(_) | Err(Error::Refused(_)) => {}
                    Err(error) => panic!("{error}"),
                }
            }
            (8, Some(_)) => {
                worker.stop().await;
                worker = Process::worker(project).await;
            }
            _ => {
                run.stop().await;
                let all_ended = async || {
                    Tasks::read(engine).await.0.iter().all(|task| task.status.is_finished()).then_some(())
                };
                eventually("the subtasks to be cancelled", all_ended).await;
                let task = engine.task(root.as_str()).await.unwrap();
                let is_spent = tasks.spent_under(&task) >= cap(&task);
                let next_round = task.round + 1;
                run = Process::start(project, async move |engine, watch| {
                    assert_eq!(engine.retry(&task, Rework::default(), watch).await.is_err(), is_spent);
                })
                .await;
                if is_spent {
                    eventually("the retry to be refused", async || run.ended.is_finished().then_some(()))
                        .await;
                    break;
                }
                eventually("the retry", async || {
                    engine.task(root.as_str()).await.ok().filter(|task| task.round == next_round)
                })
                .await;
            }
        }

        let after = Tasks::settled(engine).await;
        let account =
            BudgetTree::from_iter(engine.board().await.unwrap().budgets(&root, None).await.unwrap().budgets);
        for task in &after.0 {
            let spent = after.spent_under(task);
            assert_eq!(
                account.spent(&BudgetId::Task(task.id.clone())).tokens.unwrap_or(0),
                spent,
                "seed {seed}"
            );
            let spent_before =
                tasks.0.iter().find(|it| it.id == task.id).map_or(0, |it| tasks.spent_under(it));
            let is_within_a_report_each = spent <= cap(task) + live.len() as u64 * MAX_REPORT;
            assert!(
                spent == spent_before || (spent_before <= cap(task) && is_within_a_report_each),
                "seed {seed}: {after:?}"
            );
        }
        tasks = after;
    }
    run.stop().await;
    worker.stop().await;
    (tasks.0.len(), tasks.0.iter().any(|task| tasks.is_over_a_cap(task)))
}

#[test]
fn receipts_add_up_and_no_cap_is_passed_by_more_than_one_report_for_each_live_attempt() {
    let play_all = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        Vec::from_iter((0..SEEDS).map(|seed| LocalSet::new().block_on(&runtime, play(seed))))
    };
    // Unoptimised, nested subtasks need the stack of a main thread, which the binary gives them.
    let played = std::thread::Builder::new().stack_size(8 << 20).spawn(play_all).unwrap().join().unwrap();
    assert!(
        played.iter().any(|&(tasks, passed_a_cap)| tasks > 3 && passed_a_cap),
        "the trees are too easy: {played:?}"
    );
}
