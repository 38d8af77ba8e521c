//! This project's topic, and the ways in to its notes and signals.

use std::path::PathBuf;

use callboard_core::TaskId;
use callboard_core::notes::{
    BriefingRequest, Counts, Metrics, NoteFilter, Observed, RatedNote, Signal, SignalFilter, Skip, Topic,
    Turn,
};
use callboard_roster::config::Inject;
use callboard_runners::workspace::files;

use crate::board::{Board, Listening, usher_is_off};
use crate::{Engine, Error, TASK_VARIABLE};

impl Engine {
    /// `named`, or else this project's topic, for which the name `project` stands too.
    pub async fn topic(&self, named: Option<Topic>) -> Result<Topic, Error> {
        let named = named.filter(|named| *named != Topic::of_project(None));
        if let Some(topic) = named.or_else(|| self.project.config.usher.topic.clone()) {
            return Ok(topic);
        }
        if let Some(task) = self.options.env.get(TASK_VARIABLE).filter(|_| self.is_shared())
            && let Some(topic) = self.task(task).await?.spec.topic
        {
            return Ok(topic);
        }
        let pinned = std::fs::read_to_string(self.topic_file()).ok().filter(|_| !self.is_shared());
        match pinned.and_then(|name| Topic::parse(&name).ok()) {
            Some(topic) => Ok(topic),
            None => Ok(self.repository_topic().await),
        }
    }

    /// Has the project's own board keep the topic that it first had, whatever becomes of the repository's history.
    pub(crate) async fn pin_topic(&self) -> Result<(), Error> {
        if !self.topic_file().exists() {
            files::replace(&self.topic_file(), self.repository_topic().await.as_str().as_bytes())?;
        }
        Ok(())
    }

    pub(crate) fn topic_file(&self) -> PathBuf {
        self.project.state().join("topic")
    }

    /// A shallow clone cannot say which repository it is, and still has to run tasks.
    async fn repository_topic(&self) -> Topic {
        Topic::of_project(self.repository().await.unwrap_or_default().as_deref())
    }

    /// Newest first.
    pub async fn notes(&self, filter: &NoteFilter) -> Result<Vec<RatedNote>, Error> {
        let Some(board) = self.history().await? else { return Ok(Vec::new()) };
        board.notes(filter).await
    }

    /// The part of a prompt that holds the topic's live notes. A prompt can do without it, so it never fails.
    pub async fn briefing(&self, topic: &Topic, task: Option<&TaskId>) -> Option<String> {
        let settings = &self.project.config.usher;
        let inject = settings.enabled && settings.inject == Inject::Earned;
        let request = BriefingRequest { topic: topic.clone(), task: task.cloned(), inject };
        self.history().await.ok()??.briefing(&request).await.ok()?.to_prompt()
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

    pub(crate) fn listening(&self) -> Listening {
        match &self.project.config.usher {
            settings if !settings.enabled => Listening::Off,
            settings if settings.extract.is_some() => Listening::ToAll,
            _ => Listening::ToTopicsWithNotes,
        }
    }

    async fn queue(&self, turn: &Turn) -> Result<Observed, Error> {
        let board = match self.listening() {
            Listening::Off => return Err(usher_is_off()),
            Listening::ToAll => Some(self.board().await?),
            Listening::ToTopicsWithNotes => self.history().await?,
        };
        let Some(board) = board else {
            return Ok(Observed { turn: None, skipped: Some(Skip::NoFadedNotes) });
        };
        board.observe(turn).await
    }

    async fn caught_up(&self) -> Result<Option<&dyn Board>, Error> {
        if self.listening() == Listening::Off {
            return Err(usher_is_off());
        }
        let Some(board) = self.history().await? else { return Ok(None) };
        if let Some(service) = &self.connection().await?.local {
            Box::pin(self.work_off(service, &Default::default())).await?;
        }
        Ok(Some(board))
    }
}
