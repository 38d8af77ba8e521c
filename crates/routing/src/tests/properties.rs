//! What holds for every scorer, roster and task.

use callboard_core::agent::{Hints, Redirect};
use callboard_core::{Agent, AgentId};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::router;
use crate::{Request, Scorer};

/// Few words, so that texts overlap often.
fn text() -> impl Strategy<Value = String> + Clone {
    let words = [
        "the",
        "for",
        "bake",
        "baking",
        "bread",
        "fix",
        "rust",
        "api",
        "tests",
        "deploy",
        "翻译文档",
        "Café",
        "?!",
    ];
    vec(select(words.to_vec()), 0..6).prop_map(|words| words.join(" "))
}

/// Sometimes more agents than the shortlist holds.
fn roster() -> impl Strategy<Value = Vec<Agent>> {
    let agent = (text(), vec(text(), 0..4), prop::array::uniform5(vec(text(), 0..2)));
    prop_oneof![3 => vec(agent.clone(), 1..6), 1 => vec(agent, 17..22)].prop_map(|agents| {
        let build = |(number, (description, examples, lists)): (usize, (String, _, [Vec<String>; 5]))| {
            let [not_for, keywords, anti_keywords, capabilities, redirects] = lists;
            let redirects =
                redirects.into_iter().map(|phrase| Redirect { phrase, suggest: "n00".into() }).collect();
            let hints = Hints { examples, not_for, keywords, anti_keywords, redirects, ..Hints::default() };
            Agent { hints, capabilities, ..Agent::new(format!("n{number:02}"), description) }
        };
        agents.into_iter().enumerate().map(build).collect()
    })
}

/// An agent that AutomatosX's scorers drop counts as 0.
fn score(agents: &[Agent], scorer: Scorer, task: &str, id: &AgentId) -> f64 {
    let route =
        router(agents, scorer).route(&Request { max_results: Some(usize::MAX), ..Request::new(task) });
    route.candidates.iter().find(|candidate| candidate.agent == *id).map_or(0.0, |candidate| candidate.score)
}

const ROUNDING: f64 = 1e-5;

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_same_roster_in_any_order_gives_the_same_route(
        (agents, shuffled) in roster().prop_flat_map(|agents| (Just(agents.clone()), Just(agents).prop_shuffle())),
        task in text(),
    ) {
        let request = Request::new(task);
        for scorer in Scorer::ALL {
            prop_assert_eq!(router(&agents, scorer).route(&request), router(&shuffled, scorer).route(&request));
        }
    }

    #[test]
    fn there_is_always_an_answer_with_sorted_chances(
        agents in roster(),
        task in prop_oneof![3 => text(), 1 => any::<String>()],
        listed in 1..30_usize,
    ) {
        for scorer in Scorer::ALL {
            let route = router(&agents, scorer).route(&Request { max_results: Some(listed), ..Request::new(&task) });
            let pick = if route.abstained { "standard".into() } else { route.candidates[0].agent.clone() };
            prop_assert_eq!(route.recommended, Some(pick));
            prop_assert!(!route.reason.is_empty() && route.candidates.len() <= listed);
            prop_assert_eq!(route.abstained, !route.candidates.iter().any(|candidate| candidate.fits));
            let chances: Vec<f64> = route.candidates.iter().map(|candidate| candidate.confidence).collect();
            prop_assert!(chances.iter().chain([&route.fit, &route.confidence]).all(|chance| (0.0..=1.0).contains(chance)));
            prop_assert!(chances.is_sorted_by(|a, b| a >= b));
            prop_assert!(route.candidates.is_sorted_by(|a, b| a.score > b.score || (a.score == b.score && a.agent < b.agent)));
            if matches!(scorer, Scorer::Hybrid | Scorer::Lexical) {
                prop_assert!(chances.iter().sum::<f64>() <= 1.0 + ROUNDING && route.confidence <= route.fit);
            }
        }
    }

    #[test]
    fn an_example_never_lowers_its_agents_score(agents in roster(), which: Index, example in text(), task in text()) {
        let mut taught = agents.clone();
        which.get_mut(&mut taught).hints.examples.push(example);
        let id = &which.get(&agents).id;
        for scorer in Scorer::ALL {
            prop_assert!(score(&taught, scorer, &task, id) >= score(&agents, scorer, &task, id) - ROUNDING, "{scorer}");
        }
    }

    #[test]
    fn a_not_for_task_never_raises_its_agents_score(agents in roster(), which: Index, not_for in text(), task in text()) {
        let mut taught = agents.clone();
        which.get_mut(&mut taught).hints.not_for.push(not_for);
        let id = &which.get(&agents).id;
        for scorer in Scorer::ALL {
            prop_assert!(score(&taught, scorer, &task, id) <= score(&agents, scorer, &task, id), "{scorer}");
        }
    }
}
