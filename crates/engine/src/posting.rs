//! Posting a task from this project, and waiting for what becomes of it.

use callboard_core::board::{Posting, Target};
use callboard_core::{Problem, Task, TaskId};

use crate::board::MAX_WAIT;
use crate::{Engine, Error, Watch};

const EVENTS_AT_ONCE: u32 = 200;

impl Engine {
    /// Posts a task for workers, at this project's repository and commit. Gives it with any warnings.
    ///
    /// On the project's own board that commit has the uncommitted work too, as a run's would.
    pub async fn post(&self, mut posting: Posting, key: Option<&str>) -> Result<(Task, Vec<String>), Error> {
        posting.validate()?;
        let (repo, mut warnings) = (&self.project.repo, Vec::new());
        if let Some(position) = &mut posting.position {
            *position = self.roster()?.positions().canonical(position);
        }
        if !self.is_shared() {
            self.check_project()?;
            posting.checks.iter().try_for_each(|name| self.named_check(name).map(drop))?;
            self.project.create_state()?;
            posting.commit = Some(repo.commit_to_post(&self.project.warm(&self.project.subfolder())).await?);
            posting.repository = self.repository().await?;
            if posting.to == Target::Any && !self.board().await?.offers().await?.is_empty() {
                warnings.extend(self.load_board_routing().await?.map(|warning| warning.message));
            }
        } else if let Some(head) =
            repo.head().await.filter(|_| self.options.env.get(crate::TASK_VARIABLE).is_none())
        {
            // A subtask takes its parent's repository and commit.
            (posting.repository, posting.commit) = (self.repository().await?, Some(head));
            let (uncommitted, unpushed) = repo.has_unshared_work().await?;
            warnings.extend(uncommitted.then(|| {
                "the task starts from your last commit, without your uncommitted changes".to_owned()
            }));
            warnings.extend(unpushed.then(|| {
                "your last commit is not pushed, and other members' workers take only commits that are"
                    .to_owned()
            }));
        }
        posting.topic = Some(self.topic(posting.topic).await?);
        Ok((self.board().await?.post(&posting, key).await?, warnings))
    }

    /// Follows a task until it has finished or `watch` is stopped, and gives it as it then is.
    pub async fn wait(&self, id: &TaskId, watch: &Watch) -> Result<Task, Error> {
        let board = self.patient_board().await?;
        let following = async {
            let (mut after, mut wait) = (0, std::time::Duration::ZERO);
            loop {
                let events = board.events(Some(id), after, EVENTS_AT_ONCE, wait).await?;
                events.iter().for_each(|recorded| watch.tell(id, &recorded.event));
                after = events.last().map_or(after, |last| last.seq);
                if events.len() < EVENTS_AT_ONCE as usize
                    && board.task(id.as_str()).await?.status.is_finished()
                {
                    return Ok::<(), Error>(());
                }
                wait = MAX_WAIT;
            }
        };
        watch.stop.run_until_cancelled(following).await.transpose()?;
        board.task(id.as_str()).await
    }

    /// The key by which tasks and workers of one repository find each other.
    pub(crate) async fn repository(&self) -> Result<Option<String>, Error> {
        match (&self.project.config.board.repository, self.project.repo.key().await) {
            (Some(name), _) => Ok(Some(name.clone())),
            // The project's own board has only the one repository.
            (None, Err(_)) if !self.is_shared() => Ok(None),
            (None, key) => Ok(key?),
        }
    }

    /// The config's check of that name. Unlike [`Engine::check`] it never takes the name for a command.
    pub(crate) fn named_check(&self, name: &str) -> Result<callboard_core::Check, Problem> {
        let known = &self.project.config.checks;
        if known.contains_key(name) {
            return self.check(name);
        }
        let problem = Problem::new(format!("the config has no check `{name}`"))
            .hint("define it as [checks.NAME] in callboard.toml");
        Err(problem.suggest(name, known.keys().map(String::as_str)))
    }
}
