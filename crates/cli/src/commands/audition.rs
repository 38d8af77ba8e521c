use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use callboard_core::text::count;
use callboard_core::{Problem, Span, Usd};
use callboard_engine::{AuditionPlan, AuditionReport, AuditionRequest, Engine, Error};
use clap::Args;
use serde_json::json;

use super::Ended;
use crate::failure::{Exit, Failure};
use crate::progress::Progress;
use crate::render;
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Audition {
    /// An entrant, as AGENT or AGENT@RUNNER [default: the standard agent on each runner, and each agent with its own]
    #[arg(long = "agent", value_name = "ID[@RUNNER]")]
    agents: Vec<String>,
    /// A model for the standard agent to enter with, as its vendor spells it, or as RUNNER:MODEL
    #[arg(long = "model", value_name = "NAME")]
    models: Vec<String>,
    /// How many tasks to find
    #[arg(long, value_name = "N", default_value_t = AuditionRequest::default().commits)]
    commits: NonZeroUsize,
    /// How many of the newest commits to look among
    #[arg(long, value_name = "N", default_value_t = AuditionRequest::default().depth)]
    depth: u32,
    /// List the tasks and the most that they may cost, and call no agent
    #[arg(long)]
    dry_run: bool,
    /// Only list the newest commits that change both code and tests, and run no test
    #[arg(long, conflicts_with_all = ["dry_run", "report", "show", "export"])]
    candidates: bool,
    /// Start without asking
    #[arg(short, long)]
    yes: bool,
    /// Write the results as a table for `eval replay`
    #[arg(long, value_name = "FILE", conflicts_with = "dry_run")]
    export: Option<PathBuf>,
    /// Only print the latest audition's report
    #[arg(long, conflicts_with_all = ["dry_run", "agents", "models"])]
    report: bool,
    /// Only print one task of the latest audition, with the maintainer's diff and each entrant's
    #[arg(long, value_name = "COMMIT", conflicts_with_all = ["dry_run", "agents", "models", "report", "export"])]
    show: Option<String>,
    /// The most dollars for all attempts, with those that an earlier run has made at these tasks
    #[arg(long, value_name = "USD", default_value_t = AuditionRequest::default().budget)]
    budget: Usd,
    /// The most dollars for each attempt [default: $5, or the config's limit if that is lower]
    #[arg(long, value_name = "USD")]
    max_cost: Option<Usd>,
    /// How long each attempt's agent may run [default: the config's]
    #[arg(long, value_name = "TIME")]
    timeout: Option<Span>,
    /// A command that runs the tests, or a check's name in the config [default: the config's, or the usual tests]
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    /// Prepare each checkout with this command; '' for none
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// How many agents work at once
    #[arg(short, long, value_name = "N", default_value_t = AuditionRequest::default().jobs)]
    jobs: NonZeroUsize,
    /// Give every task to every entrant, even one that is clearly behind
    #[arg(long)]
    all: bool,
    /// Run each commit's tests again, whatever an earlier search has found
    #[arg(long)]
    refresh: bool,
    /// Pay for every attempt anew, in place of the results that there are
    #[arg(long)]
    again: bool,
}

impl Audition {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        if self.report || self.show.is_some() {
            let none = || {
                Error::NotFound(
                    Problem::new("there has been no audition")
                        .hint("`callboard audition --dry-run` shows what one would do"),
                )
            };
            let report = engine.audition_report().await?.ok_or_else(none)?;
            return match &self.show {
                Some(commit) => show(terminal, &report, commit),
                None => self.finish(terminal, report),
            };
        }
        if self.candidates {
            let candidates = engine.audition_candidates(&self.request(engine)?).await?;
            let lines =
                candidates.iter().map(|it| format!("{:.10}  {}\n", it.commit, render::clean(&it.subject)));
            return terminal.finish(&candidates, || lines.collect());
        }
        let can_ask = io::stdin().is_terminal() && io::stderr().is_terminal();
        if !self.yes && !self.dry_run && !can_ask {
            let problem =
                Problem::new("an audition pays for many attempts, and there is no terminal to ask at");
            return Err(problem
                .hint("see what it may cost with --dry-run, and agree to that with --yes")
                .into());
        }
        // A mistyped folder must not be found out only after all is paid for.
        if let Some(folder) = self
            .export
            .as_deref()
            .and_then(Path::parent)
            .filter(|it| !it.as_os_str().is_empty() && !it.is_dir())
        {
            return Err(Problem::new(format!("there is no folder {} to export to", folder.display())).into());
        }

        let progress = Progress::of_many(terminal);
        let watch = progress.watch()?;
        let failure =
            |error| if progress.interrupted() { Failure::Interrupted(error) } else { Failure::Engine(error) };
        let plan = engine.plan_audition(self.request(engine)?, &watch).await.map_err(failure)?;
        if self.dry_run || plan.audition.tasks.is_empty() {
            terminal.print(&as_json(&plan), || render::audition::plan(&plan))?;
            return Ok(if plan.audition.tasks.is_empty() { Exit::NotAchieved } else { Exit::Success });
        }
        terminal.line(&format!("\n{}", render::audition::plan(&plan)));
        if !self.yes
            && plan.attempts_left > 0
            && watch.stop.run_until_cancelled(terminal.confirms("Start?")).await != Some(true)
        {
            return Ok(if progress.interrupted() { Exit::Interrupted } else { Exit::NotAchieved });
        }
        let report = engine.run_audition(plan, &watch).await.map_err(failure)?;
        terminal.line("");
        let has_results = report.entrants.iter().any(|standing| standing.tried > 0);
        self.finish(terminal, report)?;
        if progress.interrupted() {
            let command = if self.again { "the same command without --again" } else { "the same command" };
            terminal.note(&format!("{command} goes on from here, and pays for no result twice"));
            return Ok(Exit::Interrupted);
        }
        Ok(if has_results { Exit::Success } else { Exit::NotAchieved })
    }

    fn request(&self, engine: &Engine) -> Result<AuditionRequest, Error> {
        let mut request = AuditionRequest::default();
        request.entrants = self.agents.iter().map(|name| engine.nominee(name)).collect();
        for model in &self.models {
            let mut nominee = engine.nominee(callboard_engine::STANDARD);
            nominee.runner = Some(engine.runner_with_model(model, None, None)?);
            request.entrants.push(nominee);
        }
        let checks =
            self.checks.iter().map(|text| engine.resolve_check(text)).collect::<Result<Vec<_>, _>>()?;
        (request.checks, request.setup) =
            (Some(checks).filter(|checks| !checks.is_empty()), self.setup.clone());
        (request.commits, request.depth, request.budget, request.jobs) =
            (self.commits, self.depth, self.budget, self.jobs);
        (request.limits.max_cost, request.limits.timeout) = (self.max_cost, self.timeout);
        (request.keeps_all, request.refreshes, request.tries_again) = (self.all, self.refresh, self.again);
        Ok(request)
    }

    fn finish(&self, terminal: &Terminal, report: AuditionReport) -> Ended {
        if let Some(file) = &self.export {
            let table = report.replay_table();
            std::fs::write(file, String::from_iter(table.iter().map(|line| format!("{line}\n"))))
                .map_err(Error::io("write", file))?;
            if table.len() < report.tasks.len() {
                let missing = count(report.tasks.len() - table.len(), "task");
                terminal.warn(&format!(
                    "the table lacks {missing} that not every entrant has tried; --all has them do so"
                ));
            }
        }
        let report = report.without_diffs();
        terminal.finish(&report, || render::audition::report(terminal, &report))
    }
}

fn as_json(plan: &AuditionPlan) -> serde_json::Value {
    let mut audition = plan.audition.clone();
    audition.tasks.iter_mut().for_each(|task| task.diff.clear());
    json!({
        "tasks": audition.tasks,
        "entrants": Vec::from_iter(audition.entrants.iter().map(|it| &it.entrant)),
        "passed_over": audition.passed_over,
        "caveats": audition.caveats,
        "attempts": plan.attempts_left,
        "max_cost_usd": plan.most_cost,
        "likely_cost_usd": plan.likely_cost,
        "results_kept": plan.results_kept,
    })
}

fn show(terminal: &Terminal, report: &AuditionReport, commit: &str) -> Ended {
    let task = report.tasks.iter().find(|task| task.commit.starts_with(commit)).ok_or_else(|| {
        Error::NotFound(
            Problem::new(format!("the latest audition has no task `{commit}`"))
                .hint("`callboard audition --report` lists them"),
        )
    })?;
    let attempts = Vec::from_iter(report.attempts.iter().filter(|it| it.commit == task.commit));
    terminal.finish(&json!({"task": task, "attempts": attempts}), || render::audition::task(task, &attempts))
}
