//! Proof that a live process on this machine is at work on a task.
//!
//! A lease only runs out some time after a crash. A file lock is released at once, so the very next
//! command can tell a dead worker from a slow one.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use callboard_board::digest;
use callboard_core::{Error, Problem, TaskId};
use callboard_runners::process::is_gone;
use callboard_runners::workspace::files;
use serde::{Deserialize, Serialize};

use crate::connection::Connection;
use crate::project::lock_files;

/// How long to wait for a worker that has ended its task and is still clearing up.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long to wait for the lock of a process that is gone. A child that it was starting shares its locks until the
/// child's program is loaded, and another command may be recovering the task.
const LINGERING: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub(crate) struct TaskLock {
    pub task: TaskId,
    /// For a posted task, the epoch of the claim. Several workers here may each have had one.
    pub epoch: Option<i64>,
    /// Holds the task's cells.
    pub folder: PathBuf,
    /// The process that started the task's programs, or 0 if it never got as far as saying so.
    pub process: u32,
    /// The lock file came with a copy of the project, so the task's processes and folder are the original's.
    pub is_copied: bool,
    lock_file: PathBuf,
    _lock: File,
}

/// What a lock file says, since the next command may have another cache folder.
#[derive(Serialize, Deserialize)]
pub(crate) struct LockNote {
    pub folder: PathBuf,
    pub process: u32,
    #[serde(default)]
    pub lock: Option<LockFile>,
}

/// The file that a process locked. A copy of it says the same, and is another file.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LockFile {
    path: PathBuf,
    device_and_number: (u64, u64),
}

impl LockFile {
    fn at(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        Some(Self { path: path.to_owned(), device_and_number: (file.dev(), file.ino()) })
    }
}

impl LockNote {
    /// Whether this, read from `file`, is about a run that another project has to see to.
    fn is_copied(&self, file: &Path) -> bool {
        let here = LockFile::at(file).map(|here| here.device_and_number);
        match &self.lock {
            Some(noted) if Some(noted.device_and_number) == here => false,
            Some(noted) if noted.path != file && noted.path.exists() => true,
            // The project may have been moved to another disk, and is then the only one left to save the work.
            _ => self.process != 0 && !is_gone(self.process),
        }
    }
}

impl TaskLock {
    pub async fn acquire(connection: &Connection, task: TaskId, epoch: Option<i64>) -> Result<Self, Error> {
        connection.project.check_space()?;
        connection.project.create_state()?;
        let (locks, name) =
            (locks(connection), epoch.map_or_else(|| task.to_string(), |epoch| format!("{task}.{epoch}")));
        fs::create_dir_all(&locks).map_err(Error::io("create", &locks))?;
        let lock_file = locks.join(&name);
        let waiting = async {
            loop {
                match try_lock(&lock_file, true).map_err(Error::io("lock", &lock_file))? {
                    Some(lock) => return Ok::<File, Error>(lock),
                    None => tokio::time::sleep(PAUSE).await,
                }
            }
        };
        let busy = |_| Error::Refused(Problem::new(format!("another process is at work on task {task}")));
        let lock = tokio::time::timeout(PATIENCE, waiting).await.map_err(busy)??;

        let here = LockNote {
            folder: folder_of(connection, &name),
            process: std::process::id(),
            lock: LockFile::at(&lock_file),
        };
        let noted =
            serde_json::to_vec(&here).map_err(io::Error::from).and_then(|note| fs::write(&lock_file, note));
        noted.map_err(Error::io("write", &lock_file))?;
        let LockNote { folder, process, .. } = here;
        files::remove(&folder)?;
        files::create_private(&connection.project.work)?;
        files::create_private(&folder)?;
        Ok(Self { task, epoch, folder, process, is_copied: false, lock_file, _lock: lock })
    }

    /// Takes over the locks whose processes have died.
    pub async fn abandoned(connection: &Connection) -> Vec<Self> {
        let (mut abandoned, started) = (Vec::new(), Instant::now());
        for name in names(connection).collect::<Vec<_>>() {
            let lock_file = locks(connection).join(&name);
            let lock = loop {
                match try_lock(&lock_file, false) {
                    Ok(None)
                        if started.elapsed() < LINGERING && is_gone(read_note(connection, &name).process) =>
                    {
                        tokio::time::sleep(PAUSE).await;
                    }
                    tried => break tried.ok().flatten(),
                }
            };
            let Some(lock) = lock else { continue };
            let (task, epoch) = name
                .split_once('.')
                .map_or((name.as_str(), None), |(task, epoch)| (task, epoch.parse().ok()));
            let noted = read_note(connection, &name);
            let is_copied = noted.is_copied(&lock_file);
            // A copy at the original's old path has its cache folder too, so it needs a name that no run has.
            let (folder, process) = if is_copied {
                (folder_of(connection, &format!("{name}-copy")), 0)
            } else {
                (noted.folder, noted.process)
            };
            abandoned.push(Self {
                task: task.into(),
                epoch,
                folder,
                process,
                is_copied,
                lock_file,
                _lock: lock,
            });
        }
        abandoned
    }

    /// Where a worker of this project, live or dead, has yet to clear up after `task`.
    pub fn find(connection: &Connection, task: &TaskId) -> Option<LockNote> {
        names(connection)
            .find(|name| name.split('.').next() == Some(task.as_str()))
            .map(|name| read_note(connection, &name))
    }

    /// When the oldest task began that has yet to be cleared up after, on any board.
    pub fn oldest(connection: &Connection) -> Option<SystemTime> {
        lock_files(&connection.project.state()).filter_map(|file| file.metadata().ok()?.modified().ok()).min()
    }

    /// Removes the task's folder. Dropping the lock without this leaves everything to the next recovery.
    pub async fn release(&self) -> Result<(), Error> {
        files::remove_tree(self.folder.clone()).await?;
        Ok(files::remove(&self.lock_file)?)
    }
}

fn read_note(connection: &Connection, name: &str) -> LockNote {
    let noted = fs::read(locks(connection).join(name))
        .ok()
        .and_then(|note| serde_json::from_slice::<LockNote>(&note).ok());
    // The folder is about to be removed, so a file that names any other is not believed.
    let noted = noted.filter(|noted| noted.folder.ends_with(Path::new("tasks").join(name)));
    noted.unwrap_or_else(|| LockNote { folder: folder_of(connection, name), process: 0, lock: None })
}

fn names(connection: &Connection) -> impl Iterator<Item = String> {
    fs::read_dir(locks(connection))
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok())
}

fn folder_of(connection: &Connection, name: &str) -> PathBuf {
    connection.project.work.join("tasks").join(name)
}

/// Each board has its own, since a task can be recovered only to the board that it is on.
fn locks(connection: &Connection) -> PathBuf {
    let board = connection
        .server
        .as_ref()
        .map(|server| format!("-{}", &digest(server.url.trim_end_matches('/'))[..12]));
    connection.project.state().join(format!("running{}", board.unwrap_or_default()))
}

fn try_lock(path: &Path, create: bool) -> io::Result<Option<File>> {
    let file = File::options().write(true).create(create).truncate(false).open(path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
        // Its last holder may have removed it since it was opened, and a lock on that would guard nothing.
        Ok(()) => {
            let opened = file.metadata()?.ino();
            Ok(path.metadata().is_ok_and(|current| current.ino() == opened).then_some(file))
        }
    }
}
