//! Reads files that a check wrote, which may be anything.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rustix::fs::{Mode, OFlags};

const MAX_FILE: u64 = 64 << 20;

/// Opens a regular file. It follows no link at the end of the path, and does not wait for the writer of a FIFO.
fn open(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    if path.symlink_metadata()?.is_file() {
        let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
        if file.metadata()?.is_file() {
            return Ok(file);
        }
    }
    Err(io::Error::other("it is not a regular file"))
}

/// The text of at most the first `limit` bytes.
pub fn read_start(path: &Path, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// The whole text, unless it is too large.
pub fn read(path: &Path) -> io::Result<String> {
    if path.symlink_metadata()?.len() > MAX_FILE {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE >> 20)));
    }
    read_start(path, MAX_FILE)
}

/// A file that was never written reads as empty.
pub fn read_if_there(path: &Path) -> io::Result<String> {
    match read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        other => other,
    }
}
