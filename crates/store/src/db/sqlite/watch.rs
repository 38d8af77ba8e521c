//! Hears of other processes' changes: they write to a file after each commit, and the system says so.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::Session;
use crate::db::Arg;
use crate::db::hub::Hub;
use crate::{Change, Error};

/// How often to look when the system has no watch to give, as when the user's are all taken.
const UNWATCHED_PAUSE: Duration = Duration::from_millis(250);

/// Its thread ends when it is dropped.
pub(super) struct Watch {
    _watcher: Option<RecommendedWatcher>,
    _alive: SyncSender<()>,
}

impl Watch {
    pub fn start(file: &Path, bell: &Path, hub: Hub) -> Self {
        let (alive, rings) = mpsc::sync_channel(1);
        let ring = alive.clone();
        // A ring that is already waiting stands for this one too.
        let watcher = notify::recommended_watcher(move |_| ring.try_send(()).unwrap_or_default())
            .and_then(|mut watcher| watcher.watch(bell, RecursiveMode::NonRecursive).map(|()| watcher))
            .ok();
        let pause = if watcher.is_some() { Duration::MAX } else { UNWATCHED_PAUSE };
        let (file, mut reader) = (file.to_owned(), Reader::open(file));
        thread::spawn(move || {
            while rings.recv_timeout(pause) != Err(RecvTimeoutError::Disconnected) {
                if !reader.as_mut().is_ok_and(|reader| reader.pass_on(&hub).is_ok()) {
                    reader = Reader::open(&file);
                    hub.rouse();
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
                hub.rouse();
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
