//! What is wrong with a plan on this project's roster and config.

use std::collections::BTreeSet;

use callboard_core::board::Target;
use callboard_core::plan::{Entrants, Fault, MAX_FAULTS, Plan, Step};
use callboard_core::{Problem, TaskSpec};
use callboard_roster::file::TomlFile;
use callboard_runners::checks;
use callboard_runners::protect::Protection;

use crate::{Engine, Error};

impl Engine {
    /// The plan in `file`, or all of its problems, each with its line.
    #[doc(hidden)]
    pub fn parse_plan(&self, file: &TomlFile) -> Result<Plan, Vec<Problem>> {
        callboard_roster::parse_plan(file, |plan| self.faults_here(plan))
    }

    /// Also finds the runners that are not installed, which is no fault of the plan's.
    pub(super) fn check_runnable(&self, plan: &Plan) -> Result<(), Error> {
        self.check_project()?;
        if let Some(fault) = [plan.faults(), self.faults_here(plan)].concat().into_iter().next() {
            return Err(fault.problem.into());
        }
        for (name, step) in plan.steps.iter().filter(|(_, step)| step.post.is_none()) {
            self.check_runners(None, &mut Vec::new())?;
            if let Some(Err(problem)) =
                step.agent.as_ref().map(|agent| self.named(agent, step.runner.as_ref()))
            {
                return Err(Fault::of_step(name, "agent", problem).problem.into());
            }
        }
        Ok(())
    }

    fn faults_here(&self, plan: &Plan) -> Vec<Fault> {
        let resolver = match &plan.resolver {
            Some(Target::Agent(agent)) => self.named_agent(agent.as_str()).err(),
            _ => None,
        };
        let of_steps = plan.steps.iter().flat_map(|(name, step)| {
            self.problems_of(step).into_iter().map(move |(key, problem)| Fault::of_step(name, key, problem))
        });
        resolver
            .map(|problem| Fault::new(&["resolver"], problem))
            .into_iter()
            .chain(of_steps)
            .take(MAX_FAULTS)
            .collect()
    }

    /// A position is known if it is defined, or if an agent holds it.
    fn known_position(&self, name: &str) -> Result<(), Problem> {
        let roster = self.roster()?;
        let held = roster.agents().iter().filter_map(|agent| agent.position.as_deref());
        let defined = roster.positions().all().iter().map(|position| position.name.as_str());
        let known: BTreeSet<&str> = held.chain(defined).collect();
        if known.contains(roster.positions().canonical(name).as_str()) {
            return Ok(());
        }
        Err(Problem::new(format!("there is no position `{name}`")).suggest(name, known))
    }

    fn problems_of(&self, step: &Step) -> Vec<(&'static str, Problem)> {
        let mut found = Vec::new();
        if !step.allow_edit.is_empty() {
            let spec = TaskSpec { allow_edit: step.allow_edit.clone(), ..TaskSpec::default() };
            found.push(("allow_edit", Protection::new(&spec, &[]).err()));
        }
        let names = step.check.iter().flatten();
        match &step.post {
            // On a server, the agents and checks are those of whichever worker takes it.
            Some(_) if self.is_shared() => {}
            Some(to) => {
                if let Target::Agent(agent) = to {
                    found.push(("post", self.named_agent(agent.as_str()).err()));
                }
                let is_named = step.posting().is_some_and(|posting| posting.validate().is_ok());
                found.extend(names.filter(|_| is_named).map(|name| ("check", self.named_check(name).err())));
            }
            None => {
                found.extend(step.agent.iter().map(|agent| ("agent", self.named_agent(agent).err())));
                found.extend(step.position.iter().map(|name| ("position", self.known_position(name).err())));
                found.extend(step.runner.iter().map(|runner| ("runner", self.runner(runner).err())));
                found.extend(names.map(|text| {
                    ("check", self.resolve_check(text).and_then(|check| checks::validate(&check)).err())
                }));
                if let Some(Entrants::Named(names)) = &step.race {
                    for nominee in names.iter().map(|name| self.nominee(name)) {
                        found.push(("race", self.named_agent(&nominee.agent).err()));
                        found.extend(nominee.runner.iter().map(|runner| ("race", self.runner(runner).err())));
                    }
                }
            }
        }
        found.into_iter().filter_map(|(key, problem)| Some((key, problem?))).collect()
    }
}
