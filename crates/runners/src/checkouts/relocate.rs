//! Rewriting the paths in a copy of a cell, so that they name the copy and not the original.
//!
//! Set-up writes the cell's own path into what it makes, as an editable install does. Left in a copy, that path would
//! have the copy's checks test the files of the original.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use regex::bytes::{NoExpand, Regex};
use walkdir::{DirEntry, WalkDir};

use crate::Error;
use crate::error::IoContext;
use crate::log::OrLog;
use crate::process::Cell;
use crate::workspace::files;

/// Larger files are data or programs of others, and not something that set-up wrote a path into.
const MAX_FILE_BYTES: u64 = 64 << 20;
/// A file with a zero byte this early is not text.
const SNIFFED_BYTES: u64 = 1024;

/// The files and links in a cell that name its root.
#[derive(Clone, Debug)]
pub(super) struct PathMentions {
    root: PathBuf,
    pattern: Regex,
    /// The files and links, relative to the root.
    paths: BTreeSet<PathBuf>,
    in_program: bool,
    /// Files that last changed before this second have been looked at.
    since: i64,
    is_first_look: bool,
}

impl PathMentions {
    pub fn new(root: &Path) -> Result<Self, Error> {
        let escaped: String =
            root.as_os_str().as_bytes().iter().map(|byte| format!("\\x{byte:02x}")).collect();
        let pattern =
            Regex::new(&format!("(?-u){escaped}")).map_err(io::Error::other).cannot("search for", root)?;
        Ok(Self {
            root: root.to_owned(),
            pattern,
            paths: BTreeSet::new(),
            in_program: false,
            since: 0,
            is_first_look: true,
        })
    }

    /// Has the next search skip the files that exist now. They came from elsewhere, so they cannot name the root.
    pub fn skip_older_files(&mut self) {
        // The file system's clock may lag a little.
        self.since = jiff::Timestamp::now().as_second() - 1;
    }

    pub fn paths(&self) -> &BTreeSet<PathBuf> {
        &self.paths
    }

    /// Takes `paths` for what an earlier search of the same files has found.
    pub fn start_from(&mut self, paths: BTreeSet<PathBuf>) {
        (self.paths, self.is_first_look) = (paths, false);
        self.skip_older_files();
    }

    /// Whether all mentions are in text. A path inside a compiled program cannot be rewritten.
    pub fn can_be_rewritten(&self) -> bool {
        !self.in_program
    }

    /// Looks through what has changed under `places` since the last look.
    pub async fn update(&mut self, places: Vec<PathBuf>) -> Result<(), Error> {
        let mut next = self.clone();
        let look = move || {
            let since = next.since;
            next.skip_older_files();
            let entries = places.into_iter().flat_map(|place| WalkDir::new(place).follow_root_links(false));
            for entry in
                entries.flatten().filter(|entry| entry.metadata().is_ok_and(|file| file.ctime() >= since))
            {
                // A file that cannot be read here cannot be copied either, and the copy will say so.
                next.inspect(&entry).or_log("search a file for the cell's path");
            }
            Ok(Self { is_first_look: false, ..next })
        };
        *self = files::off_thread(self.root.clone(), look).await?;
        Ok(())
    }

    fn inspect(&mut self, entry: &DirEntry) -> io::Result<()> {
        let path = entry.path();
        let is_mention = if entry.path_is_symlink() {
            self.pattern.is_match(fs::read_link(path)?.as_os_str().as_bytes())
        } else if entry.file_type().is_file() && entry.metadata()?.len() <= MAX_FILE_BYTES {
            let (mut file, mut bytes) = (File::open(path)?, Vec::new());
            file.by_ref().take(SNIFFED_BYTES).read_to_end(&mut bytes)?;
            let is_text = !bytes.contains(&0);
            // Only programs that set-up built matter. Those that checks build are built again in each copy, whose
            // sources are newer.
            let is_set_ups_program = self.is_first_look && is_program(&bytes);
            if !is_text && !is_set_ups_program {
                return Ok(());
            }
            file.read_to_end(&mut bytes)?;
            let is_mention = self.pattern.is_match(&bytes);
            self.in_program |= is_mention && !is_text;
            is_mention && is_text
        } else {
            false
        };
        self.paths.extend(path.strip_prefix(&self.root).ok().filter(|_| is_mention).map(Path::to_owned));
        Ok(())
    }

    /// Makes the files that `copy` got from the original name `copy` instead. One in a lower layer is copied up for that.
    pub fn rewrite_in(&self, copy: &Cell) -> Result<(), Error> {
        let root = copy.root.as_os_str().as_bytes();
        let moved = |bytes: &[u8]| self.pattern.replace_all(bytes, NoExpand(root)).into_owned();
        let rewrite = |source: &Path, path: &Path| -> io::Result<()> {
            let Ok(old) = source.symlink_metadata() else { return Ok(()) };
            let contents = match old.file_type() {
                kind if kind.is_symlink() => moved(fs::read_link(source)?.as_os_str().as_bytes()),
                kind if kind.is_file() => moved(&fs::read(source)?),
                _ => return Ok(()),
            };
            // It may be read-only, or share its contents with other names.
            if source == path { fs::remove_file(path) } else { fs::create_dir_all(path.with_file_name("")) }?;
            if old.is_symlink() {
                return symlink(OsStr::from_bytes(&contents), path);
            }
            fs::write(path, contents)?;
            File::open(path)?.set_modified(old.modified()?)?;
            fs::set_permissions(path, old.permissions())
        };
        for path in self.paths.iter().filter(|path| files::has_real_parents(&copy.root, path)) {
            let path = copy.root.join(path);
            let source =
                path.strip_prefix(copy.checkout()).map_or(Some(path.clone()), |inside| copy.find(inside));
            source.iter().try_for_each(|source| rewrite(source, &path)).cannot("rewrite", &path)?;
        }
        Ok(())
    }
}

/// ELF, or Mach-O for one processor or several.
fn is_program(start: &[u8]) -> bool {
    [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"].iter().any(|magic| start.starts_with(*magic))
}

/// Gives `copy` the variables and the readable paths of `source`.
pub(super) fn carry_settings(source: &Cell, copy: &mut Cell) {
    let (old, new) = (source.root.to_string_lossy(), copy.root.to_string_lossy());
    copy.env = source.env.iter().map(|(name, value)| (name.clone(), value.replace(&*old, &new))).collect();
    let moved = |path: &PathBuf| {
        path.strip_prefix(&source.root).map_or_else(|_| path.clone(), |rest| copy.root.join(rest))
    };
    copy.read = source.read.iter().map(moved).collect();
}
