//! Against answers recorded from AutomatosX 13.0.3. `CALLBOARD_DATA` names the folder that holds `rules/`.

use std::path::{Path, PathBuf};

use callboard_core::Agent;
use callboard_routing::{Options, Request, Router, Scorer};
use serde::de::DeserializeOwned;
use serde_json::Value;

fn data(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("CALLBOARD_DATA").expect("CALLBOARD_DATA is set")).join("rules").join(path)
}

fn values(path: &Path) -> Vec<Value> {
    let text = std::fs::read_to_string(path).unwrap();
    serde_json::Deserializer::from_str(&text).into_iter().map(Result::unwrap).collect()
}

/// Reads an object whose keys have AutomatosX's names.
fn translate<T: DeserializeOwned>(object: &Value) -> T {
    let own = object.as_object().unwrap().iter();
    let fields =
        own.chain(object["selectionMetadata"].as_object().into_iter().flatten()).map(|(key, value)| {
            let key = match key.as_str() {
                "agentId" => "id".to_owned(),
                "agentCategory" => "category".to_owned(),
                "exampleTasks" => "examples".to_owned(),
                "notForTasks" => "not_for".to_owned(),
                "redirectWhen" => "redirects".to_owned(),
                _ => key
                    .chars()
                    .map(|c| if c.is_uppercase() { format!("_{}", c.to_lowercase()) } else { c.into() })
                    .collect(),
            };
            (key, value.clone())
        });
    serde_json::from_value(fields.collect()).unwrap()
}

fn roster(set: &str) -> Vec<Agent> {
    let mut paths: Vec<_> =
        data(set).join("profiles").read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    paths.sort();
    paths.iter().map(|path| translate(&values(path)[0])).collect()
}

fn router(set: &str) -> Router {
    Router::new(
        &roster(set),
        Options { scorer: Scorer::Lexical, fallback: Some(Agent::new("standard", "")), encoder: None },
    )
}

#[test]
#[ignore = "needs the recorded answers"]
fn the_lexical_scorer_reads_the_same_profiles_without_the_quirks() {
    let main = router("main");
    let pick = |task| main.route(&Request::new(task)).recommended.unwrap().to_string();
    assert!(!main.route(&Request::new("build")).reason.contains("ui\""));
    assert_eq!(pick("Email the accountant"), "standard");
    assert_eq!(pick("the and for"), "standard");
    assert_eq!(
        pick("Deploy the mlops model serving pipeline to kubernetes with mlflow and kubeflow"),
        "mlops-engineer"
    );
    assert!(router("edge").route(&Request::new("???")).abstained);
}
