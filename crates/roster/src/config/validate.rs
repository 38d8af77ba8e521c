//! What a config must satisfy beyond its types.

use std::path::{Component, Path};

use callboard_core::team::Charter;
use callboard_core::{Problem, Runner, RunnerId, RunnerKind};

use super::Config;

pub(super) fn check(config: &Config) -> Result<(), Problem> {
    for (id, runner) in &config.runners {
        if id.as_str() == Charter::RUNNER {
            return Err(Problem::new(format!(
                "a runner cannot be named `{id}`, which stands for teams in the history"
            ))
            .at(config.locate(&["runners", id.as_str(), "kind"]))
            .hint("give it another name"));
        }
        if let Some((setting, example)) = missing_setting(runner) {
            return Err(Problem::new(format!(
                "runner `{id}` is of kind `{}`, which needs {setting}",
                runner.kind
            ))
            .at(config.locate(&["runners", id.as_str(), "kind"]))
            .hint(format!("for example: {example}")));
        }
    }
    // With no runner configured, an agent may name one of those that are detected later.
    if !config.runners.is_empty() {
        config.check_runner_names(config.runners.keys())?;
    }
    config.check_rubrics()?;
    crate::entry::check(config)?;
    crate::position::check(config)?;
    let is_host = |host: &&String| {
        !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_*:".contains(c))
    };
    if let Some(wrong) = config.sandbox.hosts.iter().find(|host| !is_host(host)) {
        return Err(Problem::new(format!("`hosts` lists `{wrong}`, which is not a host"))
            .at(config.locate(&["sandbox", "hosts"]))
            .hint("write its name alone, such as `example.com`, `*.example.com` or `example.com:8443`"));
    }
    for folder in config.workspace.warm.iter().flatten() {
        let inside = Path::new(folder).components().all(|part| matches!(part, Component::Normal(_)));
        if folder.is_empty() || !inside {
            return Err(Problem::new(format!(
                "`warm` lists `{folder}`, which is not a folder inside the project"
            ))
            .at(config.locate(&["workspace", "warm"])));
        }
    }
    Ok(())
}

/// The setting that a runner's kind needs and it lacks, with an example.
fn missing_setting(runner: &Runner) -> Option<(&'static str, &'static str)> {
    match runner.kind {
        RunnerKind::Command if runner.command.is_empty() => {
            Some(("a `command`", r#"command = ["cargo", "fmt"]"#))
        }
        RunnerKind::Acp if runner.command.is_empty() => {
            Some(("a `command`", r#"command = ["gemini", "--acp"]"#))
        }
        RunnerKind::A2a if !runner.remote_url().is_some_and(is_web_address) => {
            Some(("a `url` that starts with http:// or https://", r#"url = "https://agent.example.com""#))
        }
        RunnerKind::Openai if runner.base_url.is_none() => {
            Some(("a `base_url`", r#"base_url = "http://localhost:11434/v1""#))
        }
        RunnerKind::Openai if runner.model.is_none() => Some(("a `model`", r#"model = "qwen3""#)),
        _ => None,
    }
}

fn is_web_address(url: &str) -> bool {
    url.starts_with("http://") || url.starts_with("https://")
}

impl Config {
    /// Checks that every runner which an agent, `[review]` or `[usher]` names is one of `known`.
    pub fn check_runner_names<'a>(
        &self,
        known: impl Iterator<Item = &'a RunnerId> + Clone,
    ) -> Result<(), Problem> {
        let agents = self.agents.iter().map(|(id, agent)| {
            (format!("agent `{id}`"), &agent.runner, vec!["agents", id.as_str(), "runner"])
        });
        let review = ("`[review]`".to_owned(), &self.review.runner, vec!["review", "runner"]);
        let usher = [("judge", &self.usher.judge), ("extract", &self.usher.extract)]
            .map(|(key, runner)| ("`[usher]`".to_owned(), runner, vec!["usher", key]));
        for (who, runner, keys) in agents.chain([review]).chain(usher) {
            let Some(runner) = runner else { continue };
            if !known.clone().any(|name| name == runner) {
                return Err(Problem::new(format!("{who} names the runner `{runner}`, which is not defined"))
                    .at(self.locate(&keys))
                    .suggest(runner.as_str(), known.map(RunnerId::as_str)));
            }
        }
        Ok(())
    }
}
