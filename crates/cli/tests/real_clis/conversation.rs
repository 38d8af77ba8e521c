//! Replies that resume a CLI's session, its own way of asking, and attachments.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use callboard_testkit::Request;

use super::*;

/// One pixel. Every PNG starts with [`PNG_IN_BASE64`].
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89\0\0\0\rIDATx\xdac\xfc\xcf\xc0P\x0f\0\x04\x85\x01\x80\x84\xa9\x8c!\0\0\0\0IEND\xaeB`\x82";
const PNG_IN_BASE64: &str = "iVBORw0KGgo";

macro_rules! tests {
    ($($test:ident => $body:expr;)*) => {$(
        #[test]
        #[ignore = "run by .ci/real-clis"]
        fn $test() {
            $body;
        }
    )*};
}

tests! {
    claude_resumes_in_the_sandbox => resume(Cli::Claude, SANDBOX, |_| {});
    codex_resumes_without_the_sandbox => resume(Cli::Codex, NO_SANDBOX, |_| {});
    codex_resumes_under_landlock => resume(Cli::Codex, SANDBOX, break_bubblewrap);
    gemini_resumes_in_the_sandbox => resume(Cli::Gemini, SANDBOX, |_| {});
    claude_goes_on_without_a_session_that_it_cannot_load => lose_the_session(Cli::Claude);
    claude_gets_attachments_without_the_sandbox => attach(Cli::Claude, false);
    codex_gets_attachments_without_the_sandbox => attach(Cli::Codex, false);
    gemini_gets_attachments_without_the_sandbox => attach(Cli::Gemini, false);
    opencode_gets_attachments_without_the_sandbox => attach(Cli::Opencode, false);
    claude_gets_attachments_over_acp => attach(Cli::Claude, true);
}

fn break_bubblewrap(trial: &mut Trial) {
    let bwrap = trial.root().join("bin/bwrap");
    write(&bwrap, "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n");
    fs::set_permissions(&bwrap, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}/bin:{}", trial.root().display(), std::env::var("PATH").unwrap());
    trial.setup.env.push(("PATH", path));
    trial.configure();
    assert!(trial.callboard(&["doctor", "--quick"]).contains("Landlock, with"));
}

/// In each turn the model creates a file, and then says something that names the turn.
fn one_file_a_turn() -> ModelServer {
    ModelServer::start(|request| match (request.number / 2, request.number % 2) {
        (turn, 0) => Reply::tool(Tool::create(&format!("turn-{turn}.txt"), &format!("written in {turn}\n"))),
        (turn, _) => Reply::text(&format!("That was turn {turn}.")),
    })
}

/// The attempt that the reply led to.
fn reply(trial: &Trial, args: &[&str]) -> Value {
    let task = trial.callboard(&[&["reply", "last", "--json"], args].concat());
    let mut task: Value = serde_json::from_str(&task).unwrap();
    // Shown if the test fails.
    println!("{task:#}\n{}", trial.callboard(&["show", "last", "--log"]));
    task["attempts"].as_array_mut().unwrap().pop().unwrap()
}

fn times_mentioned(request: &Request, text: &str) -> usize {
    request.body.to_string().matches(text).count()
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn kept_files(trial: &Trial) -> Vec<PathBuf> {
    let projects = fs::read_dir(trial.home().join(".cache/callboard")).unwrap().flatten();
    projects.flat_map(|project| files_under(&project.path().join("sessions"))).collect()
}

fn resume(cli: Cli, sandbox: &'static str, adapt: fn(&mut Trial)) {
    let server = one_file_a_turn();
    let mut trial = Trial::new(cli, sandbox, &server);
    adapt(&mut trial);
    trial.config = "prices = { input = 3, output = 15 }".into();
    if cli == Cli::Codex {
        // Its subcommands for resuming do not take this flag.
        trial.config += "\nargs = ['--color', 'never']";
    }
    let first = trial.run(&["--check", "true"])["attempts"][0].take();
    assert_eq!(first["usage"]["tokens"], 2 * CALL);
    let dollars = |attempt: &Value| attempt["usage"]["cost_usd"].as_f64().unwrap();

    // The last reply goes back to the second attempt, whose session must not have the third's turn.
    let replies =
        [(1, &["one more"][..], 1), (2, &["and another"], 2), (3, &["the last", "--attempt", "2"], 2)];
    // Gemini is slow to start.
    for (turn, args, earlier_turns) in replies.into_iter().take(if cli == Cli::Gemini { 1 } else { 3 }) {
        let attempt = reply(&trial, args);
        let request = &server.requests()[2 * turn];
        assert_eq!(request.turn, earlier_turns, "the model gets the earlier tool results");
        assert!(request.mentions("That was turn 0.") && request.mentions(args[0]));
        assert_eq!(times_mentioned(request, "Do the task below"), 1);
        assert!(!request.mentions("written in 2"));
        assert_eq!(attempt["usage"]["tokens"], 2 * CALL);
        assert!((dollars(&attempt) - dollars(&first)).abs() < 2e-6, "{attempt}");
        assert_eq!(attempt["answer"], format!("That was turn {turn}."));
    }

    assert!(!kept_files(&trial).is_empty());
    trial.callboard(&["apply", "last"]);
    trial.callboard(&["gc"]);
    assert_eq!(kept_files(&trial), [] as [PathBuf; 0]);
}

fn lose_the_session(cli: Cli) {
    let server = one_file_a_turn();
    let trial = Trial::new(cli, SANDBOX, &server);
    trial.run(&["--check", "true"]);
    let histories = kept_files(&trial).into_iter().filter(|path| path.extension().unwrap() == "jsonl");
    histories.for_each(|path| write(&path, "damaged\n"));

    let attempt = reply(&trial, &["one more"]);
    assert_eq!(attempt["number"], 2);
    assert_eq!(attempt["answer"], "That was turn 1.");
    assert_eq!(attempt["usage"]["tokens"], 2 * CALL);
    let request = &server.requests()[2];
    assert!(request.turn == 0 && request.mentions("make it add") && request.mentions("one more"));
    assert!(trial.callboard(&["show", "last", "--log"]).contains("session cannot be resumed"));
}

#[test]
#[ignore = "run by .ci/real-clis"]
fn claude_asks_with_its_own_tool_and_hears_the_answer() {
    let options =
        json!([{"label": "Whole", "description": "Integers"}, {"label": "Any", "description": "Decimals"}]);
    let question =
        json!({"question": "Which numbers?", "header": "Sums", "multiSelect": false, "options": options});
    let server = ModelServer::script([
        Reply::tool(Tool::Own {
            name: "AskUserQuestion".into(),
            arguments: json!({"questions": [question]}),
        }),
        shell(&format!("echo '{FIXED}' > sum.sh")),
        Reply::text("It adds now."),
    ]);
    let trial = Trial::new(Cli::Claude, SANDBOX, &server);
    let task = trial.run(&["--check", CHECK]);
    assert_eq!(task["status"], "needs_answer");
    assert_eq!(task["reason"], "Which numbers?\n- Whole: Integers\n- Any: Decimals");
    assert_eq!(task["attempts"][0]["usage"]["tokens"], CALL);
    assert!(server.requests()[0].tools.contains(&"AskUserQuestion".into()));

    let attempt = reply(&trial, &["only whole ones"]);
    assert_eq!(attempt["outcome"], "passed");
    assert_eq!(attempt["usage"]["tokens"], 2 * CALL);
    assert!(server.requests()[1].mentions("only whole ones"));
}

/// The model reads a text whose middle is not in the prompt. Gemini gets an image only by reading it too.
fn attach(cli: Cli, is_over_acp: bool) {
    let server = ModelServer::start(move |request| {
        let body = request.body.to_string();
        let read = |name: &str| {
            let end = body.find(name).unwrap() + name.len();
            Reply::tool(Tool::read(&body[body[..end].rfind("/var/tmp/").unwrap()..end]))
        };
        match request.turn {
            0 => read("/long.log"),
            1 if cli == Cli::Gemini => read("/a, b.png"),
            _ => Reply::text("Seen."),
        }
    });
    let mut trial = Trial::new(cli, NO_SANDBOX, &server);
    if is_over_acp {
        trial = acp::over_acp(trial, cli);
    }
    if cli == Cli::Opencode {
        let model = r#""model":{"modalities":{"input":["text","image"],"output":["text"]}}"#;
        write(
            &trial.home().join(trial.setup.settings_file),
            &trial.setup.settings.replace(r#""model":{}"#, model),
        );
    }
    let (log, image) = (trial.root().join("long.log"), trial.root().join("a, b.png"));
    write(&log, &format!("{0}the-middle\n{0}", "some line of the log\n".repeat(200)));
    fs::write(&image, PNG).unwrap();
    trial.run(&["--attach", log.to_str().unwrap(), "--attach", image.to_str().unwrap()]);

    let requests = server.requests();
    let last = requests.last().unwrap();
    assert!(!requests[0].mentions("the-middle") && last.mentions("the-middle"));
    assert!(if cli == Cli::Gemini { last } else { &requests[0] }.mentions(PNG_IN_BASE64));
}
