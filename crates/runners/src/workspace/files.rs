//! File operations on whole trees, as workspaces need them.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::error::IoContext;
use crate::{Env, Error, faults, log, platform};

/// With less free space than this, hardly a checkout or a check can work.
const LEAST_FREE_BYTES: u64 = 1 << 20;

/// The room on the disk that holds `path`, or would hold it. Some network and user-space file systems do not say.
pub(crate) fn free_bytes(path: &Path) -> Option<u64> {
    let disk = path.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok())?;
    (disk.f_blocks > 0).then(|| disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Whether the disk that holds `path`, or would hold it, is as good as full.
pub fn is_disk_full(path: &Path) -> bool {
    free_bytes(path).is_some_and(|free| free < LEAST_FREE_BYTES)
}

/// Writes a file so that a reader sees the old contents or the new, never a part.
pub fn replace(path: &Path, contents: &[u8]) -> Result<(), Error> {
    let write = || -> io::Result<()> {
        faults::step()?;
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
            log::blocking_output(
                Command::new("chmod").env("PATH", platform::SYSTEM_PATH).args(["-R", "u+rwx"]).arg(path),
                &Env::default(),
            )?;
            fs::remove_dir_all(path)
        }),
    }
    .cannot("remove", path)
}

/// [`remove`], off the async threads.
pub async fn remove_tree(path: PathBuf) -> Result<(), Error> {
    off_thread(path.clone(), move || remove(&path)).await
}

/// Does slow `work` on the files at `place` without holding up the async threads.
pub(crate) async fn off_thread<T: Send + 'static>(
    place: PathBuf,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let span = tracing::Span::current();
    tokio::task::spawn_blocking(move || span.in_scope(work))
        .await
        .map_err(io::Error::other)
        .cannot("work in", place)?
}

/// Makes a folder, or keeps the one that is there, so that only its owner can enter it.
pub fn create_private(folder: &Path) -> Result<(), Error> {
    let create = || -> io::Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mode = folder.metadata()?.permissions().mode();
        if mode & 0o077 == 0 {
            Ok(())
        } else {
            fs::set_permissions(folder, Permissions::from_mode(mode & !0o077))
        }
    };
    create().cannot("make a private folder of", folder)
}

/// Waits until a file's bytes, or the names in a folder, are on the disk.
pub fn sync(path: &Path) -> Result<(), Error> {
    faults::step().and_then(|()| File::open(path)?.sync_all()).cannot("write", path)
}

pub fn sync_tree(top: &Path) -> Result<(), Error> {
    faults::step().cannot("write", top)?;
    for entry in WalkDir::new(top) {
        let entry = entry.map_err(io::Error::from).cannot("read", top)?;
        if entry.file_type().is_file() || entry.file_type().is_dir() {
            File::open(entry.path()).and_then(|file| file.sync_all()).cannot("write", entry.path())?;
        }
    }
    Ok(())
}

/// Renames, and makes the folders above `to`.
pub(crate) fn relocate(from: &Path, to: &Path) -> Result<(), Error> {
    create_parent(to)?;
    fs::rename(from, to).cannot("move", from)
}

/// Gives `from` a second name or, on another file system, a copy that appears all at once.
pub(super) fn link_or_copy(from: &Path, to: &Path) -> Result<(), Error> {
    create_parent(to)?;
    let copy = |_| -> io::Result<()> {
        let draft = tempfile::NamedTempFile::new_in(to.with_file_name(""))?;
        fs::copy(from, &draft)?;
        Ok(draft.persist(to).map(drop)?)
    };
    fs::hard_link(from, to).or_else(copy).cannot("copy", from)
}

pub(super) fn digest(file: &Path) -> io::Result<String> {
    let (mut reader, mut hasher) = (BufReader::with_capacity(64 << 10, File::open(file)?), Sha256::new());
    while let piece @ [_, ..] = reader.fill_buf()? {
        hasher.update(piece);
        let length = piece.len();
        reader.consume(length);
    }
    Ok(hex::encode(hasher.finalize()))
}

pub(super) fn have_same_bytes(one: &Path, other: &Path) -> Result<bool, Error> {
    Ok(digest(one).cannot("read", one)? == digest(other).cannot("read", other)?)
}

/// `false` for a file that is not there.
pub(super) fn has_changed_since(file: &Path, time: SystemTime) -> bool {
    file.metadata().and_then(|file| file.modified()).is_ok_and(|changed| changed >= time)
}

/// Whether git would find something to store at `path` under `top`.
pub(super) fn is_file_or_link(top: &Path, path: &Path) -> bool {
    has_real_parents(top, path)
        && top.join(path).symlink_metadata().is_ok_and(|it| it.is_file() || it.is_symlink())
}

pub(super) fn is_plain_file(top: &Path, path: &Path) -> bool {
    has_real_parents(top, path) && top.join(path).symlink_metadata().is_ok_and(|found| found.is_file())
}

/// Removes the pipes, sockets and devices under `top`. Git would wait for ever on one that is named `.gitignore`.
pub(super) async fn remove_special_files(top: PathBuf) -> Result<(), Error> {
    off_thread(top.clone(), move || {
        let entries = WalkDir::new(top).follow_root_links(false).into_iter().flatten();
        let is_special = |kind: fs::FileType| !kind.is_dir() && !kind.is_file() && !kind.is_symlink();
        entries
            .filter(|entry| is_special(entry.file_type()) && !super::overlay::is_whiteout(entry.path()))
            .try_for_each(|entry| remove(entry.path()))
    })
    .await
}

/// Copies a file or a tree with its times, which build tools go by. `to` must not exist.
pub async fn copy_tree(from: &Path, to: &Path) -> Result<(), Error> {
    faults::step().cannot("copy", from)?;
    create_parent(to)?;
    let mut command = tokio::process::Command::new("cp");
    command.envs([super::leftovers::mark()]).env("LC_ALL", "C").env("PATH", platform::SYSTEM_PATH);
    command.args(platform::COPY_FLAGS).args([from, to]).process_group(0);
    let output = log::output(&mut command, &Env::default()).await.cannot("copy", from)?;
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

pub(crate) fn create_parent(path: &Path) -> Result<(), Error> {
    path.parent().map_or(Ok(()), |parent| fs::create_dir_all(parent).cannot("create", parent))
}
