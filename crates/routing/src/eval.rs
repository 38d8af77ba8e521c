//! Measuring a router against tasks whose right agents are known.

use std::time::Duration;

use callboard_core::{AgentId, Problem};
use serde::{Deserialize, Serialize};

use crate::{Request, Router, Scorer};

const BINS: usize = 10;

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Case {
    #[serde(flatten)]
    pub request: Request,
    /// Any of these is right. Empty: the task is out of scope, and nobody fits.
    pub expected: Vec<AgentId>,
}

/// Shares run from 0 to 1. A figure is `None` when there are no cases to take it from.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Evaluation {
    pub scorer: Scorer,
    pub agents: usize,
    pub in_scope: usize,
    pub out_of_scope: usize,
    /// In-scope tasks whose best candidate is right, whether or not the router abstained.
    pub top1: Option<f64>,
    /// In-scope tasks with a right agent among the best three.
    pub top3: Option<f64>,
    /// The expected calibration error of `confidence` on in-scope tasks, in ten equal bins.
    pub ece: Option<f64>,
    /// The chance that an in-scope task has a higher `fit` than an out-of-scope one.
    pub auroc: Option<f64>,
    /// In-scope tasks on which the router did not abstain.
    pub kept: Option<f64>,
    /// Out-of-scope tasks on which it did.
    pub refused: Option<f64>,
    pub median_ms: Option<f64>,
}

struct RoutedCase {
    /// The place of the first right candidate.
    place: Option<usize>,
    confidence: f64,
    fit: f64,
    abstained: bool,
}

/// Routes every case. `clock` gives the time since any fixed moment.
pub fn evaluate(
    router: &Router,
    cases: &[Case],
    mut clock: impl FnMut() -> Duration,
) -> Result<Evaluation, Problem> {
    check(router, cases)?;
    let (mut inside, mut outside, mut times) = (Vec::new(), Vec::new(), Vec::new());
    for case in cases {
        let start = clock();
        let route = router.route(&case.request);
        times.push(clock().saturating_sub(start));
        let place = route.candidates.iter().position(|candidate| case.expected.contains(&candidate.agent));
        let trials = if case.expected.is_empty() { &mut outside } else { &mut inside };
        trials.push(RoutedCase {
            place,
            confidence: route.confidence,
            fit: route.fit,
            abstained: route.abstained,
        });
    }
    times.sort_unstable();
    Ok(Evaluation {
        scorer: router.scorer(),
        agents: router.agents().len(),
        in_scope: inside.len(),
        out_of_scope: outside.len(),
        top1: share(&inside, |trial| trial.place == Some(0)),
        top3: share(&inside, |trial| matches!(trial.place, Some(..3))),
        ece: calibration_error(&inside),
        auroc: auroc(&inside, &outside),
        kept: share(&inside, |trial| !trial.abstained),
        refused: share(&outside, |trial| trial.abstained),
        median_ms: times.get(times.len() / 2).map(|time| time.as_secs_f64() * 1000.0),
    })
}

/// Fails if a case expects an agent that is not on the roster. A misspelled id would otherwise count as a routing
/// mistake.
fn check(router: &Router, cases: &[Case]) -> Result<(), Problem> {
    let agents = router.agents();
    for (number, case) in (1..).zip(cases) {
        if let Some(id) =
            case.expected.iter().find(|id| agents.binary_search_by(|agent| agent.id.cmp(id)).is_err())
        {
            return Err(Problem::new(format!("case {number} expects `{id}`, which is not a routable agent"))
                .suggest(id.as_str(), agents.iter().map(|agent| agent.id.as_str())));
        }
    }
    Ok(())
}

fn ratio(sum: f64, count: usize) -> Option<f64> {
    (count > 0).then(|| sum / count as f64)
}

fn share(trials: &[RoutedCase], counts: impl Fn(&RoutedCase) -> bool) -> Option<f64> {
    ratio(trials.iter().filter(|trial| counts(trial)).count() as f64, trials.len())
}

fn calibration_error(trials: &[RoutedCase]) -> Option<f64> {
    let mut gaps = [0.0; BINS];
    for trial in trials {
        let bin = ((trial.confidence * BINS as f64) as usize).min(BINS - 1);
        gaps[bin] += trial.confidence - f64::from(trial.place == Some(0));
    }
    ratio(gaps.into_iter().map(f64::abs).sum(), trials.len())
}

fn auroc(inside: &[RoutedCase], outside: &[RoutedCase]) -> Option<f64> {
    let mut fits: Vec<f64> = outside.iter().map(|trial| trial.fit).collect();
    fits.sort_by(f64::total_cmp);
    // A tie counts half.
    let halves = |trial: &RoutedCase| {
        fits.partition_point(|&fit| fit < trial.fit) + fits.partition_point(|&fit| fit <= trial.fit)
    };
    ratio(inside.iter().map(halves).sum::<usize>() as f64 / 2.0, inside.len() * outside.len())
}

#[cfg(test)]
mod tests {
    use callboard_core::Agent;

    use super::*;
    use crate::Options;

    fn trial(right: bool, chance: f64) -> RoutedCase {
        RoutedCase { place: right.then_some(0), confidence: chance, fit: chance, abstained: false }
    }

    fn router() -> Router {
        Router::new(
            &[Agent::new("baker", "Bakes bread"), Agent::new("smith", "Forges iron")],
            Options::default(),
        )
    }

    fn case(task: &str, expected: &[&str]) -> Case {
        serde_json::from_value(serde_json::json!({"task": task, "expected": expected})).unwrap()
    }

    #[test]
    fn errors_cancel_within_a_bin_and_not_between_bins() {
        let trials = [trial(true, 0.5), trial(false, 0.5), trial(true, 0.25), trial(false, 1.0)];
        assert_eq!(calibration_error(&trials), Some((0.75 + 1.0) / 4.0));
    }

    #[test]
    fn a_tie_counts_half_in_the_auroc() {
        let (inside, outside) =
            ([trial(true, 0.9), trial(true, 0.4)], [trial(false, 0.4), trial(false, 0.1)]);
        assert_eq!(auroc(&inside, &outside), Some(3.5 / 4.0));
        assert_eq!(auroc(&inside, &[]), None);
    }

    #[test]
    fn right_wrong_and_out_of_scope_tasks_are_counted_apart() {
        let cases = [
            case("bake bread", &["baker"]),
            case("iron bread", &["baker", "smith"]),
            case("forge iron", &["baker"]),
            case("zzz", &[]),
        ];
        let mut now = Duration::ZERO;
        let clock = || {
            now += Duration::from_millis(2);
            now
        };
        let found = evaluate(&router(), &cases, clock).unwrap();
        assert_eq!((found.in_scope, found.out_of_scope, found.median_ms), (3, 1, Some(2.0)));
        assert_eq!((found.top1, found.top3), (Some(2.0 / 3.0), Some(1.0)));
        assert_eq!((found.kept, found.refused, found.auroc), (Some(1.0), Some(1.0), Some(1.0)));
    }

    #[test]
    fn an_expected_agent_that_does_not_exist_is_an_error() {
        let problem = evaluate(&router(), &[case("bake", &["bakr"])], || Duration::ZERO).unwrap_err();
        assert_eq!(problem.message, "case 1 expects `bakr`, which is not a routable agent");
        assert_eq!(problem.hint.unwrap(), "did you mean `baker`?");
    }
}
