//! Everything that has been learned, in a size that does not grow with the history.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::Trial;
use super::model::{Belief, Difficulty, Form, NEW_RUNNER, cost_factors, dot};
use super::price::Spending;
use crate::{AgentId, Entrant, RunnerId};

/// The most runners, and the most agents on each, that are remembered. The longest unused go first.
const MAX_RUNNERS: usize = 256;
const MAX_AGENTS: usize = 48;

/// The first guess at the share of tasks that nobody passes.
pub(super) const USUALLY_UNSOLVED: f64 = 0.1;
/// How many tasks the share of unsolved ones rests on: its first guess counts for the fewest.
const UNSOLVED_MEMORY: RangeInclusive<f64> = 20.0..=200.0;

/// How an agent may differ from its runner, and a retry from a first try, before either is seen.
const UNSEEN_EDGE: Belief = Belief { mean: 0.0, variance: 1.0 };

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrackRecord {
    tasks: u64,
    /// The share of recent tasks that nobody passed.
    unsolved: f64,
    /// What it adds to a runner's skill that it has already failed the task: feedback helps, and
    /// its blind spots remain.
    retry: Belief,
    /// Most recently used last.
    runners: Vec<RunnerRecord>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct RunnerRecord {
    pub id: RunnerId,
    pub tally: Tally,
    pub form: Form,
    pub spending: Spending,
    agents: BTreeMap<AgentId, AgentRecord>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct AgentRecord {
    tally: Tally,
    /// What it adds to its runner's skill.
    edge: Belief,
    last_task: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Tally {
    pub passed: u64,
    pub tried: u64,
}

impl Tally {
    fn add(&mut self, passed: bool) {
        self.passed += u64::from(passed);
        self.tried += 1;
    }

    fn revise(&mut self, passed: bool) {
        self.passed = if passed { (self.passed + 1).min(self.tried) } else { self.passed.saturating_sub(1) };
    }
}

impl RunnerRecord {
    pub fn tally_of(&self, agent: &AgentId) -> Option<Tally> {
        self.agents.get(agent).map(|agent| agent.tally)
    }

    /// What `agent` adds to this runner's skill. It fades out once the agent has made three quarters of the runner's
    /// attempts, because the runner's skill then already includes it.
    pub fn edge_of(&self, agent: &AgentId) -> f64 {
        self.agents.get(agent).map_or(0.0, |agent| {
            let others = 1.0 - agent.tally.tried as f64 / self.tally.tried.max(1) as f64;
            agent.edge.mean * (4.0 * others).clamp(0.0, 1.0)
        })
    }
}

impl Default for TrackRecord {
    fn default() -> Self {
        Self { tasks: 0, unsolved: USUALLY_UNSOLVED, retry: UNSEEN_EDGE, runners: Vec::new() }
    }
}

impl TrackRecord {
    /// Learns from one task's trials, in the order started. A race and a sequence are read alike:
    /// each trial is weighed by what the others say about the task's difficulty.
    pub fn observe(&mut self, trials: &[Trial]) {
        if trials.is_empty() {
            return;
        }
        self.age();
        let unsolved = f64::from(trials.iter().all(|trial| !trial.passed));
        self.unsolved += (unsolved - self.unsolved)
            / (self.tasks as f64 + *UNSOLVED_MEMORY.start()).min(*UNSOLVED_MEMORY.end());
        let forms = self.forms(trials);
        let difficulty = self.difficulty(trials);
        let cost_factor = dot(&difficulty.0, &cost_factors());
        for (n, (trial, form)) in trials.iter().zip(forms).enumerate() {
            let lesson = difficulty.lesson(form, trial.passed);
            if is_retry(&trial.entrant, &trials[..n]) {
                self.retry.learn(lesson);
            }
            let runner = self.touch(&trial.entrant);
            runner.tally.add(trial.passed);
            runner.form.learn(lesson);
            runner.spending.add(trial, cost_factor);
            let agent = runner.agents.get_mut(&trial.entrant.agent).expect("touching adds the agent");
            agent.tally.add(trial.passed);
            agent.edge.learn(lesson);
        }
    }

    /// Corrects a trial that was observed with the opposite result, as when the user rejects a pass.
    /// One lesson cancels the old result, and a second is the new one.
    pub fn revise(&mut self, trial: &Trial) {
        let (entrant, passed) = (&trial.entrant, trial.passed);
        if self.runner(&entrant.runner).is_none() {
            return;
        }
        for step in 0..2 {
            let form = self.form(entrant, &[]);
            let lesson = Difficulty::after([(form, passed)]).lesson(form, passed);
            let runner = self.touch(entrant);
            let agent = runner.agents.get_mut(&entrant.agent).expect("touching adds the agent");
            runner.form.learn(lesson);
            agent.edge.learn(lesson);
            if step == 0 {
                runner.tally.revise(passed);
                agent.tally.revise(passed);
            }
        }
    }

    /// How many tasks have given evidence.
    pub fn tasks(&self) -> u64 {
        self.tasks
    }

    /// Whether there is any evidence of this runner.
    pub fn knows(&self, runner: &RunnerId) -> bool {
        self.runner(runner).is_some()
    }

    pub(super) fn unsolved(&self) -> f64 {
        self.unsolved
    }

    pub(super) fn runner(&self, id: &RunnerId) -> Option<&RunnerRecord> {
        self.runners.iter().find(|runner| runner.id == *id)
    }

    /// A runner with no record is taken to be like the others.
    pub(super) fn newcomer(&self) -> Form {
        let total: f64 = self.runners.iter().map(|runner| runner.form.skill.mean).sum();
        let mean = (total + NEW_RUNNER.skill.mean) / (self.runners.len() + 1) as f64;
        Form { skill: Belief { mean, ..NEW_RUNNER.skill }, ..NEW_RUNNER }
    }

    /// What is added to the runner's skill for this entrant, after the task's `earlier` trials.
    pub(super) fn edge(&self, entrant: &Entrant, earlier: &[Trial]) -> f64 {
        let own = self.runner(&entrant.runner).map_or(0.0, |runner| runner.edge_of(&entrant.agent));
        own + if is_retry(entrant, earlier) { self.retry.mean } else { 0.0 }
    }

    pub(super) fn form(&self, entrant: &Entrant, earlier: &[Trial]) -> Form {
        let form = self.runner(&entrant.runner).map_or_else(|| self.newcomer(), |runner| runner.form);
        form.plus(self.edge(entrant, earlier))
    }

    pub(super) fn difficulty(&self, trials: &[Trial]) -> Difficulty {
        Difficulty::after(self.forms(trials).into_iter().zip(trials.iter().map(|trial| trial.passed)))
    }

    fn forms(&self, trials: &[Trial]) -> Vec<Form> {
        trials.iter().enumerate().map(|(n, trial)| self.form(&trial.entrant, &trials[..n])).collect()
    }

    /// Makes every belief a little less sure, since runners change between tasks.
    fn age(&mut self) {
        self.tasks += 1;
        self.retry.age(UNSEEN_EDGE);
        for runner in &mut self.runners {
            runner.form.age();
            runner.spending.age();
            runner.agents.values_mut().for_each(|agent| agent.edge.age(UNSEEN_EDGE));
        }
    }

    /// The entrant's runner, added if it is new, and holding a record for the agent.
    fn touch(&mut self, Entrant { agent, runner }: &Entrant) -> &mut RunnerRecord {
        let mut record = match self.runners.iter().position(|known| known.id == *runner) {
            Some(place) => self.runners.remove(place),
            None => RunnerRecord {
                id: runner.clone(),
                tally: Tally::default(),
                form: self.newcomer(),
                spending: Spending::default(),
                agents: BTreeMap::new(),
            },
        };
        if record.agents.len() >= MAX_AGENTS && !record.agents.contains_key(agent) {
            let stalest = record.agents.iter().min_by_key(|(_, own)| own.last_task).map(|(id, _)| id.clone());
            record.agents.retain(|id, _| Some(id) != stalest.as_ref());
        }
        let new = AgentRecord { tally: Tally::default(), edge: UNSEEN_EDGE, last_task: 0 };
        record.agents.entry(agent.clone()).or_insert(new).last_task = self.tasks;
        if self.runners.len() >= MAX_RUNNERS {
            self.runners.remove(0);
        }
        self.runners.push(record);
        self.runners.last_mut().expect("it was just pushed")
    }
}

fn is_retry(entrant: &Entrant, earlier: &[Trial]) -> bool {
    earlier.iter().any(|trial| !trial.passed && trial.entrant.runner == entrant.runner)
}
