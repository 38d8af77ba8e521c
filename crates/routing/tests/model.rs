//! The real encoder. Run with `cargo test -p callboard-routing --test model -- --ignored`.

use std::path::PathBuf;
use std::sync::LazyLock;

use callboard_core::Agent;
use callboard_routing::{Encoder, Hub, Model, Options, Request, Route, Router, Scorer};

static ENCODER: LazyLock<Encoder> = LazyLock::new(|| {
    let usual = || std::env::home_dir().unwrap().join(".cache/huggingface");
    let hub = Hub::new(std::env::var_os("HF_HOME").map_or_else(usual, PathBuf::from).join("hub"));
    let files = tokio::runtime::Runtime::new().unwrap().block_on(hub.fetch(&Model::default(), |_| ()));
    Encoder::load(&files.unwrap()).unwrap()
});

fn route(agents: &[Agent], task: &str) -> Route {
    let options = Options { encoder: Some(ENCODER.clone()), ..Options::default() };
    Router::new(agents, options).route(&Request::new(task))
}

fn workshop() -> [Agent; 4] {
    [
        Agent::new("formatter", "Formats Rust source code"),
        Agent::new("security", "Finds vulnerabilities in authentication and encryption"),
        Agent::new("cook", "Suggests recipes and plans meals"),
        Agent::new("translator", "翻译技术文档"),
    ]
}

#[test]
#[ignore = "downloads the model"]
fn a_task_finds_its_agent_with_no_word_in_common() {
    for (task, agent) in [
        ("tidy the whitespace in src/lib.rs", "formatter"),
        ("audit our OAuth login", "security"),
        ("what should I make for dinner tonight?", "cook"),
    ] {
        let route = route(&workshop(), task);
        assert_eq!(
            (route.recommended, route.scorer),
            (Some(agent.into()), Scorer::Hybrid),
            "{}",
            route.reason
        );
        assert!(route.candidates[1..].iter().all(|candidate| !candidate.fits), "{task}");
    }
}

#[test]
#[ignore = "downloads the model"]
fn gibberish_is_refused_by_a_roster_of_any_size() {
    for size in 1..=4 {
        for task in ["", "???", "the and for", "kqbzk wbvvkz wqjqb", "asdf qwer zxcv", "zzz qqq", "🙂🙂"]
        {
            assert!(route(&workshop()[..size], task).abstained, "{task} on {size}");
        }
    }
}

#[test]
#[ignore = "downloads the model"]
fn chinese_is_routed_though_the_model_is_english() {
    assert_eq!(route(&workshop(), "请把这份文档翻译成英文").recommended, Some("translator".into()));
    assert!(route(&workshop(), "今天天气怎么样").abstained);
}

#[test]
#[ignore = "downloads the model"]
fn the_end_of_a_long_task_counts() {
    let preamble =
        "Thank you for taking the time to read this rather long message from all of us. ".repeat(40);
    let task = format!("{preamble}Check whether attackers can steal passwords or forge session tokens.");
    assert_eq!(route(&workshop(), &task).candidates[0].agent, "security".into());
}
