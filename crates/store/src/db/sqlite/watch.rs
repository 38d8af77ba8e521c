//! Learns of other processes' changes. Each process writes to a lock file after a commit, and this watches that file.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::Duration;

use callboard_core::log::OrLog;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::Session;
use crate::db::Arg;
use crate::db::hub::Hub;
use crate::{Change, Error};

/// How often to look for changes if the file cannot be watched, as when the user has reached the limit on watches.
const UNWATCHED_PAUSE: Duration = Duration::from_millis(250);

/// Its thread ends when it is dropped.
pub(super) struct Watch {
    _watcher: Option<RecommendedWatcher>,
    _alive: SyncSender<()>,
}

impl Watch {
    pub fn start(file: &Path, lock_file: &Path, hub: Hub) -> Self {
        let (alive, wake_ups) = mpsc::sync_channel(1);
        let wake = alive.clone();
        // The channel is full only if a wake-up is already waiting, and one is enough.
        let watcher = notify::recommended_watcher(move |_| wake.try_send(()).unwrap_or_default())
            .and_then(|mut watcher| watcher.watch(lock_file, RecursiveMode::NonRecursive).map(|()| watcher))
            .or_log("watch the database for changes");
        let pause = if watcher.is_some() { Duration::MAX } else { UNWATCHED_PAUSE };
        let (file, mut reader) = (file.to_owned(), Reader::open(file));
        thread::spawn(move || {
            while wake_ups.recv_timeout(pause) != Err(RecvTimeoutError::Disconnected) {
                let passed_on =
                    reader.as_mut().map_err(|error| error.clone()).and_then(|it| it.pass_on(&hub));
                if passed_on.or_log("read the database's changes").is_none() {
                    reader = Reader::open(&file);
                    hub.wake_all();
                }
            }
        });
        Self { _watcher: watcher, _alive: alive }
    }
}

struct Reader {
    session: Session,
    last_change: i64,
    last_event: i64,
}

impl Reader {
    fn open(file: &Path) -> Result<Self, Error> {
        let mut session = Session::open(file)?;
        Ok(Self {
            last_change: last(&mut session, "changes")?,
            last_event: last(&mut session, "events")?,
            session,
        })
    }

    fn pass_on(&mut self, hub: &Hub) -> Result<(), Error> {
        let select = "SELECT seq, body FROM changes WHERE seq > $1 ORDER BY seq";
        for row in self.session.rows(select, &[self.last_change.value()])? {
            let seq = row.get("seq")?;
            if seq != self.last_change + 1 {
                hub.wake_all();
            }
            hub.receive(&row.get::<String>("body")?);
            self.last_change = seq;
        }
        let last_event = last(&mut self.session, "events")?;
        hub.send((last_event != self.last_event).then_some(Change::Events));
        self.last_event = last_event;
        Ok(())
    }
}

fn last(session: &mut Session, table: &str) -> Result<i64, Error> {
    let rows = session.rows(&format!("SELECT seq FROM {table} ORDER BY seq DESC LIMIT 1"), &[])?;
    rows.first().map_or(Ok(0), |row| row.get("seq"))
}
