use jiff::Timestamp;

use super::judging::evidence;
use crate::verdict::*;
use crate::{Attempt, Entrant, Status};

fn attempts(facts: &[&str]) -> Vec<Attempt> {
    let judged = facts.iter().zip(1..).map(|(facts, number)| {
        let entrant = Entrant { agent: "a".into(), runner: "r".into() };
        let mut attempt = Attempt::begin(number, 1, entrant, String::new(), Timestamp::UNIX_EPOCH);
        let evidence = evidence(facts);
        attempt.outcome = Some(judge(&evidence).outcome());
        attempt.evidence = Some(evidence);
        attempt
    });
    judged.collect()
}

#[test]
fn the_strongest_claim_wins_the_round() {
    for (facts, expected) in [
        (&["", "needs_edits witness", "fixed"][..], Some((3, Status::Done))),
        (&["", "needs_edits witness"], Some((2, Status::NeedsReview))),
        (&["removed", ""], Some((2, Status::Unverified))),
        (&["obstacle"], Some((1, Status::NeedsReview))),
        (&["fixed #a", "fixed #b", "fixed #b"], Some((2, Status::Done))),
        (&["broken witness", "still_failing fixed", "still_failing"], Some((2, Status::NeedsReview))),
        (&["sidestepped", "sidestepped"], Some((1, Status::NeedsReview))),
        (&["sidestepped", "still_failing", "broken fixed", "refused fixed"], None),
    ] {
        let attempts = attempts(facts);
        assert_eq!(
            winner(&attempts, 1).map(|best| (best.attempt.number, best.status())),
            expected,
            "{facts:?}"
        );
        assert_eq!(winner(&attempts, 2), None);
    }
}

#[test]
fn a_score_ranks_only_work_of_equal_standing() {
    let mut attempts = attempts(&["", "fixed", "fixed"]);
    for (attempt, score) in attempts.iter_mut().zip([1.0, 0.5, 0.6]) {
        attempt.score = Some(score);
    }
    assert_eq!(winner(&attempts, 1).unwrap().attempt.number, 3);
}

#[test]
fn attempts_stop_once_two_come_to_the_same_end() {
    for (facts, stops) in [
        (["sidestepped", "sidestepped"], true),
        (["still_failing #a", "still_failing #a"], true),
        (["still_failing fixed #a", "still_failing fixed #b"], true),
        (["still_failing #a", "still_failing #b"], false),
        (["broken #a", "broken #a"], false),
        (["still_failing", "sidestepped"], false),
    ] {
        let attempts = attempts(&facts);
        assert_eq!(is_going_nowhere(&attempts[1], &attempts[..1]), stops, "{facts:?}");
    }
}
