//! The roster: listing, changing and checking it, and what it means for a run.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::*;

const AUDITOR: &str =
    "---\nname: auditor\ndescription: Audits OAuth flows\ntools: Read, Grep\n---\nTrust no token.\n";
const UNCLOSED: &str = "---\nname: half\ndescription: Never closed\n";

fn ids(project: &Project, flags: &[&str]) -> Vec<String> {
    let agents = project.call(&[&["agents", "list", "--json"], flags].concat()).exits(0).json();
    agents.as_array().unwrap().iter().map(|agent| agent["id"].as_str().unwrap().to_owned()).collect()
}

fn shown(project: &Project, id: &str) -> Value {
    project.call(&["agents", "show", id, "--json"]).exits(0).json()
}

#[test]
fn with_no_config_each_position_is_an_agent() {
    let project = Project::folder();
    assert_eq!(ids(&project, &[]), ["dev", "researcher", "designer", "writer", "operator", "standard"]);
    let positions = project.call(&["positions", "--json"]).exits(0).json();
    assert_eq!(positions[1]["holders"], json!(["researcher"]));
    assert_eq!(positions[1]["permissions"]["write"], false);
    project.call(&["positions"]).exits(0).says("研究员").says("read-only");
}

#[test]
fn the_list_is_filtered_by_position_team_capability_and_category() {
    let project = Project::folder();
    project.config(
        "[agents]
        a = { description = 'A', position = 'dev', team = 'web', capabilities = ['sql', 'css'] }
        b = { description = 'B', position = 'writer', team = 'web', category = 'reviewer' }
        c = { description = 'C', position = 'engineer', capabilities = ['sql'] }",
    );
    assert_eq!(ids(&project, &["--position", "程序员"]), ["a", "c"]);
    assert_eq!(ids(&project, &["--team", "Web"]), ["a", "b"]);
    assert_eq!(ids(&project, &["--capability", "sql", "--capability", "css"]), ["a"]);
    assert_eq!(ids(&project, &["--category", "reviewer"]), ["b"]);
    project.call(&["agents", "list", "--team", "none"]).exits(0).says("No agent matches");
}

#[test]
fn a_roster_replaces_every_agent_and_one_with_nobody_says_why() {
    let project = Project::folder();
    project.write("good/auditor.md", AUDITOR).write("bad/half.md", UNCLOSED).write("empty/.keep", "");
    assert_eq!(ids(&project, &["--roster", "good"]), ["auditor"]);
    for command in [&["agents", "list"][..], &["agents", "show", "half"], &["capabilities"]] {
        let ran = project.call(&[command, &["--roster", "bad"]].concat());
        ran.exits(2).says("there is no agent in bad").says("bad/half.md: ");
    }
    project.call(&["agents", "check", "--roster", "bad"]).exits(1);
    project.call(&["agents", "check", "--roster", "empty"]).exits(2).says("there is no agent in empty");
    project.call(&["agents", "list", "--roster", "absent"]).exits(2).says("absent");
}

#[test]
fn broken_files_get_one_line_everywhere_and_their_causes_from_check() {
    let project = Project::new();
    project.agent("mender", FIX).write(".claude/agents/auditor.md", AUDITOR);
    project.write(".claude/agents/README.md", "# Our agents\n");
    project.call(&["agents", "check"]).exits(0).says("README.md");
    project.write(".claude/agents/a.md", UNCLOSED).write(".claude/agents/b.md", UNCLOSED);

    let list = project.call(&["agents", "list"]).exits(0).says("auditor");
    assert_eq!(list.stderr.lines().count(), 1, "{}", list.stderr);
    for ran in [list, project.call(&["doctor"]), project.run(&["--agent", "mender", "--check", FIXED])] {
        ran.exits(0).says("2 agent files cannot be read").says("callboard agents check");
    }
    let check = project.call(&["agents", "check", "--json"]).exits(1);
    assert!(check.stderr.contains("agents/a.md") && check.stderr.contains("agents/b.md"), "{}", check.stderr);
    assert_eq!(check.json()["broken"], 2);
}

#[test]
fn check_names_agents_that_cannot_be_told_apart() {
    let project = Project::folder();
    project.config(
        "[agents]
        one.description = 'Reviews pull requests for security flaws'
        two.description = 'Reviews a pull request for security flaws'
        three.description = 'Reviews pull requests for security flaws'
        cook.description = 'Reviews recipes and bakes bread'",
    );
    let check = project
        .call(&["agents", "check", "--json"])
        .exits(0)
        .says("cannot tell these apart: `one`, `three`, `two`\n");
    assert_eq!(check.json()["lookalikes"].as_array().unwrap().len(), 3);
}

#[test]
fn show_says_where_an_agent_is_from_and_what_its_runner_cannot_enforce() {
    let project = Project::folder();
    project.runner("script", "true", true).write(".claude/agents/auditor.md", AUDITOR);
    let text =
        project.call(&["agents", "show", "Auditor"]).exits(0).says(".claude/agents/auditor.md (claude)");
    text.says("read-only; no shell; no web; only ").says("script, which cannot enforce: ");
    let gaps = &shown(&project, "auditor")["runners"][0]["unenforced"];
    assert!(gaps.as_array().unwrap().contains(&json!("no shell")), "{gaps}");
    project.call(&["agents", "show", "auditer"]).exits(2).says("did you mean `auditor`?");
}

#[test]
fn an_edit_keeps_what_it_does_not_mention_and_a_twin_loses_its_position() {
    let project = Project::folder();
    project.config("# ours");
    let add =
        ["agents", "add", "ada", "--description", "Says \"hi\"", "--position", "Developer", "--example", "x"];
    project.call(&add).exits(0).says("leave the roster: dev, ");
    project.call(&add).exits(2).says("already an agent `ada`");

    let ada =
        project.call(&["agents", "edit", "ada", "--team", "web", "--web", "false", "--json"]).exits(0).json();
    assert_eq!((&ada["position"], &ada["description"]), (&json!("dev"), &json!("Says \"hi\"")));
    assert_eq!((&ada["permissions"]["web"], &ada["examples"]), (&json!(false), &json!(["x"])));

    project.call(&["agents", "edit", "ada", "--twin", "--unset", "team", "--example", ""]).exits(0);
    let ada = shown(&project, "ada");
    assert_eq!(
        json!([ada["twin"], ada["position"], ada["team"], ada["examples"]]),
        json!([true, null, null, []])
    );
    assert!(project.read("callboard.toml").starts_with("# ours\n"));
}

#[test]
fn a_change_that_would_be_invalid_writes_nothing_and_an_imported_file_is_never_written() {
    let project = Project::folder();
    project.runner("script", "true", true).write(".claude/agents/auditor.md", AUDITOR);
    let before = project.read("callboard.toml");
    project.call(&["agents", "edit", "auditor", "--runner", "scrip"]).exits(2).says("did you mean `script`?");
    project.call(&["agents", "edit", "auditor"]).exits(2).says("nothing to change");
    assert_eq!(project.read("callboard.toml"), before);

    project.call(&["agents", "edit", "auditor", "--position", "lawyer"]).exits(0).says("has no template");
    assert_eq!(shown(&project, "auditor")["position"], "lawyer");
    assert_eq!(project.read(".claude/agents/auditor.md"), AUDITOR);
}

#[test]
fn capabilities_leave_out_disabled_agents_unless_asked() {
    let project = Project::folder();
    project.config(
        "[agents]
        a = { description = 'A', capabilities = ['sql'], category = 'reviewer' }
        b = { description = 'B', capabilities = ['sql', 'css'], category = 'reviewer', enabled = false }
        c = { description = 'C', capabilities = ['go'] }",
    );
    let ask = |flags: &[&str]| project.call(&[&["capabilities", "--json"], flags].concat()).exits(0).json();
    assert_eq!(ask(&[])["agentsByCapability"], json!({"sql": ["a"], "go": ["c"]}));
    let all = ask(&["--category", "reviewer", "--include-disabled"]);
    assert_eq!(all["agentsByCapability"], json!({"sql": ["a", "b"], "css": ["b"]}));
}

#[test]
fn an_imported_persona_opens_the_runners_prompt() {
    let project = Project::new();
    project.runner("script", r#"cat > "$SHARED"/prompt; echo sound"#, true);
    project.write(".claude/agents/auditor.md", AUDITOR);
    let task = project.call(&["run", "audit our OAuth flow", "--pattern", "sound", "--json"]).exits(0).json();
    assert_eq!(task["winner"], "auditor");
    assert!(project.read(project.shared("prompt")).starts_with("Trust no token.\n\n"));
}

#[test]
fn an_agent_that_is_not_to_be_routed_works_only_when_named() {
    let project = Project::new();
    let file = "---\nname: mender\ndescription: Fix the bug\ndisable-model-invocation: true\n---\nMend.\n";
    project.runner("script", FIX, true).write(".claude/agents/mender.md", file);
    assert_ne!(project.run(&["--check", FIXED]).exits(0).json()["winner"], "mender");
    assert_eq!(project.run(&["--check", FIXED, "--agent", "mender"]).exits(0).json()["winner"], "mender");
}

#[test]
fn position_comes_first_and_text_second_and_a_label_can_give_the_position() {
    let project = Project::new();
    project.runner("script", FIX, true).config(
        "[agents]
        dba = { description = 'Tunes slow database queries and indexes' }
        bard = { description = 'Composes poems', position = 'writer' }
        scribe = { description = 'Documents the database', position = 'writer' }
        [routing.labels]
        docs = 'editor'",
    );
    let first = |flags: &[&str]| {
        let run = ["run", "tune the slow database queries", "--check", FIXED, "--json"];
        let task = project.call(&[&run, flags].concat()).exits(0).json();
        (each(&task, "agent")[0].to_owned(), each(&task, "why")[0].to_owned())
    };
    assert_eq!(first(&[]).0, "dba");
    for flags in [&["--position", "copywriter"][..], &["--label", "urgent", "--label", "docs"]] {
        let (agent, why) = first(flags);
        assert!(agent == "scribe" && why.contains("writer"), "{agent}: {why}");
    }
    let (agent, why) = first(&["--position", "designer", "--label", "docs"]);
    assert!(agent == "dba" && why.contains("whole roster"), "{agent}: {why}");
}

#[test]
fn a_researcher_cannot_deliver_a_patch_with_or_without_the_sandbox() {
    for mode in ["off", "required"].into_iter().filter(|mode| *mode == "off" || sandbox_works()) {
        let project = Project::new();
        project.runner("script", &format!("{FIX} || echo refused; echo found"), true);
        project.config(&format!("[sandbox]\nmode = '{mode}'"));

        let task =
            project.run(&["--position", "researcher", "--check", FIXED, "--attempts", "1"]).exits(1).json();
        assert_eq!(each(&task, "outcome"), ["check_failed"], "{mode}");
        assert_eq!(each(&task, "answer")[0].contains("refused"), mode == "required");
        let id = task["id"].as_str().unwrap();
        project.call(&["verify", id, "--allow-edit", "**"]).exits(1);

        let task = project.run(&["--position", "researcher", "--pattern", "found"]).exits(0).json();
        assert_eq!((&task["branch"], &task["attempts"][0]["changes"]["files"]), (&json!(null), &json!(0)));
        assert_eq!(project.read("value.txt"), "broken\n");
    }
}

fn data(path: &str) -> PathBuf {
    let folder = std::env::var_os("CALLBOARD_DATA").expect("CALLBOARD_DATA names the data folder");
    Path::new(&folder).join(path).canonicalize().unwrap()
}

#[test]
#[ignore = "needs the data folder that CALLBOARD_DATA names"]
fn the_public_rosters_load_in_full() {
    let project = Project::folder();
    for (name, size) in [("voltagent", 158), ("wshobson", 202), ("copilot", 28)] {
        let roster = data(&format!("rosters/{name}"));
        assert_eq!(ids(&project, &["--roster", roster.to_str().unwrap()]).len(), size, "{name}");
    }
}

#[test]
#[ignore = "needs the data folder that CALLBOARD_DATA names"]
fn capabilities_are_those_that_automatosx_finds() {
    let project = Project::folder();
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    let main = json!({"result": parse(&project.read(data("rules/main/capabilities.json")))});
    let edge = project.read(data("rules/edge/capabilities.jsonl"));
    let cases: Vec<_> = edge.lines().map(|line| ("edge", parse(line))).chain([("main", main)]).collect();
    assert_eq!(cases.len(), 13);
    for (set, case) in cases {
        let (profiles, request) = (data(&format!("rules/{set}/profiles")), &case["request"]);
        let mut args = vec!["capabilities", "--json", "--roster", profiles.to_str().unwrap()];
        args.extend(request["category"].as_str().into_iter().flat_map(|category| ["--category", category]));
        args.extend((request["includeDisabled"] == true).then_some("--include-disabled"));
        assert_eq!(project.call(&args).exits(0).json(), case["result"], "{set} {request}");
    }
}
