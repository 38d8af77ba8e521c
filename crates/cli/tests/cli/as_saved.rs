//! Plans, outcomes and batches with the slips that people make are never silently misread.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_setting_of_the_whole_file_that_is_written_below_a_table_is_told_where_it_belongs() {
    let project = Project::new();
    project.write("plan.toml", "[steps.a]\ntask = 'x'\nfinal = 'a'\n");
    let errors = &project.call(&["plan", "check", "plan.toml", "--json"]).exits(2).json()["errors"];
    assert_eq!(json!([errors[0]["location"]["line"], errors[1]]), json!([3, null]));
    assert!(errors[0]["hint"].as_str().unwrap().starts_with("move it to the top of the file"));

    project.agent("a", FIX).write("outcomes/o.toml", "prompt = 'x'\n[limits]\nattempts = 1\nbounty = 2\n");
    project.call(&["run", "--outcome", "o"]).exits(2).says("`bounty` is written below").says("o.toml:4:1");
}

#[test]
fn a_plan_with_pasted_quotes_or_a_windows_path_is_refused_with_the_cause() {
    let project = Project::new();
    for (line, told) in [("check = “true”", "curly quotes"), (r#"check = "ci\build""#, "write paths with /")]
    {
        project.write("plan.toml", &format!("final = 'a'\n[steps.a]\ntask = 'x'\n{line}\n"));
        project.call(&["plan", "check", "plan.toml"]).exits(2).says(told).says("plan.toml:4:");
    }
}

#[test]
fn a_glob_with_backslashes_is_refused_rather_than_protecting_nothing() {
    for glob in [r"'docs\api'", r#""docs\notes""#] {
        let project = Project::new();
        project.agent("a", FIX).config(&format!("[protect]\npaths = [{glob}]"));
        project.run(&["--check", FIXED]).exits(2).says("where it needs a slash");
    }
}

fn batch(lines: &str) -> (Ran, Vec<Value>) {
    let project = Project::folder();
    project.agent("mender", FIX).agent("other", FIX).write("batch.jsonl", lines);
    let ran = project.call(&["route", "--batch", "batch.jsonl"]);
    let results = ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    (ran, results)
}

#[test]
fn a_batch_line_that_asks_for_nothing_is_an_error_in_its_place() {
    let (ran, results) = batch(
        r#"{"task": " "}
           {"task": "fix bugs", "max_results": 0}
           {"task": "fix bugs", "max_results": 1.5}
           {"task": "fix bugs", "max_results": 1.0}"#,
    );
    ran.exits(2)
        .says("line 1: the task is empty")
        .says("line 2: `max_results`")
        .says("line 3: `max_results`");
    assert_eq!(results[3]["candidates"].as_array().unwrap().len(), 1);
}

#[test]
fn a_batch_tells_once_of_a_misspelled_key_or_name_and_takes_a_name_in_any_case() {
    let line = r#"{"task": "fix bugs", "exclude": ["Mender", "mendr"], "maxResults": 1, "id": 7}"#;
    let (ran, results) = batch(&format!("\u{feff}{line}\r\n\u{a0}\r\n\u{feff}{line}\r\n"));
    assert_eq!(json!([results[0]["recommended"], results[1]["recommended"]]), json!(["other", "other"]));
    let ran = ran.exits(0).says("did you mean `max_results`?").says("no agent `mendr` to exclude");
    assert_eq!(ran.stderr.matches("warning").count(), 2, "{}", ran.stderr);
}

#[test]
fn a_batch_that_is_not_one_object_a_line_is_told_so() {
    for lines in ["{\"task\": \"a\"}\r{\"task\": \"b\"}\r", "{\n\"task\": \"a\"\n}", "[{\"task\": \"a\"}]"] {
        let (ran, results) = batch(lines);
        ran.exits(2).says("write one object");
        assert!(results.iter().all(|result| result["error"].is_object()));
    }
}
