//! Which repository and topic this project is on the board, and the notes that its agents are told.

use callboard_board::Listening;
use callboard_core::log::OrLog;
use callboard_core::notes::{BriefingRequest, Topic};
use callboard_core::{Error, TaskId};
use callboard_roster::config::Inject;
use callboard_runners::workspace::files;

use super::{Connection, TASK_VARIABLE};

impl Connection {
    /// The key by which tasks and workers of one repository find each other.
    pub async fn repository(&self) -> Result<Option<String>, Error> {
        match (&self.project.config.board.repository, self.project.repo.key().await) {
            (Some(name), _) => Ok(Some(name.clone())),
            // The project's own board has only the one repository.
            (None, Err(_)) if !self.is_shared() => Ok(None),
            (None, key) => Ok(key?),
        }
    }

    /// `named`, or else this project's topic, for which the name `project` stands too.
    pub async fn topic(&self, named: Option<Topic>) -> Result<Topic, Error> {
        let named = named.filter(|named| *named != Topic::of_project(None));
        if let Some(topic) = named.or_else(|| self.project.config.usher.topic.clone()) {
            return Ok(topic);
        }
        if let Some(task) = self.project.env.get(TASK_VARIABLE).filter(|_| self.is_shared())
            && let Some(topic) = self.task(task).await?.spec.topic
        {
            return Ok(topic);
        }
        let pinned = std::fs::read_to_string(self.project.topic_file()).ok().filter(|_| !self.is_shared());
        match pinned.and_then(|name| Topic::parse(&name).ok()) {
            Some(topic) => Ok(topic),
            None => Ok(self.repository_topic().await),
        }
    }

    /// Has the project's own board keep the topic that it first had, whatever becomes of the repository's history.
    pub async fn pin_topic(&self) -> Result<(), Error> {
        if !self.project.topic_file().exists() {
            files::replace(&self.project.topic_file(), self.repository_topic().await.as_str().as_bytes())?;
        }
        Ok(())
    }

    /// A shallow clone cannot say which repository it is, and still has to run tasks.
    async fn repository_topic(&self) -> Topic {
        Topic::of_project(self.repository().await.or_log("name the repository").flatten().as_deref())
    }

    /// The part of a prompt that holds the topic's live notes. A prompt can do without it, so it never fails.
    pub async fn briefing(&self, topic: &Topic, task: Option<&TaskId>) -> Option<String> {
        let settings = &self.project.config.usher;
        let inject = settings.enabled && settings.inject == Inject::Earned;
        let request = BriefingRequest { topic: topic.clone(), task: task.cloned(), inject };
        self.history()
            .await
            .or_log("open the board")??
            .briefing(&request)
            .await
            .or_log("read the notes for a prompt")?
            .to_prompt()
    }

    pub fn listening(&self) -> Listening {
        match &self.project.config.usher {
            settings if !settings.enabled => Listening::Off,
            settings if settings.extract.is_some() => Listening::ToAll,
            _ => Listening::ToTopicsWithNotes,
        }
    }
}
