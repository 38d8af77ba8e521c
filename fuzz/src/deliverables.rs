//! `[DELIVERABLE]` tags. An input is messages, parted by lines of `=`.

use callboard_core::team::deliverable::{Candidate, Kind, candidates};

use crate::team;

pub fn check(data: &[u8]) {
    let Ok(text) = str::from_utf8(data) else { return };
    let found = candidates(text);
    assert!(found.len() <= text.to_ascii_lowercase().matches("[deliverable]").count());
    assert_eq!(found, candidates(&format!("Done.\r\n{}\r\nhttps://next.line", text.replace('\n', "\r\n"))));
    for candidate in &found {
        match candidate {
            Candidate::Sure { kind: Kind::Text, target } => assert!(target.chars().count() <= 1000),
            Candidate::Sure { kind, target } => check_link(*kind, target, text),
            Candidate::IfFound { kind: Kind::Commit, target, .. } => {
                assert!((7..=64).contains(&target.len()) && target.bytes().all(|it| it.is_ascii_hexdigit()));
            }
            Candidate::IfFound { target, .. } => {
                assert!(!target.is_empty() && text.contains(target), "{target:?}");
                assert!(!target.contains(char::is_control), "no file is called {target:?}");
            }
            Candidate::Rejected { reason } => assert!(reason.chars().count() < 300),
        }
    }

    let (team, _) = team::after(text.split("\n=\n").take(8));
    assert!(team.deliverables.is_sorted_by(|a, b| a.number < b.number));
    for row in &team.deliverables {
        let versions = row.history.iter().chain([&row.current]);
        assert!(versions.is_sorted_by(|a, b| a.message < b.message), "a message corrects only earlier ones");
    }
}

fn check_link(kind: Kind, link: &str, text: &str) {
    assert!(text.contains(link), "{link:?} was not written");
    assert!(
        !link.contains(|c: char| c.is_whitespace() || c.is_control() || "<>{}\"…".contains(c)),
        "{link:?}"
    );
    let scheme = link.split_once("://").unwrap().0.to_ascii_lowercase();
    assert!(scheme == kind.as_str() || (kind == Kind::Link && ["http", "https"].contains(&&*scheme)));
    // What was taken is a whole link, so it is taken again as it stands.
    let again = candidates(&format!("[DELIVERABLE] {link}"));
    assert_eq!(again, [Candidate::Sure { kind, target: link.into() }]);
}
