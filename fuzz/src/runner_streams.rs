//! The output of each kind of runner. An input is a line that names the kind, and then the stream.

use std::fs;
use std::mem::discriminant;

use callboard_core::RunnerKind::{self, A2a, Acp, Claude, Codex, Command, Gemini, Openai, Opencode};
use callboard_runners::Env;
use callboard_runners::adapters::{Reply, Update, play};
use tempfile::TempDir;

const KINDS: [RunnerKind; 8] = [Claude, Codex, Gemini, Opencode, Acp, A2a, Command, Openai];
const SECRET: &str = "s3cr3t-value";

thread_local! {
    static HOME: TempDir = TempDir::new().unwrap();
}

struct Played {
    reply: Reply,
    answer: Vec<u8>,
    log: Vec<u8>,
    steps: Vec<String>,
}

pub fn check(data: &[u8]) {
    let Some(end) = data.iter().position(|&byte| byte == b'\n') else { return };
    let (first, stream) = (&data[..end], &data[end + 1..]);
    let kind = KINDS.into_iter().find(|kind| kind.as_str().as_bytes() == first);
    let kind = kind.unwrap_or(KINDS[first.len() % KINDS.len()]);

    let whole = played(kind, &[stream]);
    let message = whole.reply.failure.as_ref().map_or("", |failure| failure.message());
    for kept in [&whole.answer, &whole.log, whole.steps.join("\n").as_bytes(), message.as_bytes()] {
        assert!(!String::from_utf8_lossy(kept).contains(SECRET));
    }
    for step in &whole.steps {
        assert!(step.chars().count() <= 100 && !step.contains(char::is_control), "{step:?}");
    }

    // How the stream is cut into reads changes nothing. A rate limit's end depends on the clock.
    let cut = played(kind, &Vec::from_iter(stream.chunks(1 + data.len() % 7)));
    let failure = |played: &Played| played.reply.failure.as_ref().map(discriminant);
    assert_eq!((failure(&whole), whole.reply.usage), (failure(&cut), cut.reply.usage));
    assert_eq!((whole.answer, whole.log, whole.steps), (cut.answer, cut.log, cut.steps));
}

fn played(kind: RunnerKind, pieces: &[&[u8]]) -> Played {
    let home = HOME.with(|home| home.path().to_owned());
    let env = Env::from_iter([("HOME", home.to_str().unwrap()), ("TZ", "UTC"), ("API_KEY", SECRET)]);
    let (mut log, mut steps) = (Vec::new(), Vec::new());
    let mut on_update = |update| match update {
        Update::Log(bytes) => log.extend(bytes),
        Update::Step(step) => steps.push(step),
        Update::Usage(_) | Update::Alive | Update::Question(_) => {}
    };
    let reply = play(kind, &env, &home, pieces, &mut on_update).unwrap();
    Played { reply, answer: fs::read(home.join("answer")).unwrap(), log, steps }
}
