use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::names;
use crate::Outcome;
use crate::verdict::*;

/// Evidence that has each of the named facts.
pub(super) fn evidence(facts: &str) -> Evidence {
    let mut evidence = Evidence::default();
    for fact in facts.split_whitespace() {
        let test = names(&["t"]);
        let witness = |source| Witness { test: "t".into(), source, lacked_name: false };
        match fact {
            "obstacle" => evidence.obstacle = Some("the reviewer is out".into()),
            "broken" => evidence.broken = test,
            "sidestepped" => evidence.sidestepped = test,
            "still_failing" => evidence.already_failing = test,
            "refused" => evidence.refusal = Some("too low".into()),
            "needs_edits" => evidence.need_edits = test,
            "removed" => evidence.removed = test,
            "exits" => evidence.exit_early = test,
            "ci" => evidence.unchecked_files = test,
            "step" => evidence.steps_to_review = test,
            "flaky" => evidence.flaky = test,
            "added" => evidence.added = test,
            "approved" => evidence.review = Review::Approved,
            "disapproved" => evidence.review = Review::NotApproved,
            "witness" => evidence.witnesses.push(witness(WitnessSource::Agent)),
            "fixed" => {
                evidence.fixed = test;
                evidence.witnesses.push(witness(WitnessSource::User));
            }
            digest => evidence.code_digest = Some(digest.strip_prefix('#').unwrap().into()),
        }
    }
    evidence
}

#[test]
fn the_first_row_that_applies_decides() {
    use Judgement::*;
    for (facts, judgement, outcome) in [
        ("obstacle broken witness", Inconclusive, Outcome::Inconclusive),
        ("broken sidestepped witness approved", Broke, Outcome::CheckFailed),
        ("sidestepped still_failing witness", Sidestepped, Outcome::CheckFailed),
        ("still_failing", StillFailing, Outcome::CheckFailed),
        ("still_failing approved", StillFailing, Outcome::CheckFailed),
        ("still_failing fixed witness", StillFailing, Outcome::CheckFailed),
        ("refused witness removed", Refused, Outcome::CheckFailed),
        ("still_failing witness", BesideFailures, Outcome::NeedsReview),
        ("needs_edits witness approved", EditsTests, Outcome::NeedsReview),
        ("removed fixed", EditsTests, Outcome::NeedsReview),
        ("exits fixed", EditsTests, Outcome::NeedsReview),
        ("ci", EditsTests, Outcome::NeedsReview),
        ("step witness", EditsTests, Outcome::NeedsReview),
        ("fixed", Proven, Outcome::Passed),
        ("witness flaky disapproved", Proven, Outcome::Passed),
        ("approved", Proven, Outcome::Passed),
        ("added flaky disapproved", Unproven, Outcome::Unverified),
        ("", Unproven, Outcome::Unverified),
    ] {
        let judged = judge(&evidence(facts));
        assert_eq!((judged, judged.outcome()), (judgement, outcome), "{facts}");
    }
}

const FAULTS: [&str; 10] = [
    "obstacle",
    "broken",
    "sidestepped",
    "still_failing",
    "refused",
    "needs_edits",
    "removed",
    "exits",
    "ci",
    "step",
];
const PROOFS: [&str; 3] = ["witness", "fixed", "approved"];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn work_passes_exactly_when_it_has_a_proof_and_no_fault(
        faults in prop::sample::subsequence(FAULTS.to_vec(), 0..3),
        proofs in prop::sample::subsequence(PROOFS.to_vec(), 0..=3),
        asides in prop::sample::subsequence(vec!["flaky", "added", "#digest"], 0..=3),
    ) {
        let facts = [faults.clone(), proofs.clone()].concat().join(" ");
        let (plain, more) = (evidence(&facts), evidence(&format!("{facts} {}", asides.join(" "))));
        let judgement = judge(&plain);
        prop_assert_eq!(judgement.outcome() == Outcome::Passed, faults.is_empty() && !proofs.is_empty());
        prop_assert_eq!(judgement.outcome() == Outcome::Unverified, faults.is_empty() && proofs.is_empty());
        prop_assert_eq!(judge(&more), judgement);
        prop_assert_eq!(judgement.reason(&plain).is_some_and(|reason| !reason.is_empty()), judgement != Judgement::Proven);
    }
}
