//! Looks through the checkout for the files that say something about tests.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Folders that hold no reports. A build copies its fixtures into the last three.
const SKIPPED: &[&str] = &[".git", "node_modules", "__pycache__", "classes", "test-classes", "resources"];
/// A folder with one of these is a Python environment, or a cache such as cargo's `target`.
const SKIPPED_IF_HOLDING: &[&str] = &["pyvenv.cfg", "CACHEDIR.TAG"];

/// The inode, size and modification time, by which a file that was written again is told from its earlier self.
type Version = (u64, u64, i64, i64);

#[derive(Debug, Default)]
pub struct Listing {
    xml: BTreeMap<PathBuf, Version>,
    pub go_modules: Vec<PathBuf>,
}

impl Listing {
    /// It follows no links.
    pub fn of(checkout: &Path) -> Self {
        let mut listing = Self::default();
        let mut folders = vec![checkout.to_owned()];
        while let Some(folder) = folders.pop() {
            let entries: Vec<_> = folder.read_dir().into_iter().flatten().flatten().collect();
            let is_among = |entry: &std::fs::DirEntry, names: &[&str]| {
                names.iter().any(|name| entry.file_name() == *name)
            };
            if folder != checkout && entries.iter().any(|entry| is_among(entry, SKIPPED_IF_HOLDING)) {
                continue;
            }
            for entry in entries {
                let path = entry.path();
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.extend((!is_among(&entry, SKIPPED)).then_some(path));
                } else if entry.file_name() == "go.mod" {
                    listing.go_modules.push(path);
                } else if path.extension().is_some_and(|extension| extension == "xml")
                    && let Ok(file) = entry.metadata()
                {
                    listing.xml.insert(path, (file.ino(), file.len(), file.mtime(), file.mtime_nsec()));
                }
            }
        }
        listing.go_modules.sort();
        listing
    }

    pub fn xml_written_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a Path> {
        let written = self.xml.iter().filter(|(path, version)| earlier.xml.get(*path) != Some(version));
        written.map(|(path, _)| path.as_path())
    }
}
