//! Where an ACP agent records its tokens while it works. The protocol itself gives them only at the end, if at all.

use std::collections::HashMap;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::{Map, Value};

use crate::adapters::meter::Meter;
use crate::adapters::report::Report;
use crate::adapters::side_files::{SideFiles, open};

/// A longer document is not read.
const MAX_DOCUMENT: u64 = 64 << 20;

/// Counts the tokens in one record.
type Count = fn(&Value, &mut Meter);
/// Gives a session's files, from the folder of all sessions and the session's id.
type Find = fn(&Path, &str) -> Vec<PathBuf>;

pub(in crate::adapters) enum Ledger {
    /// In the `_meta` of its updates.
    Updates(Count),
    Files {
        sessions: PathBuf,
        find: Find,
        count: Count,
        seen: Seen,
    },
}

/// What has been read of the files so far.
pub(in crate::adapters) enum Seen {
    Lines(SideFiles),
    /// The size and the time of each file when it was last read.
    Documents(HashMap<PathBuf, (u64, SystemTime)>),
}

impl Ledger {
    /// In files that grow by one line of JSON at a time.
    pub fn lines(sessions: PathBuf, find: Find, count: Count) -> Self {
        Self::Files { sessions, find, count, seen: Seen::Lines(SideFiles::default()) }
    }

    /// In files of JSON that are written anew each time.
    pub fn documents(sessions: PathBuf, find: Find, count: Count) -> Self {
        Self::Files { sessions, find, count, seen: Seen::Documents(HashMap::new()) }
    }

    pub(super) fn read_update(&self, meta: Option<&Map<String, Value>>, report: &mut Report) {
        if let (Self::Updates(count), Some(meta)) = (self, meta) {
            report.count(|meter| count(&meta.clone().into(), meter));
        }
    }

    pub(super) fn read_files(&mut self, session: &str, report: &mut Report) {
        let Self::Files { sessions, find, count, seen } = self else { return };
        for path in find(sessions, session) {
            match seen {
                Seen::Lines(files) => files.follow(path, report, |line, report| {
                    if let Some(record) = report.parse_event(line) {
                        report.count(|meter| count(&record, meter));
                    }
                }),
                Seen::Documents(versions) => {
                    if let Some(document) = read_if_changed(path, versions) {
                        report.count(|meter| count(&document, meter));
                    }
                }
            }
        }
    }
}

/// A file that is half written is read again once it has changed.
fn read_if_changed(path: PathBuf, versions: &mut HashMap<PathBuf, (u64, SystemTime)>) -> Option<Value> {
    let file = open(&path).ok()?;
    let metadata = file.metadata().ok()?;
    let version = (metadata.len(), metadata.modified().ok()?);
    if versions.insert(path, version) == Some(version) {
        return None;
    }
    serde_json::from_reader(BufReader::new(file.take(MAX_DOCUMENT))).ok()
}
