//! The project's agents, checks and routing, and changing the config's agents.

use std::path::{Path, PathBuf};

use callboard_core::rubric::Rubric;
use callboard_core::{Agent, Check, Entrant, Error, Problem, Runner, RunnerId};
use callboard_roster::{AgentEntry, Roster, edit};
use callboard_routing::{Case, Evaluation, Options, Router};
use callboard_runners::adapters;
use serde::Serialize;

use super::Engine;
use crate::agents::Nominee;
use crate::routing::Scoring;

/// A runner that can play an agent.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Enforcement {
    pub runner: RunnerId,
    /// The agent's limits that this runner cannot enforce here.
    pub unenforced: Vec<String>,
}

impl Engine {
    /// The config's rubric of that name, or `daws`. Being named, it gates at its pass mark.
    pub fn rubric(&self, name: &str) -> Result<Rubric, Problem> {
        self.project.rubric(name)
    }

    /// The config's check of that name, or else a check that runs `text` as a command.
    pub fn resolve_check(&self, text: &str) -> Result<Check, Problem> {
        self.project.resolve_check(text)
    }

    #[doc(hidden)]
    pub fn roster(&self) -> Result<&Roster, Problem> {
        self.agents.roster()
    }

    /// The agents in these files and folders in place of all others, or the project's if there are none.
    #[doc(hidden)]
    pub fn load_roster(&self, only: Vec<PathBuf>) -> Result<Roster, Problem> {
        self.agents.load_roster(only)
    }

    /// The configured runners in the order written or, if there are none, the vendors' CLIs on PATH.
    #[doc(hidden)]
    pub fn runners(&self) -> &[(RunnerId, Runner)] {
        self.agents.runners()
    }

    /// One line on the agent files that could not be read, if there are any.
    #[doc(hidden)]
    pub fn broken_files(&self, roster: &Roster) -> Option<String> {
        self.agents.broken_files(roster)
    }

    /// The entrant that `name` stands for, as `AGENT` or `AGENT@RUNNER`.
    pub fn nominee(&self, name: &str) -> Nominee {
        self.agents.nominee(name)
    }

    /// The runner that uses `model`, for a request. It is `runner` if one is given, else the agent's own, else the one
    /// that is clearly meant. `model` may also be `RUNNER:MODEL`.
    pub fn runner_with_model(
        &self,
        model: &str,
        runner: Option<&RunnerId>,
        agent: Option<&str>,
    ) -> Result<RunnerId, Problem> {
        self.agents.runner_with_model(model, runner, agent)
    }

    /// Whether a reviewer on another runner could be had for `author`'s work.
    pub fn has_second_runner(&self, author: &Entrant) -> bool {
        let reviewers = self.agents.reviewers(None, None, Some(author)).unwrap_or_default();
        reviewers.iter().any(|reviewer| reviewer.runner != author.runner)
    }

    /// What the config asks for.
    pub fn scoring(&self) -> Result<Scoring, Problem> {
        self.routing().scoring()
    }

    /// Options with no fallback. Their encoder is fetched if need be, and kept for the engine's life.
    ///
    /// If the default model cannot be had they are for `lexical`, and the first caller gets a warning.
    #[doc(hidden)]
    pub async fn router_options(&self, scoring: &Scoring) -> Result<(Options, Option<Problem>), Error> {
        self.routing().router_options(scoring).await
    }

    /// A router for `roster`, with what the history has taught, and any warning of [`Engine::router_options`].
    #[doc(hidden)]
    pub async fn router(
        &self,
        roster: &Roster,
        scoring: &Scoring,
    ) -> Result<(Router, Option<Problem>), Error> {
        self.routing().router(roster, scoring).await
    }

    /// Measures a router for the agents in a file, with nothing from the project's config or history.
    #[doc(hidden)]
    pub async fn evaluate_routing(
        &self,
        agents: &Path,
        cases: &[Case],
        scoring: &Scoring,
    ) -> Result<(Evaluation, Option<Problem>), Error> {
        self.routing().evaluate_routing(agents, cases, scoring).await
    }

    /// The runners that can play `agent`, in the order preferred.
    #[doc(hidden)]
    pub async fn enforcement(&self, agent: &Agent) -> Vec<Enforcement> {
        let sandboxed = self.launcher.spawner().await.is_ok_and(|spawner| spawner.sandbox.is_some());
        let runners = self.agents.runners_for(agent, None).into_iter();
        let runners =
            runners.filter_map(|id| Some((id, self.agents.runner(id).ok()?))).map(|(id, runner)| {
                Enforcement {
                    runner: id.clone(),
                    unenforced: adapters::unenforced(&runner, &agent.permissions, sandboxed),
                }
            });
        runners.collect()
    }

    /// Defines an agent in the project's config, and gives the roster that an engine opened now would have.
    #[doc(hidden)]
    pub fn add_agent(&self, id: &str, entry: &AgentEntry) -> Result<Roster, Problem> {
        let project = &self.project;
        let config = edit::add_agent(&project.config, self.roster()?, &project.config_file(), id, entry)?;
        Roster::load(&config, &self.agents.sources(Vec::new()))
    }

    /// Sets what `changes` has and removes the keys in `unset`. Gives the roster as [`Engine::add_agent`] does.
    #[doc(hidden)]
    pub fn edit_agent(&self, id: &str, changes: &AgentEntry, unset: &[&str]) -> Result<Roster, Problem> {
        let (project, agent) = (&self.project, self.roster()?.get(id)?);
        let config = edit::edit_agent(&project.config, &project.config_file(), agent, changes, unset)?;
        Roster::load(&config, &self.agents.sources(Vec::new()))
    }
}
