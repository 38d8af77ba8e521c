//! One run of one check, with results by test where its runners give them.

use std::fs;
use std::path::Path;

use callboard_core::text::{count, headline};
use callboard_core::verdict::{CheckRun, Report, Scope, Tree};
use callboard_core::{Check, CheckResult};
use callboard_runners::network::Turn;
use callboard_runners::process::{Cell, Program, Role, Spawner};
use callboard_runners::secrets::{self, Mask};
use callboard_runners::workspace::files;
use callboard_runners::{Error, checks};
use tokio_util::sync::CancellationToken;

use crate::reports::{Probe, Selection, Site};

/// Runs `check` in `cell`. `answer` is the file that holds the agent's answer, if the check is to see one.
pub(crate) async fn run(
    spawner: &Spawner,
    cell: &Cell,
    check: &Check,
    scope: Scope,
    answer: Option<&Path>,
    stop: &CancellationToken,
) -> Result<CheckRun, Error> {
    let Some(command) = check.command() else {
        return Ok(CheckRun {
            scope,
            result: checks::run(spawner, cell, check, answer, stop).await?,
            report: None,
        });
    };
    let mut turn = Turn::take(spawner, cell, Role::Check, stop).await?;
    loop {
        let running =
            run_command(spawner, cell, check, checks::program(cell, command, answer)?, scope.clone(), stop);
        if let Some(run) = turn.undisturbed(Box::pin(running)).await? {
            return Ok(run);
        }
    }
}

async fn run_command(
    spawner: &Spawner,
    cell: &Cell,
    check: &Check,
    mut program: Program,
    scope: Scope,
    stop: &CancellationToken,
) -> Result<CheckRun, Error> {
    let (tools, results) = (cell.scratch().join("probes"), cell.root.join("results"));
    let cannot =
        |source| Error::Io { action: format!("collect test results in {}", cell.root.display()), source };
    for folder in [&tools, &results] {
        files::remove(folder)?;
        fs::create_dir_all(folder).map_err(cannot)?;
    }
    let selection = match &scope {
        Scope::All => None,
        Scope::Only(tests) => Some(Selection { tests: tests.clone() }),
    };
    let (checkout, env) = (cell.checkout(), spawner.variables(cell));
    let site = Site { checkout: &checkout, dir: &cell.dir, tools: &tools, results: &results, env: &env };
    let probe = Probe::install(&site, selection.as_ref()).map_err(cannot)?;

    let mask = spawner.mask_in(cell);
    program.env.extend(probe.variables());
    program.write.push(results);
    let result = checks::run_program(spawner, cell, &check.name, program, check.timeout, stop).await?;
    let span = tracing::Span::current();
    let read = move || span.in_scope(|| probe.read().map(|report| masked(report, &mask)));
    let report = tokio::task::spawn_blocking(read).await;
    Ok(CheckRun { scope, result, report: report.map_err(|error| cannot(error.into()))? })
}

/// Hides the secrets in a report. A test's name can hold one too, as the value of a parameter.
fn masked(report: Report, mask: &Mask) -> Report {
    let tests = report.tests.into_iter().map(|(name, mut test)| {
        test.output = mask.hide(&test.output);
        (mask.hide(&name), test)
    });
    Report {
        tests: tests.collect(),
        unloaded: report.unloaded.into_iter().map(|(suite, error)| (suite, mask.hide(&error))).collect(),
        fault: report.fault.map(|fault| mask.hide(&fault)),
    }
}

/// The run to record for a check whose checkout could not be set up.
pub(crate) fn not_set_up(check: &Check, scope: Scope, set_up: &CheckResult) -> CheckRun {
    CheckRun { scope, result: CheckResult { name: check.name.clone(), ..set_up.clone() }, report: None }
}

/// What a run is for, to show while it goes on.
pub(crate) fn describe(check: &Check, tree: Tree, scope: &Scope, is_repeat: bool) -> String {
    let what = match tree {
        Tree::Baseline => "checking the base",
        Tree::Whole => "checking",
        Tree::Regression => "checking with the old tests",
        Tree::Witness => "checking its tests without its code",
        Tree::WithoutExits => "checking without its early exits",
        Tree::Alone => "checking its tests alone",
    };
    let which = match scope {
        Scope::All => String::new(),
        Scope::Only(tests) if tests.is_empty() => " (only its build)".into(),
        Scope::Only(tests) => format!(" ({})", count(tests.len(), "test")),
    };
    format!(
        "{what}{}: {}{which}",
        if is_repeat { " again" } else { "" },
        headline(&secrets::hide_by_shape(&check.name), 80)
    )
}
