//! SQLite: one writer on a thread of its own, and a few readers that never wait for it.

mod session;
mod watch;
mod writer;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};

use callboard_core::log::OrLog;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, broadcast, oneshot};
use tokio::task::spawn_blocking;

pub(super) use self::session::Session;
use self::watch::Watch;
use self::writer::{Done, Job, Writer};
use super::hub::Hub;
use super::tx::{Link, Statement};
use super::{Dialect, MAKE_MIGRATIONS, Output, Row, Tx, VERSION, Work, closed, locked, upgrade};
use crate::{Change, Error};

const READERS: usize = 4;
/// What a savepoint may have to undo is kept in memory, which costs no durability.
const WRITER_SETTINGS: &str =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY";

pub(crate) struct Sqlite {
    file: PathBuf,
    hub: Hub,
    writer: Mutex<Option<(mpsc::Sender<Job>, JoinHandle<()>)>>,
    readers: Mutex<Vec<Session>>,
    reader_permits: Semaphore,
    watch: Mutex<Option<Watch>>,
}

/// The file beside the database that a process locks while it opens the database, and writes to after a commit.
fn lock_path(file: &Path) -> PathBuf {
    file.with_added_extension("lock")
}

impl Sqlite {
    pub(super) async fn open(file: &Path) -> Result<Self, Error> {
        let file = std::path::absolute(file).map_err(Error::database)?;
        spawn_blocking(move || Self::open_blocking(file)).await.map_err(Error::database)?
    }

    fn open_blocking(file: PathBuf) -> Result<Self, Error> {
        let cannot_open = |error| Error::Database(format!("{} cannot be opened: {error}", file.display()));
        // Processes open the database one at a time, because SQLite does not wait for a lock as it enters WAL mode.
        let lock_file = File::create(lock_path(&file)).map_err(cannot_open)?;
        lock_file.lock().map_err(cannot_open)?;
        let mut session = Session::open(&file)?;
        // The version is checked first: applying the settings is a write, and a newer version's file must stay as it is.
        let is_new = session.rows("SELECT 1 FROM sqlite_master WHERE name = 'migrations'", &[])?.is_empty();
        let version = if is_new { Vec::new() } else { session.rows(VERSION, &[])? };
        let script = upgrade(Dialect::Sqlite, &version)?;
        // Setting this is a write, and a command that only reads must not wait for another's lock.
        if is_new {
            session.script("PRAGMA auto_vacuum = INCREMENTAL")?;
        }
        session.script(WRITER_SETTINGS)?;
        if !script.is_empty() {
            session.script(&format!("BEGIN IMMEDIATE; {MAKE_MIGRATIONS}; {script} COMMIT"))?;
        }
        lock_file.unlock().map_err(cannot_open)?;

        let (hub, (jobs, queue)) = (Hub::new(), mpsc::channel());
        let writer = Writer { session: Arc::new(Mutex::new(session)), hub: hub.clone(), lock_file };
        let thread = thread::Builder::new().spawn(move || writer.serve(&queue)).map_err(cannot_open)?;
        Ok(Self {
            file,
            hub,
            writer: Mutex::new(Some((jobs, thread))),
            readers: Mutex::default(),
            reader_permits: Semaphore::new(READERS),
            watch: Mutex::default(),
        })
    }

    pub(super) async fn read(self: &Arc<Self>, (sql, args): Statement) -> Result<Vec<Row>, Error> {
        let _permit = self.reader_permits.acquire().await.map_err(|_| closed())?;
        let db = self.clone();
        let read = spawn_blocking(move || {
            let idle = locked(&db.readers).pop();
            let mut session = idle.map_or_else(|| Session::open(&db.file), Ok)?;
            let rows = session.rows(&sql, &args);
            locked(&db.readers).push(session);
            rows
        });
        read.await.map_err(Error::database)?
    }

    pub(super) async fn write(&self, work: Work) -> Result<Output, Error> {
        let (runtime, (reply, answer)) = (Handle::current(), oneshot::channel());
        let job: Job = Box::new(move |tx| {
            let result = tx.and_then(|tx| runtime.block_on(work(tx)));
            Done {
                failure: result.as_ref().err().cloned(),
                // An error also waits for the commit, since an earlier job of the same group may have caused it.
                reply: Box::new(move |committed| drop(reply.send(committed.and(result)))),
            }
        });
        locked(&self.writer).as_ref().and_then(|(jobs, _)| jobs.send(job).ok()).ok_or_else(closed)?;
        answer.await.map_err(|_| closed())?
    }

    pub(super) fn snapshot(&self) -> Result<Tx, Error> {
        let session = Session::open(&self.file)?;
        session.script("BEGIN")?;
        Ok(Tx::new(Link::Sqlite(Arc::new(Mutex::new(session)))))
    }

    pub(super) fn subscribe(&self) -> broadcast::Receiver<Change> {
        let changes = self.hub.subscribe();
        locked(&self.watch)
            .get_or_insert_with(|| Watch::start(&self.file, &lock_path(&self.file), self.hub.clone()));
        changes
    }

    pub(super) async fn close(&self) {
        self.reader_permits.close();
        locked(&self.watch).take();
        locked(&self.readers).clear();
        let thread = locked(&self.writer).take().map(|(_, thread)| thread);
        spawn_blocking(move || thread.map(JoinHandle::join)).await.or_log("wait for the last writes");
    }
}
