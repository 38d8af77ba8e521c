//! The one way to build a router, for a run, for a question and for a measurement.

use std::collections::HashMap;
use std::path::Path;
use std::time::Instant;

use callboard_board::on_own_thread;
use callboard_core::{Agent, Error, Problem};
use callboard_roster::{Config, Roster, Sources};
use callboard_routing::{Case, Evaluation, Model, Options, Request, Route, Router, Scorer, evaluate};
use callboard_store::Example;

use crate::connection::Connection;
use crate::models::Models;
use crate::project::Project;

/// How tasks are matched with agents. The default owes nothing to any config.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Scoring {
    pub scorer: Scorer,
    /// A model that is named must be had. `None`: the default one, or `lexical` if that cannot be.
    pub model: Option<Model>,
}

#[derive(Clone, Copy)]
pub(crate) struct Routing<'a> {
    pub project: &'a Project,
    pub connection: &'a Connection,
    pub models: &'a Models,
}

impl Routing<'_> {
    /// Has the project's own board route as the config says, and gives any warning.
    pub async fn load_for_board(&self) -> Result<Option<Problem>, Error> {
        let (options, warning) = self.router_options(&self.scoring()?).await?;
        self.connection.routing.get_or_init(|| options);
        Ok(warning)
    }

    /// `agents`, with the tasks that each has passed and the user's corrections among its examples.
    ///
    /// The fallback gains only corrections. It passes every kind of task that has no specialist yet, and
    /// would keep them all from one that is added later.
    async fn learned_agents(&self, agents: &[Agent]) -> Result<Vec<Agent>, Error> {
        let (config, mut agents) = (&self.project.config, agents.to_vec());
        let Some(board) = self.connection.history().await? else { return Ok(agents) };
        let mut examples: HashMap<_, _> =
            agents.iter_mut().map(|agent| (&agent.id, &mut agent.hints.examples)).collect();
        for Example { agent, text, correction } in board.examples().await? {
            let is_fallback = agent.as_str().eq_ignore_ascii_case(&config.routing.fallback);
            let applies = correction || (config.learning.enabled && !is_fallback);
            if let Some(own) = examples.get_mut(&agent).filter(|own| applies && !own.contains(&text)) {
                own.push(text);
            }
        }
        Ok(agents)
    }

    /// What the config asks for.
    pub fn scoring(&self) -> Result<Scoring, Problem> {
        let (project, settings) = (&self.project, &self.project.config.routing);
        let at = |key| move |problem: Problem| problem.at(project.config.locate(&["routing", key]));
        Ok(Scoring {
            scorer: settings
                .scorer
                .as_deref()
                .map_or(Ok(Scorer::default()), str::parse)
                .map_err(at("scorer"))?,
            model: settings
                .model
                .as_deref()
                .map(|text| self.models.model(text))
                .transpose()
                .map_err(at("model"))?,
        })
    }

    /// Options with no fallback. Their encoder is fetched if need be, and kept for the engine's life.
    ///
    /// If the default model cannot be had they are for `lexical`, and the first caller gets a warning.
    pub async fn router_options(&self, scoring: &Scoring) -> Result<(Options, Option<Problem>), Error> {
        if scoring.scorer != Scorer::Hybrid {
            return Ok((Options { scorer: scoring.scorer, ..Options::default() }, None));
        }
        let (encoder, lack) = self.models.encoder(scoring.model.as_ref()).await?;
        let scorer = if encoder.is_some() { Scorer::Hybrid } else { Scorer::Lexical };
        Ok((Options { scorer, encoder, fallback: None }, lack.map(by_words_alone)))
    }

    /// A router for `roster`, with what the history has taught, and any warning of [`Self::router_options`].
    pub async fn router(
        &self,
        roster: &Roster,
        scoring: &Scoring,
    ) -> Result<(Router, Option<Problem>), Error> {
        let fallback = roster.fallback(&self.project.config)?;
        self.build_router(self.learned_agents(roster.agents()).await?, fallback, scoring).await
    }

    /// Measures a router for the agents in a file, with nothing from the project's config or history.
    pub async fn evaluate_routing(
        &self,
        agents: &Path,
        cases: &[Case],
        scoring: &Scoring,
    ) -> Result<(Evaluation, Option<Problem>), Error> {
        let project = self.project.root.clone();
        let sources = Sources { project, only: vec![agents.to_owned()], ..Sources::default() };
        let roster = Roster::load(&Config::default(), &sources)?;
        // Figures for part of a roster would pass for those of the whole.
        if let Some(skipped) = roster.skipped().first() {
            return Err(skipped.cause.clone().into());
        }
        let (router, warning) = self.build_router(roster.agents().to_vec(), None, scoring).await?;
        let start = Instant::now();
        Ok((evaluate(&router, cases, || start.elapsed())?, warning))
    }

    /// Routes a task that is about to run, and loads the encoder only if that could change who gets it.
    pub async fn route_run(
        &self,
        agents: &[Agent],
        fallback: Option<&Agent>,
        request: &Request,
    ) -> Result<(Route, Option<Problem>), Error> {
        let (scoring, agents) = (self.scoring()?, self.learned_agents(agents).await?);
        let rivals = rivals(&agents, request);
        if scoring.scorer == Scorer::Hybrid && rivals.len() <= 1 {
            let lexical = Scoring { scorer: Scorer::Lexical, model: None };
            let route = self.build_router(agents.clone(), fallback, &lexical).await?.0.route(request);
            // Only a task that would go elsewhere, or nowhere, is worth a second look.
            if rivals.iter().all(|only| route.recommended.as_ref() == Some(&only.id)) {
                return Ok((route, None));
            }
        }
        let (router, warning) = self.build_router(agents, fallback, &scoring).await?;
        Ok((router.route(request), warning))
    }

    pub async fn build_router(
        &self,
        agents: Vec<Agent>,
        fallback: Option<&Agent>,
        scoring: &Scoring,
    ) -> Result<(Router, Option<Problem>), Error> {
        let (options, warning) = self.router_options(scoring).await?;
        let options = Options { fallback: fallback.cloned(), ..options };
        let router = on_own_thread(move || Router::new(&agents, options)).await;
        match router.warning().cloned() {
            Some(failure) if scoring.model.is_some() => Err(failure.into()),
            failure => Ok((router, warning.or(failure.map(by_words_alone)))),
        }
    }
}

/// The agents that the router would rank.
fn rivals<'a>(agents: &'a [Agent], request: &Request) -> Vec<&'a Agent> {
    let routable = agents.iter().filter(|agent| agent.enabled && agent.auto_route);
    let (holders, others): (Vec<_>, Vec<_>) =
        routable.partition(|agent| request.position.is_some() && agent.position == request.position);
    if holders.is_empty() { others } else { holders }
}

fn by_words_alone(cause: Problem) -> Problem {
    let hint = cause
        .hint
        .unwrap_or_else(|| "to do without the model, set `scorer = \"lexical\"` under [routing]".into());
    Problem::new(format!("routing by words alone: {}", cause.message)).hint(hint)
}
