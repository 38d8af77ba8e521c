//! What takes months, on a clock that is moved.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use callboard_core::notes::{Author, Credit, NewNote, NoteFilter, Signal, SignalFilter, Tier, Turn};
use callboard_core::{Check, Status, Task};
use callboard_engine::{Engine, Request, Watch};
use jiff::{SignedDuration, Timestamp};

use super::*;

const DAY: i64 = 24 * 60;

struct Months {
    project: Project,
    engine: Engine,
    minutes: Arc<AtomicI64>,
}

impl Months {
    /// Its agent keeps its prompt, and replies with what it is told to.
    async fn new(config: &str) -> Self {
        let project = Project::new();
        project
            .agent("mender", &format!(r#"cat > "$SHARED"/prompt; cat "$SHARED"/reply; {FIX}"#))
            .config(config);
        let (start, minutes) = (Timestamp::now(), Arc::new(AtomicI64::new(0)));
        let passed = minutes.clone();
        let mut options = project.options();
        options.clock = Arc::new(move || start + SignedDuration::from_mins(passed.load(Ordering::Relaxed)));
        Self { engine: Engine::open(options).await.unwrap(), project, minutes }
    }

    fn pass(&self, minutes: i64) {
        self.minutes.fetch_add(minutes, Ordering::Relaxed);
    }

    /// Gives the task, and the prompt of its agent.
    async fn run(&self, text: &str, reply: &str) -> (Task, String) {
        std::fs::write(self.project.shared("reply"), reply).unwrap();
        let mut request = Request::new(text);
        (request.checks, request.agent) = (Some(vec![Check::run(FIXED)]), Some("mender".into()));
        let watch = Watch::default();
        let task = self.engine.with_usher(None, Box::pin(self.engine.run(request, &watch))).await.unwrap();
        assert_eq!(task.status, Status::Done);
        (task, self.project.read(self.project.shared("prompt")))
    }

    async fn note(&self, text: &str) {
        let note = NewNote::new(self.engine.topic(None).await.unwrap(), text);
        self.engine.board().await.unwrap().add_note(&note).await.unwrap();
    }

    async fn say(&self, text: &str, by: Author) -> Option<Signal> {
        let turn = Turn { topic: self.engine.topic(None).await.unwrap(), text: text.into(), by };
        self.engine.observe(&turn).await.unwrap().1.pop()
    }

    async fn signal(&self) -> Signal {
        self.engine.signals(&SignalFilter::default()).await.unwrap().remove(0)
    }

    async fn standing(&self) -> (Tier, f64) {
        let newest = self.engine.notes(&NoteFilter::default()).await.unwrap().remove(0);
        (newest.tier, newest.confidence)
    }
}

#[tokio::test]
async fn a_rejected_approach_is_briefed_fades_is_signalled_is_credited_and_is_briefed_again() {
    const WHY: &str = "A regex backtracks for minutes on long input";
    let months = Months::new("").await;
    let (task, _) = months.run("fix the date parser", "I used a regex.").await;
    months.engine.reject(&task, Some(WHY.into())).await.unwrap();
    assert_eq!(months.standing().await, (Tier::Tentative, 0.4));

    months.pass(20 * DAY);
    let (_, prompt) = months.run("tidy the changelog", "Tidied.").await;
    assert!(prompt.contains("```notes\n- [tentative decision") && prompt.contains(WHY), "{prompt}");

    months.pass(190 * DAY);
    assert_eq!(months.standing().await, (Tier::Faded, 0.2));
    let (_, prompt) = months.run("tidy the changelog", "Tidied.").await;
    assert!(!prompt.contains(WHY));
    assert_eq!(months.engine.usher_metrics(None).await.unwrap().precision, None);

    let reply = "I wrote it by hand, since a regex backtracks on long input.";
    let (_, prompt) = months.run("fix the date parser for ISO weeks", reply).await;
    let signal = months.signal().await;
    assert!(!prompt.contains(WHY) && signal.text.contains(WHY), "the usher only signals");
    assert_eq!(
        (&*signal.turn_text, signal.credit),
        ("fix the date parser for ISO weeks", Some(Credit::Reply))
    );
    assert_eq!(months.engine.usher_metrics(None).await.unwrap().precision, Some(1.0));

    months.pass(20 * DAY);
    assert_eq!(months.standing().await, (Tier::Tentative, 0.41));
    assert!(months.run("tidy the changelog", "Tidied.").await.1.contains(WHY));
}

#[tokio::test]
async fn a_late_reply_earns_nothing_and_a_correction_within_a_day_does() {
    let months = Months::new("").await;
    months.note(NOTE).await;
    months.pass(210 * DAY);
    months.say(TURN, Author::User).await.unwrap();
    months.say("Yes, invoices are rounded.", Author::Agent).await;
    months.pass(6 * 60 + 1);
    months.say(USE, Author::Agent).await;
    assert!(!months.signal().await.acted);

    months.say("No! Banker's rounding, never half up.", Author::User).await;
    assert_eq!(months.signal().await.credit, Some(Credit::Correction));
    assert_eq!(months.standing().await, (Tier::Tentative, 0.5));
}

#[tokio::test]
async fn referring_to_a_live_note_reinforces_it() {
    let months = Months::new("").await;
    months.note(NOTE).await;
    for by in [Author::User, Author::Agent] {
        months.pass(29 * DAY);
        assert_eq!(months.say(USE, by).await, None);
    }
    assert_eq!(months.standing().await, (Tier::Tentative, 0.51));
}

#[tokio::test]
async fn a_signalled_note_is_injected_once_when_that_is_earned_and_its_echo_earns_nothing() {
    for (config, injects) in [("[usher]\ninject = 'earned'", true), ("", false)] {
        let months = Months::new(config).await;
        months.note(NOTE).await;
        for _ in 0..30 {
            months.pass(1000 * DAY);
            let signal = months.say(TURN, Author::User).await.unwrap();
            let topic = &signal.topic;
            if months.engine.usher_metrics(None).await.unwrap().counts.fired < 30 {
                assert_eq!(months.engine.briefing(topic, None).await, None);
            }
            months.engine.board().await.unwrap().mark_useful(signal.id.as_str(), Author::User).await.unwrap();
        }
        months.pass(1000 * DAY);
        months.say(TURN, Author::User).await.unwrap();
        let (_, prompt) = months.run("tidy the changelog", USE).await;
        let signal = months.signal().await;
        assert_eq!(
            (prompt.contains("- [recalled fact"), signal.injected, signal.acted),
            (injects, injects, !injects)
        );
        assert_eq!(months.run("tidy the changelog", "").await.1.contains(NOTE), !injects);
    }
}

#[tokio::test]
async fn an_usher_that_panics_costs_a_signal_and_no_task() {
    let mut months = Months::new("[usher]\nreranker = 'absent/model'").await;
    months.engine = months.engine.on_warmup(|_| panic!("as this test wants"));
    months.note(NOTE).await;
    months.pass(210 * DAY);
    months.run(TURN, "").await;
    months.run(TURN, "").await;
    let counts = months.engine.usher_metrics(None).await.unwrap().counts;
    assert_eq!(
        (counts.fired, counts.failures, &*counts.last_failure.unwrap().cause),
        (0, 2, "the usher panicked")
    );
}
