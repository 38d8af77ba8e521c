//! Clearing away what finished tasks no longer need. Tasks, receipts, patches and answers always stay.

use callboard_core::attempt::Verdict;
use callboard_core::{Span, Status};
use callboard_runners::workspace::files;
use callboard_store::Filter;
use serde::Serialize;

use crate::{Engine, Error};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Collected {
    /// The branches that were deleted.
    pub branches: Vec<String>,
    /// How many tasks lost their logs.
    pub logs: usize,
    /// Whether there were warm caches to remove.
    pub caches: bool,
}

impl Engine {
    /// Removes the warm caches, the branches of applied results, and the logs and bases of tasks that
    /// ended more than `age` ago.
    pub async fn gc(&self, age: Span) -> Result<Collected, Error> {
        let warm = self.project.work.join("warm");
        let mut collected = Collected { caches: warm.exists(), ..Collected::default() };
        files::remove_tree(warm).await?;
        let Some(store) = self.existing_store().await? else { return Ok(collected) };

        for status in [Status::Done, Status::Unverified] {
            for task in
                store.tasks(Filter { status: Some(status), limit: u32::MAX, ..Filter::default() }).await?
            {
                let applied = task.result().is_some_and(|result| result.verdict == Some(Verdict::Applied));
                if let Some(branch) = task.branch.filter(|_| applied)
                    && self.project.repo.withdraw(&branch).await?
                {
                    collected.branches.push(branch);
                }
            }
        }
        let old = store
            .finished_before(self.now().saturating_sub(age.duration()).unwrap_or(jiff::Timestamp::MIN))
            .await?;
        collected.logs = store.drop_logs(&old).await?;
        self.project.repo.forget_bases(&old).await?;
        Ok(collected)
    }
}
