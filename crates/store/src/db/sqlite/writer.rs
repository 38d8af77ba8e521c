//! The one thread that writes. Transactions that wait for it share a commit, and so a flush to disk.

use std::fs::File;
use std::io::{Seek, Write};
use std::iter::once;
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};

use callboard_core::log::OrLog;

use super::Session;
use crate::db::hub::Hub;
use crate::db::tx::Link;
use crate::db::{Arg, Tx, locked};
use crate::{Change, Error};

/// The most transactions that share a commit. It bounds how long the first of them, and any other process, has to wait.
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
    /// Subscribers in other processes watch this file, so a write to it wakes them.
    pub lock_file: File,
}

impl Writer {
    pub fn serve(mut self, jobs: &Receiver<Job>) {
        while let Ok(first) = jobs.recv() {
            if let Err(error) = self.run("BEGIN IMMEDIATE") {
                (first(Err(error.clone())).reply)(Err(error));
                continue;
            }
            let (mut replies, mut changes, mut fatal) = (Vec::new(), Vec::new(), None);
            for job in once(first).chain(jobs.try_iter()).take(MAX_GROUP) {
                let tx = self.run("SAVEPOINT job").map(|()| Tx::new(Link::Sqlite(self.session.clone())));
                let done = job(tx.clone());
                let kept = done.failure.map_or_else(|| self.keep(&tx?), Err);
                if let Err(error) = &kept
                    && self.undo().or_log("undo a transaction").is_none()
                {
                    // SQLite may have undone the whole group, as it does on a full disk. Every job in it gets this error.
                    fatal = Some(error.clone());
                }
                replies.push((done.reply, kept.map(|announced| changes.extend(announced))));
                if fatal.is_some() {
                    break;
                }
            }
            let committed = fatal.map_or_else(|| self.run("COMMIT"), Err);
            if committed.is_err() {
                self.abandon();
            } else if !changes.is_empty() {
                self.hub.send(changes);
                // If this fails, other processes learn of these changes with the next ones.
                self.lock_file
                    .rewind()
                    .and_then(|()| self.lock_file.write_all(b"\n"))
                    .or_log("wake other processes");
            }
            for (reply, own) in replies {
                reply(committed.clone().and(own));
            }
        }
        // SQLite does this by itself only as the last connection closes, and a subscriber's may stay open until exit.
        self.run("PRAGMA wal_checkpoint(PASSIVE)").or_log("move SQLite's log into the database");
    }

    fn keep(&self, tx: &Tx) -> Result<Vec<Change>, Error> {
        let (statements, changes) = tx.finish();
        let mut session = locked(&self.session);
        session.send(&statements)?;
        // Other processes find new events in the table of events, so only the other changes are stored for them.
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
            self.run("ROLLBACK").or_log("undo a group of transactions");
        }
    }

    fn run(&self, sql: &str) -> Result<(), Error> {
        locked(&self.session).rows(sql, &[]).map(drop)
    }
}
