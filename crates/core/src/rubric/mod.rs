//! Weighted scores. The engine runs the commands and reviewers; this module says what they add up to.

mod built_in;
mod mark;
mod score;

use std::collections::HashSet;
use std::path::{Component, Path};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use built_in::{BuiltIn, Facts};
pub use mark::{Mark, REVIEW_REPLY_FORMAT};
pub use score::{CriterionScore, Score};

use crate::check::{ANSWER_VARIABLE, Test};
use crate::{AgentId, Check, Problem, RunnerId, Span};

/// Sums of weights are inexact, so a figure that is this close to a bound is on it.
const ROUNDING: f64 = 1e-9;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Rubric {
    pub name: String,
    pub criteria: Vec<Criterion>,
    pub pass_mark: f64,
    /// Whether a score under the pass mark refuses the work. If not, the score only ranks.
    pub gates: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Criterion {
    pub name: String,
    pub weight: f64,
    /// Shown beside the criterion's value. It decides nothing.
    #[serde(rename = "mark")]
    pub own_mark: Option<f64>,
    pub source: Source,
    /// How long its command or reviewer may take.
    pub timeout: Span,
}

/// Where a criterion's value comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// A command's exit status, a schema or a pattern: see [`Mark::of_check`].
    Test(Test),
    /// A shell command that prints its score: see [`Mark::of_printed`].
    Printed {
        run: String,
    },
    /// A shell command that writes JUnit XML to `file`, inside the checkout: see [`Mark::of_junit`].
    Junit {
        run: String,
        file: String,
    },
    /// Another agent, which sees the task and the diff but not the author: see [`Mark::of_review`].
    Reviewer {
        agent: Option<AgentId>,
        runner: Option<RunnerId>,
        /// What to look for, where that is more than the quality of the work.
        instructions: Option<String>,
    },
    BuiltIn(BuiltIn),
}

impl Source {
    pub fn command(&self) -> Option<&str> {
        match self {
            Self::Test(Test::Run(run)) | Self::Printed { run } | Self::Junit { run, .. } => Some(run),
            Self::Test(_) | Self::Reviewer { .. } | Self::BuiltIn(_) => None,
        }
    }

    /// Whether it plainly tests the answer, as [`Check::names_answer`] says of a check.
    pub(crate) fn names_answer(&self) -> bool {
        self.command().map_or(matches!(self, Self::Test(_)), |command| command.contains(ANSWER_VARIABLE))
    }
}

impl Criterion {
    pub fn new(name: impl Into<String>, weight: f64, source: Source) -> Self {
        Self { name: name.into(), weight, own_mark: None, source, timeout: Check::DEFAULT_TIMEOUT }
    }

    /// What is wrong with it, as the rest of a sentence that starts with its name.
    pub fn fault(&self) -> Option<String> {
        if !(0.0..=1.0).contains(&self.weight) {
            return Some(format!("has the weight {}, which is not from 0 to 1", self.weight));
        }
        if let Some(mark) = self.own_mark.filter(|mark| !(0.0..=1.0).contains(mark)) {
            return Some(format!("has the mark {mark}, which is not from 0 to 1"));
        }
        match &self.source {
            source if source.command().is_some_and(|run| run.trim().is_empty()) => {
                Some("has an empty command".into())
            }
            Source::Junit { file, .. } if !stays_inside(file) => {
                Some(format!("reads `{file}`, which is not a path inside the project"))
            }
            _ => None,
        }
    }
}

fn stays_inside(file: &str) -> bool {
    let path = Path::new(file);
    path.file_name().is_some()
        && path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

impl Default for Rubric {
    fn default() -> Self {
        Self::daws()
    }
}

impl Rubric {
    pub const DAWS: &str = "daws";
    pub const DEFAULT_PASS_MARK: f64 = 0.7;
    const WEIGHT_TOLERANCE: f64 = 1e-4;

    /// The built-in rubric. It only ranks; set `gates` when the user names it.
    pub fn daws() -> Self {
        let reviewer = Source::Reviewer { agent: None, runner: None, instructions: None };
        let criteria = [
            ("goal completion", 0.35, 1.0, Source::BuiltIn(BuiltIn::GoalCompletion)),
            ("reviewed quality", 0.25, 0.7, reviewer),
            ("cost efficiency", 0.15, 0.5, Source::BuiltIn(BuiltIn::CostEfficiency)),
            ("turnaround", 0.15, 0.5, Source::BuiltIn(BuiltIn::Turnaround)),
            ("resilience", 0.10, 0.5, Source::BuiltIn(BuiltIn::Resilience)),
        ]
        .map(|(name, weight, mark, source)| Criterion {
            own_mark: Some(mark),
            ..Criterion::new(name, weight, source)
        });
        Self {
            name: Self::DAWS.into(),
            criteria: criteria.into(),
            pass_mark: Self::DEFAULT_PASS_MARK,
            gates: false,
        }
    }

    pub fn has_reviewer(&self) -> bool {
        self.criteria.iter().any(|criterion| matches!(criterion.source, Source::Reviewer { .. }))
    }

    pub fn validate(&self) -> Result<(), Problem> {
        let Self { name, criteria, pass_mark, .. } = self;
        if criteria.is_empty() {
            return Err(Problem::new(format!("rubric `{name}` has no criteria")));
        }
        if !(0.0..=1.0).contains(pass_mark) {
            return Err(Problem::new(format!(
                "rubric `{name}` has the pass mark {pass_mark}, which is not from 0 to 1"
            )));
        }
        let mut seen = HashSet::new();
        for criterion in criteria {
            let repeated = (!seen.insert(&criterion.name)).then(|| "is listed twice".to_owned());
            if let Some(fault) = repeated.or_else(|| criterion.fault()) {
                return Err(Problem::new(format!(
                    "criterion `{}` of rubric `{name}` {fault}",
                    criterion.name
                )));
            }
        }
        let sum: f64 = criteria.iter().map(|criterion| criterion.weight).sum();
        if (sum - 1.0).abs() > Self::WEIGHT_TOLERANCE + ROUNDING {
            let weights: Vec<_> = criteria.iter().map(|c| format!("{} {}", c.name, c.weight)).collect();
            return Err(Problem::new(format!("the weights of rubric `{name}` sum to {sum:.4}, not 1"))
                .hint(format!("they are {}", weights.join(", "))));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn weighted(weights: &[f64]) -> Rubric {
        let criteria = (weights.iter().enumerate()).map(|(n, &weight)| {
            Criterion::new(format!("c{n}"), weight, Source::BuiltIn(BuiltIn::Turnaround))
        });
        Rubric { name: "mine".into(), criteria: criteria.collect(), ..Rubric::daws() }
    }

    #[test]
    fn daws_is_valid_and_survives_json() {
        let daws = Rubric::daws();
        assert_eq!(daws.validate(), Ok(()));
        assert_eq!(serde_json::from_str::<Rubric>(&serde_json::to_string(&daws).unwrap()).unwrap(), daws);
    }

    #[test]
    fn weights_must_sum_to_one_within_a_ten_thousandth() {
        assert_eq!(weighted(&[0.3333; 3]).validate(), Ok(()));
        assert_eq!(weighted(&[0.5, 0.5001]).validate(), Ok(()));
        let problem = weighted(&[0.5, 0.4998]).validate().unwrap_err();
        assert_eq!(problem.message, "the weights of rubric `mine` sum to 0.9998, not 1");
        for weights in [&[][..], &[f64::NAN], &[1.5, -0.5]] {
            assert!(weighted(weights).validate().is_err(), "{weights:?}");
        }
    }

    #[test]
    fn a_faulty_criterion_is_named() {
        let mut twice = weighted(&[0.5, 0.5]);
        twice.criteria[1].name = "c0".into();
        assert_eq!(twice.validate().unwrap_err().message, "criterion `c0` of rubric `mine` is listed twice");

        for (file, allowed) in [("./out/a.xml", true), ("../a.xml", false), ("/a.xml", false), ("", false)] {
            let mut rubric = weighted(&[1.0]);
            rubric.criteria[0].source = Source::Junit { run: "pytest".into(), file: file.into() };
            assert_eq!(rubric.validate().is_ok(), allowed, "{file}");
        }
    }
}
