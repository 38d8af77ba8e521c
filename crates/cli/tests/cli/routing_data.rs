//! Routing with what the repository does not hold: the real model, and AutomatosX's recorded answers.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::routing::{lines, workshop};
use crate::support::{Project, Ran};

const TASK: &str = "check whether attackers can steal passwords";

/// Routes with the hub, and the way to it, that this process was given.
fn hybrid(project: &Project, flags: &[&str]) -> Ran {
    let wanted = |name: &str| {
        name.starts_with("HF_") && name != "HF_TOKEN"
            || name.starts_with("SSL_CERT_")
            || name.to_lowercase().ends_with("_proxy")
    };
    let mut command = project.command(&["route", TASK, "--json", "--scorer", "hybrid"]);
    command.args(flags).env_remove("HF_HUB_OFFLINE").envs(std::env::vars().filter(|(name, _)| wanted(name)));
    command.output().unwrap().into()
}

fn only_entry(folder: PathBuf) -> PathBuf {
    folder.read_dir().unwrap().next().unwrap().unwrap().path()
}

#[test]
#[ignore = "downloads the model"]
fn the_model_routes_by_meaning_until_its_file_is_damaged() {
    let project = workshop();
    let first = hybrid(&project, &[]).exits(0).json();
    assert_eq!((&first["recommended"], &first["scorer"]), (&json!("auditor"), &json!("hybrid")));
    project.call(&["route", TASK, "--scorer", "lexical"]).says("Nobody fits");
    let again = hybrid(&project, &[]).exits(0);
    assert_eq!((again.json(), again.stderr.as_str()), (first, ""));
    assert!(project.outside("home/.cache/callboard/routing/embeddings").is_dir());
    assert!(!project.state().exists());

    // The damage is done to a copy, as the cache may be shared.
    let repository = "hub/models--Xenova--all-MiniLM-L6-v2/snapshots";
    let home =
        std::env::var_os("HF_HOME").map_or_else(|| project.outside("home/.cache/huggingface"), PathBuf::from);
    let snapshot = only_entry(home.join(repository));
    let copy = project.outside("damaged").join(repository).join(snapshot.file_name().unwrap());
    fs::create_dir_all(copy.join("onnx")).unwrap();
    fs::copy(snapshot.join("tokenizer.json"), copy.join("tokenizer.json")).unwrap();
    let network = fs::read(snapshot.join("onnx/model_quantized.onnx")).unwrap();
    fs::write(copy.join("onnx/model_quantized.onnx"), &network[..network.len() / 2]).unwrap();

    let mut command = project.command(&["route", "format it", "--json", "--scorer", "hybrid"]);
    let ran = Ran::from(command.env("HF_HOME", project.outside("damaged")).output().unwrap());
    assert_eq!(ran.exits(0).says("model_quantized.onnx").says("delete it").json()["scorer"], "lexical");
    hybrid(&project, &["--model", copy.to_str().unwrap()]).exits(2).says("model_quantized.onnx");
}

#[test]
#[ignore = "needs the data folder that CALLBOARD_DATA names"]
fn the_rules_scorer_gives_every_recorded_answer() {
    let data = PathBuf::from(std::env::var_os("CALLBOARD_DATA").expect("CALLBOARD_DATA is set"));
    let mut checked = 0;
    for set in ["rules/main", "rules/edge"].map(|set| data.join(set)) {
        let text = fs::read_to_string(set.join("vectors.jsonl")).unwrap();
        let vectors: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let project = Project::folder();
        project.write(
            "batch.jsonl",
            &vectors.iter().map(|vector| request(&vector["request"])).collect::<String>(),
        );
        let mut command =
            project.command(&["route", "--batch", "batch.jsonl", "--scorer", "rules", "--roster"]);
        let ran = Ran::from(command.arg(set.join("profiles")).output().unwrap()).exits(0);

        for (ours, vector) in lines(&ran).iter().zip(&vectors) {
            let theirs = &vector["result"];
            let mut recorded = vec![answer(theirs, "recommended")];
            recorded.extend(
                theirs["alternatives"].as_array().unwrap().iter().map(|other| answer(other, "agentId")),
            );
            let mut given = vec![answer(ours, "recommended")];
            given.extend(
                ours["candidates"].as_array().unwrap().iter().skip(1).map(|other| answer(other, "agent")),
            );
            if ours["abstained"] == true {
                // The fallback's reason is in our own words.
                given[0].2 = recorded[0].2;
            }
            assert_eq!(given, recorded, "{}", vector["request"]);
            checked += 1;
        }
    }
    assert_eq!(checked, 1000);
}

fn request(recorded: &Value) -> String {
    let request = json!({
        "task": recorded["task"],
        "team": recorded["team"],
        "required_capabilities": recorded["requiredCapabilities"],
        "exclude": recorded["excludeAgents"],
        "max_results": recorded["maxResults"],
    });
    format!("{request}\n")
}

fn answer<'a>(result: &'a Value, id: &str) -> (&'a Value, Option<f64>, &'a Value) {
    (&result[id], result["confidence"].as_f64(), &result["reason"])
}
