//! Telling whether anyone has changed what is at a path.

use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::error::IoContext;
use crate::workspace::files;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Fingerprint {
    File { mode: u32, digest: String },
    Link(OsString),
    Folder { is_empty: bool },
    Special,
}

impl Fingerprint {
    pub const EMPTY_FOLDER: Self = Self::Folder { is_empty: true };

    /// `None` if nothing is there, or if the way from `top` leads through a link or a file.
    pub fn at(top: &Path, path: &Path) -> Result<Option<Self>, Error> {
        if files::has_real_parents(top, path) { Self::of(&top.join(path)) } else { Ok(None) }
    }

    pub fn of(path: &Path) -> Result<Option<Self>, Error> {
        let take = || -> io::Result<Self> {
            let found = path.symlink_metadata()?;
            Ok(match found.file_type() {
                kind if kind.is_file() => Self::File { mode: found.mode(), digest: files::digest(path)? },
                kind if kind.is_symlink() => Self::Link(fs::read_link(path)?.into()),
                kind if kind.is_dir() => Self::Folder { is_empty: fs::read_dir(path)?.next().is_none() },
                _ => Self::Special,
            })
        };
        match take() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            taken => taken.map(Some).cannot("read", path),
        }
    }
}
