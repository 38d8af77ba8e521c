//! `route` and `eval route`, with no model.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver};

use serde_json::{Value, json};

use crate::support::{FIX, FIXED, Project, Ran, signal};

const AGENTS: &str = "
[agents.formatter]
description = 'Formats Rust source code'
team = 'tools'
capabilities = ['formatting']
[agents.auditor]
description = 'Audits source code for security holes'
team = 'safety'
[agents.scribe]
description = 'Drafts release notes'
position = 'writer'
";
const HYBRID: &str = "[routing]\nscorer = 'hybrid'";
const WORDS_ALONE: &str = "routing by words alone";

pub fn workshop() -> Project {
    let project = Project::folder();
    project.config(AGENTS);
    project
}

fn route(project: &Project, args: &[&str]) -> Value {
    project.call(&[&["route", "--json"], args].concat()).exits(0).json()
}

pub fn lines(ran: &Ran) -> Vec<Value> {
    ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn picks(ran: &Ran) -> Value {
    lines(ran).iter().map(|result| result["recommended"].clone()).collect()
}

/// A hub that gives every request the same `answer`, and hands over each request's head.
fn hub(answer: &'static str) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (sender, requests)) = (format!("http://{}", listener.local_addr().unwrap()), mpsc::channel());
    std::thread::spawn(move || {
        let mut open = Vec::new();
        for mut stream in listener.incoming().map(Result::unwrap) {
            let head =
                BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            sender.send(head.collect::<Vec<_>>().join("\n")).ok();
            stream.write_all(answer.as_bytes()).unwrap();
            open.push(stream);
        }
    });
    (url, requests)
}

#[test]
fn the_pick_comes_with_its_reason_and_runner_up() {
    let project = workshop();
    let found = route(&project, &["audit the source code"]);
    assert_eq!((&found["recommended"], &found["abstained"]), (&json!("auditor"), &json!(false)));
    assert_eq!(found["candidates"].as_array().unwrap().len(), 3);
    assert_eq!(found["candidates"][0]["confidence"], found["confidence"]);
    assert!(found["fit"].as_f64().unwrap() > 0.5);

    let shown =
        project.call(&["route", "audit the source code"]).exits(0).says("\"audit\"").says("formatter");
    assert!(shown.stdout.starts_with("auditor ("), "{}", shown.stdout);
    assert_eq!(shown.stderr, "");
    assert!(!project.state().exists());
}

#[test]
fn when_nobody_fits_the_fallback_is_named_unless_it_is_ruled_out() {
    let project = workshop();
    project.call(&["route", "bake sourdough"]).exits(0).says("Nobody fits, so it falls to standard");
    let found = route(&project, &["bake sourdough", "--exclude", "standard"]);
    assert_eq!((&found["recommended"], &found["abstained"]), (&Value::Null, &json!(true)));
    project.call(&["route", " "]).exits(2).says("the task is empty");
}

#[test]
fn a_keyword_does_not_match_inside_a_word() {
    let project = Project::folder();
    project.config("[agents.frontend]\ndescription = 'Styles pages'\nkeywords = ['ui', 'ci']");
    assert_eq!(route(&project, &["a precise build"])["abstained"], true);
    assert_eq!(route(&project, &["polish the UI"])["recommended"], "frontend");
    assert_eq!(route(&project, &["a precise build", "--scorer", "rules"])["recommended"], "frontend");
}

#[test]
fn an_agent_file_with_an_unquoted_colon_is_routed_to() {
    let project = Project::folder();
    let file =
        "---\nname: sleuth\ndescription: Use when: a deadlock needs diagnosing\ntools: Read\n---\nDig.\n";
    project.write(".claude/agents/sleuth.md", file);
    assert_eq!(route(&project, &["diagnose the deadlock"])["recommended"], "sleuth");
}

#[test]
fn filters_and_positions_decide_before_the_text_does() {
    let project = workshop();
    project.config("[routing.labels]\ndocs = 'writer'");
    for (flags, agent) in [
        (["--team", "Tools"], "formatter"),
        (["--capability", "formatting"], "formatter"),
        (["--exclude", "Auditor"], "formatter"),
        (["--position", "WRITER"], "scribe"),
        (["--label", "docs"], "scribe"),
    ] {
        let found = route(&project, &["audit the source code", flags[0], flags[1]]);
        assert_eq!(found["recommended"], agent, "{flags:?}");
    }
    assert_eq!(route(&project, &["audit", "--max-results", "1"])["candidates"].as_array().unwrap().len(), 1);
    project.call(&["route", "audit", "--exclude", "audtor"]).exits(0).says("did you mean `auditor`?");
    assert_eq!(
        route(&Project::folder(), &["bake sourdough", "--position", "developer"])["recommended"],
        "dev"
    );
}

#[test]
fn a_correction_holds_from_then_on_in_any_roster() {
    let project = workshop();
    project.write("crew.jsonl", "{\"id\":\"cook\",\"description\":\"Plans meals\"}\n");
    for (roster, agent) in [(&[][..], "scribe"), (&["--roster", "crew.jsonl"][..], "cook")] {
        let ask = |flags: &[&str]| route(&project, &[&["bake sourdough"], roster, flags].concat());
        assert_eq!(ask(&[])["recommended"], "standard");
        assert_eq!(ask(&["--correct", agent])["recommended"], agent);
        assert_eq!(ask(&[])["recommended"], agent);
    }
    project.call(&["route", "bake", "--correct", "scrib"]).exits(2).says("did you mean `scribe`?");
}

#[test]
fn a_bad_line_neither_shifts_nor_hides_the_other_results() {
    let project = workshop();
    let batch = b"{\"task\":\"format it\",\"id\":7,\"exclude\":null}\n\n{\"task\":\n[\"audit\"]\n{\"task\":\"caf\xe9\"}\n{}\n{\"task\":\"audit it\"}";
    std::fs::write(project.dir.join("batch.jsonl"), batch).unwrap();
    let ran =
        project.call(&["route", "--batch", "batch.jsonl"]).exits(2).says("line 6: missing field `task`");
    assert_eq!(picks(&ran), json!(["formatter", null, null, null, null, "auditor"]));
    let numbers: Value = lines(&ran).iter().map(|line| line["error"]["location"]["line"].clone()).collect();
    assert_eq!(numbers, json!([null, 3, 4, 5, 6, null]));
}

#[test]
fn a_batch_saved_on_windows_reads_the_same() {
    let project = workshop();
    let text = "\u{feff}{\"task\":\"format it\"}\r\n{\"task\":\"café\",\"position\":\"Writer\"}\r\n\r\n";
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        std::fs::write(project.dir.join("batch.jsonl"), bytes).unwrap();
        let ran = project.call(&["route", "--batch", "batch.jsonl", "--json"]).exits(0);
        assert_eq!(picks(&ran), json!(["formatter", "scribe"]));
    }
}

#[test]
fn a_batch_answers_each_line_before_the_next_arrives() {
    let project = workshop();
    let mut command = project.command(&["route", "--batch", "-", "--exclude", "formatter"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut results = BufReader::new(child.stdout.take().unwrap()).lines();
    for (task, agent) in [("audit it", "auditor"), ("format it", "standard")] {
        writeln!(child.stdin.as_ref().unwrap(), "{}", json!({ "task": task })).unwrap();
        let result: Value = serde_json::from_str(&results.next().unwrap().unwrap()).unwrap();
        assert_eq!(result["recommended"], agent);
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn without_the_model_there_is_one_warning_and_the_result_says_lexical() {
    let project = workshop();
    project.config(HYBRID).write("batch.jsonl", &"{\"task\":\"format it\"}\n".repeat(3));
    let ran = project.call(&["route", "--batch", "batch.jsonl"]).exits(0);
    assert_eq!(ran.stderr.matches(WORDS_ALONE).count(), 1, "{}", ran.stderr);
    let scorers: Value = lines(&ran).iter().map(|result| result["scorer"].clone()).collect();
    assert_eq!(scorers, json!(["lexical", "lexical", "lexical"]));
}

#[test]
fn a_named_model_or_scorer_that_cannot_be_had_is_an_error() {
    let ask = |config: &str, flags: &[&str]| {
        workshop().config(config).call(&[&["route", "format it"], flags].concat()).exits(2)
    };
    ask("", &["--model", "some/model"]).says("downloads are turned off");
    ask("", &["--model", "."]).says("has no model.onnx");
    ask("", &["--model", ".", "--scorer", "rules"]).says("uses no model");
    ask(&format!("{HYBRID}\nmodel = 'some/model'"), &[]).says("the model some/model is not in");
    ask("[routing]\nscorer = 'lexcal'", &[]).says("did you mean `lexical`?").says("callboard.toml:");
}

#[test]
fn a_failed_download_is_not_tried_again_at_once_unless_the_model_is_named() {
    let (project, (url, requests)) = (workshop(), hub("HTTP/1.1 503 No\r\nconnection: close\r\n\r\n"));
    project.config(HYBRID);
    let ask = |flags: &[&str]| {
        let mut command = project.command(&["route", "format it"]);
        command.args(flags).env("HF_HUB_OFFLINE", "0").env("HF_ENDPOINT", &url).env("HF_TOKEN", "dummy");
        Ran::from(command.output().unwrap()).says("503")
    };
    ask(&[]).exits(0).says(WORDS_ALONE);
    assert!(requests.try_recv().unwrap().contains("Bearer dummy"));
    ask(&[]).exits(0).says(WORDS_ALONE);
    assert_eq!(requests.try_iter().count(), 0);
    ask(&["--model", "Xenova/all-MiniLM-L6-v2"]).exits(2);
    assert_eq!(requests.try_iter().count(), 1);
}

#[test]
fn a_run_wants_the_encoder_only_where_it_could_change_the_choice() {
    let project = Project::new();
    project.config(HYBRID).agent("first", FIX);
    let wants_it = |ran: Ran| ran.stderr.contains(WORDS_ALONE);
    assert!(!wants_it(project.run(&["--check", FIXED]).exits(0)));
    assert!(wants_it(project.call(&["run", "bake sourdough"]).exits(1)));

    project.agent("second", FIX).config("position = 'dev'");
    assert!(!wants_it(project.run(&["--check", FIXED, "--agent", "first"]).exits(0)));
    assert!(!wants_it(project.run(&["--check", FIXED, "--position", "dev"]).exits(0)));
    assert!(wants_it(project.run(&["--check", FIXED]).exits(0)));
}

#[test]
fn ctrl_c_ends_a_run_that_is_waiting_for_the_model() {
    let (project, (url, requests)) = (Project::new(), hub(""));
    project.config(HYBRID).agent("first", FIX).agent("second", FIX);
    let mut command = project.command(&["run", "fix the bug"]);
    command.env_remove("HF_HUB_OFFLINE").env("HF_ENDPOINT", url).stderr(Stdio::piped());
    let child = command.spawn().unwrap();
    requests.recv().unwrap();
    signal(&child, "INT");
    Ran::from(child.wait_with_output().unwrap()).exits(130).says("cancelled before anything was run");
    assert_eq!(project.call(&["tasks", "--json"]).json(), json!([]));
}

#[test]
fn a_measurement_owes_nothing_to_the_projects_config() {
    let project = Project::folder();
    let cases = [("bake bread", json!(["baker"])), ("forge iron", json!(["baker"])), ("zzz", json!([]))];
    let cases = cases.map(|(task, expected)| format!("{}\n", json!({"task": task, "expected": expected})));
    let agents = "{\"id\":\"baker\",\"description\":\"Bakes bread\"}\n{\"id\":\"smith\",\"description\":\"Forges iron\"}\n";
    project.config("[routing]\nscorer = 'rules'\n[agents.smith]\nenabled = false");
    project.write("suite/agents.jsonl", agents).write("suite/cases.jsonl", &cases.concat());

    let found = project.call(&["eval", "route", "suite", "--json"]).exits(0).says(WORDS_ALONE).json();
    let figures = ["scorer", "agents", "top1", "top3", "refused"].map(|name| found[name].clone());
    assert_eq!(json!(figures), json!(["lexical", 2, 0.5, 1.0, 1.0]));
    project.call(&["eval", "route", "suite", "--scorer", "lexical"]).exits(0).says("50.0%");

    project.write("suite/agents.jsonl", &format!("{agents}{{\"id\":"));
    project.call(&["eval", "route", "suite"]).exits(2).says("agents.jsonl:3");
}
