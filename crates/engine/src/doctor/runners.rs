//! Whether each runner can take work, and with which version, login and model.

use callboard_core::{Error, Problem, Runner, RunnerId, RunnerKind, TaskId};
use callboard_runners::adapters::{self, SignIn};
use callboard_runners::process::Spawner;
use futures_util::future::join_all;

use super::{Doctor, Finding, Health};
use crate::agents::no_runner;

impl Doctor<'_> {
    pub(super) async fn examine_runners(&self, spawner: &Spawner) -> Result<Vec<Finding>, Error> {
        let runners = self.agents.runners();
        let examined = join_all(runners.iter().map(|(id, runner)| self.examine_runner(spawner, id, runner)));
        let examined = examined.await.into_iter().collect::<Result<Vec<_>, _>>()?;
        if examined.is_empty() {
            return Ok(vec![Finding::of("runners", Health::Error, no_runner())]);
        }
        let none_can_work = examined.iter().all(|(state, _)| state.health == Health::Warning);
        let mut findings: Vec<Finding> =
            examined.into_iter().flat_map(|(state, remarks)| [state].into_iter().chain(remarks)).collect();
        if none_can_work {
            findings.push(Finding::new("runners", Health::Error, "none can take work now"));
        }
        if self.project.config.runners.is_empty() {
            let absent = RunnerKind::VENDORS
                .into_iter()
                .filter(|kind| runners.iter().all(|(_, runner)| runner.kind != *kind));
            findings.extend(absent.map(|kind| Finding::new(kind.as_str(), Health::Note, "not on PATH")));
        }
        Ok(findings)
    }

    /// Gives the runner's state, and remarks that do not keep it from taking work.
    async fn examine_runner(
        &self,
        spawner: &Spawner,
        id: &RunnerId,
        runner: &Runner,
    ) -> Result<(Finding, Vec<Finding>), Error> {
        let subject = &format!("runner {id}");
        let warning = |problem| Ok((Finding::of(subject, Health::Warning, problem), Vec::new()));
        if let Some(problem) = adapters::missing(&self.project.env, runner, &self.project.dir) {
            return warning(problem);
        }
        if let Some(hold) = self.connection.holds().await?.iter().find(|hold| hold.runner == *id) {
            let until = hold.until.strftime("%F %H:%M:%S UTC");
            let problem = Problem::new(format!("rate-limited until {until}: {}", hold.reason));
            return warning(problem.hint("`callboard doctor --clear-holds` lifts this"));
        }
        if runner.kind == RunnerKind::A2a {
            return match self.agents.fetch_card(runner, true).await {
                Ok(card) => Ok((Finding::new(subject, Health::Ok, format!("a2a: {card}")), Vec::new())),
                Err(failure) => warning(Problem::new(format!("a2a: {}", failure.message()))),
            };
        }

        let (_folder, cell, runner) =
            &self.launcher.empty_cell(TaskId::from("doctor"), &self.project.work, runner)?;
        let mut version = None;
        if RunnerKind::VENDORS.contains(&runner.kind) {
            match adapters::probe_version(spawner, cell, runner, &["--version"]).await {
                Ok(found) => version = found,
                Err(why) => return warning(cannot_start(spawner, runner, &why)),
            }
        }
        let identity = adapters::identity(&self.project.env, runner, &self.project.dir);
        let what = describe(runner, version.as_deref(), identity.model.as_deref());
        let state = match adapters::sign_in(spawner, cell, runner).await {
            // An ACP agent gives its name and its version when it opens a session.
            SignIn::Yes(session) if runner.kind == RunnerKind::Acp => {
                version = adapters::version_in(&session);
                let login = identity.login.map(|login| format!(", with {login}")).unwrap_or_default();
                Finding::new(subject, Health::Ok, format!("{what}: {session}{login}"))
            }
            SignIn::Yes(how) => {
                Finding::new(subject, Health::Ok, format!("{what}: {}", identity.login.unwrap_or(how)))
            }
            SignIn::No(remedy) => Finding::of(
                subject,
                Health::Warning,
                Problem::new(format!("{what}: signed out")).hint(remedy),
            ),
            SignIn::Broken(why) => Finding::new(subject, Health::Warning, format!("{what}: {why}")),
            SignIn::Unknown => Finding::new(subject, Health::Ok, format!("{what}: found")),
        };

        let doubt =
            adapters::login_doubt(spawner, runner).map(|doubt| Finding::of(subject, Health::Warning, doubt));
        let versions = version.as_deref().zip(adapters::tested_version(runner));
        let untested = versions.and_then(|(found, tested)| adapters::untested(found, tested));
        let untested = untested.map(|untested| Finding::of(subject, Health::Note, untested));
        Ok((state, doubt.into_iter().chain(untested).collect()))
    }
}

/// Such as "claude 2.1.358, sonnet".
fn describe(runner: &Runner, version: Option<&str>, model: Option<&str>) -> String {
    match (version, model) {
        (Some(version), model) => {
            format!("{} {version}, {}", runner.kind, model.unwrap_or("its default model"))
        }
        (None, Some(model)) => format!("{} {model}", runner.kind),
        (None, None) => runner.kind.to_string(),
    }
}

fn cannot_start(spawner: &Spawner, runner: &Runner, why: &Problem) -> Problem {
    let (place, hint) = match spawner.sandbox {
        Some(_) => {
            (" in the sandbox", "if it starts in your terminal, add its folder to `read` under [sandbox]")
        }
        None => {
            ("", "if it starts in your terminal, add the variables that it needs to the runner's `pass_env`")
        }
    };
    Problem::new(format!("{} cannot start{place}: {}", runner.kind, why.message)).hint(hint)
}
