//! The real encoder. Run with `cargo test -p callboard-routing --test model -- --ignored`.

use std::path::PathBuf;
use std::sync::LazyLock;

use callboard_core::Agent;
use callboard_routing::recall::{Models, NoteIndex};
use callboard_routing::{Encoder, Hub, Model, ModelFiles, Options, Request, Reranker, Route, Router, Scorer};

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

fn notes(reranker: Option<Reranker>) -> NoteIndex {
    let mut index = NoteIndex::new(Models { encoder: Some(ENCODER.clone()), reranker });
    let notes = [
        "We decided to keep sessions in Postgres, not Redis",
        "The customer reads reports on a phone, so keep tables narrow",
        "Миграции базы запускаем только ночью",
    ];
    index.extend(notes.map(String::from).into()).unwrap();
    index
}

fn recalls_only_what_matters(index: &NoteIndex) {
    for (turn, note) in [
        ("should we move sessions to Redis?", Some(0)),
        ("add a wide table to the customer report", Some(1)),
        ("когда запускаем миграции базы?", Some(2)),
        ("add a dark theme", None),
        // The encoder spells Russian out letter by letter, so to it any two such texts are alike.
        ("какая погода будет завтра ночью?", None),
    ] {
        assert_eq!(index.search(turn, |_| true).unwrap().signal.map(|(note, _)| note), note, "{turn}");
    }
}

#[test]
#[ignore = "downloads the model"]
fn a_turn_brings_back_its_note_and_no_other() {
    recalls_only_what_matters(&notes(None));
}

#[test]
#[ignore = "downloads the model, and needs the folder that CALLBOARD_RERANKER names"]
fn a_reranker_judges_the_shortlist() {
    let Some(folder) = std::env::var_os("CALLBOARD_RERANKER").map(PathBuf::from) else {
        return eprintln!("skipped: CALLBOARD_RERANKER is not set");
    };
    let files = ModelFiles { network: folder.join("model.onnx"), tokenizer: folder.join("tokenizer.json") };
    assert!(Encoder::load(&files).unwrap_err().message.contains("is not a sentence encoder"));
    let reranker = Reranker::load(&files).unwrap();
    let score = |text: &str| reranker.score("where are sessions kept?", text).unwrap();
    assert!(score("Sessions are kept in Postgres") > score(&"Bake the bread. ".repeat(500)) + 10.0);
    recalls_only_what_matters(&notes(Some(reranker)));
}
