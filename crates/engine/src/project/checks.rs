//! The checks, set-up and rubrics that the config names, or that are usual for the project.

use std::num::NonZeroU32;

use callboard_core::learning::Effort;
use callboard_core::problem::Location;
use callboard_core::rubric::{Rubric, Source};
use callboard_core::text::is_slip;
use callboard_core::{Check, Problem};
use callboard_runners::checks;

use super::Project;

impl Project {
    /// The config's check of that name, or else a check that runs `text` as a command.
    pub(crate) fn resolve_check(&self, text: &str) -> Result<Check, Problem> {
        let config = &self.config;
        if let Some(entry) = config.checks.get(text) {
            let check = entry.to_check(text, &self.root);
            return check.map_err(|problem| problem.at(config.locate(&["checks", text])));
        }
        // Run as a command, a mistyped name would fail every attempt, and count against each agent.
        let is_word = !text.contains(char::is_whitespace);
        match config.checks.keys().find(|name| is_word && is_slip(text, name)) {
            Some(name) => Err(Problem::new(format!("the config has no check `{text}`"))
                .hint(format!("did you mean `{name}`? For a program of that name, write `env {text}`"))),
            None => Ok(Check::run(text)),
        }
    }

    /// The config's check of that name. Unlike [`Self::resolve_check`] it never takes the name for a command.
    pub(crate) fn named_check(&self, name: &str) -> Result<callboard_core::Check, Problem> {
        let known = &self.config.checks;
        if known.contains_key(name) {
            return self.resolve_check(name);
        }
        let problem = Problem::new(format!("the config has no check `{name}`"))
            .hint("define it as [checks.NAME] in callboard.toml");
        Err(problem.suggest(name, known.keys().map(String::as_str)))
    }

    /// The config's default checks or, if it has no checks at all, the project's usual test commands.
    pub(crate) fn default_checks(&self) -> Result<Vec<Check>, Problem> {
        let entries = &self.config.checks;
        if entries.is_empty() {
            return Ok(self.usual().checks.into_iter().map(Check::run).collect());
        }
        entries
            .iter()
            .filter(|(_, entry)| entry.is_default())
            .map(|(name, _)| self.resolve_check(name))
            .collect()
    }

    /// The config's set-up command, or else the project's usual one. An empty one turns set-up off.
    pub(crate) fn default_setup(&self) -> Option<String> {
        let setup = self.config.workspace.setup.clone().or_else(|| self.usual().setup);
        setup.filter(|command| !command.trim().is_empty())
    }

    /// The limit on attempts for a task that was given none.
    pub(crate) fn usual_attempts(&self, effort: Effort, is_race: bool) -> NonZeroU32 {
        if is_race { NonZeroU32::MIN } else { self.config.limits.attempts.unwrap_or(effort.attempts()) }
    }

    /// The config's rubric of that name, or `daws`. Being named, it gates at its pass mark.
    pub(crate) fn rubric(&self, name: &str) -> Result<Rubric, Problem> {
        let config = &self.config;
        let rubric = config.rubric(name, &self.root)?;
        validate_criteria(&rubric, |criterion| config.locate(&["rubrics", name, "criteria", criterion]))?;
        Ok(rubric)
    }
}

/// Compiles the criteria's schemas and patterns. `locate` finds a criterion by its name.
pub(crate) fn validate_criteria(
    rubric: &Rubric,
    locate: impl Fn(&str) -> Option<Location>,
) -> Result<(), Problem> {
    for criterion in &rubric.criteria {
        let Source::Test(test) = &criterion.source else { continue };
        if let Some(fault) = checks::fault(test) {
            let (name, rubric) = (&criterion.name, &rubric.name);
            let message = format!("criterion `{name}` of rubric `{rubric}` cannot be used: {fault}");
            return Err(Problem::new(message).at(locate(name)));
        }
    }
    Ok(())
}
