//! A board's notes, and its usher.

mod client;
mod listening;
mod session;

use async_trait::async_trait;
use callboard_core::notes::{
    Author, Briefing, BriefingRequest, Metrics, NewNote, NoteFilter, Observed, RatedNote, Signal,
    SignalFilter, Topic, Turn,
};
use callboard_core::{Error, Problem};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

pub use self::listening::Listening;
use crate::Sealed;

/// The id of a note or a signal may be given by its start.
#[async_trait]
pub trait Notes: Sealed {
    /// If the topic has a note that says the same, this is more evidence for that one.
    async fn add_note(&self, note: &NewNote) -> Result<RatedNote, Error>;
    /// Newest first.
    async fn notes(&self, filter: &NoteFilter) -> Result<Vec<RatedNote>, Error>;
    async fn confirm_note(&self, id: &str, by: Author) -> Result<RatedNote, Error>;
    async fn contradict_note(&self, id: &str, by: Author) -> Result<RatedNote, Error>;
    /// Removes a note for good, and gives it as it was.
    async fn forget_note(&self, id: &str) -> Result<RatedNote, Error>;
    /// The notes for a prompt of one of the caller's agents.
    async fn briefing(&self, request: &BriefingRequest) -> Result<Briefing, Error>;

    /// Queues a turn for the usher, and does not wait for it.
    async fn observe(&self, turn: &Turn) -> Result<Observed, Error>;
    /// Newest first.
    async fn signals(&self, filter: &SignalFilter) -> Result<Vec<Signal>, Error>;
    async fn mark_useful(&self, id: &str, by: Author) -> Result<Signal, Error>;
    async fn dismiss_signal(&self, id: &str) -> Result<Signal, Error>;
    /// Those of one topic, or of all together.
    async fn usher_metrics(&self, topic: Option<&Topic>) -> Result<Metrics, Error>;
}

/// The body of a request that is someone's word on a note or a signal.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SaidBy {
    #[serde(default)]
    pub by: Author,
}

#[derive(Debug, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct TopicQuery {
    /// Leave it out for all topics together.
    #[param(value_type = Option<String>)]
    pub topic: Option<Topic>,
}

pub fn usher_is_off() -> Error {
    Error::Disabled(
        Problem::new("the usher is turned off").hint("`enabled` under [usher] in callboard.toml turns it on"),
    )
}
