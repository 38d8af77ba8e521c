//! One line of attempts, each told how those before it failed.

use callboard_core::attempt::Verdict;
use callboard_core::learning::Trial;
use callboard_core::runner::Hold;
use callboard_core::task::Pick;
use callboard_core::text::count;
use callboard_core::verdict::is_going_nowhere;
use callboard_core::{Attempt, Outcome};

use super::Job;
use crate::Error;
use crate::choice::{HELD_UNTIL, Turn};
use crate::lineup::Contender;

/// Why a lane has stopped.
pub(crate) enum Lapse {
    /// The round is over, for anyone.
    Final(String),
    /// For now: another worker, or this one later, may carry on.
    Pause(String),
    /// This worker's runners cannot do it.
    Unable(String),
}

impl Job<'_> {
    /// Makes attempts from among `contenders` until one delivers. If none does, says why it gave up.
    pub(super) async fn lane(&self, contenders: &[Contender]) -> Result<Lapse, Error> {
        let result = self.make_attempts(contenders).await;
        if let Err(error) = &result {
            self.halt.raise(Outcome::LeaseLost, error.to_string());
        }
        result
    }

    async fn make_attempts(&self, contenders: &[Contender]) -> Result<Lapse, Error> {
        let (limits, mut starting) = (&self.spec.limits, Some(self.starting.lock().await));
        let chooser = self.engine().chooser(self.spec, contenders).await?;
        let mut failed = self.rejected();
        // Attempts under earlier claims count, so that restarts cannot multiply them. One that was stopped does not.
        let was_made = |attempt: &&Attempt| {
            attempt.round == self.round && attempt.counts() && attempt.outcome != Some(Outcome::Cancelled)
        };
        let used_before = self.attempts()[..self.inherited].iter().filter(was_made).count();
        let mut made: Vec<Attempt> = Vec::new();
        loop {
            let used = made.iter().filter(|attempt| attempt.counts()).count();
            let left = limits.attempts.get().saturating_sub((used_before + used) as u32);
            if left == 0 {
                let is_rework = self.attempts().iter().any(|attempt| attempt.round < self.round);
                let made = count(used_before + used, if is_rework { "more attempt" } else { "attempt" });
                return Ok(Lapse::Final(format!("no attempt passed, in {made}")));
            }
            let spent = || limits.exhausted(self.spent()).or_else(|| self.desk.watch.exhausted());
            if let Some(reason) = self.halt.reason().map(|(_, reason)| reason).or_else(spent) {
                return Ok(Lapse::Final(reason));
            }
            if self.volunteered && used > 0 {
                return Ok(Lapse::Pause("a volunteer's attempt did not pass".into()));
            }
            let holds = self.engine().holds().await?;
            let turn = Turn { failed: &failed, attempts_left: left };
            let choice = free(contenders, &made, &holds)
                .and_then(|free| chooser.choose(&free, turn).map_err(Lapse::Final));
            let contender = match choice {
                Ok(contender) => contender,
                Err(Lapse::Pause(reason)) if self.spec.race.is_some() && made.is_empty() => {
                    self.warn_once(format!("{} sits the race out: {reason}", contenders[0].entrant)).await?;
                    return Ok(Lapse::Pause(reason));
                }
                Err(lapse) => return Ok(lapse),
            };

            let mut attempt = self.begin(contender.entrant.clone(), chooser.why(contender), None).await?;
            drop(starting.take());
            match self.spec.team(&contender.entrant) {
                Some(team) => self.team_attempt(&mut attempt, team).await?,
                None => self.attempt(&mut attempt, contender, &made).await?,
            }
            let over = self.settle(&mut attempt, used, left);
            self.finish(&attempt).await?;
            if over {
                return Ok(Lapse::Final(attempt.detail.unwrap_or_default()));
            }
            if is_going_nowhere(&attempt, &made) {
                let detail = attempt.detail.unwrap_or_default();
                return Ok(Lapse::Final(format!("two attempts came to the same end: {detail}")));
            }
            failed.extend(Trial::of(&attempt));
            made.push(attempt);
        }
    }

    /// Applies the rules of a race to an attempt that has its own outcome. Says whether the lane is over.
    fn settle(&self, attempt: &mut Attempt, used: usize, left: u32) -> bool {
        let Some(outcome) = attempt.outcome else { return false };
        let Some(race) = &self.spec.race else { return outcome.delivers() };
        if race.pick == Pick::First && outcome == Outcome::Passed {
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
) -> Result<Vec<&'c Contender>, Lapse> {
    let obstacle = |contender: &Contender| {
        let agent = &contender.entrant.agent;
        if made.iter().any(|attempt| attempt.entrant.agent == *agent && attempt.edited_in_vain()) {
            return Some(format!("{agent} is read-only, and the task needs an edit"));
        }
        let runner = &contender.entrant.runner;
        let held = holds.iter().find(|hold| hold.runner == *runner);
        let held =
            held.map(|hold| format!("{runner} {HELD_UNTIL} {}", hold.until.strftime("%F %H:%M:%S UTC")));
        // A runner that gave no chance in this round is not asked again, even if its hold was brief.
        let refusal = made.iter().find(|attempt| attempt.entrant.runner == *runner && !attempt.counts());
        held.or_else(|| Some(format!("{runner}: {}", refusal?.detail.as_deref().unwrap_or("cannot be used"))))
    };
    let free: Vec<&Contender> = contenders.iter().filter(|contender| obstacle(contender).is_none()).collect();
    if free.is_empty() {
        let mut obstacles: Vec<String> = contenders.iter().filter_map(obstacle).collect();
        obstacles.sort();
        obstacles.dedup();
        let reason = format!("nobody can go on: {}", obstacles.join("; "));
        let unusable = |contender: &Contender| {
            made.iter()
                .any(|attempt| attempt.entrant.runner == contender.entrant.runner && attempt.runner_unusable)
        };
        return Err(if contenders.iter().all(unusable) {
            Lapse::Unable(reason)
        } else {
            Lapse::Pause(reason)
        });
    }
    Ok(free)
}
