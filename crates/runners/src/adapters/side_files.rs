//! Following the history files that a CLI writes, where its stdout has no live usage.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use super::lines::{Line, Lines};
use super::report::Report;

#[derive(Default)]
pub(super) struct SideFiles(HashMap<PathBuf, (u64, Lines)>);

impl SideFiles {
    /// Hands the lines that are new in `path` to `read`. A file that is not there yet has none.
    pub fn follow(&mut self, path: PathBuf, report: &mut Report, mut read: impl FnMut(&str, &mut Report)) {
        let Ok(mut file) = open(&path) else { return };
        let (offset, lines) = self.0.entry(path).or_default();
        let size = file.metadata().map_or(0, |file| file.len());
        if size < *offset {
            // It was rewritten. Calls that were counted before are recognised by their ids.
            (*offset, *lines) = Default::default();
        }
        if size == *offset || file.seek(SeekFrom::Start(*offset)).is_err() {
            return;
        }
        let mut news = file.take(size - *offset);
        let mut buffer = vec![0; 64 << 10];
        while !report.is_flooded()
            && let Ok(length @ 1..) = news.read(&mut buffer)
        {
            *offset += length as u64;
            report.received(length);
            for line in lines.push(&buffer[..length]) {
                if let Line::Text(line) = line {
                    read(&line, report);
                }
            }
        }
    }
}

/// Opens a file that the agent can write. It follows no link, and does not block on a pipe.
pub(super) fn open(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed())
        .open(path)
}

/// The first few kilobytes of a file.
pub(super) fn start_of(path: &Path) -> String {
    let mut bytes = Vec::new();
    let read = open(path).and_then(|file| file.take(4096).read_to_end(&mut bytes));
    read.map(|_| String::from_utf8_lossy(&bytes).into_owned()).unwrap_or_default()
}

/// What `folder` holds, by name.
pub(super) fn entries(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
