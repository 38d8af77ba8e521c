use callboard_core::Agent;
use serde_json::{Value, json};

use super::router;
use crate::{Options, Request, Route, Router, Scorer, lookalikes};

const TEXT_SCORERS: [Scorer; 2] = [Scorer::Lexical, Scorer::Hybrid];

fn roster(agents: Value) -> Vec<Agent> {
    serde_json::from_value(agents).unwrap()
}

fn studio() -> Vec<Agent> {
    roster(json!([
        {"id": "backend", "description": "Builds HTTP services and database schemas", "position": "dev",
         "team": "product", "capabilities": ["SQL"], "examples": ["add a login endpoint"]},
        {"id": "frontend", "description": "Builds web pages and styles", "position": "dev", "team": "product",
         "keywords": ["ui"], "category": "web", "capabilities": ["css"]},
        {"id": "scribe", "description": "Writes manuals and release notes", "position": "writer", "team": "docs"},
        {"id": "translator", "description": "翻译技术文档", "examples": ["把这份说明翻译成英文"]},
        {"id": "retired", "description": "Brews coffee", "enabled": false, "capabilities": ["css", "brewing"]},
        {"id": "shy", "description": "Brews coffee", "auto_route": false},
    ]))
}

fn ask(agents: &[Agent], scorer: Scorer, request: Value) -> Route {
    router(agents, scorer).route(&serde_json::from_value(request).unwrap())
}

fn pick(route: &Route) -> Option<&str> {
    route.recommended.as_ref().map(|id| id.as_str())
}

fn fitting(route: &Route) -> Vec<&str> {
    route
        .candidates
        .iter()
        .filter(|candidate| candidate.fits)
        .map(|candidate| candidate.agent.as_str())
        .collect()
}

#[test]
fn the_reason_gives_the_words_the_example_and_the_runner_up() {
    let route = ask(&studio(), Scorer::Lexical, json!({"task": "build a logout endpoint", "max_results": 1}));
    let start =
        r#"matches "endpoint", "build"; nearest example: "add a login endpoint"; runner-up: frontend ("#;
    assert!(route.reason.starts_with(start), "{}", route.reason);
    assert_eq!((pick(&route), route.candidates.len()), (Some("backend"), 1));
}

#[test]
fn tasks_with_no_subject_or_a_strange_one_go_to_the_fallback() {
    for scorer in TEXT_SCORERS {
        for task in ["", "???", "the and for", "kqbzk wbvvkz"] {
            let route = ask(&studio(), scorer, json!({"task": task}));
            assert_eq!(
                (pick(&route), route.abstained, route.candidates.len()),
                (Some("standard"), true, 3),
                "{task}"
            );
        }
    }
}

#[test]
fn a_keyword_is_not_found_inside_another_word() {
    let agents =
        roster(json!([{"id": "frontend", "keywords": ["ui"]}, {"id": "learner", "keywords": ["ai"]}]));
    for task in ["build", "Email the accountant"] {
        assert!(ask(&agents, Scorer::Lexical, json!({"task": task})).abstained);
        assert!(!ask(&agents, Scorer::Rules, json!({"task": task})).abstained);
    }
}

#[test]
fn disabled_agents_and_those_that_work_only_when_named_are_never_ranked() {
    for scorer in Scorer::ALL {
        let route = ask(&studio(), scorer, json!({"task": "brews coffee brewing", "max_results": 9}));
        assert!(
            route.candidates.iter().all(|candidate| !["retired", "shy"].contains(&candidate.agent.as_str()))
        );
    }
}

#[test]
fn a_position_comes_before_the_text() {
    for scorer in Scorer::ALL {
        let route =
            ask(&studio(), scorer, json!({"task": "write release notes on css styles", "position": "Dev"}));
        assert_eq!((fitting(&route), route.abstained), (vec!["frontend", "backend"], false));
        assert!(route.reason.starts_with("the best of 2 agents that hold the position dev; "));
        assert_eq!(
            pick(&ask(&studio(), scorer, json!({"task": "zzz", "position": "writer"}))),
            Some("scribe")
        );
    }
}

#[test]
fn the_whole_roster_is_ranked_when_nobody_holds_the_position() {
    let route = ask(&studio(), Scorer::Lexical, json!({"task": "write release notes", "position": "pilot"}));
    assert_eq!(pick(&route), Some("scribe"));
    assert!(route.reason.starts_with("nobody holds the position pilot, so the whole roster was ranked; "));
    let route = ask(
        &studio(),
        Scorer::Lexical,
        json!({"task": "web pages", "position": "writer", "team": "product"}),
    );
    assert!(route.reason.starts_with("the filters leave nobody with the position writer"));
}

#[test]
fn filters_are_hard_and_bind_the_fallback_too() {
    for scorer in TEXT_SCORERS {
        let ranked = |mut request: Value| {
            request["task"] = "web pages".into();
            let route = ask(&studio(), scorer, request);
            route.candidates.iter().map(|candidate| candidate.agent.to_string()).collect::<Vec<_>>()
        };
        assert_eq!(ranked(json!({"required_capabilities": ["sql"]})), ["backend"]);
        assert_eq!(ranked(json!({"team": "Product", "exclude": ["frontend"]})), ["backend"]);
        for request in [
            json!({"task": "web pages", "required_capabilities": ["sql", "css"]}),
            json!({"task": "zzz", "team": "docs"}),
            json!({"task": "zzz", "exclude": ["standard"]}),
        ] {
            let route = ask(&studio(), scorer, request);
            assert_eq!((pick(&route), route.abstained), (None, true));
        }
    }
}

#[test]
fn an_id_is_excluded_in_any_letter_case_except_by_automatosx_s_rules() {
    let agent = |id| json!({"id": id, "description": "Fixes bugs", "keywords": ["bugs"]});
    let agents = roster(json!(["dev", "Twin", "twin"].map(agent)));
    for scorer in Scorer::ALL {
        let has = |excluded: &str, id: &str| {
            let route = ask(&agents, scorer, json!({"task": "fixes bugs", "exclude": [excluded]}));
            route.candidates.iter().any(|candidate| candidate.agent.as_str() == id)
        };
        assert!(!has("dev", "dev"), "{scorer}");
        assert_eq!(has("DEV", "dev"), !TEXT_SCORERS.contains(&scorer), "{scorer}");
        assert!(has("twin", "Twin") && !has("twin", "twin"), "{scorer}");
    }
}

#[test]
fn on_a_tiny_roster_one_shared_word_is_enough_and_equals_all_fit() {
    let equals = ["quick", "slow", "thorough"].map(|id| Agent::new(id, "Fixes bugs"));
    let agents = [&equals[..], &[Agent::new("baker", "Bakes bread")]].concat();
    let task = "be quick: the date parser in src/lib.rs has a bug with leap years, as the failing test shows";
    for scorer in TEXT_SCORERS {
        let route = ask(&agents, scorer, json!({"task": task, "max_results": 9}));
        let mut fit = fitting(&route);
        fit.sort_unstable();
        assert_eq!(fit, ["quick", "slow", "thorough"]);
        assert_eq!(pick(&ask(&agents[1..2], scorer, json!({"task": task}))), Some("slow"));
    }
}

#[test]
fn every_field_but_the_persona_counts_as_text() {
    let lists = [
        "skills",
        "capabilities",
        "expertise",
        "keywords",
        "primary_intents",
        "secondary_signals",
        "examples",
    ];
    let fields = lists
        .map(|list| (list, json!(["glaze"])))
        .into_iter()
        .chain(["role", "goal", "persona"].map(|field| (field, json!("glaze"))));
    for (field, value) in fields {
        let route = ask(
            &roster(json!([{"id": "one", field: value}])),
            Scorer::Lexical,
            json!({"task": "glazing buns"}),
        );
        assert_eq!(route.abstained, field == "persona", "{field}");
    }
}

#[test]
fn hints_against_a_task_hand_it_to_the_next_agent() {
    let against = [
        ("not_for", json!(["review the payment code"])),
        ("anti_keywords", json!(["payments"])),
        ("negative_intents", json!(["payment code"])),
        ("redirects", json!([{"phrase": "payment", "suggest": "second"}])),
    ];
    for scorer in TEXT_SCORERS {
        for (field, value) in &against {
            let agents = roster(json!([
                {"id": "first", "description": "Review code", *field: value},
                {"id": "second", "description": "Review code and prose"},
            ]));
            assert_eq!(
                fitting(&ask(&agents, scorer, json!({"task": "review the payment code"}))),
                ["second"],
                "{field}"
            );
        }
    }
}

#[test]
fn a_redirect_helps_the_agent_that_it_names() {
    let agents = roster(json!([
        {"id": "cook", "description": "Cooks meals", "redirects": [{"phrase": "wedding cake", "suggest": "pastry"}]},
        {"id": "pastry", "description": "Sweet things"},
    ]));
    for scorer in TEXT_SCORERS {
        let route = ask(&agents, scorer, json!({"task": "cook two wedding cakes"}));
        assert_eq!(pick(&route), Some("pastry"));
        assert!(route.reason.contains(r#"cook leaves "wedding cake" to it"#), "{}", route.reason);
    }
}

#[test]
fn a_correction_wins_even_against_a_description_in_the_same_words() {
    let task = "write manuals and release notes";
    let mut agents: Vec<Agent> =
        (0..40).map(|number| Agent::new(format!("n{number}"), "Writes notes")).chain(studio()).collect();
    agents[40].hints.examples.push(task.to_owned());
    for scorer in TEXT_SCORERS {
        assert_eq!(pick(&ask(&agents, scorer, json!({"task": task}))), Some("backend"));
    }
}

#[test]
fn a_script_that_the_encoder_lacks_is_matched_by_its_characters() {
    let route = ask(&studio(), Scorer::Hybrid, json!({"task": "请翻译这个文档"}));
    assert_eq!((pick(&route), route.scorer), (Some("translator"), Scorer::Lexical));
    assert_eq!(ask(&studio(), Scorer::Hybrid, json!({"task": "web pages"})).scorer, Scorer::Hybrid);
}

#[test]
fn hybrid_becomes_lexical_without_a_working_encoder() {
    let without = Router::new(&studio(), Options::default());
    assert_eq!((without.route(&Request::new("web")).scorer, without.warning()), (Scorer::Lexical, None));
    let broken = router(&[Agent::new("one", "unreadable")], Scorer::Hybrid);
    assert_eq!(
        (broken.scorer(), broken.warning().unwrap().message.as_str()),
        (Scorer::Lexical, "the encoder failed")
    );
}

#[test]
fn an_empty_roster_answers_with_the_fallback() {
    for scorer in Scorer::ALL {
        let route = ask(&[], scorer, json!({"task": "anything"}));
        assert_eq!(
            (pick(&route), route.reason.as_str()),
            (Some("standard"), "the roster has no agent to route to")
        );
    }
}

#[test]
fn keywords_adds_a_team_bonus_and_keeps_every_reason_and_match() {
    let agent = |id| json!({"id": id, "team": "t", "keywords": ["oak", "elm", "ash", "yew"]});
    let agents = roster(["a", "b", "c", "d"].map(agent).into());
    let request = json!({"task": "oak elm ash yew", "team": "t"});
    let (rules, keywords) =
        (ask(&agents, Scorer::Rules, request.clone()), ask(&agents, Scorer::Keywords, request));
    assert_eq!((rules.confidence, rules.candidates.len()), (0.6, 3));
    assert_eq!(rules.reason, "keyword: oak; keyword: elm; keyword: ash");
    assert_eq!((keywords.confidence, keywords.candidates.len()), (0.7, 4));
    assert_eq!(keywords.reason, "keyword: oak; keyword: elm; keyword: ash; keyword: yew; team: t");
}

#[test]
fn agents_that_differ_only_in_name_are_lookalikes() {
    let agents = [studio(), vec![Agent::new("author", "Writes manuals, and release notes.")]].concat();
    assert_eq!(json!(lookalikes(&agents)), json!([{"agents": ["author", "scribe"], "likeness": 1.0}]));
}

#[test]
fn a_runner_up_with_no_chance_of_being_right_does_not_fit_on_one_shared_word() {
    let task = "write the database query";
    let agents = roster(json!([
        {"id": "backend", "description": "Writes SQL and database queries", "examples": [task]},
        {"id": "intern", "description": "Writes and fixes documentation"},
    ]));
    let route = ask(&agents, Scorer::Lexical, json!({"task": task}));
    assert!(
        route.candidates[1].reason.starts_with("matches") && route.candidates[1].confidence < 0.005,
        "{route:?}"
    );
    assert_eq!(fitting(&route), ["backend"]);
}

#[test]
fn the_gist_keeps_a_quoted_example_whole_and_leaves_out_the_others() {
    let example = "say why nobody fits; runner-up: none";
    let agents =
        roster(json!([{"id": "a", "examples": [example]}, {"id": "b", "description": "Fits pipes"}]));
    let route = ask(&agents, Scorer::Lexical, json!({"task": example}));
    assert!(
        route.gist.ends_with(&format!("{example:?}")) && route.reason.contains("runner-up: b"),
        "{route:?}"
    );
    assert_eq!(ask(&agents, Scorer::Lexical, json!({"task": "zzz"})).gist, "");
}
