//! The texts that an agent is matched by.

use std::ops::Range;

use callboard_core::Agent;
use indexmap::IndexSet;

use crate::text::words::spoken;

#[derive(Debug)]
pub(crate) struct Profile {
    pub name: String,
    /// The name and description, then the other fields, then the examples.
    pub texts: Vec<String>,
    /// Where the examples start.
    pub first_example: usize,
    pub not_for: Vec<String>,
    /// The numbers of `texts` among those of the whole roster.
    pub numbers: Range<usize>,
}

impl Profile {
    pub(crate) fn of(agent: &Agent, first_number: usize) -> Self {
        let hints = &agent.hints;
        let name = spoken(agent.id.as_str());
        let mut texts = IndexSet::from([format!("{name}: {}", agent.description.trim())]);
        let list = |lists: &[&[String]]| {
            let items: IndexSet<&str> = lists.iter().copied().flatten().map(|item| item.trim()).collect();
            Vec::from_iter(items).join(", ")
        };
        let fields = [
            list(&[agent.role.as_slice(), agent.goal.as_slice()]),
            list(&[&agent.skills, &agent.capabilities, &agent.expertise]),
            list(&[&hints.primary_intents, &hints.keywords, &hints.secondary_signals]),
        ];
        texts.extend(filled(&fields));
        let first_example = texts.len();
        texts.extend(filled(&hints.examples));
        Self {
            name,
            first_example,
            not_for: filled(&hints.not_for).collect(),
            numbers: first_number..first_number + texts.len(),
            texts: texts.into_iter().collect(),
        }
    }
}

fn filled(texts: &[String]) -> impl Iterator<Item = String> {
    texts.iter().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}
