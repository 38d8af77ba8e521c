//! Finding out whether a check fails on the base only because the checkout lacks something that the user's folder has.
//!
//! A base may well fail for the reason that the task is about, so a suspicion is not enough to stop a task. The check is
//! run again with all that it may have lacked, and a lack counts only if that run goes differently.

use callboard_core::Problem;
use callboard_core::verdict::{CheckRun, Scope, TestStatus};
use callboard_runners::Error;
use callboard_runners::diagnosis::{Lack, explain, supply, suspects};
use callboard_runners::workspace::files;

use crate::{Control, Examiner, check};

const MAX_ROUNDS: usize = 4;
/// With more lacks than this, they are not left out one by one to see which are needed.
const MAX_LEFT_OUT: usize = 8;

impl Examiner {
    /// What `command` may have lacked, by its `output` on the base.
    pub(crate) async fn suspects(&self, command: &str, output: &str) -> Vec<Lack> {
        let Some(template) = self.checkouts.template().await else { return Vec::new() };
        suspects(&self.checkouts.recipe().spawner, &template.checkout.cell, command, output)
    }

    /// What the check number `index` lacks to get further than it did in `failed`, starting from the `suspects`.
    pub(crate) async fn confirm(
        &self,
        index: usize,
        failed: &CheckRun,
        mut suspects: Vec<Lack>,
        control: Control<'_>,
    ) -> Result<Vec<Lack>, Error> {
        control.progress.step("finding out why the base fails".into()).await;
        let (mut given, mut lacks, mut last) = (Vec::new(), Vec::new(), failed.clone());
        // One lack can hide the next.
        for _ in 0..MAX_ROUNDS {
            given.extend_from_slice(&suspects);
            let Some((run, next)) = self.try_with(index, &given, control).await? else {
                return Ok(Vec::new());
            };
            lacks.extend(confirmed(suspects, &last, &run));
            (last, suspects) = (run, next);
            if suspects.is_empty() {
                break;
            }
        }
        if !is_better(&last, failed) || given.len() > MAX_LEFT_OUT {
            return Ok(lacks);
        }
        // The user is not to hand an agent more than the check needs.
        for lack in given.clone() {
            let others = Vec::from_iter(given.iter().filter(|other| **other != lack).cloned());
            if !others.is_empty()
                && self
                    .try_with(index, &others, control)
                    .await?
                    .is_some_and(|(run, _)| !is_better(&last, &run))
            {
                given = others;
            }
        }
        Ok(given)
    }

    /// Runs the check in a new checkout that has the `lacks`. Gives what else it may lack too, or `None` if it was stopped.
    async fn try_with(
        &self,
        index: usize,
        lacks: &[Lack],
        control: Control<'_>,
    ) -> Result<Option<(CheckRun, Vec<Lack>)>, Error> {
        let (root, tree) = (self.folder.join("diagnosis"), self.checkouts.base_tree());
        let mut cell = self.checkouts.make(root, tree, control.stop).await?.cell;
        let mut spawner = self.checkouts.recipe().spawner.clone();
        supply(lacks, &mut spawner, &mut cell)?;
        let check = &self.standard.checks[index];
        // A check may need what an earlier one builds.
        for earlier in &self.standard.checks[..index] {
            check::run(&spawner, &cell, earlier, Scope::All, None, control.stop).await?;
        }
        let run = check::run(&spawner, &cell, check, Scope::All, None, control.stop).await?;
        let mut next = suspects(&spawner, &cell, check.command().unwrap_or_default(), &output_of(&run));
        next.retain(|lack| !run.result.passed && !lacks.contains(lack));
        files::remove_tree(cell.root).await?;
        Ok((!control.stop.is_cancelled()).then_some((run, next)))
    }

    /// Names the `lacks`, with the lines that mend them as the hint. `None` if there are none.
    pub(crate) async fn explain(&self, lacks: &[Lack]) -> Option<Problem> {
        let template = self.checkouts.template().await.filter(|_| !lacks.is_empty())?;
        Some(explain(lacks, &self.checkouts.recipe().spawner, &template.checkout.cell))
    }
}

/// All that a failed run printed, with the output of its tests first.
pub(crate) fn output_of(run: &CheckRun) -> String {
    let of_tests = run.report.iter().flat_map(|report| {
        let failed = report.tests.values().filter(|test| test.status == TestStatus::Failed);
        failed.map(|test| &test.output).chain(report.unloaded.values())
    });
    Vec::from_iter(of_tests.chain([&run.result.output]).map(|text| text.trim())).join("\n")
}

fn confirmed(suspects: Vec<Lack>, before: &CheckRun, after: &CheckRun) -> Vec<Lack> {
    let (said, says) = (output_of(before), output_of(after));
    let (answered, others): (Vec<Lack>, Vec<Lack>) =
        suspects.into_iter().partition(|lack| lack.mentions_in(&says) < lack.mentions_in(&said));
    if is_better(after, before) {
        return if answered.is_empty() { others } else { answered };
    }
    // It still fails. Then a lack counts if the check had ended on it, and not if it had only warned of it.
    let is_about_one = |line: &str| answered.iter().any(|lack| lack.mentions_in(line) > 0);
    let has_ended_on_it = said.lines().last().is_some_and(is_about_one);
    let fails_otherwise = before.result.exit_code != after.result.exit_code
        || words(said.lines().filter(|line| !is_about_one(line))) != words(says.lines());
    if has_ended_on_it || fails_otherwise { answered } else { Vec::new() }
}

fn is_better(run: &CheckRun, other: &CheckRun) -> bool {
    let has_fewer_failures = failures(run).zip(failures(other)).is_some_and(|(its, others)| its < others);
    !other.result.passed && (run.result.passed || has_fewer_failures)
}

/// How many tests fail, where the run tells. A suite that does not load hides any number.
fn failures(run: &CheckRun) -> Option<(usize, usize)> {
    let report = run.report.as_ref()?;
    Some((
        report.unloaded.len(),
        report.tests.values().filter(|test| test.status == TestStatus::Failed).count(),
    ))
}

/// The words of some output that do not differ from run to run, as times and paths do.
fn words<'t>(lines: impl Iterator<Item = &'t str>) -> std::collections::BTreeSet<&'t str> {
    lines.flat_map(str::split_whitespace).filter(|word| word.chars().all(char::is_alphabetic)).collect()
}
