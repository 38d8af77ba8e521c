//! Working with an agent from the command line.

mod by_hand;

use std::io::Write;
use std::process::Stdio;

use crate::support::*;

const ASK: &str = r#"echo '{"question":"Which \u001b[31mone?"}'"#;

/// A script that does `then` if its prompt holds `word`, and otherwise `first`.
pub fn on_word(word: &str, then: &str, first: &str) -> String {
    format!("if grep -q {word}; then {then}; else {first}; fi")
}

#[test]
fn a_question_is_in_the_summary_and_the_inbox_until_a_reply_answers_it() {
    let project = Project::new();
    project.agent("dev", &on_word("THAT", FIX, ASK));
    let asked = project
        .call(&["run", "fix the bug", "--check", FIXED])
        .exits(1)
        .says("needs_answer")
        .says("Which one?");
    assert!(!asked.stdout.contains('\x1b') && !asked.stderr.contains('\x1b'));
    project.call(&["inbox"]).says("Which one?").says("callboard reply");

    project.call(&["reply", "last", "THAT one"]).exits(0).says("the reply's budget").says("1 file changed");
    assert_eq!(project.call(&["inbox", "--json"]).json(), serde_json::json!([]));
    project.call(&["show", "last"]).says("THAT one");
}

#[test]
fn at_a_terminal_the_question_is_put_there_and_then() {
    let project = Project::new();
    project.agent("dev", &on_word("THAT", FIX, ASK));
    project
        .at_terminal(&format!("run 'fix the bug' --check '{FIXED}'"), "THAT one\n")
        .exits(0)
        .says("Your answer");
    assert_eq!(each(&project.call(&["show", "--json"]).json(), "outcome"), ["asked", "passed"]);
}

#[test]
fn a_reply_that_gives_no_new_result_says_so_and_the_diffs_tell_the_turns_apart() {
    let project = Project::new();
    project.agent(
        "dev",
        &format!(r#"case "$(cat)" in *WORSE*) {WRONG};; *MORE*) echo extra > more.txt;; *) {FIX};; esac"#),
    );
    project.run(&["--check", FIXED, "--attempts", "1"]).exits(0);
    project.call(&["reply", "last", "MORE"]).exits(0);
    project.call(&["reply", "last", "WORSE"]).exits(1).says("attempt 2 stands");
    project.call(&["show", "--diff"]).says("+fixed").says("+extra");
    assert!(!project.call(&["show", "--last-turn"]).says("+extra").stdout.contains("+fixed"));
}

#[test]
fn ask_prints_only_the_answer_and_can_be_replied_to() {
    let project = Project::new();
    let script = on_word(
        "WHY",
        "echo Because.",
        r#"touch edit 2>/dev/null; echo "It is $CALLBOARD_PURPOSE. Anything else?""#,
    );
    project.agent("dev", &script).config("[checks.never]\nrun = 'false'");
    let asked = project.call(&["ask", "fix what?", "--agent", "dev"]).exits(0);
    assert_eq!(asked.stdout, "It is ask. Anything else?\n");
    assert_eq!(project.call(&["reply", "last", "WHY"]).exits(0).stdout, "Because.\n");
    let task = project.call(&["show", "--json"]).json();
    assert_eq!((&task["branch"], &task["checks"]), (&serde_json::Value::Null, &serde_json::json!([])));
}

#[test]
fn attachments_reach_the_agent_in_every_turn_and_stay_out_of_the_patch() {
    let project = Project::new();
    let (log, image) = (project.outside("build log.txt"), project.outside("shot.png"));
    std::fs::write(&log, "```\nthe linker failed").unwrap();
    std::fs::write(&image, b"\x89PNG\0pixels").unwrap();
    let read_all = r#"grep /attachments/ | while read -r file; do cat "$file"; echo; done | tr -d '\0'"#;
    project.agent("dev", &format!("{FIX}; date +%N > turn.txt; {read_all}"));
    let first = project.run(&["--check", FIXED, "--attach", log.to_str().unwrap()]).exits(0).json();
    assert!(each(&first, "answer")[0].contains("the linker failed"));

    let mut command = project.command(&[
        "reply",
        "last",
        "see",
        "--json",
        "--attach",
        "-",
        "--attach",
        image.to_str().unwrap(),
    ]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"piped text").unwrap();
    let task = Ran::from(child.wait_with_output().unwrap()).exits(0).json();
    assert!(
        ["the linker failed", "piped text", "pixels"]
            .iter()
            .all(|part| each(&task, "answer")[1].contains(part))
    );
    assert_eq!(task["attempts"][1]["changes"]["files"], 2);
}

#[test]
fn a_bad_attachment_is_refused_before_anything_runs() {
    let project = Project::new();
    project.agent("dev", r#"touch "$SHARED"/ran"#);
    std::fs::write(project.outside("large"), vec![b'x'; (5 << 20) + 1]).unwrap();
    for (name, why) in [("missing", "cannot read the attachment"), ("large", "larger than 5 MiB")] {
        project.run(&["--attach", project.outside(name).to_str().unwrap()]).exits(2).says(why);
    }
    assert!(!project.shared("ran").exists());
}

#[test]
fn a_request_for_a_change_passes_a_read_only_agent_by_unless_it_is_named() {
    let project = Project::new();
    let reviewer =
        "---\nname: reviewer\ndescription: Reviews login code for SQL injection\ntools: Read\n---\nReview.";
    project.write(".claude/agents/reviewer.md", reviewer);
    project.runner("model", &format!("{FIX} 2>/dev/null; echo Looked."), true);
    let (fix, review) =
        ("fix the SQL injection in the login code", "review the login code for SQL injection");
    for (text, agent) in [(fix, "dev"), (review, "reviewer")] {
        assert_eq!(project.call(&["run", text, "--json"]).exits(0).json()["winner"], agent);
        assert_eq!(project.call(&["route", text, "--json"]).json()["recommended"], agent);
    }
    let named = project.call(&["run", fix, "--agent", "reviewer"]).says("cannot change files");
    assert!(named.stdout.contains("could not change files"), "{}", named.stdout);
}

#[test]
fn a_plan_goes_on_around_a_question_and_ends_once_it_is_answered() {
    let project = Project::new();
    project.agent("asker", &format!(r#"echo >> "$SHARED"/asker; {}"#, on_word("THAT", FIX, ASK)));
    project.agent("other", r#"echo >> "$SHARED"/other; touch "made-$CALLBOARD_TASK""#);
    let plan = "final = 'c'\n[steps.a]\ntask = 'a'\nagent = 'asker'\n[steps.b]\ntask = 'b'\nagent = 'other'\n\
                [steps.c]\ntask = 'c'\nagent = 'other'\nneeds = ['a', 'b']";
    project.write("plan.toml", plan).commit();
    let run = project.call(&["plan", "run", "plan.toml", "--json"]).exits(1).json();
    let steps = ["a", "b", "c"].map(|name| run["steps"][name]["status"].as_str().unwrap());
    assert_eq!(
        (run["status"].as_str().unwrap(), steps),
        ("needs_answer", ["needs_answer", "unverified", "skipped"])
    );
    project.call(&["plan", "resume", "last"]).exits(1).says("Which one?");

    project.call(&["reply", "last", "THAT one"]).exits(0).says("3 files changed");
    let calls = ["asker", "other"].map(|name| std::fs::read(project.shared(name)).unwrap().len());
    assert_eq!(calls, [2, 2]);
}

#[test]
fn a_reply_that_undoes_all_the_work_leaves_the_result_and_its_branch() {
    let project = Project::new();
    let undo = "echo broken > value.txt";
    project.agent("dev", &format!(r#"case "$(cat)" in *UNDO*) {undo};; *) {FIX};; esac"#));
    let branch = project.run(&["--check", "true"]).exits(0).json()["branch"].clone();
    project.call(&["reply", "last", "UNDO"]).exits(1).says("undoes all the work, so attempt 1 stands");
    assert_eq!(project.git(&["show", &format!("{}:value.txt", branch.as_str().unwrap())]).trim(), "fixed");
}

#[test]
fn a_result_that_went_on_from_an_applied_one_brings_just_what_the_files_lack() {
    let project = Project::new();
    let first = format!("{FIX}; echo a > notes; echo x > scrap; echo y > undone");
    project.agent("dev", &on_word("MORE", "echo b >> notes; rm scrap", &first));
    project.run(&["--check", FIXED]).exits(0);
    project.call(&["apply", "last"]).exits(0);
    std::fs::remove_file(project.dir.join("undone")).unwrap();
    project.call(&["reply", "last", "MORE"]).exits(0);
    project.call(&["apply", "last"]).exits(0);
    let read = |name| std::fs::read_to_string(project.dir.join(name)).ok();
    assert_eq!(["notes", "scrap", "undone"].map(read), [Some("a\nb\n".into()), None, Some("y\n".into())]);
}

#[test]
fn waiting_for_a_reply_to_a_running_task_lasts_until_the_reply_is_acted_on() {
    let project = Project::new();
    let slow =
        format!(r#"echo >> "$SHARED"/started; until test -e "$SHARED"/go; do sleep 0.02; done; {FIX}"#);
    project.agent("dev", &on_word("MORE", "echo b > more", &slow));
    let spawn =
        |args: &[&str]| project.command(args).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let running = spawn(&["run", "fix the bug", "--check", FIXED]);
    wait_until("the agent starts", || project.shared("started").exists());
    let waiting = spawn(&["reply", "last", "MORE", "--wait", "--json"]);
    wait_until("the reply is stored", || project.call(&["show", "--json"]).json()["replies"][0].is_object());
    std::fs::write(project.shared("go"), "").unwrap();
    assert_eq!(Ran::from(waiting.wait_with_output().unwrap()).exits(0).json()["winning_attempt"], 2);
    Ran::from(running.wait_with_output().unwrap()).exits(0);
}

#[test]
fn verify_with_no_edits_leaves_a_question_waiting() {
    let project = Project::new();
    project.agent("dev", ASK).run(&["--check", FIXED]).exits(1);
    project.call(&["verify", "last"]).exits(1).says("waits for an answer");
    project.call(&["inbox"]).says("Which one?");
}

#[test]
fn a_reply_that_loses_the_witness_leaves_the_result_unless_the_user_takes_it() {
    let project = Project::new();
    project.write("tests/old_test.sh", "true\n").commit();
    project.agent(
        "dev",
        &on_word("DROP", "rm tests/new_test.sh", &format!("{FIX}; echo '{FIXED}' > tests/new_test.sh")),
    );
    let task = project.run(&["--check", "for test in tests/*; do sh $test || exit 1; done"]).exits(0).json();
    assert_eq!(task["status"], "done");
    project.call(&["reply", "last", "DROP"]).exits(1).says("has lost its witness, so attempt 1 stands");
    assert_eq!(
        project.call(&["verify", "last", "--attempt", "2", "--json"]).exits(0).json()["status"],
        "unverified"
    );
}
