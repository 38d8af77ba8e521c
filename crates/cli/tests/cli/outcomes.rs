//! Outcome files: reusable tasks with inputs.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

const SET: &str = r#"prompt = "Fix the bug: make {{file}} say {{ word }}"
bounty = 2.5

[inputs]
word = { description = "what it should say" }
file = { default = "value.txt" }

[checks.says]
run = 'test "$(cat "$CALLBOARD_INPUT_FILE")" = "$CALLBOARD_INPUT_WORD"'

[limits]
timeout = "5m"
attempts = 2
"#;

const SETTER: &str = r#"cat > "$SHARED"/prompt; printf %s "$CALLBOARD_INPUT_WORD" > value.txt"#;

fn with_outcome(text: &str) -> Project {
    let project = Project::new();
    project.agent("setter", SETTER).write("outcomes/set.toml", text);
    project
}

fn run(project: &Project, flags: &[&str]) -> Ran {
    project.call(&[&["run", "--agent", "setter", "--outcome", "set", "--json"], flags].concat())
}

pub fn example(name: &str) -> Project {
    let project = Project::folder();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(name).join(".");
    assert!(
        std::process::Command::new("cp").arg("-R").arg(source).arg(&project.dir).status().unwrap().success()
    );
    project
}

#[test]
fn an_outcome_gives_the_prompt_checks_limits_and_bounty_and_flags_overrule_it() {
    let project = with_outcome(SET);
    let task = run(&project, &["--input", "word=a=b"]).exits(0).json();
    assert_eq!(
        (&task["task"], &task["bounty"]),
        (&json!("Fix the bug: make value.txt say a=b"), &json!(2.5))
    );
    assert_eq!((&task["limits"]["timeout"], &task["checks"][0]["name"]), (&json!("5m"), &json!("says")));
    project.call(&["verify", "last"]).exits(0);

    let by_path =
        ["race", "--agent", "setter", "--outcome", "outcomes/set.toml", "--input", "word=x", "--json"];
    let task = project.call(&[&by_path[..], &["--bounty", "$4", "--timeout", "9m"]].concat()).exits(0).json();
    assert_eq!(
        json!([task["bounty"], task["limits"]["timeout"], task["limits"]["attempts"]]),
        json!([4.0, "9m", 2])
    );
}

#[test]
fn an_input_stays_text_in_the_prompt_and_in_checks() {
    let project = with_outcome(SET);
    let word = "\"'; touch \"$SHARED\"/a; $(touch \"$SHARED\"/b) {{file}}\n```\né";
    let task = run(&project, &["--input", &format!("word={word}")]).exits(0).json();
    assert_eq!(task["inputs"], json!({"word": word, "file": "value.txt"}));
    assert!(project.read(project.shared("prompt")).contains(&format!("say {word}\n````\n")));
    assert!(!project.shared("a").exists() && !project.shared("b").exists());
}

#[test]
fn a_missing_unknown_or_repeated_input_is_an_error() {
    let project = with_outcome(SET);
    run(&project, &[]).exits(2).says("`word` is missing: what it should say").says("outcomes/set.toml:5:");
    run(&project, &["--input", "wrod=x"]).exits(2).says("did you mean `word`?");
    run(&project, &["--input", "word=x", "--input", "word=y"]).exits(2).says("given twice");
    run(&project, &["--input", "word"]).exits(2).says("KEY=VALUE");
    run(&project, &["--input", &format!("word={}", "x".repeat(110 << 10))]).exits(2).says("over 100 KiB");
    project.call(&["run", "a task", "--input", "word=x"]).exits(2).says("--input");
    project.call(&["run", "a task", "--outcome", "set"]).exits(2).says("cannot be used with");
    project.call(&["run", "--outcome", "sett"]).exits(2).says("did you mean `set`?");
    assert!(!project.shared("prompt").exists());
}

#[test]
fn a_fault_in_the_file_is_pointed_at() {
    for (text, complaint, line) in [
        ("prompt = 'say {{word}}'", "`word`, which is not declared", 1),
        ("prompt = ' '", "the prompt is empty", 1),
        ("prompt = 'x'\nbounty = -1", "not an amount", 2),
        ("prompt = 'x'\nbonty = 1", "did you mean `bounty`?", 2),
        ("prompt = 'x'\nrubric = 'dawz'", "did you mean `daws`?", 2),
        ("prompt = 'x'\ninputs.'my word' = {}", "not a usable name", 2),
        ("prompt = 'x'\ninputs.w = {}\nchecks.c.run = 'grep {{w}} a'", "\"$CALLBOARD_INPUT_W\"", 3),
        ("prompt = 'x'\n[checks.c]\npattern = '('", "its pattern is wrong", 2),
        ("prompt = 'x'\n[rubric.criteria]\na = { weight = 0.5, run = 'x' }", "sum to 0.5000", 2),
        ("prompt = 'x'\n[rubric.criteria]\na = { weight = 1, rnu = 'x' }", "did you mean `run`?", 3),
        ("prompt = 'x'\n[rubric.criteria]\na = { weight = 1, pattern = '(' }", "its pattern is wrong", 3),
    ] {
        let project = Project::folder();
        project.write("outcomes/set.toml", text);
        run(&project, &[]).exits(2).says(complaint).says(&format!("outcomes/set.toml:{line}:"));
    }
}

#[test]
fn a_file_as_windows_saves_it_gives_the_same_task() {
    let text = format!("\u{feff}prompt = '''\nFix\nthe bug'''\nchecks.c.run = '''\ntrue\n{FIXED}\n'''\n");
    let project = Project::new();
    project.agent("setter", FIX).write("outcomes/set.TOML", &text.replace('\n', "\r\n"));
    assert_eq!(run(&project, &[]).exits(0).json()["task"], "Fix\nthe bug");
}

#[test]
fn the_outcome_file_its_schemas_and_what_it_lists_are_protected() {
    let project = Project::new();
    let outcome = "prompt = 'Fix it'\nprotect = ['data']\nchecks.shape.schema = 'shape.json'";
    project.write("outcomes/set.toml", outcome).write("outcomes/shape.json", "{}").write("data/a", "");
    project
        .agent("setter", &format!("{FIX}; for f in outcomes/* data/a; do echo >> $f; done; echo 1"))
        .commit();
    let attempt = &run(&project, &[]).exits(0).json()["attempts"][0];
    let left_out: Value =
        attempt["left_out"].as_array().unwrap().iter().map(|edit| edit["path"].clone()).collect();
    assert_eq!(left_out, json!(["data/a", "outcomes/set.toml", "outcomes/shape.json"]));
    assert_eq!(attempt["changes"]["files"], 1);
}

#[test]
fn the_code_example_is_won_by_the_agent_that_also_mends_the_docs() {
    let project = example("rename");
    let race = ["race", "--outcome", "rename", "--input", "old=total", "--input", "new=sum_cents"];
    let task = project.call(&[&race[..], &["--pick", "best", "--json"]].concat()).exits(0).json();
    assert_eq!((&task["winner"], each(&task, "outcome")), (&json!("thorough"), vec!["passed"; 2]));
    project.call(&["apply", "last"]).exits(0);
    assert!(
        project.read("USAGE.md").contains("`sum_cents`")
            && project.read("receipt.sh").contains("sum_cents()")
    );
}

#[test]
fn the_text_example_answers_in_json_that_satisfies_its_schema() {
    let project = example("actions");
    let ask = |team: &str| project.call(&["run", "--outcome", "actions", "--input", team, "--json"]);
    for (team, items) in [
        ("team=ops", json!(["Rehearse the rollback", "Raise the disk alert to 80%"])),
        ("team=web", json!(["Reword the \"card declined\" page"])),
    ] {
        let task = ask(team).exits(0).json();
        assert_eq!(serde_json::from_str::<Value>(each(&task, "answer")[0]).unwrap(), json!({"items": items}));
        assert_eq!(task["status"], "done");
    }
    assert_eq!(each(&ask("team=legal").exits(1).json(), "outcome")[0], "check_failed");
}
