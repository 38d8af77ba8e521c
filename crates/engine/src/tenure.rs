//! Proof that a live process on this machine is at work on a task.
//!
//! A lease only runs out some time after a crash. A file lock is released at once, so the very next
//! command can tell a dead worker from a slow one.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use callboard_core::{Problem, TaskId};
use callboard_runners::workspace::files;

use crate::{Error, Project};

/// How long to wait for a worker that has ended its task and is still clearing up.
const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub(crate) struct Tenure {
    pub task: TaskId,
    /// Holds the task's cells.
    pub folder: PathBuf,
    lock_file: PathBuf,
    _lock: File,
}

impl Tenure {
    pub async fn acquire(project: &Project, task: TaskId) -> Result<Self, Error> {
        let locks = locks(project);
        fs::create_dir_all(&locks).map_err(Error::io("create", &locks))?;
        let lock_file = locks.join(task.as_str());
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

        // The lock file names the folder, since the next command may have another cache folder.
        let folder = folder_of(project, &task);
        fs::write(&lock_file, folder.to_string_lossy().as_bytes()).map_err(Error::io("write", &lock_file))?;
        files::remove(&folder)?;
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .map_err(Error::io("create", &folder))?;
        Ok(Self { task, folder, lock_file, _lock: lock })
    }

    /// Takes over the tenures whose processes have died.
    pub fn abandoned(project: &Project) -> Vec<Self> {
        let entries = fs::read_dir(locks(project)).into_iter().flatten().flatten();
        let abandoned = entries.filter_map(|entry| {
            let (task, lock_file) = (TaskId::from(entry.file_name().into_string().ok()?), entry.path());
            let lock = try_lock(&lock_file, false).ok()??;
            // The folder is about to be removed, so a file that names any other is not believed.
            let named = fs::read_to_string(&lock_file).ok().map(PathBuf::from);
            let named = named.filter(|folder| folder.ends_with(Path::new("tasks").join(task.as_str())));
            Some(Self {
                folder: named.unwrap_or_else(|| folder_of(project, &task)),
                task,
                lock_file,
                _lock: lock,
            })
        });
        abandoned.collect()
    }

    /// Whether a worker, live or dead, has yet to clear up after `task`.
    pub fn exists(project: &Project, task: &TaskId) -> bool {
        locks(project).join(task.as_str()).exists()
    }

    /// Removes the task's folder. Dropping a tenure instead leaves everything to the next recovery.
    pub async fn release(self) -> Result<(), Error> {
        files::remove_tree(self.folder).await?;
        Ok(files::remove(&self.lock_file)?)
    }
}

pub(crate) fn folder_of(project: &Project, task: &TaskId) -> PathBuf {
    project.work.join("tasks").join(task.as_str())
}

fn locks(project: &Project) -> PathBuf {
    project.state().join("running")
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
