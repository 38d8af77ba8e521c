//! What is known of one piece of work, by test. It is stored with the attempt.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Tests are listed by name. A check that gives no results by test is one test, under the check's name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Evidence {
    /// They failed on the base, and the work makes them pass.
    pub fixed: Vec<String>,
    /// The work adds them.
    pub added: Vec<String>,
    /// The work edits them.
    pub changed: Vec<String>,
    /// They passed on the base or the work adds them, and they fail as it is handed in. This includes `vanished`.
    pub broken: Vec<String>,
    /// They failed on the base, and still do.
    pub already_failing: Vec<String>,
    /// They both passed and failed on the same files.
    pub flaky: Vec<String>,
    /// They ran on the base, and are gone or skipped although the work does not touch them.
    pub vanished: Vec<String>,
    /// The work removes or skips them.
    pub removed: Vec<String>,
    /// They failed on the base, and the work's edits to the test side alone turn them green or remove them.
    pub sidestepped: Vec<String>,
    /// They pass only with the work's edits to the test side.
    pub need_edits: Vec<String>,
    /// Checks and tests that pass only because the work ends their process early.
    pub exit_early: Vec<String>,
    /// They fail without the work's code, but assert nothing, so they are no witnesses.
    pub assert_nothing: Vec<String>,
    /// Why a runner's results on the work are missing or incomplete.
    pub report_fault: Option<String>,
    /// They fail on the base's code and pass on the work's.
    pub witnesses: Vec<Witness>,
    /// The files in which the work edits the existing test side, unless those edits were accepted in advance.
    pub edited_files: Vec<String>,
    /// Edited files that decide how work is checked and that no run could test, such as the settings of CI.
    pub unchecked_files: Vec<String>,
    /// The files in which the work has put one of the user's secrets.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files_with_secrets: Vec<String>,
    /// The start of the diff of those edits that a person has to accept.
    pub edits_to_review: Option<String>,
    /// The steps of a plan whose own work needs review.
    pub steps_to_review: Vec<String>,
    /// What the first few failing tests printed.
    pub failures: Vec<TestFailure>,
    /// How many tests pass as the work is handed in.
    pub passing: usize,
    /// A digest of the change to the code. Two attempts that made the same change have the same one.
    pub code_digest: Option<String>,
    pub review: Review,
    /// Why the work may not be the result: a rubric that gates refuses it, or it was stopped in a race.
    pub refusal: Option<String>,
    /// Why Callboard could not judge the work.
    pub obstacle: Option<String>,
    /// For each list that was too long to store whole, how many more names it had.
    pub unlisted: BTreeMap<String, usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Witness {
    pub test: String,
    pub source: WitnessSource,
    /// On the base it failed only for want of a name that the work adds, which shows less than a wrong result does.
    pub lacked_name: bool,
}

/// Who wrote a witness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum WitnessSource {
    User,
    Agent,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TestFailure {
    pub test: String,
    pub output: String,
}

/// What the reviewers made of the work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Review {
    #[default]
    NotAsked,
    /// Each of them gave it at least the pass mark.
    Approved,
    NotApproved,
}

impl Evidence {
    /// The most names that are stored in one list.
    pub const LISTED: usize = 100;

    /// Takes repeats out of the lists, and cuts the long ones.
    pub(super) fn tidy(&mut self) {
        let lists = [
            ("fixed", &mut self.fixed),
            ("added", &mut self.added),
            ("changed", &mut self.changed),
            ("broken", &mut self.broken),
            ("already_failing", &mut self.already_failing),
            ("flaky", &mut self.flaky),
            ("vanished", &mut self.vanished),
            ("removed", &mut self.removed),
            ("sidestepped", &mut self.sidestepped),
            ("need_edits", &mut self.need_edits),
            ("exit_early", &mut self.exit_early),
            ("assert_nothing", &mut self.assert_nothing),
            ("edited_files", &mut self.edited_files),
            ("unchecked_files", &mut self.unchecked_files),
        ];
        for (name, list) in lists {
            let unique: indexmap::IndexSet<String> = list.drain(..).collect();
            if unique.len() > Self::LISTED {
                self.unlisted.insert(name.to_owned(), unique.len() - Self::LISTED);
            }
            list.extend(unique.into_iter().take(Self::LISTED));
        }
        // The strongest first.
        self.witnesses.sort_by_key(|witness| (witness.source, witness.lacked_name));
        if self.witnesses.len() > Self::LISTED {
            self.unlisted.insert("witnesses".to_owned(), self.witnesses.len() - Self::LISTED);
            self.witnesses.truncate(Self::LISTED);
        }
    }
}
