use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::team::tests::Scene;

const ID: &str = "ab12cd34ab12cd34ab12cd34ab12cd34ab12cd34ab12cd34ab12cd34ab12cd34";

fn sure(kind: Kind, target: &str) -> Candidate {
    Candidate::Sure { kind, target: target.into() }
}

#[track_caller]
fn after_tag(rest: &str) -> Candidate {
    let [only] = candidates(&format!("Done.\n[DELIVERABLE] {rest}\nBye.")).try_into().expect(rest);
    only
}

#[test]
fn a_link_is_taken_whole_and_without_the_prose_around_it() {
    for link in [
        "https://example.com/a_b/report_v2.pdf",
        "https://example.com/wiki/Rust_(language)",
        "https://example.com/a_",
        "https://zh.example.com/wiki/报告",
        "https://example.com/r/compare/v1...v2",
        "http://[::1]:8080/x?ids[]=1&b=%20#top",
    ] {
        assert_eq!(after_tag(link), sure(Kind::Link, link));
        assert_eq!(after_tag(&format!("(see [it]({link})).")), sure(Kind::Link, link));
    }
    for written in [
        "**https://example.com/x**.",
        "https://example.com/x（最终版）",
        "[report](https://example.com/x)",
        "[https://example.com/...](https://example.com/x \"title\")",
        "<https://example.com/x>",
        "_https://example.com/x_",
        "以https://example.com/x为准。",
        "the report: `https://example.com/x`, not https://example.com/y",
    ] {
        assert_eq!(after_tag(written), sure(Kind::Link, "https://example.com/x"), "{written}");
    }
}

#[test]
fn a_placeholder_or_a_shortened_link_is_rejected_whole_with_the_reason() {
    for (written, why) in [
        ("https://example.com/<id>", "placeholder"),
        ("<https://example.com/<id>>", "placeholder"),
        ("https://example.com/{id}/x", "placeholder"),
        ("https://example.com/?id=[ID]", "placeholder"),
        ("https://[HOST]/x", "placeholder"),
        ("metaapp://<pinId>", "placeholder"),
        ("metaapp://[PINID]", "placeholder"),
        ("metafile://ab12…", "cut short"),
        ("https://example.com/re...", "cut short"),
        ("**https://example.com/re...**", "cut short"),
        ("https://example.com/.../x", "cut short"),
        ("https://", "no host"),
        ("metafile://ab12i0", "64 hex"),
        (&format!("metaapp://{ID}"), "64 hex"),
        (&format!("metaapp://{ID}0i0"), "64 hex"),
        (&format!("metaapp://{ID}i01"), "64 hex"),
    ] {
        let candidate = after_tag(written);
        assert!(
            matches!(&candidate, Candidate::Rejected { reason } if reason.contains(why)),
            "{written}: {candidate:?}"
        );
    }
}

#[test]
fn a_pins_kind_follows_its_scheme() {
    for (kind, scheme) in [(Kind::Metaapp, "metaapp"), (Kind::Metafile, "metafile")] {
        let link = format!("{scheme}://{ID}i0");
        assert_eq!(after_tag(&format!("{link}。")), sure(kind, &link));
    }
}

#[test]
fn commits_and_paths_wait_to_be_found_and_other_words_are_text() {
    for (written, kind, target, or_text) in [
        ("commit `1A2B3C4`", Kind::Commit, "1a2b3c4", false),
        ("defaced", Kind::Commit, "defaced", true),
        ("./docs/a_b.md.", Kind::Path, "docs/a_b.md", false),
        ("`my notes.txt`", Kind::Path, "my notes.txt", false),
        ("[the report](out/报告.pdf)", Kind::Path, "out/报告.pdf", false),
        ("docs/a.md (the guide)", Kind::Path, "docs/a.md", false),
        ("`docs/a.md` - the guide", Kind::Path, "docs/a.md", false),
        ("Makefile", Kind::Path, "Makefile", true),
        ("see notes.txt", Kind::Path, "see notes.txt", true),
    ] {
        assert_eq!(after_tag(written), Candidate::IfFound { kind, target: target.into(), or_text });
    }
    for words in ["Use the second queue.", "报告已完成", "javascript://alert(1)", "a\0b.md", "\x1b[1ma.md"]
    {
        assert_eq!(after_tag(words), sure(Kind::Text, words));
    }
}

#[test]
fn each_tag_gives_one_candidate_from_its_own_line() {
    let text = "https://example.com/0\r\n**[Deliverable]**: https://example.com/1, [deliverable] two words \
                [DELIVERABLE]\r\nhttps://example.com/3\n[DELIVERABLE] ** .";
    assert_eq!(candidates(text), [sure(Kind::Link, "https://example.com/1"), sure(Kind::Text, "two words")]);
}

#[test]
fn a_correction_is_declared_in_words_and_not_in_a_link() {
    for text in [
        "Correction: x",
        "this SUPERSEDES it",
        "更正一下",
        "已修正",
        "以下面\n这个为准",
        "以https://a.b/c为准",
        "见correction",
    ] {
        assert!(declares_correction(text), "{text}");
    }
    for text in
        ["it is correct", "autocorrection", "https://example.com/correction", "correction.md", "为准以"]
    {
        assert!(!declares_correction(text), "{text}");
    }
}

impl Scene {
    /// Each row's target, after those in its history.
    fn rows(&self) -> Vec<String> {
        let targets = |row: &Deliverable| {
            row.history
                .iter()
                .chain([&row.current])
                .map(|version| version.target.replace(ID, "ID"))
                .collect::<Vec<_>>()
        };
        self.team.deliverables.iter().map(|row| targets(row).join(" > ")).collect()
    }
}

#[test]
fn only_teammates_hand_in_and_duplicates_in_a_message_are_one_row() {
    let mut scene = Scene::new();
    for who in ["lead", "twin", "ana", "dev", "dev"] {
        scene.say(who, "[DELIVERABLE] https://a.b/1 [deliverable] https://a.b/1.");
    }
    assert_eq!(scene.rows(), ["https://a.b/1", "https://a.b/1"]);
    scene.team.delete_deliverable(2, &mut scene.outbox).unwrap();
    assert!(matches!(scene.team.delete_deliverable(2, &mut scene.outbox), Err(Denial::NotFound(_))));
    assert_eq!(scene.say("dev", "[DELIVERABLE] some words").deliverables[0].number, 3);
}

#[test]
fn a_correction_replaces_the_row_with_its_id_or_else_the_authors_latest_of_its_kind() {
    let mut scene = Scene::new();
    scene.say("dev", &format!("[DELIVERABLE] metafile://{ID}i0\n[DELIVERABLE] https://a.b/1"));
    scene.say("dev", "[DELIVERABLE] https://a.b/2\n[DELIVERABLE] some words");
    scene.say("小明", "[DELIVERABLE] https://a.b/theirs");
    scene.say("dev", "更正\n[DELIVERABLE] https://a.b/3\n[DELIVERABLE] https://a.b/4");
    scene
        .say("dev", &format!("Correction: [DELIVERABLE] https://a.b/{ID}i0\n[DELIVERABLE] other words {ID}"));
    scene.say("Ann Lee", "Correction: [DELIVERABLE] https://a.b/first");
    assert_eq!(
        scene.rows(),
        [
            "metafile://IDi0 > https://a.b/IDi0",
            "https://a.b/1",
            "https://a.b/2 > https://a.b/3",
            "some words",
            "https://a.b/theirs",
            "https://a.b/4",
            "other words ID",
            "https://a.b/first"
        ]
    );
}

#[test]
fn a_path_is_recorded_only_once_found_and_a_missing_one_goes_back_to_its_author() {
    let mut scene = Scene::new();
    let number =
        scene.say("dev", "[DELIVERABLE] a.md [DELIVERABLE] b.md [DELIVERABLE] finished").message.number;
    assert_eq!(scene.rows(), [""; 0]);
    for (target, found) in [("a.md", true), ("b.md", false), ("finished", false)] {
        scene.team.looked(number, target, found, &mut scene.outbox);
    }
    let kinds: Vec<_> = scene.team.deliverables.iter().map(|row| row.current.kind).collect();
    assert_eq!((scene.rows(), kinds), (vec!["a.md".into(), "finished".into()], vec![Kind::Path, Kind::Text]));
    assert_eq!(scene.owed(), ["dev"]);
    assert!(scene.last_message().contains("there is no path `b.md`"));
}

const LINK: &str = r"https?://[a-z]{1,8}\.[a-z]{2,3}(/[a-zA-Z0-9_~%-]{0,6}[a-z0-9](_\([a-z]{1,5}\))?){0,3}(\?[a-z]=[a-z0-9]{1,4})?";

fn wrapping() -> impl Strategy<Value = (&'static str, &'static str)> {
    prop::sample::select(vec![
        ("", ""),
        ("**", "**."),
        ("[x](", ")"),
        ("<", ">"),
        ("见", "（终）"),
        ("(at ", "), ok"),
        ("`", "`"),
    ])
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_link_survives_every_wrapping_and_only_tagged_ones_count(
        links in prop::collection::vec((LINK, wrapping(), "(?i-u)\\[deliverable\\]", "[ \n]"), 1..4),
        untagged in LINK,
    ) {
        let tagged = links.iter().map(|(link, (open, close), tag, gap)| format!("{tag} {open}{link}{close}{gap}"));
        let text = format!("{untagged} {}\n{untagged}", tagged.collect::<String>());
        let wanted: Vec<_> = links.iter().map(|(link, ..)| sure(Kind::Link, link)).collect();
        prop_assert_eq!(candidates(&text), wanted);
    }

    #[test]
    fn no_part_of_a_spoiled_link_is_ever_recorded(
        link in LINK,
        spoiler in r"/<[a-z]{1,4}>|/\[[A-Z]{1,4}\]|/\{id\}|…|\.\.\.",
        (open, close) in wrapping(),
    ) {
        let candidate = after_tag(&format!("{open}{link}{spoiler}{close}"));
        prop_assert!(matches!(candidate, Candidate::Rejected { .. }), "{:?}", candidate);
    }

    #[test]
    fn any_text_gives_at_most_a_candidate_a_tag_and_a_link_reads_back_as_itself(
        text in r"(\[DELIVERABLE\]|https://a\.b|metaapp://|\]\(|[\[\]()<>*_.`/ \n]|\PC){0,24}",
    ) {
        let found = candidates(&text);
        prop_assert!(found.len() <= text.matches("[DELIVERABLE]").count());
        for candidate in found {
            if let Candidate::Sure { kind: Kind::Link, target } = &candidate {
                prop_assert!(text.contains(target));
                prop_assert_eq!(&after_tag(target), &candidate);
            }
        }
    }

    #[test]
    fn corrections_lose_nothing_and_never_cross_authors(
        messages in prop::collection::vec((0..2usize, any::<bool>(), any::<bool>()), 1..12),
    ) {
        let mut scene = Scene::new();
        for (index, (author, corrects, is_link)) in messages.iter().enumerate() {
            let (author, word) = (["dev", "小明"][*author], if *corrects { "Correction" } else { "Here" });
            let lead = if *is_link { "https://a.b/" } else { "words of " };
            scene.say(author, &format!("{word} [DELIVERABLE] {lead}{author}{index}"));
        }
        let rows = &scene.team.deliverables;
        prop_assert_eq!(rows.iter().map(|row| 1 + row.history.len()).sum::<usize>(), messages.len());
        for row in rows {
            prop_assert!(row.history.iter().all(|old| old.target.contains(&row.author) && old.kind == Kind::Link));
            prop_assert!(row.current.kind != Kind::Text || row.history.is_empty());
        }
    }
}

#[test]
fn all_that_is_wrong_with_one_message_costs_one_reply() {
    let mut scene = Scene::new();
    scene.say("dev", "[DELIVERABLE] a.txt\n[DELIVERABLE] b.txt\n[DELIVERABLE] https://example.com/<id>");
    for unseen in scene.team.unseen.clone() {
        scene.team.looked(unseen.version.message, &unseen.version.target, false, &mut scene.outbox);
    }
    assert_eq!(scene.team.turns.iter().filter(|turn| turn.who == "dev").count(), 1);
}
