//! What a caller asks for, and the task with every default filled in that this comes to.

mod outcome;
mod prepare;

use std::num::NonZeroU64;
use std::ops::{Deref, DerefMut};

use callboard_core::board::Posting;
use callboard_core::budget::Cap;
use callboard_core::notes::Author;
use callboard_core::part::{Brief, Part, WorkId};
use callboard_core::runner::Purpose;
use callboard_core::task::TaskOptions;
use callboard_core::{Event, TaskSpec};

pub(crate) use self::outcome::from_outcome;
pub(crate) use self::prepare::{check_judging, check_limits, prepare, set_rubric};
use crate::choose::{Lineup, RaceRequest, TeamRequest};

/// A task's text, who is to attempt it, and its options, which can be used as fields of its own.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Request {
    pub text: String,
    pub options: TaskOptions,
    pub race: Option<RaceRequest>,
    /// One team in place of an agent, or any number as entrants of the race.
    pub teams: Vec<TeamRequest>,
    /// Who wrote the text. Only a user's is a turn for the usher.
    pub written_by: Author,
    /// With any purpose but work, its agent only reads and answers, and there is no check or set-up.
    pub(crate) purpose: Purpose,
    pub(crate) part_of: Option<Part>,
    pub(crate) briefing: Vec<Brief>,
}

impl Request {
    pub fn new(text: impl Into<String>) -> Self {
        Self::with_options(text, TaskOptions::default())
    }

    pub fn with_options(text: impl Into<String>, options: TaskOptions) -> Self {
        Self { text: text.into(), options, ..Self::default() }
    }

    /// A question about the project. Its agent only reads, and the answer is the result.
    pub fn question(text: impl Into<String>, options: TaskOptions) -> Self {
        Self { purpose: Purpose::Ask, ..Self::with_options(text, options) }
    }

    /// The same task for the board. Its worker, wherever that is, may spend no more than `left`.
    pub(crate) fn into_posting(mut self, left: Cap, builds_on: Vec<WorkId>) -> Posting {
        self.limits.max_cost = Some(left.max_cost);
        self.limits.max_total_tokens = NonZeroU64::new(left.max_tokens);
        let Self { text, options, purpose, part_of, briefing, .. } = self;
        Posting { purpose, part_of, briefing, builds_on, ..Posting::new(text, options) }
    }
}

impl Deref for Request {
    type Target = TaskOptions;

    fn deref(&self) -> &TaskOptions {
        &self.options
    }
}

impl DerefMut for Request {
    fn deref_mut(&mut self) -> &mut TaskOptions {
        &mut self.options
    }
}

/// A task that is ready to start. Nothing has been stored or spent yet.
#[derive(Debug)]
pub struct Prepared {
    pub spec: TaskSpec,
    /// What was chosen on the user's behalf, and what they should beware of.
    pub notes: Vec<Event>,
    pub(crate) lineup: Lineup,
}
