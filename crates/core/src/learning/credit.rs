//! What a task's attempts have earned their entrants, all things considered.

use super::Trial;
use crate::attempt::{Origin, Verdict};
use crate::runner::Purpose;
use crate::{Attempt, Outcome, Task};

/// One piece of an agent's work, with every later verification and verdict of it taken into account.
#[derive(Clone, Debug, PartialEq)]
pub struct Credit<'a> {
    /// The attempt in which the agent ran.
    pub attempt: &'a Attempt,
    /// `None` if the work is no evidence, or none yet.
    pub passed: Option<bool>,
    /// What it adds to the leaderboard's cumulative score.
    pub score: f64,
    /// True of at most one of a task's credits.
    pub won: bool,
}

impl<'a> Credit<'a> {
    /// One for each attempt, in a round that is over, whose agent had its chance.
    pub fn all(task: &'a Task) -> Vec<Self> {
        if task.spec.purpose != Purpose::Work {
            return Vec::new();
        }
        let over = |attempt: &&Attempt| task.status.is_finished() || attempt.round < task.round;
        let ended = task.attempts.iter().filter(over).filter(|attempt| attempt.outcome.is_some());
        let mut credits = Vec::new();
        let mut winners = Vec::new();
        for attempt in ended.clone().filter(|attempt| attempt.origin == Origin::Entrant) {
            // The attempt itself, and then each time that its work was verified again.
            let mut judgings = vec![attempt];
            for later in ended.clone() {
                if judgings
                    .iter()
                    .any(|judging| later.origin == Origin::VerifiedAgain { attempt: judging.number })
                {
                    judgings.push(later);
                }
            }
            let verdict = judgings.iter().rev().find_map(|judging| judging.verdict.as_ref());
            let mut credit = match judgings.last() {
                // Work that a person is asked to review is no mark against its agent: their word decides.
                Some(last) if last.shares_last_resort(&task.attempts) => {
                    let passed = verdict.map(|verdict| *verdict == Verdict::Applied);
                    let score = last.score.filter(|_| passed == Some(true)).unwrap_or(0.0);
                    Self { attempt, passed, score, won: false }
                }
                _ => Self::of(attempt, &judgings, verdict),
            };
            // After a pass the checks would pass any further turn, so only the user's rejection says something of one.
            let has_passed = |earlier: &Attempt| {
                credits.iter().any(|it: &Self| it.attempt.number == earlier.number && it.passed == Some(true))
            };
            if task.lineage(attempt).any(has_passed) && !matches!(verdict, Some(Verdict::Rejected { .. })) {
                (credit.passed, credit.score) = (None, 0.0);
            }
            let is_result = task
                .result()
                .is_some_and(|result| task.lineage(result).any(|it| it.number == attempt.number));
            if credit.passed == Some(true) && (is_result || verdict == Some(&Verdict::Applied)) {
                winners.push((!is_result, credits.len()));
            }
            if attempt.counts() || credit.passed.is_some() {
                credits.push(credit);
            }
        }
        if let Some((_, winner)) = winners.into_iter().min() {
            credits[winner].won = true;
        }
        credits
    }

    /// `judgings` are the attempt and each later verification of its work. The latest pass or failure decides.
    fn of(attempt: &'a Attempt, judgings: &[&Attempt], verdict: Option<&Verdict>) -> Self {
        // Work that was cut short through no fault of its agent can gain from a check, and cannot lose.
        let cut_short = Trial::of(attempt).is_none() && !attempt.outcome.is_some_and(Outcome::delivers);
        let decisive = judgings.iter().rev().find_map(|judging| {
            let passed = Trial::passes(judging, verdict)?;
            let excused = cut_short && !judging.outcome.is_some_and(Outcome::delivers);
            (!excused).then_some((passed, judging.score))
        });
        let rejected = matches!(verdict, Some(Verdict::Rejected { .. }));
        let score = decisive.and_then(|(_, score)| score).filter(|_| !rejected).unwrap_or(0.0);
        Self { attempt, passed: decisive.map(|(passed, _)| passed), score, won: false }
    }

    /// The evidence, at what it cost to make the work.
    pub fn trial(&self) -> Option<Trial> {
        self.passed.map(|passed| Trial::new(self.attempt, passed))
    }

    /// An entrant that was stopped earns nothing, even if the work that it left turns out to be good.
    pub fn earns_bounty(&self) -> bool {
        use Outcome::*;
        let stopped = matches!(
            self.attempt.outcome,
            Some(Timeout | CostExceeded | AttemptsExceeded | CompetitorWon | Cancelled)
        );
        self.won && !stopped
    }
}
