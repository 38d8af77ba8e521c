//! Patches, logs and answers, which are written and read a piece at a time.

use callboard_core::TaskId;
use callboard_core::attempt::Artifact;
use callboard_core::task::Lease;
use sqlx::{Row, query};

use crate::lifecycle::fence;
use crate::{Error, Store};

impl Store {
    /// Makes `bytes` the artifact's contents from `offset` on, so that writing a piece twice is harmless.
    pub async fn write_artifact(
        &self,
        lease: &Lease,
        attempt: u32,
        kind: Artifact,
        offset: u64,
        bytes: &[u8],
    ) -> Result<(), Error> {
        let mut tx = self.db.write().await?;
        fence(&mut tx, lease).await?;
        let at = |sql| {
            query(sql)
                .bind(lease.task.as_str())
                .bind(i64::from(attempt))
                .bind(kind.as_str())
                .bind(offset as i64)
        };
        at("DELETE FROM artifacts WHERE task_id = $1 AND attempt = $2 AND kind = $3 AND start >= $4")
            .execute(&mut *tx)
            .await?;
        at("INSERT INTO artifacts (task_id, attempt, kind, start, bytes) VALUES ($1, $2, $3, $4, $5)")
            .bind(bytes)
            .execute(&mut *tx)
            .await?;
        Ok(tx.commit().await?)
    }

    /// The piece that starts at `offset`, which is 0 or the end of another piece. Empty at the end.
    pub async fn read_artifact(
        &self,
        task: &TaskId,
        attempt: u32,
        kind: Artifact,
        offset: u64,
    ) -> Result<Vec<u8>, Error> {
        let row = query(
            "SELECT bytes FROM artifacts WHERE task_id = $1 AND attempt = $2 AND kind = $3 AND start = $4",
        )
        .bind(task.as_str())
        .bind(i64::from(attempt))
        .bind(kind.as_str())
        .bind(offset as i64)
        .fetch_optional(&self.db.pool)
        .await?;
        Ok(row.map(|row| row.try_get("bytes")).transpose()?.unwrap_or_default())
    }

    /// Drops the logs of these tasks, and says how many had any. Patches and answers are always kept.
    pub async fn drop_logs(&self, tasks: &[TaskId]) -> Result<usize, Error> {
        let mut tx = self.db.write().await?;
        let mut dropped = 0;
        for task in tasks {
            let delete = query("DELETE FROM artifacts WHERE task_id = $1 AND kind = $2").bind(task.as_str());
            dropped +=
                usize::from(delete.bind(Artifact::Log.as_str()).execute(&mut *tx).await?.rows_affected() > 0);
        }
        tx.commit().await?;
        self.db.shrink().await?;
        Ok(dropped)
    }
}
