//! What is wrong with a plan, found before anything is spent.

use std::collections::{HashMap, HashSet, VecDeque};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::{Entrants, Plan, Step};
use crate::Problem;
use crate::board::{Posting, Target};
use crate::task::check_text;
use crate::text::{headline, is_name};

pub const MAX_STEPS: usize = 10_000;
/// The largest plan, measured as the JSON that is sent to a board.
pub const MAX_PLAN_BYTES: usize = 6 << 20;
/// The most faults that are reported at once.
pub const MAX_FAULTS: usize = 50;

const MAX_NAME_CHARS: usize = 80;
const MAX_PARALLEL: usize = 64;
const CYCLE_SHOWN: usize = 20;

/// A problem, with the path of keys that leads to it in a plan file.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub keys: Vec<String>,
    pub problem: Problem,
}

impl Fault {
    pub fn new(keys: &[&str], problem: Problem) -> Self {
        Self { keys: keys.iter().map(|&key| key.to_owned()).collect(), problem }
    }

    pub fn of_step(step: &str, key: &str, problem: Problem) -> Self {
        let message = format!("step `{}`: {problem}", headline(step, MAX_NAME_CHARS));
        Self::new(&["steps", step, key], Problem { message, ..problem })
    }
}

impl Plan {
    /// Everything that keeps the plan from running, whichever agents there are.
    pub fn faults(&self) -> Vec<Fault> {
        if let Some(problem) = self.size_problem() {
            return vec![Fault::new(&["steps"], problem)];
        }
        let of_steps = self.steps.iter().flat_map(|(name, step)| self.faults_of(name, step));
        self.own_faults().into_iter().chain(self.cycles()).chain(of_steps).take(MAX_FAULTS).collect()
    }

    fn size_problem(&self) -> Option<Problem> {
        if self.steps.is_empty() {
            Some(Problem::new("the plan has no steps").hint("add one, as [steps.NAME] with a `task`"))
        } else if self.steps.len() > MAX_STEPS {
            let message = format!("the plan has {} steps, and the most is {MAX_STEPS}", self.steps.len());
            Some(Problem::new(message).hint("split it into several plans"))
        } else if serde_json::to_vec(self).is_ok_and(|json| json.len() > MAX_PLAN_BYTES) {
            let problem = Problem::new(format!("the plan is larger than {} MiB", MAX_PLAN_BYTES >> 20));
            Some(problem.hint("put long material in files of the project, and name those in the steps"))
        } else {
            None
        }
    }

    fn own_faults(&self) -> Vec<Fault> {
        let mut faults = Vec::new();
        let mut fault = |key: &str, problem: Problem| faults.push(Fault::new(&[key], problem));
        if self.last.is_empty() {
            let hint = "name the step that decides whether it succeeds, above the steps: final = \"NAME\"";
            fault("final", Problem::new("the plan has no `final` step").hint(hint));
        } else if !self.steps.contains_key(&self.last) {
            let problem = Problem::new(format!("the final step `{}` is not in the plan", self.last));
            fault("final", problem.suggest(&self.last, self.names()));
        }
        if let Some(Err(problem)) = self.goal.as_deref().map(check_text) {
            fault("goal", Problem { message: format!("the goal cannot be used: {problem}"), ..problem });
        }
        if self.at_once() > MAX_PARALLEL {
            fault("parallel", Problem::new(format!("at most {MAX_PARALLEL} steps can run at a time")));
        }
        if self.resolver == Some(Target::Goal) {
            fault("resolver", Problem::new("`resolver` takes an agent's name, or `any`"));
        }
        faults
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.steps.keys().map(String::as_str)
    }

    fn faults_of(&self, name: &str, step: &Step) -> Vec<Fault> {
        let mut faults = Vec::new();
        let mut fault = |key: &str, problem: Problem| faults.push(Fault::of_step(name, key, problem));
        if !is_name(name, MAX_NAME_CHARS) {
            fault("", Problem::new(format!("a name is one line of 1 to {MAX_NAME_CHARS} characters")));
        }
        if let Err(problem) = check_text(&step.task) {
            fault("task", problem);
        }
        for need in step.needs.iter().filter(|need| !self.steps.contains_key(*need)).take(MAX_FAULTS) {
            let problem =
                Problem::new(format!("it needs `{}`, which is not in the plan", headline(need, 80)));
            fault("needs", problem.suggest(need, self.names().filter(|other| *other != name)));
        }
        if step.check.iter().flatten().any(|check| check.trim().is_empty()) {
            fault("check", Problem::new("a check is empty").hint("for no check at all, write check = []"));
        }
        if step.race == Some(Entrants::Named(Vec::new())) {
            fault("race", Problem::new("the race has no entrant"));
        }

        let (posted, raced) = (step.post.is_some(), step.race.is_some());
        let clashes = [
            ("agent", step.agent.is_some() && posted, "cannot go with `post`", "write post = \"AGENT\""),
            ("agent", step.agent.is_some() && raced, "cannot go with `race`", "list the agent in `race`"),
            (
                "race",
                raced && posted,
                "cannot go with `post`",
                "a race runs on this machine; keep one of them",
            ),
            (
                "runner",
                step.runner.is_some() && posted,
                "cannot go with `post`",
                "a worker picks its own runner",
            ),
            (
                "pick",
                step.pick.is_some() && !raced,
                "is only for a race",
                "add race = 3, or a list of agents",
            ),
            ("member", step.member.is_some() && !posted, "is only for a posted step", "add post = \"any\""),
            ("wait", step.wait.is_some() && !posted, "is only for a posted step", "add post = \"any\""),
        ];
        for (key, _, why, hint) in clashes.into_iter().filter(|(_, clashes, ..)| *clashes) {
            fault(key, Problem::new(format!("`{key}` {why}")).hint(hint));
        }
        if let Some(posting) = step.posting() {
            let posting = Posting { task: "-".into(), ..posting };
            let checks = Posting { task: "-".into(), checks: posting.checks.clone(), ..Posting::default() };
            if let Err(problem) = checks.validate() {
                fault(
                    "check",
                    problem.hint("define it as [checks.NAME] in the workers' config, and name it here"),
                );
            } else if let Err(problem) = posting.validate() {
                fault("post", problem);
            }
        }
        faults
    }

    /// One cycle from each group of steps that wait for each other.
    fn cycles(&self) -> Vec<Fault> {
        let needs: Vec<Vec<usize>> = self.steps.values().map(|step| self.needs_of(step)).collect();
        let edges = (needs.iter().enumerate())
            .flat_map(|(step, needs)| needs.iter().map(move |&need| (step as u32, need as u32)));
        let groups = kosaraju_scc(&DiGraph::<(), ()>::from_edges(edges));
        let mut cycles: Vec<Vec<usize>> = (groups.iter())
            .filter_map(|group| shortest_cycle(&group.iter().map(|node| node.index()).collect(), &needs))
            .collect();
        cycles.sort();
        let names: Vec<&str> = self.names().collect();
        let fault = |cycle: Vec<usize>| {
            let mut shown: Vec<&str> = cycle.iter().take(CYCLE_SHOWN).map(|&step| names[step]).collect();
            shown.extend((cycle.len() > CYCLE_SHOWN).then_some("…"));
            let message =
                format!("the steps need each other in a cycle: {} -> {}", shown.join(" -> "), shown[0]);
            Fault::new(
                &["steps", shown[0], "needs"],
                Problem::new(message).hint("remove one of these `needs`"),
            )
        };
        cycles.into_iter().map(fault).collect()
    }
}

/// The shortest way from a group's first step back to it.
fn shortest_cycle(group: &HashSet<usize>, needs: &[Vec<usize>]) -> Option<Vec<usize>> {
    let first = *group.iter().min()?;
    let (mut reached_from, mut frontier) = (HashMap::new(), VecDeque::from([first]));
    while let Some(step) = frontier.pop_front() {
        for &need in needs[step].iter().filter(|need| group.contains(need)) {
            if need == first {
                let back = std::iter::successors(Some(step), |step| reached_from.get(step).copied());
                return Some(back.collect::<Vec<_>>().into_iter().rev().collect());
            }
            reached_from.entry(need).or_insert_with(|| {
                frontier.push_back(need);
                step
            });
        }
    }
    None
}

impl Step {
    /// What a posted step says of itself on the board.
    pub fn posting(&self) -> Option<Posting> {
        Some(Posting {
            to: self.post.clone()?,
            task: self.task.clone(),
            member: self.member.clone(),
            position: self.position.clone(),
            checks: self.check.clone().unwrap_or_default(),
            allow_edit: self.allow_edit.clone(),
            limits: self.limits,
            ..Posting::default()
        })
    }
}
