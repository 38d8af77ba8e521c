//! What a chair's plan may say, and which teammate gets each step. Code decides that, by position first.

use callboard_core::board::Target;
use callboard_core::check::Test;
use callboard_core::plan::{Fault, Plan, Step};
use callboard_core::team::{Charter, Part, Seat, Team};
use callboard_core::{Agent, Error, Problem};
use callboard_routing::Request;

use super::session::TeamSession;

pub(super) const MAX_STEPS: usize = 40;

impl TeamSession<'_> {
    /// The checks that a chair may name. It is a model, so it never supplies a command.
    pub(super) fn check_names(&self) -> Vec<&str> {
        let config = &self.services.project.config.checks;
        let is_command = |check: &&callboard_core::Check| matches!(&check.test, Test::Run(command) if *command == check.name);
        let given = self.spec.checks.iter().filter(is_command).map(|check| check.name.as_str());
        config.keys().map(String::as_str).chain(given.filter(|name| !config.contains_key(*name))).collect()
    }

    pub(super) fn faults(&self, charter: &Charter, plan: &Plan) -> Vec<Fault> {
        let Plan { goal, last, steps, .. } = plan.clone();
        let mut faults = Vec::new();
        if *plan != (Plan { goal, last, steps, ..Plan::default() }) {
            faults.push(Fault::new(&[], Problem::new("a team's plan has only `final` and its steps")));
        }
        if plan.steps.len() > MAX_STEPS {
            faults.push(Fault::new(
                &["steps"],
                Problem::new(format!("a team's plan has at most {MAX_STEPS} steps")),
            ));
        }
        let checks = self.check_names();
        for (name, step) in &plan.steps {
            let mut fault = |key, problem| faults.push(Fault::of_step(name, key, problem));
            let Step { task, needs, agent, position, check, .. } = step.clone();
            if *step != (Step { task, needs, agent, position, check, ..Step::default() }) {
                fault(
                    "",
                    Problem::new("a team's step has only `task`, `needs`, `position`, `agent` and `check`"),
                );
            }
            for unknown in step.check.iter().flatten().filter(|check| !checks.contains(&check.as_str())) {
                let problem = Problem::new(format!("`{unknown}` is not the name of a check"));
                fault("check", problem.hint("leave `check` out").suggest(unknown, checks.iter().copied()));
            }
            if let Err((key, problem)) = self.candidates(charter, step) {
                fault(key, problem);
            }
        }
        faults
    }

    /// The holders of the step's position, or else the teammate that it names, or else all.
    fn candidates<'c>(
        &self,
        charter: &'c Charter,
        step: &Step,
    ) -> Result<Vec<&'c Seat>, (&'static str, Problem)> {
        let named = step.agent.as_ref().map(|name| charter.seat(name.trim_start_matches('@')).ok_or(name));
        let position = step.position.as_ref().map(|name| match self.services.agents.roster() {
            Ok(roster) => roster.positions().canonical(name),
            Err(_) => name.clone(),
        });
        let holders: Vec<&Seat> =
            charter.teammates().filter(|seat| position.is_some() && seat.position == position).collect();
        match (named, &position) {
            (Some(Ok(seat)), _) if holders.contains(&seat) => Ok(vec![seat]),
            _ if !holders.is_empty() => Ok(holders),
            (Some(Ok(seat)), _) if seat.part == Part::Teammate => Ok(vec![seat]),
            (Some(Ok(seat)), _) => Err((
                "agent",
                Problem::new(format!("`{}` does no steps", seat.name)).hint("give it to a teammate"),
            )),
            (Some(Err(name)), _) => {
                let problem = Problem::new(format!("`{name}` is not on the team"));
                Err(("agent", problem.suggest(name, charter.teammates().map(|seat| seat.name.as_str()))))
            }
            (None, Some(position)) => {
                let problem = Problem::new(format!("no teammate holds the position `{position}`"))
                    .hint("name an `agent` instead");
                Err((
                    "position",
                    problem
                        .suggest(position, charter.teammates().filter_map(|seat| seat.position.as_deref())),
                ))
            }
            (None, None) => Ok(charter.teammates().collect()),
        }
    }

    /// Makes a sound plan of the chair's one that the executor can run.
    pub(super) async fn assign(&self, team: &Team, mut plan: Plan) -> Result<Plan, Error> {
        let mut given: Vec<&Seat> = Vec::new();
        for step in plan.steps.values_mut() {
            let candidates = self.candidates(&team.charter, step).map_err(|(_, problem)| problem)?;
            let seat = self.best_for(&step.task, candidates, &given).await?;
            given.push(seat);
            (step.position, step.allow_edit) = (None, self.spec.allow_edit.clone());
            let checks = step.check.get_or_insert_default();
            if seat.member.is_some() {
                // A command cannot be posted. The task's own checks still judge the whole.
                checks.retain(|name| self.services.project.config.checks.contains_key(name));
                (step.agent, step.post) = (None, Some(Target::Agent(seat.agent.clone())));
                (step.member, step.wait) = (seat.member.clone(), Some(self.spec.limits.timeout));
            } else {
                (step.agent, step.runner) = (Some(seat.agent.to_string()), self.spec.runner.clone());
            }
        }
        let can_edit = |seat: &&Seat| {
            seat.member.is_none()
                && self
                    .services
                    .agents
                    .named(seat.agent.as_str(), None)
                    .is_ok_and(|on| on.iter().any(|on| on.can_edit))
        };
        let resolver = given.into_iter().rfind(can_edit).map(|seat| Target::Agent(seat.agent.clone()));
        Ok(Plan { goal: Some(team.goal.clone()), resolver, limits: self.limits(), ..plan })
    }

    /// The one that fits `text` best. Among equals, or if none fits, the one that was `given` least.
    async fn best_for<'s>(
        &self,
        text: &str,
        mut seats: Vec<&'s Seat>,
        given: &[&Seat],
    ) -> Result<&'s Seat, Error> {
        if seats.len() > 1 {
            let roster = self.services.agents.roster()?;
            let profile = |seat: &&Seat| {
                let own = roster.get(seat.agent.as_str()).ok().filter(|_| seat.member.is_none()).cloned();
                Agent {
                    auto_route: true,
                    ..own.unwrap_or_else(|| Agent::new(seat.name.as_str(), &seat.description))
                }
            };
            let agents: Vec<Agent> = seats.iter().map(profile).collect();
            let request = Request { max_results: Some(seats.len()), ..Request::new(text) };
            let route = self.services.chooser.routing.route_run(&agents, None, &request).await?.0;
            if let Some(best) = route.candidates.first().filter(|_| !route.abstained) {
                let equals = route.candidates.iter().filter(|ranked| ranked.score >= best.score);
                seats.retain(|seat| equals.clone().any(|ranked| ranked.agent.as_str() == seat.name));
            }
        }
        let load = |seat: &&Seat| given.iter().filter(|other| other.name == seat.name).count();
        Ok(seats.into_iter().min_by_key(load).ok_or_else(|| Problem::new("no teammate can take a step"))?)
    }
}

/// The teammate that a step was given to.
pub(super) fn assignee<'c>(charter: &'c Charter, step: &Step) -> Option<&'c Seat> {
    let agent = step.post.clone().map(String::from).or_else(|| step.agent.clone())?;
    charter.teammates().find(|seat| seat.agent.as_str() == agent && seat.member == step.member)
}
