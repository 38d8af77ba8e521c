//! One line of attempts, each told how those before it failed.

use callboard_core::attempt::Verdict;
use callboard_core::learning::Trial;
use callboard_core::runner::Hold;
use callboard_core::task::Pick;
use callboard_core::text::count;
use callboard_core::{Attempt, Outcome};

use super::Job;
use crate::Error;
use crate::choice::Turn;
use crate::lineup::Contender;

impl Job<'_> {
    /// Makes attempts from among `contenders` until one delivers. If none does, says why it gave up.
    pub(super) async fn lane(&self, contenders: &[Contender]) -> Result<String, Error> {
        let result = self.make_attempts(contenders).await;
        if let Err(error) = &result {
            self.halt.raise(Outcome::Cancelled, error.to_string());
        }
        result
    }

    async fn make_attempts(&self, contenders: &[Contender]) -> Result<String, Error> {
        let limits = &self.spec.limits;
        let chooser = self.engine().chooser(self.spec, contenders).await?;
        let mut failed = self.rejected();
        let mut made: Vec<Attempt> = Vec::new();
        loop {
            let used = made.iter().filter(|attempt| attempt.counts()).count();
            let left = limits.attempts.get().saturating_sub(used as u32);
            if left == 0 {
                return Ok(format!("no attempt passed, in {}", count(used, "attempt")));
            }
            if let Some(reason) =
                self.halt.reason().map(|(_, reason)| reason).or_else(|| limits.exhausted(self.spent()))
            {
                return Ok(reason);
            }
            let holds = self.desk.store.holds(self.engine().now()).await?;
            let turn = Turn { failed: &failed, attempts_left: left };
            let contender = match free(contenders, &made, &holds).and_then(|free| chooser.choose(&free, turn))
            {
                Ok(contender) => contender,
                Err(reason) => {
                    if self.spec.race.is_some() && made.is_empty() {
                        self.warn_once(format!("{} sits the race out: {reason}", contenders[0].entrant))
                            .await?;
                    }
                    return Ok(reason);
                }
            };

            let mut attempt = self.begin(contender.entrant.clone(), chooser.why(contender), None).await?;
            self.attempt(&mut attempt, contender, &made).await?;
            let over = self.settle(&mut attempt, used, left);
            self.finish(&attempt).await?;
            if over {
                return Ok(attempt.detail.unwrap_or_default());
            }
            failed.extend(Trial::of(&attempt));
            made.push(attempt);
        }
    }

    /// Applies the rules of a race to an attempt that has its own outcome. Says whether the lane is over.
    fn settle(&self, attempt: &mut Attempt, used: usize, left: u32) -> bool {
        let Some(outcome) = attempt.outcome else { return false };
        let Some(race) = &self.spec.race else { return outcome.delivers() };
        let wins = outcome == Outcome::Passed || (outcome.delivers() && self.spec.checks.is_empty());
        if race.pick == Pick::First && wins {
            // Raising the halt is the one write that decides the race, however close it was.
            let first = self.halt.raise_first(Outcome::CompetitorWon, format!("{} won", attempt.entrant));
            if let (false, Some((Outcome::CompetitorWon, detail))) = (first, self.halt.reason()) {
                attempt.end(Outcome::CompetitorWon, detail);
                (attempt.score, attempt.scoring) = (None, None);
            }
        }
        let may_retry = matches!(outcome, Outcome::CheckFailed | Outcome::NoChange | Outcome::RunnerError);
        if may_retry && attempt.counts() && left == 1 && used > 0 {
            let last = attempt.detail.as_deref().unwrap_or(outcome.as_str());
            attempt.end(
                Outcome::AttemptsExceeded,
                format!("used all {} of its attempts; in the last, {last}", used + 1),
            );
        }
        !may_retry
    }

    /// The work of earlier rounds that the user turned down.
    fn rejected(&self) -> Vec<Trial> {
        let attempts = self.attempts();
        let rejected =
            attempts.iter().filter(|attempt| matches!(attempt.verdict, Some(Verdict::Rejected { .. })));
        rejected.map(|attempt| Trial::new(attempt, false)).collect()
    }
}

/// The contenders whose runners can be asked, or why there is none.
fn free<'c>(
    contenders: &'c [Contender],
    made: &[Attempt],
    holds: &[Hold],
) -> Result<Vec<&'c Contender>, String> {
    let obstacle = |contender: &Contender| {
        let runner = &contender.entrant.runner;
        let held = holds.iter().find(|hold| hold.runner == *runner);
        let held = held
            .map(|hold| format!("{runner} is rate-limited until {}", hold.until.strftime("%F %H:%M:%S UTC")));
        // A runner that gave no chance in this round is not asked again, even if its hold was brief.
        let refusal = made.iter().find(|attempt| attempt.entrant.runner == *runner && !attempt.counts());
        held.or_else(|| Some(format!("{runner}: {}", refusal?.detail.as_deref().unwrap_or("cannot be used"))))
    };
    let free: Vec<&Contender> = contenders.iter().filter(|contender| obstacle(contender).is_none()).collect();
    if free.is_empty() {
        let mut obstacles: Vec<String> = contenders.iter().filter_map(obstacle).collect();
        obstacles.sort();
        obstacles.dedup();
        return Err(format!("no runner is available: {}", obstacles.join("; ")));
    }
    Ok(free)
}
