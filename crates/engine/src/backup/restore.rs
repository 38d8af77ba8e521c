//! Putting a backup back. It is checked whole before anything changes, and what it replaces is set aside.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use callboard_core::Problem;
use callboard_runners::workspace::files;
use callboard_store::Store;
use jiff::Timestamp;
use serde::Serialize;

use super::Contents;
use super::file::{Backup, Manifest, Parts};
use crate::{Engine, Error};

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Restored {
    /// When the backup was made.
    pub made_at: Timestamp,
    #[serde(flatten)]
    pub contents: Contents,
    /// The folder that now holds the history which was replaced.
    pub replaced: Option<PathBuf>,
    /// How many bases and branches were left out, because they rest on commits that the repository lacks.
    pub missing_bases: usize,
}

impl Engine {
    /// Restores a backup's board into the empty database at `url`.
    pub async fn restore_into(&self, file: &Path, url: &str) -> Result<Restored, Error> {
        let temp = self.options.env.path("TMPDIR").unwrap_or_else(|| "/tmp".into());
        let (parts, _, restored) = self.unpack(Backup::open(file)?, &temp).await?;
        let (source, target) = (Store::open(&parts.board()).await?, Store::connect(url).await?);
        let copied = source.copy_into(&target).await;
        tokio::join!(source.close(), target.close());
        copied?;
        Ok(restored)
    }

    /// Restores a backup into this project. Unless told to `replace` a history, it refuses to.
    pub async fn restore(&mut self, file: &Path, replace: bool) -> Result<Restored, Error> {
        self.check_not_remote(None)?;
        let backup = Backup::open(file)?;
        let state = self.project.create_state()?;
        self.close().await;
        drop((self.connection.take(), self.store.take(), self.board_lock.take()));
        let _alone = self.lock_board(File::try_lock)?.ok_or_else(|| {
            let hint = "stop `callboard serve`, and this project's workers, runs and MCP clients";
            Error::Refused(Problem::new("the board is in use").hint(hint))
        })?;
        // A log whose database is gone would be played into the restored one.
        let (database, log) = (self.database(), self.database().with_extension("db-wal"));
        let is_occupied = if database.exists() { !is_empty(&database).await } else { log.exists() };
        if is_occupied && !replace {
            let problem = Problem::new("this project has a history already");
            return Err(Error::Refused(
                problem.hint(format!("--replace sets it aside, in {}", state.display())),
            ));
        }

        let (parts, Manifest { topic, refs, .. }, mut restored) = self.unpack(backup, &state).await?;
        restored.missing_bases = self.project.repo.unpack(&parts.pack(), refs).await?;
        restored.replaced = if is_occupied { Some(self.set_aside()?) } else { None };
        if let Some(topic) = topic {
            files::replace(&self.topic_file(), topic.as_bytes())?;
        }
        let renamed = fs::rename(parts.board(), &database).and_then(|()| File::open(&state)?.sync_all());
        renamed.map_err(Error::io("write", &database))?;
        Ok(restored)
    }

    /// Splits a backup in `folder`, and makes its board ready for this version.
    async fn unpack(&self, backup: Backup, folder: &Path) -> Result<(Parts, Manifest, Restored), Error> {
        let parts = Parts::new_in(folder)?;
        let manifest = backup.split(&parts).map_err(Error::io("write in", folder))?;
        let board = Store::open(&parts.board()).await?;
        let (abandoned, contents) = (board.abandon_runs(self.now()).await, Contents::of(&board).await);
        let closed = parts.close(board).await;
        let contents = abandoned.map_err(Error::from).and(closed).and(contents)?;
        let restored = Restored { made_at: manifest.made_at, contents, replaced: None, missing_bases: 0 };
        Ok((parts, manifest, restored))
    }

    /// Moves the files as they are, since a damaged or newer database cannot be copied.
    fn set_aside(&self) -> Result<PathBuf, Error> {
        let (state, prefix) = (self.project.state(), format!("replaced-{}-", self.now().strftime("%F")));
        let folder = tempfile::Builder::new().prefix(&prefix).tempdir_in(&state);
        let folder = folder.map_err(Error::io("write in", &state))?.keep();
        let database = ["db", "db-wal", "db-shm"].map(|extension| self.database().with_extension(extension));
        for file in database.iter().chain([&self.topic_file()]).filter(|file| file.exists()) {
            let aside = folder.join(file.file_name().unwrap_or_default());
            fs::rename(file, aside).map_err(Error::io("move", file))?;
        }
        Ok(folder)
    }
}

/// A database that cannot be read may hold anything.
async fn is_empty(database: &Path) -> bool {
    let Ok(store) = Store::open(database).await else { return false };
    let is_empty = store.is_empty().await;
    store.close().await;
    is_empty.unwrap_or(false)
}
