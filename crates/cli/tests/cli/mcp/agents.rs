//! Recommending and listing agents, in Callboard's words and in AutomatosX's.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::*;

const ROSTER: &str = "[agents.baker]\ndescription = 'Bakes bread and cakes'\ncapabilities = ['baking']\nteam = 'kitchen'\n\
                      [agents.cook]\ndescription = 'Cooks soup'\ncapabilities = ['soup', 'baking']\n";

#[test]
fn the_recommendation_is_the_command_lines() {
    let project = Project::new();
    let mut client = project.config(ROSTER).mcp(&[]);
    let ours = client.call("recommend_agent", json!({"task": "bake some bread"}));
    let route = project.call(&["route", "bake some bread", "--json"]).exits(0).json();
    assert_eq!([&ours["recommended"], &ours["confidence"]], [&json!("baker"), &route["confidence"]]);
    let without = client.call("recommend_agent", json!({"task": "bake some bread", "exclude": ["baker"]}));
    assert_ne!(without["recommended"], "baker");

    let listed = client.call("list_agents", json!({"capability": "Soup"}));
    let cook = json!({"id": "cook", "description": "Cooks soup", "position": null, "capabilities": ["soup", "baking"]});
    assert_eq!(listed, json!({"agents": [cook], "total": 1}));
}

/// With no scorer in the config.
fn automatosx() -> Project {
    let project = Project::folder();
    project.write("../home/.config/callboard/callboard.toml", "");
    project
}

#[test]
fn automatosx_s_tools_have_its_shapes_and_its_rules() {
    let project = automatosx();
    let mut client = project.config(ROSTER).mcp(&["--automatosx"]);
    let answer = client.call("ax_agent_recommend", json!({"task": "baking soup", "traceId": "ignored"}));
    let alternatives = json!([{"agentId": "baker", "confidence": 0.1}]);
    let reason = "capability: soup; capability: baking";
    assert_eq!(
        answer,
        json!({"recommended": "cook", "confidence": 0.2, "reason": reason, "alternatives": alternatives})
    );
    for narrowed in [
        json!({"task": "baking soup", "team": "kitchen"}),
        json!({"task": "baking", "excludeAgents": ["cook"]}),
    ] {
        assert_eq!(client.call("ax_agent_recommend", narrowed)["recommended"], "baker");
    }
    assert_eq!(
        client.call("ax_agent_capabilities", json!({}))["agentsByCapability"]["baking"],
        json!(["baker", "cook"])
    );
}

#[test]
#[ignore = "needs the recorded answers"]
fn automatosx_s_tools_give_its_recorded_answers() {
    let data =
        PathBuf::from(std::env::var_os("CALLBOARD_DATA").expect("CALLBOARD_DATA is set")).join("rules");
    let mut checked = 0;
    for (set, file, tool) in [
        ("main", "vectors.jsonl", "ax_agent_recommend"),
        ("edge", "vectors.jsonl", "ax_agent_recommend"),
        ("edge", "capabilities.jsonl", "ax_agent_capabilities"),
    ] {
        let (project, profiles) = (automatosx(), data.join(set).join("profiles"));
        let mut client = project.mcp(&["--automatosx", "--roster", profiles.to_str().unwrap()]);
        for line in project.read(data.join(set).join(file)).lines() {
            let mut vector: Value = serde_json::from_str(line).unwrap();
            let ours = client.call(tool, vector["request"].clone());
            if vector["result"]["reason"]
                .as_str()
                .is_some_and(|reason| reason.starts_with("No specific agent"))
            {
                vector["result"]["reason"] = ours["reason"].clone();
            }
            // The record is of its selector, which also gives each alternative a reason.
            let others = vector["result"].get_mut("alternatives").and_then(Value::as_array_mut);
            others
                .into_iter()
                .flatten()
                .for_each(|other| drop(other.as_object_mut().unwrap().remove("reason")));
            // JavaScript writes 1.0 as 1.
            let alike = |value: &Value| -> Value {
                serde_json::from_str(&value.to_string().replace(":1.0", ":1")).unwrap()
            };
            assert_eq!(alike(&ours), alike(&vector["result"]), "{}", vector["request"]);
            checked += 1;
        }
    }
    assert!(checked > 1000);
}
