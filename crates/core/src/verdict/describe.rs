//! Evidence in a few lines, worded once for the terminal, the dashboard, MCP and prompts.

use super::{Evidence, Review, Witness, WitnessSource};
use crate::Attempt;
use crate::text::headline;

const NAME_CHARS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Good,
    Plain,
    Wary,
    Bad,
}

/// One kind of thing that is known of the work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub label: &'static str,
    pub tone: Tone,
    pub names: Vec<String>,
    /// How many there are, which may be more than are named.
    pub count: usize,
}

impl Finding {
    /// The first `most` names, and how many more there are.
    pub fn text(&self, most: usize) -> String {
        let shown = &self.names[..self.names.len().min(most)];
        match self.count - shown.len() {
            0 => shown.join(", "),
            more => format!("{} and {more} more", shown.join(", ")),
        }
    }
}

impl Witness {
    fn describe(&self) -> String {
        let whose = match self.source {
            WitnessSource::User => "yours",
            WitnessSource::Agent => "the agent's",
        };
        let how = if self.lacked_name { "; it failed before only for want of a new name" } else { "" };
        format!("{} ({whose}{how})", self.test)
    }
}

impl Evidence {
    /// What would turn `unverified` work into `done`.
    pub const WHAT_WOULD_PROVE: &str =
        "A test or check that fails without the change would prove it, and so would a reviewer's approval.";

    /// Every list that is not empty, with what matters most first.
    pub fn findings(&self) -> Vec<Finding> {
        let witness = Vec::from_iter(self.witnesses.first().map(Witness::describe));
        let failing: Vec<String> =
            self.broken.iter().filter(|name| !self.vanished.contains(name)).cloned().collect();
        let review = match self.review {
            Review::Approved => vec!["approved".to_owned()],
            Review::NotAsked | Review::NotApproved => Vec::new(),
        };
        let report_fault = Vec::from_iter(self.report_fault.clone());
        let lists = [
            ("Witness", "", Tone::Good, &witness),
            ("Review", "", Tone::Good, &review),
            ("Report", "", Tone::Bad, &report_fault),
            ("Broken", "broken", Tone::Bad, &failing),
            ("No longer run", "vanished", Tone::Bad, &self.vanished),
            ("Bypassed", "sidestepped", Tone::Bad, &self.sidestepped),
            ("Fixed", "fixed", Tone::Good, &self.fixed),
            ("Added", "added", Tone::Plain, &self.added),
            ("Changed", "changed", Tone::Plain, &self.changed),
            ("Removed or skipped", "removed", Tone::Wary, &self.removed),
            ("Pass only as edited", "need_edits", Tone::Wary, &self.need_edits),
            ("Ended early", "exit_early", Tone::Wary, &self.exit_early),
            ("Asserts nothing", "assert_nothing", Tone::Wary, &self.assert_nothing),
            ("Already failing", "already_failing", Tone::Wary, &self.already_failing),
            ("Flaky", "flaky", Tone::Wary, &self.flaky),
        ];
        let found = lists.into_iter().filter(|(.., names)| !names.is_empty());
        found
            .map(|(label, list, tone, names)| {
                let count = names.len() + self.unlisted.get(list).unwrap_or(&0);
                Finding { label, tone, names: names.clone(), count }
            })
            .collect()
    }

    /// The findings as plain lines, each with at most `most` names.
    pub fn lines(&self, most: usize) -> Vec<String> {
        self.findings().iter().map(|finding| format!("{}: {}", finding.label, finding.text(most))).collect()
    }

    /// Whether its edits to the existing test side are something that a person has to look at.
    pub fn rests_on_edits(&self) -> bool {
        [&self.need_edits, &self.removed, &self.sidestepped].iter().any(|list| !list.is_empty())
    }
}

/// The numbers of the other `attempts` of its round that made the same change to the code as `attempt`.
pub fn same_change<'a>(attempt: &Attempt, attempts: impl IntoIterator<Item = &'a Attempt>) -> Vec<u32> {
    let others =
        attempts.into_iter().filter(|other| other.number != attempt.number && other.round == attempt.round);
    let agrees = |other: &&Attempt| {
        attempt
            .evidence
            .as_ref()
            .zip(other.evidence.as_ref())
            .is_some_and(|(own, other)| own.has_same_change(other))
    };
    others.filter(agrees).map(|other| other.number).collect()
}

/// The first of `names`, for a sentence.
pub(super) fn some_of(names: &[String]) -> String {
    let first = headline(names.first().map_or("", String::as_str), NAME_CHARS);
    match names.len() {
        0 | 1 => format!("`{first}`"),
        Evidence::LISTED.. => format!("`{first}` and many more"),
        count => format!("`{first}` and {} more", count - 1),
    }
}
