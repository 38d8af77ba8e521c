//! What is wrong with a plan on this project's roster and config.

use std::collections::BTreeSet;

use callboard_core::board::Target;
use callboard_core::plan::{Entrants, Fault, MAX_FAULTS, Plan, Step};
use callboard_core::{Error, Problem, TaskSpec};
use callboard_runners::checks;
use callboard_runners::protect::Protection;

use crate::round::Services;

/// Also finds the runners that are not installed, which is no fault of the plan's.
pub(super) fn check_runnable(services: Services<'_>, plan: &Plan) -> Result<(), Error> {
    services.project.check_project()?;
    if let Some(fault) = [plan.faults(), faults_here(services, plan)].concat().into_iter().next() {
        return Err(fault.problem.into());
    }
    for (name, step) in plan.steps.iter().filter(|(_, step)| step.post.is_none()) {
        services.agents.check_runners(None, &mut Vec::new())?;
        if let Some(Err(problem)) =
            step.agent.as_ref().map(|agent| services.agents.named(agent, step.runner.as_ref()))
        {
            return Err(Fault::of_step(name, "agent", problem).problem.into());
        }
    }
    Ok(())
}

pub(crate) fn faults_here(services: Services<'_>, plan: &Plan) -> Vec<Fault> {
    let resolver = match &plan.resolver {
        Some(Target::Agent(agent)) => services.agents.named_agent(agent.as_str()).err(),
        _ => None,
    };
    let of_steps = plan.steps.iter().flat_map(|(name, step)| {
        problems_of(services, step).into_iter().map(move |(key, problem)| Fault::of_step(name, key, problem))
    });
    resolver
        .map(|problem| Fault::new(&["resolver"], problem))
        .into_iter()
        .chain(of_steps)
        .take(MAX_FAULTS)
        .collect()
}

/// A position is known if it is defined, or if an agent holds it.
fn known_position(services: Services<'_>, name: &str) -> Result<(), Problem> {
    let roster = services.agents.roster()?;
    let held = roster.agents().iter().filter_map(|agent| agent.position.as_deref());
    let defined = roster.positions().all().iter().map(|position| position.name.as_str());
    let known: BTreeSet<&str> = held.chain(defined).collect();
    if known.contains(roster.positions().canonical(name).as_str()) {
        return Ok(());
    }
    Err(Problem::new(format!("there is no position `{name}`")).suggest(name, known))
}

fn problems_of(services: Services<'_>, step: &Step) -> Vec<(&'static str, Problem)> {
    let mut found = Vec::new();
    if !step.allow_edit.is_empty() {
        let spec = TaskSpec { allow_edit: step.allow_edit.clone(), ..TaskSpec::default() };
        found.push(("allow_edit", Protection::new(&spec, &[]).err()));
    }
    let names = step.check.iter().flatten();
    match &step.post {
        // On a server, the agents and checks are those of whichever worker takes it.
        Some(_) if services.connection.is_shared() => {}
        Some(to) => {
            if let Target::Agent(agent) = to {
                found.push(("post", services.agents.named_agent(agent.as_str()).err()));
            }
            let is_named = step.posting().is_some_and(|posting| posting.validate().is_ok());
            found.extend(
                names.filter(|_| is_named).map(|name| ("check", services.project.named_check(name).err())),
            );
        }
        None => {
            found.extend(step.agent.iter().map(|agent| ("agent", services.agents.named_agent(agent).err())));
            found.extend(step.position.iter().map(|name| ("position", known_position(services, name).err())));
            found.extend(step.runner.iter().map(|runner| ("runner", services.agents.runner(runner).err())));
            found.extend(names.map(|text| {
                (
                    "check",
                    services.project.resolve_check(text).and_then(|check| checks::validate(&check)).err(),
                )
            }));
            if let Some(Entrants::Named(names)) = &step.race {
                for nominee in names.iter().map(|name| services.agents.nominee(name)) {
                    found.push(("race", services.agents.named_agent(&nominee.agent).err()));
                    found.extend(
                        nominee.runner.iter().map(|runner| ("race", services.agents.runner(runner).err())),
                    );
                }
            }
        }
    }
    found.into_iter().filter_map(|(key, problem)| Some((key, problem?))).collect()
}
