//! Posting a task from this project, and waiting for what becomes of it.

use callboard_core::board::{Posting, Target};
use callboard_core::task::Base;
use callboard_core::{Problem, Task, TaskId};

use crate::board::{Following, Forecast};
use crate::{Engine, Error, Watch};

/// Where a posted task starts from. What is not known is the worker's own.
pub(crate) struct Place {
    repository: Option<String>,
    commit: Option<String>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Posted {
    pub task: Task,
    /// What its poster should beware of, such as work of theirs that it lacks.
    pub warnings: Vec<String>,
}

impl Engine {
    /// Posts a task for workers: at this project's repository and commit, unless the posting names either.
    ///
    /// On the project's own board that commit has the uncommitted work too, as a run's would.
    pub async fn post(&self, posting: Posting, key: Option<&str>) -> Result<Posted, Error> {
        posting.validate()?;
        let (repo, mut unshared) = (&self.project.repo, Vec::new());
        let mut place = Place { repository: posting.repository.clone(), commit: posting.commit.clone() };
        if !self.is_shared() {
            self.check_project()?;
            posting.checks.iter().try_for_each(|name| self.named_check(name).map(drop))?;
        }
        if place.repository.is_some() || place.commit.is_some() {
            if place.repository.is_none() {
                place.repository = self.repository().await?;
            }
        } else if !self.is_shared() {
            self.project.create_state()?;
            place.commit = Some(repo.commit_to_post(&self.project.warm(&self.project.subfolder())).await?);
            place.repository = self.repository().await?;
        } else if let Some(head) =
            repo.head().await.filter(|_| self.options.env.get(crate::TASK_VARIABLE).is_none())
        {
            // A subtask takes its parent's repository and commit.
            place = Place { repository: self.repository().await?, commit: Some(head) };
            unshared = self.unshared_work("task").await?;
        }
        let Posted { task, warnings } = self.post_at(posting, &place, key).await?;
        if self.is_shared()
            && task
                .ticket
                .as_ref()
                .is_some_and(|ticket| ticket.repository.is_none() && ticket.parent.is_none())
        {
            unshared.push(format!(
                "the task names no repository, so a worker on any project may take it; `callboard cancel {}` takes it back",
                task.id
            ));
        }
        Ok(Posted { task, warnings: [unshared, warnings].concat() })
    }

    /// Who would get a task if it were posted from this project now.
    pub async fn forecast(&self, mut posting: Posting) -> Result<Forecast, Error> {
        if posting.repository.is_none() {
            posting.repository = self.repository().await?;
        }
        self.board().await?.forecast(&posting).await
    }

    /// The place for tasks that start from a base which was made here.
    pub(crate) async fn place_at(&self, base: &Base) -> Result<Place, Error> {
        self.project.repo.offer_commit(&base.commit).await?;
        Ok(Place { repository: self.repository().await?, commit: Some(base.commit.clone()) })
    }

    pub(crate) async fn post_at(
        &self,
        posting: Posting,
        place: &Place,
        key: Option<&str>,
    ) -> Result<Posted, Error> {
        let mut posting =
            Posting { repository: place.repository.clone(), commit: place.commit.clone(), ..posting };
        if let Some(position) = &mut posting.position {
            *position = self.roster()?.positions().canonical(position);
        }
        posting.topic = Some(self.topic(posting.topic).await?);
        let (board, mut warnings) = (self.board().await?, Vec::new());
        if !self.is_shared() && posting.to == Target::Any && !board.offers().await?.is_empty() {
            warnings.extend(self.load_board_routing().await?.map(|warning| warning.message));
        }
        Ok(Posted { task: board.post(&posting, key).await?, warnings })
    }

    /// Warnings of the user's work that a task or plan lacks if it starts from their last commit.
    pub(crate) async fn unshared_work(&self, what: &str) -> Result<Vec<String>, Error> {
        let (uncommitted, unpushed) = self.project.repo.has_unshared_work().await?;
        let uncommitted = uncommitted
            .then(|| format!("the {what} starts from your last commit, without your uncommitted changes"));
        let unpushed = unpushed.then(|| {
            "your last commit is not pushed, and other members' workers take only commits that are".to_owned()
        });
        Ok(uncommitted.into_iter().chain(unpushed).collect())
    }

    /// Follows a task until it has finished, the one member that it is for declines it, or `watch` is stopped. Gives it
    /// as it then is.
    pub async fn wait(&self, id: &TaskId, watch: &Watch) -> Result<Task, Error> {
        self.follow(id, watch, |_| {}).await
    }

    /// Like [`Engine::wait`], and shows `see` the task whenever it may have changed.
    pub(crate) async fn follow(
        &self,
        id: &TaskId,
        watch: &Watch,
        mut see: impl FnMut(&Task),
    ) -> Result<Task, Error> {
        let board = self.patient_board().await?;
        let following = async {
            let mut following = Following::new(board, id);
            loop {
                let (events, task) = following.news().await?;
                events.iter().for_each(|recorded| watch.tell(id, &recorded.event));
                if let Some(task) = task.inspect(&mut see).filter(|task| following.is_over(task)) {
                    return Ok(task);
                }
            }
        };
        match watch.stop.run_until_cancelled(following).await {
            Some(finished) => finished,
            None => board.task(id.as_str()).await,
        }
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

    /// The config's check of that name. Unlike [`Engine::resolve_check`] it never takes the name for a command.
    pub(crate) fn named_check(&self, name: &str) -> Result<callboard_core::Check, Problem> {
        let known = &self.project.config.checks;
        if known.contains_key(name) {
            return self.resolve_check(name);
        }
        let problem = Problem::new(format!("the config has no check `{name}`"))
            .hint("define it as [checks.NAME] in callboard.toml");
        Err(problem.suggest(name, known.keys().map(String::as_str)))
    }
}
