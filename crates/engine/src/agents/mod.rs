//! The project's agents and runners, which are read when first needed.

mod cards;
mod entrants;
mod identities;
mod models;

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use callboard_board::Clock;
use callboard_core::agent::Format;
use callboard_core::text::{count, headline};
use callboard_core::{Agent, Event, Problem, Runner, RunnerId};
use callboard_roster::{Roster, Sources};
use callboard_runners::adapters;

pub use self::entrants::Nominee;
pub(crate) use self::entrants::{Contender, Fitting};
use crate::project::Project;

pub(crate) struct Agents {
    project: Arc<Project>,
    clock: Clock,
    roster: OnceLock<Result<Roster, Problem>>,
    runners: OnceLock<Vec<(RunnerId, Runner)>>,
}

impl Agents {
    pub fn new(project: Arc<Project>, clock: Clock) -> Self {
        Self { project, clock, roster: OnceLock::new(), runners: OnceLock::new() }
    }

    pub fn roster(&self) -> Result<&Roster, Problem> {
        self.roster.get_or_init(|| self.load_roster(Vec::new())).as_ref().map_err(Problem::clone)
    }

    /// The agents in these files and folders in place of all others, or the project's if there are none.
    pub fn load_roster(&self, only: Vec<PathBuf>) -> Result<Roster, Problem> {
        Roster::load(&self.project.config, &self.sources(only))
    }

    pub fn sources(&self, only: Vec<PathBuf>) -> Sources {
        let env = &self.project.env;
        let moved = [
            (Format::Claude, env.path("CLAUDE_CONFIG_DIR")),
            (Format::Codex, env.path("CODEX_HOME")),
            (Format::Copilot, env.path("COPILOT_HOME")),
            // This variable names a home folder, in which Gemini CLI makes its own.
            (Format::Gemini, env.path("GEMINI_CLI_HOME").map(|home| home.join(".gemini"))),
        ];
        Sources {
            moved: moved.into_iter().filter_map(|(tool, folder)| Some((tool, folder?))).collect(),
            project: self.project.root.clone(),
            home: env.home(),
            config_home: env.folder("XDG_CONFIG_HOME", ".config"),
            only,
            cards: self.card_files(),
        }
    }

    /// One line on the agent files that could not be read, if there are any.
    pub fn broken_files(&self, roster: &Roster) -> Option<String> {
        let mut broken: Vec<_> = roster.skipped().iter().filter(|skipped| skipped.broken).collect();
        broken.dedup_by_key(|skipped| &skipped.path);
        let first = broken.first()?;
        Some(format!(
            "{} cannot be read in full ({}: {}{})",
            count(broken.len(), "agent file"),
            first.path.strip_prefix(&self.project.root).unwrap_or(&first.path).display(),
            headline(&first.cause.message, 100),
            if broken.len() > 1 { "; …" } else { "" },
        ))
    }

    pub fn named_agent(&self, name: &str) -> Result<&Agent, Problem> {
        let agent = self.roster()?.get(name)?;
        if agent.enabled { Ok(agent) } else { Err(Problem::new(format!("agent `{}` is disabled", agent.id))) }
    }

    /// The configured runners in the order written or, if there are none, the vendors' CLIs on PATH.
    pub fn runners(&self) -> &[(RunnerId, Runner)] {
        self.runners.get_or_init(|| match &self.project.config.runners {
            configured if configured.is_empty() => adapters::detect(&self.project.env),
            configured => configured.clone().into_iter().collect(),
        })
    }

    /// The runner of that name, which may be `RUNNER:MODEL`.
    pub fn runner(&self, id: &RunnerId) -> Result<Cow<'_, Runner>, Problem> {
        let named =
            self.runners().iter().find(|(name, _)| name == id).map(|(_, runner)| Cow::Borrowed(runner));
        named
            .or_else(|| Some(Cow::Owned(self.variant(id.as_str())?.runner())))
            .ok_or_else(|| self.no_such_runner(id))
    }

    fn no_such_runner(&self, id: &RunnerId) -> Problem {
        Problem::new(format!("there is no runner `{id}`"))
            .suggest(id.as_str(), self.runners().iter().map(|(name, _)| name.as_str()))
    }

    pub fn check_runners(&self, only: Option<&RunnerId>, notes: &mut Vec<Event>) -> Result<(), Problem> {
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

pub(crate) fn no_runner() -> Problem {
    Problem::new(
        "there is no runner: none is configured, and none of claude, codex, gemini, opencode, copilot, qwen, cline, \
         droid and vibe-acp is on PATH",
    )
    .hint(
        "install one, for example with `npm install -g @anthropic-ai/claude-code`, \
         or run `callboard init` and define a runner in callboard.toml",
    )
}
