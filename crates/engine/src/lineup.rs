//! Who may attempt a task: the agents that fit it, each on the runners that it can use.

use std::collections::HashSet;

use callboard_core::rubric::Source;
use callboard_core::runner::Purpose;
use callboard_core::{Agent, AgentId, Entrant, Event, Problem, Runner, RunnerId, TaskSpec};
use callboard_routing::Request;
use callboard_runners::adapters;

use crate::choice::by_chance;
use crate::{Engine, Error, RaceRequest, team};

/// The most agents that one task can pass through.
const MAX_AGENTS: usize = 24;

#[derive(Clone, Debug)]
pub(crate) struct Contender {
    pub entrant: Entrant,
    /// The router's score for its agent.
    pub fit: f64,
    pub why: String,
    pub can_edit: bool,
}

/// Best fit first, and for each agent its runners in the config's order. Never empty.
#[derive(Clone, Debug)]
pub(crate) struct Lineup(pub Vec<Contender>);

impl Lineup {
    fn for_purpose(mut contenders: Vec<Contender>, purpose: Purpose) -> Self {
        contenders.iter_mut().for_each(|contender| contender.can_edit &= purpose == Purpose::Work);
        Self(contenders)
    }

    pub fn entrants(&self) -> Vec<Entrant> {
        self.0.iter().map(|contender| contender.entrant.clone()).collect()
    }

    pub fn can_edit(&self) -> bool {
        self.0.iter().any(|contender| contender.can_edit)
    }
}

struct Fitting<'a> {
    agent: &'a Agent,
    fit: f64,
    why: String,
}

impl Engine {
    pub(crate) fn named_agent(&self, name: &str) -> Result<&Agent, Problem> {
        let agent = self.roster()?.get(name)?;
        if agent.enabled { Ok(agent) } else { Err(Problem::new(format!("agent `{}` is disabled", agent.id))) }
    }

    pub(crate) async fn lineup(&self, spec: &TaskSpec, notes: &mut Vec<Event>) -> Result<Lineup, Error> {
        self.check_runners(spec.runner.as_ref(), notes)?;
        self.refresh_cards().await;
        if let Some(race) = &spec.race {
            let entrants = race.entrants.iter().map(|entrant| match spec.team(entrant) {
                Some(team) => Ok(vec![team::contender(team)]),
                None => self.named(entrant.agent.as_str(), Some(&entrant.runner)),
            });
            return Ok(Lineup(entrants.collect::<Result<Vec<_>, _>>()?.concat()));
        }
        if let Some(team) = spec.teams.first() {
            team.validate()?;
            return Ok(Lineup(vec![team::contender(team)]));
        }
        if let Some(agent) = &spec.agent {
            return Ok(Lineup::for_purpose(self.named(agent.as_str(), spec.runner.as_ref())?, spec.purpose));
        }
        let mut contenders =
            self.contenders(&self.fitting(spec, notes).await?, spec.runner.as_ref(), notes)?;
        if needs_edits(spec) && contenders.iter().any(|contender| contender.can_edit) {
            contenders.retain(|contender| contender.can_edit);
        }
        Ok(Lineup::for_purpose(contenders, spec.purpose))
    }

    /// A race's entrants: those named, or the likeliest that have a runner each.
    pub(crate) async fn race_lineup(
        &self,
        spec: &TaskSpec,
        race: &RaceRequest,
        notes: &mut Vec<Event>,
    ) -> Result<Lineup, Error> {
        let held: HashSet<RunnerId> = self.holds().await?.into_iter().map(|hold| hold.runner).collect();
        let mut entrants: Vec<Contender> = Vec::new();
        let uses = |entrants: &[Contender], contender: &Contender| {
            entrants.iter().filter(|other| other.entrant.runner == contender.entrant.runner).count()
        };
        if race.entrants.is_empty() && spec.teams.is_empty() {
            let mut contenders = by_chance(self.lineup(spec, notes).await?.0, &self.track_record().await?);
            contenders.sort_by_key(|contender| held.contains(&contender.entrant.runner));
            for contender in contenders {
                if entrants.len() < race.size.get() && uses(&entrants, &contender) == 0 {
                    entrants.push(contender);
                }
            }
        } else {
            self.check_runners(spec.runner.as_ref(), notes)?;
            for nominee in &race.entrants {
                let choices = self.named(&nominee.agent, nominee.runner.as_ref().or(spec.runner.as_ref()))?;
                let busy = |contender: &Contender| {
                    (held.contains(&contender.entrant.runner), uses(&entrants, contender))
                };
                entrants.extend(choices.into_iter().min_by_key(busy));
            }
        }
        entrants.extend(spec.teams.iter().map(team::contender));
        if entrants.len() == 1 {
            notes.push(Event::Warning {
                text: "the race has only one entrant; name more with --agent, or add a runner".into(),
            });
        }
        Ok(Lineup(entrants))
    }

    /// Who may review `author`'s work for a reviewer criterion: those on another runner first, and never the author.
    pub(crate) fn reviewers(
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

    /// Whether a reviewer on another runner could be had for `author`'s work.
    pub fn has_second_runner(&self, author: &Entrant) -> bool {
        self.reviewers(None, None, Some(author))
            .unwrap_or_default()
            .iter()
            .any(|reviewer| reviewer.runner != author.runner)
    }

    pub(crate) fn check_reviewers(&self, spec: &TaskSpec) -> Result<(), Problem> {
        for criterion in spec.rubric.criteria.iter().filter(|_| spec.review) {
            if let Source::Reviewer { agent, runner, .. } = &criterion.source {
                self.reviewers(agent.as_ref(), runner.as_ref(), None)?;
            }
        }
        Ok(())
    }

    pub(crate) fn named(&self, agent: &str, runner: Option<&RunnerId>) -> Result<Vec<Contender>, Problem> {
        let agent = self.named_agent(agent)?;
        let runners = match runner {
            // Naming both is the user's word that this runner can play this agent.
            Some(id) => vec![(id, self.runner(id)?)],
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

    fn contenders(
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
        runners: &[(&RunnerId, &Runner)],
    ) -> Result<Vec<Contender>, (String, Problem)> {
        let Fitting { agent, fit, why } = fitting;
        let (mut usable, mut lack) = (Vec::new(), None);
        for &(id, runner) in runners {
            match adapters::missing(&self.options.env, runner, &self.project.dir) {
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
    pub(crate) fn runners_for(&self, agent: &Agent, only: Option<&RunnerId>) -> Vec<(&RunnerId, &Runner)> {
        let allowed = self.runners().iter().filter(|(id, runner)| {
            // A remote agent is what it is: no local model can play it.
            let plays_any = runner.is_general() && agent.url.is_none();
            agent.runner.as_ref().map_or(plays_any, |own| own == id) && only.is_none_or(|only| only == id)
        });
        let mut runners: Vec<_> = allowed.map(|(id, runner)| (id, runner)).collect();
        runners.sort_by_key(|(_, runner)| agent.model.is_none() || runner.model != agent.model);
        runners
    }

    /// The agents that fit, among those that have a runner, or else the fallback.
    async fn fitting(&self, spec: &TaskSpec, notes: &mut Vec<Event>) -> Result<Vec<Fitting<'_>>, Error> {
        let roster = self.roster()?;
        let can_run = |agent: &&Agent| !self.runners_for(agent, spec.runner.as_ref()).is_empty();
        let has_writer = roster.agents().iter().filter(can_run).any(|agent| agent.permissions.write);
        let able = |agent: &&Agent| agent.permissions.write || !(needs_edits(spec) && has_writer);
        let agents: Vec<Agent> = roster.agents().iter().filter(can_run).filter(able).cloned().collect();
        let fallback = roster.fallback(&self.project.config)?.filter(can_run);
        let request = Request {
            position: spec.position.clone(),
            max_results: Some(MAX_AGENTS),
            ..Request::new(&spec.text)
        };
        let (route, warning) = self.route_run(&agents, fallback, &request).await?;
        notes.extend(warning.iter().map(|warning| Event::Warning { text: warning.with_hint() }));

        if route.abstained {
            let how = match (route.candidates.first().map(|nearest| &nearest.agent), &spec.part_of) {
                (Some(agent), None) => format!(", such as the nearest: --agent {agent}"),
                (None, None) => " with --agent".into(),
                (Some(agent), Some(_)) => format!(" in the plan, such as the nearest: `agent = \"{agent}\"`"),
                (None, Some(_)) => " in the plan".into(),
            };
            let nobody = || {
                // A refused task has no notes, and the missing model may be why it was refused.
                let caveat = warning.map(|warning| format!("\n{warning}")).unwrap_or_default();
                Problem::new(format!(
                    "no agent fits this task, and no fallback agent can run, so nothing was run{caveat}"
                ))
                .hint(format!(
                    "name an agent{how}; or set `general = true` on a runner that can take any work"
                ))
            };
            let agent = fallback.ok_or_else(|| Error::Refused(nobody()))?;
            return Ok(vec![Fitting { agent, fit: 1.0, why: "no other agent fits".into() }]);
        }
        let fitting =
            route.candidates.into_iter().enumerate().filter(|(rank, candidate)| *rank == 0 || candidate.fits);
        let fitting = fitting.map(|(rank, candidate)| {
            let why = if rank == 0 { route.reason.clone() } else { candidate.reason };
            Ok(Fitting { agent: roster.get(candidate.agent.as_str())?, fit: candidate.score, why })
        });
        fitting.collect()
    }

    pub(crate) fn check_runners(
        &self,
        only: Option<&RunnerId>,
        notes: &mut Vec<Event>,
    ) -> Result<(), Problem> {
        let (config, runners) = (&self.project.config, self.runners());
        if runners.is_empty() {
            return Err(no_runner());
        }
        if config.runners.is_empty() {
            config.check_runner_names(runners.iter().map(|(id, _)| id))?;
            let names: Vec<&str> = runners.iter().map(|(id, _)| id.as_str()).collect();
            notes.push(Event::Notice { text: format!("runners found on PATH: {}", names.join(", ")) });
        }
        only.map_or(Ok(()), |id| self.runner(id).map(drop))
    }
}

/// Whether the task's own checks can only be met by changing files. A position is the user's word that
/// its holders are wanted all the same.
fn needs_edits(spec: &TaskSpec) -> bool {
    spec.position.is_none() && !spec.checks.is_empty() && !spec.tests_answer()
}

pub(crate) fn no_runner() -> Problem {
    Problem::new(
        "there is no runner: none is configured, and none of claude, codex, gemini and opencode is on PATH",
    )
    .hint(
        "install one, for example with `npm install -g @anthropic-ai/claude-code`, \
         or run `callboard init` and define a runner in callboard.toml",
    )
}
