//! The state of the project that a task starts from.

use callboard_core::task::Base;
use callboard_core::{Error, Event, Problem, TaskId};

use super::Project;

impl Project {
    /// The project as it is or, for a plan or team that is `shared` with workers elsewhere, as it was last committed.
    pub(crate) async fn base_for(
        &self,
        shared: Option<&str>,
        id: &TaskId,
        notes: &mut Vec<Event>,
    ) -> Result<Base, Error> {
        let (repo, dir) = (&self.repo, self.subfolder());
        let Some(what) = shared else { return Ok(repo.snapshot(id, &dir, &self.warm(&dir)).await?) };
        let head = repo.head().await.ok_or_else(|| {
            Problem::new(format!("a {what} with posted steps starts from a commit, and there is none"))
                .hint("commit and push your work")
        })?;
        notes.extend(self.unshared_work(what).await?.into_iter().map(|text| Event::Warning { text }));
        Ok(repo.base_at(id, &dir, &head, true).await?)
    }

    /// Warnings of the user's work that a task or plan lacks if it starts from their last commit.
    pub(crate) async fn unshared_work(&self, what: &str) -> Result<Vec<String>, Error> {
        let (uncommitted, unpushed) = self.repo.has_unshared_work().await?;
        let uncommitted = uncommitted
            .then(|| format!("the {what} starts from your last commit, without your uncommitted changes"));
        let unpushed = unpushed.then(|| {
            "your last commit is not pushed, and other members' workers take only commits that are".to_owned()
        });
        Ok(uncommitted.into_iter().chain(unpushed).collect())
    }

    pub(crate) fn check_project(&self) -> Result<(), Problem> {
        let top = self.repo.top();
        let is_home = self
            .env
            .home()
            .and_then(|home| home.canonicalize().ok())
            .is_some_and(|home| home.starts_with(top));
        if is_home && self.branches_kept_at().is_some() && !self.config_file().exists() {
            return Err(Problem::new(format!(
                "{} is not a project, and every file in it would be copied",
                top.display()
            ))
            .hint("run Callboard in the project's folder, or give that with -C"));
        }
        Ok(())
    }
}
