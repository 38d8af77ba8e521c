//! The one thread that writes. Transactions that wait for it share a commit, and so a flush to disk.

use std::fs::File;
use std::io::{Seek, Write};
use std::iter::once;
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};

use super::Session;
use crate::db::hub::Hub;
use crate::db::tx::Link;
use crate::db::{Arg, Tx, locked};
use crate::{Change, Error};

/// Bounds how long the first of a group, and any other process, is kept waiting.
const MAX_GROUP: usize = 64;
const CHANGES_KEPT: i64 = 1024;

/// Does a transaction's work, and gives back the way to tell its caller whether that was committed.
pub(super) type Job = Box<dyn FnOnce(Result<Tx, Error>) -> Done + Send>;

pub(super) struct Done {
    pub failure: Option<Error>,
    pub reply: Box<dyn FnOnce(Result<(), Error>)>,
}

pub(super) struct Writer {
    pub session: Arc<Mutex<Session>>,
    pub hub: Hub,
    /// Subscribers in other processes watch this file.
    pub bell: File,
}

impl Writer {
    pub fn serve(mut self, jobs: &Receiver<Job>) {
        while let Ok(first) = jobs.recv() {
            if let Err(error) = self.run("BEGIN IMMEDIATE") {
                (first(Err(error.clone())).reply)(Err(error));
                continue;
            }
            let (mut replies, mut changes, mut ruin) = (Vec::new(), Vec::new(), None);
            for job in once(first).chain(jobs.try_iter()).take(MAX_GROUP) {
                let tx = self.run("SAVEPOINT job").map(|()| Tx::new(Link::Sqlite(self.session.clone())));
                let done = job(tx.clone());
                let kept = done.failure.map_or_else(|| self.keep(&tx?), Err);
                if let Err(error) = &kept
                    && self.undo().is_err()
                {
                    // As on a full disk, where SQLite may have undone the whole group. All are told why.
                    ruin = Some(error.clone());
                }
                replies.push((done.reply, kept.map(|announced| changes.extend(announced))));
                if ruin.is_some() {
                    break;
                }
            }
            let committed = ruin.map_or_else(|| self.run("COMMIT"), Err);
            if committed.is_err() {
                self.abandon();
            } else if !changes.is_empty() {
                self.hub.send(changes);
                // The change is safe either way, and the next ring makes up for this one.
                self.bell.rewind().and_then(|()| self.bell.write_all(b"\n")).ok();
            }
            for (reply, own) in replies {
                reply(committed.clone().and(own));
            }
        }
        // SQLite does this only as the last connection closes, and a subscriber's may outlast the process.
        self.run("PRAGMA wal_checkpoint(PASSIVE)").ok();
    }

    fn keep(&self, tx: &Tx) -> Result<Vec<Change>, Error> {
        let (statements, changes) = tx.finish();
        let mut session = locked(&self.session);
        session.send(&statements)?;
        // Other processes see new events for themselves.
        for change in changes.iter().filter(|&change| *change != Change::Events) {
            session.rows("INSERT INTO changes (body) VALUES ($1)", &[self.hub.message(change)?.value()])?;
            session
                .rows("DELETE FROM changes WHERE seq <= last_insert_rowid() - $1", &[CHANGES_KEPT.value()])?;
        }
        session.rows("RELEASE job", &[])?;
        Ok(changes)
    }

    fn undo(&self) -> Result<(), Error> {
        self.run("ROLLBACK TO job").and_then(|()| self.run("RELEASE job"))
    }

    fn abandon(&self) {
        if locked(&self.session).in_transaction() {
            // If even this fails, the next `BEGIN` says so.
            self.run("ROLLBACK").ok();
        }
    }

    fn run(&self, sql: &str) -> Result<(), Error> {
        locked(&self.session).rows(sql, &[]).map(drop)
    }
}
