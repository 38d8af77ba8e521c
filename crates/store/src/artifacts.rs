//! Patches, logs and answers, which are written and read a piece at a time.

use callboard_core::TaskId;
use callboard_core::attempt::Artifact;
use callboard_core::task::Lease;

use crate::db::{Tx, args};
use crate::entry::Entry;
use crate::{Error, Store, lease};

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
        let place = args![lease.task, attempt, kind.as_str(), offset];
        let (piece, lease) = (args![lease.task, attempt, kind.as_str(), offset, bytes], lease.clone());
        let write = move |tx| async move {
            lease::check_unsealed(attempt, Entry::fence(&tx, &lease).await?.sealed)?;
            tx.run(
                "DELETE FROM artifacts WHERE task_id = $1 AND attempt = $2 AND kind = $3 AND start >= $4",
                place,
            );
            tx.run(
                "INSERT INTO artifacts (task_id, attempt, kind, start, bytes) VALUES ($1, $2, $3, $4, $5)",
                piece,
            );
            Ok(())
        };
        self.db.write(write).await
    }

    /// The piece that starts at `offset`, which is 0 or the end of another piece. Empty at the end.
    pub async fn read_artifact(
        &self,
        task: &TaskId,
        attempt: u32,
        kind: Artifact,
        offset: u64,
    ) -> Result<Vec<u8>, Error> {
        let select =
            "SELECT bytes FROM artifacts WHERE task_id = $1 AND attempt = $2 AND kind = $3 AND start = $4";
        let row = self.db.row(select, args![task, attempt, kind.as_str(), offset]).await?;
        row.map_or(Ok(Vec::new()), |row| row.get("bytes"))
    }

    /// Drops the logs of these tasks, and says how many had any. Patches and answers are always kept.
    pub async fn drop_logs(&self, tasks: &[TaskId]) -> Result<usize, Error> {
        let tasks = tasks.to_vec();
        let drop_logs = move |tx: Tx| async move {
            let mut dropped = 0;
            for task in tasks {
                let delete = "DELETE FROM artifacts WHERE task_id = $1 AND kind = $2 RETURNING attempt";
                dropped += usize::from(tx.row(delete, args![task, Artifact::Log.as_str()]).await?.is_some());
            }
            Ok(dropped)
        };
        let dropped = self.db.write(drop_logs).await?;
        self.db.shrink().await?;
        Ok(dropped)
    }
}
