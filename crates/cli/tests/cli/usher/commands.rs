use serde_json::json;

use super::*;

#[test]
fn a_note_is_added_strengthened_contradicted_and_forgotten() {
    let project = Project::new();
    assert_eq!([project.ask(&["note", "list"]), project.ask(&["usher", "signals"])], [json!([]), json!([])]);
    assert!(!project.state().exists());
    let id = project.faded(NOTE);
    let stands = |args: &[&str]| {
        let note = project.ask(&[&["note"], args].concat());
        json!([note["id"] == id, note["tier"], note["confidence"]])
    };
    assert_eq!(stands(&["add", &format!(" {}.\n", NOTE.to_uppercase())]), json!([true, "tentative", 0.5]));
    assert_eq!(stands(&["confirm", &id[..5]]), json!([true, "authoritative", 0.8]));
    assert_eq!(project.ask(&["note", "list", "--tier", "tentative"]), json!([]));
    assert_eq!(stands(&["contradict", &id]), json!([true, "faded", 0.2]));
    project.call(&["note", "list"]).exits(0).says("contradicted");
    assert_eq!(project.observe(NOTE), json!(null));

    project.call(&["note", "forget", &id]).exits(0);
    project.call(&["note", "confirm", &id]).exits(2).says("there is no note");
    project.call(&["note", "add", " "]).exits(2).says("the note is empty");
    project.call(&["note", "add", &"long ".repeat(300)]).exits(2).says("at most 1000 characters");
    project.call(&["note", "add", "x", "--kind", "rumour"]).exits(2).says("fact, decision");
    project.call(&["note", "add", "x", "--topic", ""]).exits(2).says("a topic is one line");
}

#[test]
fn a_failure_is_told_to_later_tasks_of_its_topic_only() {
    let project = Project::folder();
    project.agent("mender", r#"cat > "$SHARED"/prompt; echo wrong > value.txt; echo 'I cached it'"#);
    let prompt = |flags: &[&str]| {
        project
            .run(
                &[&["--agent", "mender", "--attempts", "1", "--check", "echo too slow; false"], flags]
                    .concat(),
            )
            .exits(1);
        project.read(project.shared("prompt"))
    };
    assert!(!prompt(&[]).contains("```notes"));
    assert!(!prompt(&["--topic", "other"]).contains("```notes"));
    // The notes stay the project's when it becomes a repository.
    project.git(&["init", "-q"]);
    project.commit();
    let lesson = "An attempt that changed value.txt failed the check `echo too slow; false`: too slow. \
                  Its agent said: I cached it (about: fix the bug)";
    assert!(prompt(&[]).contains(lesson));
    let notes = project.ask(&["note", "list", "--topic", "project"]);
    assert_eq!(json!([notes[0]["kind"], notes[0]["confidence"], notes[1]]), json!(["method", 0.69, null]));
}

#[test]
fn signals_are_merged_credited_once_and_dismissed() {
    let project = Project::new();
    project.faded(NOTE);
    let other = project.faded("Releases are cut on Thursdays");
    let first = project.observe(TURN);
    assert!(first["reason"].as_str().unwrap().contains("invoices") && first["acted"] == false, "{first}");
    let again = project.observe("invoices are rounded");
    assert_eq!((&again["id"], &again["repeats"]), (&first["id"], &json!(1)));
    for _ in 0..2 {
        project.call(&["usher", "useful", first["id"].as_str().unwrap()]).exits(0).says("acted on (marked)");
    }
    let second = project.observe("releases are cut when?");
    project.call(&["usher", "dismiss", second["id"].as_str().unwrap()]).exits(0).says("dismissed");
    assert_eq!(project.ask(&["note", "list"])[1]["confidence"], 0.2);

    project.call(&["note", "contradict", &other]).exits(0);
    assert_eq!(project.ask(&["usher", "signals"]).as_array().unwrap().len(), 1);
    let metrics = project.ask(&["usher", "metrics"]);
    assert_eq!(
        json!([metrics["fired"], metrics["precision"], metrics["precision_by"]["marked"]]),
        json!([2, 0.5, 0.5])
    );
    project.call(&["usher", "metrics"]).says("2 fired, 1 acted on, 1 dismissed");
}

#[test]
fn turns_that_cannot_matter_are_skipped_and_counted() {
    let project = Project::new();
    project.call(&["note", "add", NOTE]).exits(0);
    assert_eq!(project.observe(TURN), json!(null));
    project.faded("Releases are cut on Thursdays");
    project.call(&["usher", "observe", "OK, thanks!"]).exits(0).says("a bare acknowledgement");
    project
        .call(&["usher", "observe", "--by", "agent", "Releases are cut on Thursdays"])
        .says("it is an agent's");
    assert_eq!(
        project.ask(&["usher", "metrics"])["skipped"],
        json!({"agent": 1, "acknowledgement": 1, "no_faded_notes": 1})
    );
}

#[test]
fn a_posted_task_is_signalled_by_whoever_looks_next() {
    let project = Project::new();
    project.faded(NOTE);
    project.call(&["post", TURN]).exits(0);
    project.call(&["usher", "signals"]).exits(0).says(TURN).says(NOTE);
}

#[test]
fn an_usher_that_is_off_leaves_notes_working() {
    let project = Project::new();
    project.agent("mender", &format!(r#"cat > "$SHARED"/prompt; {FIX}"#)).config("[usher]\nenabled = false");
    project.call(&["note", "add", NOTE]).exits(0);
    project.run(&["--check", FIXED]).exits(0);
    assert!(project.read(project.shared("prompt")).contains(NOTE));
    for args in [&["signals"][..], &["metrics"], &["observe", TURN], &["dismiss", "x"]] {
        project.call(&[&["usher"], args].concat()).exits(1).says("the usher is turned off");
    }
}

#[test]
fn the_hook_is_silent_and_succeeds_whatever_happens_and_is_inert_in_an_attempt() {
    let (project, mut elsewhere) = (Project::new(), Project::folder());
    project.faded(NOTE);
    let input = |prompt: &str| {
        json!({"hook_event_name": "UserPromptSubmit", "cwd": project.dir, "prompt": prompt}).to_string()
    };
    let is_silent = |ran: Ran| assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (0, "", ""));

    elsewhere.env.push(("CALLBOARD_TASK".into(), "0123456789".into()));
    is_silent(elsewhere.hook(&[], &input("from inside an attempt")));
    elsewhere.env.clear();
    elsewhere.write("callboard.toml", "not = = toml");
    for broken in [
        "",
        "not JSON",
        r#"{"prompt": 7}"#,
        r#"{"prompt": "a", "cwd": "/no/such"}"#,
        r#"{"prompt": "a b c"}"#,
    ] {
        is_silent(elsewhere.hook(&[], broken));
    }
    assert_eq!(elsewhere.hook(&["--wrong"], "").exits(0).stdout, "");

    is_silent(elsewhere.hook(&[], &format!("\u{feff}{}\r\n", input(TURN))));
    wait_until("it is signalled", || project.ask(&["usher", "signals"])[0]["turn_text"] == TURN);
    assert_eq!(project.ask(&["usher", "metrics"])["turns"], 1);
}

#[test]
fn recall_is_measured_with_a_trace_of_every_turn() {
    let project = Project::folder();
    let turns = json!([{"text": TURN, "expected": ["n"]}, {"text": "thanks!", "expected": []}]);
    project.write(
        "topics.jsonl",
        &json!({"topic": "t", "notes": [{"id": "n", "text": NOTE}], "turns": turns}).to_string(),
    );
    let found = project.ask(&["eval", "recall", "topics.jsonl", "--trace", "trace"]);
    assert_eq!(json!([found["served"], found["precision"], found["encoder"]]), json!([1.0, 1.0, false]));
    let trace = [r#"{"topic":"t","turn":0,"signals":["n"]}"#, r#"{"topic":"t","turn":1,"signals":[]}"#];
    assert_eq!(project.read("trace").lines().collect::<Vec<_>>(), trace);
    project.call(&["eval", "recall", "trace"]).exits(2).says("line 1: missing field `notes`");
    project.call(&["eval", "recall", "topics.jsonl", "--reranker", "."]).exits(2).says("has no model.onnx");
}

#[test]
fn asking_again_is_no_correction_and_a_dismissal_takes_a_credit_back() {
    let project = Project::new();
    project.faded("Payroll export uses banker rounding for overtime bonuses");
    let question = "does payroll export use banker rounding for overtime?";
    let signal = [question, "fix the payroll export", question].map(|turn| project.observe(turn))[2].clone();
    assert_eq!((&signal["repeats"], &signal["acted"]), (&json!(2), &json!(false)));

    let id = signal["id"].as_str().unwrap();
    project.call(&["usher", "useful", id]).exits(0);
    project.call(&["usher", "dismiss", id]).exits(0);
    project.call(&["usher", "metrics"]).says("1 fired, 0 acted on, 1 dismissed");
}
