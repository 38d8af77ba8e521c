//! Marks combined into a score, and whether that score lets the work through.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Criterion, Mark, ROUNDING, Rubric};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Score {
    pub rubric: String,
    /// The weighted sum, from 0 to 1.
    pub total: f64,
    pub pass_mark: f64,
    pub criteria: Vec<CriterionScore>,
    /// Says which criteria were left out.
    pub note: Option<String>,
    /// Why the work cannot pass. `None` lets it through.
    pub refusal: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CriterionScore {
    pub name: String,
    /// Its share of the total, after rescaling.
    pub weight: f64,
    /// `None` if it was left out.
    pub value: Option<f64>,
    #[serde(rename = "mark")]
    pub own_mark: Option<f64>,
    pub reason: String,
}

impl Rubric {
    /// Adds up what `mark` gives for each criterion, in order. `None` says that there is no reviewer
    /// for it: its weight is left out and the rest are rescaled.
    ///
    /// `checks_passed` is whether no required check failed. No score makes up for one that did.
    pub fn score(&self, checks_passed: bool, mark: impl FnMut(&Criterion) -> Option<Mark>) -> Score {
        let marks: Vec<_> = self.criteria.iter().zip(self.criteria.iter().map(mark)).collect();
        let kept: f64 = marks.iter().filter(|(_, mark)| mark.is_some()).map(|(c, _)| c.weight).sum();
        let criteria: Vec<_> = (marks.iter())
            .map(|(criterion, mark)| CriterionScore {
                name: criterion.name.clone(),
                weight: if mark.is_some() && kept > 0.0 { criterion.weight / kept } else { 0.0 },
                value: mark.as_ref().map(Mark::value),
                own_mark: criterion.own_mark,
                reason: mark.as_ref().map_or("no reviewer", Mark::reason).to_owned(),
            })
            .collect();
        let total = criteria.iter().fold(0.0, |sum, c| sum + c.weight * c.value.unwrap_or(0.0)).min(1.0);

        let left_out: Vec<_> = criteria.iter().filter(|c| c.value.is_none()).map(|c| &*c.name).collect();
        let note = (!left_out.is_empty())
            .then(|| format!("no reviewer: left out {} and rescaled the other weights", left_out.join(", ")));
        let refusal = if !checks_passed {
            Some("a required check failed".to_owned())
        } else if !self.gates || total + ROUNDING >= self.pass_mark {
            None
        } else if kept > 0.0 {
            // Rounded down, so that a near miss never reads as the pass mark itself.
            let shown = ((total + ROUNDING) * 1000.0).floor() / 1000.0;
            Some(format!("scored {shown} on `{}`, under its pass mark of {}", self.name, self.pass_mark))
        } else {
            Some(format!("rubric `{}` needs a reviewer, and there is none", self.name))
        };
        Score { rubric: self.name.clone(), total, pass_mark: self.pass_mark, criteria, note, refusal }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn score(gates: bool, checks_passed: bool, values: [Option<f64>; 5]) -> Score {
        let mut marks = values.into_iter().map(|value| Some(Mark::new(value?, "so")));
        Rubric { gates, ..Rubric::daws() }.score(checks_passed, |_| marks.next().flatten())
    }

    #[test]
    fn the_total_is_the_weighted_sum_of_clamped_values() {
        let total = score(false, true, [9.0, 0.8, f64::NAN, -1.0, 0.5].map(Some)).total;
        assert!((total - 0.6).abs() < 1e-12, "{total}");
    }

    #[test]
    fn a_missing_reviewer_is_rescaled_and_said() {
        let score = score(false, true, [Some(1.0), None, Some(0.0), Some(1.0), Some(1.0)]);
        assert!((score.total - 0.8).abs() < 1e-12);
        assert_eq!(
            score.note.unwrap(),
            "no reviewer: left out reviewed quality and rescaled the other weights"
        );
    }

    #[test]
    fn no_score_makes_up_for_a_failed_check() {
        assert_eq!(score(false, false, [Some(1.0); 5]).refusal.unwrap(), "a required check failed");
    }

    #[test]
    fn only_a_gating_rubric_refuses_a_low_score() {
        let slow = [1.0, 1.0, 0.0, 0.0, 0.999].map(Some);
        assert_eq!(score(false, true, slow).refusal, None);
        assert_eq!(
            score(true, true, slow).refusal.unwrap(),
            "scored 0.699 on `daws`, under its pass mark of 0.7"
        );
        assert_eq!(score(true, true, [Some(0.7); 5]).refusal, None);
    }

    #[test]
    fn a_gate_that_nobody_could_judge_stays_shut() {
        let score = score(true, true, [None; 5]);
        assert_eq!(score.total, 0.0);
        assert_eq!(score.refusal.unwrap(), "rubric `daws` needs a reviewer, and there is none");
    }
}
