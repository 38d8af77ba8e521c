//! Which attempt is a round's result, and when more attempts would only repeat the last.

use super::{Evidence, Judgement, Review, judge};
use crate::task::Ending;
use crate::{Attempt, Outcome, Status};

/// The best attempt of a round.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Winner<'a> {
    pub attempt: &'a Attempt,
    standing: Standing,
}

/// From the weakest claim to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    /// It got round a failing test, as another attempt did, so the test may be wrong.
    Disputes,
    /// It failed, but it broke nothing and has a witness.
    Partial,
    /// A limit stopped it, so it may be unfinished, but it has a witness and would otherwise be a result.
    Stopped,
    NeedsReview,
    Unverified,
    NeedsReviewWithWitness,
    Passed,
}

impl Winner<'_> {
    pub fn status(&self) -> Status {
        self.ending(None).status()
    }

    /// Whether it failed or was stopped, and so is the result only once there will be no more attempts.
    pub fn is_last_resort(&self) -> bool {
        self.standing <= Standing::Stopped
    }

    pub fn ending(&self, branch: Option<String>) -> Ending {
        let attempt = self.attempt.number;
        match self.standing {
            Standing::Passed => Ending::Done { attempt, branch },
            Standing::Unverified => Ending::Unverified { attempt, branch },
            _ => Ending::NeedsReview { attempt, branch },
        }
    }
}

/// The best of the `attempts` of `round`, if any can be its result.
///
/// Work that a reviewer refused comes after every other result, whatever its score. Otherwise the outcome counts first.
/// Then come the tests fixed by work that failed, the score, whether a rival made the same change, and the earlier start.
pub fn winner(attempts: &[Attempt], round: u32) -> Option<Winner<'_>> {
    let of_round = attempts.iter().filter(|attempt| attempt.round == round);
    let contenders =
        of_round.filter_map(|attempt| Some(Winner { attempt, standing: standing(attempt, attempts)? }));
    let rank = |contender: &Winner<'_>| {
        let evidence = contender.attempt.evidence.as_ref();
        let fixed =
            evidence.filter(|_| contender.is_last_resort()).map_or(0, |evidence| evidence.fixed.len());
        let rival_agrees = rivals(contender.attempt, attempts)
            .any(|rival| evidence.is_some_and(|own| own.has_same_change(rival)));
        let is_not_refused = !contender.attempt.is_refused_by_reviewer();
        (
            !contender.is_last_resort(),
            is_not_refused,
            contender.standing,
            fixed,
            contender.attempt.score.unwrap_or(0.0),
            rival_agrees,
        )
    };
    contenders.reduce(|best, next| if rank(&next) > rank(&best) { next } else { best })
}

fn standing(attempt: &Attempt, attempts: &[Attempt]) -> Option<Standing> {
    let has_witness = attempt.evidence.as_ref().is_some_and(|evidence| !evidence.witnesses.is_empty());
    match attempt.outcome? {
        Outcome::Passed => Some(Standing::Passed),
        Outcome::Unverified => Some(Standing::Unverified),
        Outcome::NeedsReview if has_witness => Some(Standing::NeedsReviewWithWitness),
        Outcome::NeedsReview | Outcome::Inconclusive => Some(Standing::NeedsReview),
        _ if attempt.was_stopped_with_good_work() => Some(Standing::Stopped),
        Outcome::CheckFailed | Outcome::AttemptsExceeded => {
            let evidence = attempt.evidence.as_ref().filter(|evidence| evidence.refusal.is_none())?;
            match judge(evidence) {
                Judgement::StillFailing if has_witness => Some(Standing::Partial),
                Judgement::Sidestepped
                    if rivals(attempt, attempts).any(|rival| evidence.disputes_as(rival)) =>
                {
                    Some(Standing::Disputes)
                }
                _ => None,
            }
        }
        _ => None,
    }
}

/// Whether `latest` failed as one of the `earlier` attempts did, so that another would most likely do the same.
pub fn is_going_nowhere(latest: &Attempt, earlier: &[Attempt]) -> bool {
    let is_over_limit = |attempt: &Attempt| attempt.outcome == Some(Outcome::CostExceeded);
    if is_over_limit(latest) && earlier.iter().any(is_over_limit) {
        return true;
    }
    let Some(evidence) = &latest.evidence else { return false };
    let mut rivals = rivals(latest, earlier);
    match judge(evidence) {
        Judgement::Sidestepped => rivals.any(|rival| evidence.disputes_as(rival)),
        Judgement::StillFailing => {
            rivals.filter(|rival| judge(rival) == Judgement::StillFailing).any(|rival| {
                evidence.has_same_change(rival)
                    || (!evidence.fixed.is_empty() && evidence.fixed == rival.fixed)
            })
        }
        _ => false,
    }
}

/// The evidence of the other work on the task.
fn rivals<'a>(attempt: &Attempt, attempts: &'a [Attempt]) -> impl Iterator<Item = &'a Evidence> {
    let own = attempt.made_in();
    attempts.iter().filter(move |other| other.made_in() != own).filter_map(|other| other.evidence.as_ref())
}

impl Evidence {
    pub(super) fn has_same_change(&self, other: &Self) -> bool {
        self.code_digest.is_some() && self.code_digest == other.code_digest
    }

    fn disputes_as(&self, other: &Self) -> bool {
        self.sidestepped.iter().any(|test| other.sidestepped.contains(test))
    }
}

impl Attempt {
    pub fn is_refused_by_reviewer(&self) -> bool {
        self.evidence.as_ref().is_some_and(|evidence| evidence.review == Review::NotApproved)
    }

    /// Whether a limit stopped it, and the checks show that what it had made by then does the task.
    pub fn was_stopped_with_good_work(&self) -> bool {
        let is_good =
            |evidence: &Evidence| !evidence.witnesses.is_empty() && judge(evidence).outcome().delivers();
        self.outcome.is_some_and(Outcome::is_stop_at_limit) && self.evidence.as_ref().is_some_and(is_good)
    }

    /// Whether it failed, and yet is the result of its round or as good as the result.
    pub(crate) fn shares_last_resort(&self, attempts: &[Attempt]) -> bool {
        let best = winner(attempts, self.round).filter(Winner::is_last_resort);
        best.is_some_and(|best| {
            let fixed = |attempt: &Attempt| attempt.evidence.as_ref().map(|evidence| evidence.fixed.len());
            standing(self, attempts) == Some(best.standing) && fixed(self) == fixed(best.attempt)
        })
    }
}
