//! What the debug log shows of the commands that are run.

use std::fmt::Debug;
use std::sync::Mutex;

use callboard_runners::Env;
use callboard_runners::process::{Cell, Output, Program, Spawner};
use callboard_runners::workspace::UserRepo;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

static LINES: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Recorder;

impl Subscriber for Recorder {
    fn event(&self, event: &Event<'_>) {
        let mut line = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| line += &format!("{field}={value:?} "));
        LINES.lock().unwrap().push(line);
    }
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }
    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[tokio::test]
async fn each_command_has_a_line_that_shows_no_secret() {
    tracing::subscriber::set_global_default(Recorder).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let cell = Cell::create("task".into(), folder.path().into(), "").unwrap();
    let env: Env = [("PATH", "/usr/bin:/bin"), ("MY_TOKEN", "hidden-by-name"), ("ODD", "hidden-as-passed")]
        .into_iter()
        .collect();
    // `false` stands in for the supervisor, so the program's arguments are only logged.
    let supervisor = env.which("false", folder.path()).unwrap();
    let spawner =
        Spawner { supervisor, env: env.clone(), pass_env: vec!["OD*".into()], ..Spawner::default() };
    let argv = "agent hidden-by-name hidden-as-passed hidden-as-set --api-key hidden --model small \
                https://me:hidden@host/v1?sig=hidden";
    let program = Program {
        argv: argv.split(' ').map(String::from).collect(),
        env: [("OWN".into(), "hidden-as-set".into())].into(),
        ..Program::default()
    };

    let mut process = spawner.spawn(&cell, program).unwrap();
    while !matches!(process.next().await, Output::Exit(_)) {}
    drop(spawner.spawn(&cell, Program::shell("one\ntwo")).unwrap());
    assert!(UserRepo::around(&env, &cell.dir).await.unwrap().is_none());

    let lines = LINES.lock().unwrap();
    let command =
        "agent [secret] [secret] [secret] --api-key [secret] --model small https://[secret]@host/v1?[secret]";
    let start = format!("message=ran command={command} folder={} seconds=", cell.dir.display());
    assert!(lines[0].starts_with(&start) && lines[0].ends_with("status=1 "), "{lines:#?}");
    assert!(
        lines[1].contains(r#"/bin/sh -c "one\ntwo""#) && lines[1].contains("status=stopped"),
        "{lines:#?}"
    );
    assert!(
        lines[2].contains("command=git rev-parse") && lines[2].contains("not a git repository"),
        "{lines:#?}"
    );
}
