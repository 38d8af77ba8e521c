//! File operations on whole trees, as workspaces need them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::IoContext;
use crate::{Error, platform};

/// With less free space than this, hardly a checkout or a check can work.
const LEAST_FREE_BYTES: u64 = 1 << 20;

/// Whether the disk that holds `path`, or would hold it, is as good as full.
pub fn is_disk_full(path: &Path) -> bool {
    let disk = path.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
    // Some network and user-space file systems report no size at all.
    disk.is_some_and(|disk| {
        disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_FREE_BYTES
    })
}

/// Writes a file so that a reader sees the old contents or the new, never a part.
pub fn replace(path: &Path, contents: &[u8]) -> Result<(), Error> {
    let write = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(contents)?;
        draft.persist(path)?;
        Ok(())
    };
    write().cannot("write", path)
}

/// Removes a file or a tree, if it is there. Links are not followed.
pub fn remove(path: &Path) -> Result<(), Error> {
    match path.symlink_metadata() {
        Err(_) => Ok(()),
        Ok(file) if !file.is_dir() => fs::remove_file(path),
        Ok(_) => fs::remove_dir_all(path).or_else(|_| {
            // Some tools, such as Go, make their folders read-only.
            Command::new("/bin/chmod").args(["-R", "u+rwx"]).arg(path).stderr(Stdio::null()).status()?;
            fs::remove_dir_all(path)
        }),
    }
    .cannot("remove", path)
}

/// [`remove`], off the async threads.
pub async fn remove_tree(path: PathBuf) -> Result<(), Error> {
    let place = path.clone();
    tokio::task::spawn_blocking(move || remove(&path))
        .await
        .map_err(io::Error::other)
        .cannot("remove", place)?
}

/// Copies a file or a tree with its times, which build tools go by. `to` must not exist.
pub(super) async fn copy_tree(from: &Path, to: &Path) -> Result<(), Error> {
    create_parent(to)?;
    let mut command = tokio::process::Command::new("/bin/cp");
    command.envs([super::leftovers::mark()]).env("LC_ALL", "C");
    let output = command.args(platform::COPY_FLAGS).args([from, to]).process_group(0).output().await;
    let output = output.cannot("copy", from)?;
    if output.status.success() {
        return Ok(());
    }
    Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned())).cannot("copy", from)
}

/// Copies what is at `path` under the folder `from`, if anything is, in place of the same path under `to`.
pub(crate) async fn copy_within(from: &Path, to: &Path, path: &Path) -> Result<(), Error> {
    let (source, target) = (from.join(path), to.join(path));
    let found =
        source.symlink_metadata().ok().filter(|_| has_real_parents(from, path) && has_real_parents(to, path));
    let Some(found) = found else { return Ok(()) };
    remove(&target)?;
    if !found.is_file() {
        return copy_tree(&source, &target).await;
    }
    create_parent(&target)?;
    let copy = || -> io::Result<()> {
        fs::copy(&source, &target)?;
        File::open(&target)?.set_modified(found.modified()?)
    };
    copy().cannot("copy", &source)
}

/// Whether `path` can be reached from `top` without following a link, which an agent's work could have aimed anywhere.
pub(crate) fn has_real_parents(top: &Path, path: &Path) -> bool {
    path.ancestors().skip(1).all(|part| top.join(part).symlink_metadata().map_or(true, |file| file.is_dir()))
}

/// Copies an index with its time, by which git tells whether it can trust the times of files.
pub(super) fn copy_index(from: &Path, to: &Path) -> Result<(), Error> {
    let Ok(mut source) = File::open(from) else { return Ok(()) };
    let mut copy = || -> io::Result<()> {
        let mut target = File::create(to)?;
        io::copy(&mut source, &mut target)?;
        target.set_modified(source.metadata()?.modified()?)
    };
    copy().cannot("copy", from)
}

pub(super) fn create_parent(path: &Path) -> Result<(), Error> {
    path.parent().map_or(Ok(()), |parent| fs::create_dir_all(parent).cannot("create", parent))
}
