//! Notes and signals, for a client.

use serde_json::json;

use crate::support::*;
use crate::usher::{NOTE, TURN};

#[test]
fn a_clients_note_is_an_agents_and_is_signalled_when_it_matters_again() {
    let project = Project::new();
    let mut client = project.mcp(&[]);
    assert_eq!(client.call("list_notes", json!({})), json!({"notes": []}));
    let note = client.call("add_note", json!({"text": NOTE, "kind": "decision"}));
    assert_eq!([&note["tier"], &note["kind"]], ["faded", "decision"]);
    client.is_refused("add_note", json!({"text": NOTE, "by": "user"}), "unknown field `by`");
    assert_eq!(client.call("list_notes", json!({"tier": "faded"}))["notes"][0]["id"], note["id"]);
    assert_eq!(client.call("list_notes", json!({"topic": "another"})), json!({"notes": []}));

    assert_eq!(
        client.call("list_signals", json!({"turn": "paint the garden fence"})),
        json!({"signals": []})
    );
    let signals = client.call("list_signals", json!({"turn": TURN}));
    assert_eq!(signals["signals"][0]["text"], NOTE);
    assert_eq!(client.call("list_signals", json!({})), signals);
}
