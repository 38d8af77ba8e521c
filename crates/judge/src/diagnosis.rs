//! Finding out whether a check fails on the base only because the checkout lacks something that the user's folder has.
//!
//! A base may well fail for the reason that the task is about, so a suspicion is not enough to stop a task. The check is
//! run again with all that it may have lacked, and a lack counts only if that run goes differently.

use callboard_core::Problem;
use callboard_core::verdict::{CheckRun, Scope, TestStatus};
use callboard_runners::Error;
use callboard_runners::diagnosis::{Lack, suspects};
use callboard_runners::workspace::files;

use crate::{Control, Examiner, check};

impl Examiner {
    /// What `command` may have lacked, by its `output` on the base.
    pub(crate) async fn suspects(&self, command: &str, output: &str) -> Vec<Lack> {
        let Some(template) = self.checkouts.template().await else { return Vec::new() };
        suspects(&self.checkouts.recipe().spawner, &template.checkout.cell, command, output)
    }

    /// Those of the `suspects` without which the check number `index` cannot get further than it did in `failed`.
    pub(crate) async fn confirm(
        &self,
        index: usize,
        failed: &CheckRun,
        suspects: Vec<Lack>,
        control: Control<'_>,
    ) -> Result<Vec<Lack>, Error> {
        control.progress.step("finding out why the base fails".into()).await;
        let (root, tree) = (self.folder.join("diagnosis"), self.checkouts.base_tree());
        let mut cell = self.checkouts.make(root, tree, control.stop).await?.cell;
        let mut spawner = self.checkouts.recipe().spawner.clone();
        suspects.iter().try_for_each(|lack| lack.supply(&mut spawner, &mut cell))?;
        let mut supplied = None;
        // A check may need what an earlier one builds.
        for check in &self.standard.checks[..=index] {
            supplied = Some(check::run(&spawner, &cell, check, Scope::All, None, control.stop).await?);
        }
        files::remove_tree(cell.root).await?;
        let supplied = supplied.filter(|_| !control.stop.is_cancelled());
        Ok(supplied.map(|supplied| confirmed(suspects, failed, &supplied)).unwrap_or_default())
    }

    /// Names the `lacks`, with the lines that mend them as the hint. `None` if there are none.
    pub(crate) async fn explain(&self, lacks: &[Lack]) -> Option<Problem> {
        let template = self.checkouts.template().await.filter(|_| !lacks.is_empty())?;
        let explain = |lack: &Lack| lack.explain(&self.checkouts.recipe().spawner, &template.checkout.cell);
        let (needs, mut cures): (Vec<String>, Vec<String>) =
            lacks.iter().map(explain).map(|it| (it.message, it.hint.unwrap_or_default())).unzip();
        cures.dedup();
        Some(Problem::new(needs.join("; and ")).hint(cures.join("; and ")))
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
    let mentions = |text: &str, lack: &Lack| text.matches(&lack.mention()).count();
    let (answered, others): (Vec<Lack>, Vec<Lack>) =
        suspects.into_iter().partition(|lack| mentions(&says, lack) < mentions(&said, lack));
    if after.result.passed
        || failures(after).zip(failures(before)).is_some_and(|(after, before)| after < before)
    {
        return if answered.is_empty() { others } else { answered };
    }
    // It still fails. Then a lack counts if the check had ended on it, and not if it had only warned of it.
    let is_about_one = |line: &str| answered.iter().any(|lack| line.contains(&lack.mention()));
    let has_ended_on_it = said.lines().last().is_some_and(is_about_one);
    let fails_otherwise = before.result.exit_code != after.result.exit_code
        || words(said.lines().filter(|line| !is_about_one(line))) != words(says.lines());
    if has_ended_on_it || fails_otherwise { answered } else { Vec::new() }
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
