//! Which runners can play an agent.

use callboard_core::{Agent, AgentId, Entrant, Event, Problem, Runner, RunnerId};
use callboard_runners::adapters;

use super::Agents;

/// An agent named for a race, with or without its runner.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Nominee {
    pub agent: String,
    pub runner: Option<RunnerId>,
}

/// An entrant that may get a task.
#[derive(Clone, Debug)]
pub(crate) struct Contender {
    pub entrant: Entrant,
    /// The router's score for its agent.
    pub fit: f64,
    pub why: String,
    pub can_edit: bool,
}

/// An agent, with how well and why it fits a task.
pub(crate) struct Fitting<'a> {
    pub agent: &'a Agent,
    pub fit: f64,
    pub why: String,
}

impl Agents {
    /// The entrant that `name` stands for, as `AGENT` or `AGENT@RUNNER`.
    pub fn nominee(&self, name: &str) -> Nominee {
        match name.rsplit_once('@') {
            // An agent's own name may hold an `@`.
            Some((agent, runner)) if !self.roster().is_ok_and(|roster| roster.get(name).is_ok()) => {
                Nominee { agent: agent.into(), runner: Some(runner.into()) }
            }
            _ => Nominee { agent: name.into(), runner: None },
        }
    }

    /// The agent of that name, on `runner` or else on each of the runners that can play it.
    pub fn named(&self, agent: &str, runner: Option<&RunnerId>) -> Result<Vec<Contender>, Problem> {
        let agent = self.named_agent(agent)?;
        let runners = match runner {
            // Naming both is the user's word that this runner can play this agent.
            Some(id) => self.runner(id).map(|_| vec![id])?,
            None => self.runners_for(agent, None),
        };
        if let Some(url) = agent.url.as_ref().filter(|_| runners.is_empty()) {
            return Err(Problem::new(format!(
                "agent `{}` is remote, and no runner has its address",
                agent.id
            ))
            .hint(format!("if you trust it, define a runner with `kind = \"a2a\"` and `url = {url:?}`")));
        }
        if runners.is_empty() {
            return Err(Problem::new(format!("agent `{}` has no runner to run on", agent.id))
                .hint("give it a `runner` in callboard.toml, or set `general = true` on a runner that can take any agent's work"));
        }
        self.usable(&Fitting { agent, fit: 1.0, why: "named".into() }, &runners)
            .map_err(|(_, problem)| problem)
    }

    /// Each of the agents on each of its runners. Those that have none installed get a warning in `notes`.
    pub fn contenders(
        &self,
        fitting: &[Fitting<'_>],
        only: Option<&RunnerId>,
        notes: &mut Vec<Event>,
    ) -> Result<Vec<Contender>, Problem> {
        let (mut contenders, mut missing) = (Vec::new(), Vec::new());
        for fitting in fitting {
            match self.usable(fitting, &self.runners_for(fitting.agent, only)) {
                Ok(usable) => contenders.extend(usable),
                Err(lack) => missing.push(lack),
            }
        }
        if let (true, Some((_, problem))) = (contenders.is_empty(), missing.first()) {
            return Err(problem.clone());
        }
        notes.extend(
            missing.into_iter().map(|(agent, problem)| Event::Warning {
                text: format!("passing over `{agent}`: {problem}"),
            }),
        );
        Ok(contenders)
    }

    /// The agent on those of `runners` that are installed, or what is missing if none is.
    fn usable(
        &self,
        fitting: &Fitting<'_>,
        runners: &[&RunnerId],
    ) -> Result<Vec<Contender>, (String, Problem)> {
        let Fitting { agent, fit, why } = fitting;
        let (mut usable, mut lack) = (Vec::new(), None);
        for &id in runners {
            let runner = self.runner(id).map_err(|problem| (agent.id.to_string(), problem))?;
            match adapters::missing(&self.project.env, &runner, &self.project.dir) {
                Some(problem) => {
                    let problem =
                        Problem { message: format!("runner `{id}` cannot start: {problem}"), ..problem };
                    lack.get_or_insert_with(|| {
                        problem.at(self.project.config.locate(&["runners", id.as_str()]))
                    });
                }
                None => usable.push(Contender {
                    entrant: Entrant { agent: agent.id.clone(), runner: id.clone() },
                    fit: *fit,
                    why: why.clone(),
                    can_edit: agent.permissions.write && runner.kind.edits_files(),
                }),
            }
        }
        match lack {
            Some(problem) if usable.is_empty() => Err((agent.id.to_string(), problem)),
            _ => Ok(usable),
        }
    }

    /// The agent's own runner, or else the general ones, with those that have its model first.
    pub fn runners_for<'a>(&'a self, agent: &Agent, only: Option<&'a RunnerId>) -> Vec<&'a RunnerId> {
        let can_play = |(id, runner): &&(RunnerId, Runner)| {
            // A remote agent is what it is: no local model can play it.
            agent.runner.as_ref().map_or(runner.is_general() && agent.url.is_none(), |own| own == id)
        };
        if let Some(only) = only {
            let named = self.runners().iter().find(|(id, _)| id == only);
            let base = named.or_else(|| Some(self.variant(only.as_str())?.base));
            return base.filter(can_play).map(|_| only).into_iter().collect();
        }
        let mut runners: Vec<_> = self.runners().iter().filter(can_play).collect();
        runners.sort_by_key(|(_, runner)| agent.model.is_none() || runner.model != agent.model);
        runners.into_iter().map(|(id, _)| id).collect()
    }

    /// Who may review `author`'s work for a reviewer criterion: those on another runner first, and never the author.
    pub fn reviewers(
        &self,
        agent: Option<&AgentId>,
        runner: Option<&RunnerId>,
        author: Option<&Entrant>,
    ) -> Result<Vec<Entrant>, Problem> {
        let config = &self.project.config;
        let (agent, runner, setting) = match (agent, runner) {
            (None, None) => (config.review.agent.as_ref(), config.review.runner.as_ref(), true),
            (agent, runner) => (agent, runner, false),
        };
        let unusable = |problem: Problem| Problem {
            message: format!("there is no reviewer: {problem}"),
            location: problem.location.or_else(|| config.locate(&["review", "agent"]).filter(|_| setting)),
            hint: problem.hint,
        };
        let choices = self
            .named(agent.map_or(callboard_roster::STANDARD, AgentId::as_str), runner)
            .map_err(unusable)?
            .into_iter()
            .map(|contender| contender.entrant);
        let mut others: Vec<Entrant> = choices.filter(|entrant| Some(entrant) != author).collect();
        others.sort_by_key(|entrant| Some(&entrant.runner) == author.map(|author| &author.runner));
        Ok(others)
    }
}
