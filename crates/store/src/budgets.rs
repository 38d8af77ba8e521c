//! Reading the tree of budgets that a task is in.

use callboard_core::budget::{Budget, Budgets};
use callboard_core::task::Kind;
use callboard_core::team::Team;
use callboard_core::{Task, TaskId, plan};
use jiff::{SignedDuration, Timestamp};

use crate::db::args;
use crate::{Error, Store, entry};

/// A change has the time from before its commit, and by the clock of whichever server made it.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(10);

/// More than any tree has: three levels of subtasks, under a step, under a plan, under a team's task.
const MAX_HEIGHT: usize = 8;

impl Store {
    /// The budgets above `id`, and all under them. With `since`, most of those that have not changed are left out.
    pub async fn budgets(
        &self,
        id: &TaskId,
        since: Option<Timestamp>,
        now: Timestamp,
    ) -> Result<Budgets, Error> {
        let top = self.top_of_tree(id).await?;
        let teams = self.teams_of(&top).await?;
        let mut labels: Vec<String> = teams.iter().map(|team| team.id.label()).collect();
        labels.extend((top.kind() == Kind::Plan).then(|| plan::label(&top.id)));
        let labels: Vec<&str> = labels.iter().map(String::as_str).collect();

        // Any member can use a label, so a part must have the same poster. A poster who is no member has written to the
        // database directly, as one user of a project's own board.
        let select = "WITH parts AS (
                SELECT p.id FROM {each}($2) AS value CROSS JOIN labels CROSS JOIN tasks p
                WHERE label = value AND p.seq = task_seq AND p.id <> $1
                  AND (p.poster = $3 OR NOT EXISTS (SELECT 1 FROM members WHERE name = p.poster)))
            SELECT t.* FROM tasks t WHERE t.root = $1 AND t.updated_at >= $4
            UNION ALL SELECT t.* FROM parts CROSS JOIN tasks t WHERE t.id = parts.id AND t.updated_at >= $4
            UNION ALL SELECT t.* FROM parts CROSS JOIN tasks t WHERE t.root = parts.id AND t.updated_at >= $4";
        let since = since.and_then(|since| since.checked_sub(CLOCK_SLACK).ok()).unwrap_or(Timestamp::MIN);
        let rows = self.db.rows(select, args![top.id, labels, top.poster, since]).await?;

        // An owner can raise a team's limits for its replies, without another round of its task.
        let own = Budget::of_task(&top);
        let cap = teams.iter().fold(own.cap, |cap, team| cap.max(team.limits.cap()));
        let mut budgets = vec![Budget { above: None, cap, ..own }];
        budgets.extend(teams.iter().map(Budget::of_team));
        for row in &rows {
            budgets.push(Budget::of_task(&entry::task(row)?));
        }
        Ok(Budgets { budgets, as_of: now })
    }

    /// The highest task whose budget binds `id`.
    async fn top_of_tree(&self, id: &TaskId) -> Result<Task, Error> {
        let mut task = self.task(id).await?;
        for _ in 0..MAX_HEIGHT {
            // A step that its poster has sent back by hand has only its own limits.
            let is_sent_back = task.round > 1 && task.kind() != Kind::Plan;
            let whole = task.spec.part_of.as_ref().filter(|_| !is_sent_back).map(|part| &part.whole);
            let Some(above) = task.parent().or(whole) else { break };
            match self.task(above).await {
                Ok(above) if above.poster == task.poster => task = above,
                Ok(_) | Err(Error::NoSuchTask(_)) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(task)
    }

    async fn teams_of(&self, task: &Task) -> Result<Vec<Team>, Error> {
        if task.attempts.iter().all(|attempt| attempt.team.is_none()) {
            return Ok(Vec::new());
        }
        let rows = self.db.rows("SELECT body FROM teams WHERE task_id = $1", args![task.id]).await?;
        rows.iter().map(|row| row.json("body")).collect()
    }
}
