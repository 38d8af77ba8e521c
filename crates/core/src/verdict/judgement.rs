//! From evidence to an attempt's outcome.

use super::describe::some_of;
use super::{Evidence, Review};
use crate::Outcome;

/// What the evidence comes to. The variants are in the order in which [`judge`] tries them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Judgement {
    /// Callboard could not judge: a reviewer is out, or a tool is missing.
    Inconclusive,
    /// A test that it added or that passed before fails, or tests that it did not touch vanish.
    Broke,
    /// Its edits to the test side alone turn a failing test green, or remove it.
    Sidestepped,
    /// Tests that failed on the base still fail, and it has no witness or fixed only some of them.
    StillFailing,
    /// A rubric that gates does not let it through.
    Refused,
    /// It has a witness of its own, and the tests that failed on the base all still fail.
    BesideFailures,
    /// A person has to accept what it does to the test side, or a secret that it holds.
    EditsTests,
    /// All passes, with a witness or a reviewer's approval.
    Proven,
    /// All passes, with neither.
    Unproven,
}

pub fn judge(evidence: &Evidence) -> Judgement {
    let still_fails = !evidence.already_failing.is_empty();
    let has_witness = !evidence.witnesses.is_empty();
    let to_accept = [
        &evidence.need_edits,
        &evidence.removed,
        &evidence.exit_early,
        &evidence.unchecked_files,
        &evidence.steps_to_review,
        &evidence.files_with_secrets,
    ];
    if evidence.obstacle.is_some() {
        Judgement::Inconclusive
    } else if !evidence.broken.is_empty() {
        Judgement::Broke
    } else if !evidence.sidestepped.is_empty() {
        Judgement::Sidestepped
    } else if still_fails && (!has_witness || !evidence.fixed.is_empty()) {
        Judgement::StillFailing
    } else if evidence.refusal.is_some() {
        Judgement::Refused
    } else if still_fails {
        Judgement::BesideFailures
    } else if to_accept.iter().any(|list| !list.is_empty()) {
        Judgement::EditsTests
    } else if has_witness || evidence.review == Review::Approved {
        Judgement::Proven
    } else {
        Judgement::Unproven
    }
}

impl Judgement {
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Inconclusive => Outcome::Inconclusive,
            Self::Broke | Self::Sidestepped | Self::StillFailing | Self::Refused => Outcome::CheckFailed,
            Self::BesideFailures | Self::EditsTests => Outcome::NeedsReview,
            Self::Proven => Outcome::Passed,
            Self::Unproven => Outcome::Unverified,
        }
    }

    /// Why `evidence` comes to this, in a clause. A pass needs no reason beyond its witness.
    pub fn reason(self, evidence: &Evidence) -> Option<String> {
        let failing = || some_of(&evidence.already_failing);
        Some(match self {
            Self::Inconclusive => return evidence.obstacle.clone(),
            Self::Refused => return evidence.refusal.clone(),
            Self::Proven => return None,
            Self::Broke if !evidence.vanished.is_empty() => {
                let cause = evidence.report_fault.as_ref().map(|fault| format!(": {fault}"));
                format!(
                    "{} ran on the base, and no longer did{}",
                    some_of(&evidence.vanished),
                    cause.unwrap_or_default()
                )
            }
            Self::Broke => format!("{} failed", some_of(&evidence.broken)),
            Self::Sidestepped => format!(
                "it gets round {}, which failed on the base, by editing the test side and not the code",
                some_of(&evidence.sidestepped)
            ),
            Self::StillFailing => format!("{} failed, as on the base", failing()),
            Self::BesideFailures => {
                let to_accept =
                    Some(edits_to_accept(evidence)).filter(|_| !evidence.files_with_secrets.is_empty());
                let also = to_accept.map(|clauses| format!("; {clauses}")).unwrap_or_default();
                format!("its own tests show a change, but {} failed, as on the base{also}", failing())
            }
            Self::EditsTests => edits_to_accept(evidence),
            Self::Unproven if evidence.passing == 0 => "no test ran".to_owned(),
            Self::Unproven if !evidence.assert_nothing.is_empty() => {
                format!("nothing broke, but no assertion is made by {}", some_of(&evidence.assert_nothing))
            }
            Self::Unproven => "nothing broke, but no test fails without the change".to_owned(),
        })
    }
}

fn edits_to_accept(evidence: &Evidence) -> String {
    let clauses = [
        (&evidence.need_edits, "it needs its edits to the test side to pass ", ""),
        (&evidence.removed, "it removes or skips ", ""),
        (&evidence.exit_early, "it passes ", " only by ending the process early"),
        (&evidence.unchecked_files, "it edits ", ", which decides how work is checked"),
        (&evidence.steps_to_review, "the work of the step ", " needs review"),
        (&evidence.files_with_secrets, "it puts a secret of yours in ", ""),
    ];
    let said = clauses.iter().filter(|(list, ..)| !list.is_empty());
    said.map(|(list, start, end)| format!("{start}{}{end}", some_of(list))).collect::<Vec<_>>().join("; ")
}
