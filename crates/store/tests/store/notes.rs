use callboard_core::attempt::Receipt;
use callboard_core::notes::{
    Author, Evidence, Findings, NewNote, Note, NoteFilter, Queued, Sign, SignalFilter, Skip, Tier, Topic,
    Turn,
};
use callboard_core::{Entrant, Usage};
use callboard_store::{Bookmark, Error, Store};
use futures_util::future::join_all;

use crate::support::*;

fn topic() -> Topic {
    Topic::of_project(None)
}

async fn add(store: &Store, id: &str, text: &str, by: Author) -> Note {
    let note = NewNote::new(topic(), text).into_note(id.into(), None, NOW);
    store.add_note(note, Evidence::new(Sign::Stated(by), &ana(), NOW)).await.unwrap()
}

fn turn(id: &str, seconds: i64) -> Queued {
    let turn = Turn { topic: topic(), text: format!("turn\0{id}"), by: Author::User };
    Queued { id: id.into(), turn, member: ana(), at: later(seconds) }
}

fn recalls(note: &Note) -> Findings {
    Findings { recalled: Some((note.id.clone(), "why".into())), ..Findings::default() }
}

#[tokio::test]
async fn processes_that_say_the_same_at_once_make_one_note_with_all_their_evidence() {
    for board in boards().await {
        let stores = join_all((0..4).map(|_| board.place.connect())).await;
        join_all(
            stores.iter().zip(["a", "b", "c", "d"]).map(|(store, id)| add(store, id, "same", Author::User)),
        )
        .await;
        let tier = |tier| NoteFilter { tier: Some(tier), ..NoteFilter::default() };
        let notes = board.notes(&tier(Tier::Authoritative), NOW).await.unwrap();
        assert_eq!(notes.iter().map(|rated| rated.note.evidence.len()).collect::<Vec<_>>(), [4]);
        assert_eq!(board.notes(&tier(Tier::Faded), NOW).await.unwrap(), []);
        let years_on = later(100_000_000);
        assert_eq!(board.notes(&tier(Tier::Faded), years_on).await.unwrap().len(), 1);
        assert_eq!(board.live_notes(&topic(), years_on, 9).await.unwrap(), []);
    }
}

#[tokio::test]
async fn a_reader_gets_only_what_has_changed_until_a_note_is_forgotten() {
    for board in boards().await {
        let mut bookmark = Bookmark::default();
        let mut news = async || {
            let changes = board.note_changes(&topic(), bookmark).await.unwrap();
            bookmark = changes.bookmark;
            (changes.notes.into_iter().map(|note| note.text).collect::<Vec<_>>().join(" "), changes.complete)
        };
        let first = add(&board, "ab", "one", Author::User).await;
        assert_eq!([news().await, news().await], [("one".into(), false), (String::new(), false)]);
        add(&board, "ac", "two", Author::User).await;
        assert_eq!(news().await, ("two".into(), false));
        assert!(matches!(board.note("a").await, Err(Error::AmbiguousId(_))));
        board.forget_note(&first).await.unwrap();
        assert_eq!(news().await, ("two".into(), true));
        assert_eq!(board.note("A").await.unwrap().text, "two");
    }
}

#[tokio::test]
async fn a_turn_is_paid_for_by_one_process_and_settled_once() {
    for board in boards().await {
        let (note, first) = (add(&board, "n", "faded", Author::Agent).await, turn("first", 0));
        board.queue_turn(first.clone(), None).await.unwrap();
        let taken = join_all((0..4).map(|_| board.take_turn(&first.id, NOW, later(9)))).await;
        assert_eq!(taken.into_iter().flatten().filter(|taken| *taken).count(), 1);
        assert_eq!(board.next_turn(NOW).await.unwrap(), None);
        assert_eq!(board.next_turn(later(9)).await.unwrap().as_ref(), Some(&first));
        board.release_turn(&first.id).await.unwrap();
        assert!(board.next_turn(NOW).await.unwrap().is_some());

        join_all((0..4).map(|_| board.settle_turn(first.clone(), recalls(&note)))).await;
        let counts = board.usher_counts(None).await.unwrap();
        assert_eq!((counts.fired, counts.merged, board.turns_waiting().await.unwrap()), (1, 0, 0));
    }
}

#[tokio::test]
async fn signals_and_the_queue_are_bounded_and_all_of_it_is_copied() {
    for board in boards().await {
        for (at, n) in (0..).zip((0..52).chain([30])) {
            let note = add(&board, &format!("n{n}"), &n.to_string(), Author::Agent).await;
            let turn = turn(&format!("t{at}"), 9 * at);
            board.queue_turn(turn.clone(), None).await.unwrap();
            board.settle_turn(turn, recalls(&note)).await.unwrap();
        }
        board.mark_useful("t40", Author::User, &ana(), NOW).await.unwrap();
        let signals =
            board.signals(&SignalFilter { limit: Some(99), ..SignalFilter::default() }).await.unwrap();
        assert_eq!((signals.len(), &*signals[0].text, &*signals[1].text), (50, "30", "51"));

        let mut last = None;
        for n in 0..1001 {
            last = board.queue_turn(turn(&format!("q{n}"), 1000 + 9 * n), None).await.unwrap();
        }
        assert_eq!((last, board.turns_waiting().await.unwrap()), (Some(Skip::QueueFull), 1000));
        let entrant = Entrant { agent: "usher".into(), runner: "cheap".into() };
        board
            .add_usher_receipt(&topic(), Receipt { entrant, seconds: 1.0, usage: Usage::FREE }, NOW)
            .await
            .unwrap();

        let copy = Place::each().await.pop().unwrap();
        let copy = copy.connect().await;
        board.copy_into(&copy).await.unwrap();
        assert_eq!(copy.signals(&SignalFilter::default()).await.unwrap(), signals);
        assert_eq!(copy.usher_counts(Some(&topic())).await.unwrap().fired, 52);
        assert_eq!(copy.usher_spending(NOW).await.unwrap(), (1, Usage::FREE));
        add(&copy, "more", "one more", Author::User).await;
    }
}
