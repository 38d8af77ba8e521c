//! Getting a mark for each criterion of the task's rubric.

use std::io::Read;
use std::path::Path;

use callboard_core::attempt::Receipt;
use callboard_core::check::Test;
use callboard_core::rubric::{Criterion, Facts, Mark, Score, Source};
use callboard_core::runner::Purpose;
use callboard_core::verdict::{Evidence, Review, judge};
use callboard_core::{Attempt, Check, CheckResult, Entrant, Outcome, Permissions};
use callboard_judge::{Control, Examined};
use callboard_roster::system_prompt;
use callboard_runners::adapters::{Call, Failure};
use callboard_runners::checks;
use callboard_runners::process::Cell;
use callboard_runners::workspace::files;

use super::Job;
use super::meter::Log;
use super::verify::{Checking, Entry};
use crate::Error;

/// The most that is read of a test report or of a reviewer's reply.
const MAX_REPORT_BYTES: u64 = 16 << 20;

impl Job<'_> {
    /// The attempt's score. What its reviewers and a gate make of the work is added to `evidence`.
    pub(super) async fn score(
        &self,
        attempt: &mut Attempt,
        entry: Entry<'_>,
        examined: &mut Examined,
        evidence: &mut Evidence,
        log: &mut Log,
    ) -> Result<Score, Error> {
        let rubric = &self.spec.rubric;
        let passed = judge(evidence).outcome().delivers();
        let cell = &self.cell_to_measure_in(attempt, examined).await?;
        // A check may exit with a failure for the sake of tests that are declared to fail.
        let is_excused = passed && evidence.already_failing.is_empty();
        // Work that is verified again is scored on what it took to make.
        let made = attempt
            .reverifies
            .and_then(|number| self.attempts().iter().find(|other| other.number == number).cloned());
        let made = made.as_ref().unwrap_or(attempt);
        // Checks that all exit with success on work that fails have been fooled.
        let are_fooled = !passed && attempt.checks.iter().all(|result| result.passed);
        let facts = Facts {
            checks_passed: attempt
                .checks
                .iter()
                .filter(|result| (result.passed && !are_fooled) || is_excused)
                .count(),
            checks_required: self.spec.checks.len(),
            usage: made.own_usage(),
            seconds: made.seconds,
            retries: entry.retries,
            limits: self.spec.limits,
        };

        let (mut marks, mut approvals) = (Vec::new(), Vec::new());
        for criterion in &rubric.criteria {
            marks.push(match &criterion.source {
                Source::BuiltIn(built_in) => Some(built_in.mark(&facts)),
                Source::Test(test) => {
                    Some(Mark::of_check(&self.measure(attempt, cell, criterion, test.clone()).await?))
                }
                Source::Printed { run } => {
                    let result = self.measure(attempt, cell, criterion, Test::Run(run.clone())).await?;
                    Some(if result.passed {
                        Mark::of_printed(&result.output).unwrap_or_else(Mark::error)
                    } else {
                        Mark::of_check(&result)
                    })
                }
                Source::Junit { run, file } => Some(self.junit(attempt, cell, criterion, run, file).await?),
                Source::Reviewer { .. } if !self.spec.review => None,
                Source::Reviewer { agent, runner, instructions } => {
                    let author = Some(&attempt.entrant);
                    let reviewers = self.engine().reviewers(agent.as_ref(), runner.as_ref(), author)?;
                    if reviewers.is_empty() {
                        None
                    } else if passed {
                        let prompt = self.review_prompt(attempt, instructions.as_deref()).await?;
                        let mark = self.review(attempt, reviewers, criterion, &prompt, log).await?;
                        match &mark {
                            Ok(mark) => approvals.push(mark.value() >= rubric.pass_mark),
                            Err(reason) => drop(evidence.obstacle.get_or_insert_with(|| reason.clone())),
                        }
                        Some(mark.unwrap_or_else(Mark::error))
                    } else {
                        Some(Mark::error("not reviewed, as a required check failed"))
                    }
                }
            });
        }
        let mut marks = marks.into_iter();
        let score = rubric.score(passed, |_| marks.next().flatten());
        if !approvals.is_empty() {
            evidence.review = if approvals.contains(&false) { Review::NotApproved } else { Review::Approved };
        }
        evidence.refusal = score.refusal.clone().filter(|_| passed && evidence.obstacle.is_none());
        Ok(score)
    }

    /// A checkout of the work if any criterion is a command, and an empty cell otherwise.
    async fn cell_to_measure_in(&self, attempt: &Attempt, examined: &mut Examined) -> Result<Cell, Error> {
        if self.spec.rubric.criteria.iter().all(|criterion| criterion.source.command().is_none()) {
            return Ok(Cell::create(
                self.desk.lease.task.clone(),
                self.desk.files(attempt.number).0.join("score"),
                "",
            )?);
        }
        let progress = Checking { job: self, attempt };
        let control = Control { stop: &self.halt.token, progress: &progress };
        Ok(Box::pin(examined.cell(&self.stage.examiner, control)).await?.clone())
    }

    async fn measure(
        &self,
        attempt: &Attempt,
        cell: &Cell,
        criterion: &Criterion,
        test: Test,
    ) -> Result<CheckResult, Error> {
        self.step(attempt, format!("scoring: {}", criterion.name)).await?;
        let check = Check { name: criterion.name.clone(), test, timeout: criterion.timeout };
        let answer = self.desk.files(attempt.number).answer();
        Ok(checks::run(self.spawner, cell, &check, Some(&answer), &self.halt.token).await?)
    }

    async fn junit(
        &self,
        attempt: &Attempt,
        cell: &Cell,
        criterion: &Criterion,
        run: &str,
        file: &str,
    ) -> Result<Mark, Error> {
        // The work may bring a report of its own, or a link in its place: to a test, or out of the checkout.
        let path = cell.dir.join(file);
        let inside = |path: &Path| path.canonicalize().ok().filter(|real| real.starts_with(cell.checkout()));
        if path.parent().and_then(inside).is_some() && (path.is_symlink() || path.is_file()) {
            files::remove(&path)?;
        }
        let result = self.measure(attempt, cell, criterion, Test::Run(run.to_owned())).await?;
        if result.exit_code.is_none() {
            return Ok(Mark::of_check(&result));
        }
        let report = inside(&path).filter(|real| real.is_file()).and_then(|real| read_start(&real));
        let report = report.ok_or_else(|| format!("it wrote no {file}"));
        Ok(report.and_then(|xml| Mark::of_junit(&xml)).unwrap_or_else(Mark::error))
    }

    /// The mark of the first of `reviewers` whose runner is not rate-limited, or why there is none.
    async fn review(
        &self,
        attempt: &mut Attempt,
        reviewers: Vec<Entrant>,
        criterion: &Criterion,
        prompt: &str,
        log: &mut Log,
    ) -> Result<Result<Mark, String>, Error> {
        for reviewer in reviewers {
            if !self.engine().is_held(&reviewer.runner).await?
                && let Some(mark) = self.ask_reviewer(attempt, reviewer, criterion, prompt, log).await?
            {
                return Ok(mark);
            }
        }
        Ok(Err("it was not reviewed, as every reviewer is rate-limited".into()))
    }

    /// Asks in an empty folder and with no tools, and puts the cost on the attempt's receipt. `None`: rate-limited.
    async fn ask_reviewer(
        &self,
        attempt: &mut Attempt,
        reviewer: Entrant,
        criterion: &Criterion,
        prompt: &str,
        log: &mut Log,
    ) -> Result<Option<Result<Mark, String>>, Error> {
        if let Some(spent) = self.spec.limits.exhausted(self.spent()) {
            return Ok(Some(Err(format!("it was not reviewed: {spent}"))));
        }
        let folder = self.desk.files(attempt.number).0.join(format!("review-{}", attempt.reviews.len()));
        let (runner, reply_file) = (self.engine().runner(&reviewer.runner)?, folder.join("reply"));
        let (cell, runner) = self.engine().empty_cell(self.desk.lease.task.clone(), &folder, runner)?;
        let agent = self.engine().roster()?.get(reviewer.agent.as_str())?;
        let system = system_prompt(agent);
        let call = Call {
            runner: &runner,
            agent: &agent.id,
            purpose: Purpose::Review,
            prompt,
            system: system.as_deref(),
            permissions: &Permissions::no_tools(),
            check_commands: &[],
            max_cost: self.budget_left(),
            answer_file: &reply_file,
            mcp: None,
        };
        let halt = self.halt.child();
        let (reply, seconds) = self.metered(attempt, &cell, call, criterion.timeout, &halt, log).await?;
        attempt.usage = attempt.usage + reply.usage;
        attempt.reviews.push(Receipt { entrant: reviewer.clone(), seconds, usage: reply.usage });

        let verdict = Mark::of_review(&read_start(&reply_file).unwrap_or_default());
        Ok(Some(match (halt.reason(), reply.failure) {
            // A verdict that arrived with the bill which broke a limit has been paid for, and stands.
            (Some((outcome, reason)), _) => (verdict.ok().filter(|_| outcome == Outcome::CostExceeded))
                .ok_or_else(|| format!("the reviewer was stopped: {reason}")),
            (None, Some(Failure::RateLimited { reset, message })) => {
                return self.engine().hold(&reviewer.runner, reset, &message).await.map(|()| None);
            }
            (None, Some(failure)) => {
                let reason = format!("the reviewer failed: {}", failure.message());
                self.warn_once(format!("{reason}\nIt runs in an empty folder.")).await?;
                Err(reason)
            }
            (None, None) => verdict,
        }))
    }
}

fn read_start(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path).ok()?.take(MAX_REPORT_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
