use std::collections::HashSet;

use callboard_roster::AgentEntry;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::formats::SAMPLES;
use crate::{World, ids, imported, markdown};

const DEBRIS: &[&str] = &[
    "---\n",
    "\n",
    "\r",
    ": ",
    "  ",
    "\t",
    "\"",
    "'",
    "[",
    "]",
    "{",
    "}",
    ",",
    "#",
    "&a ",
    "*a",
    "|",
    "- ",
    "\\n",
    "\0",
    "é",
    "语",
    "İ",
    "\u{FEFF}",
    "<example>",
    "</example>",
    "user:",
    "name: ",
    "description: ",
    "(",
    "null",
];

fn debris() -> impl Strategy<Value = String> {
    prop::collection::vec(select(DEBRIS), 0..8).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_files_never_panic_and_ids_stay_distinct(
        (_, path, text) in select(SAMPLES),
        cuts in prop::collection::vec((any::<Index>(), 0..6_usize, debris()), 1..4),
    ) {
        let mut bytes = text.as_bytes().to_vec();
        for (at, length, debris) in cuts {
            let start = at.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + length), debris.bytes());
        }
        let world = World::with(&[(&format!("project/copy/{path}"), text)]);
        world.write(&format!("project/{path}"), bytes);
        for roster in [world.roster(), world.only(&["project"]).unwrap()] {
            prop_assert_eq!(ids(&roster).iter().collect::<HashSet<_>>().len(), roster.agents().len());
        }
    }

    #[test]
    fn no_description_lifts_the_limit_on_tools(before in debris(), after in debris()) {
        // A line of dashes would end the front matter, as it does for the file's own tool.
        let keys = format!("argument-hint: {before}\ntools: Read\ncolor: {after}").replace("---", "");
        let roster = World::with(&[("a.md", &markdown("a", &keys))]).only(&["a.md"]).unwrap();
        prop_assert_eq!(roster.agents().len() + roster.skipped().len(), 1);
        prop_assert!(roster.agents().iter().all(|agent| !agent.permissions.write));
    }

    #[test]
    fn any_text_survives_being_written_to_the_config(id in "[a-z语][a-z.: \"]{0,4}[a-z]", text in debris()) {
        let world = World::configured("# Windows\r\n");
        let id = format!("x{id}");
        world.add(&id, &AgentEntry { examples: Some(vec![text.clone()]), ..AgentEntry::default() }).unwrap();
        let roster = world.roster();
        prop_assert_eq!(imported(&roster), [&id]);
        prop_assert_eq!(&roster.agents()[0].hints.examples, &[text]);
    }
}
