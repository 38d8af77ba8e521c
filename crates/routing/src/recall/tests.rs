use std::time::Duration;

use serde_json::json;

use super::*;
use crate::encoder::tests::toy;

const NOTES: [&str; 4] = [
    "The date parser must not use a regex",
    "Sessions are stored in Postgres",
    "Миграции базы запускаем только ночью",
    "Releases are cut on Thursdays",
];

fn indexes(notes: &[&str]) -> [NoteIndex; 2] {
    [None, Some(toy())].map(|encoder| {
        let mut index = NoteIndex::new(Models { encoder, reranker: None });
        index.extend(notes.iter().map(|note| note.to_string()).collect()).unwrap();
        index
    })
}

fn signal(index: &NoteIndex, turn: &str) -> Option<usize> {
    index.search(turn, |_| true).unwrap().signal.map(|(note, _)| note)
}

#[test]
fn a_turn_brings_back_the_faded_note_that_it_is_about_and_no_other() {
    for index in indexes(&NOTES) {
        let turn = "use a regex in the date parser";
        let (note, reason) = index.search(turn, |_| true).unwrap().signal.unwrap();
        assert!(note == 0 && reason.starts_with("both mention date, parser, regex; "), "{reason}");
        assert_eq!(index.search(turn, |note| note != 0).unwrap().signal, None);
        assert_eq!(index.search(turn, |_| false).unwrap(), Recalled::default());
        assert_eq!(signal(&index, "bake sourdough bread"), None);
    }
}

#[test]
fn a_language_that_the_encoder_lacks_is_matched_by_its_words() {
    for index in indexes(&NOTES) {
        assert_eq!(signal(&index, "когда запускаем миграции базы?"), Some(2));
        assert_eq!(signal(&index, "какая сегодня погода?"), None);
    }
}

#[test]
fn one_sentence_of_a_long_turn_is_enough() {
    let other = "Tidy the imports of every module, sort them by name and drop those that nobody needs.";
    for index in indexes(&NOTES) {
        assert_eq!(
            signal(&index, &format!("{other} {other}\nSessions are stored in Redis now. {other}")),
            Some(1)
        );
    }
}

#[test]
fn notes_that_say_the_same_do_not_keep_each_other_from_a_signal() {
    for index in indexes(&[NOTES[0]; 9]) {
        assert_eq!(signal(&index, NOTES[0]), Some(8));
    }
}

#[test]
fn notes_that_cannot_be_encoded_leave_the_index_as_it_was() {
    let [_, mut index] = indexes(&NOTES[..1]);
    assert!(index.extend(vec!["fine".into(), "unreadable".into()]).is_err());
    index.extend(vec![NOTES[3].into()]).unwrap();
    assert_eq!(signal(&index, "releases are cut on Fridays"), Some(1));
}

#[test]
fn an_evaluation_counts_right_signals_against_deserving_turns_and_all_signals() {
    let topic = |expected: &str| {
        let turns =
            [(NOTES[0], vec![expected]), (NOTES[1], vec![]), ("bread", vec!["b"]), ("cake", vec!["b"])];
        let turns = turns.map(|(text, expected)| json!({"text": text, "expected": expected}));
        let notes = json!([{"id": "a", "text": NOTES[0]}, {"id": "b", "text": NOTES[1]}]);
        let topic = serde_json::from_value(json!({"topic": "t", "notes": notes, "turns": turns})).unwrap();
        evaluate(&[topic], &Models::default(), Duration::default)
    };
    let (found, trace) = topic("a").unwrap();
    assert_eq!((found.served, found.precision, found.false_alarms), (Some(1.0 / 3.0), Some(0.5), Some(1.0)));
    assert_eq!(trace[1], Trace { topic: "t".into(), turn: 1, signals: vec!["b".into()] });
    assert!(topic("z").unwrap_err().message.contains("expects `z`"));
}
