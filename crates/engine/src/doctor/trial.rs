//! Running set-up and the checks in a real workspace, as a task would, with no agent.

use callboard_core::log::OrLog;
use callboard_core::text::{excerpt, headline};
use callboard_core::{CheckResult, Error, Problem, TaskId, TaskSpec};

use super::{Finding, Health};
use crate::round::{Services, rehearse};
use crate::watch::Watch;

const SUBJECT: &str = "trial run";

/// It fails only if it is stopped.
pub(crate) async fn try_commands(services: Services<'_>, watch: &Watch) -> Result<Vec<Finding>, Error> {
    let project = services.project;
    // What is wrong with the checks themselves is among the other findings.
    let mut checks = project.default_checks().unwrap_or_default();
    checks.retain(|check| check.command().is_some() && !check.names_answer());
    let setup = project.default_setup();
    if checks.is_empty() && setup.is_none() {
        return Ok(Vec::new());
    }
    let (id, dir) = (TaskId::random(&mut rand::rng()), project.subfolder());
    let specify = async {
        project.check_project()?;
        project.create_state()?;
        let base = project.repo.snapshot(&id, &dir, &project.warm(&dir)).await?;
        Ok(TaskSpec { checks, setup, base, ..TaskSpec::default() })
    };
    let tried = Box::pin(rehearse(services, &id, specify, watch)).await;
    project.repo.release(&id).await.or_log("let go of a trial's base");
    Ok(match tried {
        Ok(results) if results.is_empty() => vec![Finding::new(SUBJECT, Health::Ok, "set-up works")],
        Ok(results) => results.iter().map(describe).collect(),
        Err(error) if watch.stop.is_cancelled() => return Err(error),
        Err(error) => vec![Finding::of(SUBJECT, Health::Error, error.problem())],
    })
}

fn describe(result: &CheckResult) -> Finding {
    let name = headline(&result.name, 100);
    if result.passed {
        return Finding::new(SUBJECT, Health::Ok, format!("`{name}` passes, in {:.1} s", result.seconds));
    }
    let how = if result.timed_out { "times out" } else { "fails" };
    let problem = Problem::new(format!("`{name}` {how}\n{}", excerpt(result.output.trim(), 1000)).trim_end());
    let hint = "if it fails in your folder too, a task can mend that; if not, it may need an ignored file such as .env \
         (`copy` under [workspace]) or a variable (`pass_env` under [sandbox])";
    Finding::of(SUBJECT, Health::Warning, problem.hint(hint))
}
