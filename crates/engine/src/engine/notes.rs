//! Notes, and the usher.

use callboard_board::{Board, Listening, Service, usher_is_off};
use callboard_core::notes::{
    Counts, Metrics, NoteFilter, Observed, RatedNote, Signal, SignalFilter, Skip, Topic, Turn,
};
use callboard_core::{Error, Problem, TaskId};
use callboard_routing::Model;
use callboard_routing::recall::{Evaluation, LabelledTopic, Trace};

use super::Engine;
use crate::routing::Scoring;
use crate::usher::Usher;

impl Engine {
    /// `named`, or else this project's topic, for which the name `project` stands too.
    pub async fn topic(&self, named: Option<Topic>) -> Result<Topic, Error> {
        self.connection.topic(named).await
    }

    /// The part of a prompt that holds the topic's live notes. A prompt can do without it, so it never fails.
    pub async fn briefing(&self, topic: &Topic, task: Option<&TaskId>) -> Option<String> {
        self.connection.briefing(topic, task).await
    }

    /// Does `work` with the usher beside it: that of `service`, or else of the project's own board once it is open.
    #[doc(hidden)]
    pub async fn with_usher<T>(&self, service: Option<&Service>, work: impl Future<Output = T>) -> T {
        self.usher().work_beside(service, work).await
    }

    /// Measures the usher's search, with nothing from the project's config or history. It may give a warning.
    #[doc(hidden)]
    pub async fn evaluate_recall(
        &self,
        topics: Vec<LabelledTopic>,
        scoring: &Scoring,
        reranker: Option<&Model>,
    ) -> Result<(Evaluation, Vec<Trace>, Option<Problem>), Error> {
        self.usher().evaluate_recall(topics, scoring, reranker).await
    }

    fn usher(&self) -> Usher<'_> {
        let Self { usher_cache: cache, project, connection, agents, launcher, .. } = self;
        Usher { cache, project, connection, agents, launcher, routing: self.routing() }
    }

    /// Newest first.
    pub async fn notes(&self, filter: &NoteFilter) -> Result<Vec<RatedNote>, Error> {
        let Some(board) = self.connection.history().await? else { return Ok(Vec::new()) };
        board.notes(filter).await
    }

    /// Hands the usher a turn, and waits for its signals.
    pub async fn observe(&self, turn: &Turn) -> Result<(Observed, Vec<Signal>), Error> {
        let observed = self.queue(turn).await?;
        let signals = match observed.turn.clone() {
            None => Vec::new(),
            id => {
                self.signals(&SignalFilter { topic: Some(turn.topic.clone()), turn: id, limit: None }).await?
            }
        };
        Ok((observed, signals))
    }

    /// Newest first. A board with no server first gets through the turns that wait.
    pub async fn signals(&self, filter: &SignalFilter) -> Result<Vec<Signal>, Error> {
        let Some(board) = self.caught_up().await? else { return Ok(Vec::new()) };
        board.signals(filter).await
    }

    /// Those of one topic, or of all together.
    pub async fn usher_metrics(&self, topic: Option<&Topic>) -> Result<Metrics, Error> {
        let Some(board) = self.caught_up().await? else { return Ok(Metrics::new(Counts::default(), 0)) };
        board.usher_metrics(topic).await
    }

    async fn queue(&self, turn: &Turn) -> Result<Observed, Error> {
        let board = match self.connection.listening() {
            Listening::Off => return Err(usher_is_off()),
            Listening::ToAll => Some(self.board().await?),
            Listening::ToTopicsWithNotes => self.connection.history().await?,
        };
        let Some(board) = board else {
            return Ok(Observed { turn: None, skipped: Some(Skip::NoFadedNotes) });
        };
        board.observe(turn).await
    }

    async fn caught_up(&self) -> Result<Option<&dyn Board>, Error> {
        if self.connection.listening() == Listening::Off {
            return Err(usher_is_off());
        }
        let Some(board) = self.connection.history().await? else { return Ok(None) };
        if let Some(service) = &self.connection.boards().await?.local {
            Box::pin(self.usher().work_off(service, &Default::default())).await?;
        }
        Ok(Some(board))
    }
}
