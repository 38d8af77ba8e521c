//! What a model decides in a reply: to volunteer, a score, the note that matters, what to remember, shared state.

use callboard_core::board::volunteer::volunteers;
use callboard_core::notes::questions::{read_extraction, read_judgement};
use callboard_core::notes::{Author, NewNote, Topic, Turn};
use callboard_core::rubric::Mark;
use jiff::Timestamp;

use crate::team;

pub fn check(data: &[u8]) {
    let reply = &String::from_utf8_lossy(data);
    check_volunteering(reply);
    check_scores(reply);
    check_notes(reply);

    let (team, said) = team::after([&**reply]);
    let state = team.shared_state().unwrap();
    assert!(state.version as usize <= reply.to_uppercase().matches("[STATE").count());
    assert!(said.iter().all(|said| said.refusals.len() <= 10));
}

fn check_volunteering(reply: &str) {
    let first_word = reply.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty());
    assert!(!volunteers(reply) || first_word.unwrap().eq_ignore_ascii_case("volunteer"));
    assert_eq!(volunteers(reply), volunteers(&format!("\u{feff}\r\n{}", reply.replace('\n', "\r\n"))));
    assert!(volunteers(&format!("VOLUNTEER\n{reply}")) && !volunteers(&format!("PASS\n{reply}")));
}

fn check_scores(reply: &str) {
    for mark in [Mark::of_review(reply), Mark::of_printed(reply), Mark::of_junit(reply)].iter().flatten() {
        assert!((0.0..=1.0).contains(&mark.value()) && !mark.reason().contains('\n'), "{mark:?}");
    }
    // Nothing that a reviewer quotes from the work, before its verdict or inside it, replaces the verdict.
    let verdict = serde_json::json!({"score": 0.25, "reason": reply});
    assert_eq!(Mark::of_review(&format!("{reply}\n{verdict}")).unwrap().value(), 0.25);
    if let Ok(quoted) = serde_json::from_str::<serde_json::Value>(reply) {
        let verdict = format!(r#"{{"score": 0.25, "seen": {quoted}}}"#);
        assert!(Mark::of_review(&verdict).ok().is_none_or(|mark| mark.value() == 0.25));
    }
}

fn check_notes(reply: &str) {
    let topic = Topic::parse("project").unwrap();
    let note = NewNote::new(topic.clone(), "Use tabs").into_note("n1".into(), None, Timestamp::UNIX_EPOCH);
    if let Ok(Some((_, reason))) = read_judgement(reply, &[&note]) {
        assert!((1..=200).contains(&reason.chars().count()) && !reason.contains(char::is_control));
    }
    assert!(read_judgement(reply, &[]).ok().flatten().is_none());
    assert_eq!(read_judgement(&format!("{reply}\n{{\"notes\": []}}"), &[&note]), Ok(None));

    let turn = Turn { topic, text: String::new(), by: Author::User };
    let notes = read_extraction(reply, &turn).unwrap_or_default();
    assert!(notes.len() <= 5);
    assert!(notes.iter().all(|note| note.by == Author::Agent && note.validate().is_ok()));
}
